package gateway_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/plateau/internal/gateway"
)

func TestHeadersAreFilledIn(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Routes: []string{`{path: "/t/{id}/", upstream: origin, request_headers: {
			set: {X-Who: "{client.ip} {request.method} {request.host} {path.id} {query.q} {cookie.c}", X-Json: '{"a": {"b": "{header.X-In}"}}',
			      X-Gone: "{header.X-Missing}", X-Empty: "", X-Forged: "{header.X-Forwarded-Host}", X-New: "{header.X-Old}",
			      X-Quoted: "{cookie.x}", Cookie: "y={cookie.x}"},
			add: {X-Tag: [b, "{request.scheme}"]}, remove: X-Old}}`}})
		got := gw.Forwarded("GET /t/a%20b/?q=%0d%0a", "Host: shop.test:81", `Cookie: x="1"; c=2`, `X-In: a"b`, "X-Gone: forged",
			"X-Tag: a", "X-Forwarded-Host: evil.test", "X-Old: kept").Header
		wantField(t, got, "X-Who", "127.0.0.1 GET shop.test a%20b %0d%0a 2")
		wantField(t, got, "X-Json", `{"a": {"b": "a\"b"}}`)
		wantField(t, got, "X-Tag", "a", "b", gw.scheme())
		wantField(t, got, "X-Empty", "")
		wantField(t, got, "X-New", "kept")
		wantField(t, got, "X-Quoted", `"1"`)
		wantField(t, got, "Cookie", "y=1")
		for _, name := range []string{"X-Gone", "X-Forged", "X-Old"} {
			wantField(t, got, name)
		}
	})
}

func TestResponseEditsGoByStatus(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: byQuery, Route: `response_headers: {set: {X-All: "{response.status}"},
		for_status: [{status: success, add: {X-Ok: yes}, expires: 1d}, {status: [404, 5xx], remove: X-Debug}]}`})
	h := gw.Call("GET /?status=201&X-Ok=first&X-Debug=1").Header
	wantField(t, h, "X-Ok", "first", "yes")
	wantField(t, h, "X-Debug", "1")
	wantField(t, h, "Cache-Control", "max-age=86400")
	h = gw.Call("GET /?status=404&X-Debug=1").Header
	wantField(t, h, "X-All", "404")
	wantField(t, h, "X-Ok")
	wantField(t, h, "X-Debug")
}

func TestErrorsGetNoLifetime(t *testing.T) {
	t.Parallel()
	s := withService(startOrigin(t, h1, sessions), "sign_in: /login")
	s.Origin, s.Routes = byQuery, []string{
		"{path: /, upstream: origin, response_headers: {expires: 1y, set: {X-All: 1, Cache-Control: public}, for_status: [{status: 410, expires: 1m}]}}",
		"{path: /sso/, upstream: origin, auth: sso, response_headers: {expires: 1d, for_status: [{status: success, expires: 1h}]}}",
		"{path: /paged, respond: {status: 503}, error_pages: {503: /page}}",
		"{path: /page, respond: {body: sorry}, response_headers: {expires: 1d}}",
	}
	gw := plain.start(t, s)
	gw.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	wantField(t, gw.Call("GET /").Header, "Cache-Control", "max-age=31536000", "public")
	wantField(t, gw.Call("GET /?status=410").Header, "Cache-Control", "max-age=60")
	h := gw.Call("GET /?status=404").Header
	wantField(t, h, "Cache-Control", "public")
	wantField(t, h, "Expires")
	wantField(t, h, "X-All", "1")
	wantField(t, gw.Call("GET /sso", asAda).Header, "Cache-Control", "max-age=3600")
	wantField(t, gw.Call("GET /sso", "Accept: text/html").Header, "Cache-Control", "no-store")
	wantField(t, gw.Call("GET /paged").Header, "Cache-Control")
}

