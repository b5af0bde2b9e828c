package config

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
)

// Kubernetes is where kubernetes:// servers are looked up. With no APIServer, that is the
// cluster in which the gateway runs, and the files default to those of its pod.
type Kubernetes = spec.Kubernetes

// A Service is a port of a Kubernetes Service, and stands for the pods behind it.
type Service struct {
	Name string
	// Namespace is empty for the gateway's own.
	Namespace string
	// Port is a name or a number, or empty for the only one.
	Port string
}

// String returns the service as a URL spells it.
func (s Service) String() string {
	return strings.TrimSuffix(strings.TrimSuffix(s.Name+"."+s.Namespace, ".")+":"+s.Port, ":")
}

func (b *builder) kubernetes(s *spec.Kubernetes) Kubernetes {
	k := Kubernetes{APIServer: parse(b, &s.APIServer, "", parseAPIServer), TokenFile: b.file(&s.TokenFile), CA: b.file(&s.CA)}
	if u, err := url.Parse(k.APIServer); err == nil && u.Scheme == "http" && k.TokenFile != "" {
		if addr, _ := netip.ParseAddr(u.Hostname()); !addr.IsLoopback() && u.Hostname() != "localhost" {
			b.at(&s.APIServer).fail("the token would cross the network in clear text; use https://")
		}
	}
	return k
}

func parseAPIServer(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("is not an API server's URL; write it like https://10.0.0.1:6443")
	}
	return strings.TrimSuffix(text, "/"), nil
}

// serviceURL also takes the DNS name of a Service, which is what people have at hand.
var serviceURL = regexp.MustCompile(`^//(` + dnsLabel + `)(?:\.(` + dnsLabel + `)(?:\.svc(?:\.cluster\.local)?)?)?(?::(` + dnsLabel + `))?/?$`)

const dnsLabel = `[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?`

// parseService reads what follows "kubernetes:". protocol is what came before a "+", if anything.
func parseService(server Server, protocol, rest string) (Server, error) {
	switch Scheme(protocol) {
	case "":
	case HTTP, HTTPS, H2C, FastCGI:
		server.Scheme = Scheme(protocol)
	default:
		return server, errors.New("does not say how to connect; start it with kubernetes://, https+kubernetes://, h2c+kubernetes:// or fastcgi+kubernetes://")
	}
	parts := serviceURL.FindStringSubmatch(rest)
	if parts == nil {
		return server, errors.New("does not name a Service; write it like kubernetes://orders.shop:http, with the service, its namespace and its port")
	}
	server.Service = Service{Name: parts[1], Namespace: parts[2], Port: parts[3]}
	server.Address = Address{"kubernetes", server.Service.String()}
	if server.Authority = parts[1]; parts[2] != "" {
		server.Authority += "." + parts[2] + ".svc"
	}
	if number, err := strconv.Atoi(parts[3]); err == nil {
		if number < 1 || number > 65535 {
			return server, errors.New("has no valid port; use its name, or a number from 1 to 65535")
		}
		server.Authority += ":" + parts[3]
	}
	return server, nil
}
