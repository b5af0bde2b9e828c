package breakdown

import (
	"slices"
	"sort"
	"time"

	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
)

const (
	// maxHandOvers bounds how many shared workers deep a request is followed.
	maxHandOvers = 3
	// maxAncestors bounds the search for the goroutine that another works for.
	maxAncestors = 32
	// batchGap is how soon one wake-up must follow another to be for the same piece of work.
	batchGap = 100 * time.Microsecond
	// maxLookBack bounds each search among earlier events.
	maxLookBack = 1024
)

type walker struct {
	length time.Duration
	traits map[*stack.Stack]*traits
	// servers are the goroutines that run handlers, and own those seen in the program's own code.
	servers, own map[*remote.Goroutine]bool

	all ledger
	// ended has, for each place, how the waits went that a goroutine ended there.
	ended map[place]ledger
	// byTimer and byGoroutine count the waits that each ended at a place.
	byTimer, byGoroutine map[place]int
}

func newWalker(t *remote.Trace) *walker {
	w := &walker{
		length: t.Length, traits: map[*stack.Stack]*traits{}, servers: map[*remote.Goroutine]bool{}, own: map[*remote.Goroutine]bool{},
		all: ledger{}, ended: map[place]ledger{}, byTimer: map[place]int{}, byGoroutine: map[place]int{},
	}
	for _, g := range t.Goroutines {
		w.servers[g] = slices.ContainsFunc(g.Spans, func(s remote.Span) bool { return w.of(s.Stack).serves })
		w.own[g] = slices.ContainsFunc(g.Spans, func(s remote.Span) bool { return w.of(s.Stack).own })
	}
	return w
}

func (w *walker) of(s *stack.Stack) *traits {
	if w.traits[s] == nil {
		w.traits[s] = traitsOf(frames(s))
	}
	return w.traits[s]
}

func frames(s *stack.Stack) stack.Stack {
	if s == nil {
		return nil
	}
	return *s
}

// A task is the work of one goroutine, and of those that it starts, from some time on.
type task struct {
	root *remote.Goroutine
	from time.Duration
	// handOvers counts the shared workers between the request and root.
	handOvers int
	// also, unless nil, is told of the time too. It is that of the wait being followed.
	also ledger
}

// owns reports whether g is t's root, or was started for t.
func (t task) owns(g *remote.Goroutine) bool {
	for range maxAncestors {
		if g == t.root || g.Parent == nil || g.Spans[0].Start < t.from {
			break
		}
		g = g.Parent
	}
	return g == t.root
}

// spanBefore returns the index of the span that g was in just before now, or -1.
func spanBefore(g *remote.Goroutine, now time.Duration) int {
	return sort.Search(len(g.Spans), func(i int) bool { return g.Spans[i].Start >= now }) - 1
}

// walk accounts for the time from the start of t until now, going backwards.
func (w *walker) walk(t task, now time.Duration) {
	outer := t.also
	for g := t.root; now > t.from; {
		if g == t.root {
			t.also = outer
		}
		i := spanBefore(g, now)
		if i < 0 {
			if g == t.root {
				return
			}
			g = g.Parent
			continue
		}
		s := g.Spans[i]
		start := max(s.Start, t.from)
		at, spent := w.placeOf(t, g, i)
		if next := w.awaited(t, g, s, now); next != nil {
			if g = next; t.also == nil {
				t.also = w.endedAt(at.place)
			}
			continue
		}
		spent.seconds = (now - start).Seconds()
		switch {
		case !at.doing.handedOver():
			w.charge(t, at, spent)
		case !endedByGoroutine(s, now) || w.of(s.WakerStack).cancels:
			at.unexplained = true
			if s.Waker == nil && s.End < w.length {
				w.byTimer[at.place]++
			}
			w.charge(t, at, spent)
		default:
			s.Start = start
			w.waitForStranger(t, g, s, at, spent)
		}
		now = start
	}
}

// awaited returns the goroutine of t that g was waiting for in s, or nil.
func (w *walker) awaited(t task, g *remote.Goroutine, s remote.Span, now time.Duration) *remote.Goroutine {
	here, waker := w.of(s.Stack), w.of(s.WakerStack)
	switch byOwn := endedByGoroutine(s, now) && t.owns(s.Waker); {
	case s.State != remote.Waiting:
	case byOwn && g == t.root && here.blocked.handedOver() && !waker.cancels:
		return s.Waker
	case byOwn && g != t.root && (!waker.cancels || waker.own):
		return s.Waker // a helper that runs until it is told to stop holds nothing up
	case g == t.root && here.blocked == Channel && s.End < w.length && (s.Waker == nil || waker.cancels):
		return w.abandoned(t, here.site.Function, now)
	}
	return nil
}

// abandoned returns a goroutine that t started in function, and that was still at work
// when that function's wait timed out, or nil.
func (w *walker) abandoned(t task, function string, now time.Duration) *remote.Goroutine {
	children := t.root.Children
	n := sort.Search(len(children), func(i int) bool { return children[i].Spans[0].Start >= now })
	for _, child := range slices.Backward(children[max(n-maxLookBack, 0):n]) {
		if child.Spans[0].Start < t.from {
			break
		}
		if w.own[child] && child.Spans[len(child.Spans)-1].End >= now && w.of(child.Origin).site.Function == function {
			return child
		}
	}
	return nil
}

