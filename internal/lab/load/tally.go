package load

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/scenario"
	"example.com/plateau/internal/sys/mono"
)

// tick is how often the tallies are collected and progress is reported.
const (
	tick           = time.Second / ticksPerSecond
	ticksPerSecond = 4
)

// An outcome is what became of one request that a worker took up.
type outcome struct {
	job
	// connected is when the request had its connection, and is zero if it never did.
	connected, firstByte, ended mono.Time
	// status is zero unless a whole reply came.
	status int
	// cause is empty for an ok request. err may say more of it.
	cause     Cause
	err       error
	bodyBytes int64
	// failed is the worker, if there is an err for it to put in words.
	failed *worker
	// uncrowded means that at most half of the workers allowed were busy.
	uncrowded             bool
	http2, reused, resent bool
	// abandoned means that the run was interrupted first.
	abandoned bool

	// action is nil without a scenario, where each request is a flow of its own.
	action *scenario.Action
	flow   flowTimes
	// last means that the flow has no more steps.
	last bool
}

// A tally is where some of a run's workers record what happens. There are
// about as many as cores, so that its lock is seldom contended.
type tally struct {
	start, halfway mono.Time

	mu sync.Mutex
	// What ended in the present tick, and earlier ticks not yet collected.
	tick               int
	counts, flows      Counts
	okNow, failedNow   hist.Recorder
	statuses           map[int]int64
	uncollected        []slice
	timedOut, lateness hist.Recorder
	service, firstByte hist.Recorder
	events             eventTally
	endpoints          []endpointTally
	sums
}

// A slice is what ended in one tick, or in several added up.
type slice struct {
	tick          int
	counts, flows Counts
	ok, failed    hist.Histogram
	statuses      map[int]int64
}

func (s *slice) add(other slice) {
	s.counts.Add(other.counts)
	s.flows.Add(other.flows)
	s.ok, s.failed = hist.Merge(s.ok, other.ok), hist.Merge(s.failed, other.failed)
	s.statuses = addCounts(s.statuses, other.statuses)
}

func addCounts[K comparable](sum, more map[K]int64) map[K]int64 {
	if sum == nil {
		return maps.Clone(more)
	}
	for key, n := range more {
		sum[key] += n
	}
	return sum
}

// sums are a run's figures that are not kept by the second.
type sums struct {
	failures                             failures
	http1, http2, reused, resent, queued int64
	skipped, bodyBytes                   int64
	// Service times of whole replies of any status: all, and the uncrowded ones.
	served, uncrowded average
	delivery          delivery
	// thought is the time that ended flows spent thinking.
	thought time.Duration
}

type failures map[Cause]Failure

func (all *failures) add(f Failure) {
	if *all == nil {
		*all = failures{}
	}
	old := (*all)[f.Cause]
	(*all)[f.Cause] = Failure{f.Cause, old.Count + f.Count, cmp.Or(old.Example, f.Example)}
}

// record counts a request that was not ok. Only the first of a cause is put in words.
func (all *failures) record(o *outcome) {
	failure := Failure{Cause: o.cause, Count: 1}
	if (*all)[o.cause].Example == "" && o.failed != nil {
		failure.Example = o.failed.example()
	}
	all.add(failure)
}

func (s *sums) add(other sums) {
	for _, f := range other.failures {
		s.failures.add(f)
	}
	s.http1 += other.http1
	s.http2 += other.http2
	s.reused += other.reused
	s.resent += other.resent
	s.queued += other.queued
	s.skipped += other.skipped
	s.bodyBytes += other.bodyBytes
	s.served.add(other.served)
	s.uncrowded.add(other.uncrowded)
	s.delivery.add(other.delivery)
	s.thought += other.thought
}

type average struct {
	count   int64
	seconds float64
}

func (a *average) add(other average) { a.count += other.count; a.seconds += other.seconds }
func (a average) mean() float64      { return a.seconds / float64(max(a.count, 1)) }

func (t *tally) record(o *outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advanceTo(o.ended)
	if o.scheduled {
		t.lateness.Record(o.lateness)
	}
	if o.queued {
		t.queued++
	}
	if o.resent {
		t.resent++
	}
	if o.status != 0 {
		t.recordReply(o)
	}

	latency := o.ended.Sub(o.due)
	var one Counts
	switch o.cause {
	case "":
		one.OK = 1
		t.okNow.Record(latency)
		t.service.Record(o.ended.Sub(o.connected))
		t.firstByte.Record(o.firstByte.Sub(o.connected))
	case CauseTimeout, CauseConnectTimeout:
		one.TimedOut = 1
		t.timedOut.Record(latency)
	case CausePorts, CauseDescriptors:
		one.Unsent = 1
	default:
		one.Failed = 1
		t.failedNow.Record(latency)
	}
	if t.counts.Add(one); o.cause != "" {
		t.failures.record(o)
	}
	if o.last || o.cause != "" {
		t.recordFlow(o, one)
	}
	if o.action != nil {
		t.endpoints[o.action.Endpoint].record(o, one, t.halfway)
	}
}

// recordFlow counts a flow as its last step was counted.
func (t *tally) recordFlow(o *outcome, one Counts) {
	t.flows.Add(one)
	t.thought += o.flow.thought
	if o.cause != "" {
		return
	}
	ended := o.ended.Sub(t.start)
	if o.flow.open {
		ended -= o.flow.thought // which is not the server falling behind
	}
	t.delivery.record(o.flow.due.Sub(t.start), ended)
}

func (t *tally) recordReply(o *outcome) {
	if t.statuses == nil {
		t.statuses = map[int]int64{}
	}
	t.statuses[o.status]++
	t.bodyBytes += o.bodyBytes
	if o.http2 {
		t.http2++
	} else {
		t.http1++
	}
	if o.reused {
		t.reused++
	}
	service := average{1, o.ended.Sub(o.connected).Seconds()}
	t.served.add(service)
	if o.uncrowded {
		t.uncrowded.add(service)
	}
}

// drop records requests that no worker took up in time. If the run was not
// starved of workers, it was the generator that overslept.
func (t *tally) drop(n int64, now mono.Time, starved bool) {
	if n == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advanceTo(now)
	t.counts.Unsent += n
	t.flows.Unsent += n
	if !starved {
		t.skipped += n
	}
	t.failures.add(Failure{Cause: CauseBacklog, Count: n})
}

// collect hands over the ticks that were over by now.
func (t *tally) collect(now mono.Time) []slice {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advanceTo(now)
	slices := t.uncollected
	t.uncollected = nil
	return slices
}

// advanceTo starts a new tick when its time has come. A request is thus filed
// by when it ended, however late the collector runs.
func (t *tally) advanceTo(now mono.Time) {
	present := int(now.Sub(t.start) / tick)
	if present <= t.tick {
		return
	}
	if t.counts != (Counts{}) {
		t.uncollected = append(t.uncollected, slice{t.tick, t.counts, t.flows, t.okNow.Histogram(), t.failedNow.Histogram(), t.statuses})
		t.counts, t.flows, t.statuses = Counts{}, Counts{}, nil
		t.okNow.Reset()
		t.failedNow.Reset()
	}
	t.tick = present
}
