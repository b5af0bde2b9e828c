package cache

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

// A reuse is a response, and a second request some seconds later.
type reuse struct {
	first, response string
	after           int
	second          string
	// route has the route's settings.
	route string
	// down says that the server cannot be reached the second time.
	down bool
}

func (c reuse) check(t *testing.T, want bool) {
	t.Helper()
	r := newRig(t, c.route, "")
	r.exchange(cmp.Or(c.first, "GET /"), c.response, "first")
	r.pass(c.after)
	again := "200"
	if c.down {
		again = ""
	}
	got := r.exchange(cmp.Or(c.second, "GET /"), again, "second")
	if reused := got.outcome == Hit || got.outcome == Stale; reused != want {
		t.Errorf("%+v: used again: %v, want %v", c, reused, want)
	}
}

const cc = "200|Cache-Control: "

// The names are sections of RFC 9111, unless they say otherwise.
func TestWhatMayBeUsedAgain(t *testing.T) {
	for section, cases := range map[string]struct{ may, mustNot []reuse }{
		"3 storing": {
			may: []reuse{
				{response: forAMinute}, {response: "200|Expires: @60"}, {response: cc + "s-maxage=60"},
				{response: "404|Last-Modified: @-1000"}, {response: "599|Cache-Control: max-age=60"},
				{response: "403|Cache-Control: public|Last-Modified: @-1000"}, {response: forAMinute, second: "HEAD /"},
			},
			mustNot: []reuse{
				{response: "200"}, {response: "302|Last-Modified: @-1000"}, {response: "500|Last-Modified: @-1000"},
				{first: "POST /", response: forAMinute}, {first: "HEAD /", response: forAMinute},
				{response: "103|Cache-Control: max-age=60"}, {response: "304|Cache-Control: max-age=60"},
				{response: "429|Cache-Control: max-age=60"}, {response: forAMinute + "|X-Accel-Redirect: /file"},
				{response: forAMinute + "|Content-Type: text/event-stream; charset=utf-8"},
			},
		},
		"3.3 incomplete responses": {mustNot: []reuse{
			{first: "GET /|Range: bytes=0-4", response: "206|Cache-Control: max-age=60|Content-Range: bytes 0-4/10"},
		}},
		"3.5 authenticated requests, and cookies": {
			may: []reuse{
				{first: "GET /|Authorization: a", response: cc + "public, max-age=60"},
				{first: "GET /|Cookie: a=1", response: cc + "s-maxage=60", second: "GET /|Cookie: a=2"},
				{route: "ignore: cookie", first: "GET /|Cookie: a=1", response: forAMinute},
				{route: "ignore: set_cookie", response: forAMinute + "|Set-Cookie: a=1"},
			},
			mustNot: []reuse{
				{first: "GET /|Authorization: a", response: forAMinute},
				{first: "GET /|Authorization: a", response: cc + "max-age=60, must-revalidate"},
				{first: "GET /|Cookie: a=1", response: forAMinute}, {first: "GET /|X-Forwarded-Client-Cert: Hash=1", response: forAMinute},
				{response: forAMinute, second: "GET /|Cookie: a=1"}, {response: forAMinute, second: "GET /|Authorization: a"},
				{response: cc + "public, max-age=60|Set-Cookie: a=1"}, {first: "GET /|x_api_key: a", response: "200|Last-Modified: @-1000"},
				{route: "ttl: 1m", first: "GET /|Cookie: a=1", response: "200"},
				{route: "ignore: cookie", first: "GET /|Authorization: a", response: forAMinute},
			},
		},
		"4 the same URI and method": {mustNot: []reuse{
			{response: forAMinute, second: "GET /?a"}, {response: forAMinute, second: "GET /|Host: other.example"},
			{response: forAMinute, second: "GET /|Host: example.com:8443"}, {response: forAMinute, second: "GET /|Host: EXAMPLE.com"},
			{response: forAMinute, second: "POST /"}, {response: forAMinute, second: "OPTIONS /"},
		}},
		"4.1 Vary": {
			may: []reuse{
				{first: "GET /|A: 1|B: 2", response: forAMinute + "|Vary: a", second: "GET /|B: 3|a: 1"},
				{first: "GET /|A: 1,2", response: forAMinute + "|Vary: A, B", second: "GET /|A: 1|A: 2"},
				{first: "GET /|Accept-Language: en, DE", response: forAMinute + "|Vary: Accept-Language", second: "GET /|Accept-Language: EN,de"},
			},
			mustNot: []reuse{
				{first: "GET /|A: 1", response: forAMinute + "|Vary: A", second: "GET /|A: 2"},
				{first: "GET /|A: 1", response: forAMinute + "|Vary: B|Vary: A"},
				{response: forAMinute + "|Vary: A", second: "GET /|A: "},
				{first: "GET /|A: 1", response: forAMinute + "|Vary: A, B", second: "GET /|B: 1"},
				{first: "GET /|A: x", response: forAMinute + "|Vary: A", second: "GET /|A: X"},
				{first: `GET /|A: "1, 2"`, response: forAMinute + "|Vary: A", second: `GET /|A: "1,2"`},
				{first: "GET /|X_A: 1", response: forAMinute + "|Vary: X-A"},
				{first: "GET /|X_A: 1", response: forAMinute + "|Vary: X-A", second: "GET /|X-A: 1"},
				{response: forAMinute + "|Vary: *"}, {response: forAMinute + "|Vary: A|Vary: , *"},
				{first: "GET /|Accept-Encoding: br", response: forAMinute + "|Content-Encoding: br"},
			},
		},
		"4.2.1 lifetime": {
			may: []reuse{
				{response: forAMinute, after: 59}, {response: cc + "max-age=1, s-maxage=60", after: 59},
				{response: forAMinute + "|Expires: @-1"}, {response: "200|Date: @10|Expires: @70", after: 59},
				{response: cc + `MAX-AGE="60"`}, {response: cc + "max-age=99999999999999999999999", after: 1 << 30},
			},
			mustNot: []reuse{
				{response: forAMinute, after: 60}, {response: cc + "max-age=60, s-maxage=1", after: 1},
				{response: cc + "max-age=0|Expires: @60"}, {response: "200|Date: @10|Expires: @70", after: 60},
				{response: cc + "max-age=-1"}, {response: cc + "max-age=1e3|Last-Modified: @-1000"},
				{response: cc + `a="max-age=60, b", max-age=1`, after: 1},
			},
		},
		"4.2.2 heuristics": {
			may: []reuse{{response: "200|Last-Modified: @-1000", after: 99}},
			mustNot: []reuse{
				{response: "200|Last-Modified: @-1000", after: 100}, {response: "200|Last-Modified: @-99999999", after: 3600},
				{response: cc + "max-age=1|Last-Modified: @-1000", after: 1}, {response: "200|Expires: 0|Last-Modified: @-1000"},
			},
		},
		"4.2.3 and 5.1 age": {
			may: []reuse{{response: forAMinute + "|Age: 30", after: 29}, {response: forAMinute + "|Age: -70"}, {response: forAMinute + "|Age: 0, 70"}},
			mustNot: []reuse{
				{response: forAMinute + "|Age: 30", after: 30}, {response: forAMinute + "|Date: @-30", after: 30},
				{response: forAMinute + "|Age: 70|Age: 0"}, {response: forAMinute + "|Age: 99999999999999999999999"},
				{response: forAMinute + "|Date: Mon, 01 Jan 0001 00:00:01 GMT", after: 1},
			},
		},
		"4.2.4 stale responses": {
			may: []reuse{{response: forAMinute, after: 119, down: true}, {route: "stale_if_error: 1h", response: forAMinute, after: 3000, down: true}},
			mustNot: []reuse{
				{response: forAMinute, after: 120, down: true}, {route: "stale_if_error: off", response: forAMinute, after: 60, down: true},
				{response: cc + `max-age=0|ETag: "a"`, down: true}, {response: `200|ETag: "a"`, second: "GET /|Cache-Control: max-stale"},
				{response: cc + "max-age=1, must-revalidate, stale-if-error=60", after: 1, down: true},
				{response: cc + "max-age=1, proxy-revalidate", after: 1, down: true},
				{response: cc + "s-maxage=1", after: 1, down: true}, {response: cc + "s-maxage=1", after: 1, second: "GET /|Cache-Control: max-stale"},
				{response: cc + "max-age=1, must-revalidate, stale-while-revalidate=60", after: 1},
				{response: cc + `max-age=60, no-cache|ETag: "a"`, down: true},
				{response: cc + "max-age=1, must-revalidate", after: 1, second: "GET /|Cache-Control: max-stale"},
			},
		},
		"4.3.2 conditions for the server": {mustNot: []reuse{
			{response: forAMinute + `|ETag: "a"`, second: `GET /|If-Match: "a"`}, {response: forAMinute, second: "GET /|If-Unmodified-Since: @0"},
		}},
		"5.2.1 request directives": {
			may: []reuse{
				{response: forAMinute, after: 9, second: "GET /|Cache-Control: max-age=10, min-fresh=50, other"},
				{response: forAMinute, after: 69, second: "GET /|Cache-Control: max-stale=10"},
				{response: forAMinute, after: 999, second: "GET /|Cache-Control: max-stale"},
				{response: forAMinute, second: "GET /|Pragma: no-cache"},
				{route: "ignore: request_cache_control", response: forAMinute, second: "GET /|Cache-Control: no-cache"},
			},
			mustNot: []reuse{
				{response: forAMinute, after: 11, second: "GET /|Cache-Control: max-age=10"},
				{response: forAMinute, second: "GET /|Cache-Control: max-age=0"},
				{response: forAMinute, after: 11, second: "GET /|Cache-Control: min-fresh=50"},
				{response: forAMinute, after: 71, second: "GET /|Cache-Control: max-stale=10"},
				{response: forAMinute, second: "GET /|Cache-Control: No-Cache"},
				{first: "GET /|Cache-Control: no-store", response: forAMinute},
				{route: "ignore: request_cache_control", first: "GET /|Authorization: a", response: forAMinute},
			},
		},
		"5.2.2 response directives": {
			may: []reuse{
				{response: cc + "max-age=60, must-revalidate, unknown=1"}, {response: cc + "max-age=60, no-store, must-understand"},
				{response: cc + `max-age=60, private="A", no-cache="B, C"`},
			},
			mustNot: []reuse{
				{response: cc + "max-age=60, No-Store"}, {response: cc + "max-age=60, public|Cache-Control: private"},
				{response: cc + "max-age=60, no-cache"}, {response: cc + `max-age=60, private="A", private`},
				{response: "599|Cache-Control: max-age=60, must-understand"}, {response: cc + `max-age=60, private=""`},
				{response: cc + "max-age=60, private; no-transform"}, {response: cc + `max-age=60, a="b, no-store`},
			},
		},
		"5.3 Expires": {
			may: []reuse{
				{response: "200|Expires: Tuesday, 01-Jan-30 01:00:00 GMT"}, {response: "200|Expires: Tue Jan  1 01:00:00 2030"},
				{response: "200|Expires: TUE, 01 JAN 2030 01:00:00 gmt"}, {response: "200|Expires: Fri, 31 Dec 9999 23:59:59 GMT"},
			},
			mustNot: []reuse{
				{response: "200|Expires: 0"}, {response: "200|Expires: Tue, 01 Jan 2030 1:00:00 GMT"},
				{response: "200|Expires: Tue, 01 Jan 2030 01:00:00 UTC"}, {response: "200|Expires: @60|Expires: @61"},
				{route: "ttl: 1m", response: "200|Expires: "},
			},
		},
		"RFC 5861": {
			may: []reuse{
				{response: cc + "max-age=1, stale-while-revalidate=10", after: 10},
				{response: cc + "s-maxage=1, stale-while-revalidate=10", after: 10},
				{response: cc + "max-age=0, stale-if-error=600", after: 599, down: true},
				{route: "stale_while_revalidate: 10s", response: forAMinute, after: 69},
			},
			mustNot: []reuse{
				{response: cc + "max-age=1, stale-while-revalidate=10", after: 11},
				{response: cc + "max-age=1, stale-if-error=10", after: 11, down: true}, {response: cc + "max-age=1, stale-if-error=10", after: 1},
			},
		},
		"RFC 9213": {
			may: []reuse{{response: cc + "no-store|CDN-Cache-Control: a, max-age=60|Expires: 0"}, {response: forAMinute + "|CDN-Cache-Control: "}},
			mustNot: []reuse{
				{response: forAMinute + "|CDN-Cache-Control: private"}, {response: forAMinute + "|CDN-Cache-Control: max-age=1", after: 1},
				{response: "200|Expires: @60|CDN-Cache-Control: other"},
				{response: cc + `no-store|CDN-Cache-Control: max-age="60"`}, {response: cc + "no-store|CDN-Cache-Control: max-age=60, &"},
			},
		},
		"a route's lifetimes": {
			may: []reuse{
				{route: "ttl: 1m", response: "200|Age: 500", after: 59}, {route: "ttl_by_status: {4xx: 1m}", response: "403"},
				{route: "ttl_by_status: {any: 1m}", response: "302"}, {route: "ttl: 1m, ignore: [cache_control, expires]", response: cc + "no-store|Expires: 0"},
			},
			mustNot: []reuse{
				{route: "ttl: 1m", response: "200", after: 60}, {route: "ttl: 1m", response: "302"}, {route: "ttl: 1m", response: "500"},
				{route: "ttl: 1m", response: cc + "max-age=1", after: 1}, {route: "ttl: 1m", response: cc + "no-cache"},
				{route: "ttl_by_status: {4xx: 1m, 404: off}", response: "404|Last-Modified: @-1000"},
			},
		},
		"X-Accel-Expires": {
			may: []reuse{
				{response: cc + "max-age=0|X-Accel-Expires: 60", after: 59}, {response: forAMinute + "|X-Accel-Expires: soon"},
				{route: "ignore: x_accel_expires", response: forAMinute + "|X-Accel-Expires: 0"},
			},
			mustNot: []reuse{
				{response: forAMinute + "|X-Accel-Expires: 0"}, {response: forAMinute + "|X-Accel-Expires: 1", after: 1},
				{response: cc + "private|X-Accel-Expires: 60"},
			},
		},
		"a route's conditions": {
			may: []reuse{
				{route: `bypass: ["{header.A}", "{query.b}"]`, first: "GET /|A: 0", response: forAMinute},
				{route: `refresh: "{header.A}"`, first: "GET /|A: 1", response: forAMinute},
				{route: `no_store: "{header.A}"`, response: forAMinute, second: "GET /|A: 1"},
				{route: "ignore: vary", first: "GET /|A: 1", response: forAMinute + "|Vary: A, *"},
				{route: `ignore: query, key: "{query.page}"`, first: "GET /?page=1&from=a", response: forAMinute, second: "GET /?from=b&page=1"},
			},
			mustNot: []reuse{
				{route: `bypass: ["{header.A}", "{header.B}"]`, first: "GET /|B: 1", response: forAMinute},
				{route: `bypass: "{header.A}"`, response: forAMinute, second: "GET /|A: 1"},
				{route: `refresh: "{header.A}"`, response: forAMinute, second: "GET /|A: 1"},
				{route: `no_store: "{header.A}"`, first: "GET /|A: 1", response: forAMinute},
				{route: `ignore: query, key: "{query.page}"`, first: "GET /?page=1", response: forAMinute, second: "GET /?page=2"},
				{route: "ignore: vary", first: "GET /|Accept-Encoding: br", response: forAMinute + "|Content-Encoding: br"},
			},
		},
		"the key": {
			may: []reuse{{first: "GET /|X-Forwarded-For: 192.0.2.1|X-Request-Id: 1", response: forAMinute}},
			mustNot: []reuse{
				{first: "GET /|X-Forwarded-Host: other", response: forAMinute}, {first: "GET /|x_forwarded.scheme: http", response: forAMinute},
				{first: "GET /|X-Original-URL: /admin", response: forAMinute}, {first: "GET /|X_Rewrite_Url: /admin", response: forAMinute},
				{first: "GET /|X-HTTP-Method-Override: HEAD", response: forAMinute}, {first: "GET /|Forwarded: host=other", response: forAMinute},
				{first: "GET /|X-Host: ", response: forAMinute}, {first: "GET /|SCRIPT_NAME: /x", response: forAMinute},
				{route: `key: "{header.X-A}"`, first: "GET /|X-A: 1|X-A: 2", response: forAMinute, second: "GET /|X-A: 1"},
				{route: `key: "{header.X-A}"`, first: "GET /|X_A: 1", response: forAMinute},
				{route: `key: "{query.a}", ignore: query`, first: "GET /?a=1&a=2", response: forAMinute, second: "GET /?a=1"},
				{route: `key: "{cookie.a}", ignore: cookie`, first: "GET /|Cookie: a=; a=2", response: forAMinute},
				{route: `key: "{header.A}{header.B}"`, first: "GET /|A: 12", response: forAMinute, second: "GET /|A: 1|B: 2"},
			},
		},
	} {
		t.Run(section, func(t *testing.T) {
			for _, c := range cases.may {
				c.check(t, true)
			}
			for _, c := range cases.mustNot {
				c.check(t, false)
			}
		})
	}
}

