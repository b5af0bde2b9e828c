package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/wait"
)

// A shadow is the origin behind the upstream "shadow".
type shadow struct {
	*origin
	bodies chan string
}

// startMirrored runs a gateway whose route has these settings. The shadow answers with handler,
// or with 200 if that is nil.
func startMirrored(t *testing.T, p pairing, route string, handler http.HandlerFunc) (*rig, shadow) {
	s := shadow{bodies: make(chan string, 1000)}
	s.origin = startOrigin(t, p.back, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if s.bodies <- string(body); handler != nil {
			handler(w, r)
		}
	})
	// A busy test machine must not pass for a shortage of CPU.
	return p.start(t, setup{Upstreams: fmt.Sprintf("shadow: %q", s.URL), Route: route, Top: "self_protection: off"}), s
}

func (s shadow) body() string { return wait.Receive(s.t, s.bodies, "a copy") }

func TestAMirrorGetsTheBodyHoweverItArrives(t *testing.T) {
	t.Parallel()
	eachOf(t, []protocol{h1, h2c, h3}, []protocol{h1, h2c}, func(t *testing.T, p pairing) {
		gw, shadow := startMirrored(t, p, "mirror: {upstream: shadow, max_body: 200KB}", nil)
		long := strings.Repeat("0123456789", 20_000)
		for _, text := range []string{"", "short", long} {
			for _, body := range []io.Reader{strings.NewReader(text), unsized(text)} {
				gw.WantOK(gw.Do(gw.Request("POST /a?b", body, "Expect: 100-continue")), text)
				want(t, "the copy's body", shadow.body(), text)
				want(t, "the copy's target", shadow.Received().RequestURI, "/a?b")
			}
		}
		gw.WantOK(gw.Do(gw.Request("POST /", strings.NewReader(long+"!"))), long+"!")
		gw.WantOK(gw.Do(gw.Request("POST /", unsized(long+"!"))), long+"!")
		gw.WantMetric(2, "plateau_mirror_requests_total", `outcome="body_too_large"`)
		gw.WantMetric(6, "plateau_mirror_requests_total", `outcome="ok"`, `route="all"`, `upstream="shadow"`)
		gw.WantMetric(0, "plateau_mirror_body_bytes")
		gw.WantMetric(8, "plateau_requests_total")
	})
}

func TestHalfABodyIsNotMirrored(t *testing.T) {
	t.Parallel()
	gw, shadow := startMirrored(t, plain, "mirror: shadow", nil)
	_, body := gw.Upload("POST /")
	write(t, body, "half")
	gw.WantMetric(4, "plateau_mirror_body_bytes")
	body.CloseWithError(io.ErrUnexpectedEOF)
	gw.WantMetric(1, "plateau_mirror_requests_total", `outcome="body_incomplete"`)
	gw.WantMetric(0, "plateau_mirror_body_bytes")
	want(t, "copies", shadow.Requests.Load(), 0)
}

func TestACopyHasNoCredentialsUnlessAsked(t *testing.T) {
	t.Parallel()
	const route = `request_headers: {set: {X-Route: "1", X-Api-Key: ours, X-Session: "{cookie.s}"}}, mirror: `
	sent := []string{"Authorization: Bearer a", "Cookie: s=b", "X-CSRF-Token: c", "Idempotency-Key: d"}
	for mirror, expected := range map[string]string{
		"shadow":                                "|||d|1||",
		"{upstream: shadow, credentials: true}": "Bearer a|s=b|c|d|1|ours|b",
		"{upstream: shadow, request_headers: {set: {Authorization: own}, remove: X-Route}}": "own|||d|||",
		"{upstream: shadow, credentials: true, request_headers: none}":                      "Bearer a|s=b|c|d|||",
	} {
		gw, shadow := startMirrored(t, plain, route+mirror, nil)
		summary := func(r *http.Request) string {
			var values []string
			for _, name := range []string{"Authorization", "Cookie", "X-CSRF-Token", "Idempotency-Key", "X-Route", "X-Api-Key", "X-Session"} {
				values = append(values, r.Header.Get(name))
			}
			return strings.Join(values, "|")
		}
		want(t, "the real request", summary(gw.Forwarded("GET /", sent...)), "Bearer a|s=b|c|d|1|ours|b")
		want(t, mirror, summary(shadow.Received()), expected)
	}
}

