package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/certs"
)

// ListenerTLS is the server's side of TLS.
type ListenerTLS struct {
	// Certificates are chosen by SNI. The first serves names that match none.
	Certificates []KeyPair
	// ACME is nil unless an authority issues further ones. Then Certificates may be empty.
	ACME *ACME
	// ClientCAs verify client certificates. Nil means none is asked for.
	ClientCAs *x509.CertPool
	// ClientCertOptional admits clients that show no certificate.
	ClientCertOptional bool
	// ClientCertUnverified also admits those whose certificate is invalid, as if they had none.
	ClientCertUnverified bool
	// RefuseMisdirected answers 421 where SNI and Host belong to different hosts of the Certificates.
	RefuseMisdirected bool
	// TicketKeysFile holds session ticket keys that replicas share. Empty means
	// keys of this process alone.
	TicketKeysFile         string
	MinVersion, MaxVersion uint16
	// CipherSuites and Curves are nil for the defaults of crypto/tls.
	CipherSuites []uint16
	Curves       []tls.CurveID

	HandshakeTimeout time.Duration
	// MaxHandshakes caps the handshakes that compute at once. Zero means half
	// of the processors, and at least one.
	MaxHandshakes int
}

// A KeyPair is a certificate chain and its key, as loaded when the config was read.
type KeyPair = certs.Pair

func (b *builder) listenerTLS(listener *spec.Listener) *ListenerTLS {
	s, handshakeTimeout := listener.TLS, b.timeout(&listener.Timeouts.Handshake, 10*time.Second)
	if s == nil {
		return nil
	}
	at, clientCert := b.at(s), b.oneOf(&s.ClientCert, "required", "required", "optional", "unverified")
	t := &ListenerTLS{
		Certificates:         b.certificate(at, &s.Certificate),
		ClientCAs:            b.pool(&s.ClientCA, &s.ClientCAPEM),
		ClientCertOptional:   clientCert != "required",
		ClientCertUnverified: clientCert == "unverified",
		RefuseMisdirected:    s.Misdirected,
		ACME:                 b.acme(s.ACME),
		HandshakeTimeout:     handshakeTimeout,
		MaxHandshakes:        b.integer(&s.MaxHandshakes, 0, 1, 100_000),
	}
	for _, item := range items(b, &s.Certificates) {
		t.Certificates = append(t.Certificates, b.certificate(b.at(item), item)...)
		if item.CertPEM == nil {
			b.at(item).require(&item.Cert, "name the certificate's file")
		}
	}
	if s.Misdirected && s.Hosts == nil && every(s.Certificates, func(c spec.Certificate) bool { return c.Hosts == nil }) {
		b.at(&s.Misdirected).fail("refuse_misdirected goes by the hosts of the certificates, and none has any; add hosts to each")
	}
	b.handshakeRules(listener, t)
	if t.TicketKeysFile = b.secret(b.file(&s.TicketKeys)); t.TicketKeysFile != "" {
		if _, err := certs.LoadTicketKeys(t.TicketKeysFile); err != nil {
			b.at(&s.TicketKeys).fail("%v", err)
		}
	}
	if at.lacks(&s.Certificates, &s.CertPEM, &s.ACME) || s.ACME != nil && b.at(&s.Key).given() {
		at.require(&s.Cert, "name the certificate's file with cert, and its key's with key, or use acme alone")
	}
	if b.at(&s.ClientCert).given() && s.ClientCAPEM == nil {
		at.require(&s.ClientCA, "client_cert needs the authority that issues clients' certificates")
	}
	return t
}

// certificate loads the pairs of a section. Cert and Key are two lists in the same
// order. Without Key, a certificate's file holds its key too.
func (b *builder) certificate(section field, s *spec.Certificate) (pairs []KeyPair) {
	hosts := parseEach(b, &s.Hosts, parseCertificateHost)
	if hosts != nil && section.lacks(&s.Cert, &s.CertPEM) {
		b.at(&s.Hosts).fail("hosts belongs to one certificate; put it beside that one's cert")
	}
	add := func(at field, pair KeyPair, load func() (*tls.Certificate, error)) {
		var err error
		if b.keyPairs++; b.keyPairs > maxKeyPairs {
			section.fail("the config names more than %d certificates; cover more names with each", maxKeyPairs)
		} else if pair.Certificate, err = load(); err != nil {
			at.fail("%v", err)
		} else {
			checkDates(at, pair.Certificate)
			pair.Hosts = hosts
			pairs = append(pairs, pair)
		}
	}
	if s.CertPEM != nil || s.KeyPEM != nil {
		add(b.at(&s.CertPEM), KeyPair{}, func() (*tls.Certificate, error) { return certs.ParsePair(s.CertPEM, s.KeyPEM) })
	}
	chains, keys := items(b, &s.Cert), items(b, &s.Key)
	if len(keys) == 0 {
		keys = chains
	}
	if len(chains) > 0 && len(keys) != len(chains) {
		b.at(&s.Key).fail("cert names %d files and key %d; give each certificate its key, in the same order", len(chains), len(keys))
		return nil
	}
	for i, chain := range chains {
		certFile, _ := parseItem(b, chain, b.parseFile)
		keyFile, _ := parseItem(b, keys[i], b.parseFile)
		if certFile != "" && keyFile != "" {
			add(b.at(chain), KeyPair{CertFile: certFile, KeyFile: b.secret(keyFile)}, func() (*tls.Certificate, error) { return certs.LoadPair(certFile, keyFile) })
		}
	}
	return pairs
}

func checkDates(at field, cert *tls.Certificate) {
	now := time.Now()
	err := certs.CheckDates(cert, now)
	if err != nil && at.b.strict {
		at.fail("%v", err)
		return
	}
	if err == nil {
		err = certs.CheckExpiry(cert, now)
	}
	if err != nil {
		at.warn("%v", err)
	}
}

// pool returns nil if no authority is given. pem may be nil.
func (b *builder) pool(list *[]string, pem *[]byte) (pool *x509.CertPool) {
	var err error
	if files := parseEach(b, list, b.parseFile); len(files) > 0 {
		if pool, err = certs.LoadPool(files...); err != nil {
			b.at(list).fail("%v", err)
		}
	}
	if pem != nil && *pem != nil {
		pool = cmp.Or(pool, x509.NewCertPool())
		if err := certs.AddToPool(pool, *pem); err != nil {
			b.at(pem).fail("%v", err)
		}
	}
	return pool
}

// CertificateHosts are those that a listener's certificates were given.
type CertificateHosts = certs.Hosts

// Hosts returns nil if no certificate was given any.
func (t *ListenerTLS) Hosts() CertificateHosts { return certs.HostsOf(t.Certificates...) }

func parseCertificateHost(text string) (string, error) {
	if text != certs.AnyHost && !isHostName(strings.TrimPrefix(text, "*.")) {
		return "", errors.New(`is not a host name; write it like api.example.com, "*.example.com" or "*", with no port`)
	}
	return normalHost(text), nil
}