// endedByGoroutine reports whether a running goroutine ended the wait s just now.
func endedByGoroutine(s remote.Span, now time.Duration) bool {
	// Starting a trace polls the network, and so seems to end waits on it.
	if s.End != now || s.Waker == nil || s.Waker.Profiler {
		return false
	}
	i := spanBefore(s.Waker, now)
	return i >= 0 && s.Waker.Spans[i].State == remote.Running
}

// placeOf says where g was in one of its spans, and doing what. Where that is in a
// library's goroutine, the place is the code that started it.
func (w *walker) placeOf(t task, g *remote.Goroutine, i int) (item, amount) {
	s := g.Spans[i]
	here := w.of(s.Stack)
	site, path := here.site, frames(s.Stack)
	for child, own := g, here.own; !own && child != t.root; child = child.Parent {
		if origin := w.of(child.Origin); origin.own {
			site, path, own = origin.site, slices.Concat(path, *child.Origin), true
		}
	}
	at, spent := item{place: place{site, Computing}}, amount{stack: path}
	switch {
	case s.State == remote.Waiting && s.Stack == nil:
		at.doing = Others
	case s.State == remote.Waiting && w.of(s.WakerStack).wrote:
		at.doing = here.blocked // the wait for the reply follows, and is the one to count
	case s.State == remote.Waiting && here.blocked != Computing:
		at.doing, spent.waits = here.blocked, 1
	case s.State == remote.Syscall && here.onSocket && here.callsOut:
		at.doing = Network
	case s.State == remote.Syscall && !here.onSocket:
		at.doing, spent.waits = Syscall, 1
	case s.State == remote.Runnable && i > 0 && g.Spans[i-1].State != remote.Running:
		at.doing = CPUWait
	case s.State == remote.Runnable:
		// It was interrupted, so the wait belongs to what it computes.
		at.doing, at.entry, at.serves = CPUWait, g.Entry, w.servers[g]
	case i+1 < len(g.Spans) && g.Spans[i+1].State == remote.Runnable:
		at.entry, at.serves = g.Entry, w.servers[g]
	default:
		// Where it went on to wait says nothing of where it computed.
		return item{place: place{doing: Computing}, entry: g.Entry, serves: w.servers[g]}, amount{}
	}
	return at, spent
}

// waitForStranger accounts for a wait of g that was ended by a goroutine which t did not start.
func (w *walker) waitForStranger(t task, g *remote.Goroutine, s remote.Span, at item, spent amount) {
	ended, nested := w.endedAt(at.place), t.also != nil
	if !nested {
		t.also = ended
	}
	queued, alike := at.doing == Pool, s.Waker.Entry == g.Entry
	switch {
	case !w.servers[s.Waker] && !w.own[s.Waker] && !w.of(s.WakerStack).own:
		// A client library often has one goroutine read the replies for all its callers.
		if at.doing != Pool && w.lastWait(s.Waker, s.End) == Network {
			at.doing = Network
		}
	case alike || w.forRequest(s.Waker):
		// Requests that share a WaitGroup share one result, and take no turns.
		queued = !spent.stack.Has("sync.(*WaitGroup).Wait", "singleflight.")
	case t.handOvers < maxHandOvers:
		// A shared worker was on this job since its last one. Until then the job was in its queue.
		began, busy := w.jobStart(s)
		w.walk(task{s.Waker, began, t.handOvers + 1, t.also}, s.End)
		spent.seconds, queued = (began - s.Start).Seconds(), busy
	}
	// A shared worker that waits for a request has nothing to do.
	if queued && (t.handOvers == 0 || alike) {
		spent.queued = spent.seconds
	}
	if w.charge(t, at, spent); nested {
		ended.add(at, spent)
	}
}

// jobStart returns when the worker that ended the wait s took up that job, and whether
// it had another until then.
func (w *walker) jobStart(s remote.Span) (began time.Duration, busy bool) {
	wakes, site, batch := s.Waker.Wakes, w.of(s.WakerStack).site, s.End
	n := sort.Search(len(wakes), func(i int) bool { return wakes[i].At >= s.End })
	for _, wake := range slices.Backward(wakes[max(n-maxLookBack, 0):n]) {
		switch {
		case wake.At <= s.Start:
			return s.Start, false
		case w.of(wake.Stack).site != site:
		case batch-wake.At > batchGap:
			return wake.At, true
		default:
			batch = wake.At
		}
	}
	return max(s.Start, s.Waker.Spans[0].Start), false
}

// forRequest reports whether g runs handlers, or was started by one.
func (w *walker) forRequest(g *remote.Goroutine) bool {
	for i := 0; g != nil && i < maxAncestors; g, i = g.Parent, i+1 {
		if w.servers[g] {
			return true
		}
	}
	return false
}

// lastWait says what g last waited for before now, other than a lock.
func (w *walker) lastWait(g *remote.Goroutine, now time.Duration) Activity {
	n := spanBefore(g, now) + 1
	for _, s := range slices.Backward(g.Spans[max(n-maxLookBack, 0):n]) {
		switch t := w.of(s.Stack); {
		case s.State == remote.Syscall && t.onSocket:
			return Network
		case s.State == remote.Waiting && t.blocked != Lock && t.blocked != Computing:
			return t.blocked
		}
	}
	return Computing
}

// endedAt counts a wait that a goroutine ended, and returns the ledger for it.
func (w *walker) endedAt(at place) ledger {
	w.byGoroutine[at]++
	if w.ended[at] == nil {
		w.ended[at] = ledger{}
	}
	return w.ended[at]
}

func (w *walker) charge(t task, at item, spent amount) {
	if w.all.add(at, spent); t.also != nil {
		t.also.add(at, spent)
	}
}
