package capacity

import (
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// Kind names a Result in its saved form.
const Kind = "capacity"

// A Result is what one search found. It holds no credentials.
type Result struct {
	result.Header
	Outcome Outcome `json:"outcome"`
	// Capacity is nil unless the search measured the target itself, and some
	// rate met the objective.
	Capacity *Capacity `json:"capacity"`
	// Objective is the user's, unless Derived.
	Objective load.Objective `json:"objective"`
	Derived   bool           `json:"objective_derived"`
	// Knee is nil for "no knee".
	Knee *Knee `json:"knee"`
	// Sizing is nil when Capacity is.
	Sizing *Sizing `json:"sizing"`
	// Unloaded is the latency of the lightest step that went well.
	Unloaded hist.Histogram `json:"unloaded_latency_ms"`

	Setup   load.Setup `json:"setup"`
	Options Options    `json:"options"`
	// Seconds is how long the search took.
	Seconds float64 `json:"duration_s"`
	Steps   []Step  `json:"steps"`
}

// An Outcome says why a search ended.
type Outcome string

// The ways a search ends.
const (
	Found Outcome = "found"

	// After these, any capacity is a lower bound.
	ReachedMaxRate Outcome = "max_rate"
	ReachedMaxTime Outcome = "max_time"
	Interrupted    Outcome = "interrupted"
	NotRecovered   Outcome = "not_recovered"

	// After these there is no capacity.
	NeverMet          Outcome = "objective_never_met"
	RateLimited       Outcome = "rate_limited"
	CredentialsFailed Outcome = "credentials_failed"
	GeneratorLimited  Outcome = "generator_limited"
)

// Capacity is the answer, in requests a second, or with a scenario in flows.
type Capacity struct {
	// Rate is the highest rate tried that met the objective, repeats pooled.
	Rate float64 `json:"rate"`
	// The true capacity probably lies from Low to High. High is nil when no
	// rate above Rate was seen to miss.
	Low  float64  `json:"low"`
	High *float64 `json:"high"`
	// Safe is Rate times the margin.
	Safe float64 `json:"safe"`
	// LowerBound means that the search stopped before it had found the edge.
	LowerBound bool `json:"lower_bound"`
	// LimitedBy is the endpoint of a scenario that gave way first above Rate.
	LimitedBy string `json:"limited_by,omitempty"`
}

// A Knee is the rate at which the 99th percentile turns upwards.
type Knee struct {
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// P99 is the fitted percentile there, in milliseconds.
	P99 float64 `json:"p99_ms"`
}

// Sizing is what Little's law makes of the safe rate and of the capacity.
type Sizing struct {
	Safe     Concurrency `json:"safe"`
	Capacity Concurrency `json:"capacity"`
}

// Concurrency is how many requests are under way at one rate.
type Concurrency struct {
	Rate float64 `json:"rate"`
	// MeanLatency is in milliseconds, and InFlight is requests a second times that.
	MeanLatency float64 `json:"mean_latency_ms"`
	InFlight    float64 `json:"in_flight"`
	// Pool is how many HTTP/1.1 connections or threads callers need in all:
	// InFlight plus three of its standard deviations under Poisson arrivals.
	Pool int `json:"pool"`
}

// A Phase says why a step was run.
type Phase string

// The phases of a search, in their usual order.
const (
	WarmUp Phase = "warm-up"
	Climb  Phase = "climb"
	Lower  Phase = "lower"
	Narrow Phase = "narrow"
	Repeat Phase = "repeat"
	Safe   Phase = "safe"
	// Recover is a few requests that ask whether the target is well again. It
	// is not kept as a step.
	Recover Phase = "recover"
)

// A Step is one rate, held for a while.
type Step struct {
	Phase Phase   `json:"phase"`
	Rate  float64 `json:"rate"`
	// At is seconds into the search, and Seconds how long the rate was held.
	At      float64 `json:"at_s"`
	Seconds float64 `json:"duration_s"`

	Requests load.Counts    `json:"requests"`
	Goodput  float64        `json:"goodput"`
	Latency  hist.Histogram `json:"latency_ms"`
	Errors   []load.Failure `json:"errors,omitempty"`
	// Endpoints are a scenario's, and LimitedBy the one that made the step miss.
	Endpoints []load.Endpoint `json:"endpoints,omitempty"`
	LimitedBy string          `json:"limited_by,omitempty"`

	// Met means that the objective held and no queue was building. Otherwise
	// Reason says what went wrong.
	Met    bool   `json:"met"`
	Reason string `json:"reason,omitempty"`
	// BackedOff means that the step was ended early, to spare the target.
	BackedOff bool `json:"backed_off,omitempty"`
	// Limit is empty unless the generator held the step back.
	Limit load.Limit `json:"generator_limit,omitempty"`
}

// Counts reports whether the step is evidence about the target.
func (s Step) Counts() bool { return s.Phase != WarmUp && s.Limit == "" }
