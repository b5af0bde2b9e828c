package front

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/http1"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

var (
	emptyLine    = []byte("\r\n")
	http2Preface = []byte("PRI * HTTP/2.0\r\n")

	errTLSOnPlain = &httpmsg.Error{Status: 400, Reason: "this port speaks plain HTTP, not TLS"}
)

const tlsHandshakeRecord = 0x16

// An http1Client is one request on an HTTP/1.x connection.
type http1Client struct {
	request   Request
	conn      *conn
	keepAlive bool

	// unread is what is left of the request's body, or httpmsg.NoLength. The
	// goroutine that reads the body keeps it for the one that writes the response.
	unread    atomic.Int64
	continued bool // a 100 was sent
	framing   httpmsg.Framing
	closing   bool // the response said "Connection: close"
	ended     bool // the response was sent whole
	isTunnel  bool // the connection is the handler's until EndTunnel
}

var (
	_ Splicer    = (*http1Client)(nil)
	_ FileSender = (*http1Client)(nil)
)

var http1Clients = sync.Pool{New: func() any { return new(http1Client) }}

// serveRequest reads and answers one request, or answers refusal if that is not
// nil. It reports whether the connection is still this goroutine's to serve.
func (c *conn) serveRequest(refusal error) bool {
	s := c.listener.settings.Load()
	h := http1Clients.Get().(*http1Client)
	defer h.recycle()
	r := &h.request
	r.Start, r.Peer, r.Client = mono.Now(), &c.peer, h
	r.Received = r.Start
	c.setState(Active)
	first := !c.used
	if r.Err = refusal; refusal == nil {
		r.Err = c.readHead(r, s)
	}
	c.used = true
	if r.Err != nil {
		switch received := c.wire.Buffered(); {
		case first && s.HTTP2 && !c.peer.TLS && bytes.HasPrefix(received, http2Preface):
			c.serveHTTP2(s)
			return false
		case bytes.Equal(received, emptyLine):
			c.close() // the tail of the last request, not the start of another
			return false
		case len(received) > 0 && received[0] == tlsHandshakeRecord:
			r.Err = errTLSOnPlain
		}
		r.Request = httpmsg.Request{Head: httpmsg.Head{Fields: r.Fields[:0], Close: true}}
	}

	if r.Received != r.Start {
		s = c.listener.settings.Load() // a slow head may have outlasted its config
	}
	h.begin(c, s)
	end, dismissed := h.serve(s)
	switch {
	case h.isTunnel:
		return false
	case dismissed:
		c.endEvicted(h.ended)
		return false
	}
	return h.finish(s, end)
}

func (h *http1Client) recycle() {
	if !h.isTunnel {
		http1Clients.Put(h)
	}
}

func (h *http1Client) serve(s *Settings) (end mono.Time, dismissed bool) {
	r := &h.request
	h.conn.attach(r)
	defer func() { dismissed = !h.isTunnel && h.conn.detach(r) }()
	return s.Handler.Serve(r), false
}

// endEvicted does not linger, since the descriptor or the memory is needed.
func (c *conn) endEvicted(replied bool) {
	c.wire.Discard(len(c.wire.Buffered()))
	c.wire.EndMessage()
	if replied {
		c.close()
		return
	}
	_ = c.socket.Reset() // a clean close could be mistaken for the response's end
	c.release()
}

func (c *conn) readHead(r *Request, s *Settings) error {
	limits := s.limits()
	err := c.wire.ParseRequest(&r.Request, limits)
	if err == nil || !errors.Is(err, http1.ErrIncomplete) {
		return err
	}
	// The first head's time has been running since the connection opened.
	if c.used {
		c.idleSince.Store(int64(r.Start))
		c.socket.LimitReads(r.Start.After(s.HeadTimeout), 0)
	}
	if len(c.wire.Buffered()) >= buffer.Small {
		c.awaitMemory(1 + s.MaxHeadSize/(requestSize<<10))
	}
	err = c.wire.AwaitRequest(&r.Request, limits)
	r.Received = mono.Now()
	return err
}