// wantFields takes lines that must be in a message, and with a "!" what must not.
func wantFields(t *testing.T, message string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if unwanted, not := strings.CutPrefix(line, "!"); not && strings.Contains(message, "|"+unwanted) {
			t.Errorf("%s has %s", message, unwanted)
		} else if !not && !strings.Contains(message, "|"+line+"|") {
			t.Errorf("%s lacks %s", message, line)
		}
	}
}

func (got result) want(t *testing.T, outcome Outcome, status int, body string, fields ...string) {
	t.Helper()
	if got.outcome != outcome || got.status != status || got.body != body {
		t.Errorf("got %v %d %.50q, want %v %d %.50q", got.outcome, got.status, got.body, outcome, status, body)
	}
	wantFields(t, got.fields, fields...)
}

func TestFieldsAreStoredAsReceivedButForThoseOfOneClient(t *testing.T) {
	r := newRig(t, "ignore: set_cookie", "")
	r.delay = 2 * time.Second
	own := []string{"A: 1", "B: 2", "Set-Cookie: s=1", "Proxy-Authentication-Info: x", "X-Request-Id: 7", "Age: 10"}
	r.exchange("GET /", cc+`max-age=60, private="a", no-cache=B|Unknown: 1|Unknown: 2|`+strings.Join(own, "|"), "body").
		want(t, Miss, 200, "body", append(own, "Cache-Status: Plateau; fwd=uri-miss; stored; ttl=48")...)
	r.pass(5)
	r.exchange("GET /", "", "").want(t, Hit, 200, "body", "Unknown: 1|Unknown: 2", "Age: 17", "Date: Tue, 01 Jan 2030 00:00:02 GMT",
		"Cache-Status: Plateau; hit; ttl=43", "!A:", "!B:", "!Set-Cookie", "!Proxy-", "!X-Request-Id", "!Age: 10")
}

