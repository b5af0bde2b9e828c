package translate_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// ingress sets one with annotations like "name=value", and more of its spec.
func (c *cluster) ingress(name, spec string, annotations ...string) {
	c.Helper()
	for i, annotation := range annotations {
		name, value, _ := strings.Cut(annotation, "=")
		annotations[i] = fmt.Sprintf("nginx.ingress.kubernetes.io/%s: %q", name, value)
	}
	c.set("Ingress "+name, "{metadata: {annotations: {%s}}, spec: {ingressClassName: plateau, %s}}", strings.Join(annotations, ", "), spec)
}

func backend(service string) string { return "{service: {name: " + service + ", port: {name: http}}}" }

func rules(host, kind, path, service string) string {
	return fmt.Sprintf("rules: [{host: %q, http: {paths: [{pathType: %s, path: %q, backend: %s}]}}]", host, kind, path, backend(service))
}

func TestIngressPathsAndHosts(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"exact", "prefix", "start", "wild", "fallback"} {
		c.service(name)
	}
	c.ingress("prefix", rules("example.com", "Prefix", "/a/", "prefix"))
	c.ingress("exact", rules("example.com", "Exact", "/a", "exact"))
	c.ingress("start", rules("example.com", "ImplementationSpecific", "/b", "start"))
	c.ingress("wild", rules("*.wild.com", "Prefix", "/", "wild"))
	c.ingress("fallback", "defaultBackend: "+backend("fallback"))
	c.ingress("missing", rules("missing.com", "Prefix", "/", "missing"))
	p := c.serve(ingress)
	p.want("/a", "exact /a")
	p.want("/a/b", "prefix /a/b")
	p.want("/ab", "fallback /ab")
	p.want("/bc", "start /bc")
	p.want("http://x.wild.com/", "wild /")
	p.want("http://x.y.wild.com/", "fallback /")
	p.want("http://missing.com/", "503")
	c.wantStatus("Ingress missing", "BackendNotFound")
}

func TestAnIngressIsPlateausByFieldAnnotationOrDefault(t *testing.T) {
	c := newCluster(t)
	if c.translate().Planes[ingress].Resources != nil {
		t.Error("a class with no Ingress gets a load balancer")
	}
	c.set("Ingress annotated", "metadata: {annotations: {kubernetes.io/ingress.class: plateau}}")
	c.set("Ingress theirs", "spec: {ingressClassName: nginx}")
	c.set("Ingress none", "{}")
	want := func(name string, ours bool) {
		t.Helper()
		if got := c.translate().Statuses[key("Ingress "+name)] != nil; got != ours {
			t.Errorf("%s is Plateau's: %v", name, got)
		}
	}
	want("annotated", true)
	want("none", false)
	c.set("IngressClass /plateau", "{metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}, spec: {controller: example.com/plateau}}")
	want("none", true)
	want("theirs", false)
}

func TestAHostWithTLSIsRedirectedAndKeepsItsCertificate(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.certificate("first", "first")
	c.certificate("second", "example.com")
	c.ingress("main", "tls: [{hosts: [example.com], secretName: first}], "+rules("example.com", "Prefix", "/", "app"))
	c.ingress("later", "tls: [{hosts: [example.com, later.com], secretName: second}]")
	c.ingress("sibling", rules("example.com", "Prefix", "/sibling", "app"))
	c.ingress("plain", rules("example.com", "Prefix", "/plain", "app"), "ssl-redirect=false")
	c.ingress("solver", rules("example.com", "ImplementationSpecific", "/.well-known/acme-challenge/token", "app"))
	c.ingress("forced", rules("forced.com", "Prefix", "/", "app"), "force-ssl-redirect=true")
	c.ingress("broken", "tls: [{secretName: missing}], "+rules("broken.com", "Prefix", "/", "app"))
	p := c.serve(ingress)
	p.want("/x/?q", "308 https://example.com/x/?q")
	p.want("/sibling", "308 https://example.com/sibling")
	p.want("/plain", "app /plain")
	p.want("/.well-known/acme-challenge/token", "app /.well-known/acme-challenge/token")
	p.want("http://forced.com/", "308 https://forced.com/")
	p.want("http://broken.com/", "308 https://broken.com/")
	p.want("https://broken.com/", "app /")
	c.wantStatus("Ingress broken", "InvalidCertificate")
	if response, _ := p.get("https://example.com/"); response.TLS.PeerCertificates[0].DNSNames[0] != "first" {
		t.Error("a younger Ingress took the host's certificate")
	}
}

