package gateway_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// asks reports whether a request makes the gateway ask the service.
func (gw *rig) asks(service *origin, line string, fields ...string) bool {
	before := service.Requests.Load()
	gw.StatusOf(line, fields...)
	return service.Requests.Load() > before
}

func TestACachedDecisionIsForExactlyWhatTheServiceWasSent(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	s := withService(service, "cache: 1h, send_headers: X-Tenant")
	s.Listener, s.Top = "trusted_proxies: 127.0.0.1", s.Top+", request_id: true"
	gw := plain.start(t, s)
	gw.Forwarded("GET /", asAda, "X-Tenant: a", "X-Other: 1", "User-Agent: test")
	want(t, "fields sent", fmt.Sprint(slices.Sorted(maps.Keys(service.Received().Header))),
		"[Cookie X-Forwarded-For X-Forwarded-Host X-Forwarded-Method X-Forwarded-Proto X-Forwarded-Uri X-Tenant]")
	wantField(t, gw.Forwarded("GET /", asAda, "X-Tenant: a", "X-Other: 2", "X-User: root").Header, "X-User", "ada")
	want(t, "questions", service.Requests.Load(), 1)

	for _, other := range [][]string{
		{"POST /", asAda}, {"GET /a", asAda}, {"GET /?a", asAda}, {"GET /", asBob}, {"GET /", asAda, "Cookie: a=b"},
		{"GET /", asAda, "Host: other.test"}, {"GET /", asAda, "Authorization: Bearer a"}, {"GET /", asAda, "X-Tenant: b"},
		{"GET /", asAda, "X-Forwarded-For: 192.0.2.1"}, {"GET /", asAda, "X-Forwarded-Proto: https"},
	} {
		fields := append(other[1:], "X-Tenant: a")
		want(t, fmt.Sprint("asks about ", other), gw.asks(service, other[0], fields...), true)
		want(t, fmt.Sprint("asks again about ", other), gw.asks(service, other[0], fields...), false)
	}
	gw.WantMetric(11, "plateau_auth_cache_hits_total", `auth="sso"`)
}

func TestWhatIsTakenOutOfTheKeyIsNotSent(t *testing.T) {
	service := startOrigin(t, h1, sessions)
	gw := plain.start(t, withService(service, "cache: {ttl: 1h, ignore: [method, target, address]}"))
	gw.Forwarded("GET /a", asAda)
	want(t, "fields sent", fmt.Sprint(slices.Sorted(maps.Keys(service.Received().Header))), "[Cookie X-Forwarded-Host X-Forwarded-Proto]")
	want(t, "asks about another target", gw.asks(service, "DELETE /b", asAda), false)
	want(t, "asks about another user", gw.asks(service, "GET /a", asBob), true)
}

func TestWhichAnswersAreCached(t *testing.T) {
	service := startOrigin(t, h1, func(w http.ResponseWriter, r *http.Request) {
		var status int
		text, field, _ := strings.Cut(r.Header.Get("X-Answer"), " ")
		_, _ = fmt.Sscan(text, &status)
		if name, value, ok := strings.Cut(field, ": "); ok {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
	})
	gw := plain.start(t, withService(service, "cache: {ttl: 1h, refusals: 1h}, send_headers: X-Answer"))
	for answer, cached := range map[string]bool{
		"200": true, "204 Cache-Control: private, max-age=600": true, "200 Set-Cookie: session=new": true, "401": true, "403": true,
		"200 Cache-Control: No-Store": false, "200 Cache-Control: no-cache": false, "200 Cache-Control: max-age=0": false,
		"200 Set-Cookie: guest=7": false, "401 Set-Cookie: session=": false, "401 Location: /login?state=7": false,
		"403 Cache-Control: no-store": false, "302": false, "429": false, "500": false,
	} {
		gw.StatusOf("GET /", asAda, "X-Answer: "+answer)
		want(t, "caches "+answer, !gw.asks(service, "GET /", asAda, "X-Answer: "+answer), cached)
	}

	check(t, gw.Reload(gw.Config(withService(service, "cache: 1h, send_headers: X-Answer"))))
	gw.StatusOf("GET /", "X-Answer: 401")
	want(t, "asks again about a refusal by default", gw.asks(service, "GET /", "X-Answer: 401"), true)
}

func TestARefreshedCookieReachesOnlyTheRequestThatCausedIt(t *testing.T) {
	var issued atomic.Int64
	gate := make(chan struct{})
	service := startOrigin(t, h1, after(gate, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", fmt.Sprint("session=fresh", issued.Add(1)))
		sessions(w, r)
	}))
	s := withService(service, "cache: 1h, timeout: 1h")
	s.Route += ", cache: true"
	s.Origin = func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Cache-Control", "public, max-age=600") }
	gw := plain.start(t, s)

	first := gw.Start(gw.Request("GET /", nil, asAda))
	service.Received()
	others := []*call{gw.Start(gw.Request("GET /", nil, asAda)), gw.Start(gw.Request("GET /", nil, asAda))}
	gw.WantMetric(3, "plateau_requests_in_flight")
	close(gate)
	r := first.Reply()
	wantField(t, r.Header, "Set-Cookie", "session=fresh1")
	wantField(t, r.Header, "Cache-Control", "public, max-age=600", "private")
	for _, r := range []reply{others[0].Reply(), others[1].Reply(), gw.Call("GET /", asAda)} {
		want(t, "status", r.StatusCode, 200)
		wantField(t, r.Header, "Set-Cookie")
	}
	want(t, "questions", service.Requests.Load(), 1)
}