func (h *http1Client) begin(c *conn, s *Settings) {
	r := &h.request
	if r.Protocol = "HTTP/1.1"; r.HTTP10 {
		r.Protocol = "HTTP/1.0"
	}
	h.conn, h.keepAlive = c, c.mayGoOn(s) && !r.Close
	h.continued, h.framing, h.closing, h.ended = false, httpmsg.NoBody, false, false
	h.unread.Store(c.wire.BodyRemaining())
	if r.Framing != httpmsg.NoBody {
		c.socket.LimitReads(0, 0)
	}
	c.socket.LimitWrites(0, s.HeadTimeout)
	c.reply = notStarted
}

// finish decides what becomes of the connection, and reports whether it goes on.
func (h *http1Client) finish(s *Settings, now mono.Time) bool {
	c, r := h.conn, &h.request
	if h.ended && !h.closing && !c.wire.BodyDone() {
		h.discardBody(s.HeadTimeout)
		now = mono.Now()
	}
	if h.ended && !h.closing && c.wire.BodyDone() {
		c.wire.EndMessage()
		if bytes.Equal(c.wire.Buffered(), emptyLine) {
			c.wire.Discard(len(emptyLine))
			c.wire.EndMessage()
		}
		c.expect(Idle, now, s.IdleTimeout)
		return true
	}

	uploading := !c.wire.BodyDone()
	c.wire.EndMessage()
	switch {
	case !h.ended && h.framing == httpmsg.UntilClose:
		_ = c.socket.Reset() // a clean close would make this response look complete
		c.release()
	case !h.ended:
		c.release()
	case uploading:
		c.linger(lingerUpload)
	case r.Close && r.Err == nil && len(c.wire.Buffered()) == 0:
		c.close()
	default:
		c.linger(lingerStall)
	}
	return false
}

// bodyWorthDiscarding reports whether the rest of the request's body costs less
// than a new connection, and is sure to come.
func (h *http1Client) bodyWorthDiscarding() bool {
	unread := h.unread.Load()
	return unread == 0 || (unread > 0 && unread <= buffer.Large && (h.continued || !h.request.ExpectsContinue()))
}

// discardBody tries to reach the next request.
func (h *http1Client) discardBody(patience time.Duration) {
	if !h.bodyWorthDiscarding() {
		return
	}
	c := h.conn
	c.beginClosing()
	c.socket.LimitReads(mono.Now().After(patience), 0)
	for err := error(nil); err == nil; {
		_, err = c.wire.Next()
	}
}

func (h *http1Client) Watch(a Aborter) {
	h.conn.watch(a)
	h.request.abortIfEvicted(a)
}

// interrupt leaves a blocked write to the closing of the connection.
func (h *http1Client) interrupt(cause error) {
	c := h.conn
	if !c.mu.TryLock() {
		go c.abortWatcher(cause)
		return
	}
	defer c.mu.Unlock()
	if c.watcher != nil {
		c.watcher.Abort(cause)
	}
}

func (h *http1Client) bodyReceived() bool { return h.conn.wire.BodyReceived() }

// buffered is zero because a body waits in the kernel.
func (h *http1Client) buffered() int { return 0 }

func (h *http1Client) HungUp() bool { return h.conn.socket.HungUp() }

func (h *http1Client) WholeBody() ([]byte, bool) {
	body, ok := h.conn.wire.WholeBody()
	if ok {
		h.unread.Store(0)
	}
	return body, ok
}

func (h *http1Client) Read(p []byte) (int, error) {
	n, err := h.request.readBody(p, h.conn.wire.Read)
	h.unread.Store(h.conn.wire.BodyRemaining())
	return n, err
}

func (h *http1Client) Trailers() httpmsg.Fields { return h.conn.wire.Trailers() }

