package config

import (
	"fmt"
	"time"

	"example.com/plateau/gateway/spec"
)

// A Listener accepts clients.
type Listener struct {
	// Name defaults to the address as written, numbered if port 0 repeats it.
	Name    string
	Address Address
	// TLS is nil for plain connections.
	TLS *ListenerTLS

	HTTP2, HTTP3 bool
	// AltSvcPort is where clients are told to find HTTP/3. Zero means the bound port.
	AltSvcPort int
	KeepAlive  bool
	// RefuseMethods get 405 before any route is chosen.
	RefuseMethods []string
	// ProxyProtocol demands a PROXY header, of version 1 or 2, on every connection.
	ProxyProtocol bool
	// ReusePort lets other processes that ask the same listen on the address too.
	ReusePort bool
	// TrustedProxies are the peers whose forwarding headers are believed.
	TrustedProxies Ranges
	// AnyProxy takes whoever connects for a proxy, but nobody whom that one names.
	AnyProxy bool
	// TrustedHeaders are believed from those peers, beside X-Forwarded-For and
	// X-Forwarded-Proto, and are removed from all others.
	TrustedHeaders []string
	// ClientIPHeader ends in the client's address. If it is empty, X-Forwarded-For is followed through all trusted proxies.
	ClientIPHeader string

	// HeadTimeout bounds the arrival of a request's head, from its first byte
	// or, on a new connection, from the accept.
	HeadTimeout time.Duration
	// IdleTimeout bounds the wait between requests.
	IdleTimeout time.Duration
	MaxHeadSize int
	MaxFields   int
}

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
