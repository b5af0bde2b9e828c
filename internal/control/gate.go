package control

import (
	"math"
	"time"

	"example.com/plateau/internal/mono"
)

// A Gate decides how many requests a backend is given at once, which of the
// rest go next, and which are refused. docs/overload.md explains its rules.
// Each stage has a file: a watch suspects overload, a search uses probes to
// tell full from slow, the limit adapts, a hold gathers the evidence for
// refusing, and a shedWindow sees when that can stop.
//
// After any call that leaves requests queued, call Next until it returns nil.
// While it is Busy, call Tick every TickEvery. The zero Gate is ready to use.
type Gate struct {
	settings GateSettings
	now      mono.Time
	wall     time.Duration // the Unix clock minus now

	state    GateState
	inFlight int
	queue    waitQueue
	totals   totals

	unanswered                   int       // abandoned since the last success
	lastQuick                    mono.Time // when a reply last took no longer than usual
	replacedLost, replacedGaveUp replacements

	round  round
	losses lossRun
	warmUp warmUp
	watch  watch
	est    estimate
	limit  int
	probe  probe
	search search
	hold   hold
	shed   shedWindow
	spell  spell
	notice Notice
}

// GateSettings are what an operator may decide. The zero value adapts freely.
type GateSettings struct {
	Mode GateMode
	// MinLimit is the least that the limit may be. Zero means one.
	MinLimit int
	// MaxLimit is in force even with no sign of overload. Zero means none.
	MaxLimit int
	// MaxWait is how long a request waits before it is refused, when requests
	// are being refused. Zero means a time derived from the backend's latency.
	MaxWait time.Duration
}

// A GateMode says how far a Gate may go.
type GateMode uint8

// The modes.
const (
	Enforce GateMode = iota
	Observe          // report what looks like overload, and admit everything
	Off
)

// A GateState is what a Gate is doing about overload.
type GateState uint8

// The states.
const (
	Watching  GateState = iota // no limit
	Suspected                  // no limit, but only because the mode is Observe
	Holding                    // the excess waits, and nobody is refused
	Shedding                   // the excess is refused
)

func (s GateState) String() string {
	return [...]string{"watching", "suspected", "holding", "shedding"}[s]
}

// An Outcome is how an admitted request ended.
type Outcome uint8

// The outcomes.
const (
	Success   Outcome = iota
	Failure           // an error, from the backend or on the way to it
	Abandoned         // the caller left or its deadline passed; the backend may work on
	Unsampled         // its duration says nothing about the backend's load
	// Delayed is a Success whose duration may be the caller's own wait for a processor.
	// It is no reason for a limit, but under one it counts.
	Delayed
)

// A Ticket stands for an admitted request until it is released.
type Ticket struct {
	arrived, admitted mono.Time
	probe             uint32 // the probe that is timing it, or zero
}

// totals count requests since the Gate was made.
type totals struct {
	arrived  uint64
	ended    uint64 // released, with any outcome
	gaveUp   uint64 // left, from the queue or in flight, after a fair wait
	admitted uint64
	left     uint64 // from the queue
	refused  [priorities]uint64
}

func (t *totals) allRefused() uint64 { return t.refused[0] + t.refused[1] + t.refused[2] }

// MaxQueued bounds the queue. It is above the connections of any load test,
// since requests beyond it are refused whatever the evidence.
const MaxQueued = 1 << 16

// Configure changes the settings and keeps what has been learned.
func (g *Gate) Configure(now mono.Time, s GateSettings) {
	g.advance(now)
	if s.Mode != g.settings.Mode && g.state != Watching {
		g.letGo()
	}
	g.settings = s
}

// SetWallClock tells the Gate that now is that long after the Unix epoch.
// Gates that agree on the time probe a shared backend together.
func (g *Gate) SetWallClock(now mono.Time, unix time.Duration) { g.wall = unix - time.Duration(now) }

// Admit lets an arriving request in if it need not wait. If it must, pass it to
// Enqueue.
func (g *Gate) Admit(now mono.Time, p Priority) (Ticket, bool) {
	g.advance(now)
	g.totals.arrived++
	if g.queue.len > 0 && g.queue.top() >= p || g.inFlight >= g.limitFor(p) {
		return Ticket{}, false
	}
	return g.issue(g.now), true
}

// Enqueue makes w wait until Next returns it or it is passed to Leave.
func (g *Gate) Enqueue(now mono.Time, w *Waiter) {
	g.advance(now)
	w.since = g.now
	g.queue.push(w)
}

// Leave takes out of the queue a request whose caller has given up.
func (g *Gate) Leave(now mono.Time, w *Waiter) {
	g.advance(now)
	g.queue.remove(w)
	g.totals.left++
	if g.waitedFairly(w.since) {
		g.noteGaveUp()
	}
}

// Next takes from the queue a request whose wait is over, and says whether it
// is admitted or refused. It returns nil when all must wait on.
func (g *Gate) Next() (w *Waiter, t Ticket, admitted bool) {
	if g.queue.len == 0 {
		return nil, Ticket{}, false
	}
	if w = g.overdue(); w != nil {
		g.queue.remove(w)
		g.totals.refused[w.Priority.index()]++
		return w, Ticket{}, false
	}
	p := g.queue.top()
	if g.inFlight >= g.limitFor(p) {
		return nil, Ticket{}, false
	}
	if w = g.queue.oldest(p); g.newestFirst() {
		w = g.queue.newest(p)
	}
	g.queue.remove(w)
	return w, g.issue(w.since), true
}

