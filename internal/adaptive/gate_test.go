package adaptive

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// How well the Gate protects a backend is tested in simulation, under internal/lab/simulate/engine.
// These tests are about its queue and its bookkeeping.

// A gateRig drives a Gate by hand.
type gateRig struct {
	Gate
	clock    mono.Time
	arrived  uint64
	inFlight []Ticket
	waiting  []*Waiter
	// admitted and refused are the owners of requests, in order of decision.
	admitted, refused []any
}

func newGateRig(s GateSettings) *gateRig {
	r := &gateRig{clock: 1}
	r.Configure(r.clock, s)
	return r
}

var work = ClassOf(0, "GET", "/work")

func (r *gateRig) arrive(owner any, p Priority) {
	r.offer(&Waiter{Request: Request{Class: work, Priority: p}, Owner: owner})
}

func (r *gateRig) offer(w *Waiter) {
	r.arrived++
	if t, ok := r.Admit(r.clock, w.Request); ok {
		r.inFlight, r.admitted = append(r.inFlight, t), append(r.admitted, w.Owner)
	} else {
		r.waiting = append(r.waiting, w)
		r.Enqueue(r.clock, w)
	}
	r.settle()
}

func (r *gateRig) finish(i int, o Outcome) {
	t := r.inFlight[i]
	r.inFlight = slices.Delete(r.inFlight, i, i+1)
	r.Release(r.clock, &t, o)
	r.settle()
}

func (r *gateRig) pass(d time.Duration) {
	r.clock += mono.Time(d)
	r.Tick(r.clock)
	r.settle()
}

// dropAll has every caller leave at once.
func (r *gateRig) dropAll() {
	for _, w := range r.waiting {
		if w.Queued() {
			r.Leave(r.clock, w)
			r.settle()
		}
	}
	for len(r.inFlight) > 0 {
		r.finish(0, Abandoned)
	}
}

func (r *gateRig) settle() {
	for w, t, refusal := r.Next(); w != nil; w, t, refusal = r.Next() {
		if refusal == 0 {
			r.inFlight, r.admitted = append(r.inFlight, t), append(r.admitted, w.Owner)
		} else {
			r.refused = append(r.refused, w.Owner)
		}
	}
}

func wantOwners(t *testing.T, what string, got []any, want ...any) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s %v, want %v", what, got, want)
	}
}

func TestAtMaxLimitTheOrderIsPriorityThenNewestFirst(t *testing.T) {
	r := newGateRig(GateSettings{MaxLimit: 1})
	r.arrive("first", Low)
	r.arrive("low", Low)
	r.arrive("older", Normal)
	r.arrive("high", High)
	r.pass(time.Microsecond)
	r.arrive("newer", Normal)
	for len(r.inFlight) > 0 {
		r.finish(0, Success)
	}
	wantOwners(t, "admitted", r.admitted, "first", "high", "newer", "older", "low")
}

func TestAtMaxLimitHighPriorityWaitsLonger(t *testing.T) {
	r := newGateRig(GateSettings{MaxLimit: 1})
	r.arrive("first", Normal)
	r.arrive("normal", Normal)
	r.arrive("high", High)
	r.pass(99 * time.Millisecond)
	wantOwners(t, "refused", r.refused)
	r.pass(2 * time.Millisecond)
	wantOwners(t, "refused", r.refused, "normal")
	r.pass(2 * time.Second)
	wantOwners(t, "refused", r.refused, "normal", "high")
}

func TestFullQueueRefusesTheOldestOfTheLowest(t *testing.T) {
	r := newGateRig(GateSettings{MaxLimit: 1})
	r.arrive("first", Normal)
	r.arrive("normal", Normal)
	r.arrive("oldest low", Low)
	for range MaxQueued - 1 {
		r.arrive("low", Low)
	}
	wantOwners(t, "refused", r.refused, "oldest low")
}

func TestRaisingTheBoundAdmitsAtOnce(t *testing.T) {
	r := newGateRig(GateSettings{MaxLimit: 1})
	r.arrive(1, Normal)
	r.arrive(2, Normal)
	r.Configure(r.clock, GateSettings{MaxLimit: 2})
	r.settle()
	wantOwners(t, "admitted", r.admitted, 1, 2)
}

func TestCrowdLeavingAtOnceIsNotOverload(t *testing.T) {
	r := newGateRig(GateSettings{})
	for range 100 {
		r.arrive(nil, Normal)
		r.pass(20 * time.Millisecond)
		r.finish(0, Success)
	}
	for range 1000 {
		r.arrive(nil, Normal)
	}
	r.pass(2 * time.Second)
	for len(r.inFlight) > 0 {
		r.pass(100 * time.Microsecond)
		r.finish(0, Abandoned)
	}
	for range 100 {
		r.arrive(nil, Normal)
		r.pass(20 * time.Millisecond)
		if len(r.inFlight) > 0 {
			r.finish(0, Success)
		}
	}
	if s := r.Stats(r.clock); s.State != Watching || len(r.refused) > 0 || s.Held > 1 {
		t.Errorf("%+v", s)
	}
}