func TestALifetimeFromVariables(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: byQuery, Routes: []string{`{path: /, upstream: origin, response_headers: {expires: "{query.for}"}}`}})
	for query, control := range map[string]string{"for=2h": "max-age=7200", "for=2y": "max-age=63072000", "for=now": "no-cache", "for=0": "max-age=0", "for=-1h": "no-cache", "for=soon": "", "": "", "for=2h&status=404": ""} {
		h := gw.Call("GET /?" + query).Header
		want(t, query, h.Get("Cache-Control"), control)
		want(t, query+" has Expires", h.Get("Expires") != "", control != "")
	}
}

func TestAClientsValueStaysText(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Routes: []string{
		`{path: /path, upstream: origin, rewrite: "/files/{header.V}/x?v={header.V}&w=1", request_headers: {set: {Cookie: "v={header.V}"}}}`,
		`{path: /away, redirect: "/{header.V}"}`,
		`{path: /site, redirect: "https://{header.V}.example.com/"}`,
		`{path: /json, respond: {content_type: application/json, body: '{"v": "{header.V}"}'}}`,
		`{path: /html, respond: {content_type: text/html, body: '<a title="{header.V}">{header.V}</a>'}}`,
		`{path: "/rest/{rest...}", redirect: "/{path.rest}"}`,
	}})
	for _, value := range []string{"a", "a/b?c=d&w=2#e", `"><script>'`, `/evil.test`, `\evil.test`, "a; b=c", "%2F+ é", "a@evil.test:1", "{client.ip}"} {
		got := gw.Forwarded("GET /path", "V: "+value)
		want(t, "path", got.URL.Path, "/files/"+value+"/x")
		want(t, "segments", strings.Count(got.URL.EscapedPath(), "/"), 3)
		want(t, "query", fmt.Sprint(got.URL.Query()), fmt.Sprint(url.Values{"v": {value}, "w": {"1"}}))
		want(t, "cookies", len(got.Cookies()), 1)

		call := func(path string) reply {
			defer gw.Logged()
			return gw.Call("GET "+path, "V: "+value)
		}
		location := call("/away").Header.Get("Location")
		if u, err := url.Parse(location); err != nil || u.Host != "" || u.Path != "/"+value || strings.Contains(location, `\`) {
			t.Errorf("%q became the Location %q", value, location)
		}
		want(t, "a redirect to the site "+value, call("/site").StatusCode == http.StatusFound, value == "a")
		var body struct{ V string }
		check(t, json.Unmarshal([]byte(call("/json").Text), &body))
		want(t, "JSON", body.V, value)
		page := call("/html").Text
		want(t, "tags and quotes in "+page, strings.Count(page, "<")+strings.Count(page, `"`), 4)
	}
	gw.WantRefusal(gw.Call("GET /path", "V: .."), 400, "ambiguous_path")
	wantField(t, gw.Call("GET /rest//evil.test").Header, "Location", "/evil.test")
}

const testTables = `variables: {
	kind: {from: "{header.K}", ignore_case: true, default: "other-{var.net}",
	       map: {'~^(?<first>\w)-(\d+)': "{match.2}{match.first}", '~-': dash, Exact-1: exact, "": none, 192.0.2.0/24: doc}},
	net: {from: "{client.ip}", map: {10.0.0.0/8: wide, 10.1.0.0/16: narrow, "2001:DB8::1": six}, default: out},
	outsider: {from: "{var.net}", map: {out: "{client.ip}"}}}`

func TestTablesLookValuesUp(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Listener: behindProxy, Top: testTables, Routes: []string{
		`{path: /, respond: {body: "{var.kind}"}}`, `{path: /, when: {var.net: six}, respond: {body: by six}}`,
	}})
	for key, result := range map[string]string{"a-12": "12a", "ab-1": "dash", "EXACT-1": "exact", "": "none", "192.0.2.9": "doc", "x": "other-out"} {
		gw.WantOK(gw.Call("GET /", "K: "+key), result)
	}
	for client, result := range map[string]string{"10.2.0.1": "other-wide", "10.1.0.1": "other-narrow", "2001:db8::1": "by six", "2001:db8::2": "other-out"} {
		gw.WantOK(gw.Call("GET /", "K: x", forClient(client)), result)
	}
}

