package baseline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// A Load is a saved load run that later ones must be no worse than.
type Load struct {
	path    string
	earlier *load.Result
}

// ReadLoad opens a saved load run. Its errors start with the path.
func ReadLoad(path string) (*Load, error) {
	r := new(load.Result)
	if err := result.ReadInto(path, load.Kind, r); err != nil {
		return nil, err
	}
	switch {
	case r.Status == result.Invalid || r.Interrupted:
		return nil, fmt.Errorf("%s: that run was interrupted or not valid, so it cannot be a baseline", path)
	case r.Latency.Count() == 0:
		return nil, fmt.Errorf("%s: no request of that run was ok, so it cannot be a baseline", path)
	}
	if err := r.Plan.Check(); err != nil {
		return nil, fmt.Errorf("%s: the result is damaged: %w", path, err)
	}
	return &Load{path, r}, nil
}

// Plan returns the baseline's load, without its start time and its objective.
func (b *Load) Plan() load.Plan {
	plan := b.earlier.Plan
	plan.StartAt, plan.Objective = time.Time{}, load.Objective{}
	return plan
}

// Setup returns what the baseline sent.
func (b *Load) Setup() load.Setup { return b.earlier.Setup }

// CheckTarget refuses requests other than the baseline's.
func (b *Load) CheckTarget(setup load.Setup) error {
	return checkTarget(b.path, b.earlier.Setup, setup)
}

// CheckPlan refuses a load other than the baseline's.
func (b *Load) CheckPlan(plan load.Plan) error {
	both := func(describe func(load.Plan) string) term { return term{describe(b.earlier.Plan), describe(plan)} }
	return firstDifference(b.path, "leave out the flags that set the load, to repeat the baseline's",
		both(describeRate),
		both(func(p load.Plan) string {
			return either(p.Count > 0, "with --count "+strconv.FormatInt(p.Count, 10), "without --count")
		}),
		both(func(p load.Plan) string {
			return either(p.Duration > 0, "for "+p.Duration.String(), "without --duration")
		}),
		both(func(p load.Plan) string { return either(p.Poisson, "with --poisson", "without --poisson") }),
		both(func(p load.Plan) string {
			usual := load.DefaultClosedConnections
			if p.Open() {
				usual = load.DefaultOpenConnections
			}
			return "with --connections " + strconv.Itoa(cmp.Or(p.Connections, usual))
		}),
		both(func(p load.Plan) string {
			return either(p.Streams > 0, "with --streams "+strconv.Itoa(p.Streams), "without --streams")
		}),
		both(func(p load.Plan) string {
			return either(p.Idle > 0, "with --idle "+strconv.Itoa(p.Idle), "without --idle")
		}),
		both(func(p load.Plan) string {
			return either(p.Shard.Of > 1, fmt.Sprint("as one of ", p.Shard.Of, " shards"), "whole")
		}),
	)
}

func describeRate(p load.Plan) string {
	if len(p.Stages) == 0 {
		return either(p.Open(), fmt.Sprintf("at %.10g/s", p.Rate), "in a closed loop")
	}
	var stages []string
	for _, s := range p.Stages {
		stages = append(stages, fmt.Sprintf("%.10g..%.10g:%v", s.From, s.To, s.Duration))
	}
	return "with --stages " + strings.Join(stages, ",")
}

// Judge adds the comparison to r, and marks r as missed if it is worse.
func (b *Load) Judge(r *load.Result, tolerance float64) {
	if unfit(&r.Header, r.Interrupted) {
		return
	}
	runs := pairOf(b.earlier, r)
	measures := []result.Measure{errorShare(b.earlier.Requests, r.Requests, samplingZ, tolerance)}
	// In an open loop the goodput is the rate, less the errors.
	if !r.Plan.Open() && r.Goodput > 0 && b.earlier.Goodput > 0 {
		measures = append(measures, runs.goodput(tolerance))
	}
	doubts := having(result.Unclear, measures)

	// In a mix the median is unsteady, and with a long tail the mean is, so either
	// may clear the run. The tail is too noisy to be waited for: it can only fail it.
	typical := runs.latencies(tolerance, median, mean)
	if unclear := having(result.Unclear, typical); len(unclear) == len(typical) {
		doubts = append(doubts, unclear...)
	}
	parts := runs.endpoints(tolerance)
	if len(r.Endpoints) == 0 {
		parts = events(b.earlier.Events, r.Events, samplingZ, tolerance)
	}
	for _, m := range having(result.Unclear, parts) {
		// A rare endpoint is seldom certain, so it casts doubt only if it looks worse.
		if m.Unit == result.Milliseconds && m.Change.Value > tolerance {
			doubts = append(doubts, m)
		}
	}
	// Endpoints come first, so that the verdict names the one at fault.
	measures = slices.Concat(parts, measures, typical, runs.latencies(tolerance, p90, p99))

	conclude(&r.Header, &result.Gate{BaselineStarted: b.earlier.Started, Tolerance: tolerance, Measures: measures}, doubts)
	if r.Gate.Outcome == result.Unclear {
		r.Warn("Noise hides a change of %s. Longer runs, or a quieter machine, would show one.", format.Percent(tolerance))
	}
}

// leastErrorRise is the rise in the share of errors that is always tolerated.
const leastErrorRise = 0.001

// errorShare compares two proportions by Agresti and Caffo's interval, which
// holds also when a run has no errors.
func errorShare(before, after load.Counts, z, tolerance float64) result.Measure {
	variance := func(c load.Counts) float64 {
		n := float64(c.Planned + 2)
		share := float64(c.Planned-c.OK+1) / n
		return share * (1 - share) / n
	}
	m := result.Measure{Name: "errors", Unit: result.Share, Before: before.ErrorShare(), After: after.ErrorShare()}
	rise, reach := m.After-m.Before, z*math.Sqrt(variance(before)+variance(after))
	allowed := max(leastErrorRise, tolerance*m.Before)
	m = judged(m, estimate.Interval{Value: rise, Low: rise - reach, High: rise + reach}.Within(-m.Before, 1-m.Before), allowed)
	if m.Outcome == result.Unclear && rise <= allowed {
		m.Outcome = result.NoWorse // or no short run could pass, even without an error
	}
	return m
}
