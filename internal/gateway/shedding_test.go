package gateway_test

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

const (
	placesTaken     = "plateau_overload_in_flight"
	queuedRequests  = "plateau_overload_queued"
	heldTotal       = "plateau_overload_held_total"
	refusalsTotal   = "plateau_overload_refusals_total"
	reasonNow       = "plateau_overload_reason"
	baselineSeconds = "plateau_overload_baseline_seconds"
	selfShedTotal   = "plateau_self_protection_shed_total"
)

func fixedLimit(limit int, wait time.Duration) string {
	return fmt.Sprintf("overload: {min_limit: %d, max_limit: %[1]d, max_wait: %v}", limit, wait)
}

var routesByPriority = []string{
	"{path: /, upstream: origin}",
	"{path: /low, upstream: origin, priority: low}",
	"{path: /high, upstream: origin, priority: high}",
}

// WantShed checks that a request is refused for a cause, and told when to return.
func (gw *rig) WantShed(line, cause string) {
	gw.t.Helper()
	r := gw.Call(line)
	want(gw.t, "attempts", gw.WantRefusal(r, http.StatusServiceUnavailable, cause).Attempts, 0)
	wantField(gw.t, r.Header, "Retry-After", "1")
}

func TestARequestPastTheLimitWaitsAndIsThenShed(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/held", hold), Upstream: fixedLimit(2, brief)})
		held := gw.Occupy(2, "GET /held")
		began := time.Now()
		gw.WantShed("GET /", "shed")
		wantWaited(t, began, brief)
		want(t, "upstream requests", gw.Origin.Requests.Load(), 2)

		held[0].Abort()
		gw.WantCause("client_gone")
		gw.WantOK(gw.Call("GET /"), "")
		gw.WantMetric(1, "plateau_overload_shed_total", `priority="normal"`)
		gw.WantMetric(1, refusalsTotal, `reason="max_limit"`)
	})
}

func TestQueuedRequestsGoByPriority(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, cleartext, func(t *testing.T, p pairing) {
		gate := make(chan struct{}, 1)
		gw := p.start(t, setup{Origin: after(gate, echo), Upstream: fixedLimit(1, time.Hour), Routes: routesByPriority})
		gw.Occupy(1, "GET /")
		for i, path := range []string{"/normal", "/high", "/low"} {
			gw.Start(gw.Request("GET "+path, nil))
			gw.WantMetric(float64(i+1), queuedRequests)
		}
		for _, path := range []string{"/high", "/normal", "/low"} {
			gate <- struct{}{}
			want(t, "next request", gw.Origin.Received().URL.Path, path)
		}
	})
}

func TestAClientThatLeavesTheQueueIsNeverForwarded(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: hold, Upstream: fixedLimit(1, time.Hour)})
		gw.Occupy(1, "GET /")
		call := gw.Start(gw.Request("POST /", strings.NewReader("order")))
		gw.WantMetric(1, queuedRequests)
		call.Abort()
		want(t, "phase", gw.WantCause("client_gone").Phase, "queue")
		gw.WantMetric(0, queuedRequests)
		want(t, "upstream requests", gw.Origin.Requests.Load(), 1)
	})
}

func TestStreamsTunnelsAndSlowUploadsHoldNoPlace(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Upstream: fixedLimit(1, time.Hour), Origin: func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Upgrade") != "" {
				echoWebSocket(w, r)
			} else {
				onPath("/events", stall)(w, r)
			}
		}})
		wantNext(t, gw.Occupy(1, "GET /events")[0].Head().Body, "start")
		_, body := gw.Upload("POST /")
		write(t, body, "begun")
		gw.Origin.Received()
		if !p.front.hasStreams() {
			wantEcho(t, gw.WebSocket(), "hello")
		}
		gw.WantOK(gw.Call("GET /"), "")
		gw.WantMetric(0, placesTaken)
	})
}

// A distant listener delays each handshake for longer than an upload's grace.
type distant struct{ net.Listener }

func (l distant) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	delay.By(2 * brief)
	return conn, err
}

