package metrics

import (
	"math/bits"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// bounds reach from the gateway's own microseconds to a request's timeout.
var bounds = [...]time.Duration{
	10 * us, 25 * us, 50 * us, 100 * us, 250 * us, 500 * us,
	1 * ms, 2500 * us, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms,
	1000 * ms, 2500 * ms, 5000 * ms, 10_000 * ms, 30_000 * ms, 60_000 * ms,
}

// A histogram is plain numbers. Whoever has one guards it.
type histogram struct {
	sum    float64 // in nanoseconds, of which an int64 could hold only 292 years
	counts [len(bounds) + 1]uint64
}

// firstBucket is the lowest bucket of the durations that have so many bits.
var firstBucket = func() (table [65]uint8) {
	for length := 1; length < 64; length++ {
		bucket, _ := slices.BinarySearch(bounds[:], time.Duration(1)<<(length-1))
		table[length] = uint8(bucket)
	}
	return table
}()

func bucketOf(d time.Duration) int {
	i := int(firstBucket[bits.Len64(uint64(d))])
	// No bound is less than twice the one before, so one step is enough.
	if i < len(bounds) && d > bounds[i] {
		i++
	}
	return i
}

func (h *histogram) observe(d time.Duration) {
	h.counts[bucketOf(d)]++
	h.sum += float64(d)
}

func (h *histogram) add(other *histogram) {
	h.sum += other.sum
	for i, n := range other.counts {
		h.counts[i] += n
	}
}

// metric leaves out the buckets below least.
func (h *histogram) metric(desc *prometheus.Desc, least time.Duration, labels ...string) prometheus.Metric {
	buckets, total := cumulative(bounds[:], h.counts[:], least)
	return prometheus.MustNewConstHistogram(desc, total, h.sum/float64(time.Second), buckets, labels...)
}

// cumulative returns Prometheus' buckets from least on. counts has one for each bound, and
// a last for all above them.
func cumulative(bounds []time.Duration, counts []uint64, least time.Duration) (buckets map[float64]uint64, total uint64) {
	buckets = make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		if total += counts[i]; bound >= least {
			buckets[bound.Seconds()] = total
		}
	}
	return buckets, total + counts[len(bounds)]
}