func TestValidationUpdatesTheHeadAndKeepsTheBody(t *testing.T) {
	r := newRig(t, "", "")
	const modified = "Mon, 31 Dec 2029 00:00:00 GMT"
	r.exchange("GET /|V: 1", cc+`max-age=1|Vary: V|ETag: "a"|Last-Modified: `+modified+"|Kept: 1|List: 1|List: 2|Content-Encoding: br", "body")
	r.pass(1)
	got := r.exchange(`GET /|V: 1|If-None-Match: "other"|Range: bytes=1-`, `304|Cache-Control: max-age=60|ETag: W/"a"|List: 3|Content-Encoding: gzip`, "")
	wantFields(t, got.asked, `If-None-Match: "a"`, "If-Modified-Since: "+modified, "V: 1", "Range: bytes=1-", `!If-None-Match: "other"`)
	got.want(t, Revalidated, 206, "ody", "Cache-Status: Plateau; fwd=stale; fwd-status=304; ttl=60")
	r.pass(59)
	r.exchange("GET /|V: 1", "", "").want(t, Hit, 200, "body", "Kept: 1", "List: 3", "!List: 1", "Content-Encoding: br", `ETag: "a"`, "Age: 59")
}

func TestWhatEndsAStoredResponse(t *testing.T) {
	for _, c := range []struct {
		request, response string
		kept              bool
	}{
		{"GET /a/b|Cache-Control: no-cache", `304|ETag: "other"`, false},
		{"GET /a/b|Cache-Control: no-cache", "304|Cache-Control: private", false},
		{"GET /a/b|Cache-Control: no-cache", "304|Set-Cookie: s=1", false},
		{"GET /a/b|Cache-Control: no-cache", "404", false},
		{"GET /a/b|Cache-Control: no-cache|Range: bytes=0-3", `206|ETag: "other"`, false},
		{"GET /a/b|Cache-Control: no-cache|Range: bytes=0-3", `206|ETag: "a"`, true},
		{"GET /a/b|Cache-Control: no-cache", "503", true},
		{"GET /a/b|Cookie: s=1", cc + "private", true},
		{"HEAD /a/b|Cache-Control: no-cache", `200|ETag: "other"`, false},
		{"HEAD /a/b|Cache-Control: no-cache", `200|ETag: "a"`, true},
		{"POST /a/b", "200", false}, {"PUT /a/b", "204", false}, {"DELETE /a/b|Host: Example.com:443", "303", false}, {"UNKNOWN /a/b", "200", false},
		{"POST /a/b", "403", true}, {"POST /a/b", "500", true}, {"OPTIONS /a/b", "200", true}, {"POST /a/b?c", "200", true},
		{"POST /a/", "201|Location: b", false}, {"PUT /c", "200|Content-Location: https://example.com/a/b#top", false},
		{"POST /c|Host: other.example", "201|Location: https://example.com/a/b", true},
		{"POST /c", "201|Location: https://example.com:8443/a/b", true},
	} {
		r := newRig(t, "", "")
		r.exchange("GET /a/b", forAMinute+`|ETag: "a"`, "body")
		if r.exchange(c.request, c.response, "body"); r.holds("/a/b") != c.kept {
			t.Errorf("%+v: the opposite happened", c)
		}
	}
}

