package gateway_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/wait"
)

// fetchAt makes a request over a new connection.
func fetchAt(addr net.Addr) (reply, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	return readReply(client.Get("http://" + addr.String() + "/"))
}

func wantServing(t *testing.T, addr net.Addr) {
	t.Helper()
	r, err := fetchAt(addr)
	check(t, err)
	want(t, "status at "+addr.String(), r.StatusCode, http.StatusOK)
}

func TestReloadAddsAndRemovesListeners(t *testing.T) {
	gate := make(chan struct{})
	gw := plain.start(t, setup{Origin: after(gate, says("finished"))})
	main := gw.Addr("main")
	check(t, gw.Reload(gw.Config(setup{Listeners: []string{`{name: extra, address: "127.0.0.1:0"}`}})))
	extra, replies := gw.Addr("extra"), make(chan reply, 1)
	go func() {
		r, _ := fetchAt(extra) // a failure shows as no text
		replies <- r
	}()
	gw.Origin.Received()

	check(t, gw.Reload(gw.Config(setup{})))
	want(t, "the removed listener", gw.Addr("extra"), nil)
	close(gate)
	want(t, "the reply that was under way", wait.Receive(t, replies, "the reply").Text, "finished")
	want(t, "the kept listener", gw.Addr("main").String(), main.String())
	wantServing(t, main)
}

func TestFailedReloadChangesNothing(t *testing.T) {
	gw := plain.start(t, setup{Origin: says("old")})
	hash := fmt.Sprintf("hash=%q", gw.Gateway.Config().Hash)
	gw.WantMetric(1, "plateau_config_last_reload_successful")

	taken := strings.TrimPrefix(gw.Origin.URL, "http://")
	changed := setup{Routes: []string{"{path: /, respond: {body: new}}"}, Listeners: []string{fmt.Sprintf("{name: clash, address: %q}", taken)}}
	if err := gw.Reload(gw.Config(changed)); !strings.Contains(fmt.Sprint(err), "listener clash") {
		t.Fatalf("got %v, want an error that names the listener", err)
	}
	unreadable := errors.New("unreadable")
	want(t, "error", gw.ReloadFrom(func() (*config.Config, error) { return nil, unreadable }), unreadable)
	gw.WantOK(gw.Call("GET /"), "old")
	gw.WantMetric(2, "plateau_config_reloads_total", `result="failed"`)
	gw.WantMetric(0, "plateau_config_last_reload_successful")
	gw.WantMetric(1, "plateau_config_info", hash)

	changed.Listeners = nil
	check(t, gw.Reload(gw.Config(changed)))
	gw.WantOK(gw.Call("GET /"), "new")
	gw.WantMetric(1, "plateau_config_reloads_total", `result="ok"`)
	gw.WantMetric(1, "plateau_config_last_reload_successful")
	gw.WantMetric(0, "plateau_config_info", hash)
}

func TestReloadKeepsConnectionsCountsAndBuckets(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		s := setup{Top: "limits: {few: {rate: 1/m, burst: 2, by: all}}", Route: "limits: few"}
		gw := p.start(t, s)
		gw.Forwarded("GET /")
		s.Route += ", request_headers: {set: {X-New: yes}}"
		check(t, gw.Reload(gw.Config(s)))
		wantField(t, gw.Forwarded("GET /").Header, "X-New", "yes")
		gw.WantRefusal(gw.Call("GET /"), http.StatusTooManyRequests, "rate_limited")
		gw.WantMetric(1, "plateau_upstream_connections_total", `kind="fresh"`)
		gw.WantMetric(3, "plateau_requests_total")
	})
}

func TestReloadKeepsAnUpstreamsLimiter(t *testing.T) {
	s := setup{Origin: onPath("/held", hold), Upstream: fixedLimit(1, time.Millisecond)}
	gw := plain.start(t, s)
	gw.Occupy(1, "GET /held")
	check(t, gw.Reload(gw.Config(s)))
	gw.WantShed("GET /", "shed")
}

func TestWebSocketOutlivesItsListenerRouteAndUpstream(t *testing.T) {
	gw := plain.start(t, setup{Origin: echoWebSocket})
	conn := gw.WebSocket()
	wantEcho(t, conn, "before")
	check(t, gw.Reload(parseConfig(t, "{listeners: '127.0.0.1:0', routes: {path: /, respond: {}}}")))
	wantEcho(t, conn, "after")
}

func TestReusePortSharesAnAddress(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SO_REUSEPORT")
	}
	first := plain.start(t, setup{Listener: "reuse_port: true"})
	shared := setup{Address: first.Addr("main").String()}
	if _, err := gateway.Start(first.Config(shared), gateway.Options{}); err == nil {
		t.Fatal("a gateway without reuse_port joined")
	}
	shared.Listener = "reuse_port: true"
	second := plain.start(t, shared)
	check(t, first.Shutdown(t.Context()))
	second.Forwarded("GET /")
}

func TestBeginDrainFailsReadinessAndKeepsServing(t *testing.T) {
	gw := plain.start(t, setup{})
	want(t, "close announced", gw.Call("GET /").Close, false)
	gw.BeginDrain()
	ready, _ := gw.Admin("/readyz")
	alive, _ := gw.Admin("/healthz")
	want(t, "readiness and liveness", [2]int{ready, alive}, [2]int{503, 200})
	gw.WantMetric(1, "plateau_draining")
	want(t, "close announced", gw.Call("GET /").Close, true)
	check(t, gw.Reload(gw.Config(setup{})))
	want(t, "close announced after a reload", gw.Call("GET /").Close, true)
	wantServing(t, gw.Addr("main"))
	check(t, gw.Shutdown(t.Context()))
	want(t, "reload", gw.Reload(gw.Config(setup{})), gateway.ErrDraining)
}

func TestShutdownServesAClientHeldAtTheCap(t *testing.T) {
	gate := make(chan struct{})
	gw := plain.start(t, setup{Origin: after(gate, echo), Top: "max_connections: 1"})
	first := gw.Dial()
	first.Send(get("/"))
	gw.Origin.Received()
	held := gw.Dial()
	held.Send(get("/"))
	gw.WantLog("max_connections is reached")

	done := gw.StartShutdown(t.Context())
	gw.Origin.Received()
	close(gate)
	gw.WantOK(first.Reply(), "")
	gw.WantOK(held.Reply(), "")
	first.Close()
	held.Close()
	check(t, wait.Receive(t, done, "the shutdown"))
}

func TestReloadExplainsAnAddressThatOverlapsItsOwn(t *testing.T) {
	gw := plain.start(t, setup{})
	admin := gw.AdminAddr().String()
	err := gw.Reload(gw.Config(setup{Address: admin}))
	if !strings.Contains(fmt.Sprint(err), "overlaps "+admin+", which is still open") {
		t.Errorf("got %v", err)
	}
	wantServing(t, gw.Addr("main"))
}
