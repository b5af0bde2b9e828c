package front

import (
	"fmt"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/http3"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
)

// An http3Server is a connection as an http3.Server.
type http3Server conn

func (c *http3Server) Serve(stream *quic.Stream) {
	h := http3Clients.Get().(*http3Client)
	h.stream.Begin(c.http3, stream, h.lost)
	if h.stream.Finish(h.serve((*conn)(c))) {
		http3Clients.Put(h)
	}
}

func (c *http3Server) SetState(state multiplex.State, now mono.Time) {
	(*http2Server)(c).SetState(state, now)
}

func (c *http3Server) Breach(err error) {
	c.listener.report(HTTP3Violation, fmt.Errorf("from %s: %w", c.peer.Addr, err))
}

func (c *http3Server) AwaitMemory(requests int) { (*conn)(c).awaitMemory(requests) }

func (c *http3Server) Closed() { (*conn)(c).release() }

// An http3Client is one stream of an HTTP/3 connection.
type http3Client struct {
	streamRequest
	stream http3.Stream
}

var http3Clients = sync.Pool{New: func() any { return new(http3Client) }}

// serve returns when the request ended.
func (h *http3Client) serve(c *conn) (end mono.Time) {
	defer func() {
		if p := recover(); p != nil {
			c.listener.reportPanic(p)
			end = mono.Now()
		}
	}()
	r, s := &h.request, c.listener.settings.Load()
	if !c.mayGoOn(s) || !s.HTTP3 {
		c.goAway()
	}
	r.Start, r.Protocol, r.Peer, r.Client = mono.Now(), "HTTP/3", &c.peer, h
	r.Err = h.stream.ReadRequest(&r.Request, s.limits(), r.Start.After(s.HeadTimeout))
	if r.Err != nil {
		r.Request = httpmsg.Request{}
	}
	r.Received = mono.Now()
	c.attach(r)
	defer c.detach(r)
	return s.Handler.Serve(r)
}

func (h *http3Client) lost() { h.Lost(h.stream.Err()) }

func (h *http3Client) Watch(a Aborter) { h.watch(a, &h.stream) }

func (h *http3Client) interrupt(cause error) {
	h.abort(cause)
	h.stream.InterruptWrites()
}

func (h *http3Client) HungUp() bool { return h.stream.Err() != nil }

func (h *http3Client) bodyReceived() bool { return h.stream.Received() }

func (h *http3Client) buffered() int { return h.stream.Buffered() }

func (h *http3Client) WholeBody() ([]byte, bool) { return h.stream.WholeBody() }

func (h *http3Client) Read(p []byte) (int, error) { return h.request.readBody(p, h.stream.Read) }

func (h *http3Client) Trailers() httpmsg.Fields { return h.stream.Trailers() }

func (h *http3Client) InterruptRead() { h.stream.InterruptReads() }

func (h *http3Client) LimitWrites(deadline mono.Time, stall time.Duration) {
	h.stream.LimitWrites(h.writeDeadline(deadline), stall)
}

func (h *http3Client) Interim(head *httpmsg.Response) error {
	h.stream.SetHead(head)
	if head.Status == 100 {
		return h.Flush()
	}
	return h.stream.Flush()
}

func (h *http3Client) Start(head *httpmsg.Response) { h.stream.SetHead(head) }

func (h *http3Client) Write(p []byte) error {
	return h.send(len(p), func() error { return h.stream.Write(p) })
}

func (h *http3Client) Flush() error { return h.send(h.stream.Unsent(), h.stream.Flush) }

func (h *http3Client) End(trailers httpmsg.Fields) error {
	return h.send(h.stream.Unsent(), func() error { return h.stream.End(trailers) })
}

func (h *http3Client) Break() { h.stream.Break() }
