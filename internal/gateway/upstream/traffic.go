package upstream

import (
	"sync/atomic"
	"time"

	"example.com/plateau/internal/control"
)

// An Outcome is how an attempt ended, for a server's metrics.
type Outcome uint8

// The outcomes.
const (
	OK        Outcome = iota // a status below 400
	Status4xx                // or the gRPC status that means the same
	Status5xx
	Failed    // no response, or one that broke off
	Abandoned // the client left before the response began
	OutcomeCount
)

func (o Outcome) String() string { return [...]string{"ok", "4xx", "5xx", "failed", "abandoned"}[o] }

// LatencyBounds are the buckets of a server's latency. They are few, as servers may be many.
var LatencyBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Traffic sums up the attempts that have ended.
type Traffic struct {
	Outcomes [OutcomeCount]uint64
	// Latencies are counts by LatencyBounds. The last is of those above all bounds.
	Latencies  [len(LatencyBounds) + 1]uint64
	LatencySum time.Duration
}

// trafficCounts has one table for outcome and latency, so that an attempt costs two additions.
type trafficCounts struct {
	latencySum atomic.Int64
	attempts   [OutcomeCount][len(LatencyBounds) + 1]atomic.Uint64
}

func (c *trafficCounts) count(a *Attempt) {
	var outcome Outcome
	switch {
	case a.Status >= 500:
		outcome = Status5xx
	case a.Status >= 400:
		outcome = Status4xx
	case a.End == control.EndFailed, a.End == control.EndTimedOut:
		outcome = Failed
	case a.Answered:
	case a.End == control.EndAbandoned:
		outcome = Abandoned
	default:
		return // it says nothing about the server
	}
	bucket := 0
	for bucket < len(LatencyBounds) && a.Waited > LatencyBounds[bucket] {
		bucket++
	}
	c.attempts[outcome][bucket].Add(1)
	c.latencySum.Add(int64(a.Waited))
}

// AddTraffic adds the server's attempts so far to sum.
func (s *Server) AddTraffic(sum *Traffic) {
	for outcome := range s.traffic.attempts {
		for bucket := range s.traffic.attempts[outcome] {
			n := s.traffic.attempts[outcome][bucket].Load()
			sum.Outcomes[outcome] += n
			sum.Latencies[bucket] += n
		}
	}
	sum.LatencySum += time.Duration(s.traffic.latencySum.Load())
}
