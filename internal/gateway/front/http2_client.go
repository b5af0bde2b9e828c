package front

import (
	"sync"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
)

// An http2Client is one stream of an HTTP/2 connection.
type http2Client struct {
	streamRequest
	stream multiplex.Stream
	conn   *conn
	// isTunnel says that the stream is the handler's until EndTunnel.
	isTunnel bool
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
			h.conn.listener.reportPanic(p)
			end, panicked = mono.Now(), true
		}
	}()
	return s.Handler.Serve(&h.request), false
}

func (h *http2Client) Watch(a Aborter) { h.watch(a, &h.stream) }

func (h *http2Client) interrupt(cause error) {
	h.abort(cause)
	h.stream.InterruptWrites()
}

func (h *http2Client) HungUp() bool { return h.stream.Err() != nil }

func (h *http2Client) bodyReceived() bool { return h.stream.Received() }

func (h *http2Client) buffered() int { return h.stream.Buffered() }

func (h *http2Client) WholeBody() ([]byte, bool) { return h.stream.WholeBody() }

func (h *http2Client) Read(p []byte) (int, error) { return h.request.readBody(p, h.stream.Read) }

func (h *http2Client) Trailers() httpmsg.Fields { return h.stream.Trailers() }

func (h *http2Client) InterruptRead() { h.stream.InterruptReads() }

func (h *http2Client) LimitWrites(deadline mono.Time, stall time.Duration) {
	h.stream.LimitWrites(h.writeDeadline(deadline), stall)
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
	return h.send(len(p), func() error { return h.stream.Write(p[n:]) })
}

func (h *http2Client) Flush() error {
	defer h.request.noteReplied()
	return h.stream.Flush()
}

func (h *http2Client) End(trailers httpmsg.Fields) error { return h.stream.End(trailers) }

func (h *http2Client) Break() { h.stream.Break() }
