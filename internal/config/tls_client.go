package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/certs"
)

// UpstreamTLS is the client's side of TLS, for an upstream's https servers.
type UpstreamTLS struct {
	// RootCAs verify servers. Nil means the system's.
	RootCAs *x509.CertPool
	// ServerName is sent and verified in place of each server's own host.
	ServerName string
	// AltNames, if there are any, are verified in place of that name. One must match.
	AltNames []string
	// ClientCert is shown to servers that ask. Nil means none.
	ClientCert *KeyPair
	// Insecure skips verification.
	Insecure bool
}

// Config returns the settings without the client certificate, which each user renews
// in its own way.
func (t *UpstreamTLS) Config() *tls.Config {
	c := &tls.Config{RootCAs: t.RootCAs, ServerName: t.ServerName, InsecureSkipVerify: t.Insecure}
	if t.AltNames != nil {
		// crypto/tls cannot send one name and verify another. This runs for resumed sessions too.
		c.InsecureSkipVerify, c.VerifyConnection = true, func(state tls.ConnectionState) error {
			if err := certs.VerifyChain(state.PeerCertificates, t.RootCAs, x509.ExtKeyUsageServerAuth); err != nil {
				return err
			}
			return certs.VerifyAltNames(state.PeerCertificates[0], t.AltNames)
		}
	}
	return c
}

// Equal reports whether connections made with t will do for other. Either may be nil.
func (t *UpstreamTLS) Equal(other *UpstreamTLS) bool {
	if t == nil || other == nil {
		return t == other
	}
	return t.ServerName == other.ServerName && t.Insecure == other.Insecure && t.RootCAs.Equal(other.RootCAs) &&
		t.ClientCert.Equal(other.ClientCert) && slices.Equal(t.AltNames, other.AltNames)
}

func (b *builder) clientTLS(s *spec.ClientTLS) (t UpstreamTLS) {
	if s == nil {
		return t
	}
	t = UpstreamTLS{RootCAs: b.pool(&s.CA, &s.CAPEM), ServerName: parse(b, &s.ServerName, "", parseServerName), Insecure: s.Insecure}
	pairs := b.certificate(b.at(s), &s.Certificate)
	if len(pairs) > 0 {
		t.ClientCert = &pairs[0]
	}
	if len(pairs) > 1 {
		b.at(&s.Cert).fail("an upstream shows one client certificate; keep one")
	}
	if b.at(&s.Key).given() {
		b.at(s).require(&s.Cert, "name the certificate that goes with the key")
	}
	if at := b.at(&s.Hosts); at.given() {
		at.fail("hosts chooses among a listener's certificates; to say what a server must prove, use subject_alt_names")
	}
	if t.AltNames = parseEach(b, &s.SubjectAltNames, parseAltName); t.AltNames != nil && t.Insecure {
		b.at(&s.Insecure).fail("insecure verifies nothing, so subject_alt_names would have no effect; keep one")
	} else if t.Insecure {
		b.at(&s.Insecure).warn("servers are not verified, so anyone on the way can pose as one; name their authority with ca instead")
	}
	return t
}

func parseServerName(text string) (string, error) {
	if !isHostName(text) && !isIP(text) {
		return "", errors.New("is not a host name; give the name in the servers' certificates, without a port")
	}
	return text, nil
}

func parseAltName(text string) (string, error) {
	if uri, err := url.Parse(text); err == nil && strings.Contains(text, "://") {
		return uri.String(), nil
	}
	if !isHostName(strings.TrimPrefix(text, "*.")) && !isIP(text) {
		return "", errors.New(`is not a name in a certificate; write it like orders.internal, "*.internal" or spiffe://shop/orders`)
	}
	return normalHost(text), nil
}
