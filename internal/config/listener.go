package config

import (
	"fmt"
	"net"
	"time"

	"example.com/plateau/gateway/spec"
)

func (b *builder) listeners(list *[]spec.Listener, sockets *sockets) []*Listener {
	var listeners []*Listener
	names, unnamed := uniqueNames{}, map[string]int{}
	for _, s := range atMost(b, maxListeners, "listeners", items(b, list)) {
		l := b.listener(s)
		sockets.claim(l.Address, b.at(s))
		if l.Name == "" {
			if l.Name = s.Address; l.Name == "" {
				continue
			}
			if unnamed[l.Name]++; unnamed[l.Name] > 1 {
				l.Name = fmt.Sprintf("%s#%d", l.Name, unnamed[l.Name])
			}
		}
		names.claim("listener", l.Name, b.at(s))
		listeners = append(listeners, l)
	}
	return listeners
}

func (b *builder) listener(s *spec.Listener) *Listener {
	l := &Listener{
		Name:          parse(b, &s.Name, "", parseName),
		Address:       parse(b, &s.Address, Address{}, b.parseListenAddress),
		TLS:           b.listenerTLS(s),
		HTTP2:         orDefault(s.HTTP2, true),
		HTTP3:         s.HTTP3,
		AltSvcPort:    b.integer(&s.AltSvcPort, 0, 1, 65535),
		KeepAlive:     orDefault(s.KeepAlive, true),
		RefuseMethods: parseEach(b, &s.RefuseMethods, parseMethod),
		ProxyProtocol: s.ProxyProtocol,
		ReusePort:     s.ReusePort,
		HeadTimeout:   b.timeout(&s.Timeouts.Head, 10*time.Second),
		IdleTimeout:   b.timeout(&s.Timeouts.Idle, 2*time.Minute),
		MaxFields:     b.integer(&s.MaxHeaderFields, 256, 1, 10_000),
	}
	size := b.size(&s.MaxHeadSize, 64<<10)
	if l.MaxHeadSize = int(size); size < 1000 || size > 1<<20 {
		b.at(&s.MaxHeadSize).fail("%v is out of range; use 1KB to 1MiB", b.at(&s.MaxHeadSize))
	}
	if l.ReusePort && l.Address.Network == "unix" {
		b.at(s).fail("reuse_port is for TCP; a Unix socket cannot be shared")
	}
	b.checkHTTP3(s, l)
	b.trust(s, l)
	b.at(s).require(&s.Address, `add one, such as address: ":8080"`)
	return l
}

func (b *builder) checkHTTP3(s *spec.Listener, l *Listener) {
	switch at := b.at(&s.HTTP3); {
	case !l.HTTP3 && l.AltSvcPort != 0:
		b.at(&s.AltSvcPort).warn("alt_svc_port has no effect without http3: true")
	case !l.HTTP3:
	case l.Address.Network == "unix":
		at.fail("http3 needs a UDP port, which a Unix socket does not have")
	case s.TLS == nil:
		at.fail("http3 is always encrypted; add tls to this listener")
	case l.ProxyProtocol:
		at.fail("http3 cannot be used with proxy_protocol, since QUIC carries no PROXY header")
	}
}

// Bound returns one spelling for all the addresses that bind the same socket,
// such as ":80" and "0.0.0.0:80".
func (a Address) Bound() Address {
	if host, port, err := net.SplitHostPort(a.Address); a.Network == "tcp" && err == nil {
		a.Address = net.JoinHostPort(boundHost(host), port)
	}
	return a
}
