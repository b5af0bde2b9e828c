package rig

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// A Certificate is a self-signed certificate for localhost and 127.0.0.1.
type Certificate struct {
	CertFile, KeyFile string
	// Roots trusts it.
	Roots *x509.CertPool
}

// Certificate makes a certificate on P-256 and writes it to the rig's folder.
func (r *Rig) Certificate() (c Certificate, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, err
	}
	return r.CertificateFor(key)
}

// CertificateFor does the same with a given key, and further names or addresses.
func (r *Rig) CertificateFor(key crypto.Signer, names ...string) (c Certificate, err error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    append([]string{"localhost"}, names...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 3, 0),
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return c, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return c, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	c.Roots = x509.NewCertPool()
	c.Roots.AppendCertsFromPEM(certPEM)
	if c.CertFile, err = r.Write("cert.pem", string(certPEM)); err != nil {
		return c, err
	}
	c.KeyFile, err = r.Write("cert.pem.key", string(keyPEM)) // where HAProxy looks for it
	return c, err
}
