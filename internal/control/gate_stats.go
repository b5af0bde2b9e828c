package control

import (
	"time"

	"example.com/plateau/internal/mono"
)

// GateStats is a Gate at one moment.
type GateStats struct {
	State GateState
	// Limit is zero when there is none.
	Limit            int
	InFlight, Queued int
	// Baseline is the latency without queueing. Zero means not yet measured.
	Baseline time.Duration
	// Throughput is the recent number of replies a second.
	Throughput float64
	// Capacity is the throughput when requests were last shed. Zero means never.
	Capacity float64

	Admitted, Left                         uint64
	RefusedLow, RefusedNormal, RefusedHigh uint64
	Engagements                            uint64
}

// Stats describes the Gate.
func (g *Gate) Stats() GateStats {
	s := GateStats{
		State:         g.state,
		InFlight:      g.inFlight,
		Queued:        g.queue.len,
		Baseline:      duration(g.est.base),
		Throughput:    g.est.rate,
		Capacity:      g.est.capacity,
		Admitted:      g.totals.admitted,
		Left:          g.totals.left,
		RefusedLow:    g.totals.refused[Low.index()],
		RefusedNormal: g.totals.refused[Normal.index()],
		RefusedHigh:   g.totals.refused[High.index()],
		Engagements:   g.spell.count,
	}
	switch {
	case g.probe.searching() && g.probe.lowered:
		s.Limit = g.bounded(g.probe.size)
	case g.limiting():
		s.Limit = g.bounded(g.limit)
	case g.settings.Mode == Enforce:
		s.Limit = g.settings.MaxLimit
	}
	return s
}

// Headroom is the share of the backend's capacity that is unused. Only overload
// reveals a capacity, so it is not known before any, nor once it is outgrown.
func (g *Gate) Headroom(now mono.Time) (share float64, known bool) {
	if g.state == Shedding {
		return 0, true
	}
	rate := g.est.rate
	if last := g.watch.lastRate; !g.limiting() && last > 0 && last < rate/2 {
		rate = last // the estimate goes by replies, so it is slow to follow a fall to few
	}
	if length := seconds(now.Sub(g.round.start)); length > 1 {
		rate = min(rate, g.round.replies()/length) // too few replies have come to end a round
	}
	if g.est.capacity == 0 || rate > 1.25*g.est.capacity {
		return 0, false
	}
	return max(1-rate/g.est.capacity, 0), true
}
