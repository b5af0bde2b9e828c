// Package breakdown says where requests spend their time in a Go program: at which
// line of its own code, and doing what.
//
// It walks each request of an execution trace backwards. Where the request waited
// for another goroutine to finish something, the walk goes on in that goroutine, so
// only the work that held the reply up is counted, and no moment is counted twice.
package breakdown

import (
	"cmp"
	"slices"
	"time"

	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
)

// A Part is one activity at one line.
type Part struct {
	// Stack leads to the line. It is empty for Arriving, for the server's own work, and
	// for computing that the CPU profile has too little of.
	Stack stack.Stack
	Doing Activity
	// Requests is how many were here at once, on average. Queued is how many of
	// those waited for their turn behind other requests.
	Requests, Queued float64
	// Waits is how many times a second a request stopped here.
	Waits float64
}

// OfTrace returns the parts of the requests in t, largest first. A trace shows that a
// goroutine computes but not where, which is taken from a CPU profile. resting are the
// goroutines from before the load: handlers that are still there are not the load's.
// inFlight is how many requests the callers had under way meanwhile.
func OfTrace(t *remote.Trace, cpu, resting stack.Profile, inFlight float64) []Part {
	guessFirstWaits(t.Goroutines, remote.Waiting)
	guessFirstWaits(t.Goroutines, remote.Syscall)
	w := newWalker(t)
	parked := stack.GroupBy(resting.Where(stack.Stack.InHandler), stack.Stack.Site)
	var requests []request
	for _, g := range t.Goroutines {
		if w.servers[g] && !g.Profiler {
			requests = append(requests, w.requestsOf(g, parked)...)
		}
	}
	for _, r := range w.withoutInnerCalls(requests, t.Goroutines, inFlight) {
		w.all.add(item{place: place{doing: Arriving}}, amount{seconds: (r.start - r.arrived).Seconds()})
		w.walk(task{root: r.g, from: r.start}, r.end)
	}
	return w.settle(cpu).parts(t.Length.Seconds())
}

// OfSnapshots does the same from goroutine profiles. It is coarser, and follows no
// request out of its own goroutine.
func OfSnapshots(snapshots []stack.Profile, resting stack.Profile) []Part {
	all := ledger{}
	for _, snapshot := range snapshots {
		for _, sample := range snapshot.Since(resting).Where(stack.Stack.InHandler) {
			if t := traitsOf(sample.Stack); !t.idle {
				all.add(item{place: place{t.site, t.blocked}}, amount{stack: sample.Stack, seconds: sample.Value})
			}
		}
	}
	return all.parts(float64(len(snapshots)))
}

// parts divides l by the time over which it was gathered.
func (l ledger) parts(seconds float64) (parts []Part) {
	for at, a := range l {
		if a.seconds > 0 {
			parts = append(parts, Part{a.stack, at.doing, a.seconds / seconds, a.queued / seconds, a.waits / seconds})
		}
	}
	slices.SortFunc(parts, func(a, b Part) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Stack.Site().String(), b.Stack.Site().String()), cmp.Compare(a.Doing, b.Doing))
	})
	return parts
}

// guessFirstWaits gives stacks to the waits in a state that were under way when the trace
// began, which have none. Each gets that of the shortest wait that is no shorter, among
// goroutines that run the same function.
func guessFirstWaits(goroutines []*remote.Goroutine, state remote.State) {
	length := func(s *remote.Span) time.Duration { return s.End - s.Start }
	known := map[string][]*remote.Span{}
	for _, g := range goroutines {
		for i := range g.Spans {
			if s := &g.Spans[i]; s.State == state && s.Stack != nil && !g.Profiler {
				known[g.Entry] = append(known[g.Entry], s)
			}
		}
	}
	for _, waits := range known {
		slices.SortFunc(waits, func(a, b *remote.Span) int { return cmp.Compare(length(a), length(b)) })
	}
	for _, g := range goroutines {
		waits := known[g.Entry]
		if len(waits) == 0 || len(g.Spans) == 0 || g.Spans[0].State != state || g.Spans[0].Stack != nil {
			continue
		}
		i, _ := slices.BinarySearchFunc(waits, length(&g.Spans[0]), func(s *remote.Span, d time.Duration) int { return cmp.Compare(length(s), d) })
		for j := 0; j < len(g.Spans) && g.Spans[j].Stack == nil; j++ {
			g.Spans[j].Stack = waits[min(i, len(waits)-1)].Stack
		}
	}
}
