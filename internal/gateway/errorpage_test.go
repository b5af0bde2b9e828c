package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/apptest"
)

// byQuery answers with the status and the headers in the query, and the path as its body.
func byQuery(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	for name, values := range r.URL.Query() {
		if name == "status" {
			status, _ = strconv.Atoi(values[0])
		} else {
			w.Header()[name] = values
		}
	}
	w.WriteHeader(status)
	fmt.Fprint(w, r.URL.Path)
}

func (gw *rig) WantReply(r reply, status int, text, cause string) entry {
	gw.t.Helper()
	want(gw.t, "reply", fmt.Sprint(r.StatusCode, " ", r.Text), fmt.Sprint(status, " ", text))
	e := gw.WantCause(cause)
	want(gw.t, "logged status", e.Status, status)
	return e
}

func TestAnErrorPageComesFromARoute(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		pages := newFolder(t, "404.html", "502.html", "413.html")
		gw := p.start(t, setup{Servers: []string{refusingServer(t, h1)}, Top: `defaults: {error_pages: {400-599: "/errors/{response.status}.html"}}`, Routes: []string{
			`{name: app, path: /app, upstream: origin, retries: 0, max_body: 5}`,
			`{path: /gone, respond: {status: 404}}`, `{path: /own, respond: {status: 404, body: own}}`, `{path: /closed, respond: {status: 403}}`,
			mapping("path: /errors/, internal: true, strip_prefix: true, response_headers: {for_status: {status: 502, set: {X-Page: down}}}, files: " + pages.path),
		}})
		r := gw.Do(gw.Request("POST /app?q", strings.NewReader("body"), "Range: bytes=0-1", "If-None-Match: *"))
		want(t, "route", gw.WantReply(r, 502, "502.html", "upstream_unreachable").Route, "app")
		wantField(t, r.Header, "Content-Type", "text/html; charset=utf-8")
		wantField(t, r.Header, "X-Page", "down")
		wantField(t, r.Header, "ETag")
		gw.WantReply(gw.Call("HEAD /nowhere"), 404, "", "no_route")
		gw.WantReply(gw.Call("GET /errors/502.html"), 404, "404.html", "no_route")
		gw.WantReply(gw.Call("GET /gone"), 404, "404.html", "ok")
		gw.WantReply(gw.Call("GET /own"), 404, "own", "ok")
		gw.WantReply(gw.Do(gw.Request("POST /app", strings.NewReader("too long"))), 413, "413.html", "body_too_large")

		gw.WantReply(gw.Call("GET /closed"), 403, "", "ok")
		gw.WantLog("an error page failed")
		pages.Write("502.html", "")
		gw.WantReply(gw.Call("GET /app"), 502, "", "upstream_unreachable")
	})
}

func TestAnErrorPageComesFromTheConfig(t *testing.T) {
	t.Parallel()
	pages := newFolder(t)
	pages.Write("a.html", "\ufeff<p>{query.q}</p><style>p{a.b:c}</style>")
	gw := plain.start(t, setup{Top: "limits: {one: {rate: 1/h}}", Routes: []string{
		fmt.Sprintf(`{path: /file, respond: {status: 503}, error_pages: {5xx: {file: %q}}}`, pages.At("a.html")),
		`{path: /text, upstream: origin, limits: one, response_headers: {set: {Content-Type: text/html}}, error_pages: {429: {body: "{query.q}"}}}`,
		`{path: /away, upstream: origin, allow: 192.0.2.1, error_pages: {403: {redirect: "/login?next={request.target}"}}}`,
		`{path: /fine, respond: {status: 404}, error_pages: {4xx: {body: fine, status: 200}}}`,
		`{path: /none, upstream: origin, allow: 192.0.2.1, error_pages: {4xx: {body: page}, 403: none}}`,
	}})
	gw.WantReply(gw.Call("GET /file?q=<b>"), 503, "<p>&lt;b&gt;</p><style>p{a.b:c}</style>", "ok")

	gw.Forwarded("GET /text")
	r := gw.Call("GET /text?q=<b>")
	gw.WantReply(r, 429, "<b>", "rate_limited")
	wantField(t, r.Header, "Content-Type", "text/plain; charset=utf-8")
	want(t, "lines of Retry-After", len(r.Header.Values("Retry-After")), 1)

	r = gw.Call("GET /away?a=1&b=2")
	gw.WantReply(r, 302, "", "address_denied")
	wantField(t, r.Header, "Location", "/login?next=/away%3Fa%3D1%26b%3D2")
	gw.WantReply(gw.Call("GET /fine"), 200, "fine", "ok")
	gw.WantRefusal(gw.Call("GET /none"), 403, "address_denied")
}

func TestAnErrorPageInterceptsOnlyIfAsked(t *testing.T) {
	t.Parallel()
	eachBack(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: byQuery, Route: `cache: {ttl_by_status: {410: 1m}}, error_pages: {404: /page, 401: {path: /page, intercept: true},
			410: {path: /page, intercept: true, status: page}, 500: {path: "/page?status=404", intercept: true}}`})
		gw.WantReply(gw.Call("GET /a?status=404"), 404, "/a", "ok")
		r := gw.Call("GET /a?status=401&WWW-Authenticate=Basic&X-Debug=1")
		gw.WantReply(r, 401, "/page", "ok")
		wantField(t, r.Header, "WWW-Authenticate", "Basic")
		wantField(t, r.Header, "X-Debug")
		for range 2 {
			gw.WantReply(gw.Call("GET /a?status=410"), 200, "/page", "ok")
		}
		gw.WantReply(gw.Call("GET /a?status=500"), 500, "/page", "ok")
	})
}

