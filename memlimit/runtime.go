package memlimit

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A reading is the runtime's state at one time. Sizes are in bytes.
type reading struct {
	at     time.Duration // since the Governor started
	cycles int64

	// CPU seconds so far. The runtime brings these up to date when a cycle ends.
	gcCPU, busyCPU float64

	live     int64 // heap that the last cycle marked
	roots    int64 // stacks and globals, which GOGC multiplies as well
	heapHeld int64 // heap that the system has given us, garbage and free pages included
	overhead int64 // all else that counts against the soft limit

	limit, gogc int64

	// cache is the part of live that Governor.SetCache tells of.
	cache int64
}

// A collector is Go's runtime, or a model of it.
type collector interface {
	read() reading
	setLimit(bytes int64) (previous int64)
	setGOGC(percent int64) (previous int64)
}

const (
	cyclesMetric = iota
	gcCPUMetric
	totalCPUMetric
	idleCPUMetric
	liveMetric
	stacksMetric
	globalsMetric
	objectsMetric
	unusedMetric
	freeMetric
	releasedMetric
	mappedMetric
	limitMetric
	gogcMetric
)

var metricNames = [...]string{
	cyclesMetric:   "/gc/cycles/total:gc-cycles",
	gcCPUMetric:    "/cpu/classes/gc/total:cpu-seconds",
	totalCPUMetric: "/cpu/classes/total:cpu-seconds",
	idleCPUMetric:  "/cpu/classes/idle:cpu-seconds",
	liveMetric:     "/gc/heap/live:bytes",
	stacksMetric:   "/gc/scan/stack:bytes",
	globalsMetric:  "/gc/scan/globals:bytes",
	objectsMetric:  "/memory/classes/heap/objects:bytes",
	unusedMetric:   "/memory/classes/heap/unused:bytes",
	freeMetric:     "/memory/classes/heap/free:bytes",
	releasedMetric: "/memory/classes/heap/released:bytes",
	mappedMetric:   "/memory/classes/total:bytes",
	limitMetric:    "/gc/gomemlimit:bytes",
	gogcMetric:     "/gc/gogc:percent",
}

// goRuntime reads runtime/metrics, which unlike ReadMemStats stops nothing.
type goRuntime struct {
	started time.Time
	samples [len(metricNames)]metrics.Sample
}

func newGoRuntime() *goRuntime {
	rt := &goRuntime{started: time.Now()}
	for i, name := range metricNames {
		rt.samples[i].Name = name
	}
	return rt
}

func (rt *goRuntime) read() reading {
	metrics.Read(rt.samples[:])
	count := func(i int) int64 { return int64(rt.samples[i].Value.Uint64()) }
	cpu := func(i int) float64 { return rt.samples[i].Value.Float64() }

	held := count(objectsMetric) + count(unusedMetric) + count(freeMetric)
	return reading{
		at:       time.Since(rt.started),
		cycles:   count(cyclesMetric),
		gcCPU:    cpu(gcCPUMetric),
		busyCPU:  cpu(totalCPUMetric) - cpu(idleCPUMetric),
		live:     count(liveMetric),
		roots:    count(stacksMetric) + count(globalsMetric),
		heapHeld: held,
		overhead: count(mappedMetric) - count(releasedMetric) - held,
		limit:    count(limitMetric),
		gogc:     count(gogcMetric),
	}
}

func (*goRuntime) setLimit(bytes int64) int64 { return debug.SetMemoryLimit(bytes) }

func (*goRuntime) setGOGC(percent int64) int64 { return int64(debug.SetGCPercent(int(percent))) }
