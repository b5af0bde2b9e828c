package gateway_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestRerouteKeepsTheRequest(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Routes: []string{
			`{path: "/old/{rest...}", reroute: "/new/{path.rest}"}`,
			`{name: new, path: "/new/{id}", upstream: origin, request_headers: {set: {X-Was: "{request.original_target} {path.id}"}}}`,
		}})
		e := gw.WantOK(gw.Do(gw.Request("POST /old/a%20b?q=1", unsized("sent"))), "sent")
		want(t, "logged", e.Path+" "+e.Route, "/old/a%20b new")
		got := gw.Origin.Received()
		want(t, "request", got.Method+" "+got.RequestURI, "POST /new/a%20b?q=1")
		wantField(t, got.Header, "X-Was", "/old/a%20b?q=1 a%20b")
	})
}

func TestRerouteTakesWhatFilesLack(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Routes: []string{
		mapping("path: /, reroute: {route: app}, files: " + newFolder(t, "a.txt").path),
		`{name: app, internal: true, upstream: origin, rewrite: "/app{request.path}"}`,
	}})
	gw.WantOK(gw.Call("GET /a.txt"), "a.txt")
	want(t, "target", gw.Forwarded("GET /b.txt?q").RequestURI, "/app/b.txt?q")
	want(t, "target", gw.Forwarded("DELETE /a.txt").RequestURI, "/app/a.txt")
}

func TestRerouteOpensATunnel(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: echoWebSocket, Routes: []string{
		`{path: /, reroute: /socket}`, `{path: /socket, upstream: origin, accel_redirect: true, error_pages: {5xx: /}}`,
	}})
	conn := gw.WebSocket()
	wantEcho(t, conn, "hello")
	check(t, conn.CloseNow())
	want(t, "logged status", gw.Logged().Status, http.StatusSwitchingProtocols)
}

func TestRerouteEndsALoop(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Routes: []string{
		`{path: /a, reroute: /b}`, `{path: /b, reroute: /a}`,
		`{path: /c, reroute: {route: c}}`, `{name: c, internal: true, reroute: {route: c}}`,
		`{path: "/n/{id}/{rest...}", reroute: "/n/{path.rest}"}`, `{path: "/n/end", respond: {}}`,
	}})
	gw.WantRefusal(gw.Call("GET /a"), 500, "reroute_loop")
	gw.WantRefusal(gw.Call("GET /c"), 500, "reroute_loop")
	gw.WantOK(gw.Call("GET /n/"+strings.Repeat("x/", 10)+"end"), "")
	gw.WantRefusal(gw.Call("GET /n/"+strings.Repeat("x/", 11)+"end"), 500, "reroute_loop")
}

func TestRerouteMeetsTheProtectionOfEveryRoute(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Top: "limits: {two: {rate: 2/h}}", Routes: []string{
		`{path: /, upstream: origin}`,
		`{path: "/via/{rest...}", reroute: "/{path.rest}"}`,
		`{path: /admin/, upstream: origin, allow: 192.0.2.1}`,
		`{path: /small, reroute: /x, max_body: 3}`,
		`{path: /limited, reroute: /counted, limits: two}`, `{path: /counted, upstream: origin, limits: two}`,
		`{path: /shared, reroute: /x, cors: {origins: "https://a.test"}}`,
	}})
	gw.WantRefusal(gw.Call("GET /via/admin/x"), 403, "address_denied")
	for _, path := range []string{"/via/Admin/x", "/via/x/%2e%2e/admin/", "/via//admin/"} {
		gw.WantRefusal(gw.Call("GET "+path), 400, "ambiguous_path")
	}
	gw.WantRefusal(gw.Do(gw.Request("POST /small", unsized("four"))), 413, "body_too_large")

	gw.WantOK(gw.Call("GET /limited"), "")
	gw.WantOK(gw.Call("GET /limited"), "")
	gw.WantRefusal(gw.Call("GET /via/counted"), 429, "rate_limited")

	wantField(t, gw.Call("GET /shared", "Origin: https://a.test").Header, "Access-Control-Allow-Origin", "https://a.test")
	preflight := gw.Call("OPTIONS /via/shared", "Origin: https://a.test", "Access-Control-Request-Method: GET")
	want(t, "status of a preflight", preflight.StatusCode, http.StatusNoContent)
}

