package baseline

import (
	"math"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// A change is worked out twice, as the logarithm of a ratio, and its interval
// covers both. One takes the replies for independent draws. The other cuts each
// run into slices of time, and so sees stalls and a machine whose speed wanders.
const (
	// samplingZ gives 99% confidence, since several measures are tested.
	samplingZ = 2.576
	// maxSlices is small, so that a slice is longer than most disturbances.
	maxSlices = 5
	// unseenNoise stands in where a run is too short to be cut.
	unseenNoise = 0.15
)

// A statistic is one figure of latency.
type statistic struct {
	load.Bound
	// jitter is what the scheduler alone can add to it.
	jitter time.Duration
}

var (
	median = statistic{load.Bound{Percentile: 50}, 200 * time.Microsecond}
	mean   = statistic{load.Bound{}, 200 * time.Microsecond}
	p90    = statistic{load.Bound{Percentile: 90}, time.Millisecond}
	p99    = statistic{load.Bound{Percentile: 99}, 5 * time.Millisecond}
)

// knownFrom reports whether h has the replies for it: ten beyond a percentile of the tail.
func (s statistic) knownFrom(h hist.Histogram) bool {
	return h.Count() > 0 && (s.Percentile <= 50 || float64(h.Count())*(100-s.Percentile) >= 10*100)
}

func logOf(d time.Duration) float64 { return math.Log(float64(max(d, time.Microsecond))) }

// reach returns how far below and above its logarithm the true one may lie.
func (s statistic) reach(h hist.Histogram, z float64) (down, up float64) {
	n, value := float64(h.Count()), s.Of(h)
	if s.Percentile == 0 {
		var squares float64
		for upTo, count := range h.Buckets() {
			squares += float64(count) * math.Pow(float64(upTo)/float64(max(value, time.Microsecond))-1, 2)
		}
		both := z * math.Sqrt(squares) / n
		return both, both
	}
	// Ranks bound a percentile whatever the distribution, a mix included.
	q := s.Percentile / 100
	ranks := z * math.Sqrt(q*(1-q)/n)
	return logOf(value) - logOf(h.Quantile(max(q-ranks, 0))), logOf(h.Quantile(min(q+ranks, 1))) - logOf(value)
}

// sampled returns the change between two sets of independent replies.
func (s statistic) sampled(before, after hist.Histogram, z float64) estimate.Interval {
	downBefore, upBefore := s.reach(before, z)
	downAfter, upAfter := s.reach(after, z)
	change := logOf(s.Of(after)) - logOf(s.Of(before))
	jitter := logOf(s.Of(before)+s.jitter) - logOf(s.Of(before))
	return estimate.Interval{
		Value: change,
		Low:   change - max(math.Hypot(downAfter, upBefore), jitter),
		High:  change + max(math.Hypot(upAfter, downBefore), jitter),
	}
}

func (s statistic) measure(before, after hist.Histogram) result.Measure {
	return result.Measure{Name: s.Name(), Unit: result.Milliseconds, Before: format.InMillis(s.Of(before)), After: format.InMillis(s.Of(after))}
}

// A slice is some whole seconds of a run.
type slice struct {
	goodput float64
	latency hist.Histogram
}

// slicesOf leaves out those in which no reply was ok.
func slicesOf(r *load.Result) (parts []slice) {
	seconds := r.Timeline[:max(min(int(r.Seconds), len(r.Timeline)), 0)]
	n := min(len(seconds), maxSlices)
	for i := range n {
		part := seconds[i*len(seconds)/n : (i+1)*len(seconds)/n]
		if counts, latency := load.SumSeconds(part); counts.OK > 0 {
			parts = append(parts, slice{float64(counts.OK) / float64(len(part)), latency})
		}
	}
	return parts
}

// A pair is two runs of one plan.
type pair struct {
	before, after             *load.Result
	slicesBefore, slicesAfter []slice
}

func pairOf(before, after *load.Result) pair {
	return pair{before, after, slicesOf(before), slicesOf(after)}
}

// sliced returns the change in a logarithm from slice to slice, or nil.
func (p pair) sliced(logarithm func(slice) float64) *estimate.Interval {
	each := func(parts []slice) (values []float64) {
		for _, part := range parts {
			values = append(values, logarithm(part))
		}
		return values
	}
	before, after := each(p.slicesBefore), each(p.slicesAfter)
	if len(p.after.Plan.Stages) == 0 || len(before) != len(after) {
		return estimate.Difference(before, after, estimate.Confidence)
	}
	// Stages differ by design, so each slice is held against its like.
	for i := range after {
		after[i] -= before[i]
	}
	return estimate.Mean(after, estimate.Confidence)
}

// covering widens a change to cover the sliced one.
func covering(change estimate.Interval, sliced *estimate.Interval) estimate.Interval {
	if sliced == nil {
		sliced = &estimate.Interval{Low: change.Value - unseenNoise, High: change.Value + unseenNoise}
	}
	return estimate.Interval{Value: change.Value, Low: min(change.Low, sliced.Low), High: max(change.High, sliced.High)}
}

// relative turns the logarithm of a ratio into a share: 0.25 for a quarter more.
func relative(change estimate.Interval) estimate.Interval {
	const widest = 20 // two wild slices can put an end beyond what a float holds
	return estimate.Interval{Value: math.Expm1(change.Value), Low: math.Expm1(change.Low), High: math.Expm1(min(change.High, widest))}
}

func (p pair) latencies(tolerance float64, statistics ...statistic) (measures []result.Measure) {
	before, after := p.before.Latency, p.after.Latency
	for _, s := range statistics {
		if s.knownFrom(before) && s.knownFrom(after) {
			sliced := p.sliced(func(part slice) float64 { return logOf(s.Of(part.latency)) })
			measures = append(measures, judged(s.measure(before, after), relative(covering(s.sampled(before, after, samplingZ), sliced)), tolerance))
		}
	}
	return measures
}

// goodput is for a closed loop, where it is the inverse of the mean latency and as noisy.
func (p pair) goodput(tolerance float64) result.Measure {
	m := result.Measure{Name: "goodput", Unit: result.PerSecond, Before: p.before.Goodput, After: p.after.Goodput}
	latency := mean.sampled(p.before.Latency, p.after.Latency, samplingZ)
	value, reach := math.Log(m.After/m.Before), latency.High-latency.Value
	change := estimate.Interval{Value: value, Low: value - reach, High: value + reach}
	return judged(m, relative(covering(change, p.sliced(func(part slice) float64 { return math.Log(part.goodput) }))), tolerance)
}