func TestAnErrorPageDoesNotUndoItsError(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: byQuery, Top: "limits: {one: {rate: 1/h}}", Routes: []string{
		`{path: /named/, upstream: origin, allow: 192.0.2.1, error_pages: {403: {route: app}}}`,
		`{path: /fixed/, upstream: origin, allow: 192.0.2.1, error_pages: {403: {route: denied}}}`,
		`{path: /self/, upstream: origin, allow: 192.0.2.1, error_pages: {403: "{request.path}"}}`,
		`{path: /limited, upstream: origin, limits: one, error_pages: {429: {route: denied}}}`,
		`{name: app, internal: true, upstream: origin}`, `{name: denied, internal: true, upstream: origin, rewrite: /denied}`,
	}})
	gw.WantRefusal(gw.Call("GET /named/secret"), 403, "address_denied")
	gw.WantRefusal(gw.Call("GET /self/secret"), 403, "address_denied")
	gw.WantReply(gw.Call("GET /fixed/secret"), 403, "/denied", "address_denied")
	gw.WantOK(gw.Call("GET /limited"), "/limited")
	gw.WantRefusal(gw.Call("GET /limited"), 429, "rate_limited")
}

func TestAnErrorPagesScriptIsNotToldARefusedPath(t *testing.T) {
	t.Parallel()
	s := phpSetup(apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1}), "script: index.php")
	s.Top = "defaults: {error_pages: {4xx: /error}}"
	s.Routes = []string{`{path: /, upstream: origin}`, `{path: /admin/, upstream: origin, allow: 192.0.2.1}`, mapping("path: /img/, files: " + t.TempDir())}
	gw := plain.start(t, s)
	for line, told := range map[string]string{"POST /admin/users?q": "/error", "GET /img/missing.png": "/img/missing.png"} {
		var params struct {
			Method string `json:"REQUEST_METHOD"`
			URI    string `json:"REQUEST_URI"`
		}
		check(t, json.Unmarshal([]byte(gw.Call(line).Text), &params))
		want(t, "the page of "+line, params.Method+" "+params.URI, "GET "+told)
	}
}

func TestAccelRedirectSendsAnInternalFile(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: byQuery, Routes: []string{
			`{name: app, path: /, upstream: origin, accel_redirect: true, rewrite_cookies: {path: {/: /app/}}}`,
			mapping("path: /protected/, internal: true, strip_prefix: true, files: "+newFolder(t, "a b.txt", "100%.txt").path,
				`response_headers: {set: {X-Kept: "{response.header.X-Debug}"}}`),
		}})
		const download = "/x?X-Accel-Redirect=/protected/a+b.txt&Content-Type=text/csv&Set-Cookie=a%3D1%3BPath%3D/&X-Debug=1&Cache-Control=private"
		r := gw.Do(gw.Request("POST "+download, strings.NewReader("form")))
		e := gw.WantOK(r, "a b.txt")
		want(t, "logged", fmt.Sprint(e.Route, " ", e.BytesIn, e.BytesOut), "app 4 7")
		wantField(t, r.Header, "Content-Type", "text/csv")
		wantField(t, r.Header, "Cache-Control", "private")
		wantField(t, r.Header, "Set-Cookie", "a=1;Path=/app/")
		wantField(t, r.Header, "X-Debug")
		wantField(t, r.Header, "X-Kept", "1")
		wantField(t, r.Header, "X-Accel-Redirect")

		gw.WantReply(gw.Call("GET "+download, "Range: bytes=2-"), 206, "b.txt", "ok")
		gw.WantReply(gw.Call("GET "+download, "If-None-Match: "+r.Header.Get("ETag")), 304, "", "ok")
		gw.WantOK(gw.Call("GET /x?X-Accel-Redirect=/protected/100%25.txt"), "100%.txt")
		gw.WantOK(gw.Call("GET /x?X-Accel-Redirect=/protected/100%2525.txt"), "100%.txt")
		gw.WantRefusal(gw.Call("GET /protected/a%20b.txt"), 404, "no_route")
		gw.WantRefusal(gw.Call("GET /x?X-Accel-Redirect=/protected/missing&Content-Type=text/csv"), 404, "no_file")
	})
}

func TestAccelRedirectIsGuarded(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: byQuery, Routes: []string{
		`{path: /, upstream: origin, accel_redirect: true}`, `{path: /off, upstream: origin}`,
		`{path: /loop, upstream: origin, accel_redirect: true, rewrite: "/?X-Accel-Redirect=/loop"}`,
		`{path: /admin/, upstream: origin, allow: 192.0.2.1}`, `{name: store, internal: true, respond: {body: "stored{query.q}"}}`,
	}})
	got := gw.Forwarded("GET /x", "X-Accel-Redirect: @store", "X-Accel-Mapping: /=/", "X_Sendfile_Type: X-Accel-Redirect")
	for _, name := range []string{"X-Accel-Redirect", "X-Accel-Mapping", "X_Sendfile_Type"} {
		wantField(t, got.Header, name)
	}
	r := gw.Call("GET /x?X-Accel-Redirect=@store&Content-Type=text/html&q=<b>")
	gw.WantOK(r, "stored<b>")
	wantField(t, r.Header, "Content-Type", "text/plain; charset=utf-8")
	r = gw.Call("GET /off?X-Accel-Redirect=@store")
	gw.WantOK(r, "/off")
	wantField(t, r.Header, "X-Accel-Redirect")

	gw.WantRefusal(gw.Call("GET /x?X-Accel-Redirect=/admin/x"), 403, "address_denied")
	gw.WantRefusal(gw.Call("GET /loop"), 500, "reroute_loop")
	for _, value := range []string{"", "@nowhere", "http://a.test/", "/a/../b", "/a/%252e%252e/b"} {
		gw.WantRefusal(gw.Call("GET /x?X-Accel-Redirect="+value), 502, "upstream_broken")
	}
}
