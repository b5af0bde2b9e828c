package baseline

import (
	"cmp"
	"fmt"
	"math"

	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// A Search is a saved capacity search that later ones must be no worse than.
type Search struct {
	path    string
	earlier *capacity.Result
}

// ReadSearch opens a saved capacity search. Its errors start with the path.
func ReadSearch(path string) (*Search, error) {
	r := new(capacity.Result)
	if err := result.ReadInto(path, capacity.Kind, r); err != nil {
		return nil, err
	}
	if r.Status == result.Invalid || r.Outcome == capacity.Interrupted || r.Capacity == nil {
		return nil, fmt.Errorf("%s: that search was interrupted or found no capacity, so it cannot be a baseline", path)
	}
	if c := r.Capacity; !(0 < c.Low && c.Low <= c.Rate) || (c.High != nil && *c.High < c.Rate) {
		return nil, fmt.Errorf("%s: the result is damaged: its capacity is outside its interval", path)
	}
	return &Search{path, r}, nil
}

// Options returns the baseline's options. The objective is the one that it was
// judged by, even if derived: a slower service would derive an easier one.
func (b *Search) Options() capacity.Options {
	options := b.earlier.Options
	options.Objective = b.earlier.Objective
	return options
}

// Setup returns what the baseline sent.
func (b *Search) Setup() load.Setup { return b.earlier.Setup }

// CheckTarget refuses requests other than the baseline's.
func (b *Search) CheckTarget(setup load.Setup) error {
	return checkTarget(b.path, b.earlier.Setup, setup)
}

// CheckOptions refuses options that would find another capacity in the same service.
func (b *Search) CheckOptions(options capacity.Options) error {
	both := func(describe func(capacity.Options) string) term {
		return term{describe(b.Options()), describe(options)}
	}
	return firstDifference(b.path, "leave that flag out, to repeat the baseline's search",
		both(func(o capacity.Options) string { return "with --slo " + o.Objective.String() }),
		both(func(o capacity.Options) string { return "with --step-duration " + o.StepDuration.String() }),
		both(func(o capacity.Options) string { return either(o.Poisson, "with --poisson", "without --poisson") }),
		both(func(o capacity.Options) string {
			return fmt.Sprint("with --connections ", cmp.Or(o.Connections, load.DefaultOpenConnections))
		}),
	)
}

// Judge adds the comparison to r, and marks r as missed if it is worse.
func (b *Search) Judge(r *capacity.Result, tolerance float64) {
	if unfit(&r.Header, r.Outcome == capacity.Interrupted) {
		return
	}
	measures := []result.Measure{capacityChange(b.earlier.Capacity, r.Capacity, tolerance)}
	conclude(&r.Header, &result.Gate{BaselineStarted: b.earlier.Started, Tolerance: tolerance, Measures: measures}, having(result.Unclear, measures))
	switch {
	case b.earlier.Capacity.LowerBound:
		r.Warn("The baseline's capacity is a lower bound, so a loss above that rate would not show.")
	case r.Gate.Outcome == result.Unclear && !r.Capacity.LowerBound:
		r.Warn("The intervals of the two searches are wide. A longer --step-duration narrows them.")
	}
}

// capacityChange takes a nil after for a search in which no rate met the objective.
func capacityChange(before, after *capacity.Capacity, tolerance float64) result.Measure {
	m := result.Measure{Name: "capacity", Unit: result.PerSecond, Before: before.Rate}
	if after == nil {
		return judged(m, estimate.Interval{Value: -1, Low: -1, High: -1}, tolerance)
	}
	m.After = after.Rate
	if after.High == nil {
		// No rate was seen to miss, so nothing shows a loss.
		if m.Outcome = result.Unclear; m.After >= (1-tolerance)*m.Before {
			m.Outcome = result.NoWorse
		}
		return m
	}
	change := math.Log(m.After / m.Before)
	return judged(m, relative(estimate.Interval{
		Value: change,
		Low:   change - math.Hypot(math.Log(after.Rate/after.Low), math.Log(*cmp.Or(before.High, &before.Rate)/before.Rate)),
		High:  change + math.Hypot(math.Log(*after.High/after.Rate), math.Log(before.Rate/before.Low)),
	}), tolerance)
}
