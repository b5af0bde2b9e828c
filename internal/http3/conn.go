// Package http3 serves HTTP/3 (RFC 9114) on the streams of quic-go. It does without
// that library's own HTTP layer, whose net/http types lose the order of fields and hide
// malformed requests. It has no server push and no dynamic QPACK table.
package http3

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
)

// ALPN names the protocol in a TLS handshake.
const ALPN = "h3"

const (
	// MaxStreams is how many requests a client may have under way on one connection.
	MaxStreams = 100
	// maxOneWayStreams is for the life of a connection. The protocol needs three.
	maxOneWayStreams = 16

	// A stream's window grows only while its body is read as fast as it comes. The
	// connection's has room for the first window of every stream.
	firstStreamWindow = 32 << 10
	maxStreamWindow   = 1 << 20
	connectionWindow  = 4 << 20
)

// QUICConfig returns the settings that a Conn relies on. A client that has been
// silent for pingAfter is pinged, and has that long again to answer.
func QUICConfig(handshake, pingAfter time.Duration) *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout:           handshake / 2, // quic-go allows twice this in all
		KeepAlivePeriod:                pingAfter,
		MaxIdleTimeout:                 2 * pingAfter,
		InitialStreamReceiveWindow:     firstStreamWindow,
		MaxStreamReceiveWindow:         maxStreamWindow,
		InitialConnectionReceiveWindow: connectionWindow,
		MaxConnectionReceiveWindow:     connectionWindow,
		MaxIncomingStreams:             MaxStreams,
		MaxIncomingUniStreams:          maxOneWayStreams,
		RequireStreamCreditRelease:     true,
	}
}

// A Server takes the requests of one connection.
type Server interface {
	// Serve is called on a goroutine of its own for each request. It calls Begin,
	// ReadRequest and Finish of a Stream.
	Serve(*quic.Stream)
	// SetState is called with the connection locked.
	SetState(multiplex.State, mono.Time)
	// Breach is told how the client broke the protocol. It must not block.
	Breach(error)
	// AwaitMemory is called before each request. It may wait.
	AwaitMemory(requests int)
	// Closed is called once the connection and all its streams have ended.
	Closed()
}

// Timeouts bound the waits for a client. Zero turns one off.
type Timeouts struct {
	// Head is for the first request to begin, and Idle for each later one.
	Head, Idle time.Duration
}

// A Conn is a client's connection. Only Serve waits.
type Conn struct {
	quic     *quic.Conn
	server   Server
	timeouts Timeouts

	// oneWayTypes has a bit for each critical stream that the client has opened.
	oneWayTypes atomic.Uint32
	overhead    atomic.Int64 // see chargeOverhead
	headBytes   atomic.Int64 // of the field sections that are arriving

	mu      sync.Mutex
	control *quic.SendStream // nil until Serve
	timer   *time.Timer
	phase   phase
	// phaseEnds is when the phase gives way to the next. Zero means never.
	phaseEnds mono.Time
	// delivered is when the client should have read all responses so far.
	delivered mono.Time
	active    int
	nextID    quic.StreamID
}

// NewConn takes over a connection whose handshake is complete. Serve must follow.
func NewConn(q *quic.Conn, server Server, timeouts Timeouts) *Conn {
	return &Conn{quic: q, server: server, timeouts: timeouts}
}

// Serve accepts requests until the connection has ended.
func (c *Conn) Serve(limits httpmsg.Limits) {
	c.greet(limits)
	go c.acceptOneWayStreams()
	for {
		stream, err := c.quic.AcceptStream(context.Background())
		if err != nil {
			break
		}
		c.server.AwaitMemory(1)
		if c.admit(stream) {
			go c.server.Serve(stream)
			continue
		}
		stream.CancelRead(quic.StreamErrorCode(requestRejected))
		stream.CancelWrite(quic.StreamErrorCode(requestRejected))
	}
	<-c.quic.Context().Done() // the client has been told

	c.mu.Lock()
	c.phase, c.phaseEnds = closed, 0
	c.timer.Stop()
	last := c.active == 0
	c.mu.Unlock()
	if last {
		c.server.Closed()
	}
}

// admit reports whether a request is to be served.
func (c *Conn) admit(stream *quic.Stream) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase >= draining {
		return false
	}
	c.nextID = stream.StreamID() + requestIDStep
	c.active++
	if c.active == 1 {
		c.server.SetState(multiplex.Busy, mono.Now())
	}
	return true
}

// release follows a request for which sent bytes were written.
func (c *Conn) release(now mono.Time, sent int64) {
	c.mu.Lock()
	c.delivered = max(c.delivered, now.After(c.deliveryTime(sent)))
	c.active--
	last := c.active == 0 && c.phase == closed
	if c.active == 0 && !last {
		c.fallIdle(now)
	}
	c.mu.Unlock()
	if last {
		c.server.Closed()
	}
}

// Remote returns the client's address.
func (c *Conn) Remote() netip.AddrPort { return AddrPort(c.quic.RemoteAddr()) }

// AddrPort converts an address that quic-go reports.
func AddrPort(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	plain := udp.AddrPort()
	return netip.AddrPortFrom(plain.Addr().Unmap().WithZone(""), plain.Port())
}

// Close ends the connection, whatever is under way.
func (c *Conn) Close() error {
	c.closeWith(noError, "")
	return nil
}

// Closed reports whether the connection has ended.
func (c *Conn) Closed() bool { return c.quic.Context().Err() != nil }

func (c *Conn) closeWith(code code, reason string) {
	go c.quic.CloseWithError(quic.ApplicationErrorCode(code), reason) //nolint:errcheck // it is always nil
}

// failIfBreach ends the connection if err is the client's fault, and concerns all of it.
func (c *Conn) failIfBreach(err error) {
	if b, ok := errors.AsType[*breach](err); ok && !c.Closed() {
		c.server.Breach(b)
		c.closeWith(b.code, b.reason)
	}
}
