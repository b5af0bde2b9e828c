package nginx

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/ciphers"
)

func (im *importer) listenerTLS(l *listener) {
	t := new(spec.ListenerTLS)
	var unread []string
	for _, s := range l.servers {
		for _, pair := range im.certificates(s.scope, "ssl_certificate", &unread) {
			if !slices.ContainsFunc(t.Certificates, func(other spec.Certificate) bool { return reflect.DeepEqual(pair, other) }) {
				t.Certificates = append(t.Certificates, pair)
			}
		}
	}
	switch len(t.Certificates) {
	case 0:
		if unread == nil {
			im.lose(l.source, "no server on this port has an ssl_certificate")
		}
		im.closeListener(l, "has no certificate", cmp.Or(last(unread), "{cert: FILE, key: FILE}"))
		return
	case 1:
		t.Certificate, t.Certificates = t.Certificates[0], nil
	}
	l.TLS = t
	im.handshakeRules(l.servers[0].scope, t)
	im.clientCertificates(l)
}

// closeListener keeps a listener and its routes in the config, but off the network.
func (im *importer) closeListener(l *listener, why, tls string) {
	l.remarks = []string{"CLOSED, since it " + why + `. To open it, write address: "` + l.Address + `"`}
	if l.secure {
		l.remarks[0] += " and tls: " + tls
	}
	im.add(flawf(l.source, "the listener %s, so a Unix socket stands in for its address", why), true)
	l.Listener = spec.Listener{
		Name: l.Name, Address: "unix:" + l.Name + ".sock", Timeouts: l.Timeouts, RefuseMethods: l.RefuseMethods,
		TrustedProxies: l.TrustedProxies, TrustedHeaders: l.TrustedHeaders,
	}
}

// certificates returns the pairs that load, and adds the others to unread.
func (im *importer) certificates(s *scope, name string, unread *[]string) (pairs []spec.Certificate) {
	keys := s.all(name + "_key")
	for i, d := range s.all(name) {
		cert := under(im.dir, d.Args[0])
		key := cert
		if i < len(keys) {
			key = under(im.dir, keys[i].Args[0])
		}
		if strings.Contains(cert+key, "$") {
			im.lose(d, "a certificate's name cannot have variables; list them all under tls.certificates")
		} else if _, err := certs.LoadPair(cert, key); err != nil {
			im.lose(d, "%v", err)
			*unread = append(*unread, "{cert: "+cert+", key: "+key+"}")
		} else {
			pairs = append(pairs, spec.Certificate{Cert: []string{cert}, Key: []string{key}})
		}
	}
	return pairs
}

func (im *importer) handshakeRules(s *scope, t *spec.ListenerTLS) {
	if versions := s.args("ssl_protocols"); versions != nil {
		has12, has13 := slices.Contains(versions, "TLSv1.2"), slices.Contains(versions, "TLSv1.3")
		if has13 && !has12 {
			t.MinVersion = "1.3"
		} else if has12 && !has13 {
			t.MaxVersion = "1.2"
		}
		if slices.ContainsFunc(versions, func(v string) bool { return v < "TLSv1.2" }) {
			im.note("versions of TLS before 1.2 are not offered")
		}
	}
	if d := s.get("ssl_ciphers"); d != nil && t.MinVersion == "" {
		t.Ciphers = narrower(ciphers.Suites(d.Args[0]).Names, ciphers.Suites("ALL").Names)
		im.note("of ssl_ciphers, only the suites that Go deems safe are offered, and in Go's order")
	}
	if d := s.get("ssl_ecdh_curve"); d != nil {
		t.Curves = narrower(ciphers.Curves(d.Args[0]).Names, ciphers.Curves("auto").Names)
	}
}

// narrower returns chosen, unless it is all that Plateau has anyway.
func narrower(chosen, all []string) []string {
	if len(chosen) >= len(all) {
		return nil
	}
	return chosen
}

// clientCertificates verifies clients as the listener's default server does. Another that asks for more is closed.
func (im *importer) clientCertificates(l *listener) {
	type rule struct{ mode, ca string }
	ruleOf := func(s *server) rule {
		if mode := s.arg("ssl_verify_client", "off"); mode != "off" {
			return rule{mode, under(im.dir, s.arg("ssl_client_certificate", s.arg("ssl_trusted_certificate", "")))}
		}
		return rule{}
	}
	shared := ruleOf(l.servers[0])
	_, err := certs.LoadPool(shared.ca)
	allAgree := every(l.servers, func(s *server) bool { return ruleOf(s) == shared })
	for _, s := range l.servers {
		switch d := s.get("ssl_verify_client"); {
		case ruleOf(s) == rule{}:
		case !allAgree:
			s.gaps = append(s.gaps, flawf(d, "the servers of this port differ in it, and Plateau verifies clients for a whole listener"))
			im.add(last(s.gaps), false)
		case err != nil:
			s.gaps = append(s.gaps, &flaw{d, err})
			im.add(last(s.gaps), false)
		default:
			l.TLS.ClientCA, l.TLS.ClientCert = []string{shared.ca}, map[string]string{"optional": "optional", "optional_no_ca": "unverified"}[shared.mode]
		}
	}
}

// upstreamTLS returns how a module connects to servers by TLS. Like nginx, it verifies them only if told to.
func (im *importer) upstreamTLS(st state, module, host string) *spec.ClientTLS {
	s, t := st.scope, new(spec.ClientTLS)
	t.Insecure = !s.isOn(module + "_ssl_verify")
	if t.Insecure {
		im.note("as in nginx, the certificates of https servers are not verified; replace insecure with ca under the upstream's tls")
	} else if d := s.get(module + "_ssl_trusted_certificate"); d != nil {
		t.CA = []string{under(im.dir, d.Args[0])}
	}
	t.ServerName = host
	if s.get(module+"_ssl_name") != nil {
		name, err := im.expand(st, s.arg(module+"_ssl_name", ""))
		name = st.settled(name)
		if err == nil && name.Constant() {
			t.ServerName, _, _ = strings.Cut(name.String(), ":")
		} else {
			im.lose(s.get(module+"_ssl_name"), "the name that is sent to a server cannot have variables")
		}
	}
	t.Certificate = last(im.certificates(s, module+"_ssl_certificate", new([]string)))
	return t
}