// A load test that stops drops all its connections at once, and the next one must not pay for it.
func TestAClientThatStopsSetsNoPatience(t *testing.T) {
	r := newGateRig(GateSettings{})
	r.climb(Success)
	for range 500 {
		r.arrive(nil, Normal)
	}
	r.pass(200 * time.Millisecond)
	r.dropAll()
	if c := r.classes.lookUp(work); c.limit == nil || c.known() || len(r.refused) > 0 {
		t.Errorf("the limit is %v, and the patience %+v", c.limit, c.patience)
	}
}

// Under a load test from the start, the usual latency is learned with the queue in it.
func TestQuickRepliesEndALimitThatALoadTestLeftBehind(t *testing.T) {
	r := newGateRig(GateSettings{})
	for step := range 2000 {
		for len(r.inFlight)+r.queue.len < 100+300*(step/1000) {
			r.arrive(nil, Normal)
		}
		r.pass(25 * time.Millisecond)
		r.finish(0, Success)
	}
	if r.state() != Holding {
		t.Fatalf("the gate is %v", r.state())
	}
	r.dropAll()
	for step := range 200 {
		r.arrive(nil, Normal)
		r.pass(100 * time.Millisecond)
		for len(r.inFlight) > 0 {
			r.finish(0, Success)
		}
		if step > 100 && r.queue.len > 0 {
			t.Fatalf("requests wait for an idle backend: %+v", r.Stats(r.clock))
		}
	}
	if r.state() != Watching || len(r.refused) > 0 {
		t.Errorf("%+v", r.Stats(r.clock))
	}
}

// Whatever befalls a Gate, it loses no request, keeps to its bounds, estimates
// nothing absurd, and lets go once it is left alone.
func TestGateSurvivesAnyHistory(t *testing.T) {
	seen := map[GateState]bool{}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newGateRig(GateSettings{})
		for range 12 {
			if random.IntN(6) == 0 {
				least := random.IntN(20)
				r.Configure(r.clock, GateSettings{
					Mode:     GateMode(max(random.IntN(8)-5, 0)),
					MinLimit: least,
					MaxLimit: random.IntN(2) * (least + 1 + random.IntN(300)),
				})
				r.settle()
			}
			r.randomPhase(t, random, seen)
		}
		for len(r.inFlight) > 0 || r.Busy() {
			if len(r.inFlight) > 0 {
				r.finish(0, Success)
				continue
			}
			if r.pass(time.Minute); r.clock > mono.Time(1000*time.Hour) {
				t.Fatalf("seed %d: never let go: %+v", seed, r.Stats(r.clock))
			}
		}
		s := r.Stats(r.clock)
		if decided := s.Admitted + s.Left + s.RefusedLow + s.RefusedNormal + s.RefusedHigh; decided != r.arrived || s.InFlight != 0 {
			t.Fatalf("seed %d: %d arrived, stats %+v", seed, r.arrived, s)
		}
	}
	if len(seen) != 4 {
		t.Errorf("the histories reached only %v", seen)
	}
}

