package translate_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
)

const (
	aliceKey, bobKey = "alice-0123456789abcdef", "bob-0123456789abcdef"
	onRoute          = "targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: r}]"
	onGateway        = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: web}]"
)

func onRule(name string) string {
	return "targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: r, sectionName: " + name + "}]"
}

// withRoutes has the route r for /r and /admin, and another for the rest.
func withRoutes(t *testing.T) *cluster {
	c := newCluster(t)
	c.service("app")
	c.route("r", "{matches: [{path: {value: /r}}], "+to("app")+"}, {name: admin, matches: [{path: {value: /admin}}], "+to("app")+"}")
	c.route("rest", "{"+to("app")+"}")
	c.set("Secret keys", "stringData: {api-keys: %q}", "\ufeffalice "+aliceKey+" role=admin\r\nbob "+bobKey)
	return c
}

func TestAnAuthGuardsItsRuleOnly(t *testing.T) {
	c := withRoutes(t)
	c.set("RoutePolicy p", "spec: {%s, auth: {apiKeys: {secretName: keys}, claimHeaders: {X-Echo: sub}, require: [{claim: role, any: [admin]}]}}", onRule("admin"))
	c.wantStatus("RoutePolicy p", "Accepted=True")
	p := c.serve(web)
	p.want("/admin", "401")
	p.want("/admin", "403", "X-API-Key: "+bobKey)
	p.want("/admin", "app /admin alice", "X-API-Key: "+aliceKey)
	p.want("/r", "app /r", "X-Echo: forged")
	p.want("/r/..;/admin", "400")
}

// The tenants' objects have the same names, and their requests the same URL.
func TestTenantsShareNoCacheLimitOrAuth(t *testing.T) {
	c := newCluster(t)
	c.set("Gateway web", "spec: {gatewayClassName: plateau, listeners: [{name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}}]}")
	keys := map[string]string{"alice": aliceKey, "bob": bobKey}
	for tenant, key := range keys {
		asked := new(atomic.Int32)
		c.serviceWith(tenant+"/app", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "public, max-age=3600")
			fmt.Fprint(w, tenant, asked.Add(1))
		})
		c.route(tenant+"/r", "{matches: [{headers: [{name: X-Tenant, value: "+tenant+"}]}], "+to("app")+"}")
		c.set("Secret "+tenant+"/keys", "stringData: {api-keys: user %s}", key)
		c.set("RoutePolicy "+tenant+"/p", "spec: {%s, auth: {apiKeys: {secretName: keys}}, cache: {}, rateLimits: [{rate: 2/h, burst: 2, by: 'claim:sub'}]}", onRoute)
	}
	p := c.serve(web)
	p.want("/", "401", "X-Tenant: bob", "X-API-Key: "+aliceKey)
	for tenant, key := range keys {
		for _, want := range []string{tenant + "1", tenant + "1", "429"} {
			p.want("/", want, "X-Tenant: "+tenant, "X-API-Key: "+key)
		}
	}
}

func TestARouteCannotLiftItsGatewaysAuth(t *testing.T) {
	c := withRoutes(t)
	c.serviceWith("sso", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/check" || r.Header.Get("Cookie") != "session=1" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	c.set("RoutePolicy all", "spec: {%s, auth: {forward: {backendRef: {name: sso, port: 80}, path: /check}}}", onGateway)
	c.set("RoutePolicy own", "spec: {%s, auth: {apiKeys: {secretName: keys}}}", onRoute)
	p := c.serve(web)
	p.want("/r", "403", "X-API-Key: "+bobKey)
	p.want("/r", "401", "Cookie: session=1")
	p.want("/r", "app /r", "X-API-Key: "+bobKey, "Cookie: session=1")
	p.want("/rest", "app /rest", "Cookie: session=1")
}

func TestABrokenAuthOrLimitClosesItsRoutesAndNoOthers(t *testing.T) {
	for why, policy := range map[string]string{
		"has no htpasswd":          onRoute + ", auth: {basic: {secretName: keys}}",
		"issuer":                   onRoute + ", auth: {jwt: {}}",
		"does not exist":           onRoute + ", auth: {forward: {backendRef: {name: missing, port: 80}}}",
		"ReferenceGrant":           onRoute + ", auth: {forward: {backendRef: {name: app, namespace: other, port: 80}}}",
		"because of rateLimits[1]": onRoute + ", rateLimits: [{rate: fast, dryRun: true}, {rate: fast}]",
		"has no rule named x":      onRule("x") + ", rateLimits: [{rate: 1/s}]",
		"it needs one of":          onRoute + ", auth: {}",
		"has no rule named admni":  onRule("admni") + ", auth: {apiKeys: {secretName: keys}}",
	} {
		c := withRoutes(t)
		c.set("RoutePolicy p", "spec: {%s}", policy)
		c.wantStatus("RoutePolicy p", "Accepted=False", why)
		c.wantStatus("HTTPRoute r", "Accepted=False", "RoutePolicy default/p")
		p := c.serve(web)
		p.want("/admin", "500")
		p.want("/rest", "app /rest")
	}
}

func TestABrokenDryRunIsLeftOutAndTheRestApplies(t *testing.T) {
	c := withRoutes(t)
	c.set("RoutePolicy p", "spec: {%s, rateLimits: [{rate: fast, dryRun: true}, {rate: 2/h}]}", onRoute)
	c.wantStatus("RoutePolicy p", "Accepted=False/Invalid rateLimits[0] is left out")
	p := c.serve(web)
	p.want("/r", "app /r")
	p.want("/admin", "app /admin")
	p.want("/r", "429")
	p.want("/rest", "app /rest")
}

func TestTheMostSpecificPolicyWinsAndRedisSharesLimits(t *testing.T) {
	c := withRoutes(t)
	c.set("GatewaySettings s", "spec: {redis: {url: 'redis://127.0.0.1:1'}}")
	c.set("GatewayClass /plateau", "spec: {controllerName: example.com/plateau, parametersRef: {group: plateau.example.com, kind: GatewaySettings, namespace: default, name: s}}")
	c.set("RoutePolicy gateway", "spec: {%s, priority: low, cache: {}, rateLimits: [{rate: 1/s}]}", onGateway)
	c.set("RoutePolicy route", "spec: {%s, priority: normal}", onRoute)
	c.set("RoutePolicy rule", "spec: {%s, priority: high}", onRule("admin"))
	s := c.translate().Planes[web].Config.Assemble(nil).Spec
	want := map[string]string{"HTTPRoute/default/r/admin": "high", "HTTPRoute/default/r/0": "normal", "HTTPRoute/default/rest/0": "low"}
	for _, r := range s.Routes {
		if r.Priority != want[r.Name] || r.Cache == nil {
			t.Errorf("%s has priority %q and the cache %v", r.Name, r.Priority, r.Cache)
		}
	}
	if len(s.Routes) != len(want) || len(s.Limits) != 1 || s.Limits[0].Store != "redis" {
		t.Errorf("got %d routes and the limits %+v", len(s.Routes), s.Limits)
	}
}
