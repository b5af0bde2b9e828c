// Package capacity finds the highest rate at which a service meets an
// objective.
//
// The search is plain state: it is asked for the next trial, and told how each
// went. Run drives it with a load generator and the clock.
package capacity

import (
	"math"
	"slices"
	"time"

	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
)

const (
	// resolution is how close the rates either side of the edge must be.
	resolution = 1.05
	// coarseResolution will do when the steps have run out, or to tell that
	// the generator gives out before the target does.
	coarseResolution = 1.12

	// Repeats go on until they agree, or the search has run patience steps.
	// There are always leastRepeats, if they disagree.
	patience     = 22
	leastRepeats = 4
)

// A Trial is the load that the search wants next.
type Trial struct {
	Phase Phase
	// Pause comes before it.
	Pause time.Duration
	Plan  load.Plan
}

type search struct {
	options   Options
	objective load.Objective // zero until derived, if the user gave none
	setup     load.Setup
	steps     []Step
	evidence  evidence
	repeats   int

	// calm is the lightest step that went well. It is nil until one has.
	calm *Step
	// recovery is nil unless the last step may have left the target unwell.
	recovery *recovery
	// generatorLimited counts the latest steps in a row that the generator held back.
	generatorLimited int
	// ceiling is the lowest step that the generator could not deliver however
	// often it tried, or nil.
	ceiling *Step
	// limited is the latest step that missed because of 429s, or nil.
	limited *Step
	// outcome is empty until the search is over. Only the step at the safe
	// rate may follow it.
	outcome Outcome
}

func newSearch(options Options) *search {
	return &search{options: options.withDefaults(), objective: options.Objective}
}

// next returns the next trial, or false when the search is over.
func (s *search) next(now time.Duration) (Trial, bool) {
	trial, ok := s.choose(now)
	if ok && now+trial.Pause+trial.Plan.Duration > s.options.MaxTime {
		s.stop(ReachedMaxTime)
		return Trial{}, false
	}
	return trial, ok
}

// stop ends the search, unless it has its answer already.
func (s *search) stop(outcome Outcome) {
	if s.outcome == "" {
		s.outcome = outcome
	}
}

func (s *search) choose(now time.Duration) (Trial, bool) {
	if s.outcome != "" {
		return Trial{}, false
	}
	if len(s.steps) == 0 {
		return Trial{Phase: WarmUp, Plan: s.options.plan(s.options.baselineRate(), s.options.WarmUp)}, true
	}
	if s.recovery != nil {
		if now-s.recovery.since > s.options.Recovery {
			s.stop(NotRecovered)
			return Trial{}, false
		}
		return s.recovery.probe(s.options, s.setup), true
	}

	phase, rate, outcome := s.nextRate()
	s.stop(outcome)
	if rate == 0 {
		return Trial{}, false
	}
	plan := s.options.plan(rate, s.options.StepDuration)
	plan.Seed += uint64(len(s.steps)) // a repeat is worth nothing with the same arrivals
	return Trial{Phase: phase, Plan: plan}, true
}

// nextRate is the strategy. A zero rate, or an outcome, ends the search.
func (s *search) nextRate() (Phase, float64, Outcome) {
	e := s.evidence
	if last := s.steps[len(s.steps)-1]; s.generatorLimited > 0 {
		return last.Phase, last.Rate, ""
	}
	if len(e) == 0 {
		if s.ceiling != nil {
			return "", 0, GeneratorLimited
		}
		return Climb, s.options.baselineRate(), ""
	}

	edge, top := e.edge(), e[len(e)-1]
	below, above := e.at(edge-1), e.at(edge)
	doubted := e.metAboveSlightMiss()
	patient := len(s.steps) < patience || s.repeats < leastRepeats
	switch {
	// One slow reply is enough to spoil a light step, so that stops no climb.
	case (above == nil || top.last().Met || top.last().slight) && top.rate < s.options.maxRate() && s.ceiling == nil:
		return Climb, min(max(2*top.rate, s.options.StartRate), s.options.maxRate()), ""
	case len(top.steps) == 1 && !top.last().Met && !top.last().overloaded:
		return Repeat, top.rate, ""
	case patient && doubted != nil:
		s.repeats++
		return Repeat, doubted.rate, ""
	case below == nil && above.rate > s.options.minRate() && above.last().Requests.OK == 0:
		return Lower, s.options.minRate(), ""
	case below == nil && above.rate > s.options.minRate():
		return Lower, max(rounded(above.rate/4), s.options.minRate()), ""
	case below == nil:
		return "", 0, blame(above, NeverMet)
	case above == nil && s.ceiling != nil && s.ceiling.Rate > coarseResolution*below.rate:
		return Narrow, between(below.rate, s.ceiling.Rate), ""
	case above == nil && s.ceiling != nil:
		return "", 0, GeneratorLimited
	case above == nil && len(below.steps) == 1:
		return Repeat, below.rate, ""
	case above == nil:
		return "", 0, ReachedMaxRate
	case above.rate > coarseResolution*below.rate, above.rate > resolution*below.rate && patient:
		return Narrow, between(below.rate, above.rate), ""
	case !s.settled(below, above) && patient:
		s.repeats++
		return Repeat, rateToRepeat(below, above, e.at(edge+1)), ""
	case blame(above, Found) != Found:
		return "", 0, RateLimited
	}
	// The safe rate is what people will run at, so it is measured too.
	return Safe, max(rounded(below.rate*s.options.Margin), s.options.minRate()), Found
}

