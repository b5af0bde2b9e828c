package gateway_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/wait"
)

const (
	breakerState  = "plateau_upstream_breaker_state"
	retriesTotal  = "plateau_upstream_retries_total"
	retriesDenied = "plateau_upstream_retries_denied_total"
)

// statusInPath answers /503 with a 503, holds /held, and echoes the rest.
func statusInPath(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
		w.WriteHeader(status)
	} else {
		onPath("/held", hold)(w, r)
	}
}

func TestAnOpenBreakerRefusesEverything(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		s := setup{Origin: statusInPath, Upstream: "breaker: {min_requests: 4, window: 1h, open_for: 1h}"}
		gw := p.start(t, s)
		want(t, "answers", gw.Answers(2, "GET /404")+gw.Answers(2, "GET /500"), "[404][404][500][500]")
		r := gw.Call("GET /")
		want(t, "attempts", gw.WantRefusal(r, http.StatusServiceUnavailable, "breaker_open").Attempts, 0)
		if seconds, _ := strconv.Atoi(r.Header.Get("Retry-After")); seconds < 3500 || seconds > 3600 {
			t.Errorf("Retry-After: %d", seconds)
		}
		gw.WantLog("breaker opened")

		check(t, gw.Reload(gw.Config(s)))
		gw.WantRefusal(gw.Call("GET /"), http.StatusServiceUnavailable, "breaker_open")
		want(t, "upstream requests", gw.Origin.Requests.Load(), 4)

		check(t, gw.Reload(gw.Config(setup{})))
		gw.WantOK(gw.Call("GET /"), "")
	})
}

func TestTrialsDecideWhetherABreakerCloses(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: statusInPath, Upstream: fmt.Sprintf("breaker: {min_requests: 1, open_for: %v, trials: 2}", brief)})
	try := func(line, answer, state string) {
		t.Helper()
		wait.Until(t, "a trial is let through", func() bool { return gw.Answers(1, line) == answer })
		want(t, "the breaker is "+state, gw.Metric(breakerState, fmt.Sprintf("state=%q", state)), 1)
	}
	began := time.Now()
	try("GET /500", "[500]", "open")
	try("GET /", "", "half_open")
	wantWaited(t, began, brief)
	try("GET /500", "[500]", "open")
	try("GET /", "", "half_open")
	try("GET /", "", "closed")
	gw.WantLog("breaker closed")
}

func TestThereIsNoBreakerUnlessOneIsSet(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: statusInPath})
	want(t, "answers", gw.Answers(40, "GET /500"), strings.Repeat("[500]", 40))
	want(t, "upstream requests", gw.Origin.Requests.Load(), 40)
}

func TestABreakerJudgesARequestAfterItsRetries(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Servers: []string{refusingServer(t, h1), startOrigin(t, h1, says("b")).URL}, Upstream: touchy})
	want(t, "answers", gw.Answers(3, "POST /"), "bbb")
}

func TestABreakerThatWasDroppedStaysClosed(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	gw := plain.start(t, setup{Origin: after(gate, statusInPath), Upstream: touchy})
	call := gw.Occupy(1, "GET /500")[0]
	check(t, gw.Reload(gw.Config(setup{})))
	close(gate)
	call.Reply()
	gw.Logged()
	gw.WantNoMarkAgainstAServer()
}

func TestRetriesStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const clients, each = 10, 15
	eachOf(t, onlyPlain, cleartext, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: abort, Upstream: "retries: 2, retry_budget: 10%"})
		began := time.Now()
		for range each {
			var calls []*call
			for range clients {
				calls = append(calls, gw.Start(gw.Request("GET /", nil)))
			}
			for _, call := range calls {
				gw.WantRefusal(call.Reply(), http.StatusBadGateway, "upstream_broken")
			}
		}
		allowed := 100 + 0.1*clients*each + 10*time.Since(began).Seconds()
		retries := float64(gw.Origin.Requests.Load() - clients*each)
		if retries < 100 || retries > allowed {
			t.Errorf("%v retries reached the server; want from 100 to %.0f", retries, allowed)
		}
		gw.WantMetric(retries, retriesTotal)
		want(t, "some were denied", gw.Metric(retriesDenied) > 0, retries < 2*clients*each)
	})
}

func TestAStreamThatIsResetIsAFailureAndNoRace(t *testing.T) {
	t.Parallel()
	eachOf(t, onlyPlain, anyHTTP2, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/reset", abort), Upstream: "retries: 1"})
		gw.WantOK(gw.Call("GET /"), "")
		want(t, "attempts", gw.WantRefusal(gw.Call("GET /reset"), http.StatusBadGateway, "upstream_broken").Attempts, 2)
	})
}

func TestKillingOneOfThreeServersLosesNoIdempotentRequest(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, anyProtocol, func(t *testing.T, p pairing) {
		var dying atomic.Bool
		caught := make(chan struct{}, 8)
		victim := serveOrigin(t, porttest.Listen(t), p.back, func(w http.ResponseWriter, r *http.Request) {
			if dying.Load() {
				caught <- struct{}{}
				hold(w, r)
			}
		})
		gw := p.start(t, setup{Servers: []string{victim.URL, startOrigin(t, p.back, nil).URL, startOrigin(t, p.back, nil).URL}})
		load := gw.StartTraffic(4, "GET /")
		load.Await(20)
		dying.Store(true)
		wait.Receive(t, caught, "a request to die with the server")
		victim.Close()
		gw.WantLog("server ejected")
		load.Await(20)
		load.Stop()
	})
}

func TestEveryRequestThatDiesWithItsConnectionIsRetried(t *testing.T) {
	t.Parallel()
	const requests = 150 // more than a budget saves up
	for _, mode := range []string{"enforce", "off"} {
		var arrived atomic.Int64
		crash, recovered := make(chan struct{}), make(chan struct{})
		gw := plain.start(t, setup{Upstream: "retry_budget: 1%, overload: " + mode, Origin: func(w http.ResponseWriter, r *http.Request) {
			if arrived.Add(1) <= requests {
				after(crash, abort)(w, r)
			} else {
				after(recovered, echo)(w, r)
			}
		}})
		calls := gw.Occupy(requests, "GET /")
		close(crash)
		gw.WantMetric(requests, retriesTotal)
		close(recovered)
		for _, call := range calls {
			gw.WantOK(call.Reply(), "")
		}
	}
}

func TestTotalTimeoutIsOneBudgetForAllAttempts(t *testing.T) {
	t.Parallel()
	eachBack(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Upstream: "retries: 10", Route: timeouts("total", ample), Origin: func(w http.ResponseWriter, r *http.Request) {
			delay.By(ample * 2 / 5) // each attempt alone would be in time
			abort(w, r)
		}})
		if e := gw.WantRefusal(gw.Call("GET /"), http.StatusGatewayTimeout, "deadline"); e.Attempts > 3 {
			t.Errorf("%d attempts", e.Attempts)
		}
	})
}

func TestTotalTimeoutCoversTheQueue(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: hold, Upstream: fixedLimit(1, time.Hour) + ", " + touchy, Routes: []string{
			"{path: /, upstream: origin}",
			mapping("path: /hurried, upstream: origin", timeouts("total", brief)),
		}})
		gw.Occupy(1, "GET /")
		began := time.Now()
		want(t, "phase", gw.WantRefusal(gw.Call("GET /hurried"), http.StatusGatewayTimeout, "deadline").Phase, "queue")
		wantWaited(t, began, brief)
		gw.WantNoMarkAgainstAServer()
	})
}
