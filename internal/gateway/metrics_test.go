package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

const (
	requestsTotal    = "plateau_requests_total"
	connections      = "plateau_connections"
	connectionErrors = "plateau_connection_errors_total"
)

func TestRequestsAreCountedByRouteStatusAndCause(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/api/broken", abort), Routes: []string{"{name: api, path: /api/, upstream: origin}"}})
		for _, line := range []string{"POST /api/a", "POST /api/b", "POST /api/broken", "POST /missing"} {
			gw.Do(gw.Request(line, strings.NewReader("12345")))
			gw.Logged()
		}
		gw.WantMetric(4, requestsTotal)
		gw.WantMetric(2, requestsTotal, `route="api"`, `status="200"`, `cause="ok"`)
		gw.WantMetric(1, requestsTotal, `route="api"`, `status="502"`, `cause="upstream_broken"`)
		gw.WantMetric(1, requestsTotal, `route=""`, `status="404"`, `cause="no_route"`)
		gw.WantMetric(3, "plateau_request_duration_seconds_count", `route="api"`)
		gw.WantMetric(15, "plateau_body_bytes_total", `route="api"`, `direction="in"`)
		gw.WantMetric(1, "plateau_upstream_connections_total", `upstream="origin"`, `kind="fresh"`)
		gw.WantMetric(2, "plateau_upstream_connections_total", `upstream="origin"`, `kind="reused"`)
		gw.WantMetric(0, "plateau_upstream_requests_in_flight")
	})
}

func TestTimeAtTheUpstreamIsNotTimeThatTheGatewayAdded(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, cleartext, func(t *testing.T, p pairing) {
		work := ample / 2
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) {
			delay.By(work)
			flush(w, "half")
			delay.By(work)
		}})
		gw.WantOK(gw.Call("GET /"), "half")
		total, added := gw.Metric("plateau_request_duration_seconds_sum"), gw.Metric("plateau_added_duration_seconds_sum")
		if total < 2*work.Seconds() || added <= 0 || added > work.Seconds()/2 {
			t.Errorf("%v s in all and %v s added, for twice %v at the upstream", total, added, work)
		}
		for _, stage := range []string{`stage="wait"`, `stage="stream"`} {
			if spent := gw.Metric("plateau_stage_duration_seconds_sum", stage); spent < work.Seconds()/2 {
				t.Errorf("%s: %v s, for %v at the upstream", stage, spent, work)
			}
		}
	})
}

func TestConnectionsAreCountedByState(t *testing.T) {
	eachFront(t, func(t *testing.T, p pairing) {
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: after(gate, echo)})
		call := gw.Start(gw.Request("GET /", nil))
		gw.Origin.Received()
		gw.WantMetric(1, connections, `listener="main"`, `state="active"`)
		gw.WantMetric(1, "plateau_upstream_requests_in_flight")

		close(gate)
		gw.WantOK(call.Reply(), "")
		gw.WantMetric(1, connections, `state="idle"`)
		gw.WantMetric(1, "plateau_upstream_idle_connections")

		silent := gw.DialTCP()
		gw.WantMetric(1, connections, `state="opening"`)
		silent.Close()
		gw.Client.CloseIdleConnections()
		gw.WantMetric(0, connections)
	})
}

func TestTunnelsAreCounted(t *testing.T) {
	gw := plain.start(t, setup{Origin: tunnel})
	w := gw.Tunnel()
	gw.WantMetric(1, connections, `state="tunnel"`)
	w.Close()
	gw.WantMetric(0, connections)
	gw.WantMetric(1, requestsTotal, `status="101"`)
}

func TestClientsCannotAddSeries(t *testing.T) {
	gw := plain.start(t, setup{Route: `host: "*.known.test"`})
	for _, host := range []string{"Host: chosen.known.test", "Host: chosen.test"} {
		gw.Call("CHOSEN /chosen?chosen", host, "User-Agent: chosen")
		gw.Logged()
	}
	_, page := gw.Admin("/metrics")
	want(t, "a client's word is in the metrics", strings.Contains(strings.ToLower(page), "chosen"), false)
	problems, err := promlint.New(strings.NewReader(page)).Lint()
	check(t, err)
	want(t, "what promlint finds", fmt.Sprint(problems), "[]")
}

func TestAdminPagesAreNotServedToClients(t *testing.T) {
	gw := plain.start(t, setup{Origin: tellPath})
	for _, path := range []string{"/metrics", "/healthz", "/readyz", "/status"} {
		status, _ := gw.Admin(path)
		want(t, "status of "+path, status, http.StatusOK)
		gw.WantOK(gw.Call("GET "+path), path)
	}
}

func TestStuckAccessLogStallsNoRequestAndCountsWhatItDrops(t *testing.T) {
	const dropped = "plateau_access_log_dropped_total"
	unread, stdout := io.Pipe()
	gw := plain.start(t, setup{Stdout: stdout, Routes: []string{named("fixed", "path: /")}})
	t.Cleanup(func() { unread.Close() })

	w, sent := gw.Dial(), 0
	wait.Until(t, "lines are dropped", func() bool {
		for range 500 {
			w.Send(get("/" + strings.Repeat("a", 2000)))
			want(t, "reply", w.Reply().Text, "fixed")
			sent++
		}
		return gw.Metric(dropped) > 0
	})

	go func() { _, _ = io.Copy(gw.accessLog, unread) }()
	wait.Until(t, "each request is either logged or counted", func() bool {
		return strings.Count(gw.accessLog.String(), `"cause"`)+int(gw.Metric(dropped)) == sent
	})
}
