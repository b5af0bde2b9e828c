package acme

import (
	"crypto/tls"
	"fmt"
	"strings"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/observe/status"
)

// A Set is the certificates of one listener under one config.
type Set struct {
	settings *config.ACME
	all      generation
}

// Choose picks the certificate for a handshake. Other names than the set's go to
// files, or if that is nil to the first name's certificate.
func (s *Set) Choose(hello *tls.ClientHelloInfo, files *certs.Store) (*tls.Certificate, error) {
	name := normalize(hello.ServerName)
	if !s.settings.Has(name) {
		if files != nil {
			return files.GetCertificate(hello)
		}
		if len(s.settings.Names) > 0 {
			name = s.settings.Names[0]
		}
	}
	if s.settings.Has(name) {
		if cert := s.all.find(name, s.settings.Directory).serving(); cert != nil {
			return cert, nil
		}
	}
	return nil, fmt.Errorf("there is no certificate yet for %q", hello.ServerName)
}

// Status describes each certificate, in the order of their names.
func (s *Set) Status() (all []status.Certificate) {
	for _, name := range s.settings.Names {
		all = append(all, s.all.find(name, s.settings.Directory).status())
	}
	return all
}

func normalize(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }
