package dataplane

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	allocatedBytes, liveBytes = "/gc/heap/allocs:bytes", "/gc/heap/live:bytes"
	manyRoutes                = 2000
)

// fitHeap follows a change that allocated so many bytes.
func fitHeap(routes int, allocated uint64) {
	percent := 100
	if routes >= manyRoutes {
		percent = 50 // the heap is mostly routes, which make no garbage
		// A collection in the middle of a large change has sized the heap for two configurations.
		if allocated > readMetric(liveBytes)/4 {
			runtime.GC()
		}
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
