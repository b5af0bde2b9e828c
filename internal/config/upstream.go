package config

import (
	"fmt"
	"slices"
	"time"

	"example.com/plateau/gateway/spec"
)

// An Upstream is a set of servers that do the same job.
type Upstream struct {
	Name    string
	Servers []Server
	// Discovered says that the name, and not the servers, tells which service this is.
	Discovered bool
	Balance    Balance
	Affinity
	TLS UpstreamTLS
	// FastCGI is nil unless the servers speak that.
	FastCGI *Scripts
	// HTTP2 offers HTTP/2 to https servers.
	HTTP2 bool
	// Retries hold for the routes that have none of their own.
	Retries Retries

	// ConnectTimeout bounds one connection attempt, with its TLS handshake.
	ConnectTimeout time.Duration
	// IdleTimeout is how long an unused connection stays in the pool.
	IdleTimeout time.Duration
	// KeepAlive is the silence after which a connection is probed, by TCP
	// keep-alive and by HTTP/2 pings. Zero means never.
	KeepAlive time.Duration
	// WarmConnections are opened to each address before any request needs them.
	WarmConnections int

	Resilience
}

func (b *builder) upstreams(list []spec.Upstream) []*Upstream {
	var upstreams []*Upstream
	names := make(uniqueNames, len(list))
	defer func() { b.upstreamAt = -1 }()
	for i, s := range pointers(list) {
		b.upstreamAt = i
		names.define(b, "upstream", &s.Name)
		upstreams = append(upstreams, memoize(b, s, func() *Upstream { return b.upstream(s) }))
	}
	return upstreams
}

func (b *builder) upstream(s *spec.Upstream) *Upstream {
	u := &Upstream{
		Name:            s.Name,
		Servers:         b.servers(s.Servers),
		Discovered:      s.Discovered,
		TLS:             b.clientTLS(s.TLS),
		HTTP2:           orDefault(s.HTTP2, true),
		Retries:         *b.retries(s.Retries, new(DefaultRetries())),
		ConnectTimeout:  b.timeout(&s.Timeouts.Connect, 5*time.Second),
		IdleTimeout:     b.timeout(&s.Timeouts.Idle, 50*time.Second),
		KeepAlive:       b.optionalTimeout(&s.ProbeAfter, 30*time.Second),
		WarmConnections: b.integer(&s.WarmConnections, 0, 0, 10_000),
		Resilience:      b.resilience(s),
	}
	u.Balance, u.Affinity = b.balance(&s.Balance)
	u.FastCGI = b.upstreamScripts(s, u.Servers)
	if len(s.Servers) == 0 && !b.fromFile() {
		return u // a program may have none yet
	}
	b.at(s).require(&s.Servers, `add some, such as servers: ["http://127.0.0.1:9000"]`)
	if s.TLS != nil && !u.hasHTTPS() {
		b.at(s.TLS).fail(unencrypted)
	}
	return u
}

func (u *Upstream) hasHTTPS() bool {
	return slices.ContainsFunc(u.Servers, func(s Server) bool { return s.Scheme == HTTPS })
}

const unencrypted = "tls is set, but traffic would not be encrypted; start the servers' URLs with https://, or remove tls (see CHANGELOG.md)"

// WithServers returns c with other servers for one upstream, and those servers. Its routes
// are c's own, so it refuses a change for which they would have to be built again.
func (c *Config) WithServers(name string, list []spec.Server) (*Config, []Server, error) {
	i := slices.IndexFunc(c.Upstreams, func(u *Upstream) bool { return u.Name == name })
	if i < 0 {
		return nil, nil, fmt.Errorf("there is no upstream %q", name)
	}
	b := builder{spec: &spec.Spec{Upstreams: make([]spec.Upstream, i+1)}, route: -1, upstreamAt: i}
	b.spec.Upstreams[i].Servers = list
	old, next := c.Upstreams[i], *c.Upstreams[i]
	if next.Servers = b.servers(list); len(next.Servers) > 0 && !next.TLS.Equal(new(UpstreamTLS)) && !next.hasHTTPS() {
		b.at(&b.spec.Upstreams[i].Servers).fail(unencrypted)
	}
	if !every(next.Servers, func(s Server) bool { return s.speaksFastCGI() == (old.FastCGI != nil) }) {
		b.at(&b.spec.Upstreams[i].Servers).fail("an upstream cannot change to or from FastCGI here; apply a whole spec")
	}
	if len(b.errors.list) > 0 {
		return nil, nil, b.errors.report("")
	}
	// Routes to one server share their reserved headers and guard each other's paths.
	// Routes to the same servers let a path climb from one to the other.
	isNext := hasServer(&next)
	for _, other := range c.Upstreams {
		if other != old && (sameServers(old, other) || slices.ContainsFunc(other.Servers, isNext)) {
			return nil, nil, fmt.Errorf("upstreams %q and %q share servers, which affects their routes; apply a whole spec", name, other.Name)
		}
	}
	changed := *c
	changed.Upstreams = slices.Clone(c.Upstreams)
	changed.Upstreams[i] = &next
	return &changed, next.Servers, nil
}

// MayServeGRPC reports whether some server of u's may speak HTTP/2.
func (u *Upstream) MayServeGRPC() bool {
	return u.HTTP2 && u.hasHTTPS() || slices.ContainsFunc(u.Servers, func(s Server) bool { return s.Scheme == H2C })
}