func TestSlowUploadGivesUpItsPlaceAfterASlowHandshake(t *testing.T) {
	t.Parallel()
	origin := serveOrigin(t, distant{listen(t)}, h1TLS, echo)
	gw := pairing{h1, h1TLS}.start(t, setup{Servers: []string{origin.URL}, Upstream: fixedLimit(1, time.Hour)})
	_, body := gw.Upload("POST /")
	write(t, body, "begun")
	origin.Received()
	gw.WantMetric(0, placesTaken)
}

func TestChecksAndOwnRepliesPassAFullLimit(t *testing.T) {
	t.Parallel()
	var checks atomic.Int64
	gw := plain.start(t, setup{
		Upstream: fixedLimit(1, time.Hour) + ", " + oftenChecked,
		Routes:   []string{"{path: /, upstream: origin}", "{path: /own, respond: {body: here}}"},
		Origin: func(w http.ResponseWriter, r *http.Request) {
			if checks.Add(1); r.URL.Path != "/healthz" {
				hold(w, r)
			}
		},
	})
	gw.Start(gw.Request("GET /", nil))
	gw.WantMetric(1, placesTaken)
	before := checks.Load()
	wait.Until(t, "checks go on", func() bool { return checks.Load() > before+2 })
	gw.WantOK(gw.Call("GET /own"), "here")
}

// An overloadRun is a backend of two workers that manages 50 requests a second.
// It gets 20 a second until the gateway has seen that, and then 200, from callers
// that wait so long. Only the path /work needs a worker.
//
// Its tests are not parallel. Together, under the race detector, they would overload
// the gateway in place of the backend.
type overloadRun struct {
	*rig
	ok, shed atomic.Int64
}

// startOverloadRun calls s.Origin, if there is one, before each request's work.
func startOverloadRun(t *testing.T, s setup, wait time.Duration) *overloadRun {
	workers := make(chan struct{}, 2)
	first := s.Origin
	s.Origin = onPath("/work", func(w http.ResponseWriter, r *http.Request) {
		if first != nil {
			first(w, r)
		}
		select {
		case workers <- struct{}{}:
			delay.By(40 * time.Millisecond)
			<-workers
			w.Write([]byte("done"))
		case <-r.Context().Done():
		}
	})
	run := &overloadRun{rig: pairing{h2c, h2c}.start(t, s)}
	run.Answers(10, "GET /work")

	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	client := http.Client{Transport: run.Client.Transport, Timeout: wait}
	req := run.Request("GET /work", nil).WithContext(t.Context())
	clients.Go(func() {
		for due := time.Now(); t.Context().Err() == nil; due = due.Add(5 * time.Millisecond) {
			delay.By(time.Until(due))
			clients.Go(func() {
				if r, err := readReply(client.Do(req)); err == nil && r.StatusCode == http.StatusOK {
					run.ok.Add(1)
				} else if err == nil && r.Header.Get("Retry-After") != "" {
					run.shed.Add(1)
				}
			})
		}
	})
	return run
}

// How well the limit is found is measured in bench/, and tested in virtual time.
func TestOverloadIsShedWithNothingSet(t *testing.T) {
	run := startOverloadRun(t, setup{}, time.Second)
	run.WantProtected()
	want(t, "times the log says so", strings.Count(run.Log.String(), "overload protection engaged"), 1)
	run.WantReason("requests are being refused", "shedding", "callers_gave_up")
	want(t, "refusals are counted by reason", run.Metric(refusalsTotal, `reason="callers_gave_up"`) > 0, true)
}

func (run *overloadRun) WantProtected() {
	run.t.Helper()
	run.WantLog("overload protection engaged")
	wait.Until(run.t, "requests are shed", func() bool { return run.shed.Load() > 20 })
	served := run.ok.Load()
	wait.Until(run.t, "others are still served", func() bool { return run.ok.Load() > served+10 })
}