func TestRewriteTarget(t *testing.T) {
	for _, test := range []struct{ kind, path, target, request, want string }{
		{"ImplementationSpecific", "/api(/|$)(.*)", "/$2", "/API/a/b%20c?q", "app /a/b%20c?q"},
		{"ImplementationSpecific", "/api(/|$)(.*)", "/$2", "/api", "app /"},
		{"ImplementationSpecific", "/api(/|$)(.*)", "/$2", "/apis", "404"},
		{"Prefix", "/api/(.*)", "/v1/$1", "/api/x", "app /v1/x"},
		{"Prefix", "/api", "/", "/api/x", "app /"},
		{"Prefix", "/api", "/$1", "/api/x", "app /"},
		{"ImplementationSpecific", "/(.*)", "$1", "/x/y", "app /x/y"},
		{"ImplementationSpecific", `/u/(\d+)`, "/user?id=$1", "/u/7?q=1", "app /user?id=7&q=1"},
		{"ImplementationSpecific", "/(.*)", "https://new.com/$1", "/x", "302 https://new.com/x"},
		{"Prefix", "/", "/$unknown", "/", "500"},
	} {
		c := newCluster(t)
		c.service("app")
		c.ingress("i", rules("example.com", test.kind, test.path, "app"), "rewrite-target="+test.target)
		c.serve(ingress).want(test.request, test.want)
	}
}

func TestAnnotationsThatMayKeepClientsOutCloseTheIngress(t *testing.T) {
	for _, annotation := range []string{
		"auth-type=basic", "auth-tls-secret=a/b", "auth-response-headers=X-User", "configuration-snippet=deny all;", "server-snippet=",
		"auth-signin=https://login.com", "auth-url=", "auth-url=ftp://sso", "auth-url=http://sso/$cookie_x",
		"whitelist-source-range=10.0.0.0/33", "whitelist-source-range=all", "allowlist-source-range=,", "denylist-source-range=none",
		"backend-protocol=FCGI",
	} {
		t.Run(annotation, func(t *testing.T) {
			c := newCluster(t)
			c.service("app")
			c.ingress("open", rules("example.com", "Prefix", "/", "app"))
			c.ingress("closed", rules("example.com", "Prefix", "/admin", "app"), annotation)
			c.wantStatus("Ingress closed", "RouteClosed")
			p := c.serve(ingress)
			p.want("/admin/x", "500")
			p.want("/x", "app /x")
		})
	}
}

func TestAnUnsupportedAuthSaysWhatToUseAmongAnyNumberOfWarnings(t *testing.T) {
	c := newCluster(t)
	annotations := []string{"auth-url=http://sso/", "auth-response-headers=X-User"}
	for i := range 1000 {
		annotations = append(annotations, fmt.Sprintf("a%d=on", i))
	}
	c.ingress("i", rules("example.com", "Prefix", "/", "app"), annotations...)
	c.wantStatus("Ingress i", "RoutePolicy with auth.forward, and list the headers in its copyHeaders")
	if warnings := c.translate().Warnings(key("Ingress i")); len(warnings) > 100 {
		t.Errorf("one Ingress makes %d events", len(warnings))
	}
}

