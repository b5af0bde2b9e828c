package control

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/plateau/internal/adaptive"
)

// An outlierRig gives attempts, one after the other, to servers numbered from 1.
type outlierRig struct {
	Outliers[int]
	servers int
	now     time.Duration
}

func newOutlierRig(servers int) *outlierRig {
	r := &outlierRig{servers: servers, now: time.Hour}
	r.Settings = EjectionSettings{Failures: 5, Time: 5 * time.Second, MaxTime: 2 * time.Minute, MaxShare: 0.5}
	return r
}

func classOfPath(path string) adaptive.ClassKey { return adaptive.ClassOf(0, "GET", path) }

func (r *outlierRig) attempt(server int, path string, end AttemptEnd) RotationChange {
	r.now += time.Millisecond
	return r.Record(r.now, Attempt[int]{Server: server, Class: classOfPath(path), End: end, Took: time.Millisecond}, func(yield func(int, int) bool) {
		for s := range r.servers {
			if !yield(s+1, 1) {
				return
			}
		}
	})
}

// rounds gives each server each path so many times, unless it is ejected from it.
func (r *outlierRig) rounds(n int, end func(server int, path string) AttemptEnd, paths ...string) {
	for range n {
		for _, path := range paths {
			for server := 1; server <= r.servers; server++ {
				if !r.keptFrom(server, path) {
					r.attempt(server, path, end(server, path))
				}
			}
		}
	}
}

func (r *outlierRig) keptFrom(server int, path string) bool {
	view := r.View(classOfPath(path))
	return view.Ejected(server)
}

func (r *outlierRig) beginTrial(path string) (server int) {
	view := r.View(classOfPath(path))
	server, _ = view.BeginTrial(r.now, r.Settings, func(int) bool { return true })
	return server
}

func firstFails(server int, _ string) AttemptEnd {
	if server == 1 {
		return EndFailed
	}
	return EndServed
}

func TestFailuresInARowEjectWhileTheOthersFailNone(t *testing.T) {
	r := newOutlierRig(3)
	for round := 1; round <= 5; round++ {
		if r.rounds(1, firstFails, "/"); r.keptFrom(1, "/other") != (round == 5) {
			t.Fatalf("after %d failures, ejected is %v", round, round != 5)
		}
	}
}

func TestAServerIsEjectedOnlyFromWhatItFails(t *testing.T) {
	r := newOutlierRig(3)
	r.rounds(20, func(server int, path string) AttemptEnd {
		if path == "/orders/7" {
			return firstFails(server, path)
		}
		return EndServed
	}, "/orders/7", "/stock")
	if whole, some := r.Ejected(1); whole || !some || !r.keptFrom(1, "/orders/8") || r.keptFrom(1, "/stock") {
		t.Errorf("ejected from all: %v, from some: %v, from /stock: %v", whole, some, r.keptFrom(1, "/stock"))
	}
}

func TestAServerThatIsDownStandsOutAmongThoseThatAnswer404(t *testing.T) {
	r := newOutlierRig(3)
	r.rounds(5, func(server int, path string) AttemptEnd { return max(firstFails(server, path), EndRejected) }, "/")
	if whole, _ := r.Ejected(1); !whole {
		t.Error("it is not ejected")
	}
}

func TestTrialsGoOneAtATimeUntilEnoughHavePassed(t *testing.T) {
	r := newOutlierRig(3)
	r.rounds(5, firstFails, "/")
	if r.beginTrial("/") != 0 {
		t.Fatal("a trial came before the ejection's time was up")
	}
	r.now += 5 * time.Second
	r.beginTrial("/")
	if got := r.attempt(1, "/", EndFailed).EjectedFor; got != 10*time.Second {
		t.Fatalf("after a failed trial, ejected for %v", got)
	}
	r.now += 10 * time.Second
	for pass := 1; pass <= passesToReturn; pass++ {
		if first, second := r.beginTrial("/"), r.beginTrial("/"); first != 1 || second != 0 {
			t.Fatalf("trial %d went to server %d, and one beside it to %d", pass, first, second)
		}
		if returned := r.attempt(1, "/", EndServed).Returned; returned != (pass == passesToReturn) {
			t.Fatalf("after %d passes, returned is %v", pass, returned)
		}
	}
}

func TestAScanOfPathsDisplacesNoEjection(t *testing.T) {
	r := newOutlierRig(3)
	r.rounds(5, firstFails, "/")
	for i := range 5000 {
		r.attempt(2+i%2, fmt.Sprintf("/%c%c%c", 'a'+i%26, 'a'+i/26%26, 'a'+i/676), EndRejected)
	}
	if !r.keptFrom(1, "/") {
		t.Error("the ejection was lost")
	}
}

func TestAnyEventsLeaveAServerInAndNothingBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newOutlierRig(rapid.IntRange(2, 6).Draw(t, "servers"))
		paths := []string{"/a", "/a/b", "/c"}
		for range rapid.IntRange(1, 8).Draw(t, "phases") {
			ends := rapid.SliceOfN(rapid.SampledFrom([]AttemptEnd{EndServed, EndUnjudged, EndRejected, EndFailed, EndTimedOut, EndAbandoned}),
				r.servers, r.servers).Draw(t, "ends")
			r.rounds(40, func(server int, _ string) AttemptEnd { return ends[server-1] }, rapid.SliceOfN(rapid.SampledFrom(paths), 1, 3).Draw(t, "paths")...)
			ejected := 0
			for server := 1; server <= r.servers; server++ {
				if whole, _ := r.Ejected(server); whole {
					ejected++
				}
			}
			if ejected > r.servers/2 {
				t.Fatalf("%d of %d servers are ejected", ejected, r.servers)
			}
		}
		r.Expire(r.now + time.Hour)
		for server := 1; server <= r.servers; server++ {
			r.Remove(server)
		}
		if slices.ContainsFunc(r.table.keys, func(key uint64) bool { return key != 0 }) || len(r.history) != 0 {
			t.Fatalf("the classes %v and %d servers are left", r.table.keys, len(r.history))
		}
	})
}
