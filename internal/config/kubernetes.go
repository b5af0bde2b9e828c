package config

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
)

// Kubernetes is where kubernetes:// servers are looked up. What it leaves out comes from the
// environment when the gateway starts.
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
	k := Kubernetes{Kubeconfig: b.secret(b.file(&s.Kubeconfig)), Context: s.Context, TokenFile: b.secret(b.file(&s.TokenFile)), CA: b.file(&s.CA)}
	k.APIServer = parse(b, &s.APIServer, "", func(text string) (string, error) { return ParseAPIServer(text, k.TokenFile != "") })
	if k.Kubeconfig+k.Context != "" && k.APIServer+k.TokenFile+k.CA != "" {
		b.at(s).fail("a kubeconfig has the API server, the token and the CA; keep either kubeconfig and context, or those")
	}
	return k
}

// ParseAPIServer checks the URL of an API server, which may be sent a token.
func ParseAPIServer(text string, hasToken bool) (string, error) {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("is not an API server's URL; write it like https://10.0.0.1:6443")
	}
	if hasToken && u.Scheme == "http" && !isLoopback(u.Hostname()) {
		return "", errors.New("would have the token cross the network in clear text; use https://")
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