func (h *http1Client) InterruptRead() { h.conn.socket.InterruptReads() }

func (h *http1Client) LimitWrites(deadline mono.Time, stall time.Duration) {
	h.conn.socket.LimitWrites(deadline, stall)
}

func (h *http1Client) Interim(head *httpmsg.Response) error {
	if h.request.HTTP10 {
		return nil // RFC 9110, section 15.2
	}
	head.Framing, head.Length, head.Upgrade = httpmsg.NoBody, httpmsg.NoLength, nil
	head.Close, head.HTTP10 = false, false
	if head.Status == 100 {
		h.continued = true
		h.request.noteReplied()
	}

	c := h.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wire.WriteResponse(head)
	c.beginHead(notStarted)
	return c.wire.Flush()
}

func (h *http1Client) Start(head *httpmsg.Response) {
	c, r := h.conn, &h.request
	switch {
	case head.Status == 101 || head.Status == 204:
		head.Length = httpmsg.NoLength // RFC 9110, section 8.6
	case head.Framing == httpmsg.Chunked || head.Framing == httpmsg.UntilClose:
		if head.Framing = httpmsg.Chunked; r.HTTP10 {
			head.Framing = httpmsg.UntilClose
		}
	case head.Length == httpmsg.NoLength && httpmsg.StatusHasBody(head.Status) && !r.IsHEAD():
		head.Length = 0
	}
	if head.Status != 101 {
		head.Upgrade = nil
	}

	// Only a success that streams can be expected to outlast the upload.
	early := head.Status >= 300 || (head.Framing != httpmsg.Chunked && head.Length <= buffer.Large)
	h.framing = head.Framing
	h.closing = head.Close || !h.keepAlive || head.Framing == httpmsg.UntilClose || c.listener.closing.Load() ||
		(early && !h.bodyWorthDiscarding()) || r.Evicted() != nil || r.Waiting()
	head.Close, head.HTTP10 = h.closing, r.HTTP10

	c.mu.Lock()
	c.wire.WriteResponse(head)
	c.beginHead(started)
	c.mu.Unlock()
}

func (h *http1Client) Write(p []byte) error {
	if h.framing == httpmsg.Chunked {
		return h.conn.gap.write(0, func() error { return h.conn.wire.WriteBody(p) })
	}
	return h.conn.wire.WriteBody(p)
}

func (h *http1Client) Flush() error {
	defer h.request.noteReplied()
	if h.framing == httpmsg.Chunked {
		return h.conn.gap.write(maxZeros, h.conn.wire.Flush)
	}
	return h.conn.wire.Flush()
}

func (h *http1Client) End(trailers httpmsg.Fields) (err error) {
	switch c := h.conn; {
	case h.framing == httpmsg.Chunked:
		err = c.gap.write(0, func() error { return c.wire.EndBody(trailers) })
	case h.request.Close && !c.peer.TLS && h.unread.Load() == 0:
		c.socket.Cork()
		if err = c.wire.EndBody(nil); err == nil {
			_ = c.socket.CloseWrite() // fails only if the client has left
		}
	default:
		err = c.wire.EndBody(trailers)
	}
	h.ended = err == nil
	return err
}

// Break sends what there is. The connection then closes short of the body's end.
func (h *http1Client) Break() {
	h.ended = false
	_ = h.conn.gap.write(0, h.conn.wire.Flush) // the response is lost either way
}

func (h *http1Client) TakesPipes() bool { return h.conn.wire.TakesPipes() }

func (h *http1Client) WritePipe(pipe *socket.Pipe) error {
	defer h.request.noteReplied()
	return h.conn.wire.WritePipe(pipe)
}

func (h *http1Client) TakesFiles() bool { return h.conn.wire.TakesFiles() }

func (h *http1Client) WriteFile(section socket.FileSection) (int64, error) {
	defer h.request.noteReplied()
	return h.conn.wire.WriteFile(section)
}
