package front

import (
	"net/netip"
	"time"

	"example.com/plateau/internal/http3"
	"example.com/plateau/internal/sys/mono"
)

// A carrier is what a connection runs on, as far as its Group needs to know: a socket,
// or QUIC. The methods are those of socket.Conn, and none waits.
type carrier interface {
	Remote() netip.AddrPort
	AwaitsPeer() bool
	WriteBlocked(now mono.Time) (silent time.Duration, hasRead, blocked bool)
	Close() error
	Closed() bool
}

func (c *conn) carrier() carrier {
	if c.http3 != nil {
		return quicCarrier{c.http3}
	}
	return c.socket
}

type quicCarrier struct{ *http3.Conn }

// AwaitsPeer is always true: quic-go takes up packets as they come.
func (quicCarrier) AwaitsPeer() bool { return true }

// WriteBlocked is always false. Only streams wait, and each request reports that itself.
func (quicCarrier) WriteBlocked(mono.Time) (silent time.Duration, hasRead, blocked bool) {
	return 0, false, false
}

// A multiplexer is a protocol with many requests on one connection.
type multiplexer interface {
	GoAway()
	CloseIfIdle() bool
}

// multiplexer returns nil for a connection that speaks HTTP/1.1, or nothing yet.
func (c *conn) multiplexer() multiplexer {
	if c.http3 != nil {
		return c.http3
	}
	if h := c.http2.Load(); h != nil {
		return h
	}
	return nil
}

// Multiplexed reports whether the request is a stream of HTTP/2 or HTTP/3.
func (r *Request) Multiplexed() bool { return r.conn.multiplexer() != nil }
