package baseline

import (
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

// events compares the times of streams. Their latency can hide a change, since it
// is constant for one that is left after a set time. Events have no timeline, so
// they are given the noise of a run that cannot be sliced.
func events(before, after load.EventTimes, z, tolerance float64) (measures []result.Measure) {
	compare := func(name string, before, after hist.Histogram) {
		if min(before.Count(), after.Count()) < leastReplies {
			return
		}
		m := median.measure(before, after)
		m.Name = name
		measures = append(measures, judged(m, relative(covering(median.sampled(before, after, z), nil)), tolerance))
	}
	compare("first event", before.First, after.First)
	compare("time between events", before.Between, after.Between)
	return measures
}