func TestLimitsGoByVariables(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Listener: behindProxy,
		Top:    testTables + `, limits: {key: {rate: 1/h, by: "{query.k}", skip_empty: true}, out: {rate: 1/h, by: "{var.outsider}", skip_empty: true}}`,
		Routes: []string{`{path: /key, respond: {}, limits: key}`, `{path: /out, respond: {}, limits: out}`}})
	for _, c := range []struct {
		target, client string
		status         int
	}{
		{"/key?k=a", "10.0.0.1", 200}, {"/key?%6b=%61", "10.0.0.2", 429}, {"/key?k=b", "10.0.0.1", 200},
		{"/key", "10.0.0.1", 200}, {"/key", "10.0.0.1", 200},
		{"/key?k=&k=a", "10.0.0.1", 200}, {"/key?k=&k=a", "10.0.0.1", 429},
		{"/out", "10.0.0.1", 200}, {"/out", "10.0.0.1", 200},
		{"/out", "2001:db8:1::1", 200}, {"/out", "2001:db8:1::2", 429},
	} {
		want(t, c.target+" from "+c.client, gw.Call("GET "+c.target, forClient(c.client)).StatusCode, c.status)
	}
}

func TestASpellingDoesNotChooseATablesKey(t *testing.T) {
	t.Parallel()
	for from, targets := range map[string][]string{
		"{request.path}":            {"/login", "/%6cogin"},
		"{request.target}":          {"/login", "/%6cogin?%"},
		"{request.host}{var.first}": {"/login", "/%6c%6fgin/x"},
		"/{query.do}":               {"/?do=login", "/?%64o=%6cogin"},
	} {
		gw := plain.start(t, setup{Route: "limits: logins", Top: fmt.Sprintf(`limits: {logins: {rate: 1/h, by: "{var.login}", skip_empty: true}},
			variables: {login: {from: %q, map: {'~^(?:gateway.test)?/(login)': "{match.1}"}}, first: {from: "{request.path}", map: {'~^(/[^/]*)': "{match.1}"}}}`, from)})
		want(t, from+": the first request", gw.StatusOf("GET "+targets[0]), 200)
		want(t, from+": its other spelling", gw.StatusOf("GET "+targets[1], "Host: Gateway.Test"), 429)
		want(t, from+": another request", gw.StatusOf("GET /other"), 200)
	}
}

func TestAConditionOnThePeerTakesRanges(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Listener: behindProxy, Routes: []string{
		`{path: /, when: {peer.ip: 192.0.2.0/24}, respond: {body: client}}`, `{path: /, when: {peer.ip: 127.0.0.0/8}, respond: {body: peer}}`,
	}})
	gw.WantOK(gw.Call("GET /", forClient("192.0.2.1")), "peer")
}

