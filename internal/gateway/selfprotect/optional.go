package selfprotect

import (
	"sync/atomic"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

// optionalWork is what the gateway gives up before it sheds a request: compression.
type optionalWork struct {
	// done is the processor time that it has taken since the last turn.
	done   atomic.Int64
	paused atomic.Bool

	// These are watchQueue's.
	strain control.Strain
	inUse  bool
}

// AddOptionalWork reports processor time that ShortOfCPU could have saved.
func (g *Guard) AddOptionalWork(cost time.Duration) { g.optional.done.Add(int64(cost)) }

// ShortOfCPU reports whether optional work should be left out. That is so at the latest
// when a request could be shed for its wait.
func (g *Guard) ShortOfCPU() bool {
	if g.optional.paused.Load() {
		return true
	}
	t := g.turn.Load()
	return t != nil && t.tooLate(mono.Now(), adaptive.Low) && g.rules.Load().Mode == adaptive.Enforce
}

func (g *Guard) observeStrain(t control.Turn) {
	o := &g.optional
	done := time.Duration(o.done.Swap(0))
	if o.inUse = o.inUse || done > 0; !o.inUse {
		return
	}
	switch paused := o.strain.Observe(t, done) && g.rules.Load().Mode == adaptive.Enforce; {
	case o.paused.Swap(paused) == paused:
	case paused:
		g.log.Warn("the gateway is short of CPU, and has paused compression")
	default:
		g.log.Info("the gateway has resumed compression")
	}
}
