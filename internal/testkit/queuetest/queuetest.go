// Package queuetest works out the true capacity of a first-come queue, for
// tests and benchmarks to hold the search against. It shares no code with the
// search or with the origin.
package queuetest

import (
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Model is a number of workers behind one unbounded queue.
type Model struct {
	Workers int
	Service time.Duration
	// CV is the gamma service time's deviation over its mean. Zero means constant.
	CV float64
	// SlowShare of the requests have a mean of SlowService instead.
	SlowShare   float64
	SlowService time.Duration
	// Poisson arrivals come at random. Otherwise they are evenly spaced.
	Poisson bool
}

// Throughput is the most requests a second that the workers can finish.
func (m Model) Throughput() float64 {
	return float64(m.Workers) / ((1-m.SlowShare)*m.Service.Seconds() + m.SlowShare*m.SlowService.Seconds())
}

// Capacity returns the highest rate at which, in the long run, no more than a
// share of the requests take over limit. It bisects on runs of n requests, all
// with the same draws, which makes the share rise steadily with the rate.
func (m Model) Capacity(limit time.Duration, share float64, n int) float64 {
	q := m.Start(1)
	gaps, work := make([]float64, n), make([]float64, n)
	for i := range n {
		gaps[i], work[i] = q.Gap(), q.work()
	}
	low, high := 0.0, m.Throughput()
	for high-low > 0.001*m.Throughput() {
		rate := (low + high) / 2
		clear(q.free)
		now, over := 0.0, 0
		for i := range n {
			now += gaps[i] / rate
			if q.serve(now, work[i])-now > limit.Seconds() {
				over++
			}
		}
		if float64(over) <= share*float64(n) {
			low = rate
		} else {
			high = rate
		}
	}
	return (low + high) / 2
}

// A Queue is a running Model. Its times are in seconds.
type Queue struct {
	model  Model
	random *rand.Rand
	free   []float64 // when each worker is next free, soonest first
}

// Start returns an empty queue whose draws follow from seed.
func (m Model) Start(seed uint64) *Queue {
	return &Queue{model: m, random: rand.New(rand.NewPCG(seed, 7)), free: make([]float64, m.Workers)}
}

// Gap draws the time to the next arrival, at one arrival a second.
func (q *Queue) Gap() float64 {
	if q.model.Poisson {
		return q.random.ExpFloat64()
	}
	return 1
}

// Serve returns when a request that arrives now is finished.
func (q *Queue) Serve(now float64) float64 { return q.serve(now, q.work()) }

func (q *Queue) work() float64 {
	mean := q.model.Service.Seconds()
	if q.model.SlowShare > 0 && q.random.Float64() < q.model.SlowShare {
		mean = q.model.SlowService.Seconds()
	}
	if q.model.CV == 0 {
		return mean
	}
	shape := 1 / (q.model.CV * q.model.CV)
	return distuv.Gamma{Alpha: shape, Beta: shape / mean, Src: q.random}.Rand()
}

// serve is one turn of the Kiefer-Wolfowitz recursion.
func (q *Queue) serve(now, work float64) float64 {
	done := max(now, q.free[0]) + work
	place, _ := slices.BinarySearch(q.free[1:], done)
	copy(q.free, q.free[1:place+1])
	q.free[place] = done
	return done
}
