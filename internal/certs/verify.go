package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// VerifyChain checks a peer's certificates as crypto/tls does, but for no name. Nil roots
// are the system's.
func VerifyChain(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("the peer showed no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err
}

// VerifyAltNames checks that a certificate has one of the names: URIs, IP addresses or
// lower-case DNS names, which may start with "*." for any depth.
func VerifyAltNames(leaf *x509.Certificate, wanted []string) error {
	has := func(name string) bool {
		if strings.Contains(name, "://") {
			return slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool { return uri.String() == name })
		}
		if domain, wildcard := strings.CutPrefix(name, "*"); wildcard {
			return slices.ContainsFunc(leaf.DNSNames, func(own string) bool { return strings.HasSuffix(strings.ToLower(own), domain) })
		}
		return leaf.VerifyHostname(name) == nil
	}
	if slices.ContainsFunc(wanted, has) {
		return nil
	}
	return fmt.Errorf("the certificate is for %.200q and %.200q, and not for any of %q", leaf.DNSNames, leaf.URIs, wanted)
}
