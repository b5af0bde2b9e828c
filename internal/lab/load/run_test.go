package load

import (
	"context"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/testkit/delay"
)

func TestARateIsPlannedExactlyAndSpacedEvenly(t *testing.T) {
	t.Parallel()
	var arrivals notes[int]
	start := time.Now().Add(100 * time.Millisecond)
	g := connect(t, plain.serve(t, func(_ http.ResponseWriter, r *http.Request) {
		arrivals.add(seqOf(r))
		// Bursts, on one connection or over many, would bring some early.
		if early := time.Until(start.Add(time.Duration(seqOf(r)-1) * 2 * time.Millisecond)); early > 0 {
			t.Errorf("request %d came %v early", seqOf(r), early)
		}
	}))
	res := runPlan(t, g, Plan{Rate: 500, Duration: 5 * time.Second, Connections: 50, StartAt: start})
	same(t, res.Requests.Planned, 2500)
	same(t, res.Requests.OK+res.Requests.Unsent, 2500)
	same(t, int64(len(arrivals.all())), res.Requests.OK)
	same(t, res.Offered, 500)
	for _, second := range res.Timeline[:5] {
		same(t, second.Planned, 500)
	}
}

func TestRequestsDueDuringAStallCarryTheWait(t *testing.T) {
	t.Parallel()
	var stall sync.Mutex
	g := connect(t, plain.serve(t, func(_ http.ResponseWriter, r *http.Request) {
		stall.Lock()
		defer stall.Unlock()
		if seqOf(r) == 20 {
			delay.By(time.Second)
		}
	}))
	res := runPlan(t, g, Plan{Rate: 100, Duration: 3 * time.Second, Connections: 2})
	// A third of the requests fall due in the stall, and wait up to a second.
	if latency, service := res.Latency.Quantile(0.9), res.Service.Quantile(0.9); latency < 600*time.Millisecond || service > latency/2 {
		t.Errorf("p90: latency %v, service %v", latency, service)
	}
	if res.Generator.Queued < 50 {
		t.Errorf("%d requests waited for a connection", res.Generator.Queued)
	}
}

func TestWaitingForASlotIsNotLatency(t *testing.T) {
	t.Parallel()
	res := runPlan(t, connect(t, plain.serve(t, answerOK)), Plan{Rate: 1, Duration: 3100 * time.Millisecond, Connections: 100})
	same(t, res.Requests, Counts{Planned: 4, OK: 4})
	if median := res.Latency.Quantile(0.5); median >= 900*time.Millisecond {
		t.Errorf("p50 is %v, about the gap between requests", median)
	}
}

func TestAClosedLoopSendsOnEachConnectionHoweverShortItIs(t *testing.T) {
	t.Parallel()
	res := runPlan(t, connect(t, plain.serve(t, answerOK)), Plan{Duration: time.Nanosecond, Connections: 3})
	same(t, res.Requests, Counts{Planned: 3, OK: 3})
}

func TestAnIdleConnectionTimesNothingOut(t *testing.T) {
	t.Parallel()
	options := plain.serve(t, answerOK)
	options.Timeout = 2 * time.Second
	res := runPlan(t, connect(t, options), Plan{Stages: []Stage{{0.4, 0.4, 2600 * time.Millisecond}}, Connections: 100})
	same(t, res.Requests, Counts{Planned: 2, OK: 2})
	same(t, res.Connections.Opened, 1)
}

func TestFastRefusalsAreNeitherGoodputNorLatency(t *testing.T) {
	t.Parallel()
	const service = 20 * time.Millisecond
	options := plain.serve(t, func(w http.ResponseWriter, r *http.Request) {
		if seqOf(r)%10 < 7 {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			delay.By(service)
		}
	})
	plan := Plan{Count: 100, Objective: NewObjective(DefaultErrors, Bound{99, patient})}
	res := runPlan(t, connect(t, options), plan)
	same(t, res.Requests, Counts{Planned: 100, OK: 30, Failed: 70})
	same(t, res.Statuses, map[int]int64{200: 30, 429: 70})
	same(t, res.Status, result.Missed)
	contains(t, res.Verdict, "70% got 429 Too Many Requests")
	if res.Latency.Min() < service || res.Goodput > 0.301*res.Offered {
		t.Errorf("fastest ok reply %v, goodput %v of %v", res.Latency.Min(), res.Goodput, res.Offered)
	}

	options.Expect, _ = ParseStatuses("429")
	same(t, runPlan(t, connect(t, options), plan).Requests, Counts{Planned: 100, OK: 70, Failed: 30})
}

