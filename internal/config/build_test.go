package config_test

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/certstest"
)

func smallSpec(routes ...spec.Route) *spec.Spec {
	return &spec.Spec{
		Listeners: []spec.Listener{{Address: ":8080"}},
		Upstreams: []spec.Upstream{{Name: "app", Servers: []spec.Server{{URL: "http://app:9000"}}}},
		Routes:    routes,
	}
}

func mustBuild(t testing.TB, s *spec.Spec, options config.Options) *config.Config {
	t.Helper()
	c, err := config.Build(s, options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASpecAndAFileHaveTheSameDefaults(t *testing.T) {
	wantEqual(t, mustBuild(t, smallSpec(spec.Route{Path: []string{"/"}, Upstream: "app"}), config.Options{}), mustParse(t, withRoute("path: /, upstream: app")))
}

func TestAMistakeInASpecNamesItsField(t *testing.T) {
	for want, change := range map[string]func(*spec.Spec, *spec.Route){
		`Routes[0].Upstream: upstream "apq" is not defined; did you mean "app"?`: func(_ *spec.Spec, r *spec.Route) { r.Upstream = "apq" },
		`Routes[0].Timeouts.Total: total "-1s" is out of range`:                  func(_ *spec.Spec, r *spec.Route) { r.Timeouts.Total = -time.Second },
		`Routes[0].MaxBody: max_body "-5" is not a size`:                         func(_ *spec.Spec, r *spec.Route) { r.MaxBody = -5 },
		`Routes[0].Allow: allow is an empty list`:                                func(_ *spec.Spec, r *spec.Route) { r.Allow = []string{} },
		`Routes[0].Allow[0]: allow "" is not an IP address`:                      func(_ *spec.Spec, r *spec.Route) { r.Allow = []string{""} },
		`Routes[0].Auth[0]: auth "" is not defined`:                              func(_ *spec.Spec, r *spec.Route) { r.Auth = []string{""} },
		`Routes[0].CORS: cors has no origins`:                                    func(_ *spec.Spec, r *spec.Route) { r.CORS = &spec.CORS{} },
		`Routes[0]: route has no path`:                                           func(_ *spec.Spec, r *spec.Route) { r.Path = nil },
		`Routes[1]: "/" is already taken by the route at Routes[0]`:              func(s *spec.Spec, r *spec.Route) { s.Routes = append(s.Routes, *r) },
		`Defaults: name, path, canary and exact have no defaults`:                func(s *spec.Spec, _ *spec.Route) { s.Defaults.Path = []string{"/"} },
		`the config has no listeners`:                                            func(s *spec.Spec, _ *spec.Route) { s.Listeners = nil },
		`Listeners[0]: listener has no address`:                                  func(s *spec.Spec, _ *spec.Route) { s.Listeners[0].Address = "" },
		`Listeners[0].Timeouts.Head: head "-1ns" cannot be turned off`:           func(s *spec.Spec, _ *spec.Route) { s.Listeners[0].Timeouts.Head = spec.None },
		`Upstreams[0].Retries.Count: count "11" is not allowed`:                  func(s *spec.Spec, _ *spec.Route) { s.Upstreams[0].Retries = &spec.Retries{Count: new(11)} },
		`Upstreams[0].Ejection.Statuses[0]: statuses "0" is not allowed`:         func(s *spec.Spec, _ *spec.Route) { s.Upstreams[0].Ejection.Statuses = []int{0} },
		`Upstreams[1].Name: upstream name "app" is already used at Upstreams[0].Name`: func(s *spec.Spec, _ *spec.Route) {
			s.Upstreams = append(s.Upstreams, s.Upstreams[0])
		},
		`Limits[0]: limit "slow" has no rate`: func(s *spec.Spec, _ *spec.Route) { s.Limits = []spec.Limit{{Name: "slow"}} },
		`Auth[0].Issuer[0]: issuer "" is empty`: func(s *spec.Spec, _ *spec.Route) {
			s.Auth = []spec.Auth{{Name: "a", Issuer: []string{""}, Audience: []string{"api"}}}
		},
		`Listeners[0].TLS.Certificate.CertPEM: CertPEM is not PEM`: func(s *spec.Spec, _ *spec.Route) {
			s.Listeners[0].TLS = &spec.ListenerTLS{Certificate: spec.Certificate{CertPEM: []byte{}}}
		},
	} {
		s := smallSpec(spec.Route{Path: []string{"/"}, Upstream: "app"})
		change(s, &s.Routes[0])
		_, err := config.Build(s, config.Options{})
		if all, _ := errors.AsType[spec.Errors](err); len(all) != 1 || !strings.HasPrefix(all[0].Error(), want) {
			t.Errorf(" got: %v\nwant: %s", err, want)
		}
	}
}

func TestBuildLeavesTheEnvironmentAlone(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	c := mustBuild(t, smallSpec(spec.Route{Path: []string{"/"}, Respond: &spec.Respond{Body: "${SECRET} $${A} ${"}}), config.Options{})
	wantEqual(t, c.Routes[0].Respond.Body, "${SECRET} $${A} ${")
}

func TestCertificatesMayBeBytes(t *testing.T) {
	ca := certstest.NewCA(t)
	leaf, other, caPEM := ca.Server("a.test"), ca.Server("b.test"), []byte(readFile(t, ca.File))
	s := smallSpec()
	s.Listeners[0].TLS = &spec.ListenerTLS{ClientCAPEM: caPEM, ClientCert: "optional", Certificates: []spec.Certificate{
		{CertPEM: leaf.CertPEM, KeyPEM: leaf.KeyPEM}, {CertPEM: fmt.Appendf(nil, "%s%s", other.KeyPEM, other.CertPEM)},
	}}
	got := mustBuild(t, s, config.Options{}).Listeners[0].TLS
	name := func(i int) *x509.Certificate { return got.Certificates[i].Certificate.Leaf }
	wantEqual(t, []any{name(0).DNSNames[0], name(1).DNSNames[0], got.ClientCAs.Equal(ca.Pool)}, []any{"a.test", "b.test", true})

	s.Listeners[0].TLS.Certificates[0].KeyPEM = other.KeyPEM
	if _, err := config.Build(s, config.Options{}); !strings.Contains(fmt.Sprint(err), "Certificates[0].CertPEM: the key in KeyPEM does not match") {
		t.Errorf("with another's key: %v", err)
	}
}

func TestABadRouteCanFailAlone(t *testing.T) {
	s := smallSpec(
		spec.Route{Name: "all", Path: []string{"/"}, Upstream: "app"},
		spec.Route{Path: []string{"/admin/"}, Upstream: "app", Auth: []string{"missing"}},
		spec.Route{Path: []string{"/b/"}, Host: []string{"bad host"}, Upstream: "app"},
		spec.Route{Path: []string{"/c/"}, Host: []string{"two.test"}, Upstream: "app"},
		spec.Route{Path: []string{"/c/"}, Host: []string{"one.test", "two.test"}, Upstream: "app"},
		spec.Route{Path: []string{"/c/"}, Host: []string{"one.test"}, Upstream: "app"},
		spec.Route{Name: "all", Path: []string{"/d/"}, Upstream: "app"},
		spec.Route{Path: []string{"/e"}, Upstream: "missing"},
		spec.Route{Path: []string{"/f/"}, Host: []string{"good.test", "bad host"}, Upstream: "app"},
	)
	if _, err := config.Build(s, config.Options{}); err == nil {
		t.Fatal("bad routes pass unasked")
	}
	c := mustBuild(t, s, config.Options{IsolateRoutes: true})
	var closed, open []string
	for _, r := range c.Routes {
		if r.Respond == nil {
			open = append(open, r.Name)
		} else if r.Respond.Status == 500 {
			closed = append(closed, r.Name)
		}
	}
	wantEqual(t, open, []string{"all", "two.test/c/", "one.test/c/"})
	wantEqual(t, closed, []string{"/admin/", "all#6", "/e", "good.test/f/"})
	fields := map[int]string{}
	for i, mistakes := range c.Rejected {
		fields[i] = mistakes[0].Field
	}
	wantEqual(t, fields, map[int]string{1: "Routes[1].Auth[0]", 2: "Routes[2].Host[0]", 4: "Routes[4]", 6: "Routes[6]", 7: "Routes[7].Upstream", 8: "Routes[8].Host[1]"})

	s.Defaults.Allow = []string{"nobody"}
	if _, err := config.Build(s, config.Options{IsolateRoutes: true}); err == nil {
		t.Error("a mistake outside the routes passes")
	}
}

func TestAProtectedRouteThatCannotBeClosedFailsTheSpec(t *testing.T) {
	for name, bad := range map[string]spec.Route{
		"paths beneath it": {Path: []string{"/admin"}},
		"a bad path":       {Path: []string{"admin/"}},
		"a bad host":       {Path: []string{"/admin/"}, Host: []string{"a.test", "b.test:443"}},
		"a bad listener":   {Path: []string{"/admin/"}, Listeners: []string{"missing"}},
		"a conflict":       {Path: []string{"/taken/"}, Host: []string{"free.test", "a.test"}},
	} {
		bad.Upstream, bad.Allow = "app", []string{"10.0.0.1"}
		s := smallSpec(spec.Route{Path: []string{"/"}, Upstream: "app"}, spec.Route{Path: []string{"/taken/"}, Host: []string{"a.test"}, Upstream: "app"}, bad)
		if _, err := config.Build(s, config.Options{IsolateRoutes: true}); !strings.Contains(fmt.Sprint(err), "Routes[2]") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A route with a bad path is left out, unless that would let in clients whom it means to refuse.
func TestOnlyARouteThatRefusesSomebodyMustBeClosed(t *testing.T) {
	for name, c := range map[string]struct {
		defaults, route spec.Route
		guarded         bool
	}{
		"auth":               {route: spec.Route{Auth: []string{"users"}}, guarded: true},
		"an undefined auth":  {route: spec.Route{Auth: []string{"missing"}}, guarded: true},
		"a bad range":        {route: spec.Route{Deny: []string{"nobody"}}, guarded: true},
		"a refusal":          {route: spec.Route{Respond: &spec.Respond{Status: 403}}, guarded: true},
		"a mistyped refusal": {route: spec.Route{Respond: &spec.Respond{Status: 4030}}, guarded: true},
		"an inherited auth":  {defaults: spec.Route{Auth: []string{"users"}}, guarded: true},
		"auth: none":         {defaults: spec.Route{Auth: []string{"users"}}, route: spec.Route{Auth: []string{"none"}}},
		"allow: all":         {route: spec.Route{Allow: []string{"all"}}},
		"a bad priority":     {route: spec.Route{Priority: "urgent"}},
	} {
		c.route.Path, c.defaults.Upstream = []string{"admin/"}, "app"
		s := smallSpec(spec.Route{Path: []string{"/"}}, c.route)
		s.Auth, s.Defaults = []spec.Auth{userHeaderAuth}, c.defaults
		if _, err := config.Build(s, config.Options{IsolateRoutes: true}); (err != nil) != c.guarded {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

var userHeaderAuth = spec.Auth{
	Name: "users", Secret: []string{strings.Repeat("s", 32)}, ClaimHeaders: []spec.ClaimHeader{{Name: "X-User", Claim: []string{"sub"}}},
}

// Servers may be added later, and must not then get a client's own claim header.
func TestAnUpstreamWithNoServersReservesItsClaimHeaders(t *testing.T) {
	s := smallSpec(spec.Route{Path: []string{"/"}, Upstream: "app"}, spec.Route{Path: []string{"/me/"}, Upstream: "app", Auth: []string{"users"}})
	s.Upstreams[0].Servers = nil
	s.Auth = []spec.Auth{userHeaderAuth}
	wantEqual(t, mustBuild(t, s, config.Options{}).Routes[0].Reserved, []string{"X-User"})
}

func TestServersChangeAloneOnlyIfNoRouteDependsOnThem(t *testing.T) {
	s := smallSpec()
	for name, url := range map[string]string{"twin": "http://app:9000", "plain": "http://plain", "secure": "https://secure"} {
		s.Upstreams = append(s.Upstreams, spec.Upstream{Name: name, Servers: []spec.Server{{URL: url}}})
		if name == "secure" {
			s.Upstreams[len(s.Upstreams)-1].TLS = &spec.ClientTLS{ServerName: "secure"}
		}
	}
	want := func(name, url, message string) {
		t.Helper()
		if _, _, err := mustBuild(t, s, config.Options{}).WithServers(name, []spec.Server{{URL: url}}); !strings.Contains(fmt.Sprint(err), message) {
			t.Errorf("%s at %s: got %v, want %s", name, url, err, message)
		}
	}
	want("plain", "http://elsewhere", "<nil>")
	want("other", "http://a", `there is no upstream "other"`)
	want("app", "a:80", `Upstreams[0].Servers[0].URL: url "a:80" does not say how to connect`)
	want("secure", "http://a", "traffic would not be encrypted")
	want("twin", "http://a", "share servers")
	want("plain", "http://app:9000", "share servers")
}
