// Package baseline holds a load run or a capacity search against a saved one,
// and says whether it is worse by more than noise explains.
package baseline

import (
	"fmt"
	"slices"

	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/result"
)

// DefaultTolerance is by what share a measure may be worse. It covers the drift
// between two runs on one machine, which neither run can see in itself.
const DefaultTolerance = 0.1

// A term is one thing that two runs must have in common, in words.
type term struct{ was, is string }

// firstDifference returns an error for the first term that differs.
func firstDifference(path, advice string, terms ...term) error {
	for _, t := range terms {
		if t.was != t.is {
			return fmt.Errorf("%s was measured %s, and this run would be %s; %s", path, t.was, t.is, advice)
		}
	}
	return nil
}

func either(on bool, yes, no string) string {
	if on {
		return yes
	}
	return no
}

// outcomeOf judges a loss, which is above zero when the run did worse. Worse
// takes a loss that is both certain and over the tolerance. No worse takes one
// that is within the tolerance, and certainly within twice that.
func outcomeOf(loss estimate.Interval, tolerance float64) result.Outcome {
	switch {
	case loss.Low > 0 && loss.Value > tolerance:
		return result.Worse
	case loss.High < 0 && loss.Value < -tolerance:
		return result.Better
	case loss.Value <= tolerance && loss.High <= 2*tolerance:
		return result.NoWorse
	}
	return result.Unclear
}

// judged completes a measure. A rate is better when it is higher.
func judged(m result.Measure, change estimate.Interval, tolerance float64) result.Measure {
	loss := change
	if m.Unit == result.PerSecond {
		loss = estimate.Interval{Value: -change.Value, Low: -change.High, High: -change.Low}
	}
	m.Change, m.Outcome = &change, outcomeOf(loss, tolerance)
	return m
}

func having(outcome result.Outcome, measures []result.Measure) []result.Measure {
	return slices.DeleteFunc(slices.Clone(measures), func(m result.Measure) bool { return m.Outcome != outcome })
}

// conclude puts the gate in h, and its answer in front of the verdict. doubts are
// the unclear measures that keep the run from passing clearly.
func conclude(h *result.Header, gate *result.Gate, doubts []result.Measure) {
	var answer string
	switch worse := having(result.Worse, gate.Measures); {
	case len(worse) > 0:
		gate.Outcome, h.Status, answer = result.Worse, result.Missed, "Worse than the baseline: "+describe(worse)+"."
	case len(doubts) > 0:
		gate.Outcome, answer = result.Unclear, "Against the baseline the answer is unclear: "+describe(doubts)+"."
	default:
		gate.Outcome, answer = result.NoWorse, "No worse than the baseline."
	}
	h.Gate, h.Verdict = gate, answer+" "+h.Verdict
}

// describe tells of the first measure. The table has them all.
func describe(measures []result.Measure) string {
	m := measures[0]
	clause := fmt.Sprintf("%s went from %s to %s", m.Label(), m.Format(m.Before), m.Format(m.After))
	if m.Change != nil {
		clause += ", by " + m.ChangeText()
	}
	return clause
}

// unfit reports whether a run says too little to be compared, and then fails it:
// a gate must not pass what it did not see.
func unfit(h *result.Header, interrupted bool) bool {
	if h.Status != result.Invalid && !interrupted {
		return false
	}
	h.Status, h.Verdict = result.Invalid, "Not compared with the baseline, as the run was "+either(interrupted, "interrupted", "not valid")+". "+h.Verdict
	return true
}