func TestTheResponseCacheKeepsUsersOfAServiceApart(t *testing.T) {
	s := withService(startOrigin(t, h1, sessions), "cache: 1h")
	s.Route += ", cache: true"
	s.Origin = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		w.Write([]byte(r.Header.Get("X-User")))
	}
	gw := plain.start(t, s)
	gw.WantOK(gw.Call("GET /", asAda), "ada")
	gw.WantOK(gw.Call("GET /", asBob), "bob")
}

func TestDecisionsOutliveOnlyTheReloadsThatLeaveTheirAuthAlone(t *testing.T) {
	service, other := startOrigin(t, h1, sessions), startOrigin(t, h1, sessions)
	s := withService(service, "cache: 1h")
	gw := plain.start(t, s)
	gw.Forwarded("GET /", asAda)
	s.Route += ", max_body: 1MiB"
	check(t, gw.Reload(gw.Config(s)))
	want(t, "asks after a change to a route", gw.asks(service, "GET /", asAda), false)
	check(t, gw.Reload(gw.Config(withService(service, "cache: 1h, subject: X-Groups"))))
	want(t, "asks after a change to the auth", gw.asks(service, "GET /", asAda), true)
	check(t, gw.Reload(gw.Config(withService(other, "cache: 1h, subject: X-Groups"))))
	want(t, "asks another service", gw.asks(other, "GET /", asAda), true)
}

func TestKnownCredentialsOfEveryKindAllocateNothing(t *testing.T) {
	service := startReplying(t, h1, message("HTTP/1.1 200 OK", "X-User: ada", "Content-Length: 0"))
	for kind, request := range map[string]string{
		"sso":     get("/orders/7?full", asAda),
		"staff":   get("/", basicAuth("ada", "lovelace")),
		"clients": get("/?key="+billingKey, "Accept: */*"),
	} {
		t.Run(kind, func(t *testing.T) {
			gw := startBare(t, startScripted(t, h1, replyAfterEach("\r\n\r\n", okReply)))
			check(t, gw.Reload(parseConfig(t, fmt.Sprintf(`{listeners: {name: main, address: "127.0.0.1:0"}, admin: {address: "127.0.0.1:0"},
				upstreams: {origin: %q}, routes: {path: /, upstream: origin, auth: %s, require: {claim: sub, any: [ada, billing]}}, auth: %s}`,
				gw.Gateway.Config().Upstreams[0].Servers[0].URL, kind,
				mapping(forwardAuth(&origin{URL: service}, "cache: 1h"), staffAuth(t), keysAuth(t, "query: key"))))))
			conn, raw, buffer, end := gw.Dial().Conn, []byte(request), make([]byte, 4096), []byte(okReply[len(okReply)-7:])
			wantNoAllocations(t, func() {
				_, err := conn.Write(raw)
				check(t, err)
				check(t, readThrough(conn, buffer, end))
			})
		})
	}
}
