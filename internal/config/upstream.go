package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

const maxServers = 10_000 // in one upstream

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

func (b *builder) servers(list []spec.Server) []Server {
	var servers []Server
	listed := map[Address]field{}
	for _, s := range atMost(b, maxServers, "servers", pointers(list)) {
		server, ok := tryParse(b, &s.URL, b.parseServer)
		server.Weight, server.Backup = b.integer(&s.Weight, 1, 1, 10_000), s.Backup
		b.at(s).require(&s.URL, "add one, such as url: http://127.0.0.1:9000")
		if !ok {
			continue
		}
		if earlier, repeated := listed[server.Address]; repeated {
			b.at(s).fail("server %s is already listed %s; list it once, with a weight", quote(server.Address.String()), earlier.where())
		}
		listed[server.Address] = b.at(s)
		servers = append(servers, server)
	}
	return servers
}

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

var defaultPorts = map[Scheme]string{HTTP: "80", H2C: "80", HTTPS: "443", FastCGI: "9000"}

func (b *builder) parseServer(text string) (server Server, err error) {
	server = Server{URL: text, Scheme: HTTP, Weight: 1}
	scheme, rest, _ := strings.Cut(text, ":")
	if protocol, ok := strings.CutSuffix(strings.ToLower(scheme), "kubernetes"); ok {
		return parseService(server, strings.TrimSuffix(protocol, "+"), rest)
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "h2c+unix", "fastcgi+unix":
		server.Scheme = Scheme(strings.TrimSuffix(scheme, "+unix"))
		fallthrough
	case "unix":
		server.Authority = "localhost"
		server.Address, err = b.parseSocketFile(rest)
		return server, err
	}
	server.Scheme = Scheme(scheme)
	rest, isURL := strings.CutPrefix(rest, "//")
	server.Authority = strings.TrimSuffix(rest, "/")
	switch {
	case !isURL || defaultPorts[server.Scheme] == "":
		return server, errors.New("does not say how to connect; start it with http://, https://, h2c://, fastcgi://, or unix: for a socket")
	case strings.Contains(server.Authority, "@"):
		return server, errors.New("has a user name; set an Authorization header with a route's request_headers")
	case strings.ContainsAny(server.Authority, "/?#"):
		return server, errors.New("has a path; end it after the port, and add the path with a route's replace_prefix")
	}
	host, port, err := splitAuthority(server.Authority)
	server.Address = Address{"tcp", net.JoinHostPort(strings.ToLower(host), cmp.Or(port, defaultPorts[server.Scheme]))}
	return server, err
}
