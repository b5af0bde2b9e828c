package front

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

// Settings are what a reload can change about a listener. A request sees one
// Settings throughout.
type Settings struct {
	*config.Listener
	// TLSConfig is nil for plain connections.
	TLSConfig *tls.Config
	// QUIC is nil unless HTTP/3 is or has been on. The listener takes the port over.
	QUIC    *QUICPort
	Handler Handler
	Log     *slog.Logger
	// Report is told of trouble that belongs to no request. It must not block.
	Report func(Trouble, error)

	// terms counts the changes to what a connection must show when it opens.
	terms uint16
}

func (s *Settings) limits() httpmsg.Limits {
	return httpmsg.Limits{HeadSize: s.MaxHeadSize, Fields: s.MaxFields}
}

// sameTerms reports whether other admits connections as s does.
func (s *Settings) sameTerms(other *Settings) bool {
	if s.ProxyProtocol != other.ProxyProtocol || (s.TLS == nil) != (other.TLS == nil) {
		return false
	}
	if s.ProxyProtocol && (s.AnyProxy != other.AnyProxy || !slices.Equal(s.TrustedProxies, other.TrustedProxies)) {
		return false
	}
	return s.TLS == nil || s.TLS.ClientCAs.Equal(other.TLS.ClientCAs) &&
		s.TLS.ClientCertOptional == other.TLS.ClientCertOptional && s.TLS.ClientCertUnverified == other.TLS.ClientCertUnverified &&
		s.TLS.MinVersion == other.TLS.MinVersion
}

// A Listener accepts connections at one address.
type Listener struct {
	socket   *socket.Listener
	quic     *quicListener // nil until there is a UDP port
	group    *Group
	settings atomic.Pointer[Settings]
	gate     handshakeGate

	troubles   [TroubleCount]atomic.Uint64
	handshakes struct{ full, resumed atomic.Uint64 }

	counts connCounts

	closing   atomic.Bool     // responses end their connections
	open      context.Context // done at Close
	stop      context.CancelFunc
	accepting chan struct{} // nil until Configure; closed when accepting has ended
}

// Listen takes over a bound socket. Connections wait until Configure.
func (g *Group) Listen(bound net.Listener) (*Listener, error) {
	sock, err := socket.NewListener(bound)
	if err != nil {
		return nil, err
	}
	return &Listener{socket: sock, group: g}, nil
}

// Configure sets how connections and requests are served from now on. The first
// call starts accepting. It and Close must not run at the same time.
func (l *Listener) Configure(s *Settings) {
	if old := l.settings.Load(); old != nil {
		if s.terms = old.terms; !s.sameTerms(old) {
			s.terms++
		}
	}
	l.settings.Store(s)
	if s.TLS != nil {
		l.gate.resize(s.TLS.MaxHandshakes)
	}
	if l.accepting == nil {
		l.open, l.stop = context.WithCancel(context.Background())
		l.accepting = make(chan struct{})
		go l.accept()
	}
	l.configureQUIC(s)
}

// Addr returns the address that was bound.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// EndKeepAlive has each HTTP/1.1 response from now on close its connection.
func (l *Listener) EndKeepAlive() { l.closing.Store(true) }

// Close stops accepting. Open connections end after their current request. Those
// that the kernel has completed count as open, since their clients cannot tell.
func (l *Listener) Close() {
	l.EndKeepAlive()
	if l.accepting == nil {
		l.socket.Close()
		return
	}
	l.stop()
	waiting := l.socket.AcceptWaiting()
	l.socket.Close()
	<-l.accepting
	for _, sock := range waiting {
		l.admit(sock)
	}
	if l.quic != nil {
		<-l.quic.accepted
	}
}

// Retire waits for the connections of a closed listener to end, and closes
// those that are idle.
func (l *Listener) Retire(ctx context.Context) { l.group.retire(ctx, l) }

func (l *Listener) accept() {
	defer close(l.accepting)
	for l.open.Err() == nil {
		sock, err := l.socket.Accept()
		switch {
		case err == nil:
			l.admit(sock)
		case errors.Is(err, net.ErrClosed):
			return
		case socket.OutOfDescriptors(err):
			l.report(OutOfDescriptors, err)
			l.group.makeRoom(l.open)
		default:
			l.report(AcceptFailed, err)
			time.Sleep(recheckInterval)
		}
	}
}

var (
	errAtCap          = errors.New("max_connections is reached; new clients wait, and idle or stalled connections are closed for them")
	errFewDescriptors = errors.New("the limit on open files is near; new clients wait, and idle or stalled connections are closed for them")
)

func (l *Listener) admit(sock *socket.Conn) {
	c := newConn(l, sock)
	l.join(c)
	c.awaitFirstBytes()
}

// join adds c to the group. It holds the listener up while that is full and enough are
// waiting. Later clients wait in the kernel's queue, where they cost nothing, or in
// quic-go's. At Close they are let in over the cap.
func (l *Listener) join(c *conn) {
	g := l.group
	c.awaitMemoryToOpen()
	if !l.settings.Load().ProxyProtocol {
		c.countForClient()
	}
	for waited := false; !g.tryAdd(c, l.open.Err() != nil); waited = true {
		if !waited {
			l.reportFull()
		}
		if g.tryWait(c) {
			break
		}
		g.makeRoom(l.open)
	}
}

func (l *Listener) reportFull() {
	l.group.mu.Lock()
	short, full := l.group.shortage()
	l.group.mu.Unlock()
	if full && short == Descriptors {
		l.report(OutOfDescriptors, errFewDescriptors)
	} else {
		l.report(ConnectionCap, errAtCap)
	}
}

func (l *Listener) report(trouble Trouble, err error) {
	l.troubles[trouble].Add(1)
	l.settings.Load().Report(trouble, err)
}

func (l *Listener) reportPanic(p any) { l.report(Panicked, fmt.Errorf("%v\n%s", p, debug.Stack())) }

// Troubles returns how often t has happened.
func (l *Listener) Troubles(t Trouble) uint64 { return l.troubles[t].Load() }

// Handshakes returns how many TLS handshakes have succeeded.
func (l *Listener) Handshakes() (full, resumed uint64) {
	return l.handshakes.full.Load(), l.handshakes.resumed.Load()
}
