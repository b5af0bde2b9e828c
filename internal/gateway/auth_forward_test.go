package gateway_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"example.com/plateau/internal/testkit/wait"
)

// sessions is an auth service for which the cookie "session" is a user's name.
func sessions(w http.ResponseWriter, r *http.Request) {
	session, err := r.Cookie("session")
	if err != nil {
		w.Header().Set("WWW-Authenticate", `Cookie realm="sso"`)
		http.Error(w, "sign in", http.StatusUnauthorized)
		return
	}
	w.Header().Set("X-User", session.Value)
	w.Header().Set("X-Groups", "staff, not admin")
}

const asAda, asBob = "Cookie: session=ada", "Cookie: session=bob"

func forwardAuth(service *origin, settings ...string) string {
	return "sso: {forward: " + mapping(append(settings, fmt.Sprintf("url: %q, copy_headers: [X-User, X-Role]", service.URL+"/check"))...) + "}"
}

// withService is a setup whose route has the forward auth "sso".
func withService(service *origin, settings ...string) setup {
	return setup{Top: "auth: {" + forwardAuth(service, settings...) + "}", Route: "auth: sso"}
}

// StatusOf makes a request, and takes its entry from the access log.
func (gw *rig) StatusOf(line string, fields ...string) int {
	gw.t.Helper()
	defer gw.Logged()
	return gw.Call(line, fields...).StatusCode
}

func TestAnAuthServiceDecidesOnEachRequest(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		service := startOrigin(t, h1, sessions)
		gw := p.start(t, withService(service))
		gw.WantOK(gw.Do(gw.Request("POST /a%2Fb?c=d", strings.NewReader("order"), asAda, "X-Other: 1", "If-None-Match: x",
			"X-User: root", "X_User: root", "X-Role: admin", "X-Forwarded-Uri: /public", "X-Original-URL: /public")), "order")

		asked := service.Received()
		want(t, "question", asked.Method+" "+asked.Host+asked.RequestURI, "GET "+service.Addr+"/check")
		want(t, "body", asked.ContentLength, 0)
		for name, value := range map[string]string{
			"X-Forwarded-Method": "POST", "X-Forwarded-Host": "gateway.test", "X-Forwarded-Uri": "/a%2Fb?c=d",
			"X-Forwarded-Proto": gw.scheme(), "X-Forwarded-For": "127.0.0.1", "Cookie": "session=ada", "X-Other": "1",
		} {
			wantField(t, asked.Header, name, value)
		}
		for _, name := range []string{"X-User", "X_User", "X-Original-URL", "If-None-Match"} {
			wantField(t, asked.Header, name)
		}
		got := gw.Origin.Received().Header
		wantField(t, got, "X-User", "ada")
		for _, name := range []string{"X_User", "X-Role", "X-Groups"} {
			wantField(t, got, name)
		}

		r := gw.Call("GET /")
		want(t, "refusal", fmt.Sprint(r.StatusCode, " ", r.Text), "401 sign in\n")
		wantField(t, r.Header, "WWW-Authenticate", `Cookie realm="sso"`)
		want(t, "logged status", gw.WantCause("unauthenticated").Status, 401)
		want(t, "requests upstream", gw.Origin.Requests.Load(), 1)
		want(t, "connections to the service", service.Connections.Load(), 1)
	})
}

func TestAnAuthServiceIsReachedByEveryProtocol(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		service, tls := startOrigin(t, p.back, sessions), ""
		if p.back.isTLS() {
			tls = fmt.Sprintf("tls: {ca: %q}", certificates(t).ca.File)
			want(t, "status without the CA", plain.start(t, withService(service)).StatusOf("GET /", asAda), 503)
		}
		gw := plain.start(t, withService(service, tls))
		wantField(t, gw.Forwarded("GET /", asAda).Header, "X-User", "ada")
		want(t, "status", gw.StatusOf("GET /"), 401)
	})
}

