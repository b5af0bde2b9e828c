package gateway_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/wait"
)

// namedOrigins starts a server for each name, which answers with it.
func namedOrigins(t *testing.T, names ...string) (urls []string) {
	for _, name := range names {
		urls = append(urls, startOrigin(t, h1, says(name)).URL)
	}
	return urls
}

// withUpstreams reloads the gateway with more upstreams than the rig's one.
func (gw *rig) withUpstreams(upstreams string, routes ...string) {
	gw.t.Helper()
	check(gw.t, gw.Reload(parseConfig(gw.t, mapping(
		`listeners: {name: main, address: "127.0.0.1:0"}, admin: {address: "127.0.0.1:0"}, access_log: stdout`,
		"upstreams: {"+upstreams+"}", "routes: "+list(routes...)))))
}

func TestSharesFollowTheirWeightsWithTheirOwnEdits(t *testing.T) {
	t.Parallel()
	showEdits := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Route"), "/", r.Header.Get("X-Share"))
	}
	gw := plain.start(t, setup{Origin: showEdits})
	gw.withUpstreams(fmt.Sprintf("a: %q, b: %[1]q, idle: %q", gw.Origin.URL, refusingServer(t, h1)), `{path: /,
		request_headers: {set: {X-Route: r}}, response_headers: {set: {X-Said: route}}, upstream: [
			{upstream: idle, weight: 0},
			{upstream: a, weight: 6},
			{upstream: b, weight: 3, request_headers: {set: {X-Share: b}}, response_headers: {set: {X-Said: share}}},
			{respond: {status: 500}}]}`)
	counts := map[string]float64{}
	for range 200 {
		r := gw.Call("GET /")
		counts[fmt.Sprint(r.StatusCode, " ", gw.Logged().Upstream, " ", r.Text, " ", r.Header.Get("X-Said"))]++
	}
	for kind, n := range map[string]float64{"200 a r/ route": 120, "200 b r/b share": 60, "500   route": 20} {
		if math.Abs(counts[kind]-n) > 3 || len(counts) != 3 { // it is at most 2, wherever the turns start
			t.Errorf("want %v of %q: %v", n, kind, counts)
		}
	}
}

func TestAShareIsNoWayAroundAnotherRoute(t *testing.T) {
	t.Parallel()
	gw, urls := plain.start(t, setup{}), namedOrigins(t, "a", "b")
	gw.withUpstreams(fmt.Sprintf("a: %q, b: %q", urls[0], urls[1]),
		"{path: /admin/, upstream: b, allow: 192.0.2.1}", "{path: /public/, strip_prefix: true, upstream: {a: 1, b: 1}}")
	gw.WantRefusal(gw.Call("GET /public/admin/"), 400, "ambiguous_path")
	want(t, "status", gw.Call("GET /public/other").StatusCode, 200)
}

func TestAKeyStaysOnItsServerOnEveryGateway(t *testing.T) {
	t.Parallel()
	s := setup{Servers: namedOrigins(t, "a", "b", "c"), Upstream: `balance: {hash: "t-{header.X-Tenant}", method: round_robin}`}
	first, second := plain.start(t, s), plain.start(t, s)
	keyed, keyless := map[string]bool{}, map[string]bool{}
	for i := range 60 {
		tenant := fmt.Sprint("X-Tenant: ", i)
		server := first.Call("GET /", tenant).Text
		want(t, "the server on another gateway", second.Call("GET /other", tenant).Text, server)
		keyed[server], keyless[first.Call("GET /").Text] = true, true
	}
	want(t, "servers with keys", len(keyed), 3)
	want(t, "servers of requests with no key", len(keyless), 3)
}

func cookieOf(r reply) string {
	pair, _, _ := strings.Cut(r.Header.Get("Set-Cookie"), ";")
	return "Cookie: " + pair
}

