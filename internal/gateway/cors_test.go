package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/jwttest"
)

const (
	appOrigin   = "https://app.example.com"
	allowOrigin = "Access-Control-Allow-Origin"
)

func (gw *rig) Preflight(path, origin, method string, fields ...string) reply {
	gw.t.Helper()
	return gw.Call("OPTIONS "+path, append(fields, "Origin: "+origin, "Access-Control-Request-Method: "+method)...)
}

func TestAPreflightNeedsNoToken(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		s := withSecret()
		s.Route += `, methods: [GET, PUT], cors: {origins: "HTTPS://App.example.com:443/", credentials: true}`
		gw := p.start(t, s)
		r := gw.Preflight("/", appOrigin, "PUT", "Access-Control-Request-Headers: authorization,x-tenant")
		want(t, "status", r.StatusCode, 204)
		want(t, "route", gw.WantCause("ok").Route, "all")
		wantField(t, r.Header, allowOrigin, appOrigin)
		wantField(t, r.Header, "Access-Control-Allow-Credentials", "true")
		wantField(t, r.Header, "Access-Control-Allow-Methods", "PUT")
		wantField(t, r.Header, "Access-Control-Allow-Headers", "authorization,x-tenant")
		wantField(t, r.Header, "Access-Control-Max-Age", "600")
		gw.WantRefusal(gw.Preflight("/", appOrigin, "DELETE"), 405, "method_not_allowed")
		want(t, "requests at the origin", gw.Origin.Requests.Load(), 0)
	})
}

func TestOnlyAPreflightOnARouteWithCORSPassesAuth(t *testing.T) {
	s := withSecret()
	s.Routes = []string{`{path: /, upstream: origin, auth: users, cors: "*"}`, "{path: /own, upstream: origin, auth: users}", "{path: /open, upstream: origin}"}
	gw := plain.start(t, s)
	gw.WantRefusal(gw.Call("OPTIONS /", "Origin: "+appOrigin), 401, "unauthenticated")
	gw.WantRefusal(gw.Call("GET /", "Origin: "+appOrigin, "Access-Control-Request-Method: GET"), 401, "unauthenticated")
	gw.WantRefusal(gw.Preflight("/own", appOrigin, "GET"), 401, "unauthenticated")
	gw.WantOK(gw.Preflight("/open", appOrigin, "GET"), "")
	want(t, "method at the origin", gw.Origin.Received().Method, "OPTIONS")
}

func TestPreflightsThatAreNotAllowed(t *testing.T) {
	gw := plain.start(t, setup{Route: `cors: {origins: ["https://*.example.com", "http://localhost:3000"], methods: [GET], headers: [X-Tenant]}`})
	for _, origin := range []string{appOrigin, "https://a.b.example.com", "http://localhost:3000"} {
		wantField(t, gw.Preflight("/", origin, "GET", "Access-Control-Request-Headers: x-tenant").Header, allowOrigin, origin)
		gw.WantCause("ok")
	}
	refused := func(r reply, why string) {
		t.Helper()
		gw.WantRefusal(r, 403, "cors_denied")
		wantField(t, r.Header, allowOrigin)
		want(t, "names the "+why, strings.Contains(r.Text, why), true)
	}
	for _, origin := range []string{
		"null", "https://example.com", "https://notexample.com", "http://app.example.com", "https://app.example.com:8443",
		"https://app.example.com.other.test", "https://other.test/.example.com", "http://localhost",
	} {
		refused(gw.Preflight("/", origin, "GET"), "the origin")
	}
	refused(gw.Preflight("/", appOrigin, "PUT"), "method")
	refused(gw.Preflight("/", appOrigin, "GET", "Access-Control-Request-Headers: x-tenant, x-other"), "headers")
}

func TestRepliesCarryTheRoutesCORSHeadersAndNotTheServers(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{
			Route: "cors: {origins: " + appOrigin + ", expose: X-Total}",
			Origin: func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set(allowOrigin, "*")
				w.Header().Set("Access-Control-Allow-Credentials", "true")
				w.Header().Set("Vary", "Accept")
				echo(w, r)
			},
		})
		body := strings.Repeat("a", 100_000) // outgrows the buffer that the request's head is in
		r := gw.Do(gw.Request("POST /", unsized(body), "Origin: "+appOrigin))
		gw.WantOK(r, body)
		wantField(t, r.Header, allowOrigin, appOrigin)
		wantField(t, r.Header, "Access-Control-Allow-Credentials")
		wantField(t, r.Header, "Access-Control-Expose-Headers", "X-Total, WWW-Authenticate, Retry-After, RateLimit, RateLimit-Policy")
		for _, fields := range [][]string{nil, {"Origin: https://other.test"}} {
			r = gw.Call("GET /", fields...)
			wantField(t, r.Header, allowOrigin)
			wantField(t, r.Header, "Vary", "Accept", "Origin")
		}
	})
}

func TestABrowserCanReadTheGatewaysRefusals(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		s := withSecret()
		s.Top = strings.Replace(s.Top, "{users:", "{keyless: "+authOf("jwks_url: "+refusingServer(t, h1))+", users:", 1) + ", limits: {once: 1/h}, defaults: {cors: " + appOrigin + "}"
		s.Routes = []string{
			"{path: /401, upstream: origin, auth: users}",
			"{path: /429, upstream: origin, limits: once}",
			"{path: /503, upstream: origin, auth: keyless}",
		}
		gw := p.start(t, s)
		token := jwttest.NewSigner("EdDSA", "").Token(nil)
		want(t, "a preflight", gw.Preflight("/429", appOrigin, "GET").StatusCode, 204)
		want(t, "the one request of the limit", gw.Call("GET /429").StatusCode, 200)
		for _, status := range []int{401, 429, 503} {
			r := gw.Call(fmt.Sprint("GET /", status), bearer(token), "Origin: "+appOrigin)
			wantProblem(t, r, status)
			wantField(t, r.Header, allowOrigin, appOrigin)
		}
	})
}

func TestAPreflightCanBeAnsweredWithTheWholeLists(t *testing.T) {
	gw := plain.start(t, setup{Route: `cors: {origins: "https://*", methods: [PUT, DELETE], headers: [X-A, X-B], expose: ["*"], list_all: true}`})
	for _, method := range []string{"PUT", "POST"} {
		r := gw.Preflight("/", "https://any.test:8443", method, "Access-Control-Request-Headers: x-a")
		wantField(t, r.Header, allowOrigin, "https://any.test:8443")
		wantField(t, r.Header, "Access-Control-Allow-Methods", "PUT, DELETE")
		wantField(t, r.Header, "Access-Control-Allow-Headers", "X-A, X-B")
		wantField(t, r.Header, "Access-Control-Expose-Headers", "*")
	}
	want(t, "another method", gw.Preflight("/", appOrigin, "PATCH").StatusCode, 403)
	want(t, "another scheme", gw.Preflight("/", "http://any.test", "PUT").StatusCode, 403)
}