func TestAnIngressPastTheDataPlanesRateLimitsIsTold(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	for i := range 501 {
		c.ingress(fmt.Sprint("i", i), rules(fmt.Sprintf("app%d.example.com", i), "Prefix", "/", "app"), "limit-rps=1", "limit-rpm=1")
	}
	c.wantStatus("Ingress i500", "RouteClosed older objects have all the 1000 auths or rate limits")
	if warnings := c.translate().Warnings(key("Ingress i499")); warnings != nil {
		t.Errorf("an older one gets %v", warnings)
	}
}

func TestOtherAnnotationsGetAWarning(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.ingress("canary", rules("example.com", "Prefix", "/", "missing"), "canary=true")
	c.ingress("i", rules("example.com", "Prefix", "/", "app"), "proxy-buffering=on", "proxy-body-size=big", "affinity=ip")
	c.wantStatus("Ingress i", "proxy-buffering is not supported", `proxy-body-size has the invalid value "big"`, "affinity is not supported")
	c.wantStatus("Ingress canary", "gets no requests")
	c.serve(ingress).want("/", "app /")
}

func TestAnnotationsForAccess(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	sso := c.serviceWith("sso", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cookie") == "" || r.Header.Get("X-Original-Url") != "http://sso.com/a?b=1&c=2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	c.ingress("allowed", rules("allowed.com", "Prefix", "/", "app"), "whitelist-source-range=10.0.0.0/8, 127.0.0.1")
	c.ingress("unlisted", rules("unlisted.com", "Prefix", "/", "app"), "allowlist-source-range=10.0.0.0/8")
	c.ingress("denied", rules("denied.com", "Prefix", "/", "app"), "denylist-source-range=127.0.0.0/8")
	c.ingress("limited", rules("limited.com", "Prefix", "/", "app"), "limit-rpm=1", "limit-burst-multiplier=1")
	c.ingress("sso", rules("sso.com", "Prefix", "/", "app"), "auth-url="+sso+"/auth", "auth-signin=https://$host/oauth2/start")
	p := c.serve(ingress)
	p.want("http://allowed.com/", "app /")
	p.want("http://unlisted.com/", "403")
	p.want("http://denied.com/", "403")
	p.want("http://limited.com/", "app /")
	p.want("http://limited.com/", "429")
	p.want("http://sso.com/a?b=1&c=2", "app /a?b=1&c=2", "Cookie: session=1")
	response, _ := p.get("http://sso.com/a?b=1&c=2", "Accept: text/html")
	if to, err := url.Parse(response.Header.Get("Location")); err != nil || to.Host != "sso.com" || to.Query().Get("rd") != "http://sso.com/a?b=1&c=2" {
		t.Errorf("got %s to %v", response.Status, to)
	}
}

func TestAnnotationsForCORSAffinityAndLimits(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.ingress("i", rules("example.com", "Prefix", "/", "app"), "enable-cors=true", "cors-allow-origin=https://a.com, https://*.b.com",
		"affinity=cookie", "session-cookie-name=route", "session-cookie-max-age=60", "proxy-body-size=8m", "proxy-read-timeout=600", "proxy-connect-timeout=3")
	c.ingress("grpc", rules("grpc.com", "Prefix", "/", "app"), "backend-protocol=GRPC")
	p := c.serve(ingress)
	response, _ := p.get("OPTIONS /", "Origin: https://x.b.com", "Access-Control-Request-Method: PUT")
	if h := response.Header; h.Get("Access-Control-Allow-Origin") != "https://x.b.com" || h.Get("Access-Control-Allow-Credentials") != "true" {
		t.Errorf("the preflight got %v", h)
	}
	if response, _ = p.get("/"); len(response.Cookies()) != 1 || response.Cookies()[0].Name != "route" || response.Cookies()[0].MaxAge != 60 {
		t.Errorf("got the cookies %v", response.Cookies())
	}
	s := c.translate().Planes[ingress].Config.Assemble(nil).Spec
	if r := s.Routes[0]; r.MaxBody != 8<<20 || r.Timeouts.FirstByte != 10*time.Minute || s.Upstreams[0].Timeouts.Connect != 3*time.Second {
		t.Errorf("got max_body %d, %+v and %+v", r.MaxBody, r.Timeouts, s.Upstreams[0].Timeouts)
	}
	if url := s.Upstreams[1].Servers[0].URL; !strings.HasPrefix(url, "h2c://") {
		t.Errorf("gRPC goes to %s", url)
	}
}

func TestAnInvalidOriginOrCookieAttributeIsLeftOut(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.ingress("i", rules("example.com", "Prefix", "/", "app"), "enable-cors=true", "cors-allow-origin=b.com, https://a.com",
		"affinity=cookie", "session-cookie-name=route", "session-cookie-samesite=loose")
	c.ingress("none", rules("none.com", "Prefix", "/", "app"), "enable-cors=true", "cors-allow-origin=$http_origin")
	c.wantStatus("Ingress i", `cors-allow-origin has the invalid value "b.com"`, `samesite has the invalid value "loose"`)
	p := c.serve(ingress)
	if r, _ := p.get("/", "Origin: https://a.com"); r.Header.Get("Access-Control-Allow-Origin") != "https://a.com" || !strings.HasPrefix(r.Header.Get("Set-Cookie"), "route=") {
		t.Errorf("got %s with %v", r.Status, r.Header)
	}
	if r, _ := p.get("http://none.com/", "Origin: https://a.com"); r.StatusCode != http.StatusOK || r.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("got %s with %v", r.Status, r.Header)
	}
}