func TestWhenEveryReplyIsTooSlowNoPercentileIsZero(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		options := p.serve(t, neverAnswer)
		options.Timeout = 50 * time.Millisecond
		res := runPlan(t, connect(t, options), Plan{Count: 6, Connections: 2, Objective: NewObjective(1, Bound{99, time.Second})})
		same(t, res.Requests, Counts{Planned: 6, TimedOut: 6})
		same(t, res.Status, result.Missed)
		contains(t, res.Verdict, "p99 could not be measured")
		contains(t, saved(t, res), `"p99": null`)
		if text := summary(res); strings.Contains(text, "latency (ok)") || strings.Contains(text, " 0 µs") {
			t.Error(text)
		}
	})
}

func TestARateBeyondTheGeneratorEndsOnTimeAndIsInvalid(t *testing.T) {
	// With the patient timeout, sending the backlog would take over a minute.
	started, g := time.Now(), connect(t, plain.serve(t, answerOK))
	g.grace = defaultGrace
	res := runPlan(t, g, Plan{Rate: MaxRate, Duration: 100 * time.Millisecond, Connections: 2, Objective: NewObjective(1)})
	same(t, res.Requests.Planned, 1e8)
	same(t, res.Status, result.Invalid)
	same(t, res.Generator.Limit, LimitCPU)
	contains(t, res.Verdict, "the generator was the limit, not the server")
	if took := time.Since(started); took > patient/2 {
		t.Errorf("took %v", took)
	}
}

func TestAServerThatNeverAnswersCostsNoMemoryForItsBacklog(t *testing.T) {
	options := plain.serve(t, neverAnswer)
	options.Timeout = 200 * time.Millisecond
	g := connect(t, options)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	res := runPlan(t, g, Plan{Rate: 1e7, Duration: 500 * time.Millisecond, Connections: 4})
	runtime.ReadMemStats(&after)
	if c := res.Requests; c.Planned != 5e6 || c.TimedOut < 4 || c.TimedOut+c.Unsent != c.Planned {
		t.Errorf("got %+v", c)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 5e6 {
		t.Errorf("allocated %d bytes, over one a request", allocated)
	}
}

func TestAnInterruptedRunKeepsWhatItMeasured(t *testing.T) {
	for name, plan := range map[string]Plan{"closed": {Duration: time.Hour, Connections: 1}, "open": {Rate: 200, Duration: time.Hour, Connections: 1, Streams: 1}} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				g := connect(t, p.serve(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/6" && ctx.Err() == nil {
						interrupt()
						neverAnswer(w, r)
					}
				}))
				res, err := g.Run(ctx, plan, nil)
				if err != nil {
					t.Fatal(err)
				}
				checkBooks(t, res)
				same(t, res.Requests, Counts{Planned: 5, OK: 5})
				if !res.Interrupted || res.Abandoned < 1 {
					t.Errorf("interrupted %v, abandoned %d", res.Interrupted, res.Abandoned)
				}
				same(t, runPlan(t, g, Plan{Count: 3}).Requests, Counts{Planned: 3, OK: 3})
			})
		})
	}
}

func TestProgressComesFourTimesASecond(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var reports []Progress
	res, err := connect(t, plain.serve(t, answerOK)).Run(ctx, Plan{Rate: 40, Duration: time.Hour}, func(p Progress) {
		if reports = append(reports, p); p.Second != nil {
			stop()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, p := range reports[:4] {
		same(t, p.Elapsed, time.Duration(i+1)*250*time.Millisecond)
		same(t, p.Requests.Planned, int64(i+1)*10)
		same(t, p.Latency.Count(), p.Requests.OK)
	}
	same(t, *reports[3].Second, res.Timeline[0])
}

func TestShardsShareOnePlan(t *testing.T) {
	t.Parallel()
	for _, plan := range []Plan{{Count: 20}, {Rate: 200, Count: 20, Poisson: true, Seed: 5}} {
		var arrivals notes[int]
		options := plain.serve(t, func(_ http.ResponseWriter, r *http.Request) { arrivals.add(seqOf(r)) })
		for index, want := range []int64{7, 7, 6} {
			plan.Shard = Shard{index, 3}
			same(t, runPlan(t, connect(t, options), plan).Requests, Counts{Planned: want, OK: want})
		}
		same(t, len(arrivals.all()), 20)
	}
}
