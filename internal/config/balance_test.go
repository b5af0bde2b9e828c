package config

import (
	"slices"
	"strings"
	"testing"
)

func parseWithUpstreams(settings, routes string) (*Config, error) {
	return Parse("test.yaml", []byte(`
listeners: ":80"
upstreams: {a: "http://a", b: "http://b", c: {servers: "http://c", `+settings+`}}
auth: {sso: {issuer: "https://a.test", audience: app, claim_headers: {X-User: sub}}}
routes: [`+routes+"]"))
}

func TestMistakesInBalancing(t *testing.T) {
	for text, message := range map[string]string{
		"balance: ip_hash":                                                        `balance "ip_hash" is not known`,
		"balance: {hash: X-Tenant}":                                               "has no variable",
		`balance: {hash: "{client.ipp}"}`:                                         "did you mean {client.ip}",
		`balance: {hash: "{client.ip}", max_load: 1.5}`:                           "write it like 150%",
		"balance: {max_load: 150%}":                                               "balance has no hash",
		`balance: {cookie: "a b"}`:                                                `cookie "a b" is not`,
		"balance: {cookie: {max_age: 1h}}":                                        "cookie has no name",
		`balance: {cookie: {name: s, path: "/;x"}}`:                               "is not a cookie's path",
		`balance: {cookie: {name: s, domain: "a;b"}}`:                             "is not a domain",
		"balance: {cookie: {name: __Host-s, path: /a}}":                           "no path and no domain",
		"balance: {cookie: {name: __Host-s, secure: off}}":                        "only if it is secure",
		"retries: {statuses: 200}":                                                "from 400 to 599",
		`{path: /, upstream: a, cors: {origins: "https://*", credentials: true}}`: "every site act as",
		"retries: 11":                                                  `retries "11" is not allowed`,
		"{path: /, upstream: {a: 1, bb: 1}}":                           `upstream "bb" is not defined`,
		"{path: /, upstream: {a: 90%, b: 10}}":                         `weight "90%" is not allowed`,
		"{path: /, upstream: {a: 0, b: 0}}":                            "every weight is 0",
		"{path: /, upstream: {}}":                                      "give at least one item",
		"{path: /, upstream: [a, {weight: 1}]}":                        "share does nothing",
		"{path: /, upstream: [{respond: {status: 500}}]}":              "no share has an upstream",
		"{path: /, upstream: [{upstream: a, respond: {}}]}":            "both upstream and respond",
		"{path: /, upstream: [a, b], respond: {}}":                     "both upstream and respond",
		"{path: /, upstream: [a, b], canary: c}":                       "keep the weights or the canary",
		"{path: /, upstream: a, mirror: bb}":                           `upstream "bb" is not defined`,
		"{path: /, upstream: a, mirror: {share: 1%}}":                  "mirror has no upstream",
		"{path: /, upstream: a, mirror: {upstream: b, share: 4/3}}":    "like 10% or 1/3",
		"{path: /, upstream: a, mirror: {upstream: b, share: 0/0}}":    "like 10% or 1/3",
		"{path: /, upstream: a, mirror: {upstream: b, max_body: 1GB}}": "up to 8 MiB",

		"{path: /, upstream: [a, b]}, {path: /x, upstream: [c, b], auth: sso}": "guards only the path",
	} {
		settings, routes := text, "{path: /, upstream: c}"
		if text[0] == '{' {
			settings, routes = "", text
		}
		if _, err := parseWithUpstreams(settings, routes); err == nil || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only %q", text, err, message)
		}
	}
}

func routesOf(t *testing.T, routes string) []*Route {
	t.Helper()
	c, err := parseWithUpstreams("", routes)
	if err != nil {
		t.Fatal(err)
	}
	return c.Routes
}

func TestClaimHeadersAreReservedOnEveryUpstreamOfARoute(t *testing.T) {
	for _, routes := range []string{
		"{path: /in/, auth: sso, upstream: [a, b]}, {path: /, upstream: b}",
		"{path: /in/, auth: sso, upstream: b}, {path: /, upstream: [a, b]}",
		"{path: /in/, auth: sso, upstream: b}, {path: /, upstream: a, mirror: b}",
		"{path: /in/, auth: sso, upstream: a, mirror: b}, {path: /, upstream: b}",
		"{path: /in/, auth: sso, upstream: a}, {path: /, upstream: b}, {path: /both/, upstream: [a, b]}",
	} {
		if r := routesOf(t, routes)[1]; !slices.Equal(r.Reserved, []string{"X-User"}) {
			t.Errorf("%s: the open route reserves %v", routes, r.Reserved)
		}
	}
}

func TestProtectionsSeeEveryShare(t *testing.T) {
	const edited = "[a, {upstream: b, request_headers: {set: {X-Role: guest}}}]"
	r := routesOf(t, "{path: /0/, upstream: a}, {path: /1/, upstream: [a, b]}, {path: /2/, upstream: {a: 5, b: 1}},"+
		"{path: /3/, upstream: "+edited+"}, {path: /4/, upstream: "+edited+"}")
	if r[0].SameDestination(r[1]) || !r[1].SameDestination(r[2]) || r[2].SameDestination(r[3]) {
		t.Error("destinations are not told apart by their shares")
	}
	if r[1].Covers(r[3]) || !r[3].Covers(r[1]) || !r[3].Covers(r[4]) {
		t.Error("a share's edits do not count as protection")
	}
	if n := testing.AllocsPerRun(10, func() { r[1].Covers(r[3]) }); n > 0 {
		t.Errorf("Covers made %v allocations", n)
	}
}

func TestInheritedSharesGetTheirRoutesEdits(t *testing.T) {
	c, err := Parse("test.yaml", []byte(`{listeners: ":80", upstreams: {a: "http://a", b: "http://b"},
		defaults: {upstream: [a, {upstream: b, request_headers: {remove: X-Share}}]},
		routes: [{path: /, request_headers: {remove: X-Route}}, {path: /one/, upstream: b}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if got := c.Routes[0].Split[1].RequestHeaders.Remove; !slices.Equal(got, []string{"X-Route", "X-Share"}) || c.Routes[1].Split != nil {
		t.Errorf("the share removes %v, and the route with one upstream has the shares %v", got, c.Routes[1].Split)
	}
}
