package front

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/sys/prefetch"
)

// An http2Client is one stream of an HTTP/2 connection.
type http2Client struct {
	request Request
	stream  multiplex.Stream
	conn    *conn
	// isTunnel says that the stream is the handler's until EndTunnel.
	isTunnel bool

	mu      sync.Mutex
	watcher Aborter
}

var http2Clients = sync.Pool{New: func() any { return new(http2Client) }}

// Refuse implements multiplex.Owner.
func (h *http2Client) Refuse(err error) { h.request.Err = err }

// Ready implements multiplex.Owner.
func (h *http2Client) Ready() {
	c, r := h.conn, &h.request
	s := c.listener.settings.Load()
	if !c.mayGoOn(s) {
		c.goAway()
	}
	r.Start, r.Received, r.Protocol, r.Peer, r.Client = h.stream.Opened, h.stream.Opened, "HTTP/2", &c.peer, h
	if r.Err != nil {
		r.Request = httpmsg.Request{}
	}
	c.attach(r)
	end, panicked := h.serve(s)
	if h.isTunnel {
		return
	}
	c.detach(r)
	if h.stream.Finish(end) && !panicked {
		http2Clients.Put(h)
	}
}

func (h *http2Client) serve(s *Settings) (end mono.Time, panicked bool) {
	defer func() {
		if p := recover(); p != nil {
			h.conn.listener.report(Panicked, fmt.Errorf("%v\n%s", p, debug.Stack()))
			end, panicked = mono.Now(), true
		}
	}()
	return s.Handler.Serve(&h.request), false
}

// Lost implements multiplex.Owner.
func (h *http2Client) Lost(cause error) { h.abortWatcher(lossCause(cause)) }

// lossCause tells a client that broke the protocol, or read nothing, from one that left.
func lossCause(err error) error {
	if _, malformed := errors.AsType[*httpmsg.Error](err); malformed || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return ErrClientGone
}

func (h *http2Client) abortWatcher(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watcher != nil {
		h.watcher.Abort(cause)
	}
}

func (h *http2Client) Watch(a Aborter) {
	h.mu.Lock()
	h.watcher = a
	h.mu.Unlock()
	if a == nil {
		return
	}
	if h.request.abortIfEvicted(a); h.conn.listener.group.forced.Load() {
		a.Abort(ErrShutdown)
	} else if err := h.stream.Err(); err != nil {
		a.Abort(lossCause(err))
	}
}

func (h *http2Client) interrupt(cause error) {
	h.abortWatcher(cause)
	h.stream.InterruptWrites()
}

func (h *http2Client) HungUp() bool { return h.stream.Err() != nil }

func (h *http2Client) ListMemory(l *prefetch.List) { l.Add(prefetch.Value(h)) }

func (h *http2Client) bodyReceived() bool { return h.stream.Received() }

func (h *http2Client) buffered() int { return h.stream.Buffered() }

func (h *http2Client) WholeBody() ([]byte, bool) { return h.stream.WholeBody() }

func (h *http2Client) Read(p []byte) (int, error) { return h.request.readBody(p, h.stream.Read) }

func (h *http2Client) Trailers() httpmsg.Fields { return h.stream.Trailers() }

func (h *http2Client) InterruptRead() { h.stream.InterruptReads() }

func (h *http2Client) LimitWrites(deadline mono.Time, stall time.Duration) {
	if h.request.Evicted() != nil {
		deadline = mono.Now().After(lastWords)
	}
	h.stream.LimitWrites(deadline, stall)
}

func (h *http2Client) Interim(head *httpmsg.Response) error {
	h.stream.SetHead(head)
	if head.Status == 100 {
		h.request.noteReplied()
	}
	return h.stream.Flush()
}

func (h *http2Client) Start(head *httpmsg.Response) {
	if head.Status == 101 {
		opened := *head // RFC 8441, section 5
		opened.Status, opened.Length = 200, httpmsg.NoLength
		h.stream.SetHead(&opened)
		return
	}
	h.stream.SetHead(head)
}

func (h *http2Client) Write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	n, err := h.stream.Offer(p)
	if err != nil || n == len(p) {
		return err
	}
	r := &h.request
	r.note(r.reply.Wait)
	err = h.stream.Write(p[n:])
	r.note(func(now mono.Time) {
		r.reply.Moved(now, len(p))
		r.replied(now)
	})
	return err
}

func (h *http2Client) Flush() error {
	defer h.request.noteReplied()
	return h.stream.Flush()
}

func (h *http2Client) End(trailers httpmsg.Fields) error { return h.stream.End(trailers) }

func (h *http2Client) Break() { h.stream.Break() }
