package gateway

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/acme"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/sys/reuseport"
)

// openQUIC gives l the UDP port with the number of its TCP port, unless it has that.
func (g *Gateway) openQUIC(l *listener, next *resources) error {
	if l.quic != nil || !l.config.HTTP3 {
		return nil
	}
	key, err := resetKey(l)
	if err != nil {
		return fmt.Errorf("http3: %w", err)
	}
	port := &front.QUICPort{Socket: g.inherited.UDPSockets[l.socket.key], ResetKey: key}
	if port.Socket != nil {
		delete(g.inherited.UDPSockets, l.socket.key)
		port.Free = g.inherited.UDPFree
	} else if port.Socket, err = l.socket.bindUDP(); err != nil {
		return fmt.Errorf("http3: %w", err)
	}
	l.quic = port
	next.undo = append(next.undo, func() { port.Socket.Close() })
	return nil
}

func (s *boundSocket) bindUDP() (*net.UDPConn, error) {
	var options net.ListenConfig
	if s.shared {
		options.Control = reuseport.Control
	}
	bound, err := options.ListenPacket(context.Background(), "udp", s.Addr().String())
	if err != nil {
		return nil, err
	}
	return bound.(*net.UDPConn), nil
}

// resetKey is the same for every process on this host that serves the address with the
// same first certificate, or ACME folder. Each can then tell a client at once that a connection
// of another has gone (RFC 9000, section 10.3). Whoever has the key can end those connections,
// so other hosts and ports get other keys.
func resetKey(l *listener) (key [32]byte, err error) {
	var secret []byte
	if settings := l.config.TLS; len(settings.Certificates) == 0 {
		secret = acme.HostSecret(settings.ACME)
	} else if secret, err = x509.MarshalPKCS8PrivateKey(settings.Certificates[0].Certificate.PrivateKey); err != nil {
		return key, err
	}
	host, _ := os.Hostname() // without one, the address still sets keys apart
	derived, err := hkdf.Key(sha256.New, secret, nil, fmt.Sprint("plateau QUIC stateless reset ", host, " ", l.Addr()), len(key))
	copy(key[:], derived)
	return key, err
}

// altSvcLife is how long a client may remember that HTTP/3 is offered.
const altSvcLife = 24 * time.Hour

// altSvc returns the values of Alt-Svc for the listeners that serve HTTP/3.
func altSvc(listeners []*listener) map[*config.Listener]string {
	values := map[*config.Listener]string{}
	for _, l := range listeners {
		if l.config.HTTP3 {
			port := cmp.Or(l.config.AltSvcPort, l.Addr().(*net.TCPAddr).Port)
			values[l.config] = fmt.Sprintf(`h3=":%d"; ma=%.0f`, port, altSvcLife.Seconds())
		}
	}
	return values
}
