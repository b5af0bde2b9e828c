package importer

import (
	"fmt"
	"math"
	"time"

	"example.com/plateau/internal/format"
)

// Traffic is the rate of a log, in requests a second.
type Traffic struct {
	// Span runs from the first request's second to the end of the last one's.
	Span time.Duration
	Mean float64
	// PeakMinute is the mean of the busiest minute on the clock, and at least Mean.
	PeakMinute, PeakSecond float64
}

func (t *Traffic) String() string {
	return fmt.Sprintf("a mean of %s over %s, and a peak of %s for a minute and %s for a second",
		format.Rate(t.Mean), t.Span, format.Rate(t.PeakMinute), format.Rate(t.PeakSecond))
}

const maxDays = 100

// A timeline counts requests by the second, in whatever order they come.
type timeline struct {
	minutes map[int64]*[60]uint32
}

func (t *timeline) add(at time.Time) error {
	second := at.UTC().Second()
	start := at.Unix() - int64(second)
	if t.minutes[start] == nil {
		if len(t.minutes) == maxDays*24*60 {
			return fmt.Errorf("the log covers more than %d days; import a part of it", maxDays)
		} else if t.minutes == nil {
			t.minutes = map[int64]*[60]uint32{}
		}
		t.minutes[start] = new([60]uint32)
	}
	t.minutes[start][second]++
	return nil
}

func (t *timeline) traffic() *Traffic {
	var traffic Traffic
	var total float64
	var first, last int64 = math.MaxInt64, math.MinInt64
	for start, seconds := range t.minutes {
		var sum float64
		for i, n := range seconds {
			if n > 0 {
				sum, traffic.PeakSecond = sum+float64(n), max(traffic.PeakSecond, float64(n))
				first, last = min(first, start+int64(i)), max(last, start+int64(i))
			}
		}
		total, traffic.PeakMinute = total+sum, max(traffic.PeakMinute, sum/60)
	}
	traffic.Span = time.Unix(last+1, 0).Sub(time.Unix(first, 0))
	traffic.Mean = total / traffic.Span.Seconds()
	traffic.PeakMinute = max(traffic.PeakMinute, traffic.Mean)
	return &traffic
}
