package front

import (
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/http3"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// A conn is a client's connection. Between HTTP/1.1 requests it is parked, and
// this struct and its socket are all it holds.
type conn struct {
	listener *Listener
	socket   *socket.Conn // nil over QUIC; see carrier
	http3    *http3.Conn  // nil over a socket
	wire     wire.Conn
	peer     Peer
	// opened says that the PROXY header and handshake are behind it, used that
	// a request is.
	opened, used bool
	// terms are those of the settings that it opened under.
	terms uint16

	state     atomic.Uint32 // a State; see setState
	idleSince atomic.Int64  // a mono.Time
	http2     atomic.Pointer[multiplex.Conn]

	attachment atomic.Pointer[Attachment]

	// mu orders the start of a response against the event of the client leaving.
	mu      sync.Mutex
	watcher Aborter
	reply   replyState
	// probeSent counts the bytes of the probe that the client has had.
	probeSent uint8
	gap       chunkGap

	// usageMu guards what a usage scan reads: these, peer and each request's activity.
	// It is never held across a wait, as mu may be.
	usageMu  sync.Mutex
	requests *Request // those under way, as a list
	evicted  *Eviction
	// asked says that a request has waited for room, and askedKind is its Kind.
	asked     bool
	askedKind uint64

	// excess says that it is above its client's limit.
	excess bool
	// counted is the client whose limit it counts towards, if any.
	counted netip.Prefix

	// These are the Group's, and change under its lock.
	leaving      bool
	waiting      atomic.Pointer[waiter] // nil once it is under the cap
	older, newer *conn
}

var localPeer = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func newConn(l *Listener, sock *socket.Conn) *conn {
	c := &conn{listener: l, socket: sock, wire: wire.New(sock, nil)}
	c.peer.Addr = c.firstHop()
	c.idleSince.Store(int64(mono.Now()))
	return c
}

// firstHop returns the socket's own peer, whatever a PROXY header says.
func (c *conn) firstHop() netip.Addr {
	if addr := c.carrier().Remote().Addr(); addr.IsValid() {
		return addr
	}
	return localPeer
}

// excessLife is how long a connection above its client's limit has to be told so.
const excessLife = time.Second

// countForClient applies the limit on one client's connections. A trusted proxy
// is not one client.
func (c *conn) countForClient() {
	if c.counted.IsValid() || c.listener.settings.Load().TrustsPeer(c.peer.Addr) {
		return
	}
	client := rate.Network(c.peer.Addr)
	counted, allowed := c.listener.group.supervisor.AddConnection(client)
	if counted {
		c.counted = client
	}
	if c.excess = !allowed; c.excess {
		time.AfterFunc(excessLife, func() { c.carrier().Close() })
	}
}

func (c *conn) awaitFirstBytes() {
	s := c.listener.settings.Load()
	patience := s.HeadTimeout
	if s.TLS != nil {
		patience = s.TLS.HandshakeTimeout
	}
	c.socket.Watch(c)
	c.expect(Opening, mono.Now(), patience)
	if !c.socket.Park(c) {
		go c.Ready()
	}
}

// expect starts a wait for the client.
func (c *conn) expect(state State, now mono.Time, patience time.Duration) {
	c.idleSince.Store(int64(now))
	c.setState(state)
	c.socket.LimitReads(now.After(patience), 0)
}

// Ready serves the connection for as long as it has bytes, and then parks it.
func (c *conn) Ready() {
	defer func() {
		if p := recover(); p != nil {
			c.listener.reportPanic(p)
			c.release()
		}
	}()
	if !c.opened {
		if c.opened = true; !c.open() {
			return
		}
	}
	for {
		if len(c.wire.Buffered()) == 0 {
			got, err := c.wire.TryFill()
			if err != nil {
				c.close()
				return
			}
			if !got {
				if c.socket.Park(c) {
					return
				}
				continue
			}
		}
		if !c.serveRequest(nil) {
			return
		}
		if !c.wire.MayHoldBytes() && c.socket.Park(c) {
			return
		}
	}
}

// open reads what comes before HTTP. It returns false if the connection has
// ended or now speaks HTTP/2.
func (c *conn) open() bool {
	s := c.listener.settings.Load()
	if c.terms = s.terms; s.ProxyProtocol {
		if err := c.readProxyHeader(s); err != nil {
			// A balancer's health check connects and leaves.
			if len(c.wire.Buffered()) > 0 {
				c.listener.report(BadProxyHeader, fmt.Errorf("from %s: %w", c.peer.Addr, err))
			}
			c.release()
			return false
		}
		c.countForClient()
	}
	return s.TLSConfig == nil || c.openTLS(s)
}

// mayGoOn reports whether the connection may serve a request after this one. If a
// reload has changed who is admitted, its client has to connect again.
func (c *conn) mayGoOn(s *Settings) bool { return s.KeepAlive && !c.excess && c.terms == s.terms }

// closeIfIdle closes a connection that has been waiting for a while.
func (c *conn) closeIfIdle(now mono.Time) bool {
	state := State(c.state.Load())
	if (state != Idle && state != Opening) || now.Sub(mono.Time(c.idleSince.Load())) < idleGrace {
		return false
	}
	if m := c.multiplexer(); m != nil {
		return m.CloseIfIdle()
	}
	// A busy poller may not yet have seen a request that arrived long ago.
	if c.socket.Readable() || !c.socket.Unpark() {
		return false
	}
	go c.close()
	return true
}

func (c *conn) goAway() {
	if m := c.multiplexer(); m != nil {
		m.GoAway()
	}
}

// busy reports whether closing the connection would cut a request short.
func (c *conn) busy() bool {
	state := State(c.state.Load())
	return state == Active || state == Tunnel
}

// abort cancels the requests under way.
func (c *conn) abort(cause error) {
	c.usageMu.Lock()
	defer c.usageMu.Unlock()
	for r := c.requests; r != nil; r = r.next {
		r.Client.interrupt(cause)
	}
}

// abortWatcher cancels the HTTP/1.1 request under way.
func (c *conn) abortWatcher(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watcher != nil {
		c.watcher.Abort(cause)
	}
}

// close ends the connection cleanly.
func (c *conn) close() {
	if c.wire.TLS != nil && c.socket.Peer() == socket.PeerOpen {
		c.wire.TLS.Close()
	}
	c.release()
}

// Closing a socket with unread bytes resets it, which can destroy a response that
// the client has not read yet (RFC 9112, section 9.6). So the gateway reads on.
const (
	lingerStall = 2 * time.Second
	// lingerUpload is for clients that send a whole body before they read.
	lingerUpload = 30 * time.Second
)

// linger closes the connection once the client has, or after limit.
func (c *conn) linger(limit time.Duration) {
	defer c.release()
	c.beginClosing()
	if c.wire.CloseWrite() != nil {
		return
	}
	c.socket.LimitReads(mono.Now().After(limit), lingerStall)
	for {
		if c.wire.Discard(len(c.wire.Buffered())); c.wire.Fill() != nil {
			return
		}
	}
}

func (c *conn) beginClosing() {
	c.idleSince.Store(int64(mono.Now()))
	c.setState(Closing)
}

// release drops the connection. Its owner calls it once, as the last thing.
func (c *conn) release() {
	c.carrier().Close()
	if a := c.attachment.Load(); a != nil {
		(*a).Close()
	}
	if c.counted.IsValid() {
		c.listener.group.supervisor.RemoveConnection(c.counted)
	}
	c.listener.group.remove(c)
}
