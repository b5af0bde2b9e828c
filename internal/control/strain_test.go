package control

import (
	"testing"
	"time"
)

// strainedFor runs a process that has so many requests a second, each of which costs
// 20 µs, and 180 µs more while compression is on.
func strainedFor(s *Strain, length time.Duration, rate float64) (changes, shed int, paused bool) {
	var backlog Backlog
	var wait, patience time.Duration
	for paused = s.left > 0; length > 0; {
		turn := Turn{Since: max(wait, 50*time.Millisecond)}
		turn.Arrived = int(rate * turn.Since.Seconds())
		optional := time.Duration(turn.Arrived) * 180 * time.Microsecond
		if paused {
			optional = 0
		}
		if wait = optional + time.Duration(turn.Arrived)*20*time.Microsecond; wait < turn.Since && wait < 50*time.Millisecond {
			wait = time.Millisecond // it keeps up
		}
		if turn.Wait, turn.Since = wait, max(wait, turn.Since); patience > 0 && wait > patience {
			shed++
		}
		patience, length = backlog.Observe(turn), length-turn.Since
		if now := s.Observe(turn, optional); now != paused {
			paused, changes = now, changes+1
		}
	}
	return changes, shed, paused
}

func TestStrainPausesBeforeSheddingAndSeldomChanges(t *testing.T) {
	var s Strain
	if changes, _, _ := strainedFor(&s, time.Minute, 4000); changes != 0 {
		t.Errorf("%d changes under a load that fits", changes)
	}
	if changes, shed, paused := strainedFor(&s, 10*time.Minute, 10_000); !paused || shed > 0 || changes > 11 {
		t.Errorf("under a load that fits only without compression: %d changes, %d turns shed, paused %v", changes, shed, paused)
	}
	if changes, _, paused := strainedFor(&s, 5*time.Second, 2000); paused || changes != 1 {
		t.Errorf("after the load: %d changes, paused %v", changes, paused)
	}
}

func TestStrainNeedsWorkOfItsOwn(t *testing.T) {
	long := Turn{Wait: 200 * time.Millisecond, Since: 200 * time.Millisecond, Arrived: 3}
	for optional, want := range map[time.Duration]bool{time.Millisecond: false, 150 * time.Millisecond: true} {
		var s Strain
		if first, second := s.Observe(long, optional), s.Observe(long, optional); first || second != want {
			t.Errorf("with %v of optional work: paused %v, then %v", optional, first, second)
		}
	}
}
