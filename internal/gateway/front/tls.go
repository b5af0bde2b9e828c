package front

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

var errPlainOnTLS = &httpmsg.Error{Status: 400, Reason: "this port speaks TLS: use https"}

// openTLS performs the TLS handshake. It returns false if the connection has ended
// or needs no more from the caller.
func (c *conn) openTLS(s *Settings) bool {
	c.awaitMemoryToOpen()
	deadline := mono.Time(c.idleSince.Load()).After(s.TLS.HandshakeTimeout)
	c.socket.LimitWrites(deadline, 0)
	gated := &gatedConn{Conn: c.wire.Handover(), socket: c.socket, gate: &c.listener.gate, deadline: deadline}
	secured := tls.Server(gated, s.TLSConfig)
	if err := gated.handshake(secured); err != nil {
		c.failHandshake(err, gated.heard)
		return false
	}
	if gated.handshakeOnly {
		c.release()
		return false
	}
	c.socket.LimitWrites(0, 0)

	state := secured.ConnectionState()
	c.noteHandshake(s, state)
	c.usageMu.Lock()
	c.wire, c.peer.TLS = wire.New(c.socket, secured), true
	c.usageMu.Unlock()
	c.expect(Opening, mono.Now(), s.HeadTimeout)
	if state.NegotiatedProtocol == "h2" {
		c.serveHTTP2(s)
		return false
	}
	return true
}

func (c *conn) noteHandshake(s *Settings, state tls.ConnectionState) {
	if state.DidResume {
		c.listener.handshakes.resumed.Add(1)
	} else {
		c.listener.handshakes.full.Add(1)
	}
	c.peer.ServerName = state.ServerName
	verified := len(state.VerifiedChains) > 0
	if s.TLS.ClientCertUnverified {
		verified = certs.VerifyChain(state.PeerCertificates, s.TLS.ClientCAs, x509.ExtKeyUsageClientAuth) == nil
	}
	if verified {
		c.peer.Certificate = describeCertificate(state.PeerCertificates[0])
	}
}

func (c *conn) failHandshake(err error, heard bool) {
	trouble := classifyHandshake(err)
	// A balancer's health check connects and leaves.
	if heard || trouble != HandshakeAbandoned {
		c.listener.report(trouble, fmt.Errorf("from %s: %w", c.peer.Addr, err))
	}
	c.wire = wire.New(c.socket, nil)
	switch trouble {
	case PlainHTTP:
		c.serveRequest(errPlainOnTLS)
	case BadClientCertificate:
		// A TLS 1.3 client is already sending its request, and must read the alert.
		c.linger(lingerStall)
	default:
		c.release()
	}
}

func classifyHandshake(err error) Trouble {
	header, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	// crypto/tls exports no alerts, and no error for a missing certificate.
	// What it puts in quotes is the client's own text.
	words, _, _ := strings.Cut(err.Error(), `"`)
	aboutCertificate := strings.Contains(words, "certificate")
	switch {
	case notTLS && header.Conn != nil && httpmsg.IsToken(header.RecordHeader[:3]):
		return PlainHTTP
	case errors.Is(err, errHandshakeQueueFull):
		return HandshakeQueueFull
	case errors.Is(err, os.ErrDeadlineExceeded):
		return HandshakeTimeout
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return HandshakeAbandoned
	case op != nil && op.Op == "remote error" && aboutCertificate:
		return CertificateRefused
	case unverified, aboutCertificate && strings.Contains(words, "client"):
		return BadClientCertificate
	}
	return HandshakeFailed
}

// describeCertificate writes a value of X-Forwarded-Client-Cert, with the keys
// that Envoy made customary.
func describeCertificate(leaf *x509.Certificate) []byte {
	b := fmt.Appendf(nil, "Hash=%x;Subject=", sha256.Sum256(leaf.Raw))
	b = strconv.AppendQuote(b, leaf.Subject.String())
	for _, uri := range leaf.URIs {
		b = strconv.AppendQuote(append(b, ";URI="...), uri.String())
	}
	for _, name := range leaf.DNSNames {
		b = strconv.AppendQuote(append(b, ";DNS="...), name)
	}
	return b
}