// WantReason checks that a message of the log, the status and the metrics give the same reason.
func (gw *rig) WantReason(message, state, reason string) {
	gw.t.Helper()
	var o status.Overload
	line := gw.WantLog(message)
	wait.Until(gw.t, "the status says "+state+" for "+reason, func() bool {
		o = gw.Report("").Upstreams[0].Overload
		return o.State == state && o.Reason == reason
	})
	if o.Why == "" || !strings.Contains(line, o.Why) || !strings.Contains(line, "reason="+reason) || !strings.Contains(line, "upstream=origin") {
		gw.t.Errorf("the status says %q, and the log:\n%s", o.Why, line)
	}
	gw.WantMetric(1, "plateau_overload_state", fmt.Sprintf("state=%q", state))
	gw.WantMetric(1, reasonNow, fmt.Sprintf("reason=%q", reason))
	gw.WantMetric(1, reasonNow)
}

func TestAServiceThatSendsItsHeadEarlyIsProtected(t *testing.T) {
	startOverloadRun(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) { flush(w, "") }}, time.Second).WantProtected()
}

func TestAReplyIsTimedToTheFirstByteOfItsBody(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, cleartext, func(t *testing.T, p pairing) {
		work := make(chan struct{})
		gw := p.start(t, setup{Upstream: fixedLimit(1, time.Hour), Origin: func(w http.ResponseWriter, r *http.Request) {
			flush(w, "")
			after(work, stall)(w, r)
		}})
		// Once its head has come, a reply leaves room under max_limit for the next.
		var replies []*http.Response
		for range 3 {
			replies = append(replies, gw.Start(gw.Request("GET /", nil)).Head())
		}
		delay.By(brief) // the origin's work
		want(t, "baseline before any body", gw.Metric(baselineSeconds), 0)
		close(work)
		for _, reply := range replies {
			wantNext(t, reply.Body, "start")
		}
		want(t, "the baseline includes the work", gw.Metric(baselineSeconds) >= brief.Seconds(), true)
	})
}

func TestPatientCallersAreHeldAndOtherPathsPass(t *testing.T) {
	run := startOverloadRun(t, setup{}, time.Hour)
	run.WantReason("overload protection engaged", "holding", "latency_rose")
	wait.Until(t, "seconds of work wait in the gateway", func() bool { return run.Metric(queuedRequests) > 200 })
	want(t, "requests shed", run.shed.Load(), 0)
	want(t, "waits are counted", run.Metric(heldTotal) > 200, true)
	for range 20 {
		want(t, "status of another path", run.Call("GET /cached").StatusCode, http.StatusOK)
	}
	o := run.Report("").Upstreams[0].Overload
	want(t, "requests that have waited", list(o.Requests...), "[GET /work]")
}

func TestMaxWaitShedsPatientCallersOfAGrowingBacklog(t *testing.T) {
	run := startOverloadRun(t, setup{Upstream: "overload: {max_wait: 200ms}"}, time.Hour)
	run.WantProtected()
	run.WantReason("requests are being refused", "shedding", "backlog_grew")
}

func TestAWaitAtMaxLimitIsToldAndSoIsItsEnd(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: onPath("/held", hold), Upstream: fixedLimit(1, time.Hour)})
	held := gw.Occupy(1, "GET /held")[0]
	waiting := gw.Start(gw.Request("GET /", nil))
	gw.WantReason("requests are waiting", "holding", "max_limit")
	gw.WantMetric(1, heldTotal)

	held.Abort()
	want(t, "status", waiting.Reply().StatusCode, http.StatusOK)
	gw.WantLog("held=1 refused=0")
	gw.WantMetric(0, reasonNow)
	_, page := gw.Admin("/status")
	want(t, "the status gives a reason", strings.Contains(page, `"why"`), false)
}

func TestARouteWithOverloadOffPassesAFullLimitUnseen(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/held", hold), Upstream: fixedLimit(1, time.Millisecond), Routes: []string{
			"{path: /, upstream: origin}", "{path: /, methods: POST, upstream: origin, overload: off}",
		}})
		gw.Occupy(3, "POST /held")
		gw.WantMetric(0, placesTaken)
		gw.Occupy(1, "GET /held")
		gw.WantShed("GET /", "shed")
		gw.WantOK(gw.Do(gw.Request("POST /", unsized("order"))), "order")
		gw.WantMetric(1, heldTotal)
	})
}

