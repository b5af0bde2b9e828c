package breakdown

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
)

// A request is what a goroutine that runs handlers did between two idle waits.
type request struct {
	g *remote.Goroutine
	// It was ready to run from arrived on.
	arrived, start, end time.Duration
	// handler is the outermost function of the program's own, if the request ever
	// stopped in one. It was within that function at least from entered to left.
	handler       string
	entered, left time.Duration
}

// requestsOf leaves out one that lasts all through the trace at a place in parked.
func (w *walker) requestsOf(g *remote.Goroutine, parked map[stack.Frame]stack.Profile) (requests []request) {
	idle := func(s remote.Span) bool { return s.State == remote.Waiting && (s.Stack == nil || w.of(s.Stack).idle) }
	for spans := g.Spans; len(spans) > 0; {
		n := slices.IndexFunc(spans, idle)
		if n < 0 {
			n = len(spans)
		}
		busy := spans[:n]
		if spans = spans[min(n+1, len(spans)):]; n == 0 {
			continue
		}
		first, last := busy[0], busy[n-1]
		if first.Start == 0 && last.End == w.length && parked[w.of(last.Stack).site] != nil {
			continue
		}
		r := request{g: g, arrived: first.Start, start: first.Start, end: last.End}
		if first.State == remote.Runnable && w.of(first.Stack).handler == "" {
			r.start = first.End
		}
		for _, s := range busy {
			if handler := w.of(s.Stack).handler; handler != "" && s.State != remote.Running {
				if r.left = s.End; r.handler == "" {
					r.handler, r.entered = handler, s.Start
				}
			}
		}
		requests = append(requests, r)
	}
	return requests
}

// withoutInnerCalls leaves out the requests that the program makes to itself, whose time
// their callers already count as a wait on the network. A trace names no ports, so they
// are known by two signs: a handler's requests each fit closely within such a wait, and
// with them more requests would be under way than the inFlight that callers have.
func (w *walker) withoutInnerCalls(requests []request, goroutines []*remote.Goroutine, inFlight float64) []request {
	type tally struct{ all, enclosed time.Duration }
	calls, handlers, excess := w.callsOut(requests, goroutines), map[string]tally{}, -time.Duration(inFlight*float64(w.length))
	for _, r := range requests {
		t, length := handlers[r.handler], r.end-r.start
		if t.all += length; r.handler != "" && r.within(calls) {
			t.enclosed += length
		}
		handlers[r.handler] = t
		excess += length
	}
	return slices.DeleteFunc(requests, func(r request) bool {
		t := handlers[r.handler]
		return 3*t.enclosed > 2*t.all && 4*excess > t.all
	})
}

// A call is a wait of the program's own code for a peer.
type call struct {
	start, end time.Duration
	// handler is that of the requests which the waiting goroutine serves, if any.
	handler string
}

// callsOut returns them in order of their start.
func (w *walker) callsOut(requests []request, goroutines []*remote.Goroutine) (calls []call) {
	handlers := map[*remote.Goroutine]string{}
	for _, r := range requests {
		handlers[r.g] = cmp.Or(r.handler, handlers[r.g])
	}
	for _, g := range goroutines {
		for _, s := range g.Spans {
			if t := w.of(s.Stack); s.State == remote.Waiting && t.callsOut && s.End-s.Start < w.length {
				calls = append(calls, call{s.Start, s.End, handlers[g]})
			}
		}
	}
	slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.start, b.start) })
	return calls
}

// within reports whether another handler's call encloses r, and is not much longer.
func (r request) within(calls []call) bool {
	longest := (r.end-r.arrived)*5/4 + 10*time.Millisecond
	// A caller may begin to wait a little after its request has arrived.
	n := sort.Search(len(calls), func(i int) bool { return calls[i].start > (r.entered+r.left)/2 })
	for _, c := range slices.Backward(calls[max(n-maxLookBack, 0):n]) {
		if c.handler != r.handler && c.end >= r.left && c.end-c.start <= longest {
			return true
		}
	}
	return false
}
