// Package certs loads certificates, keys and session ticket keys, names what is
// wrong with them, and follows their files as they are renewed.
package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/files/textfile"
)

// maxFileSize is many times the size of a system's whole bundle of roots.
const maxFileSize = 4 << 20

// ExpiryNotice is how long before its end a certificate deserves a warning.
const ExpiryNotice = 14 * 24 * time.Hour

// LoadPair reads a chain, leaf first, and the leaf's key. One file may hold both.
//
// It does not look at dates. Refusing to start over one expired certificate
// takes down every other name too, so that choice is the caller's: see CheckDates.
func LoadPair(certFile, keyFile string) (*tls.Certificate, error) {
	certPEM, err := readPEM(certFile)
	if err != nil {
		return nil, err
	}
	keyPEM, err := readPEM(keyFile)
	if err != nil {
		return nil, err
	}
	return makePair(certPEM, keyPEM)
}

func parsePair(chain, key []byte) (*tls.Certificate, error) {
	certPEM, err := parsePEM("CertPEM", chain)
	keyPEM := certPEM
	if err == nil && key != nil {
		keyPEM, err = parsePEM("KeyPEM", key)
	}
	if err != nil {
		return nil, err
	}
	return makePair(certPEM, keyPEM)
}

// ParseKey reads a private key from PEM. Errors call it by name.
func ParseKey(name string, text []byte) (crypto.Signer, error) {
	file, err := parsePEM(name, text)
	if err != nil {
		return nil, err
	}
	return file.privateKey()
}

func makePair(certPEM, keyPEM pemFile) (*tls.Certificate, error) {
	certFile, keyFile := certPEM.name, keyPEM.name
	if len(certPEM.certs) == 0 && certPEM.key != nil && len(keyPEM.certs) > 0 {
		return nil, fmt.Errorf("%s holds a key and %s a certificate; swap them", certFile, keyFile)
	}
	chain, err := certPEM.certificates()
	if err != nil {
		return nil, err
	}
	key, err := keyPEM.privateKey()
	if err != nil {
		return nil, err
	}
	public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	switch owner := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) }); {
	case owner < 0:
		return nil, fmt.Errorf("the key in %s does not match the certificate %s in %s; use the key that it was issued for",
			keyFile, describe(chain[0]), certFile)
	case owner > 0:
		return nil, fmt.Errorf("the chain in %s is out of order: the key's own certificate %s is number %d; put it first",
			certFile, describe(chain[owner]), owner+1)
	}
	if err := checkOrder(certFile, chain); err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: certPEM.certs, PrivateKey: key, Leaf: chain[0]}, nil
}

// checkOrder demands that each certificate issued an earlier one. That admits
// the cross-signed alternatives which RFC 8446, section 4.4.2 allows.
func checkOrder(file string, chain []*x509.Certificate) error {
	for i := 1; i < len(chain); i++ {
		issued := func(c *x509.Certificate) bool { return bytes.Equal(c.RawIssuer, chain[i].RawSubject) }
		if !slices.ContainsFunc(chain[:i], issued) {
			return fmt.Errorf("the chain in %s is out of order: %s follows %s, which was issued by %q; follow each certificate with its issuer",
				file, describe(chain[i]), describe(chain[i-1]), chain[i-1].Issuer.CommonName)
		}
	}
	return nil
}

// CheckDates reports a certificate that is not valid at the given time. Only
// the leaf counts: clients find their own way around an expired cross-signature.
func CheckDates(cert *tls.Certificate, now time.Time) error {
	switch leaf := cert.Leaf; {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("the certificate %s expired on %s; renew it", describe(leaf), date(leaf.NotAfter))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("the certificate %s is not valid until %s; check this machine's clock", describe(leaf), date(leaf.NotBefore))
	}
	return nil
}

