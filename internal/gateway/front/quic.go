package front

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/http3"
	"example.com/plateau/internal/sys/mono"
)

// A QUICPort is the UDP side of a listener.
type QUICPort struct {
	Socket *net.UDPConn
	// ResetKey lets a process end the connections of another that had the port.
	ResetKey [32]byte
	// Free is closed once no other process reads from Socket. Nil means that none does.
	Free <-chan struct{}
}

// A quicListener accepts the QUIC connections of a Listener.
type quicListener struct {
	*Listener
	port       *QUICPort
	handshakes quicHandshakes
	conns      sync.WaitGroup
	// accepted is closed when accepting has ended.
	accepted chan struct{}
}

// configureQUIC starts to serve a new port. A port is kept while HTTP/3 is off, so that
// its requests can finish and its clients are refused rather than left waiting.
func (l *Listener) configureQUIC(s *Settings) {
	if l.quic == nil && s.QUIC != nil {
		l.quic = &quicListener{Listener: l, port: s.QUIC, accepted: make(chan struct{})}
		l.group.quicPorts.Go(l.quic.serve)
	}
	if l.quic == nil || s.HTTP3 {
		return
	}
	for c := range l.group.all {
		if c.listener == l && c.http3 != nil {
			c.goAway()
		}
	}
}

// serve closes the port once the listener is closed and its connections have ended.
func (l *quicListener) serve() {
	defer l.port.Socket.Close()
	if l.port.Free != nil {
		select {
		case <-l.port.Free:
		case <-l.open.Done():
			close(l.accepted)
			return
		}
	}
	transport := &quic.Transport{
		Conn:                newPacedPort(l.port.Socket, l.group.supervisor.MemoryFull),
		ConnectionIDLength:  8,
		StatelessResetKey:   (*quic.StatelessResetKey)(&l.port.ResetKey),
		VerifySourceAddress: l.demandsRetry,
		ConnContext:         l.beginHandshake,
	}
	defer transport.Close()
	if err := l.accept(transport); !errors.Is(err, quic.ErrServerClosed) {
		l.report(AcceptFailed, fmt.Errorf("HTTP/3 has stopped: %w", err))
	}
	close(l.accepted)
	l.conns.Wait()
}

func (l *quicListener) accept(transport *quic.Transport) error {
	// Unlike ListenEarly, this takes no early data and yields only finished handshakes.
	listener, err := transport.Listen(l.tlsConfig(), &quic.Config{GetConfigForClient: l.quicConfig})
	if err != nil {
		return err
	}
	context.AfterFunc(l.open, func() { listener.Close() })
	if size, ok := receiveBuffer(l.port.Socket); ok && size < wantedReceiveBuffer {
		l.settings.Load().Log.Warn("the UDP receive buffer is small, so HTTP/3 may lose packets under load; raise net.core.rmem_max and wmem_max to 7500000",
			"bytes", size)
	}
	for {
		q, err := listener.Accept(context.Background())
		if err != nil {
			return err
		}
		l.serveConn(q)
	}
}

// wantedReceiveBuffer is what quic-go asks the system for.
const wantedReceiveBuffer = 7 << 20

// serveConn counts a connection only now that its handshake has proved its address.
func (l *quicListener) serveConn(q *quic.Conn) {
	s := handshakeOf(q.Context()).succeed()
	c := &conn{listener: l.Listener, opened: true, terms: s.terms}
	c.http3 = http3.NewConn(q, (*http3Server)(c), http3.Timeouts{Head: s.HeadTimeout, Idle: s.IdleTimeout})
	c.peer.Addr, c.peer.TLS = c.firstHop(), true
	c.idleSince.Store(int64(mono.Now()))
	l.join(c)
	limits := s.limits()
	l.conns.Go(func() {
		c.noteHandshake(s, q.ConnectionState().TLS) // it may verify a chain, which must not hold up accepting
		c.http3.Serve(limits)
	})
}

// ReleaseQUIC returns once the UDP ports are closed. It is for the time of a Drain, and
// cuts short the HTTP/3 requests that take longer than patience.
func (g *Group) ReleaseQUIC(patience time.Duration) {
	cut := time.AfterFunc(patience, func() {
		for c := range g.all {
			if c.http3 != nil {
				go c.abort(ErrShutdown)
				time.AfterFunc(lastWords, func() { c.http3.Close() })
			}
		}
	})
	defer cut.Stop()
	g.quicPorts.Wait()
}
