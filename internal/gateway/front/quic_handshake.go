package front

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/http3"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// The first packet of a QUIC handshake may have a forged address. So few handshakes
// begin on its word alone, and only a proved address is held against a client.
const (
	// maxUnproved is how many may be under way before clients must answer a Retry.
	maxUnproved            = 64
	maxQUICHandshakes      = 1024
	maxHandshakesPerClient = 128
)

var (
	errHTTP3Off           = errors.New("HTTP/3 is off")
	errManyQUICHandshakes = errors.New("too many QUIC handshakes are under way")
)

// quicHandshakes counts those that are under way on a listener.
type quicHandshakes struct {
	mu    sync.Mutex
	total int
	// byClient has the unproved ones under the zero Prefix.
	byClient map[netip.Prefix]int
}

func (n *quicHandshakes) unproved() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.byClient[netip.Prefix{}]
}

func (n *quicHandshakes) tryAdd(client netip.Prefix, share int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.total >= maxQUICHandshakes || n.byClient[client] >= share {
		return false
	}
	if n.byClient == nil {
		n.byClient = map[netip.Prefix]int{}
	}
	n.total++
	n.byClient[client]++
	return true
}

func (n *quicHandshakes) remove(client netip.Prefix) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.total--
	if n.byClient[client]--; n.byClient[client] == 0 {
		delete(n.byClient, client)
	}
}

// A quicHandshake sees one Settings throughout. It travels in its connection's context.
type quicHandshake struct {
	listener *quicListener
	settings *Settings
	client   netip.Prefix
	deadline mono.Time
	// stopWatching reports whether the handshake had yet to be counted as failed.
	stopWatching func() bool
}

type handshakeKey struct{}

func handshakeOf(ctx context.Context) *quicHandshake {
	return ctx.Value(handshakeKey{}).(*quicHandshake)
}

func (l *quicListener) demandsRetry(net.Addr) bool {
	return l.handshakes.unproved() >= maxUnproved || l.group.MemoryTight()
}

func (l *quicListener) quicConfig(*quic.ClientInfo) (*quic.Config, error) {
	s := l.settings.Load()
	if !s.HTTP3 {
		return nil, errHTTP3Off
	}
	return http3.QUICConfig(cmp.Or(s.TLS.HandshakeTimeout, 2*pingAfter), pingAfter), nil
}

func (l *quicListener) beginHandshake(ctx context.Context, from *quic.ClientInfo) (context.Context, error) {
	s, addr := l.settings.Load(), http3.AddrPort(from.RemoteAddr).Addr()
	if !s.HTTP3 {
		return nil, errHTTP3Off
	}
	h := &quicHandshake{listener: l, settings: s, deadline: mono.Now().After(s.TLS.HandshakeTimeout)}
	share := maxQUICHandshakes
	if from.AddrVerified {
		if h.client = rate.Network(addr); !s.TrustsPeer(addr) {
			share = maxHandshakesPerClient
		}
	}
	if !l.handshakes.tryAdd(h.client, share) {
		l.report(HandshakeQueueFull, fmt.Errorf("from %s: %w", addr, errManyQUICHandshakes))
		return nil, errManyQUICHandshakes
	}
	h.stopWatching = context.AfterFunc(ctx, func() {
		l.handshakes.remove(h.client)
		if err := context.Cause(ctx); l.open.Err() == nil {
			l.report(classifyQUICHandshake(err), fmt.Errorf("over QUIC from %s: %w", addr, err))
		}
	})
	return context.WithValue(ctx, handshakeKey{}, h), nil
}

// succeed returns the settings that admitted the client.
func (h *quicHandshake) succeed() *Settings {
	if h.stopWatching() {
		h.listener.handshakes.remove(h.client)
	}
	s := h.settings
	h.settings = nil // the connection must not keep an old config in memory
	return s
}

func classifyQUICHandshake(err error) Trouble {
	failure, _ := errors.AsType[*quic.TransportError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case timeout != nil && timeout.Timeout():
		return HandshakeTimeout
	case failure == nil, failure.Remote && !failure.ErrorCode.IsCryptoError():
		return HandshakeAbandoned
	case failure.ErrorCode == quic.ConnectionRefused:
		return HandshakeQueueFull // quic-go's, of connections that wait to be accepted
	case !isCertificateAlert(failure.ErrorCode):
		return HandshakeFailed
	case failure.Remote:
		return CertificateRefused
	}
	return BadClientCertificate
}

// isCertificateAlert reads code as a TLS alert (RFC 9001, section 4.8).
func isCertificateAlert(code quic.TransportErrorCode) bool {
	const firstAlert, badCertificate, certificateUnknown, unknownCA, certificateRequired = 0x100, 42, 46, 48, 116
	alert := code - firstAlert
	return (alert >= badCertificate && alert <= certificateUnknown) || alert == unknownCA || alert == certificateRequired
}

// tlsConfig gives each handshake the listener's TLS settings of the moment.
func (l *quicListener) tlsConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		h := handshakeOf(hello.Context())
		config := h.settings.TLSConfig.Clone()
		choose := config.GetCertificate
		config.NextProtos = []string{http3.ALPN}
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			chosen, err := choose(hello)
			if err != nil {
				return nil, err
			}
			gated := *chosen
			if key, ok := chosen.PrivateKey.(crypto.Signer); ok {
				gated.PrivateKey = gatedSigner{key, &l.gate, h.deadline}
			}
			return &gated, nil
		}
		return config, nil
	}}
}

// A gatedSigner takes a slot for the signature, the one costly step of a handshake
// that quic-go leaves in the gateway's hands.
type gatedSigner struct {
	crypto.Signer
	gate     *handshakeGate
	deadline mono.Time
}

func (s gatedSigner) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	slot, err := s.gate.enter(s.deadline, true)
	if err != nil {
		return nil, err
	}
	defer func() { <-slot }()
	return s.Signer.Sign(random, digest, options)
}
