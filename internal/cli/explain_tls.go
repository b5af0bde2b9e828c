package cli

import (
	"crypto/tls"
	"fmt"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
)

func (e *explanation) explainTLS(settings *config.ListenerTLS) {
	if settings == nil {
		return
	}
	if acme := settings.ACME; acme != nil {
		name, storage := strings.TrimSuffix(strings.ToLower(string(attr.WithoutPort([]byte(e.host)))), "."), acme.Dir
		if acme.InRedis {
			storage = "Redis"
		}
		if acme.Has(name) {
			e.row("acme", "the certificate comes from %s, and is kept in %s", acme.Directory, storage)
		} else {
			e.row("acme", "orders no certificate for this host")
		}
	}
	if settings.RefuseMisdirected {
		e.row("tls", "421 on a connection that was opened for another of the certificates' hosts")
	}
	if settings.ClientCertUnverified {
		e.row("tls", "asks for a client certificate, and takes an invalid one for none")
	}
	if settings.CipherSuites != nil {
		var names []string
		for _, id := range settings.CipherSuites {
			names = append(names, tls.CipherSuiteName(id))
		}
		e.row("ciphers", "for TLS 1.2: %s", strings.Join(names, " "))
	}
	if settings.Curves != nil {
		e.row("curves", "%s", strings.Trim(fmt.Sprint(settings.Curves), "[]"))
	}
}
