package compare

import (
	"fmt"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// Kind names a Result in its saved form.
const Kind = "compare"

// A Result is what one comparison measured. It holds no credentials.
type Result struct {
	result.Header
	Sweep   Sweep   `json:"sweep"`
	Options Options `json:"options"`
	// Targets are in the order given. The first is the baseline.
	Targets []Curve `json:"targets"`
	// Seconds is how long it took.
	Seconds float64 `json:"duration_s"`
}

// A Curve is how one target did over the sweep.
type Curve struct {
	Name  string     `json:"name"`
	Setup load.Setup `json:"setup"`
	// Points has one for each level that was begun, rising.
	Points []Point `json:"points"`
	// BytesPerConnection is the slope of memory against connections. It is nil
	// unless those were swept over 500 or more, and the process was known.
	BytesPerConnection *float64 `json:"bytes_per_connection,omitempty"`
}

// A Point is one target at one level.
type Point struct {
	Level float64 `json:"level"`
	// These are over the valid runs, and nil with fewer than two of them.
	Goodput *estimate.Interval `json:"goodput"`
	P50     *estimate.Interval `json:"p50_ms"`
	P99     *estimate.Interval `json:"p99_ms"`
	CPU     *estimate.Interval `json:"cpu_ms_per_request,omitempty"`
	// Memory and Descriptors are the medians of the runs'.
	Memory      *float64 `json:"memory_bytes,omitempty"`
	Descriptors *float64 `json:"descriptors,omitempty"`
	// Requests adds up the valid runs.
	Requests load.Counts `json:"requests"`
	// Endpoints does the same for each of a scenario's.
	Endpoints []load.Endpoint `json:"endpoints,omitempty"`
	// Differences are from the baseline, which itself has none.
	Differences []Difference `json:"differences,omitempty"`
	// Runs has one for each round, in order.
	Runs []Sample `json:"runs"`
}

// A Sample is one run. What could not be measured is nil.
type Sample struct {
	Requests load.Counts `json:"requests"`
	Goodput  float64     `json:"goodput"`
	P50      *float64    `json:"p50_ms"`
	P99      *float64    `json:"p99_ms"`
	// CPU is the process's time for each request that was sent, ok or not.
	CPU *float64 `json:"cpu_ms_per_request,omitempty"`
	// Memory and Descriptors are read at the end, with the connections open.
	Memory      *float64       `json:"memory_bytes,omitempty"`
	Descriptors *float64       `json:"descriptors,omitempty"`
	Errors      []load.Failure `json:"errors,omitempty"`
	// Invalid runs are left out of every figure. Limit and Reason are as in
	// load.Health.
	Invalid bool       `json:"invalid,omitempty"`
	Limit   load.Limit `json:"generator_limit,omitempty"`
	Reason  string     `json:"reason,omitempty"`
	// IdleLost is how many of the idle connections were not held to the end.
	IdleLost int `json:"idle_lost,omitempty"`
}

// A Metric is a figure that targets are compared by, under its key in a Point.
type Metric string

// The metrics.
const (
	Goodput Metric = "goodput"
	P50     Metric = "p50_ms"
	P99     Metric = "p99_ms"
	CPU     Metric = "cpu_ms_per_request"
)

// Metrics lists them, weightiest first.
var Metrics = []Metric{Goodput, P99, P50, CPU}

// Label names m in a sentence.
func (m Metric) Label() string {
	return map[Metric]string{Goodput: "goodput", P50: "p50", P99: "p99", CPU: "CPU a request"}[m]
}

// Format writes a value of m with its unit.
func (m Metric) Format(value float64) string {
	if m == Goodput {
		return format.Rate(value)
	}
	return format.Millis(value)
}

// Of returns m at a point, or nil.
func (m Metric) Of(p Point) *estimate.Interval {
	return map[Metric]*estimate.Interval{Goodput: p.Goodput, P50: p.P50, P99: p.P99, CPU: p.CPU}[m]
}

func (m Metric) in(s Sample) *float64 {
	if s.Invalid {
		return nil
	}
	return map[Metric]*float64{Goodput: &s.Goodput, P50: s.P50, P99: s.P99, CPU: s.CPU}[m]
}

// A Difference holds a target against the baseline, round by round.
type Difference struct {
	Metric Metric `json:"metric"`
	// Ratio is the target's figure over the baseline's, and nil if either was
	// ever zero. All the ratios of a result are inside their intervals together
	// 95 times in 100.
	Ratio *estimate.Interval `json:"ratio"`
	Call  Call               `json:"call"`
}

// A Call says what a difference shows.
type Call string

// The calls.
const (
	Higher  Call = "higher"
	Lower   Call = "lower"
	Unclear Call = "unclear"
)

// Better reports whether the target clearly beat the baseline.
func (d Difference) Better() bool {
	return d.Call != Unclear && (d.Call == Higher) == (d.Metric == Goodput)
}

// Difference returns the point's difference in one metric, if it has one.
func (p Point) Difference(m Metric) (Difference, bool) {
	i := slices.IndexFunc(p.Differences, func(d Difference) bool { return d.Metric == m })
	if i < 0 {
		return Difference{}, false
	}
	return p.Differences[i], true
}

// Check refuses a saved result whose curves do not line up.
func (r *Result) Check() error {
	for _, curve := range r.Targets {
		if !slices.EqualFunc(curve.Points, r.Targets[0].Points, func(a, b Point) bool { return a.Level == b.Level }) {
			return fmt.Errorf("%s has other levels than %s", curve.Name, r.Targets[0].Name)
		}
	}
	return nil
}
