// Package selfprotect protects the gateway itself. Before any costly work it sheds the
// requests that the process has no processor, memory or descriptors for, unless
// another client's can give way.
package selfprotect

import (
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// A Reason is why a request was shed. It is also the error to record.
type Reason uint8

// The reasons.
const (
	None Reason = iota
	SchedulerDelay
	Heap
	Goroutines
	InFlight
	Rate
	Connections
	ReasonCount
)

var reasonNames = [ReasonCount]string{"none", "scheduler_delay", "heap", "goroutines", "in_flight", "rate", "connections"}

func (r Reason) String() string { return reasonNames[r] }

func (r Reason) Error() string { return "the gateway is protecting itself: " + r.String() }

// A Guard admits requests to one process. Run must be running for it to adapt.
type Guard struct {
	// Clients are the connections that it protects.
	Clients *front.Group

	log               *slog.Logger
	memoryLimit       func() int64
	closeIdleUpstream func() bool
	rules             atomic.Pointer[rules]
	// ceiling is nil while there is room, and turn while requests may wait for ever.
	ceiling atomic.Pointer[ceiling]
	turn    atomic.Pointer[turn]
	// lastWait is how long the last turn took, and waitingSince when the present one
	// began, unless that is zero.
	lastWait, waitingSince atomic.Int64

	optional optionalWork

	inFlight atomic.Int64
	peak     atomic.Int64
	// arrived and abandoned count requests since the last turn.
	arrived, abandoned atomic.Int64

	perClient [ClientLimitCount]fair.Count[netip.Prefix]
	shed      [ReasonCount]episode
	evictions [front.ResourceCount][front.EvictionReasonCount]episode
	limited   [ClientLimitCount]episode
	shortages atomic.Pointer[[]Shortage]

	// intake counts work that takes memory before it is a request.
	intake atomic.Int64
	// memoryFull says that nothing more may be taken in. memoryPinned says that it
	// is full of something other than clients, so that waiting would not help.
	memoryFull, memoryPinned atomic.Bool
	// wakeSampler asks for a reading ahead of time.
	wakeSampler chan struct{}
}

type rules struct {
	config.SelfProtection
	rate *rate.Single // nil means none
}

// A ceiling caps the requests in flight.
type ceiling struct {
	cap    int64
	reason Reason
}

// New returns a guard that needs a Configure. memoryLimit returns the bytes that
// the process may use, or zero. closeIdleUpstream reports whether it freed a descriptor.
func New(log *slog.Logger, memoryLimit func() int64, closeIdleUpstream func() bool) *Guard {
	g := &Guard{log: log, memoryLimit: memoryLimit, closeIdleUpstream: closeIdleUpstream, wakeSampler: make(chan struct{}, 1)}
	g.Clients = front.NewGroup(supervisor{g})
	g.shortages.Store(&[]Shortage{})
	return g
}

// Configure changes the settings. Their MaxInFlight must be set.
func (g *Guard) Configure(settings config.SelfProtection) {
	next := &rules{SelfProtection: settings}
	if old := g.rules.Load(); old != nil && old.MaxRate == settings.MaxRate {
		next.rate = old.rate
	} else if settings.MaxRate != (rate.Rule{}) {
		next.rate = rate.NewSingle(settings.MaxRate)
	}
	g.rules.Store(next)
}

// A Waiter pauses a request, and reports whether it is still wanted.
type Waiter interface {
	Pause(time.Duration) bool
}

// Enter admits a request, which must then Leave, or says why not.
func (g *Guard) Enter(r *front.Request, now mono.Time, priority adaptive.Priority, w Waiter) Reason {
	rules := g.rules.Load()
	if g.arrived.Add(1)%checkMemoryEvery == 0 {
		g.checkMemory()
	}
	inFlight := g.inFlight.Add(1)
	if rules.Mode != adaptive.Off {
		reason := None
		if t := g.turn.Load(); t != nil && t.tooLate(now, priority) {
			reason = SchedulerDelay
		} else if 2*inFlight > int64(rules.MaxInFlight) || g.ceiling.Load() != nil || g.memoryFull.Load() || g.Clients.ShortOfDescriptors() {
			// Most requests are far from any shortage, and are spared the call.
			reason = g.findRoom(rules, r, priority == adaptive.Low, inFlight, w)
		}
		if reason == None && rules.rate != nil && !rules.rate.Take(int64(now)).Allowed {
			reason = Rate
		}
		if reason != None {
			if g.shed[reason].total.Add(1); rules.Mode == adaptive.Enforce {
				g.inFlight.Add(-1)
				return reason
			}
		}
	}
	if inFlight > g.peak.Load() {
		g.peak.Store(inFlight) // a lost race is off by a request or two
	}
	r.TakePlace()
	return None
}

var scarce = [ReasonCount]front.Resource{InFlight: front.InFlight, Heap: front.Memory, Goroutines: front.Goroutines}

// overCap returns the cap that a request is above, if any. Low priority gets nine
// tenths of each.
func (g *Guard) overCap(rules *rules, low bool, inFlight int64) Reason {
	if low {
		inFlight += inFlight / 9
	}
	if inFlight > int64(rules.MaxInFlight) {
		return InFlight
	}
	if c := g.ceiling.Load(); c != nil && inFlight > c.cap {
		return c.reason
	}
	return None
}

// findRoom returns None if the request fits, or another gave way to it. Low priority
// never gets the place of work that progresses.
func (g *Guard) findRoom(rules *rules, r *front.Request, low bool, inFlight int64, w Waiter) Reason {
	reason := g.overCap(rules, low, inFlight)
	if reason == None && g.memoryFull.Load() && inFlight > control.LeastCeiling && !g.awaitCollection(w) {
		reason = Heap
	}
	switch {
	case rules.Mode != adaptive.Enforce:
	case reason != None:
		if g.displace(rules, r, low, scarce[reason], w) {
			return None
		}
	case g.Clients.ShortOfDescriptors() && !g.closeIdleUpstream():
		// If nobody gives way it may still pass: not every request needs a descriptor.
		g.Clients.Displace(r, front.Descriptors, low, nil)
	}
	return reason
}

// displace reports whether a place was freed for r, or fell free while it waited.
func (g *Guard) displace(rules *rules, r *front.Request, low bool, short front.Resource, w Waiter) bool {
	var fits bool
	wait := func(length time.Duration) bool {
		g.inFlight.Add(-1) // it holds no place meanwhile
		wanted := w.Pause(length)
		fits = g.overCap(rules, low, g.inFlight.Add(1)) == None && !g.memoryFull.Load()
		return wanted && !fits
	}
	return g.Clients.Displace(r, short, low, wait) || fits
}

// Leave ends a request that was admitted, and says whether its caller gave up.
func (g *Guard) Leave(r *front.Request, abandoned bool) {
	if r.LeavePlace() {
		g.inFlight.Add(-1)
	}
	if abandoned {
		g.abandoned.Add(1)
	}
}

// Behind reports whether requests wait so long for a processor that their callers
// may have left.
func (g *Guard) Behind() bool { return time.Duration(g.lastWait.Load()) >= behindWait }

// Wait returns how long requests have lately waited for a processor.
func (g *Guard) Wait(now mono.Time) time.Duration {
	wait := time.Duration(g.lastWait.Load())
	if since := mono.Time(g.waitingSince.Load()); since != 0 {
		return max(wait, now.Sub(since))
	}
	return wait
}

// InFlight returns how many requests have entered and not left.
func (g *Guard) InFlight() int { return int(g.inFlight.Load()) }

// Shed returns how many requests were shed for a reason, or would have been when
// only observing.
func (g *Guard) Shed(reason Reason) uint64 { return g.shed[reason].total.Load() }
