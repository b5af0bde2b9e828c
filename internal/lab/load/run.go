package load

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/machine"
	"example.com/plateau/internal/lab/load/pace"
	"example.com/plateau/internal/sys/mono"
)

const (
	// reconnectPause keeps a closed loop from spinning on a server that is down.
	reconnectPause = 10 * time.Millisecond
	maxTallies     = 16
)

// Progress is the state of a run, as it is reported four times a second.
type Progress struct {
	Elapsed time.Duration
	// Requests, Latency (of ok replies) and Statuses cover the run so far.
	// Requests.Planned is how many have fallen due.
	Requests Counts
	Latency  hist.Histogram
	Statuses map[int]int64
	InFlight int
	// Second is the second that has just ended, and nil three times in four.
	Second *Second
}

// A run is one plan being carried out.
type run struct {
	*Generator
	// ctx ends when the run is interrupted.
	ctx  context.Context
	plan Plan
	// end is when the last request may fall due, at the latest.
	start, end mono.Time
	// streams workers share a line. An open loop starts at least minWorkers.
	streams, minWorkers, maxWorkers int

	working        sync.WaitGroup
	tallies        []*tally
	inFlight, peak atomic.Int64
	// begun counts the requests of a closed loop, and tickets its attempts to begin one.
	begun, tickets atomic.Int64
	// laterSteps counts those begun after their flow's first, and thinking the workers between steps.
	laterSteps, thinking atomic.Int64

	// The rest belongs to the goroutine that collects.
	dispatcher *dispatcher    // nil in a closed loop
	fallenDue  *pace.Schedule // at the first slot not yet counted as planned
	linesUsed  int
	ticks      int
	second     slice
	total      slice
	timeline   []Second
	tokensErr  error
	// stopped is when the last request ended.
	stopped mono.Time
}

func (g *Generator) newRun(ctx context.Context, plan Plan) *run {
	r := &run{Generator: g, ctx: ctx, plan: plan, streams: 1}
	if g.multiplexed() {
		r.streams = cmp.Or(plan.Streams, 1)
		if plan.Open() {
			r.streams = cmp.Or(plan.Streams, defaultOpenStreams)
		}
	}
	r.maxWorkers = min(plan.Connections*r.streams, MaxConnections)
	if plan.Count > 0 && !plan.Open() {
		r.maxWorkers = int(min(int64(r.maxWorkers), plan.Count))
	}
	r.minWorkers = min(g.mostAddresses(), plan.Connections)
	return r
}

// execute sends the load, and returns when every request is accounted for.
func (r *run) execute(alarm *machine.Alarm, report func(Progress)) {
	r.start = mono.Now()
	r.end = r.start + mono.Time(r.plan.length())
	for range min(runtime.GOMAXPROCS(0), maxTallies) {
		r.tallies = append(r.tallies, &tally{start: r.start, halfway: r.start.After(r.plan.length() / 2), endpoints: make([]endpointTally, len(r.endpoints))})
	}
	if r.plan.Open() {
		r.dispatcher, r.fallenDue = newDispatcher(r), r.plan.schedule()
		r.end = r.start + mono.Time(r.fallenDue.End())
		r.working.Go(func() { r.dispatcher.loop(alarm) })
	} else {
		for i := range r.maxWorkers {
			w := r.newWorker(i)
			r.working.Go(func() { r.closedLoop(w) })
		}
	}
	done := make(chan struct{})
	go func() {
		r.working.Wait()
		r.stopped = mono.Now()
		close(done)
	}()

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.maintain()
			r.collect(mono.Now(), report)
		case <-done:
			r.collectLast()
			return
		}
	}
}

func (r *run) closedLoop(w *worker) {
	defer w.retire()
	stride := int64(max(r.plan.Shard.Of, 1))
	// The first request goes even if a busy machine has let a short run pass by.
	for now, first := mono.Now(), true; (first || now < r.end) && r.ctx.Err() == nil; first = false {
		number := (r.tickets.Add(1)-1)*stride + int64(r.plan.Shard.Index)
		if r.plan.Count > 0 && number >= r.plan.Count {
			return
		}
		r.begun.Add(1)
		now = w.send(job{number: number, due: now, started: now})
		if w.outcome.connected == 0 {
			time.Sleep(reconnectPause)
			now = mono.Now()
		}
	}
}

// maintain does what no request sets off.
func (r *run) maintain() {
	if now := mono.Now(); r.dispatcher != nil {
		r.dispatcher.sweep(now, now.Sub(r.start) >= r.fallenDue.End()+r.grace)
	}
	if r.options.Tokens != nil {
		r.tokensErr = cmp.Or(r.options.Tokens.Refresh(), r.tokensErr)
	}
}

