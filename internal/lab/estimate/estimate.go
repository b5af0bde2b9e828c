// Package estimate turns repeated measurements into a value with an interval.
package estimate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Confidence is the share of intervals that hold the truth, wherever no other
// is named.
const Confidence = 0.95

// An Interval is a value with the range in which the truth probably lies.
type Interval struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Holds reports whether x is within the interval.
func (i Interval) Holds(x float64) bool { return i.Low <= x && x <= i.High }

// Within cuts the interval to the values that are possible.
func (i Interval) Within(least, most float64) Interval {
	return Interval{i.Value, max(i.Low, least), min(i.High, most)}
}

// Text writes "12 ms (11 ms to 13 ms)", or the value alone if the ends read the same.
func (i Interval) Text(format func(float64) string) string {
	if low, high := format(i.Low), format(i.High); low != high {
		return format(i.Value) + " (" + low + " to " + high + ")"
	}
	return format(i.Value)
}

// Around returns Student's interval for a value whose standard error has so
// many degrees of freedom.
func Around(value, standardError float64, freedom int, confidence float64) Interval {
	reach := standardError * distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile((1+confidence)/2)
	return Interval{value, value - reach, value + reach}
}

// Mean returns the mean of independent values. It is nil for fewer than two,
// which say nothing of their spread.
func Mean(values []float64, confidence float64) *Interval {
	n := len(values)
	if n < 2 {
		return nil
	}
	mean, deviation := stat.MeanStdDev(values, nil)
	return new(Around(mean, deviation/math.Sqrt(float64(n)), n-1, confidence))
}

// Difference returns the mean of after less that of before, by Welch's interval.
// It is nil unless each has two values.
func Difference(before, after []float64, confidence float64) *Interval {
	if len(before) < 2 || len(after) < 2 {
		return nil
	}
	n, m := float64(len(before)), float64(len(after))
	from, a := stat.MeanVariance(before, nil)
	to, b := stat.MeanVariance(after, nil)
	a, b = a/n, b/m
	freedom := n + m - 2
	if a+b > 0 {
		freedom = (a + b) * (a + b) / (a*a/(n-1) + b*b/(m-1))
	}
	return new(Around(to-from, math.Sqrt(a+b), int(math.Round(freedom)), confidence))
}

// Typical is Mean for times, rates and ratios, whose noise multiplies: it is
// their geometric mean. If one of them is zero it is the plain mean, cut at zero.
func Typical(values []float64, confidence float64) *Interval {
	if len(values) < 2 {
		return nil
	}
	if slices.Min(values) <= 0 {
		return new(Mean(values, confidence).Within(0, math.Inf(1)))
	}
	logs := make([]float64, len(values))
	for i, v := range values {
		logs[i] = math.Log(v / values[0])
	}
	// Two or three wild values can put an end beyond what a float holds.
	const widest = 100
	mean := Mean(logs, confidence).Within(-widest, widest)
	return &Interval{values[0] * math.Exp(mean.Value), values[0] * math.Exp(mean.Low), values[0] * math.Exp(mean.High)}
}