func TestACopyHasTheRequestsIdButNoKeyOfAnEarlierRoute(t *testing.T) {
	t.Parallel()
	shadow := startOrigin(t, h1, nil)
	gw := plain.start(t, setup{
		Upstreams: fmt.Sprintf("shadow: %q", shadow.URL), Top: "self_protection: off, auth: " + mapping(keysAuth(t, "header: X-Key")),
		Routes: []string{"{path: /old, auth: clients, reroute: /new}", `{path: /new, upstream: origin, mirror: shadow, request_headers: {set: {X-Id: "{request.id}"}}}`},
	})
	served, copied := gw.Forwarded("GET /old", "X-Key: "+mobileKey).Header, shadow.Received().Header
	wantField(t, copied, "X-Id", served.Get("X-Id"))
	wantField(t, copied, "X-Key")
}

func TestAMirrorHasItsOwnTargetAndHost(t *testing.T) {
	t.Parallel()
	gw, shadow := startMirrored(t, plain, `replace_prefix: /v1/, upstream_host: "{header.X-Site}.test", mirror: [
		{upstream: shadow, rewrite: "/copy{request.path}", upstream_host: shadow.test, body: false}]`, nil)
	gw.WantOK(gw.Do(gw.Request("POST /a?b", strings.NewReader("text"), "X-Site: one")), "text")
	served, copied := gw.Origin.Received(), shadow.Received()
	want(t, "the real request", served.Host+served.RequestURI, "one.test/v1/a?b")
	want(t, "the copy", copied.Host+copied.RequestURI+shadow.body(), "shadow.test/copy/a?b")
}

func TestMirrorsGetTheirShares(t *testing.T) {
	t.Parallel()
	gw, shadow := startMirrored(t, plain, "mirror: [{upstream: shadow, share: 1/3}, {upstream: shadow, share: 10%}, {upstream: origin, share: 0%}]", nil)
	for range 90 {
		gw.Call("GET /")
	}
	gw.WantMetric(0, "plateau_mirror_requests_in_flight")
	// Wherever their turns start, the mirrors get 29 to 31 and 8 to 11.
	if n := shadow.Requests.Load(); n < 37 || n > 42 {
		t.Errorf("got %d copies of 90 requests, want about 39", n)
	}
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 90)
}

func TestAStalledMirrorHoldsUpNoRequest(t *testing.T) {
	t.Parallel()
	gw, _ := startMirrored(t, pairing{h1, h2c}, "mirror: {upstream: shadow, timeout: 1h}", hold)
	for range 520 {
		want(t, "status", gw.Call("GET /").StatusCode, 200)
	}
	gw.WantMetric(512, "plateau_mirror_requests_in_flight")
	gw.WantMetric(8, "plateau_mirror_requests_total", `outcome="busy"`)
}

func TestAMirrorsFailuresAreOnlyCounted(t *testing.T) {
	t.Parallel()
	for outcome, handler := range map[string]http.HandlerFunc{"4xx": http.NotFound, "failed": abort} {
		gw, _ := startMirrored(t, plain, "mirror: shadow", handler)
		gw.WantOK(gw.Call("POST /"), "")
		gw.WantMetric(1, "plateau_mirror_requests_total", `outcome="`+outcome+`"`)
	}
	gw, _ := startMirrored(t, plain, "mirror: {upstream: shadow, timeout: 20ms}", hold)
	gw.WantOK(gw.Call("GET /"), "")
	gw.WantMetric(1, "plateau_mirror_requests_total", `outcome="failed"`)
}

func TestAReroutedRequestIsCopiedOnce(t *testing.T) {
	t.Parallel()
	shadow := startOrigin(t, h1, nil)
	gw := plain.start(t, setup{
		Upstreams: fmt.Sprintf("shadow: %q", shadow.URL), Top: "self_protection: off, defaults: {mirror: shadow}",
		Routes: []string{"{path: /old, reroute: /new}", "{path: /new, upstream: origin}"},
	})
	gw.WantOK(gw.Do(gw.Request("POST /old", unsized("text"))), "text")
	gw.WantMetric(0, "plateau_mirror_requests_in_flight")
	gw.WantMetric(1, "plateau_mirror_requests_total")
	copied := shadow.Received()
	want(t, "the copy", fmt.Sprint(copied.RequestURI, copied.ContentLength), "/old4")
}
