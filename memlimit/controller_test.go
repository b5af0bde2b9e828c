package memlimit

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A model is a program and its collector, in virtual time. A cycle runs when the
// garbage reaches what GOGC allows, and costs in proportion to the live heap.
type model struct {
	state     reading
	allocRate float64 // bytes a second
	cores     float64 // that the program itself keeps busy

	garbage, busyCPU float64
	lastCycle        time.Duration
	changes          int // to GOGC
}

const (
	modelStep   = 20 * time.Millisecond
	markRate    = 1 * gib // bytes a CPU second
	cycleFixed  = 200e-6  // CPU seconds
	forcedCycle = 2 * time.Minute
)

func newModel(live int64, allocRate float64) *model {
	return &model{
		state:     reading{live: live, heapHeld: live, limit: noLimit, gogc: defaultGOGC},
		allocRate: allocRate,
		cores:     1,
	}
}

func (m *model) read() reading { return m.state }

func (m *model) setLimit(bytes int64) (previous int64) {
	previous, m.state.limit = m.state.limit, bytes
	return previous
}

func (m *model) setGOGC(percent int64) (previous int64) {
	m.changes++
	previous, m.state.gogc = m.state.gogc, percent
	m.garbage = min(m.garbage, float64(m.allowedGarbage())) // one cycle collects it all
	return previous
}

func (m *model) allowedGarbage() int64 { return max(m.state.live, leastHeap) * m.state.gogc / 100 }

// run calls adjust after each step in which a cycle ended, and once a second.
func (m *model) run(d time.Duration, adjust func()) {
	for end := m.state.at + d; m.state.at < end; {
		m.state.at += modelStep
		m.busyCPU += m.cores * modelStep.Seconds()
		m.garbage += m.allocRate * modelStep.Seconds()
		for allowed := float64(m.allowedGarbage()); m.garbage >= allowed || m.state.at-m.lastCycle >= forcedCycle; {
			cpu := cycleFixed + float64(m.state.live)/markRate
			m.garbage = max(m.garbage-allowed, 0)
			m.busyCPU += cpu
			m.state.gcCPU += cpu
			m.state.busyCPU = m.busyCPU
			m.state.cycles++
			m.lastCycle = m.state.at
		}
		if m.lastCycle == m.state.at || m.state.at%time.Second == 0 {
			adjust()
		}
	}
}

// A trial is a controller in charge of a model.
type trial struct {
	*model
	control controller
	reach   reach
}

func newTrial(live int64, allocRate float64) *trial {
	return &trial{
		model:   newModel(live, allocRate),
		control: controller{gogc: defaultGOGC, maxGOGC: 1600},
		reach:   reach{cgroup: unlimited, machine: 64 * gib},
	}
}

// after runs for d and returns GOGC.
func (tr *trial) after(d time.Duration) int64 {
	tr.run(d, func() {
		if gogc := tr.control.next(tr.state, tr.reach); gogc != tr.state.gogc {
			tr.setGOGC(gogc)
		}
	})
	return tr.state.gogc
}

func TestRisesOnlyAsFarAsItPays(t *testing.T) {
	for name, test := range map[string]struct {
		allocRate float64
		want      int64
	}{
		"cheap already": {20 * mib, 100},
		"costly":        {120 * mib, 400},
		"very costly":   {2 * gib, 1600},
	} {
		if got := newTrial(32*mib, test.allocRate).after(10 * time.Second); got != test.want {
			t.Errorf("%s: GOGC is %d, want %d", name, got, test.want)
		}
	}
}

func TestFallsWhenTheLoadEnds(t *testing.T) {
	tr := newTrial(16*mib, gib)
	if got := tr.after(10 * time.Second); got != 1600 {
		t.Fatalf("under load GOGC is %d", got)
	}
	tr.allocRate, tr.cores = 0, 0
	if got := tr.after(5 * time.Second); got != 1600 {
		t.Errorf("a short pause took GOGC to %d", got)
	}
	if got := tr.after(time.Minute); got != 100 || tr.control.cost >= cheap {
		t.Errorf("a minute later GOGC is %d and the cost %.3f", got, tr.control.cost)
	}
	tr.allocRate, tr.cores = gib, 1
	if got := tr.after(6 * time.Second); got != 1600 {
		t.Errorf("with the load back GOGC is %d", got)
	}
}

// Nearly all of its CPU time goes on the runtime's periodic cycles.
func TestIdleProcessIsLeftAlone(t *testing.T) {
	tr := newTrial(200*mib, 0)
	tr.cores = 0.0001
	if tr.after(time.Hour); tr.changes != 0 {
		t.Errorf("GOGC changed %d times", tr.changes)
	}
}

func TestMemoryBoundsTheRise(t *testing.T) {
	for name, test := range map[string]struct {
		limit int64
		reach reach
		want  int64
	}{
		"soft limit":           {512 * mib, reach{unlimited, 64 * gib}, 400},
		"little under it":      {96 * mib, reach{unlimited, 64 * gib}, 100},
		"already over it":      {16 * mib, reach{unlimited, 64 * gib}, 100},
		"a crowded cgroup":     {8 * gib, reach{256 * mib, 64 * gib}, 200},
		"a crowded machine":    {noLimit, reach{unlimited, gib}, 200},
		"nothing can be known": {noLimit, reach{unlimited, unlimited}, 200},
	} {
		tr := newTrial(32*mib, 2*gib)
		tr.state.limit, tr.reach = test.limit, test.reach
		if got := tr.after(time.Minute); got != test.want {
			t.Errorf("%s: GOGC is %d, want %d", name, got, test.want)
		}
	}
}

func TestFallsAtOnceWhenLiveDataJumps(t *testing.T) {
	tr := newTrial(8*mib, 2*gib)
	tr.state.limit = gib
	if got := tr.after(10 * time.Second); got != 1600 {
		t.Fatalf("GOGC is %d", got)
	}
	tr.state.live = 400 * mib
	if got := tr.control.next(tr.state, tr.reach); got != 100 {
		t.Errorf("GOGC is %d", got)
	}
}

func TestACacheThatFillsTheHeapIsNotMultiplied(t *testing.T) {
	tr := newTrial(64*mib, 2*gib)
	if got := tr.after(10 * time.Second); got <= 100 {
		t.Fatalf("GOGC is %d", got)
	}
	tr.state.cache = 40 * mib
	if got := tr.after(10 * time.Second); got != 100 {
		t.Errorf("GOGC is %d", got)
	}
}

func TestAnySteadyLoadSettlesWithinItsMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		live := int64(mib+random.IntN(mib)) << random.IntN(12)
		tr := newTrial(live, float64(int64(mib+random.IntN(mib))<<random.IntN(11)))
		tr.state.limit = live * int64(2+random.IntN(60))
		tr.cores = 0.1 + 8*random.Float64()

		tr.after(10 * time.Minute)
		settled := tr.changes
		gogc := tr.after(10 * time.Minute)

		switch room := tr.state.limit - live; {
		case tr.changes > settled+1 || settled > 4:
			t.Errorf("GOGC changed %d times: %+v", tr.changes, *tr.model)
		case gogc > 100 && tr.allowedGarbage() > room/2:
			t.Errorf("garbage may take over half of the room: %+v", *tr.model)
		case gogc < 1600 && tr.control.cost > 1.1*costly && 8*tr.allowedGarbage() < min(room, 16*gib):
			t.Errorf("collection costs %.3f with memory free: %+v", tr.control.cost, *tr.model)
		}
	}
}