func TestOverloadIsNotShedWhenObservingOrOff(t *testing.T) {
	for mode, s := range map[string]setup{
		"observe":        {Upstream: "overload: observe"},
		"off":            {Upstream: "overload: off"},
		"off on a route": {Route: "overload: off"},
	} {
		t.Run(mode, func(t *testing.T) {
			run := startOverloadRun(t, s, time.Hour)
			if mode == "observe" {
				run.WantLog("protection only observes")
			}
			wait.Until(t, "the backend has seconds of work waiting", func() bool { return run.Origin.Requests.Load()-run.ok.Load() > 300 })
			want(t, "requests shed", run.shed.Load(), 0)
			want(t, "the log speaks of overload", strings.Contains(run.Log.String(), "overload"), mode == "observe")
		})
	}
}

// holdIfAsked never answers a request with the query "hold".
func holdIfAsked(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery == "hold" {
		hold(w, r)
	}
}

// OccupyManyPaths is Occupy for holdIfAsked. Requests for a single path would pass
// for long polls after fair.Grace, and be evicted for a newcomer.
func (gw *rig) OccupyManyPaths(n int) (calls []*call) {
	gw.t.Helper()
	for i := range n {
		calls = append(calls, gw.Occupy(1, fmt.Sprintf("GET /%c?hold", 'a'+i%26))...)
	}
	return calls
}

func TestTheGatewayShedsOnlyWhatIsAboveItsCap(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: holdIfAsked, Top: "self_protection: {max_in_flight: 10}", Routes: routesByPriority})
		gw.OccupyManyPaths(9)
		gw.WantShed("GET /low", "gateway_overloaded")
		last := gw.Occupy(1, "GET /last?hold")[0]
		gw.WantShed("GET /high", "gateway_overloaded")
		gw.WantLog("reached max_in_flight")

		for _, path := range []string{"/healthz", "/readyz"} {
			code, _ := gw.Admin(path)
			want(t, "status of "+path, code, http.StatusOK)
		}
		gw.WantMetric(2, selfShedTotal, `reason="in_flight"`)

		last.Abort()
		gw.WantCause("client_gone")
		gw.WantOK(gw.Call("GET /"), "")
	})
}

func TestSelfProtectionCanBeReloadedToObserveOrBeOff(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: onPath("/held", hold)})
	gw.Occupy(1, "GET /held")
	for _, step := range []struct {
		mode, answer string
		counted      float64
	}{{"off", "", 0}, {"observe", "", 1}, {"enforce", "[503]", 2}} {
		check(t, gw.Reload(gw.Config(setup{Top: "self_protection: {max_in_flight: 1, mode: " + step.mode + "}"})))
		want(t, "answer in mode "+step.mode, gw.Answers(1, "GET /"), step.answer)
		want(t, "counted in mode "+step.mode, gw.Metric(selfShedTotal), step.counted)
	}
}

func TestTheGatewayShedsWhatIsAboveItsRate(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: says("."), Top: "self_protection: {max_rate: 4/s}"})
	began := time.Now()
	answers := gw.Answers(40, "GET /")
	if served := float64(strings.Count(answers, ".")); served < 2 || served > 2+4*time.Since(began).Seconds() {
		t.Errorf("in %v: %s", time.Since(began), answers)
	}
	gw.WantMetric(float64(strings.Count(answers, "[503]")), selfShedTotal, `reason="rate"`)
	wait.Until(t, "requests are served again", func() bool { return gw.Answers(1, "GET /") == "." })
}

func TestAFullHeapOrTooManyGoroutinesNeverShedEverything(t *testing.T) {
	t.Parallel()
	const leastCap = 32
	runtime.GC() // the live heap is known only after one
	for reason, ceiling := range map[string]string{"heap": "max_heap: 1KB", "goroutines": "max_goroutines: 1"} {
		gw := plain.start(t, setup{Origin: holdIfAsked, Top: "self_protection: {" + ceiling + "}"})
		held := gw.OccupyManyPaths(leastCap)
		wait.Until(t, "requests are shed", func() bool { return gw.Answers(1, "GET /") == "[503]" })
		gw.WantLog("reason=" + reason)

		held[0].Abort()
		gw.WantCause("client_gone")
		gw.WantOK(gw.Call("GET /"), "")
	}
}
