package capacity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/hist"
)

// A level is every step that was run at one rate.
type level struct {
	rate  float64
	steps []judged
}

func (l *level) last() judged { return l.steps[len(l.steps)-1] }

func (l *level) worst() judged {
	return slices.MaxFunc(l.steps, func(a, b judged) int { return cmp.Compare(a.burn, b.burn) })
}

func (l *level) unanimous() bool {
	return !slices.ContainsFunc(l.steps, func(s judged) bool { return s.Met != l.steps[0].Met })
}

func (l *level) latency() hist.Histogram {
	var all hist.Recorder
	for _, step := range l.steps {
		all.Add(step.Latency)
	}
	return all.Histogram()
}

// The evidence is the levels, lowest rate first.
type evidence []*level

func (e *evidence) add(step judged) {
	i, found := slices.BinarySearchFunc(*e, step.Rate, func(l *level, rate float64) int { return cmp.Compare(l.rate, rate) })
	if !found {
		*e = slices.Insert(*e, i, &level{rate: step.Rate})
	}
	(*e)[i].steps = append((*e)[i].steps, step)
}

// at returns nil past either end.
func (e evidence) at(i int) *level {
	if i < 0 || i >= len(e) {
		return nil
	}
	return e[i]
}

// edge returns how many levels, from the lowest, are taken to meet the
// objective.
//
// Near the edge, steps at one rate both meet and miss, so no single step
// decides. Each adds the allowance that it left unused, or takes away what it
// overspent, and the edge is where the running balance peaks. That is where an
// isotonic regression of burn on rate crosses 1.
func (e evidence) edge() int { return e.edgeBy(judged.unused) }

// unused is the allowance that a step left over, in requests a second, since a
// step says as much as it has requests. The small term lets one that used
// exactly its allowance count as met.
func (j judged) unused() float64 { return j.Rate * (1 + 1e-9 - j.burn) }

func (e evidence) edgeBy(unused func(judged) float64) (edge int) {
	var balance, peak float64
	for i, level := range e {
		for _, step := range level.steps {
			balance += unused(step)
		}
		if balance > peak {
			peak, edge = balance, i+1
		}
	}
	return edge
}

// metAboveSlightMiss returns the highest level that last met the objective, if
// what holds the edge below it is a few stray replies. Repeating that level
// settles it sooner than repeating a lighter one.
func (e evidence) metAboveSlightMiss() *level {
	edge := e.edge()
	for i := len(e) - 1; i > edge && e[edge].worst().slight; i-- {
		if e[i].last().Met {
			return e[i]
		}
	}
	return nil
}

// limitedBy returns the endpoint that made the most steps above the edge miss.
// Of equals it is the one that got there at the lowest rate.
func (e evidence) limitedBy() (name string) {
	misses := map[string]int{}
	for _, level := range e[e.edge():] {
		for _, step := range level.steps {
			if step.LimitedBy == "" {
				continue
			}
			if misses[step.LimitedBy]++; misses[step.LimitedBy] > misses[name] {
				name = step.LimitedBy
			}
		}
	}
	return name
}

// interval bounds the edge by a Bayesian bootstrap: it finds the edge again
// under many random weightings of the steps, and keeps the middle 95%.
func (e evidence) interval() (low, high float64) {
	const draws, tail = 1000, 25
	random := rand.New(rand.NewPCG(1, 1))
	lows, highs := make([]int, draws), make([]int, draws)
	for i := range draws {
		highs[i] = e.edgeBy(func(step judged) float64 { return random.ExpFloat64() * step.unused() })
		lows[i] = e.edgeBy(func(step judged) float64 {
			// Weights cannot show the rare bad spell that a light step was
			// too short to meet, so charge it one slow reply in a hundred.
			step.burn += min(100/float64(step.Requests.Planned), 0.5)
			return random.ExpFloat64() * step.unused()
		})
	}
	slices.Sort(lows)
	slices.Sort(highs)
	lowest, highest := min(lows[tail], e.edge()), max(highs[draws-1-tail], e.edge())
	return e[max(lowest-1, 0)].rate, e[min(highest, len(e)-1)].rate
}

// between returns the rate halfway between two, on a logarithmic scale.
func between(low, high float64) float64 { return rounded(math.Sqrt(low * high)) }

// rounded keeps three significant digits, so that rates read well.
func rounded(rate float64) float64 { return format.Round(rate, 3) }
