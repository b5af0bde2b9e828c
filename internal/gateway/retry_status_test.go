package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/wait"
)

// busyAtFirst reads each request, and refuses the first n with 503 and their number.
func busyAtFirst(n int64) http.HandlerFunc {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		nth := seen.Add(1)
		if nth > n {
			echo(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // a body cut short shows in the client's reply
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprint(w, "busy ", nth)
	}
}

func TestAListedStatusIsRetriedWithTheWholeBody(t *testing.T) {
	t.Parallel()
	eachOf(t, []protocol{h1, h2c, h3}, []protocol{h1, h2c}, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: busyAtFirst(2), Upstream: "retries: {statuses: 503}"})
		body := strings.Repeat("0123456789", 5000)
		want(t, "attempts", gw.WantOK(gw.Do(gw.Request("PUT /", unsized(body))), body).Attempts, 3)
		want(t, "the warning has a cause", strings.Contains(gw.WantLog("status 503"), "cause="), false)
	})
}

func TestWhichResponsesAreRetried(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		upstream, route, line string
		size, attempts        int
	}{
		"by default":       {"", "", "GET /", 0, 1},
		"another status":   {"retries: {statuses: 502}", "", "GET /", 0, 1},
		"to the count":     {"retries: {statuses: [502, 503], count: 3}", "", "GET /", 0, 4},
		"unsafe method":    {"retries: {statuses: 503}", "", "POST /", 10, 1},
		"any method":       {"retries: {statuses: 503, any_method: true}", "", "POST /", 30_000, 3},
		"long body":        {"retries: {statuses: 503}", "", "PUT /", 300_000, 1},
		"the route's":      {"retries: 0", "retries: {statuses: 503, count: 1}", "GET /", 0, 2},
		"none on a route":  {"retries: {statuses: 503}", "retries: 0", "GET /", 0, 1},
		"no time for more": {"", "retries: {statuses: 503, backoff: 1h}, timeouts: {total: 1m}", "GET /", 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			gw := plain.start(t, setup{Origin: busyAtFirst(100), Upstream: c.upstream, Route: c.route})
			r := gw.Do(gw.Request(c.line, strings.NewReader(strings.Repeat("x", c.size))))
			want(t, "the last response", fmt.Sprint(r.StatusCode, " ", r.Text), fmt.Sprint("503 busy ", c.attempts))
			want(t, "attempts", gw.WantCause("ok").Attempts, c.attempts)
		})
	}
}

func TestARetryOnAStatusGoesToAnotherServerAfterItsBackoff(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{
		Servers:  []string{startOrigin(t, h1, replies(503)).URL, namedOrigins(t, "well")[0]},
		Upstream: "balance: round_robin, retries: {statuses: 503, count: 1, backoff: 50ms}",
	})
	began := time.Now()
	want(t, "attempts", gw.WantOK(gw.Call("GET /"), "well").Attempts, 2)
	want(t, "it waited", time.Since(began) >= 50*time.Millisecond, true)
	gw.WantMetric(1, "plateau_upstream_server_requests_total", `outcome="5xx"`)
}

func TestRetriesOnAStatusStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: replies(503), Top: "self_protection: off", Upstream: "overload: off, retry_budget: 1%, retries: {statuses: 503, count: 3}"})
	for gw.Metric("plateau_upstream_retries_denied_total") == 0 {
		var calls []*call
		for range 60 {
			calls = append(calls, gw.Start(gw.Request("GET /", nil)))
		}
		for _, c := range calls {
			r := c.Reply()
			want(t, "the server's own response", fmt.Sprint(r.StatusCode, r.Header.Get("Proxy-Status")), "503")
		}
		if gw.Origin.Requests.Load() > 5000 {
			t.Fatal("no retry was denied")
		}
	}
}

func TestATimeoutIsRetriedWhereTheConfigAsks(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{
		Servers:  []string{startOrigin(t, h1, hold).URL, namedOrigins(t, "well")[0]},
		Upstream: "balance: round_robin, retries: {on_timeout: true, count: 10}", Route: "timeouts: {first_byte: 300ms}",
	})
	want(t, "retried", gw.WantOK(gw.Call("GET /"), "well").Attempts > 1, true)
}

func TestEachAttemptHasItsOwnTimeout(t *testing.T) {
	t.Parallel()
	eachOf(t, onlyPlain, []protocol{h1, h2c}, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{
			Origin: func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/body" {
					flush(w, "begun")
				}
				if r.URL.Path != "/quick" {
					hold(w, r)
				}
			},
			Routes: []string{
				"{path: /quick, upstream: origin}",
				"{path: /, upstream: origin, timeouts: {attempt: 50ms, total: 1m}, retries: {count: 2, on_timeout: true}}",
				"{path: /once, upstream: origin, timeouts: {attempt: 50ms}}",
				"{path: /body, upstream: origin, timeouts: {attempt: 100ms}}",
			},
		})
		gw.WantOK(gw.Call("GET /quick"), "") // opens the connection, since a timeout in connecting is always retried
		gw.WantRefusal(gw.Call("GET /once"), 504, "upstream_timeout")
		gw.WantMetric(0, "plateau_upstream_retries_total")
		gw.WantRefusal(gw.Call("GET /"), 504, "upstream_timeout")
		gw.WantMetric(2, "plateau_upstream_retries_total")
		// On a busy machine, the time may be up before the head has come.
		wait.Until(t, "a body is cut", func() bool {
			r, err := readReply(gw.Client.Do(gw.Request("GET /body", nil)))
			if errors.Is(err, context.DeadlineExceeded) || err == nil && r.StatusCode != http.StatusGatewayTimeout {
				t.Fatalf("got %q and the error %v", r.Text, err)
			}
			return err != nil
		})
	})
}