// Release ends an admitted request.
func (g *Gate) Release(now mono.Time, t Ticket, o Outcome) {
	g.advance(now)
	g.inFlight--
	g.totals.ended++
	if g.settings.Mode == Off {
		return
	}
	if o == Delayed && g.limiting() {
		o = Success
	}
	switch o {
	case Success, Delayed:
		g.unanswered = 0
	case Abandoned:
		g.unanswered++
	}
	took, kind := seconds(g.now.Sub(t.admitted)), g.classify(t, o)
	g.measure(kind, took)
	if !g.limiting() {
		g.watchBacklog()
		return
	}
	if o == Success {
		g.hold.noteServed()
	} else if o == Abandoned && g.waitedFairly(t.arrived) {
		g.noteGaveUp()
		g.round.late.add(g.secondsSince(t.arrived))
	}
	g.adapt(t, o, kind, took)
}

// Tick lets time pass.
func (g *Gate) Tick(now mono.Time) { g.advance(now) }

// Busy reports whether the Gate needs ticks.
func (g *Gate) Busy() bool { return g.state != Watching || g.queue.len > 0 }

// TickEvery is how often a Busy Gate needs them.
func (g *Gate) TickEvery() time.Duration {
	if g.queue.len == 0 {
		return 100 * time.Millisecond
	}
	return min(max(g.maxWait(Normal)/8, time.Millisecond), 100*time.Millisecond)
}

func (g *Gate) advance(now mono.Time) {
	// Callers read the clock before they take their turn, so it can step back.
	g.now = max(g.now, now)
	if g.state != Watching {
		g.passTime()
	}
}

func (g *Gate) passTime() {
	if g.state == Suspected {
		g.reviewSuspicion()
		return
	}
	g.runProbe()
	switch g.state {
	case Holding:
		g.reviewHold()
	case Shedding:
		g.reviewShedding()
	}
}

func (g *Gate) issue(arrived mono.Time) Ticket {
	if g.inFlight == 0 && g.round.replies() == 0 {
		g.round.start = g.now // an idle spell is not low throughput
	}
	g.inFlight++
	g.totals.admitted++
	g.round.peak = max(g.round.peak, g.inFlight)
	t := Ticket{arrived: arrived, admitted: g.now}
	if g.probe.enrolling {
		t.probe = g.probe.enrol(g.now, g.totals.ended)
	}
	return t
}

func (g *Gate) limiting() bool { return g.state >= Holding }

// backlog is the number of callers who await a reply.
func (g *Gate) backlog() int { return g.inFlight + g.queue.len }

// limitFor returns how many requests may be in flight for one of priority p to join.
func (g *Gate) limitFor(p Priority) int {
	limit := math.MaxInt
	switch {
	case g.settings.Mode != Enforce:
		return limit
	case !g.limiting():
	case g.hold.pause.on() && p == High:
		limit = g.limit/4 + 1
	case g.hold.pause.on():
		limit = 0
	case g.probe.lowered:
		limit = g.probe.size
	default:
		limit = g.limit
	}
	return g.bounded(limit)
}

func (g *Gate) bounded(limit int) int {
	if g.settings.MaxLimit > 0 {
		limit = min(limit, g.settings.MaxLimit)
	}
	return max(limit, g.settings.MinLimit)
}

// refusing reports whether requests that wait too long are turned away.
func (g *Gate) refusing() bool {
	most := g.settings.MaxLimit
	return g.state == Shedding || g.settings.Mode == Enforce && most > 0 && g.backlog() > most
}

// newestFirst gives the order of the queue. It is fair while everyone can be
// served. Otherwise the newest go first, whose callers will still be there for
// the reply.
func (g *Gate) newestFirst() bool {
	if g.probe.kind == draining && g.state == Holding {
		// Whoever has waited longest may be the only one patient enough to
		// show that the backend is just slow.
		return g.totals.admitted%2 == 0
	}
	// A probe learns nothing from requests whose callers are about to leave.
	return g.refusing() || g.hold.callersLeave() || g.probe.searching() && (g.hold.leaving > 2 || g.search.spoiled)
}

// overdue returns a queued request that must be refused, or nil.
func (g *Gate) overdue() *Waiter {
	if g.queue.len > MaxQueued {
		return g.queue.oldest(g.queue.bottom())
	}
	if !g.refusing() || g.shed.reprieve.on() {
		return nil
	}
	for p := Low; p <= High; p++ {
		if w := g.queue.oldest(p); w != nil && g.now.Sub(w.since) >= g.maxWait(p) {
			return w
		}
	}
	return nil
}

// maxWait is how long a request may be queued while some are refused. One of
// high priority is given the time to outlast a probe.
func (g *Gate) maxWait(p Priority) time.Duration {
	const (
		least      = 5 * time.Millisecond
		unmeasured = 100 * time.Millisecond
	)
	if g.settings.MaxWait > 0 {
		return g.settings.MaxWait
	}
	wait := unmeasured
	if g.est.rate > 0 {
		wait = max(duration(g.est.wait()), least)
	}
	if p == High {
		return max(4*wait, g.est.probePeriod())
	}
	return wait
}

func seconds(d time.Duration) float64 { return float64(d) * 1e-9 }

func duration(seconds float64) time.Duration { return time.Duration(seconds * 1e9) }

func (g *Gate) secondsSince(t mono.Time) float64 { return seconds(g.now.Sub(t)) }
