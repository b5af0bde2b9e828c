package translate_test

import (
	"fmt"
	"reflect"
	"testing"

	"example.com/plateau/gateway/spec"
)

func to(service string) string { return "backendRefs: [{name: " + service + ", port: 80}]" }

func TestMatchesWinInTheOrderOfGatewayAPI(t *testing.T) {
	c := newCluster(t)
	// Each beats those before it, although it is younger.
	matches := []string{
		"{}",
		"{path: {value: /a}}",
		"{path: {value: /a}, queryParams: [{name: q, value: '1'}, {name: r, value: '1'}]}",
		"{path: {value: /a}, headers: [{name: one, value: '1'}]}",
		"{path: {value: /a}, headers: [{name: one, value: '1'}, {name: two, type: RegularExpression, value: '\\d'}]}",
		"{path: {value: /a/}, method: GET}",
		"{path: {value: /a/b}}",
		"{path: {type: RegularExpression, value: '/a/[bc]'}}",
		"{path: {type: Exact, value: /a/b}}",
	}
	for i, match := range matches {
		name := fmt.Sprint("s", i)
		c.service(name)
		c.route(name, "{matches: ["+match+"], "+to(name)+"}")
		c.route("a-younger-twin", "{matches: ["+match+"]}")
		c.serve(web).want("/a/b?q=1&r=1", name+" /a/b?q=1&r=1", "One: 1", "Two: 2")
	}
	p := c.serve(web)
	p.want("/ab", "s0 /ab")
	p.want("POST /a/cd", "s3 /a/cd", "One: 1", "Two: 22")
}

func TestValuesAreTextAndNotTheGatewaysSyntax(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.route("r", `{matches: [{path: {type: Exact, value: "/:id/a*/"}, headers: [{name: h, value: "~."}], queryParams: [{name: q, value: "*"}]}],
		filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Echo, value: "{client.ip} $host"}], remove: [x-echo]}}], `+to("app")+"}")
	p := c.serve(web)
	p.want("/:id/a*/?q=*", "app /:id/a*/?q=* {client.ip} $host", "H: ~.")
	p.want("/:id/a*/?q=*", "404", "H: x")
	p.want("/:id/a*/?q=x", "404", "H: ~.")
	p.want("/:id/a*/more?q=*", "404", "H: ~.")
}

func TestAnInvalidRuleRefusesItsOwnRequestsOnly(t *testing.T) {
	for why, rule := range map[string]string{
		"Content-Length":     "filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: Content-Length, value: '1'}]}}]",
		"not one of":         "filters: [{type: ExtensionRef, extensionRef: {group: other.io, kind: Auth, name: a}}]",
		"ExternalAuth":       "filters: [{type: ExternalAuth}]",
		"sessionPersistence": "sessionPersistence: {}",
		"count":              "retry: {attempts: 1000}",
	} {
		c := newCluster(t)
		c.service("app")
		bad := "{matches: [{path: {value: /bad}}], " + rule + ", " + to("app") + "}"
		c.route("mixed", bad+", {"+to("app")+"}")
		c.route("alone", bad)
		c.wantStatus("HTTPRoute mixed", "Accepted=True", "PartiallyInvalid=True/UnsupportedValue Dropped Rule", why)
		c.wantStatus("HTTPRoute alone", "Accepted=False/UnsupportedValue", why)
		p := c.serve(web)
		p.want("/bad/x", "500")
		p.want("/good", "app /good")
	}
}

func TestAnInvalidMatchIsLeftOut(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.route("r", "{matches: [{path: {type: RegularExpression, value: '/(?!x)'}}, {path: {value: /fine}}], "+to("app")+"}")
	c.wantStatus("HTTPRoute r", "UnsupportedValue")
	c.serve(web).want("/fine", "app /fine")
}

func TestABackendInAnotherNamespaceNeedsAGrant(t *testing.T) {
	c := newCluster(t)
	c.service("other/app")
	c.route("r", "{backendRefs: [{name: app, namespace: other, port: 80}]}")
	c.wantStatus("HTTPRoute r", "Accepted=True", "ResolvedRefs=False/RefNotPermitted")
	c.serve(web).want("/", "500")
	c.set("ReferenceGrant other/g", "spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: default}], to: [{group: '', kind: Service}]}")
	c.serve(web).want("/", "other/app /")
}

