package capacity

import (
	"math"
	"sort"
	"time"

	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
)

// leastGrowth is the smallest rise of latency, in seconds a second, that is
// taken for a growing queue. It is also the share by which the rate would be
// over what the target delivers.
const leastGrowth = 0.01

// slowService is the latency above which a step's first seconds are left out.
const slowService = 400 * time.Millisecond

// queueGrowth returns how much latency rose each second, or zero if it did not
// clearly rise. A short step can meet a generous objective at a rate that the
// target cannot keep up; this is what gives it away.
//
// A queue delays quick and slow requests alike, so the test is whether the whole
// distribution moved (Mann-Whitney). One percentile would not do: in a mix of
// quick and slow requests it jumps between the two by chance.
func queueGrowth(timeline []load.Second, seconds float64, unloaded hist.Histogram) time.Duration {
	from, to := settledSeconds(seconds, unloaded)
	to = min(to, len(timeline))
	half := (to - from) / 2
	if half < 1 {
		return 0
	}
	_, early := load.SumSeconds(timeline[from : from+half])
	_, late := load.SumSeconds(timeline[to-half : to])
	seen := always
	if from == 0 {
		// The early seconds lack the slow replies of a second before them. The late
		// ones are thinned to match, or a wide spread would pass for a rise.
		seen = func(latency time.Duration) float64 { return 1 - min(latency, slowService).Seconds()/float64(half) }
	}
	return growth(early, late, float64(to-from-half), seen)
}

// endpointGrowth returns the endpoint whose latency rose fastest, if any did. The
// queue at one pool may hold too few of all requests to show among them.
func endpointGrowth(run *load.Result) (name string, fastest time.Duration) {
	if run.Seconds < 2 {
		return "", 0
	}
	for _, e := range run.Endpoints {
		if rise := growth(e.Early, e.Late, run.Seconds/2, always); rise > fastest {
			name, fastest = e.Name, rise
		}
	}
	return name, fastest
}

func always(time.Duration) float64 { return 1 }

// growth is the rise each second between replies that were so many seconds apart.
func growth(early, late hist.Histogram, apart float64, seen func(time.Duration) float64) time.Duration {
	if early.Count() == 0 || late.Count() == 0 {
		return 0
	}
	slowerBy := shareSlower(early, late, seen)
	n, m := float64(early.Count()), float64(late.Count())
	standardError := math.Sqrt((n + m + 1) / (12 * n * m))
	// Neighbours in a queue are not independent, so three standard errors will do
	// only where nearly every pair agrees.
	clearly := 0.5 + max(3*standardError, min(4.5*standardError, 0.4))
	if slowerBy(time.Duration(leastGrowth*apart*float64(time.Second))) <= clearly {
		return 0
	}
	// The rise is the median difference of all pairs (Hodges-Lehmann).
	const grain = 100 * time.Microsecond
	rise := sort.Search(int(late.Max()/grain), func(i int) bool { return slowerBy(time.Duration(i)*grain) <= 0.5 })
	return time.Duration(float64(rise) * float64(grain) / apart)
}

// shareSlower returns a function that gives the share of all pairs of replies in
// which the late one took longer than the early one, by more than a margin.
// Each late reply counts by its weight.
func shareSlower(early, late hist.Histogram, weight func(time.Duration) float64) func(margin time.Duration) float64 {
	var bounds []time.Duration
	var counts []int64
	for upTo, n := range early.Buckets() {
		bounds, counts = append(bounds, upTo), append(counts, n)
	}
	return func(margin time.Duration) float64 {
		var slower, total, quicker float64
		next := 0
		for upTo, n := range late.Buckets() {
			for ; next < len(bounds) && bounds[next]+margin < upTo; next++ {
				quicker += float64(counts[next])
			}
			replies := float64(n) * weight(upTo)
			slower, total = slower+quicker*replies, total+replies
		}
		return slower / total / float64(early.Count())
	}
}

// settledSeconds returns the range of a step's whole seconds that can be
// compared. In the first ones, a slow service has finished only its quickest
// requests.
func settledSeconds(seconds float64, unloaded hist.Histogram) (from, to int) {
	if slow := unloaded.Quantile(0.9); slow > slowService {
		from = int(math.Ceil(slow.Seconds()))
	}
	return from, int(seconds)
}
