// Package cliff is the result of plateau demo: one origin overloaded directly,
// and then through the gateway. It stands apart from the demo so that a report
// can draw it without knowing the gateway.
package cliff

import (
	"time"

	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// Kind names a Result in its saved form.
const Kind = "demo"

// What the two sides are called.
const (
	DirectName  = "directly"
	GatewayName = "through Plateau"
)

// A Result is what one demo measured. Parts that it did not reach are nil.
type Result struct {
	result.Header
	Origin      Origin `json:"origin"`
	Interrupted bool   `json:"interrupted,omitempty"`
	// Capacity is the search's answer.
	Capacity *capacity.Capacity `json:"capacity"`
	Direct   *Side              `json:"direct"`
	Gateway  *Side              `json:"gateway"`
	Search   *capacity.Result   `json:"search"`
}

// Origin describes the backend, and the patience of its callers.
type Origin struct {
	Workers int           `json:"workers"`
	Service time.Duration `json:"service_ns"`
	Timeout time.Duration `json:"timeout_ns"`
}

// A Side is the load, rising in stages, sent one way.
type Side struct {
	// Stage is the last and heaviest of Stages, which the verdict is about.
	Stage
	Stages []Stage      `json:"stages"`
	Run    *load.Result `json:"run"`
}

// A Stage is what became of the requests that ended while one rate was offered.
// All but Latency are requests a second.
type Stage struct {
	Offered float64 `json:"offered"`
	Goodput float64 `json:"goodput"`
	// Failed is refusals, and any connections that broke.
	Failed   float64        `json:"failed"`
	TimedOut float64        `json:"timed_out"`
	Latency  hist.Histogram `json:"latency_ms"`
}

// NewSide sums up a run that went to its end.
func NewSide(run *load.Result) *Side {
	side := &Side{Run: run, Stages: Stages(run.Plan, run.Timeline)}
	if n := len(side.Stages); n > 0 {
		side.Stage = side.Stages[n-1]
	}
	return side
}

// Stages sums up the stages of plan that timeline covers. They must be steady,
// and last whole seconds.
func Stages(plan load.Plan, timeline []load.Second) (stages []Stage) {
	for _, planned := range plan.Stages {
		seconds := int(planned.Duration / time.Second)
		if seconds > len(timeline) {
			break
		}
		counts, latency := load.SumSeconds(timeline[:seconds])
		rate := func(n int64) float64 { return float64(n) / float64(seconds) }
		stages = append(stages, Stage{planned.From, rate(counts.OK), rate(counts.Failed), rate(counts.TimedOut), latency})
		timeline = timeline[seconds:]
	}
	return stages
}

// Complete reports whether both sides were measured, validly or not.
func (r *Result) Complete() bool {
	return r.Capacity != nil && r.Direct != nil && r.Direct.Run != nil && r.Gateway != nil && r.Gateway.Run != nil
}

// Share is a stage's goodput over the capacity of a complete result.
func (r *Result) Share(s Stage) float64 { return s.Goodput / r.Capacity.Rate }
