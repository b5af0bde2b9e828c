package selfprotect

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/sys/background"
	"example.com/plateau/internal/sys/mono"
)

const (
	// Memory can fill between two samples, so it is also read after checkMemoryAfter,
	// and after every checkMemoryEvery requests.
	checkMemoryAfter = 20 * time.Millisecond
	checkMemoryEvery = 64

	// collectionTime is how long a request waits for a collection to make room.
	collectionTime = 200 * time.Millisecond

	// programSize is about what the executable adds to the memory that Go manages.
	programSize = 24 << 20

	// These are shares of the usable memory. heapShare is the default ceiling: the
	// collector needs the rest, or it runs without pause.
	heapShare = 0.8
	// urgentShare leaves no time to see who stalls.
	urgentShare = 0.83
	// fullShare counts garbage too. From there on, intake pauses.
	fullShare = 0.87

	// From tightPressure of the ceiling on, bodies move in small pieces.
	tightPressure = 0.5
	// Evictions aim at targetPressure of the ceiling.
	targetPressure = 0.75
)

// A memoryWatch is the sampler's state between readings of memory.
type memoryWatch struct {
	// stopSaving is nil unless memory is tight.
	stopSaving func()
	// Evictions show in a reading only when collections have reached freshAt.
	freshAt uint64
	// restUntil spaces the usage scans that find nobody to evict.
	restUntil mono.Time

	collecting atomic.Bool
	collector  sync.WaitGroup
}

// MemoryLimit is the process's, or zero if it has none.
func (g *Guard) MemoryLimit() int64 { return g.memoryLimit() }

func (g *Guard) memoryBounded() bool { return g.rules.Load().MaxHeap > 0 || g.memoryLimit() > 0 }

// usableMemory is zero if there is no limit.
func (g *Guard) usableMemory() float64 {
	limit := g.memoryLimit()
	return float64(limit - min(programSize, limit/4))
}

// checkMemory runs on the goroutines that take memory, since the sampler may be
// queued behind thousands of them.
func (g *Guard) checkMemory() {
	if g.memoryLimit() > 0 && g.noteFull(read()) {
		background.Wake(g.wakeSampler)
	}
}

func (g *Guard) noteFull(r reading) bool {
	full := pressure(r.heap+r.overhead, g.usableMemory()) >= fullShare &&
		g.rules.Load().Mode == adaptive.Enforce && !g.memoryPinned.Load()
	g.memoryFull.Store(full)
	return full
}

// awaitCollection gives the collector a moment, since memory that is full may be
// full of garbage. It reports whether there is room now.
func (g *Guard) awaitCollection(w Waiter) bool {
	for waited := time.Duration(0); waited < collectionTime && g.memoryFull.Load(); waited += checkMemoryAfter {
		if !w.Pause(checkMemoryAfter) {
			break
		}
	}
	return !g.memoryFull.Load()
}

// memoryPressure returns the memory in use, as a share of its ceiling.
func (g *Guard) memoryPressure(r reading) float64 {
	if maxHeap := g.rules.Load().MaxHeap; maxHeap > 0 {
		return pressure(r.liveHeap, float64(maxHeap))
	}
	return pressure(r.liveHeap+r.overhead, heapShare*g.usableMemory())
}

// watchMemory acts on a reading without waiting for the next sample.
func (s *sampler) watchMemory(r reading) {
	level, limit := s.memoryPressure(r), s.usableMemory()
	if c := s.ceiling.Load(); level >= 1 && (c == nil || c.reason != Heap) {
		s.ceiling.Store(c.tighten(Heap, s.heap.Observe(level, int(s.peak.Load()))))
	}
	s.noteFull(r)
	enforcing := s.rules.Load().Mode == adaptive.Enforce
	if s.setTight(enforcing && level >= tightPressure); !enforcing {
		return
	}

	used := pressure(r.liveHeap+r.overhead, limit)
	if level = max(level, used/urgentShare); level >= 1 && r.collections >= s.memory.freshAt && mono.Now() >= s.memory.restUntil {
		evicted := s.Clients.FreeMemory(1-targetPressure/level, used >= urgentShare)
		if s.memoryPinned.Store(!evicted && used >= urgentShare); evicted {
			// A collection that is under way may have seen the evicted requests alive.
			s.memory.freshAt = read().collections + 2
		} else {
			s.memory.restUntil = mono.Now().After(sampleEvery / 2)
		}
	} else if level < 1 {
		s.memoryPinned.Store(false)
	}
	// Only a collection tells whether what has been allocated since the last is garbage.
	grown := pressure(r.heap-min(r.liveHeap, r.heap), limit)
	if r.collections < s.memory.freshAt || (used+grown >= heapShare && grown >= (1-heapShare)/2) || s.memoryFull.Load() {
		s.collect()
	}
}

func (s *sampler) setTight(tight bool) {
	m := &s.memory
	if s.Clients.SetMemoryTight(tight); tight && m.stopSaving == nil {
		m.stopSaving = buffer.Save()
	} else if !tight && m.stopSaving != nil {
		m.stopSaving()
		m.stopSaving = nil
	}
}

// collect starts a collection, and has memory read after it.
func (s *sampler) collect() {
	if m := &s.memory; !m.collecting.Swap(true) {
		m.collector.Go(func() {
			runtime.GC()
			m.collecting.Store(false)
			background.Wake(s.wakeSampler)
		})
	}
}

func (s *sampler) stopWatchingMemory() {
	s.setTight(false)
	s.memory.collector.Wait()
}
