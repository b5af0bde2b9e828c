// Package transport opens connections to one server and runs exchanges on them,
// over HTTP/1.1, HTTP/2 or FastCGI. It never retries: an Error says enough for the
// caller to decide.
//
// An exchange with its body in memory runs on the caller's goroutine and allocates nothing.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/keepalive"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// A Dialer describes a server. It must not change once it is in use.
type Dialer struct {
	// Network is "tcp" or "unix". Address holds no name to look up.
	Network, Address string
	// LocalAddr is the source address. Nil means the system's choice.
	LocalAddr net.Addr
	// TLS needs a ServerName, and a ClientSessionCache to resume sessions. Nil
	// means no TLS.
	TLS *tls.Config
	// HTTP2 offers HTTP/2 in the handshake or, without TLS, assumes it.
	HTTP2 bool
	// FastCGI says that the server speaks that in place of HTTP.
	FastCGI bool
	// Window is how much of an HTTP/2 response may arrive before any is read. Zero means
	// little, as suits a caller that passes responses on to slow clients.
	Window int

	// Timeout bounds connecting and the handshake together. Zero means no limit.
	Timeout time.Duration
	// ProbeAfter is the silence after which TCP keep-alive and HTTP/2 pings
	// check on the server. Zero means never.
	ProbeAfter time.Duration
	// IdleTimeout closes a pooled or HTTP/2 connection that goes unused. Zero
	// means never.
	IdleTimeout time.Duration
}

// A Conn is a connection to a server. Over HTTP/1.1 it carries one exchange at a
// time, over HTTP/2 many.
type Conn struct {
	// ConnectTime and HandshakeTime are what opening it took.
	ConnectTime, HandshakeTime time.Duration
	// Resumed says that the handshake resumed an earlier session.
	Resumed bool

	wire    wire.Conn
	shared  *multiplex.Conn // nil for HTTP/1.1
	fastCGI bool
	// forGRPC says that it is pinged no more often than gRPC servers allow.
	forGRPC bool
	// traffic is set once, under the lock of the pool.
	traffic      traffic
	sentTrailers atomic.Bool

	pool         *Pool // nil when the caller keeps the connection
	newer, older *Conn // in the pool's idle list
	idle         bool
}

// Dial opens a connection.
func (d *Dialer) Dial(ctx context.Context) (*Conn, error) { return d.dial(ctx, d.HTTP2, false) }

func (d *Dialer) dial(ctx context.Context, allowHTTP2, forGRPC bool) (*Conn, error) {
	if d.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.Timeout)
		defer cancel()
	}
	started := mono.Now()
	sock, err := d.connect(ctx, forGRPC)
	if err != nil {
		return nil, dialError(Unreachable, err)
	}
	connected := mono.Now()
	c := &Conn{ConnectTime: connected.Sub(started), fastCGI: d.FastCGI, forGRPC: forGRPC}

	var secured *tls.Conn
	multiplexed := allowHTTP2
	if d.TLS != nil {
		if secured, err = d.handshake(ctx, sock, allowHTTP2); err != nil {
			sock.Close()
			return nil, dialError(BadTLS, err)
		}
		state := secured.ConnectionState()
		c.HandshakeTime, c.Resumed = mono.Now().Sub(connected), state.DidResume
		multiplexed = state.NegotiatedProtocol == "h2"
	}
	c.wire = wire.New(sock, secured)
	if multiplexed {
		if c.shared, err = d.startHTTP2(ctx, &c.wire, forGRPC); err != nil {
			sock.Close()
			return nil, err
		}
	}
	return c, nil
}

func (d *Dialer) connect(ctx context.Context, forGRPC bool) (*socket.Conn, error) {
	dialer := net.Dialer{LocalAddr: d.LocalAddr, KeepAlive: -1}
	if d.LocalAddr != nil {
		dialer.Control = deferPort
	}
	if d.ProbeAfter > 0 {
		dialer.KeepAliveConfig = net.KeepAliveConfig{Enable: true, Idle: d.ProbeAfter, Interval: d.ProbeAfter / 3, Count: 3}
	}
	conn, err := dialer.DialContext(ctx, d.Network, d.Address)
	if err != nil {
		return nil, err
	}
	if forGRPC {
		keepalive.LimitUnacked(conn, 2*d.ProbeAfter)
	}
	return socket.Adopt(conn)
}

func (d *Dialer) handshake(ctx context.Context, sock *socket.Conn, allowHTTP2 bool) (*tls.Conn, error) {
	config := d.TLS.Clone()
	if config.NextProtos = []string{"h2", "http/1.1"}; !allowHTTP2 {
		config.NextProtos = config.NextProtos[1:]
	}
	secured := tls.Client(sock, config)
	return secured, secured.HandshakeContext(ctx)
}

const defaultWindow = 128 << 10

func (d *Dialer) startHTTP2(ctx context.Context, w *wire.Conn, forGRPC bool) (*multiplex.Conn, error) {
	timeouts := multiplex.Timeouts{Idle: d.IdleTimeout, PingAfter: d.ProbeAfter, Answer: d.ProbeAfter, Write: 2 * d.ProbeAfter}
	if forGRPC && d.ProbeAfter > 0 {
		timeouts.PingAfter = max(d.ProbeAfter, keepalive.GRPCPingAfter)
	}
	conn, err := multiplex.NewClient(ctx, w, timeouts, cmp.Or(d.Window, defaultWindow))
	_, malformed := errors.AsType[*httpmsg.Error](err)
	switch {
	case err == nil:
		return conn, nil
	case isAlert(err):
		return nil, dialError(BadTLS, err)
	case malformed:
		return nil, dialError(Malformed, fmt.Errorf("the server does not speak HTTP/2: %w", err))
	}
	return nil, dialError(Broken, err)
}

func dialError(fault Fault, err error) *Error {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		fault = ConnectTimeout
	case errors.Is(err, context.Canceled):
		fault = Aborted
	}
	return &Error{Fault: fault, Unprocessed: true, Err: err}
}

// HTTP2 reports whether the connection speaks HTTP/2.
func (c *Conn) HTTP2() bool { return c.shared != nil }

// Reserve readies a connection from Dial for one more exchange. It returns
// false if the connection has ended, has stray bytes on it, or has all the
// HTTP/2 streams it can take; Ended tells which. It makes no system call on a
// healthy connection.
func (c *Conn) Reserve() bool {
	if c.shared != nil {
		return c.shared.Reserve()
	}
	c.wire.Socket.LimitReads(0, 0)
	return c.wire.Quiet()
}

// Ended reports whether a connection that refused Reserve will always do so.
func (c *Conn) Ended() bool { return c.shared == nil || c.shared.Status().Ended }

// Close ends the connection and any exchange on it.
func (c *Conn) Close() {
	if c.shared != nil {
		c.shared.Close()
	}
	c.wire.Socket.Close()
}