func TestAnAuthServiceMayBeAnUpstreamWithADeadServer(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	gw := plain.start(t, setup{
		Upstreams: fmt.Sprintf("sso: {servers: [%q, %q], balance: round_robin}", refusingServer(t, h1), service.URL),
		Top: `auth: {sso: {forward: {upstream: sso, url: "/v?to={request.target}", method: POST, host: "{request.host}",
			set_headers: {X-Original-Method: "{request.method}", X-Other: ""}}}}`,
		Route: "auth: sso",
	})
	for range 3 {
		gw.Forwarded("GET /a?b&c", asAda, "X-Other: 1")
		asked := service.Received()
		want(t, "question", asked.Method+" "+asked.Host+asked.RequestURI, "POST gateway.test/v?to=/a%3Fb%26c")
		wantField(t, asked.Header, "X-Original-Method", "GET")
		wantField(t, asked.Header, "X-Other")
	}
}

func TestAServicesRefusalReachesTheClientAsItIs(t *testing.T) {
	service := startOrigin(t, h1, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"state=1", "old=; Max-Age=0"}
		w.Header().Set("Location", "/login?state=1")
		var status, size int
		_, _ = fmt.Sscanf(r.Header.Get("X-Forwarded-Uri"), "/%d/%d", &status, &size)
		w.WriteHeader(status)
		w.Write([]byte(strings.Repeat("x", size)))
	})
	gw := plain.start(t, withService(service))
	for _, c := range []struct {
		line, cause  string
		status, size int
	}{
		{"GET /302/5", "unauthenticated", 302, 5}, {"HEAD /401/5", "unauthenticated", 401, 0}, {"GET /403/90000", "forbidden", 403, 90000},
		{"GET /400/0", "forbidden", 400, 0}, {"GET /429/300000", "forbidden", 429, 0},
	} {
		r := gw.Call(c.line)
		want(t, c.line, fmt.Sprint(r.StatusCode, len(r.Text), gw.WantCause(c.cause).Status), fmt.Sprint(c.status, c.size, c.status))
		wantField(t, r.Header, "Set-Cookie", "state=1", "old=; Max-Age=0")
		wantField(t, r.Header, "Location", "/login?state=1")
	}
	want(t, "requests upstream", gw.Origin.Requests.Load(), 0)
}

func TestGRPCLearnsThatAServiceRefused(t *testing.T) {
	gw := pairing{h2c, h2c}.startGRPC(t, withService(startOrigin(t, h1, sessions)))
	_, err := gw.UnaryCall(gw.ctx, &pb.SimpleRequest{Payload: payload("x")})
	wantStatus(t, err, codes.Unauthenticated, "the auth service has refused the request")
}

func TestAServiceThatGivesNoDecisionAdmitsNobody(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"silent": hold, "hangs up": abort,
		"fails":      func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "at 127.0.0.1", http.StatusBadGateway) },
		"breaks off": func(w http.ResponseWriter, r *http.Request) { flush(w, "o"); abort(w, r) },
	} {
		t.Run(name, func(t *testing.T) {
			s := withService(startOrigin(t, h1, handler), "timeout: 100ms, cache: 1h")
			s.Route += ", auth_mode: optional"
			gw := plain.start(t, s)
			gw.WantRefusal(gw.Call("GET /", asAda), 503, "auth_unavailable")
			gw.WantRefusal(gw.Call("GET /", asAda), 503, "auth_unavailable")
			gw.WantLog("an auth service gave no decision")
			gw.WantMetric(2, "plateau_auth_checks_total", `auth="sso"`, `result="error"`)
			want(t, "requests upstream", gw.Origin.Requests.Load(), 0)
		})
	}
}

func TestAConnectionThatTheServiceHasDroppedCostsNoRequest(t *testing.T) {
	server := startScripted(t, h1, func(w *wire) {
		buffer, end := make([]byte, 4096), []byte("\r\n\r\n")
		if readThrough(w.Conn, buffer, end) == nil {
			_, _ = w.Write([]byte(okReply))      // the next read fails too
			_ = readThrough(w.Conn, buffer, end) // the next question goes unanswered
		}
		w.Close()
	})
	gw := plain.start(t, withService(&origin{URL: server}))
	for range 3 {
		gw.Forwarded("GET /")
	}
}