func TestAnUnsafeRequestEndsEveryVariantAndKey(t *testing.T) {
	r := newRig(t, "", "")
	targets := []string{"/|A: 1", "/|A: 2", "/|X-Host: a", "/|X-Host: b"}
	for _, target := range targets {
		r.exchange("GET "+target, forAMinute+"|Vary: A", "body")
	}
	r.exchange("POST /", "200", "")
	for _, target := range targets {
		if r.holds(target) {
			t.Errorf("%s is still stored", target)
		}
	}
}

func TestHEADFreshensAResponse(t *testing.T) {
	r := newRig(t, "", "")
	r.exchange("GET /", cc+`max-age=1|ETag: "a"`, "body")
	r.pass(1)
	r.exchange("HEAD /", forAMinute+`|ETag: "a"|New: 1`, "body")
	r.exchange("GET /", "", "").want(t, Hit, 200, "body", "New: 1")
	r.exchange("HEAD /|Cache-Control: no-cache", forAMinute+`|ETag: "a"`, "another length")
	if r.holds("/") {
		t.Error("a response of another length is still stored")
	}
}

func TestConditionsAreAnsweredFromTheStore(t *testing.T) {
	r := newRig(t, "", "")
	r.exchange("GET /", forAMinute+`|ETag: "a"|Last-Modified: @-100|Content-Type: text/plain`, "0123456789")
	ask := func(fields string) result { return r.exchange("GET /|"+fields, "", "") }
	ask(`If-None-Match: "b", W/"a"`).want(t, Hit, 304, "", `ETag: "a"`, "Cache-Control: max-age=60", "!Content-Type")
	ask(`If-None-Match: "b"|If-Modified-Since: @0`).want(t, Hit, 200, "0123456789")
	ask("If-Modified-Since: @-100").want(t, Hit, 304, "")
	ask("If-Modified-Since: @-101").want(t, Hit, 200, "0123456789")
	ask("Range: bytes=2-4").want(t, Hit, 206, "234", "Content-Range: bytes 2-4/10", "Content-Type: text/plain")
	ask(`Range: bytes=-1|If-Range: "a"`).want(t, Hit, 206, "9")
	ask(`Range: bytes=-1|If-Range: "b"`).want(t, Hit, 200, "0123456789")
	ask("Range: bytes=0-0,2-2").want(t, Hit, 200, "0123456789")
	ask("Range: bytes=10-").want(t, Hit, 416, "", "Content-Range: bytes */10", "!Cache-Control")

	r.exchange("GET /gone", `404|Cache-Control: max-age=60|ETag: "a"`, "gone")
	r.exchange(`GET /gone|If-None-Match: "a"|Range: bytes=0-0`, "", "").want(t, Hit, 404, "gone")
}

