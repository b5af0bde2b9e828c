package config

import (
	"net/netip"
	"slices"

	"example.com/plateau/gateway/spec"
)

const maxTrustedHeaders = 64

// TrustsPeer reports whether a peer's forwarding headers are believed. After a
// PROXY header the peer is the address that it names, which is not the one that
// connected, so trusted_proxies: all says nothing of it.
func (l *Listener) TrustsPeer(peer netip.Addr) bool {
	return l.AnyProxy && !l.ProxyProtocol || l.TrustedProxies.Contains(peer)
}

// HasProxies reports whether the listener trusts any peer.
func (l *Listener) HasProxies() bool { return l.AnyProxy || len(l.TrustedProxies) > 0 }

// trust fills in which peers' forwarding headers a listener believes, and which headers.
func (b *builder) trust(s *spec.Listener, l *Listener) {
	if l.AnyProxy = slices.Equal(s.TrustedProxies, []string{"all"}); !l.AnyProxy {
		l.TrustedProxies = b.ranges(&s.TrustedProxies)
	}
	headers, noProxies := b.at(&s.TrustedHeaders), b.at(s).lacks(&s.TrustedProxies)
	if l.TrustedHeaders = parseEach(b, &s.TrustedHeaders, parseEditableHeader); len(l.TrustedHeaders) > maxTrustedHeaders {
		headers.fail("there are %d trusted_headers; the limit is %d", len(l.TrustedHeaders), maxTrustedHeaders)
	}
	l.ClientIPHeader = parse(b, &s.ClientIPHeader, "", parseEditableHeader)
	switch {
	case l.ClientIPHeader != "" && noProxies:
		b.at(&s.ClientIPHeader).fail("client_ip_header is believed only from trusted_proxies; name those, like trusted_proxies: 10.0.0.0/8")
	case l.ProxyProtocol && noProxies:
		b.at(&s.ProxyProtocol).fail("proxy_protocol without trusted_proxies lets whoever connects claim any address; " +
			"name the balancers, like trusted_proxies: 10.0.0.0/8, or write trusted_proxies: all if nobody else can reach this listener (see CHANGELOG.md)")
	case headers.given() && noProxies:
		headers.fail("trusted_headers are believed only from trusted_proxies; name those, like trusted_proxies: 10.0.0.0/8")
	case headers.given() && l.ProxyProtocol && l.AnyProxy:
		headers.warn("with proxy_protocol, these are believed only if the address in the PROXY header is listed; " +
			"replace all in trusted_proxies with the addresses")
	}
}
