// Package certstest issues certificates for tests, in memory and as PEM files
// in the test's temporary directory.
package certstest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A CA is a certificate authority.
type CA struct {
	// File holds the root certificate, and Pool trusts it.
	File string
	Pool *x509.CertPool

	t     testing.TB
	cert  *x509.Certificate
	key   crypto.Signer
	chain [][]byte // from this CA upwards, without the root
}

// A Leaf is a certificate with its chain and key.
type Leaf struct {
	CertFile, KeyFile string
	CertPEM, KeyPEM   []byte
	Certificate       tls.Certificate
}

// A Spec describes an unusual leaf.
type Spec struct {
	// Names are host names, IP addresses and URIs. The first is also the common name.
	Names []string
	// Client makes a certificate for a client, not a server.
	Client bool
	// NotBefore and NotAfter default to an hour ago and a year from now.
	NotBefore, NotAfter time.Time
	// Key is the leaf's key. Nil means a new one on P-256.
	Key crypto.Signer
}

// NewCA returns a new root.
func NewCA(t testing.TB) *CA {
	t.Helper()
	ca := &CA{t: t, key: newKey(t), Pool: x509.NewCertPool()}
	ca.cert = authority("Test Root")
	ca.cert = ca.sign(ca.cert, ca.key)
	ca.Pool.AddCert(ca.cert)
	ca.File = write(t, "ca.pem", encode("CERTIFICATE", ca.cert.Raw))
	return ca
}

// Intermediate returns a CA beneath this one. Its leaves carry it in their chain.
func (ca *CA) Intermediate(name string) *CA {
	ca.t.Helper()
	child := *ca
	child.key = newKey(ca.t)
	child.cert = ca.sign(authority(name), child.key)
	child.chain = append([][]byte{child.cert.Raw}, ca.chain...)
	return &child
}

// Server issues a certificate for host names and IP addresses, by default
// localhost and its addresses.
func (ca *CA) Server(names ...string) *Leaf {
	ca.t.Helper()
	return ca.Issue(Spec{Names: names})
}

// Client issues a client certificate.
func (ca *CA) Client(name string) *Leaf {
	ca.t.Helper()
	return ca.Issue(Spec{Names: []string{name}, Client: true})
}

// Issue issues the leaf that spec describes.
func (ca *CA) Issue(spec Spec) *Leaf {
	ca.t.Helper()
	if len(spec.Names) == 0 {
		spec.Names = []string{"localhost", "127.0.0.1", "::1"}
	}
	if spec.Key == nil {
		spec.Key = newKey(ca.t)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: spec.Names[0]},
		NotBefore:   spec.NotBefore,
		NotAfter:    spec.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if spec.Client {
		template.ExtKeyUsage[0] = x509.ExtKeyUsageClientAuth
	}
	for _, name := range spec.Names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if uri, err := url.Parse(name); err == nil && uri.Host != "" {
			template.URIs = append(template.URIs, uri)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	cert := ca.sign(template, spec.Key)
	chain := append([][]byte{cert.Raw}, ca.chain...)
	key, err := x509.MarshalPKCS8PrivateKey(spec.Key)
	check(ca.t, err)
	leaf := &Leaf{
		CertPEM:     encode("CERTIFICATE", chain...),
		KeyPEM:      encode("PRIVATE KEY", key),
		Certificate: tls.Certificate{Certificate: chain, PrivateKey: spec.Key, Leaf: cert},
	}
	leaf.CertFile = write(ca.t, "cert.pem", leaf.CertPEM)
	leaf.KeyFile = write(ca.t, "key.pem", leaf.KeyPEM)
	return leaf
}

func authority(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
}

func (ca *CA) sign(template *x509.Certificate, key crypto.Signer) *x509.Certificate {
	ca.t.Helper()
	if template.NotBefore.IsZero() {
		template.NotBefore = time.Now().Add(-time.Hour)
	}
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().AddDate(1, 0, 0)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	check(ca.t, err)
	cert, err := x509.ParseCertificate(der)
	check(ca.t, err)
	return cert
}

func newKey(t testing.TB) crypto.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return key
}

func encode(kind string, blocks ...[]byte) []byte {
	var text []byte
	for _, der := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}
	return text
}

func write(t testing.TB, name string, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, text, 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
