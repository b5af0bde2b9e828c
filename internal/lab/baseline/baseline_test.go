package baseline

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/testkit/queuetest"
)

const ms = time.Millisecond

// A service is a queue, with what the machine around it adds.
type service struct {
	queuetest.Model
	// wander is the deviation of the machine's speed from second to second.
	wander float64
	// stall is how long it stops, once in a run.
	stall time.Duration
}

// run is a load run in virtual time, with every latency times slower.
func (s service) run(seed uint64, rate float64, seconds int, slower float64) *load.Result {
	r := &load.Result{Header: result.NewHeader(load.Kind), Plan: load.Plan{Rate: rate}, Seconds: float64(seconds)}
	queue, random := s.Start(seed), rand.New(rand.NewPCG(seed, 1))
	stallAt, due := random.Float64()*r.Seconds, 0.0
	for second := range seconds {
		var latency hist.Recorder
		for speed := math.Exp(s.wander * random.NormFloat64()); due < float64(second+1); due += queue.Gap() / rate {
			took := (queue.Serve(due) - due) * slower * speed
			if due >= stallAt {
				took += max(stallAt+s.stall.Seconds()-due, 0)
			}
			latency.Record(time.Duration(took * float64(time.Second)))
		}
		h := latency.Histogram()
		r.Timeline = append(r.Timeline, load.Second{Second: second, Counts: load.Counts{Planned: h.Count(), OK: h.Count()}, Latency: h})
	}
	r.Requests, r.Latency = load.SumSeconds(r.Timeline)
	return r
}

func TestFalseAlarmsAndCatches(t *testing.T) {
	const runs = 200
	even := queuetest.Model{Workers: 20, Service: 20 * ms}
	varied := queuetest.Model{Workers: 20, Service: 20 * ms, CV: 0.7}
	for name, c := range map[string]struct {
		service
		seconds                          int
		leastClear, leastCaught, unclear int
	}{
		"even":          {service: service{Model: even}, seconds: 2, leastClear: runs, leastCaught: runs},
		"varied":        {service: service{Model: varied}, seconds: 5, leastClear: 190, leastCaught: 195},
		"varied, short": {service: service{Model: varied}, seconds: 3, leastClear: 160, leastCaught: 180},
		"a mix":         {service: service{Model: queuetest.Model{Workers: 20, Service: 40 * ms, SlowShare: 0.5, SlowService: 70 * ms}}, seconds: 5, leastClear: 195, leastCaught: 195},
		"a stall":       {service: service{Model: varied, stall: 300 * ms}, seconds: 10, leastClear: 160, leastCaught: 190},
		"a noisy host":  {service: service{Model: even, wander: 0.4}, seconds: 5, unclear: 150},
	} {
		outcomes := func(slower float64) map[result.Outcome]int {
			counts := map[result.Outcome]int{}
			for seed := range uint64(runs) {
				calm := c.service
				calm.stall = 0
				later := c.run(2*seed+1, 200, c.seconds, slower)
				(&Load{earlier: calm.run(2*seed, 200, c.seconds, 1)}).Judge(later, DefaultTolerance)
				counts[later.Gate.Outcome]++
			}
			return counts
		}
		same, slower := outcomes(1), outcomes(1.25)
		t.Logf("%s: unchanged %v; a quarter slower %v", name, same, slower)
		if same[result.Worse] > runs/40 || same[result.NoWorse] < c.leastClear || same[result.Unclear] < c.unclear || slower[result.Worse] < c.leastCaught {
			t.Errorf("%s: want %+v", name, c)
		}
	}
}

