package baseline

import (
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"example.com/plateau/internal/lab/estimate"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// leastReplies is how many an endpoint needs for its median to be compared.
const leastReplies = 10

// endpoints compares the median of each endpoint, its events, and its errors if it had any.
// An endpoint has no timeline to show a stall, so its mean and tail are left out.
func (p pair) endpoints(tolerance float64) (measures []result.Measure) {
	if len(p.after.Endpoints) == 0 {
		return nil
	}
	// The endpoints share one chance of a false alarm (Bonferroni).
	z := -distuv.UnitNormal.Quantile(distuv.UnitNormal.Survival(samplingZ) / float64(len(p.after.Endpoints)))
	// The pooled median is no gauge of the host's noise, as it jumps between endpoints.
	host := p.sliced(func(part slice) float64 { return logOf(part.latency.Mean()) })
	for _, after := range p.after.Endpoints {
		at := slices.IndexFunc(p.before.Endpoints, func(e load.Endpoint) bool { return e.Name == after.Name })
		if at < 0 {
			continue
		}
		before := p.before.Endpoints[at]
		add := func(m result.Measure) {
			m.Endpoint = after.Name
			measures = append(measures, m)
		}
		if before.Requests.Planned > 0 && after.Requests.Errors() > 0 {
			add(errorShare(before.Requests, after.Requests, z, tolerance))
		}
		if min(before.Latency.Count(), after.Latency.Count()) >= leastReplies {
			change := median.sampled(before.Latency, after.Latency, z)
			add(judged(median.measure(before.Latency, after.Latency), relative(covering(change, centred(host, change.Value))), tolerance))
		}
		for _, m := range events(before.Events, after.Events, z, tolerance) {
			add(m)
		}
	}
	return measures
}

// centred returns an interval as wide as i around another value. Nil stays nil.
func centred(i *estimate.Interval, value float64) *estimate.Interval {
	if i == nil {
		return nil
	}
	return &estimate.Interval{Value: value, Low: value + i.Low - i.Value, High: value + i.High - i.Value}
}