func TestACookieKeepsAClientOnItsServerUntilThatIsGone(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		origins := map[string]*origin{}
		s := setup{Upstream: "balance: {cookie: {name: srv, max_age: 1h}}"}
		for _, name := range []string{"a", "b", "c"} {
			origins[name] = serveOrigin(t, porttest.Listen(t), h1, says(name))
			s.Servers = append(s.Servers, origins[name].URL)
		}
		first, second := p.start(t, s), p.start(t, s)
		given := first.Call("GET /", `Cookie: srv=<forged>`)
		attributes := "; Path=/; Max-Age=3600; HttpOnly; SameSite=Lax"
		if p.front.isTLS() {
			attributes += "; Secure"
		}
		want(t, "attributes", given.Header.Get("Set-Cookie")[len("srv=")+16:], attributes)
		stays := func(since reply) {
			for range 6 {
				r := second.Call("GET /", cookieOf(since))
				want(t, "server", r.Text, since.Text)
				wantField(t, r.Header, "Set-Cookie")
			}
		}
		stays(given)
		origins[given.Text].Close()
		moved := second.Call("GET /", cookieOf(given))
		want(t, "status", moved.StatusCode, 200)
		stays(moved)
	})
}

func TestUpstreamsCanShareACookieAndItHoldsAcrossShares(t *testing.T) {
	t.Parallel()
	gw, urls := plain.start(t, setup{}), namedOrigins(t, "a", "b", "c", "d")
	gw.withUpstreams(fmt.Sprintf("x: {servers: [%q, %q], balance: {cookie: srv}}, y: {servers: [%q, %q], balance: {cookie: srv}}", urls[0], urls[1], urls[2], urls[3]),
		"{path: /x, upstream: x}", "{path: /y, upstream: y}", "{path: /both, upstream: [x, y]}")
	x := gw.Call("GET /x")
	y := gw.Call("GET /y", cookieOf(x))
	for range 10 {
		want(t, "x's server", gw.Call("GET /x", cookieOf(y)).Text, x.Text)
		want(t, "y's server", gw.Call("GET /y", cookieOf(y)).Text, y.Text)
		want(t, "the server among shares", gw.Call("GET /both", cookieOf(x)).Text, x.Text)
	}
}

func TestABackupServesWhenEveryOtherServerIsDown(t *testing.T) {
	t.Parallel()
	servers := []string{fmt.Sprintf("{url: %q, backup: true}", namedOrigins(t, "backup")[0])}
	for range 4 {
		servers = append(servers, refusingServer(t, h1))
	}
	gw := plain.start(t, setup{Servers: servers})
	attempts := func() int { return gw.WantOK(gw.Call("POST /"), "backup").Attempts }
	want(t, "attempts at first", attempts(), 5)
	wait.Until(t, "the others are known to be down, and are passed over", func() bool { return attempts() == 1 })
}

func TestEachServerHasMetrics(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Upstream: "retries: 0", Origin: func(w http.ResponseWriter, r *http.Request) {
		map[string]http.HandlerFunc{"/ok": echo, "/4xx": replies(404), "/5xx": replies(503), "/failed": abort, "/abandoned": hold}[r.URL.Path](w, r)
	}})
	server := fmt.Sprintf(`server=%q,upstream="origin"`, gw.Origin.Addr)
	held := gw.Start(gw.Request("GET /abandoned", nil))
	gw.Origin.Received()
	gw.WantMetric(1, "plateau_upstream_server_requests_in_flight", server)
	held.Abort()
	for _, outcome := range []string{"abandoned", "failed", "ok", "4xx", "5xx"} {
		if outcome != "abandoned" {
			gw.Call("GET /" + outcome)
		}
		gw.WantMetric(1, "plateau_upstream_server_requests_total", server, fmt.Sprintf("outcome=%q", outcome))
	}
	gw.WantMetric(5, "plateau_upstream_server_response_seconds_count", server)
	gw.WantMetric(1, "plateau_upstream_server_available", server)

	many, unused := make([]string, 600), socketPath(t)
	for i := range many {
		many[i] = fmt.Sprint("unix:", unused, i)
	}
	check(t, gw.Reload(gw.Config(setup{Servers: many})))
	_, page := gw.Admin("/metrics")
	want(t, "servers with series", strings.Count(page, "\nplateau_upstream_server_available{"), 500)
	want(t, "the rest is counted", strings.Contains(page, "\nplateau_upstream_servers_unreported 100\n"), true)
	want(t, "series of a server that left", strings.Contains(page, gw.Origin.Addr), false)
}
