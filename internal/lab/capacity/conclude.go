package capacity

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// conclude turns a finished search into its result.
func (s *search) conclude() *Result {
	r := &Result{
		Header: result.NewHeader(Kind), Outcome: s.outcome,
		Objective: s.objective, Derived: s.options.Objective.IsZero() && !s.objective.IsZero(),
		Options: s.options, Steps: append([]Step{}, s.steps...),
	}
	if s.calm != nil {
		r.Unloaded = s.calm.Latency
	}
	switch s.outcome {
	case Found, ReachedMaxRate, ReachedMaxTime, Interrupted, NotRecovered:
		r.Capacity = s.capacity()
	}
	if r.Capacity != nil {
		if k := r.Upturn(0.99); k != nil {
			r.Knee = &Knee{Rate: k.X, Low: k.Low, High: k.High, P99: k.Y}
		}
		r.Sizing = &Sizing{Safe: s.concurrency(r.Capacity.Safe), Capacity: s.concurrency(r.Capacity.Rate)}
	}
	switch {
	case s.outcome == NeverMet && !s.options.Objective.IsZero():
		r.Status = result.Missed
	case r.Capacity == nil || s.outcome == NotRecovered:
		r.Status = result.Invalid
	}
	r.Verdict = s.verdict(r)
	s.warn(r)
	return r
}

func (s *search) capacity() *Capacity {
	edge := s.evidence.edge()
	if edge == 0 {
		return nil
	}
	rate := s.evidence[edge-1].rate
	low, high := s.evidence.interval()
	c := &Capacity{Rate: rate, Low: low, Safe: rate * s.options.Margin, LowerBound: s.outcome != Found, LimitedBy: s.evidence.limitedBy()}
	if s.outcome == Found {
		c.Low = rounded(low / (1 + s.overshootMargin()))
	}
	if edge < len(s.evidence) {
		c.High = &high
	}
	return c
}

// overshootMargin is how far above the capacity a rate can be and still pass. A step
// starts with empty queues, and they take a while to fill up to the limit;
// only a queue that grows quickly is caught before that.
func (s *search) overshootMargin() float64 {
	const least, most = 2 * leastGrowth, 0.08
	share := most
	for _, bound := range s.objective.Latency {
		share = min(share, bound.Limit.Seconds()/s.options.StepDuration.Seconds())
	}
	return max(share, least)
}

// concurrency applies Little's law, with the latency of the nearest rate tried.
func (s *search) concurrency(rate float64) Concurrency {
	var nearest hist.Histogram
	least := math.Inf(1)
	for _, step := range s.steps {
		if !step.Counts() || step.Latency.Count() == 0 {
			continue
		}
		if distance := math.Abs(step.Rate - rate); distance < least {
			least, nearest = distance, step.Latency
		} else if distance == least {
			nearest = hist.Merge(nearest, step.Latency)
		}
	}
	inFlight := rate * s.setup.RequestsPerFlow() * nearest.Mean().Seconds()
	return Concurrency{
		Rate: rate, MeanLatency: format.InMillis(nearest.Mean()), InFlight: inFlight,
		Pool: int(math.Ceil(inFlight + 3*math.Sqrt(inFlight))),
	}
}

func (s *search) verdict(r *Result) string {
	var last Step
	if len(s.steps) > 0 {
		last = s.steps[len(s.steps)-1]
	}
	rate, objective := format.Rate, Describe(r.Objective)
	if s.setup.Scenario != "" {
		rate = func(flows float64) string { return format.Number(flows) + " flows/s" }
	}
	if slices.ContainsFunc(last.Endpoints, func(e load.Endpoint) bool { return !e.Objective.IsZero() }) {
		objective += ", and each endpoint within its own objective"
	}
	switch s.outcome {
	case Found:
		c := r.Capacity
		verdict := fmt.Sprintf("Capacity is %s (%s to %s) with %s; plan for %s.",
			rate(c.Rate), format.Number(c.Low), format.Number(*c.High), objective, rate(c.Safe))
		if c.LimitedBy != "" {
			verdict += " The first endpoint to give way is " + c.LimitedBy + "."
		}
		return verdict
	case NeverMet:
		lightest := s.evidence[0].worst()
		return fmt.Sprintf("No rate met the objective: even at %s, %s.", format.Rate(lightest.Rate), lightest.Reason)
	case CredentialsFailed:
		return fmt.Sprintf("Credentials failed: at %s, %s, so capacity was not measured.", format.Rate(last.Rate), last.Reason)
	case RateLimited:
		return fmt.Sprintf("Rate limit reached: at %s, %s, so capacity was not measured.", format.Rate(s.limited.Rate), s.limited.Reason)
	case GeneratorLimited:
		return fmt.Sprintf("The load generator, not the target, was the limit at %s, so capacity was not measured.", format.Rate(s.ceiling.Rate))
	}

	why := map[Outcome]string{
		ReachedMaxRate: "the search stopped at --max-rate",
		ReachedMaxTime: "the search stopped at --max-time",
		Interrupted:    "the search was interrupted",
		NotRecovered: fmt.Sprintf("the search stopped because the target had not recovered %s after a step at %s",
			format.Duration(s.options.Recovery), format.Rate(last.Rate)),
	}[s.outcome]
	if r.Capacity == nil {
		return fmt.Sprintf("Capacity was not measured: %s before any rate had met the objective.", why)
	}
	return fmt.Sprintf("Capacity is at least %s with %s; this is a lower bound, as %s.", rate(r.Capacity.Rate), objective, why)
}

func (s *search) warn(r *Result) {
	if r.Derived {
		r.Warn("No objective was given, so one was derived: %d times the unloaded p99, and at least %s. Set your own with --slo.",
			derivedFactor, format.Duration(derivedFloor))
	}
	if s.outcome == GeneratorLimited {
		r.Warn("The generator was the limit: %s.", s.ceiling.Reason)
	}
	if r.Capacity == nil {
		if edge := s.evidence.edge(); edge > 0 {
			r.Warn("Until then the target met the objective at %s.", format.Rate(s.evidence[edge-1].rate))
		}
		return
	}
	if last := s.steps[len(s.steps)-1]; last.Phase == Safe && !last.Met && last.Counts() {
		r.Warn("The last step missed the objective at the safe rate (%s), so the target is not steady. Search again.", last.Reason)
	}
	if c := r.Capacity; !c.LowerBound && *c.High > 1.3*c.Low {
		r.Warn("Steps near the edge disagreed, so the interval is wide. A longer --step-duration narrows it.")
	}
	if from, to := settledSeconds(s.options.StepDuration.Seconds(), r.Unloaded); to-from < 2 {
		r.Warn("Steps this short cannot show a queue building, so the answer may be too high. Use a --step-duration of %ds or more.", from+2)
	}
}

// Describe puts an objective in words: "p99 within 100 ms and errors within 1%".
func Describe(objective load.Objective) string {
	var terms []string
	for _, bound := range objective.Latency {
		terms = append(terms, bound.Name()+" within "+format.Duration(bound.Limit))
	}
	errors := "errors within " + format.Percent(objective.Errors)
	if objective.Errors == 0 {
		errors = "no errors"
	}
	if len(terms) == 0 {
		return errors
	}
	return strings.Join(terms, ", ") + " and " + errors
}
