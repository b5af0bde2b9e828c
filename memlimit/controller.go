package memlimit

import (
	"math"
	"time"
)

const (
	// Doubling GOGC about halves the cost, so with the thresholds four times
	// apart a step never calls for the opposite one.
	costly = 0.04
	cheap  = 0.01

	raiseWindow = time.Second
	lowerWindow = 10 * time.Second

	// leastBusy, in cores, is what a process is taken to use however idle it is.
	// A large share of almost nothing is not worth memory.
	leastBusy = 0.25

	// leastHeap is the runtime's smallest heap at GOGC=100, which GOGC scales.
	leastHeap = 4 << 20

	// unknownMemoryAllowance is the garbage allowed where free memory cannot be seen.
	unknownMemoryAllowance = 80 << 20

	// unlimited is a size that is not bounded, or not known.
	unlimited = math.MaxInt64
)

// reach is how large the heap could grow before the cgroup or the machine ran
// out, given what others in them use.
type reach struct{ cgroup, machine int64 }

// A controller chooses GOGC. It is plain state: it reads no clock and changes
// nothing.
type controller struct {
	gogc, maxGOGC int64

	cost     float64 // over the last window
	cycleCPU float64 // seconds that one cycle took in that window

	started   bool
	window    reading // the start of the window being measured
	calmSince reading // collection has been cheap since then
}

// next returns the GOGC to use from now on.
func (c *controller) next(now reading, reach reach) int64 {
	if !c.started {
		c.started, c.window, c.calmSince = true, now, now
	}
	before, ceiling := c.gogc, ceiling(now, reach)

	measured := c.measure(now)
	switch {
	case measured && c.cost > costly:
		// The margin keeps a live heap that wavers from undoing the step.
		if doubled := 2 * c.gogc; doubled <= c.maxGOGC && float64(doubled) <= 0.8*ceiling {
			c.gogc = doubled
		}
	case c.staysCheap(now):
		c.gogc = max(c.gogc/2, defaultGOGC)
	}
	for c.gogc > defaultGOGC && float64(c.gogc) > ceiling {
		c.gogc /= 2
	}

	if c.gogc != before {
		// The window runs on: lowering GOGC can bring a cycle forward, which in
		// a fresh window would look costly.
		c.calmSince = now
	}
	return c.gogc
}

// measure updates the cost, and reports whether a window with a cycle in it has
// just ended.
func (c *controller) measure(now reading) bool {
	elapsed, cycles := now.at-c.window.at, now.cycles-c.window.cycles
	if cycles == 0 {
		// The longer none comes, the less the last one can be costing.
		if elapsed >= raiseWindow {
			c.cost = min(c.cost, costSince(c.window, now, c.cycleCPU))
		}
		return false
	}
	if elapsed < raiseWindow {
		return false
	}
	c.cost = costSince(c.window, now, 0)
	c.cycleCPU = (now.gcCPU - c.window.gcCPU) / float64(cycles)
	c.window = now
	if c.cost >= cheap {
		c.calmSince = now
	}
	return true
}

// staysCheap reports whether collection has long been cheap, even if another
// cycle is about to end. Large heaps go many seconds between costly cycles.
func (c *controller) staysCheap(now reading) bool {
	return now.at-c.calmSince.at >= lowerWindow && costSince(c.calmSince, now, c.cycleCPU) < cheap
}

// costSince returns the collector's share of the CPU used between two readings,
// had it used extra seconds more.
func costSince(from, to reading, extra float64) float64 {
	busy := max(to.busyCPU-from.busyCPU, leastBusy*(to.at-from.at).Seconds())
	return min((to.gcCPU-from.gcCPU+extra)/busy, 1)
}

// ceiling returns the GOGC at which garbage takes half of the room under the
// soft limit or in the cgroup, or an eighth of the machine's, which is shared.
func ceiling(now reading, reach reach) float64 {
	if now.cache > max(now.live, leastHeap)/2 {
		return defaultGOGC
	}
	garbage := min((now.limit-now.overhead-now.live)/2, (reach.cgroup-now.live)/2, (reach.machine-now.live)/8)
	if now.limit == noLimit && reach.cgroup == unlimited && reach.machine == unlimited {
		garbage = unknownMemoryAllowance
	}
	return 100 * float64(garbage) / float64(max(now.live+now.roots, leastHeap))
}

// plus adds to a size that may be unlimited.
func plus(size, more int64) int64 {
	return min(size, unlimited-more) + more
}
