package front

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"

	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// maxWaitingPerSlot is a few seconds of work with the costliest keys.
const maxWaitingPerSlot = 2048

var errHandshakeQueueFull = errors.New("too many handshakes are waiting to be computed")

// A handshakeGate caps the handshakes that compute at once, which leaves
// processors free for the connections that are open already.
type handshakeGate struct {
	slots   atomic.Pointer[chan struct{}]
	waiting atomic.Int64
}

func (g *handshakeGate) resize(size int) {
	if size == 0 {
		size = max(1, runtime.GOMAXPROCS(0)/2)
	}
	if current := g.slots.Load(); current == nil || cap(*current) != size {
		slots := make(chan struct{}, size)
		g.slots.Store(&slots)
	}
}

// enter waits for a slot, and returns the channel to take it out of again. Only
// a newcomer is turned away, since the others have had work spent on them.
func (g *handshakeGate) enter(deadline mono.Time, newcomer bool) (chan struct{}, error) {
	slots := *g.slots.Load()
	select {
	case slots <- struct{}{}:
		return slots, nil
	default:
	}

	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > int64(cap(slots))*maxWaitingPerSlot && newcomer {
		return nil, errHandshakeQueueFull
	}
	ctx := context.Background()
	if deadline != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Wall())
		defer cancel()
	}
	select {
	case slots <- struct{}{}:
		return slots, nil
	case <-ctx.Done():
		return nil, os.ErrDeadlineExceeded
	}
}

// A gatedConn holds a slot from the moment a handshake has bytes to work on until
// it next reads or writes. A client that stalls therefore holds none.
type gatedConn struct {
	net.Conn
	socket   *socket.Conn
	gate     *handshakeGate // nil after the handshake
	deadline mono.Time
	slot     chan struct{}
	// heard says that the client has sent something.
	heard bool
	// handshakeOnly says that no request may follow.
	handshakeOnly bool
}

// EndAfterHandshake is for a GetConfigForClient that answers a certificate authority. The
// connection will carry no request, and the caller may wait without holding up other handshakes.
func EndAfterHandshake(hello *tls.ClientHelloInfo) {
	c := hello.Conn.(*gatedConn)
	c.handshakeOnly = true
	c.leave()
}

func (c *gatedConn) handshake(secured *tls.Conn) error {
	defer func() {
		c.leave()
		c.gate = nil
	}()
	return secured.Handshake()
}

func (c *gatedConn) Read(p []byte) (int, error) {
	if c.gate == nil {
		return c.Conn.Read(p)
	}
	c.leave()
	n, err := c.Conn.Read(p)
	if err != nil {
		return n, err
	}
	first := !c.heard
	c.heard = true
	if c.slot, err = c.gate.enter(c.deadline, first); err != nil {
		return 0, err
	}
	if first && c.socket.Peer() == socket.PeerGone {
		return 0, io.EOF // it gave up while it waited
	}
	return n, nil
}

func (c *gatedConn) Write(p []byte) (int, error) {
	c.leave()
	return c.Conn.Write(p)
}

func (c *gatedConn) leave() {
	if c.slot != nil {
		<-c.slot
		c.slot = nil
	}
}