// collect adds up the ticks that were over by now.
func (r *run) collect(now mono.Time, report func(Progress)) {
	last := int(now.Sub(r.start)/tick) - 1
	if last < r.ticks {
		return
	}
	var ended []slice
	for _, t := range r.tallies {
		ended = append(ended, t.collect(now)...)
	}
	// A tally may have moved past now. What it hands over joins the last tick.
	for r.ticks <= last {
		sum := r.countDue(time.Duration(r.ticks+1) * tick)
		for _, s := range ended {
			if min(s.tick, last) == r.ticks {
				sum.add(s)
			}
		}
		r.total.add(sum)
		r.second.add(sum)
		var second *Second
		if r.ticks++; r.ticks%ticksPerSecond == 0 {
			second = r.endSecond()
		}
		if report != nil {
			report(Progress{time.Duration(r.ticks) * tick, r.total.counts, r.total.ok, maps.Clone(r.total.statuses), int(r.inFlight.Load()), second})
		}
	}
}

// countDue returns how many more flows and requests were due before elapsed.
func (r *run) countDue(elapsed time.Duration) slice {
	flows := r.begun.Load() - r.total.flows.Planned
	if r.fallenDue != nil {
		flows = r.fallenDue.SkipBefore(elapsed)
	}
	return slice{counts: Counts{Planned: flows + r.laterSteps.Swap(0)}, flows: Counts{Planned: flows}}
}

func (r *run) endSecond() *Second {
	s := r.second
	second := Second{len(r.timeline), s.counts, int(r.inFlight.Load()), s.ok, s.failed, s.statuses, Counts{}}
	if r.program != nil {
		second.Flows = s.flows
	}
	r.timeline, r.second = append(r.timeline, second), slice{}
	return &second
}

// collectLast takes in what is left once the workers have ended.
func (r *run) collectLast() {
	r.collect(r.stopped, nil)
	rest := r.countDue(r.stopped.Sub(r.start) + 1)
	for _, t := range r.tallies {
		for _, s := range t.collect(mono.Now() + mono.Time(tick)) {
			rest.add(s)
		}
	}
	r.total.add(rest)
	if r.second.add(rest); r.second.counts != (Counts{}) {
		r.endSecond()
	}
}

// result gathers the figures. cpu is what the process used meanwhile.
func (r *run) result(cpu time.Duration) *Result {
	var all sums
	var timedOut, lateness, service, firstByte hist.Recorder
	for _, t := range r.tallies {
		all.add(t.sums)
		timedOut.Add(t.timedOut.Histogram())
		lateness.Add(t.lateness.Histogram())
		service.Add(t.service.Histogram())
		firstByte.Add(t.firstByte.Histogram())
	}
	res := newResult(r.Setup(), r.plan)
	for _, t := range r.tallies {
		res.Events.add(t.events.times())
	}
	res.Started = time.Now().Add(-mono.Now().Sub(r.start)).Round(0)
	res.Requests, res.Timeline = r.total.counts, append(res.Timeline, r.timeline...)
	res.Latency, res.FailedLatency, res.TimedOutLatency = r.total.ok, r.total.failed, timedOut.Histogram()
	res.Service, res.Phases.FirstByte = service.Histogram(), firstByte.Histogram()
	res.Statuses, res.BodyBytes = addCounts(res.Statuses, r.total.statuses), all.bodyBytes
	res.Protocols = map[string]int64{protocolHTTP1: all.http1, protocolHTTP2: all.http2}
	maps.DeleteFunc(res.Protocols, func(_ string, n int64) bool { return n == 0 })
	res.Errors = AddFailures(res.Errors, slices.Collect(maps.Values(all.failures)))
	res.Connections = Connections{Reused: all.reused, Resent: all.resent, PeakInFlight: int(r.peak.Load())}
	res.Generator = Health{Lateness: lateness.Histogram(), Queued: all.queued, Skipped: all.skipped, CPUSeconds: cpu.Seconds(), Cores: runtime.GOMAXPROCS(0)}

	elapsed := r.stopped.Sub(r.start).Seconds()
	res.Seconds = min(elapsed, r.plan.length().Seconds())
	delivered := max(res.Seconds, all.delivery.last)
	if r.plan.Open() {
		res.Seconds = min(elapsed, r.fallenDue.End().Seconds())
		delivered = all.delivery.seconds(res.Seconds)
	}
	if res.Seconds > 0 {
		res.Offered, res.Goodput = float64(r.total.flows.Planned)/res.Seconds, float64(r.total.flows.OK)/delivered
	}
	if r.program != nil {
		res.Endpoints, res.Flows = r.endpointResults(), r.total.flows
		res.Flows.Planned = res.Flows.OK + res.Flows.Errors() // less any that an interrupt cut short
	}
	if res.Interrupted = r.ctx.Err() != nil; res.Interrupted {
		counts := &res.Requests
		res.Abandoned = counts.Planned - counts.OK - counts.Errors()
		counts.Planned -= res.Abandoned
	}

	r.uncrowded.add(all.uncrowded)
	res.Generator.Limit, res.Generator.Reason = saturationCheck{res, elapsed, r.maxWorkers, all.served, r.uncrowded, all.thought}.limit()
	return res
}