func TestOnlyTheConfigLeadsToAnInternalRoute(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Routes: []string{
		`{path: /, respond: {}}`,
		`{path: [/private/, "/t/{id}/x", '~\.cgi$'], internal: true, upstream: origin}`,
		`{path: "/any/{rest...}", reroute: "/{path.rest}"}`,
		`{path: "/part/{rest...}", reroute: "/pri{path.rest}"}`,
		`{path: "/a/{rest...}", reroute: "/private/{path.rest}"}`,
		`{path: "/b/{id}", reroute: "/t/{path.id}/x"}`,
		`{path: "/c/{id}", reroute: "/{path.id}.cgi"}`,
		`{path: "/d/{id}", reroute: "/t/{path.id}"}`,
	}})
	for _, path := range []string{"/private/1", "/any/private/1", "/any/t/1/x", "/part/vate/1"} {
		gw.WantRefusal(gw.Call("GET "+path), 404, "no_route")
	}
	for path, target := range map[string]string{"/a/1": "/private/1", "/b/1": "/t/1/x", "/c/1": "/1.cgi"} {
		want(t, path, gw.Forwarded("GET "+path).RequestURI, target)
	}
}

func TestARewriteLeadsAroundNoProtection(t *testing.T) {
	t.Parallel()
	const closed = "upstream: origin, allow: 192.0.2.1"
	type bypass struct {
		routes          []string
		refused, passed string
	}
	atOnce(t, map[string]bypass{
		"from a rewrite": {[]string{`{path: "/p/{rest...}", upstream: origin, rewrite: "/{path.rest}"}`}, "/p/ADMIN/x", "/p/x"},
		"from a group":   {[]string{`{path: '~^/p/(.*)\.html$', upstream: origin, rewrite: "/{path.1}.html"}`}, "/p/admin/x.html", "/p/x.html"},
		"from a query":   {[]string{`{path: /p, upstream: origin, rewrite: "/{query.a}/x"}`}, "/p?a=admin", "/p?a=b"},
		"by a query that is kept": {[]string{`{path: /p, upstream: origin, rewrite: /app}`, `{path: /edit, upstream: origin, rewrite: "/app?do=edit&{request.query}"}`,
			`{path: /app, exact: true, when: {query.do: edit}, ` + closed + `}`}, "/p?do=edit", "/edit?page=1"},
		"by a query that is filled in": {[]string{`{path: "/p/{do}", upstream: origin, rewrite: "/app?do={path.do}"}`,
			`{path: /app, exact: true, when: {query.do: edit}, ` + closed + `}`}, "/p/edit", "/p/view"},
		"to a rewrite": {[]string{`{path: /, upstream: origin}`,
			`{path: "/ops/{id}", rewrite: "/u/{path.id}/keys", exact: true, ` + closed + `}`}, "/u/7/keys", "/u/7"},
		"behind a reroute": {[]string{`{path: "/p/{rest...}", reroute: "/_app/{path.rest}"}`, `{path: /login, reroute: /_app/admin/login}`,
			`{path: /_app/, internal: true, upstream: origin, strip_prefix: true}`}, "/p/admin/x", "/login"},
		"by a query behind a fixed reroute": {[]string{`{path: /p, reroute: /_app/app}`, `{path: /edit, reroute: "/_app/app?do=edit&{request.query}"}`,
			`{path: /_app/, internal: true, upstream: origin, strip_prefix: true}`,
			`{path: /app, exact: true, when: {query.do: edit}, ` + closed + `}`}, "/p?do=edit", "/edit?page=1"},
		"by name": {[]string{`{path: /, reroute: {route: app}}`, `{path: /admin/open/, reroute: {route: app}}`, `{name: app, internal: true, upstream: origin}`,
			`{path: /ops/, replace_prefix: /jobs/, ` + closed + `}`}, "/jobs/1", "/admin/open/1"},
	}, func(t *testing.T, _ string, c bypass) {
		gw := plain.start(t, setup{Routes: append(c.routes, mapping("path: /admin/", closed))})
		gw.WantRefusal(gw.Call("GET "+c.refused), 400, "ambiguous_path")
		gw.Forwarded("GET " + c.passed)
	})
}

func TestRerouteKeepsTheIdentity(t *testing.T) {
	t.Parallel()
	s := withSecret("claim_headers: {X-User: sub}")
	s.Routes = []string{mapping("path: /me, reroute: /users/me", s.Route), `{path: /, upstream: origin}`}
	gw := plain.start(t, s)
	gw.WantRefusal(gw.Call("GET /me"), 401, "unauthenticated")
	wantField(t, gw.Forwarded("GET /me", bearer(signer.Token(claims{"sub": "ada"})), "X-User: root").Header, "X-User", "ada")
	wantField(t, gw.Forwarded("GET /users/me", "X-User: root").Header, "X-User")
}
