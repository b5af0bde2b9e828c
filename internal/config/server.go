package config

import (
	"cmp"
	"errors"
	"net"
	"strings"

	"example.com/plateau/gateway/spec"
)

// A Server is one entry of an upstream. A name stands for all its addresses.
type Server struct {
	// URL is the server as written, for messages.
	URL     string
	Scheme  Scheme
	Address Address // the port is always given
	// Authority is the Host header that names this server.
	Authority string
	Weight    int
	// Service is set for a kubernetes:// server, whose Address only tells it from others.
	Service Service
	// Backup gets requests only while no other server can take them.
	Backup bool
}

// A Scheme is the protocol that a server speaks.
type Scheme string

// The schemes.
const (
	HTTP  Scheme = "http"  // HTTP/1.1
	HTTPS Scheme = "https" // HTTP/2 or HTTP/1.1 over TLS, as negotiated
	H2C   Scheme = "h2c"   // HTTP/2 without TLS

	FastCGI Scheme = "fastcgi"
)

const maxServers = 10_000 // in one upstream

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
