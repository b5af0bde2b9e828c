package fit

import (
	"math"
	"slices"
)

// FindUpturn looks for the load at which a latency turns upwards, or returns
// nil. It fits the logarithm, whose noise is about even when latency spans
// orders of magnitude. The knee is in the points' own units.
func FindUpturn(points []Point) *Knee {
	const floor = 1e-3 // zero has no logarithm
	logs := make([]Point, len(points))
	for i, p := range points {
		logs[i] = Point{X: p.X, Y: math.Log(max(p.Y, floor))}
	}
	// Too few points to fit show no knee either.
	knee, err := FindKnee(logs)
	if err != nil || knee == nil || knee.SlopeAfter <= knee.SlopeBefore {
		return nil
	}
	// A bend that is certain but slight is of no use, and among several fits
	// one may find such a bend by chance.
	const leastRise = 1.5
	lowest, highest := slices.MinFunc(points, byX).X, slices.MaxFunc(points, byX).X
	first, joint, last := math.Exp(knee.At(lowest)), math.Exp(knee.Y), math.Exp(knee.At(highest))
	if last < leastRise*joint {
		return nil
	}
	knee.Y, knee.SlopeBefore, knee.SlopeAfter = joint, (joint-first)/(knee.X-lowest), (last-joint)/(highest-knee.X)
	return knee
}
