package config

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	"example.com/plateau/gateway/spec"
)

func TestEveryRouteKeyIsProtectiveOrHarmless(t *testing.T) {
	// fieldOf has the keys whose field in Route has another name than in the Spec.
	fieldOf := map[string]string{"host": "Hosts", "exact": "Path", "strip_prefix": "ReplacePrefix", "overload": "Unprotected", "tracing": "Untraced", "mirror": "Mirrors",
		"rewrite_location": "Locations", "rewrite_cookies": "CookiePaths", "upgrades": "NoUpgrades"}
	route, protective := reflect.TypeFor[Route](), map[string]bool{}
	harmless := func(f reflect.StructField) bool { return route.Field(f.Index[0]).Tag.Get("harmless") != "" }
	for f := range reflect.TypeFor[spec.Route]().Fields() {
		key := f.Tag.Get("key")
		built, found := route.FieldByName(cmp.Or(fieldOf[key], f.Name))
		if !found {
			t.Fatalf("the route key %s has no field in Route", key)
		}
		protective[built.Name] = slices.ContainsFunc(protections, func(p protection) bool { return p.key == key })
	}
	// A field can also come from another section, so all are checked.
	for _, f := range reflect.VisibleFields(route) {
		if !f.Anonymous && protective[f.Name] == harmless(f) {
			t.Errorf("Route.%s must either be in protections or have a harmless tag", f.Name)
		}
	}
}

func TestAStricterRouteCoversALaxerOne(t *testing.T) {
	const forward = "upstream: app, "
	tested := map[string]bool{}
	for _, c := range []struct{ key, strict, lax string }{
		{"auth", "auth: a", ""},
		{"auth", "auth: a", "auth: [a, b]"},
		{"auth_mode", "auth: a", "auth: a, auth_mode: optional"},
		{"skip_auth", "auth: a", "auth: a, skip_auth: 10.0.0.0/8"},
		{"require", "auth: a, require: {claim: scope, all: [x, y]}", "auth: a, require: {claim: scope, all: x}"},
		{"require", "auth: a, require: {claim: scope, all: x}", "auth: a, require: {claim: scope, any: [x, y]}"},
		{"require", "auth: a, require: {claim: scope, any: x}", "auth: a, require: {claim: scope, any: [x, y]}"},
		{"allow", "allow: 10.1.0.0/16", "allow: 10.0.0.0/8"},
		{"allow", "allow: 10.0.0.0/8", "deny: 192.0.2.1"},
		{"deny", "deny: 10.0.0.0/8", "deny: 10.0.0.1"},
		{"limits", "limits: slow", "limits: trial"},
		{"max_body", "max_body: 1k", "max_body: 2k"},
		{"max_body", "max_body: 1k", ""},
		{"request_headers", "request_headers: {set: {X-Role: guest}, remove: Cookie}", "request_headers: {set: {x-role: guest}}"},
		{"response_headers", "response_headers: {remove: Server}", ""},
		{"overload", "", "overload: off"},
		{"internal", "internal: true", ""},
		{"respond", "respond: {status: 403}", "auth: a"},
		{"redirect", "redirect: 'https://{host}/b/'", ""},
	} {
		tested[c.key] = true
		if c.key != "respond" && c.key != "redirect" {
			c.strict = forward + c.strict
		}
		routes := parseRoutes(t, "{path: /a/, "+forward+c.lax+"}, {path: /b/, "+c.strict+"}")
		lax, strict := routes[0], routes[1]
		if lacking := lax.firstLacking(protections, strict); lacking != c.key || !strict.Covers(lax) {
			t.Errorf("%+v: the lax route lacks %q, and the strict one %q", c, lacking, strict.firstLacking(protections, lax))
		}
	}

	// Of two that differ in cors, neither covers the other.
	tested["cors"] = true
	routes := parseRoutes(t, "{path: /a, upstream: app}, {path: /b, upstream: app, cors: '*'}, {path: /c, upstream: app, cors: '*'}")
	if routes[0].Covers(routes[1]) || routes[1].Covers(routes[0]) || !routes[1].Covers(routes[2]) {
		t.Error("cors is not compared by its settings")
	}
	for _, p := range protections {
		if !tested[p.key] {
			t.Errorf("%s has no case here", p.key)
		}
	}
}

func parseRoutes(t *testing.T, routes string) []*Route {
	t.Helper()
	c, err := Parse("test.yaml", []byte(`
listeners: ":80"
upstreams: {app: "http://app"}
auth: {a: {issuer: "https://a.test", audience: app}, b: {issuer: "https://b.test", audience: app}}
limits: {slow: 1/s, trial: {rate: 1/s, dry_run: true}}
routes: [`+routes+"]"))
	if err != nil {
		t.Fatal(err)
	}
	return c.Routes
}