func TestBackendsThatCannotBeReachedSafelyAreInvalid(t *testing.T) {
	for why, service := range map[string]string{
		"ExternalName":     "{type: ExternalName, externalName: localhost, ports: [{port: 80}]}",
		"BackendTLSPolicy": "{ports: [{port: 80, appProtocol: https}]}",
		"no TCP port 80":   "{ports: [{port: 80, protocol: UDP}]}",
	} {
		c := newCluster(t)
		c.set("Service app", "spec: %s", service)
		c.route("r", "{"+to("app")+"}")
		c.wantStatus("HTTPRoute r", "ResolvedRefs=False", why)
		c.serve(web).want("/", "500")
	}
}

func TestABrokenTLSPolicyNeverMeansPlainText(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.route("r", "{"+to("app")+"}")
	c.set("BackendTLSPolicy p", "spec: {targetRefs: [{group: '', kind: Service, name: app}], validation: {hostname: app, caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}}")
	c.set("ConfigMap ca", "data: {ca.crt: nonsense}")
	c.wantStatus("BackendTLSPolicy p", "Accepted=False/NoValidCACertificate", "ca.crt is not PEM")
	c.serve(web).want("/", "500")
}

func TestRedirectsKeepTheListenersPortAndTheQuery(t *testing.T) {
	c := newCluster(t)
	c.set("Gateway web", "spec: {gatewayClassName: plateau, listeners: [{name: a, protocol: HTTP, port: 80}, {name: b, protocol: HTTP, port: 8080}]}")
	c.route("r", `{filters: [{type: RequestRedirect, requestRedirect: {hostname: new.com}}]},
		{matches: [{path: {value: /old}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https, path: {type: ReplacePrefixMatch, replacePrefixMatch: ""}}}]},
		{matches: [{path: {value: /all}}], filters: [{type: RequestRedirect, requestRedirect: {path: {type: ReplaceFullPath, replaceFullPath: /home/}}}]}`)
	p := c.serve(web)
	p.want("/x/?q", "302 http://new.com/x/?q")
	p.want("http://example.com:8080/x", "302 http://new.com:8080/x")
	p.want("http://example.com:8080/old/x?q", "302 https://example.com/x?q")
	p.want("/all/x", "302 http://example.com/home/")
}

func TestGRPCRoutesMatchByServiceAndMethod(t *testing.T) {
	c := newCluster(t)
	c.set("GRPCRoute g", `spec: {parentRefs: [{name: web}], rules: [
		{matches: [{method: {method: Get}}], filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: Rule, value: method}]}}]},
		{matches: [{method: {service: a.B}}], filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: Rule, value: service}]}}]}]}`)
	p := c.serve(web)
	for path, want := range map[string]string{"/a.B/Get": "503 service", "/a.C/Get": "503 method", "/a.C/Put": "404 "} {
		if response, _ := p.get(path); fmt.Sprint(response.StatusCode, " ", response.Header.Get("Rule")) != want {
			t.Errorf("%s got %s by rule %q, want %s", path, response.Status, response.Header.Get("Rule"), want)
		}
	}
}

func TestRoutesToOneServiceShareItsReadyEndpoints(t *testing.T) {
	c := newCluster(t)
	c.set("Service app", "spec: {ipFamilies: [IPv4, IPv6], ports: [{name: http, port: 80}]}")
	c.route("a", "{"+to("app")+"}")
	c.route("b", "{matches: [{method: PUT}], retry: {attempts: 1}, "+to("app")+"}")
	slice := func(name, family, endpoints string) {
		c.set("EndpointSlice "+name, "{metadata: {labels: {kubernetes.io/service-name: app}}, addressType: %s, ports: [{name: http, port: 8080}], endpoints: [%s]}", family, endpoints)
	}
	want := func(urls ...string) {
		t.Helper()
		var servers []spec.Server
		for _, url := range urls {
			servers = append(servers, spec.Server{URL: url})
		}
		if got := c.translate().Planes[web].Config.Assemble(nil).Spec.Upstreams; len(got) != 1 || !reflect.DeepEqual(got[0].Servers, servers) {
			t.Errorf("got %+v, want one upstream with %v", got, urls)
		}
	}
	const leaving, starting = "{addresses: [10.0.0.1], conditions: {ready: false, serving: true, terminating: true}}", "{addresses: [10.0.0.2], conditions: {ready: false, serving: false}}"
	slice("one", "IPv4", starting)
	want()
	slice("one", "IPv4", leaving+","+starting)
	want("http://10.0.0.1:8080")
	slice("six", "IPv6", "{addresses: ['fd00::3']}")
	want("http://[fd00::3]:8080")
	slice("two", "IPv4", "{addresses: [10.0.0.3]}, {addresses: [010.0.0.4]}")
	slice("three", "IPv4", "{addresses: [10.0.0.3]}")
	want("http://10.0.0.3:8080")
}
