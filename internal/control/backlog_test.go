package control

import (
	"math/rand/v2"
	"testing"
	"time"
)

const requestTime = 100 * time.Microsecond

// A process works through its queue in turns, while more work arrives. Work is
// measured in the time that it takes, and shedding is free.
type process struct {
	Backlog
	queue, patience time.Duration
	// callersWait is the longest turn that its callers sit out.
	callersWait time.Duration
}

// offer brings load times the capacity for d, and returns the share of that time
// spent on requests, the work that was shed, and the longest wait.
func (p *process) offer(load float64, d time.Duration) (busy float64, shed, longest time.Duration) {
	var elapsed, served time.Duration
	for elapsed < d {
		turn := Turn{Wait: p.queue, Arrived: int(p.queue / requestTime)}
		if p.patience > 0 && p.queue > p.patience {
			turn.Wait, turn.Shed = p.patience, 1+int((p.queue-p.patience)/requestTime)
		}
		if turn.Wait > p.callersWait {
			turn.Abandoned = turn.Arrived / 2
		}
		turn.Since = max(turn.Wait, 10*time.Millisecond)
		elapsed, served, shed, longest = elapsed+turn.Since, served+turn.Wait, shed+p.queue-turn.Wait, max(longest, turn.Wait)
		p.queue, p.patience = time.Duration(load*float64(turn.Since)), p.Observe(turn)
	}
	return float64(served) / float64(elapsed), shed, longest
}

func TestABacklogKeepsTheProcessorsFullAndWaitsShort(t *testing.T) {
	for _, load := range []float64{1.1, 1.5, 3, 10, 100} {
		patient := process{callersWait: time.Hour}
		patient.offer(load, 3*time.Minute)
		if _, _, longest := patient.offer(load, 20*time.Second); longest > shedWait {
			t.Errorf("at %v times capacity, patient callers wait up to %v", load, longest)
		}

		p := process{callersWait: 300 * time.Millisecond}
		p.offer(load, 10*time.Second)
		if busy, _, longest := p.offer(load, 20*time.Second); busy < 0.99 || longest > shedWait {
			t.Errorf("at %v times capacity: busy %.2f, waits up to %v", load, busy, longest)
		}
		p.offer(0.9, time.Second)
		if _, shed, _ := p.offer(0.9, 10*time.Second); shed > 0 || p.patience != 0 {
			t.Errorf("after %v times capacity: shed %v, and patience is %v", load, shed, p.patience)
		}
	}
}

func TestCallersThatKeepTheirPaceAreToldFromAClosedLoopWithoutHarm(t *testing.T) {
	for _, load := range []float64{1.1, 1.5, 2, 3, 10} {
		p := process{callersWait: time.Hour}
		for shed := time.Duration(0); shed == 0; {
			_, shed, _ = p.offer(load, 1)
		}
		if _, _, longest := p.offer(load, time.Minute); longest > shedWait {
			t.Errorf("at %v times capacity, waits grew again, to %v", load, longest)
		}
	}
}

func TestALongQueueThatDoesNotGrowIsNotShed(t *testing.T) {
	const ms = time.Millisecond
	for name, waits := range map[string][]time.Duration{
		"clients that await their replies": {900 * ms, 1000 * ms, 700 * ms, 1100 * ms},
		"a very large crowd of those":      {5000 * ms},
		"one that builds up, and no more":  {60 * ms, 100 * ms, 180 * ms, 240 * ms},
		"a crowd now and then":             {1500 * ms, 0, 0, 0, 0, 0, 0},
	} {
		var b Backlog
		var patience time.Duration
		for i := range 100 {
			wait := waits[i%len(waits)]
			if patience > 0 && wait > patience {
				t.Fatalf("%s: shed in turn %d", name, i)
			}
			patience = b.Observe(Turn{Wait: wait, Since: max(wait, 250*ms), Arrived: 2000, Abandoned: 50})
		}
	}
}

func TestAStarvedProcessWithFewRequestsShedsNone(t *testing.T) {
	var b Backlog
	for wait := lateWait; wait < time.Second; wait *= 2 {
		if patience := b.Observe(Turn{Wait: wait, Since: wait, Arrived: 8}); patience < runawayWait {
			t.Fatalf("after a wait of %v, patience is %v", wait, patience)
		}
	}
}

func TestTheTurnThatWouldProveGrowthIsCutShort(t *testing.T) {
	var b Backlog
	b.Observe(Turn{Wait: 30 * time.Millisecond, Arrived: 300})
	if patience := b.Observe(Turn{Wait: 240 * time.Millisecond, Arrived: 2400}); patience != 300*time.Millisecond {
		t.Errorf("patience is %v", patience)
	}
}

func TestSlowSheddingLeavesLessTimeToServe(t *testing.T) {
	var b Backlog
	b.Observe(Turn{Wait: time.Second, Arrived: 100, Abandoned: 50})
	for _, step := range []struct{ wait, want time.Duration }{{400, 25}, {100, 25}, {50, 50}, {5000, 10}} {
		if patience := b.Observe(Turn{Wait: step.wait * time.Millisecond, Shed: 1}); patience != step.want*time.Millisecond {
			t.Errorf("after a turn of %d ms, patience is %v", step.wait, patience)
		}
	}
}

func TestTheTimeSpentSheddingACrowdIsNotTakenForItsWait(t *testing.T) {
	b := Backlog{shedding: time.Millisecond, patience: 10 * time.Millisecond, early: 4000, record: harmfulWait}
	b.Observe(Turn{Wait: harmfulWait, Since: harmfulWait, Arrived: 4000, Shed: 3900})
	if b.record != 400*time.Millisecond {
		t.Errorf("4,000 requests, of which 100 take 10 ms, are expected to wait %v", b.record)
	}
}

func TestAClosedLoopThatStartsIsNotShedForLong(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for full := 300 * time.Millisecond; full < runawayWait; full += 50 * time.Millisecond {
		var b Backlog
		var patience, elapsed, shedding time.Duration
		for crowd := 10 * time.Millisecond; elapsed < time.Minute; crowd = min(2*crowd, full) {
			// Some of the crowd is with the server when a turn begins.
			work := crowd * time.Duration(60+random.IntN(41)) / 100
			turn := Turn{Wait: work, Since: work, Arrived: int(work / requestTime)}
			if patience > 0 && work > patience {
				turn.Wait, turn.Since, turn.Shed = patience, patience, 1+int((work-patience)/requestTime)
				shedding += patience
			}
			patience, elapsed = b.Observe(turn), elapsed+turn.Since
		}
		if shedding > 4*time.Second {
			t.Errorf("a crowd that waits %v was shed for %v", full, shedding)
		}
	}
}

func TestCallersThatGiveUpCountOnlyWhileTheProcessIsLate(t *testing.T) {
	var b Backlog
	if patience := b.Observe(Turn{Wait: time.Millisecond, Arrived: 100, Abandoned: 100}); patience != 0 {
		t.Errorf("with a slow upstream, patience is %v", patience)
	}
	if patience := b.Observe(Turn{Wait: time.Second, Arrived: 100, Abandoned: 50}); patience != shedWait {
		t.Errorf("when late, patience is %v", patience)
	}
	if patience := b.Observe(Turn{Since: time.Second}); patience != 0 {
		t.Errorf("after a crowd has hung up, patience is %v", patience)
	}
}
