package front

import (
	"errors"
	"fmt"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
)

// pingAfter is the silence after which a client must answer a ping. It also has
// that long to answer, and to make room in a full socket.
const pingAfter = time.Minute

func (c *conn) serveHTTP2(s *Settings) {
	c.setState(Opening)
	h := multiplex.NewServer(&c.wire, (*http2Server)(c), multiplex.Timeouts{
		Head: s.HeadTimeout, Idle: s.IdleTimeout, PingAfter: pingAfter, Answer: pingAfter, Write: pingAfter,
	})
	c.http2.Store(h)
	h.Serve()
}

// An http2Server is a connection as a multiplex.Server.
type http2Server conn

func (c *http2Server) Limits() httpmsg.Limits { return c.listener.settings.Load().limits() }

func (c *http2Server) NewStream() (multiplex.Owner, *multiplex.Stream, *httpmsg.Request) {
	h := http2Clients.Get().(*http2Client)
	h.conn, h.request.Err = (*conn)(c), nil
	return h, &h.stream, &h.request.Request
}

var http2States = [...]State{multiplex.Idle: Idle, multiplex.Busy: Active, multiplex.Closing: Closing}

func (c *http2Server) SetState(state multiplex.State, now mono.Time) {
	c.idleSince.Store(int64(now))
	(*conn)(c).setState(http2States[state])
}

func (c *http2Server) Breach(err error) {
	trouble := HTTP2Violation
	if _, ok := errors.AsType[multiplex.PanicError](err); ok {
		trouble = Panicked
	}
	c.listener.report(trouble, fmt.Errorf("from %s: %w", c.peer.Addr, err))
}

func (c *http2Server) AwaitMemory(requests int) { (*conn)(c).awaitMemory(requests) }

func (c *http2Server) Closed() { (*conn)(c).release() }