func TestAServiceIsNotAskedAboutWhatAServerCouldReadOtherwise(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	gw := plain.start(t, withService(service))
	gw.WantRefusal(gw.Call("GET /public/../admin", asAda), 400, "ambiguous_path")
	gw.WantRefusal(gw.Call("GET /public/%2e%2e/admin", asAda), 400, "ambiguous_path")
	gw.WantRefusal(gw.Call("GET /", asAda, "Authorization: Bearer a", "Authorization: Bearer b"), 400, "bad_request")
	want(t, "questions", service.Requests.Load(), 0)
	gw.Forwarded("GET /a..b?to=../c", asAda)
}

func TestOnlyABrowserIsSentToSignIn(t *testing.T) {
	service := startOrigin(t, h1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "state=1")
		w.Header()["Location"] = r.Header["X-Portal"]
		sessions(w, r)
	})
	const page, target = "Accept: text/html,*/*", `//evil.test/a%20b;c?d=e&rd=//evil.test+%23`
	gw := plain.start(t, withService(service, `sign_in: "https://sso.test/start?app=1"`))
	r := gw.Call("GET "+target, page, "Host: app.test:8080")
	want(t, "status", r.StatusCode, 302)
	wantField(t, r.Header, "Set-Cookie", "state=1")
	to, err := url.Parse(r.Header.Get("Location"))
	check(t, err)
	want(t, "sign-in page", to.Host+to.Path, "sso.test/start")
	want(t, "its query", fmt.Sprint(to.Query()), "map[app:[1] rd:[http://app.test:8080"+target+"]]")
	want(t, "a form's status", gw.Call("POST /", "Sec-Fetch-Mode: navigate").StatusCode, 302)
	for _, fields := range [][]string{{}, {"Accept: */*"}, {page, "Sec-Fetch-Mode: cors"}, {page, "X-Requested-With: XMLHttpRequest"}} {
		want(t, fmt.Sprint("status with ", fields), gw.Call("GET /", fields...).StatusCode, 401)
	}

	check(t, gw.Reload(gw.Config(withService(service, `sign_in: "{response.header.Location}"`))))
	wantField(t, gw.Call("GET /", page, "X-Portal: https://sso.test/?rd=a%2Fb").Header, "Location", "https://sso.test/?rd=a%2Fb")
	want(t, "status with no Location", gw.Call("GET /", page).StatusCode, 401)
}

func TestAServicesHeadersAreClaims(t *testing.T) {
	s := withService(startOrigin(t, h1, sessions))
	s.Top += `, limits: {each: {rate: 2/h, by: "claim:sub"}}`
	s.Routes = []string{
		`{path: /, upstream: origin, auth: sso, limits: each, require: {claim: x-groups, all: staff},
			request_headers: {set: {X-Who: "{claim.sub} of {claim.X-Groups}"}}}`,
		`{path: /admin/, upstream: origin, auth: sso, require: {claim: X-Groups, any: admin}}`,
		`{path: /ada/, respond: {body: "{header.X-User}{header.X-Role}"}, auth: sso, require: {claim: sub, any: ada}}`,
		`{path: /open/, upstream: origin}`,
	}
	gw := plain.start(t, s)
	wantField(t, gw.Forwarded("GET /", asAda).Header, "X-Who", "ada of staff, not admin")
	gw.Forwarded("GET /", asAda)
	gw.WantRefusal(gw.Call("GET /", asAda), 429, "rate_limited")
	gw.Forwarded("GET /", asBob)
	gw.WantRefusal(gw.Call("GET /admin/", asAda), 403, "forbidden")
	gw.WantOK(gw.Call("GET /ada/", asAda, "X-User: root", "X-Role: admin"), "ada")
	gw.WantRefusal(gw.Call("GET /ada/", "Cookie: session=bob,ada"), 403, "forbidden")
	wantField(t, gw.Forwarded("GET /open/", "x.user: root").Header, "x.user")
}

func TestAClientThatLeavesEndsTheQuestion(t *testing.T) {
	service := startOrigin(t, h1, hold)
	gw := plain.start(t, withService(service, "timeout: 1h"))
	c := gw.Start(gw.Request("GET /", nil))
	asked := service.Received()
	c.Abort()
	gw.WantCause("client_gone")
	wait.Receive(t, asked.Context().Done(), "the end of the question")
	want(t, "refusals", gw.Metric("plateau_auth_refusals_total"), 0)
}