func TestJudgesALoadRun(t *testing.T) {
	steady := service{Model: queuetest.Model{Workers: 20, Service: 20 * ms}}
	for want, change := range map[string]func(before, after *load.Result){
		"done No worse than the baseline.":                                      func(_, _ *load.Result) {},
		"missed Worse than the baseline: p50 went from 20 ms to 25 ms, by +25%": func(_, r *load.Result) { *r = *steady.run(1, 200, 5, 1.25) },
		"missed Worse than the baseline: errors went from 0% to 5":              func(_, r *load.Result) { r.Requests.OK -= 51 },
		"missed Worse than the baseline: errors went from 0% to 100%": func(_, r *load.Result) {
			r.Requests.OK, r.Latency, r.Timeline = 0, hist.Histogram{}, nil
		},
		"missed Worse than the baseline: goodput went from 200/s to 100/s, by -50%": func(before, r *load.Result) {
			*r = *steady.run(1, 100, 5, 1)
			before.Goodput, r.Goodput, r.Plan = 200, 100, load.Plan{}
		},
		"done Against the baseline the answer is unclear: errors": func(_, r *load.Result) { r.Requests.OK -= 2 },
		"missed Worse than the baseline: p50 of checkout went from 20 ms to 30 ms": func(before, r *load.Result) {
			before.Endpoints = []load.Endpoint{{Name: "list", Latency: before.Latency}, {Name: "checkout", Latency: steady.run(0, 4, 5, 1).Latency}}
			r.Endpoints = []load.Endpoint{{Name: "list", Latency: r.Latency}, {Name: "checkout", Latency: steady.run(0, 4, 5, 1.5).Latency}}
		},
		"missed Worse than the baseline: first event went from 20 ms to 25 ms": func(before, r *load.Result) {
			before.Events.First, r.Events.First = before.Latency, steady.run(1, 200, 5, 1.25).Latency
		},
		"missed Worse than the baseline: time between events of feed went from 20 ms to 25 ms": func(before, r *load.Result) {
			before.Endpoints = []load.Endpoint{{Name: "feed", Events: load.EventTimes{Between: before.Latency}}}
			r.Endpoints = []load.Endpoint{{Name: "feed", Events: load.EventTimes{Between: steady.run(1, 200, 5, 1.25).Latency}}}
		},
		"done No worse":   func(before, r *load.Result) { before.Events.First, r.Events.First = before.Latency, r.Latency },
		"missed No worse": func(_, r *load.Result) { r.Status = result.Missed },
		"invalid Not compared with the baseline, as the run was interrupted": func(_, r *load.Result) { r.Interrupted = true },
	} {
		before, after := steady.run(0, 200, 5, 1), steady.run(1, 200, 5, 1)
		change(before, after)
		(&Load{earlier: before}).Judge(after, DefaultTolerance)
		if got := fmt.Sprint(after.Status, " ", after.Verdict); !strings.HasPrefix(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
		if err := result.Encode(io.Discard, after); err != nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestJudgesACapacity(t *testing.T) {
	found := func(low, rate, high float64) *capacity.Capacity {
		return &capacity.Capacity{Low: low, Rate: rate, High: &high}
	}
	atLeast := func(rate float64) *capacity.Capacity {
		return &capacity.Capacity{Low: rate, Rate: rate, LowerBound: true}
	}
	usual := found(431, 473, 494)
	for i, c := range []struct {
		before, after *capacity.Capacity
		want          result.Outcome
	}{
		{usual, found(420, 453, 473), result.NoWorse},
		{usual, found(345, 380, 397), result.Worse},
		{usual, found(300, 400, 520), result.Unclear},
		{usual, found(560, 600, 620), result.Better},
		{usual, nil, result.Worse},
		{usual, atLeast(100), result.Unclear},
		{atLeast(100), atLeast(100), result.NoWorse},
		{atLeast(100), found(65, 70, 74), result.Worse},
	} {
		if got := capacityChange(c.before, c.after, DefaultTolerance); got.Outcome != c.want {
			t.Errorf("case %d: %s, %s; want %s", i, got.Outcome, got.ChangeText(), c.want)
		}
	}
}

func TestTheAddressMayDiffer(t *testing.T) {
	for url, same := range map[string]bool{
		"https://b:2/?q=1": true, "b:2?q=1": true, "http://a:1/": false, "http://a:1/x?q=1": false,
	} {
		if err := checkTarget("f", load.Setup{URL: "http://a:1/?q=1"}, load.Setup{URL: url}); (err == nil) != same {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestRequestsMustBeTheSame(t *testing.T) {
	const url = "http://a:1/items?q=REDACTED"
	for _, c := range []struct {
		setup   load.Setup
		refusal string
	}{
		{load.Setup{Method: "GET", URL: "https://b/items?page=2"}, "<nil>"},
		{load.Setup{Method: "GET", URL: "http://a:1/items/1"}, "would be on GET /items/1;"},
		{load.Setup{Method: "GET", URL: "http://a:1?next=/items"}, "would be on GET /;"},
		{load.Setup{Method: "POST", URL: url}, "would be on POST /items;"},
		{load.Setup{Method: "GET", URL: url, Flows: []load.FlowSetup{{Steps: []string{"list", "buy"}}}}, "list, buy"},
		{load.Setup{Method: "GET", URL: url, Stream: target.Stream{Events: 1}}, "with --stream-events 1;"},
		{load.Setup{Method: "GET", URL: url, Stream: target.Stream{Duration: time.Second}}, "with --stream-duration 1s;"},
	} {
		if err := CheckRequests("f", load.Setup{Method: "GET", URL: url}, c.setup); !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: %v", c.setup, err)
		}
	}
}

func TestPathsAfterTheFirstMustMatchToo(t *testing.T) {
	for _, c := range []struct {
		was     load.Setup
		refusal string
	}{
		{load.Setup{Targets: 2, Paths: "a"}, "<nil>"},
		{load.Setup{Targets: 2}, "<nil>"}, // saved without a digest
		{load.Setup{Targets: 2, Paths: "b"}, "would be on another;"},
		{load.Setup{Targets: 1}, "would be on 2 targets;"},
	} {
		if err := CheckRequests("f", c.was, load.Setup{Targets: 2, Paths: "a"}); !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: %v", c.was, err)
		}
	}
}