// blame returns outcome, unless it was a rate limit that made a level miss.
func blame(missed *level, outcome Outcome) Outcome {
	if missed.last().rateLimited {
		return RateLimited
	}
	return outcome
}

// settled reports whether the two sides of the edge leave no doubt.
func (s *search) settled(below, above *level) bool {
	// A percentile is not known until ten replies could have been over it.
	needed := 0.0
	for _, bound := range s.objective.Latency {
		if bound.Percentile < 100 {
			needed = max(needed, 10/allowance(bound))
		}
	}
	return len(below.steps) >= 3 && len(above.steps) >= 2 && below.unanimous() && above.unanimous() &&
		float64(below.latency().Count()) >= needed
}

// rateToRepeat picks the side of the edge that is less sure. beyond is the
// level after above, or nil.
func rateToRepeat(below, above, beyond *level) float64 {
	plainlyOver := len(above.steps) >= 2 && above.unanimous() && above.last().overloaded
	switch {
	case above.last().Met && beyond != nil && beyond.rate > resolution*above.rate:
		// Its miss may have been a hiccup, which a higher rate shows soonest.
		return between(above.rate, beyond.rate)
	case len(above.steps) < len(below.steps) && !plainlyOver:
		return above.rate
	}
	return below.rate
}

// record takes the result of a trial that ran from began to now.
func (s *search) record(trial Trial, run *load.Result, began, now time.Duration) {
	if trial.Phase == Recover {
		if s.recovery.over(run, s.objective) {
			s.recovery = nil
		}
		return
	}

	step := s.judge(trial, run, began)
	s.steps = append(s.steps, step.Step)
	// A target that has never answered well has nothing to recover to.
	if !step.Met && slices.ContainsFunc(s.steps, func(s Step) bool { return s.Requests.OK > 0 }) {
		s.recovery = &recovery{since: now, calm: s.calm}
	}
	if step.rateLimited {
		s.limited = &step.Step
	}
	switch {
	case step.unauthorized:
		s.stop(CredentialsFailed)
	case step.rateLimited && step.onlyErrors:
		s.stop(RateLimited)
	case trial.Phase == WarmUp, trial.Phase == Safe:
	case step.Limit != "":
		s.recordGeneratorLimited(step.Step)
	default:
		s.generatorLimited = 0
		s.evidence.add(step)
		if step.Met && (s.calm == nil || step.Rate < s.calm.Rate) {
			s.calm = &step.Step
		}
	}
}

func (s *search) judge(trial Trial, run *load.Result, began time.Duration) judged {
	step := Step{
		Phase: trial.Phase, Rate: trial.Plan.Rate, At: began.Seconds(), Seconds: run.Seconds,
		Requests: run.Requests, Goodput: run.Goodput, Latency: run.Latency, Errors: run.Errors,
		Endpoints: run.Endpoints, BackedOff: run.Interrupted,
	}
	if s.objective.IsZero() && slices.ContainsFunc(run.Endpoints, func(e load.Endpoint) bool { return !e.Objective.IsZero() }) {
		// The scenario says what is good enough, and a derived objective could overrule it.
		s.objective = s.standard()
		s.options.Objective = s.objective
	}
	unloaded := run.Latency
	if s.calm != nil {
		unloaded = s.calm.Latency
	}
	j := judge(step, trial.Plan.Rate*trial.Plan.Duration.Seconds()*s.setup.RequestsPerFlow(), run, s.standard(), unloaded)
	if s.objective.IsZero() && j.Met && j.Counts() {
		s.objective = derive(run.Latency)
	}
	return j
}

// standard is the objective, or errors alone until one has been derived.
func (s *search) standard() load.Objective {
	if s.objective.IsZero() {
		return load.NewObjective(load.DefaultErrors)
	}
	return s.objective
}

// recordGeneratorLimited gives the generator another try before taking a rate to be
// beyond it. Lateness gets two, since any busy neighbour can cause it.
func (s *search) recordGeneratorLimited(step Step) {
	tries := 2
	if step.Limit == load.LimitLateness {
		tries = 3
	}
	if s.generatorLimited++; s.generatorLimited < tries {
		return
	}
	s.generatorLimited, s.ceiling = 0, &step
	if edge := s.evidence.edge(); edge == 0 || edge < len(s.evidence) {
		// The rate was needed to find the edge, and no lower one will do.
		s.stop(GeneratorLimited)
	}
}

// The derived objective is a p99 of derivedFactor times the unloaded one. It
// is at least derivedFloor, below which a step measures the scheduler.
const (
	derivedFactor = 3
	derivedFloor  = 25 * time.Millisecond
)

func derive(unloaded hist.Histogram) load.Objective {
	limit := float64(max(derivedFactor*unloaded.Quantile(0.99), derivedFloor))
	unit := math.Pow(10, math.Floor(math.Log10(limit))-1) // two significant digits
	return load.NewObjective(load.DefaultErrors,
		load.Bound{Percentile: 99, Limit: time.Duration(math.Ceil(limit/unit) * unit)})
}
