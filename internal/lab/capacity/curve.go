package capacity

import (
	"cmp"
	"math"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/fit"
	"example.com/plateau/internal/lab/load"
)

// Curve returns one step for each rate that was measured, lowest first. Of a
// rate's repeats it is the one with the median p99: pooled, a single hiccup
// that the search outvoted would set the rate's p99.
func (r *Result) Curve() (curve []Step) {
	steps := r.measured()
	slices.SortStableFunc(steps, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.Rate, b.Rate), cmp.Compare(a.Latency.Quantile(0.99), b.Latency.Quantile(0.99)))
	})
	for len(steps) > 0 {
		repeats := 1
		for repeats < len(steps) && steps[repeats].Rate == steps[0].Rate {
			repeats++
		}
		curve, steps = append(curve, steps[repeats/2]), steps[repeats:]
	}
	return curve
}

// Endpoints returns a scenario's endpoints over all the steps at the capacity.
func (r *Result) Endpoints() (all []load.Endpoint) {
	for _, step := range r.measured() {
		if r.Capacity != nil && step.Rate == r.Capacity.Rate {
			all = load.AddEndpoints(all, step.Endpoints)
		}
	}
	load.JudgeEndpoints(all)
	return all
}

func (r *Result) measured() []Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s Step) bool { return !s.Counts() })
}

// Upturn returns where a quantile of the latency, in milliseconds, turns
// upwards, or nil. The result must have a Capacity.
//
// It looks near the capacity first: far beyond it latency tells how long a step
// ran, and bends the other way. The curve is proof against hiccups, but may have
// too few points to show a bend that all the steps together do.
func (r *Result) Upturn(quantile float64) *fit.Knee {
	for _, steps := range [][]Step{r.Curve(), r.measured()} {
		for _, reach := range []float64{1.15, 1.4, math.Inf(1)} {
			var points []fit.Point
			for _, step := range steps {
				if step.Latency.Count() > 0 && step.Rate <= reach*r.Capacity.Rate {
					points = append(points, fit.Point{X: step.Rate, Y: format.InMillis(step.Latency.Quantile(quantile))})
				}
			}
			if k := fit.FindUpturn(points); k != nil {
				k.X, k.Low, k.High, k.Y = rounded(k.X), rounded(k.Low), rounded(k.High), rounded(k.Y)
				return k
			}
		}
	}
	return nil
}
