package capacity

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/testkit/queuetest"
)

var runs = flag.Int("runs", 10, "searches for each case of TestAccuracy")

// With -v and more -runs, this prints the figures in docs/capacity.md.
func TestAccuracy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		model queuetest.Model
		p99   time.Duration
	}{
		{queuetest.Model{Workers: 2, Service: 20 * ms}, 100 * ms},
		{queuetest.Model{Workers: 2, Service: 20 * ms, CV: 0.7}, 100 * ms},
		{queuetest.Model{Workers: 10, Service: 100 * ms, CV: 0.7}, 500 * ms},
		{queuetest.Model{Workers: 10, Service: 20 * ms}, 100 * ms},
		{queuetest.Model{Workers: 10, Service: 20 * ms, CV: 0.7}, 100 * ms},
		{queuetest.Model{Workers: 10, Service: 20 * ms, CV: 0.7, Poisson: true}, 100 * ms},
		{queuetest.Model{Workers: 10, Service: 20 * ms, CV: 1.5}, 250 * ms},
		// Any 2 s step up to twice the capacity meets this objective.
		{queuetest.Model{Workers: 10, Service: 20 * ms, CV: 0.7}, 2 * time.Second},
		{queuetest.Model{Workers: 100, Service: 20 * ms, CV: 0.7}, 100 * ms},
		// Mixes, whose median or p90 jumps between the quick and the slow.
		{queuetest.Model{Workers: 8, Service: 40 * ms, SlowShare: 0.5, SlowService: 70 * ms}, 200 * ms},
		{queuetest.Model{Workers: 8, Service: 40 * ms, SlowShare: 0.5, SlowService: 70 * ms}, 2 * time.Second},
		{queuetest.Model{Workers: 40, Service: 5 * ms, SlowShare: 0.5, SlowService: 300 * ms}, 600 * ms},
		{queuetest.Model{Workers: 20, Service: 10 * ms, SlowShare: 0.1, SlowService: 200 * ms}, 400 * ms},
		{queuetest.Model{Workers: 30, Service: 10 * ms, SlowShare: 0.55, SlowService: 100 * ms, CV: 0.2, Poisson: true}, 300 * ms},
	} {
		t.Run(fmt.Sprintf("%+v,p99=%v", c.model, c.p99), func(t *testing.T) {
			truth := c.model.Capacity(c.p99, 0.01, 10_000**runs)
			options := Options{Objective: load.NewObjective(0.01, load.Bound{Percentile: 99, Limit: c.p99})}
			var errors []float64
			var near, inside, knees int
			var longest, width float64
			for seed := range *runs {
				found := (&virtual{model: c.model, seed: uint64(seed)}).search(t, options)
				if found.Outcome != Found {
					t.Errorf("seed %d: %s", seed, found.Verdict)
					continue
				}
				got := found.Capacity
				errors, longest = append(errors, 100*(got.Rate/truth-1)), max(longest, found.Seconds)
				width += (*got.High - got.Low) / truth
				if math.Abs(got.Rate/truth-1) <= 0.1 && found.Seconds < 60 {
					near++
				}
				if got.Low <= truth && truth <= *got.High {
					inside++
				}
				if found.Knee != nil {
					knees++
				}
			}
			slices.Sort(errors)
			t.Logf("true %.0f/s; of %d: %d within 10%% and a minute, %d inside the interval (%.0f%% wide), %d knees; error %+.1f%% to %+.1f%%, median %+.1f%%; longest %.0f s",
				truth, *runs, near, inside, 100*width/float64(*runs), knees, errors[0], errors[len(errors)-1], errors[len(errors)/2], longest)
			if near*10 < *runs*9 || inside*10 < *runs*7 {
				t.Error("want 9 in 10 within 10% and a minute, and 7 in 10 inside the interval")
			}
		})
	}
}
