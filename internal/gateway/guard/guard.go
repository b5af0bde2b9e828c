// Package guard protects the gateway itself. Before any costly work it sheds the
// requests that the process has no processor, memory or descriptors for.
package guard

import (
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/mono"
	"example.com/plateau/internal/quota"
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
	ReasonCount
)

var reasonNames = [ReasonCount]string{"none", "scheduler_delay", "heap", "goroutines", "in_flight", "rate"}

func (r Reason) String() string { return reasonNames[r] }

func (r Reason) Error() string { return "the gateway is protecting itself: " + r.String() }

// A Guard admits requests to one process. Run must be running for it to adapt.
type Guard struct {
	log         *slog.Logger
	memoryLimit func() int64
	rules       atomic.Pointer[rules]
	// ceiling is nil while there is room, and turn while requests may wait for ever.
	ceiling atomic.Pointer[ceiling]
	turn    atomic.Pointer[turn]
	// lastWait is how long the last turn took, and waitingSince when the present one
	// began, unless that is zero.
	lastWait, waitingSince atomic.Int64

	inFlight atomic.Int64
	peak     atomic.Int64
	// arrived and abandoned count requests since the last turn.
	arrived, abandoned atomic.Int64
	shed               [ReasonCount]atomic.Uint64
}

type rules struct {
	config.SelfProtection
	rate *quota.Single // nil means none
}

// A ceiling caps the requests in flight.
type ceiling struct {
	cap    int64
	reason Reason
}

// New returns a guard that needs a Configure. memoryLimit returns the bytes that
// the process may use, or zero.
func New(log *slog.Logger, memoryLimit func() int64) *Guard {
	return &Guard{log: log, memoryLimit: memoryLimit}
}

// Configure changes the settings. Their MaxInFlight must be set.
func (g *Guard) Configure(settings config.SelfProtection) {
	next := &rules{SelfProtection: settings}
	if old := g.rules.Load(); old != nil && old.MaxRate == settings.MaxRate {
		next.rate = old.rate
	} else if settings.MaxRate != (quota.Rule{}) {
		next.rate = quota.NewSingle(settings.MaxRate)
	}
	g.rules.Store(next)
}

// Enter admits a request, which must then Leave, or says why not.
func (g *Guard) Enter(now mono.Time, priority control.Priority) Reason {
	rules := g.rules.Load()
	g.arrived.Add(1)
	inFlight := g.inFlight.Add(1)
	if reason := g.objection(rules, now, priority, inFlight); reason != None {
		if g.shed[reason].Add(1); rules.Mode == control.Enforce {
			g.inFlight.Add(-1)
			return reason
		}
	}
	if inFlight > g.peak.Load() {
		g.peak.Store(inFlight) // a lost race is off by a request or two
	}
	return None
}

func (g *Guard) objection(rules *rules, now mono.Time, priority control.Priority, inFlight int64) Reason {
	if rules.Mode == control.Off {
		return None
	}
	if priority == control.Low {
		inFlight += inFlight / 9 // it gets nine tenths of any cap
	}
	if inFlight > int64(rules.MaxInFlight) {
		return InFlight
	}
	if c := g.ceiling.Load(); c != nil && inFlight > c.cap {
		return c.reason
	}
	if t := g.turn.Load(); t != nil && t.tooLate(now, priority) {
		return SchedulerDelay
	}
	if rules.rate != nil && !rules.rate.Take(int64(now)).Allowed {
		return Rate
	}
	return None
}

// Leave ends a request that was admitted, and says whether its caller gave up.
func (g *Guard) Leave(abandoned bool) {
	g.inFlight.Add(-1)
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
func (g *Guard) Shed(reason Reason) uint64 { return g.shed[reason].Load() }
