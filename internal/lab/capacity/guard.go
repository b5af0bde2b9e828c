package capacity

import (
	"time"

	"example.com/plateau/internal/lab/load"
)

// A guard watches one step as it runs, and says when to back off.
type guard struct {
	// rate is requests a second, which a scenario makes more than its plan's.
	rate      float64
	length    time.Duration
	objective load.Objective
	timeline  []load.Second
}

const (
	// leastHarm is how many requests must go wrong before a step is ended for it.
	leastHarm = 5
	// steepGrowth of latency each second ends a step, whatever the objective.
	steepGrowth = 200 * time.Millisecond
)

// backOff reports whether the target is failing, or the step is lost so badly
// that the rest of it would teach nothing.
func (g *guard) backOff(now load.Progress) bool {
	if now.Elapsed >= g.length {
		return false // nothing is left to send
	}
	if now.Second != nil {
		g.timeline = append(g.timeline, *now.Second)
		if queueGrowth(g.timeline, now.Elapsed.Seconds(), now.Latency) > steepGrowth {
			return true
		}
	}
	if g.lost(now.Requests.Errors(), g.objective.Errors) ||
		(now.Second != nil && g.failing(now.Second.Errors(), g.objective.Errors)) {
		return true
	}
	for _, bound := range g.objective.Latency {
		limit, allowed := tolerance(bound)
		// A target that hangs sends nothing to time. But requests under way
		// beyond twice those due within the limit must be overdue already.
		overdue := max(int64(float64(now.InFlight)-2*g.rate*limit.Seconds()), 0)
		// Replies a little over the limit do no harm, and show the curve's bend.
		if g.lost(countOver(now.Latency, 2*limit)+overdue, allowed) ||
			(now.Second != nil && g.failing(countOver(now.Second.Latency, limit)+overdue, allowed)) {
			return true
		}
	}
	return false
}

// lost reports whether so many bad requests are all that a step can be
// charged for.
func (g *guard) lost(bad int64, allowed float64) bool {
	planned := g.rate * g.length.Seconds()
	return bad >= leastHarm && float64(bad) > maxBurn(planned)*allowed*planned
}

// failing reports whether so many bad requests are most of one second's.
func (g *guard) failing(bad int64, allowed float64) bool {
	return bad >= leastHarm && float64(bad) > g.rate*(1+allowed)/2
}

// tolerance returns a latency, and the share of replies that a bound lets be
// slower. By Markov's inequality, a mean lets one in four take four times as long.
func tolerance(bound load.Bound) (time.Duration, float64) {
	if bound.Percentile == 0 {
		return 4 * bound.Limit, 0.25
	}
	return bound.Limit, allowance(bound)
}
