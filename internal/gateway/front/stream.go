package front

import (
	"errors"
	"os"
	"sync"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A streamRequest is what the requests of HTTP/2 and HTTP/3 have in common.
type streamRequest struct {
	request Request

	mu      sync.Mutex
	watcher Aborter
}

// watch is Client.Watch. The stream's Err tells a watcher that comes too late.
func (h *streamRequest) watch(a Aborter, stream interface{ Err() error }) {
	h.mu.Lock()
	h.watcher = a
	h.mu.Unlock()
	if a == nil {
		return
	}
	h.request.abortIfEvicted(a)
	if h.request.conn.listener.group.forced.Load() {
		a.Abort(ErrShutdown)
	} else if err := stream.Err(); err != nil {
		h.Lost(err)
	}
}

// Lost is told why the stream has failed. It tells a client that broke the protocol, or
// read nothing, from one that left.
func (h *streamRequest) Lost(cause error) {
	if _, malformed := errors.AsType[*httpmsg.Error](cause); !malformed && !errors.Is(cause, os.ErrDeadlineExceeded) {
		cause = ErrClientGone
	}
	h.abort(cause)
}

func (h *streamRequest) abort(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watcher != nil {
		h.watcher.Abort(cause)
	}
}

// writeDeadline leaves an evicted request only a moment to tell its client.
func (h *streamRequest) writeDeadline(wanted mono.Time) mono.Time {
	if h.request.Evicted() != nil {
		return mono.Now().After(lastWords)
	}
	return wanted
}

// send runs a write of size bytes, which may wait for the client, and notes its pace.
func (h *streamRequest) send(size int, write func() error) error {
	r := &h.request
	r.note(r.reply.Wait)
	defer r.note(func(now mono.Time) {
		r.reply.Moved(now, size)
		r.replied(now)
	})
	return write()
}