// randomPhase plays events of one random mix. Its pace may be a stopped clock.
func (r *gateRig) randomPhase(t *testing.T, random *rand.Rand, seen map[GateState]bool) {
	pace := []time.Duration{0, time.Microsecond, time.Millisecond, time.Millisecond, time.Second}[random.IntN(5)]
	arrivals, outcome := 0.3+0.5*random.Float64(), Outcome(max(random.IntN(7)-3, 0))
	routes, clients := 1+random.Uint64N(3), 1+random.Uint64N(20)
	for range 600 {
		r.clock += mono.Time((random.Float64() - 0.05) * float64(pace))
		before := len(r.admitted)
		switch x := random.Float64(); {
		case x < arrivals:
			w := &Waiter{Client: random.Uint64N(clients)}
			w.Class, w.Priority = ClassOf(random.Uint64N(routes), "GET", "/work"), Priority(random.IntN(3)-1)
			if random.IntN(10) == 0 {
				w.Deadline = r.clock + mono.Time(100*pace)
			}
			r.offer(w)
		case x > 0.97 && len(r.waiting) > 0:
			if w := r.waiting[random.IntN(len(r.waiting))]; w.Queued() {
				r.Leave(r.clock, w)
			}
			r.settle()
		case len(r.inFlight) > 0:
			r.finish(0, []Outcome{Success, outcome, outcome, outcome}[random.IntN(4)])
		}

		s, bounds := r.Stats(r.clock), r.settings
		seen[s.State] = true
		switch {
		case bounds.Mode != Enforce && s.Queued > 0:
			t.Fatalf("queueing with %+v", bounds)
		case s.Queued > 0 && s.InFlight < bounds.MinLimit:
			t.Fatalf("%+v is under %+v", s, bounds)
		case bounds.Mode == Enforce && bounds.MaxLimit > 0 && len(r.admitted) > before && s.InFlight > bounds.MaxLimit:
			t.Fatalf("%+v is over %+v", s, bounds)
		case s.InFlight != len(r.inFlight), s.Baseline < 0, !finite(s.Throughput):
			t.Fatalf("absurd: %+v", s)
		}
		for _, l := range r.limits {
			if !finite(l.size) || l.size < 1 || !finite(l.busy()) {
				t.Fatalf("absurd: %+v", l)
			}
		}
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// climb has more and more in flight for the same throughput, each ending with o.
func (r *gateRig) climb(o Outcome) {
	for step := 0; step < 4000 && r.state() == Watching; step++ {
		r.pass(time.Millisecond)
		r.arrive(step, Normal)
		if step < 500 {
			if len(r.inFlight) > 5 {
				r.finish(0, Success)
			}
			continue
		}
		r.arrive(step, Normal)
		r.finish(0, o)
	}
}

func TestTheCallersOwnDelayIsNoReasonForALimit(t *testing.T) {
	for outcome, want := range map[Outcome]GateState{Success: Holding, Delayed: Watching} {
		r := newGateRig(GateSettings{})
		if r.climb(outcome); r.state() != want {
			t.Errorf("outcome %d: the gate is %v, want %v", outcome, r.state(), want)
		}
	}
}

func TestUnderALimitADelayedReplyCountsAsServed(t *testing.T) {
	for outcome, want := range map[Outcome]float64{Delayed: 1, Unsampled: 0} {
		r := newGateRig(GateSettings{})
		r.climb(Success)
		l := r.limits[0]
		before := l.round.done
		if r.finish(0, outcome); l.round.done-before != want {
			t.Errorf("outcome %d: %v replies count as served, want %v", outcome, l.round.done-before, want)
		}
	}
}

func TestAFewFailuresAmongDelayedRepliesAreNoCollapse(t *testing.T) {
	r := newGateRig(GateSettings{})
	for step := range 20_000 {
		r.pass(time.Millisecond)
		r.arrive(step, Normal)
		switch {
		case step < 500 && len(r.inFlight) > 5:
			r.finish(0, Success)
		case len(r.inFlight) <= 100:
		case step%100 == 0:
			r.finish(0, Failure)
		default:
			r.finish(0, Delayed)
		}
		if r.state() != Watching {
			t.Fatalf("the gate is %v after %d requests", r.state(), step)
		}
	}

	r.capacity = 1000
	if share, known := r.Headroom(r.clock); !known || share > 0.05 {
		t.Errorf("at its capacity, the backend's headroom is %.2f, %v", share, known)
	}
}

func TestClassesAreBoundedAndMakeWayForNewOnes(t *testing.T) {
	r := newGateRig(GateSettings{})
	visit := func(key ClassKey) {
		for range warmUp {
			r.offer(&Waiter{Request: Request{Class: key}})
			r.pass(time.Millisecond)
			r.finish(0, Success)
		}
	}
	for route := range uint64(10 * MaxClasses) {
		visit(ClassOf(route, "GET", "/a/b"))
	}
	if n := len(r.classes.byKey); n != MaxClasses {
		t.Errorf("there are %d classes, want %d", n, MaxClasses)
	}
	r.pass(2 * forgetAfter * time.Second)
	if visit(work); r.classes.byKey[work.Path] == nil {
		t.Error("a new path got no class once the others were unused")
	}
}

func TestClientsLeaveNothingBehind(t *testing.T) {
	r := newGateRig(GateSettings{MaxLimit: 1})
	for client := range uint64(10_000) {
		r.offer(&Waiter{Request: Request{Class: work}, Client: client})
	}
	for len(r.inFlight) > 0 {
		r.finish(0, Success)
	}
	if flows := r.classes.lookUp(work).lanes[Normal-Low].flows; len(r.admitted) != 10_000 || len(flows) != 0 {
		t.Errorf("%d were admitted, and %d flows remain", len(r.admitted), len(flows))
	}
}

func TestARouteThatNeverAnswersHoldsBoundedPlaces(t *testing.T) {
	r := newGateRig(GateSettings{Mode: Off})
	for range 3 * maxPlaces {
		r.arrive(nil, Normal)
		r.finish(0, Abandoned)
	}
	if c := r.classes.lookUp(work); c.places() != maxPlaces || len(c.sent) > 2*maxPlaces+2 {
		t.Errorf("%d places take %d entries", c.places(), len(c.sent))
	}
}