// CheckExpiry reports a certificate that ends within ExpiryNotice of now.
func CheckExpiry(cert *tls.Certificate, now time.Time) error {
	if leaf := cert.Leaf; leaf.NotAfter.Sub(now) < ExpiryNotice {
		return fmt.Errorf("the certificate %s expires on %s; renew it soon", describe(leaf), date(leaf.NotAfter))
	}
	return nil
}

// LoadPool reads the certificates of the authorities to trust.
func LoadPool(files ...string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	for _, file := range files {
		content, err := readPEM(file)
		if err == nil {
			err = content.addTo(pool)
		}
		if err != nil {
			return nil, err
		}
	}
	return pool, nil
}

// AddToPool is LoadPool for PEM in memory.
func AddToPool(pool *x509.CertPool, text []byte) error {
	content, err := parsePEM("the text", text)
	if err != nil {
		return err
	}
	return content.addTo(pool)
}

func (f pemFile) addTo(pool *x509.CertPool) error {
	authorities, err := f.certificates()
	for _, cert := range authorities {
		pool.AddCert(cert)
	}
	return err
}

type pemFile struct {
	name  string
	certs [][]byte
	key   *pem.Block // the first, or nil
}

func readPEM(name string) (pemFile, error) {
	text, err := textfile.Read(name, maxFileSize)
	if errors.Is(err, textfile.ErrEncoding) {
		return pemFile{}, fmt.Errorf("%s is not text; if it is in DER form or a PKCS #12 bundle, convert it to PEM with openssl", name)
	} else if err != nil {
		return pemFile{}, err
	}
	return parsePEM(name, text)
}

func parsePEM(name string, text []byte) (pemFile, error) {
	file := pemFile{name: name}
	begun := bytes.Count(text, []byte("-----BEGIN"))
	if begun == 0 {
		return file, fmt.Errorf(`%s is not PEM; it should have a line that starts "-----BEGIN"`, name)
	}
	// pem.Decode skips what it cannot read, which would pass off half a chain as whole.
	errDamaged := fmt.Errorf("%s has a PEM block that is damaged or cut short; copy the file again", name)
	for range begun {
		var block *pem.Block
		switch block, text = pem.Decode(text); {
		case block == nil:
			return file, errDamaged
		case block.Type == "CERTIFICATE":
			file.certs = append(file.certs, block.Bytes)
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && file.key == nil:
			file.key = block
		}
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("-")) {
		return file, errDamaged
	}
	return file, nil
}

func (f pemFile) certificates() ([]*x509.Certificate, error) {
	if len(f.certs) == 0 {
		return nil, fmt.Errorf(`%s holds no certificate; it should have a line "-----BEGIN CERTIFICATE-----"`, f.name)
	}
	certs := make([]*x509.Certificate, len(f.certs))
	for i, der := range f.certs {
		var err error
		if certs[i], err = x509.ParseCertificate(der); err != nil {
			return nil, fmt.Errorf("certificate %d in %s cannot be read: %w", i+1, f.name, err)
		}
	}
	return certs, nil
}

func (f pemFile) privateKey() (crypto.Signer, error) {
	if f.key == nil {
		return nil, fmt.Errorf("%s holds no private key; name the key's file", f.name)
	}
	if f.key.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(f.key.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, fmt.Errorf("the key in %s is encrypted; decrypt it with openssl pkey", f.name)
	}
	// Labels are often wrong, so every encoding is tried, as crypto/tls does.
	if key, err := x509.ParsePKCS8PrivateKey(f.key.Bytes); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(f.key.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(f.key.Bytes); err == nil {
		return key, nil
	}
	return nil, fmt.Errorf("the key in %s cannot be read; use an RSA, ECDSA or Ed25519 key in PKCS #8, PKCS #1 or SEC 1 form", f.name)
}

func describe(cert *x509.Certificate) string {
	if len(cert.DNSNames) > 0 {
		return fmt.Sprintf("%q", cert.DNSNames[0])
	}
	return fmt.Sprintf("%q", cert.Subject.CommonName)
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
