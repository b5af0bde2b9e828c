package result

import (
	"math"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
)

// A Gate is how a run did against its baseline.
type Gate struct {
	Outcome Outcome `json:"outcome"`
	// BaselineStarted is when the baseline was measured.
	BaselineStarted time.Time `json:"baseline_started,omitzero"`
	// Tolerance is by what share a measure may be worse.
	Tolerance float64   `json:"tolerance"`
	Measures  []Measure `json:"measures"`
}

// An Outcome says how a run, or one measure of it, compares with a baseline.
type Outcome string

// The outcomes of a comparison.
const (
	Better  Outcome = "better"
	NoWorse Outcome = "no_worse"
	Unclear Outcome = "unclear" // noise hides the answer
	Worse   Outcome = "worse"
)

// A Unit is what a Measure is in.
type Unit string

// The units of a measure.
const (
	Milliseconds Unit = "ms"
	PerSecond    Unit = "per_s"
	Share        Unit = "share"
)

// A Measure is one figure in both runs.
type Measure struct {
	Name string `json:"name"`
	// Endpoint is empty for a figure of the whole run.
	Endpoint string  `json:"endpoint,omitempty"`
	Unit     Unit    `json:"unit"`
	Before   float64 `json:"before"`
	After    float64 `json:"after"`
	// Change is After over Before, less one; for a Share it is After less Before.
	// It is nil when either is only a bound.
	Change  *estimate.Interval `json:"change"`
	Outcome Outcome            `json:"outcome"`
}

// Label is the measure's name, with its endpoint.
func (m Measure) Label() string {
	if m.Endpoint == "" {
		return m.Name
	}
	return m.Name + " of " + m.Endpoint
}

// Format writes Before or After.
func (m Measure) Format(value float64) string {
	switch m.Unit {
	case Milliseconds:
		return format.Millis(value)
	case PerSecond:
		return format.Rate(value)
	case Share:
		return format.Percent(value)
	}
	return format.Number(value)
}

// ChangeText writes the change with its interval: "+25% (+21% to +29%)".
func (m Measure) ChangeText() string {
	if m.Change == nil {
		return format.NoValue
	}
	suffix := "%"
	if m.Unit == Share {
		suffix = " points"
	}
	return m.Change.Text(func(change float64) string {
		percent := math.Round(change*1000) / 10
		if percent > 0 {
			return "+" + format.Number(percent) + suffix
		}
		return format.Number(percent) + suffix
	})
}

// Table returns a heading, and a row for each measure. It is empty for a nil Gate.
func (g *Gate) Table() format.Table {
	if g == nil || len(g.Measures) == 0 {
		return nil
	}
	table := format.Table{{"measure", "outcome", "change", "baseline", "now"}}
	for _, m := range g.Measures {
		outcome := string(m.Outcome)
		if m.Outcome == NoWorse {
			outcome = "no worse"
		}
		table.Add(m.Label(), outcome, m.ChangeText(), m.Format(m.Before), m.Format(m.After))
	}
	return table
}