func TestTheLaterOfTwoFreshResponsesWins(t *testing.T) {
	r := newRig(t, "", "")
	slow, _ := r.begin(r.request("GET /"))
	slow.Find(r.now)
	slow.Join(false)
	r.exchange("GET /", forAMinute+"|Date: @0", "later")
	r.forward(slow, forAMinute+"|Date: @-5", "earlier")
	slow.End()
	r.exchange("GET /", "", "").want(t, Hit, 200, "later")
}

func TestAServersErrorGetsAStaleResponseOnlyIfAllowed(t *testing.T) {
	r := newRig(t, "", "")
	r.exchange("GET /allowed", cc+"max-age=1, stale-if-error=10", "old")
	r.exchange("GET /plain", cc+"max-age=1", "old")
	r.pass(3)
	r.exchange("GET /allowed", "503", "error").want(t, Stale, 200, "old", "Age: 3")
	r.exchange("GET /plain", "503", "error").want(t, Miss, 503, "error")
}

func FuzzMessages(f *testing.F) {
	f.Add(`GET /|Cache-Control: max-stale, a="b\",c"|Range: bytes=1-2`, `Cache-Control: max-age=60, no-cache="a"|Vary: a|ETag: "a"|Age: 1`)
	f.Add("GET /|If-Modified-Since: @0", `CDN-Cache-Control: max-age=60;a=b, private="c", d=(1 2)|Expires: @1|Date: @0`)
	f.Fuzz(func(t *testing.T, request, fields string) {
		r := newRig(t, "", "")
		r.exchange("GET /", "200|"+fields, "body")
		if got := r.exchange(request, "200", "body"); !strings.Contains("body", got.body) {
			t.Errorf("got the body %q", got.body)
		}
		r.exchange("GET /private", "200|"+fields+"|Set-Cookie: a=1", "body")
		if r.holds("/private") {
			t.Error("a response with a cookie was stored")
		}
	})
}
