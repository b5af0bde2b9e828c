package capacity

import (
	"math"
	"time"

	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
)

// A recovery waits for a target to work off what a failed step left behind,
// which would otherwise count against the next rate.
type recovery struct {
	since time.Duration
	// calm is a step that went well, or nil if none has.
	calm   *Step
	probes int
}

const (
	probeRequests = 3
	maxProbeFlows = 20
	firstPause    = 100 * time.Millisecond
	// pauseDoublings takes the pause between probes to 3.2 s.
	pauseDoublings = 5
	// A target that meets the objective in so many probes, without getting as
	// quick as it was, has changed for good.
	probesToSettle = 4
)

func (r *recovery) probe(options Options, setup load.Setup) Trial {
	trial := Trial{Phase: Recover, Plan: load.Plan{Rate: baselineRate, Count: 1, Connections: options.Connections}}
	if r.calm != nil {
		trial.Plan.Rate, trial.Plan.Count = r.calm.Rate, probeRequests
		for _, flow := range setup.Flows {
			// The queue may be where only a rare flow goes.
			trial.Plan.Count = max(trial.Plan.Count, int64(min(math.Ceil(1/flow.Share), maxProbeFlows)))
		}
	}
	if r.probes > 0 {
		trial.Pause = firstPause << min(r.probes-1, pauseDoublings)
	}
	return trial
}

// over reports whether a probe found the target as it was when calm.
func (r *recovery) over(probe *load.Result, objective load.Objective) bool {
	r.probes++
	if r.calm == nil {
		// Any answer at all shows that the queue ahead of it has gone.
		return probe.Requests.TimedOut == 0
	}
	if probe.Requests.OK == 0 || probe.Requests.ErrorShare() > objective.Errors {
		return false
	}
	quick := asQuick(probe.Latency, r.calm.Latency)
	for i, calm := range r.calm.Endpoints {
		quick = quick && (calm.Latency.Count() == 0 || asQuick(probe.Endpoints[i].Latency, calm.Latency))
	}
	if quick {
		return true
	}
	_, met := objective.Judge(probe.Requests, probe.Latency)
	return met && r.probes >= probesToSettle
}

func asQuick(probe, calm hist.Histogram) bool {
	return probe.Quantile(0.5) <= calm.Quantile(0.9)*3/2+5*time.Millisecond
}
