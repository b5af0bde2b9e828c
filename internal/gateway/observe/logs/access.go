package logs

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/sys/background"
)

const (
	// maxPending is how much may wait for the destination: some ten thousand lines.
	maxPending = 4 << 20
	// The writer pauses between writes for as long as it takes to gather goodBatch
	// bytes, within these bounds.
	minPause, maxPause = 5 * time.Millisecond, 40 * time.Millisecond
	goodBatch          = 128 << 10
	// Below smallBatch, writing costs too little to be worth a delay.
	smallBatch = 2 << 10
)

// An Access log writes a JSON line for each request. When its destination is too
// slow or fails, it drops lines and counts them.
type Access struct {
	log     *slog.Logger
	dropped atomic.Uint64
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	pending []byte
	out     io.WriteCloser
	retired []io.WriteCloser // to be closed by the goroutine that writes
	closed  bool
}

// NewAccess returns a log that needs a Redirect before it has anywhere to write.
func NewAccess(log *slog.Logger) *Access {
	a := &Access{log: log, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go a.run()
	return a
}

// Redirect sends lines to out from now on, and closes the last destination.
func (a *Access) Redirect(out io.WriteCloser) {
	a.mu.Lock()
	if a.out != nil {
		a.retired = append(a.retired, a.out)
		// A pipe whose reader is stuck must not keep lines from the new destination.
		if pipe, ok := a.out.(interface{ SetWriteDeadline(time.Time) error }); ok {
			_ = pipe.SetWriteDeadline(time.Now().Add(closeTimeout)) // a plain file has none
		}
	}
	a.out = out
	a.mu.Unlock()
	background.Wake(a.wake)
}

// Log queues the line for r. It builds the line in scratch, and returns that.
func (a *Access) Log(r *record.Record, scratch []byte) []byte {
	line := appendLine(scratch[:0], r, time.Now())
	a.mu.Lock()
	first, fits := len(a.pending) == 0, len(a.pending)+len(line) <= maxPending && !a.closed
	if fits {
		a.pending = append(a.pending, line...)
	}
	a.mu.Unlock()
	if !fits {
		a.dropped.Add(1)
	} else if first {
		background.Wake(a.wake)
	}
	return line
}

// Dropped returns how many lines were lost.
func (a *Access) Dropped() uint64 { return a.dropped.Load() }

// Close writes the lines that wait, and closes the destination.
func (a *Access) Close() {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	background.Wake(a.wake)
	select {
	case <-a.done:
	case <-time.After(closeTimeout):
	}
}

func (a *Access) run() {
	defer close(a.done)
	var batch []byte
	pause, failing := minPause, false
	torn := false // the destination ends in half a line
	for range a.wake {
		a.mu.Lock()
		batch, a.pending = a.pending, batch[:0]
		out, retired, closed := a.out, a.retired, a.closed
		a.retired = nil
		a.mu.Unlock()

		for _, old := range retired {
			old.Close()
		}
		if len(batch) > 0 {
			if torn {
				_, err := out.Write([]byte{'\n'})
				torn = err != nil
			}
			n, err := out.Write(batch)
			if n > 0 {
				torn = batch[n-1] != '\n'
			}
			a.dropped.Add(uint64(bytes.Count(batch[n:], []byte{'\n'})))
			if err != nil && !failing {
				a.log.Error("cannot write the access log; lines are being dropped", "error", err)
			}
			failing = err != nil
		}
		if closed {
			if out != nil {
				out.Close()
			}
			return
		}
		if smallBatch < len(batch) && len(batch) < goodBatch {
			pause = min(2*pause, maxPause)
		} else {
			pause = max(pause/2, minPause)
		}
		time.Sleep(pause)
	}
}