func TestLocationAndCookiesAreRewritten(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: byQuery, Routes: []string{
		`{path: /wiki/, upstream: origin, replace_prefix: /app/, upstream_host: wiki.internal,
		  rewrite_location: [default, {from: '~^http://old/(.*)', to: "https://{request.host}/archive/{match.1}"}],
		  rewrite_cookies: {domain: {wiki.internal: "{request.host}", old: ""}, path: {/app/: /wiki/},
		                    flags: {id: [nosecure], "~^s": [httponly, samesite=lax]}}}`,
		`{path: /cut, upstream: origin, rewrite_location: {from: '~^http://old/(.*)', to: "/{match.1}"}}`,
		`{path: /own, upstream: origin, upstream_host: "{request.host}", rewrite_location: true}`,
	}})
	for _, c := range [][4]string{
		{"/wiki/", "Location", "http://wiki.internal/app/a?b", "/wiki/a?b"},
		{"/wiki/", "Location", gw.Origin.URL + "/app/a", "/wiki/a"},
		{"/wiki/", "Location", "http://wiki.internal/apple", "http://wiki.internal/apple"},
		{"/wiki/", "Location", "http://wiki.internal.test/app/", "http://wiki.internal.test/app/"},
		{"/wiki/", "Refresh", "5; url=http://old/a?b", "5; url=https://gateway.test/archive/a?b"},
		{"/own", "Location", "https://gateway.test/own", "https://gateway.test/own"},
		{"/own", "Location", gw.Origin.URL + "//evil.test", "/evil.test"},
		{"/own", "Location", gw.Origin.URL + "/\t/evil.test", "/evil.test"},
		{"/cut", "Location", `http://old/\evil.test`, "/evil.test"},
		{"/wiki/", "Set-Cookie", "path=/app/; domain=.Wiki.Internal; Path=/app/x", "path=/app/; domain=gateway.test; Path=/wiki/x"},
		{"/wiki/", "Set-Cookie", "id=1; Domain=old; Secure; HttpOnly", "id=1; HttpOnly"},
		{"/wiki/", "Set-Cookie", "sid=1; SameSite=None; Secure;", "sid=1; Secure; HttpOnly; SameSite=Lax"},
	} {
		wantField(t, gw.Call("GET "+c[0]+"?"+c[1]+"="+url.QueryEscape(c[2])).Header, c[1], c[3])
	}
}

// startWith runs a gateway that has only the given settings, beside a listener and an upstream.
func startWith(t *testing.T, server, settings string) *rig {
	gw := &rig{pairing: plain, t: t, Log: newLines(), accessLog: newLines()}
	cfg := parseConfig(t, fmt.Sprintf(`{listeners: {name: main, address: "127.0.0.1:0"}, admin: {address: "127.0.0.1:0"}, upstreams: {origin: %q}, %s}`, server, settings))
	var err error
	gw.Gateway, err = gateway.Start(cfg, gateway.Options{Log: slog.New(slog.DiscardHandler), Stdout: gw.accessLog})
	check(t, err)
	gw.Client = gw.NewClient()
	t.Cleanup(gw.stop)
	return gw
}

func TestTheAccessLogTakesFields(t *testing.T) {
	t.Parallel()
	gw := startWith(t, startOrigin(t, h1, byQuery).URL, `access_log: {to: stdout, fields: {v: "{header.V}", target: "{request.target}", type: "{response.header.Content-Type}"}},
		routes: [{path: /a, reroute: /b}, {path: /b, upstream: origin, accel_redirect: true}, {path: /c, respond: {body: c, content_type: a/b}}]`)
	gw.Call("GET /a?X-Accel-Redirect=/c&Content-Type=", `V: ","status":1`)
	var e struct {
		V, Target, Type string
		Status          int
	}
	check(t, json.Unmarshal([]byte(gw.accessLog.line(t, 0, "an entry")), &e))
	want(t, "entry", fmt.Sprint(e), `{","status":1 /a?X-Accel-Redirect=/c&Content-Type= a/b 200}`)
}

func TestVariablesAndReroutesAllocateNothing(t *testing.T) {
	const reply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	gw := startWith(t, startScripted(t, h1, replyAfterEach("\r\n\r\n", reply)), testTables+`, routes: [
		{path: '~^/old/(\d+)$', reroute: "/u/{path.1}"},
		{path: '~^/u/(?<id>\d+)$', upstream: origin, rewrite: "/users/{path.id}", error_pages: {502: /},
		 request_headers: {set: {X-Real-IP: "{client.ip}", X-Id: "{path.id} {request.id}", X-Kind: "{var.net} {var.kind}"}}},
		{path: /admin/, upstream: origin, allow: 192.0.2.1}]`)
	w, request, buffer, end := gw.Dial(), []byte(get("/old/7?q", "K: Exact-1")), make([]byte, 4096), []byte("ok")
	wantNoAllocations(t, func() {
		_, err := w.Write(request)
		check(t, err)
		check(t, readThrough(w.Conn, buffer, end))
	})
}