func TestAnExpressionThatRE2CannotReadClosesItsStart(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.ingress("open", rules("example.com", "Prefix", "/", "app"))
	c.ingress("public", rules("example.com", "Prefix", "/admin/public", "app"))
	c.ingress("guarded", rules("example.com", "ImplementationSpecific", "/admin/(?!public)", "app"), "use-regex=true", "whitelist-source-range=10.0.0.0/8")
	c.wantStatus("Ingress guarded", "RouteClosed the paths that start with example.com/admin/")
	c.ingress("optional", rules("example.com", "ImplementationSpecific", "/users?/(?!me)", "app"), "use-regex=true")
	p := c.serve(ingress)
	p.want("/user/7", "500")
	p.want("/admin/users", "500")
	p.want("/admin/public", "app /admin/public")
	p.want("/x", "app /x")
}

func TestOnlyARulesOwnHostStandsInAnAuthURL(t *testing.T) {
	c := newCluster(t)
	c.service("app")
	c.ingress("named", rules("example.com", "Prefix", "/", "app"), "auth-url=https://$host/oauth2/auth")
	c.ingress("any", rules("*.example.com", "Prefix", "/", "app"), "auth-url=https://$host/oauth2/auth")
	c.wantStatus("Ingress any", "RouteClosed")
	if auths := c.translate().Planes[ingress].Config.Assemble(nil).Spec.Auth; len(auths) != 1 || auths[0].Forward.URL != "https://example.com/oauth2/auth" {
		t.Errorf("got %+v", auths)
	}
}

func TestANameThatTheGatewayRefusesFailsAlone(t *testing.T) {
	for _, host := range []string{"a.123", "10.0.0.1"} {
		c := newCluster(t)
		c.service("app")
		c.certificate("key", "example.com")
		c.ingress("odd", "tls: [{hosts: ["+host+"], secretName: key}]")
		c.ingress("good", rules("example.com", "Prefix", "/", "app"))
		c.set("Gateway web", "spec: {gatewayClassName: plateau, listeners: [{name: good, protocol: HTTP, port: 80}, {name: odd, protocol: HTTP, port: 80, hostname: %s}]}", host)
		c.route("r", "{"+to("app")+"}")
		c.wantStatus("Ingress odd", "InvalidCertificate", host)
		c.wantStatus("Gateway web", "odd.Accepted=False", host)
		c.serve(ingress).want("/", "app /")
		c.serve(web).want("/", "app /")
	}
}
