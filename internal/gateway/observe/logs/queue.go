// Package logs writes what the gateway has to say without ever making a request
// wait for a disk, a pipe or a terminal.
package logs

import (
	"context"
	"log/slog"
	"time"
)

const (
	// backlog is how many lines may wait for a slow destination.
	backlog = 1024
	// closeTimeout is how long closing waits for a destination that is stuck.
	closeTimeout = 2 * time.Second
)

// A Queue passes log lines to a handler on a goroutine of its own, and drops
// them when that falls far behind.
type Queue struct {
	lines chan queuedLine
	done  chan struct{}
}

type queuedLine struct {
	handler slog.Handler // nil marks the end
	record  slog.Record
}

// NewQueue returns a queue, and a logger that reaches log through it.
func NewQueue(log *slog.Logger) (*Queue, *slog.Logger) {
	q := &Queue{lines: make(chan queuedLine, backlog), done: make(chan struct{})}
	go func() {
		defer close(q.done)
		for line := <-q.lines; line.handler != nil; line = <-q.lines {
			_ = line.handler.Handle(context.Background(), line.record) // there is nowhere left to complain
		}
	}()
	return q, slog.New(queuedHandler{log.Handler(), q})
}

// Close writes the lines that wait. Later ones are dropped.
func (q *Queue) Close() {
	timeout := time.After(closeTimeout)
	select {
	case q.lines <- queuedLine{}:
		select {
		case <-q.done:
		case <-timeout:
		}
	case <-timeout:
	}
}

type queuedHandler struct {
	slog.Handler
	queue *Queue
}

func (h queuedHandler) Handle(_ context.Context, r slog.Record) error {
	select {
	case h.queue.lines <- queuedLine{h.Handler, r.Clone()}:
	default:
	}
	return nil
}

func (h queuedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queuedHandler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h queuedHandler) WithGroup(name string) slog.Handler {
	return queuedHandler{h.Handler.WithGroup(name), h.queue}
}
