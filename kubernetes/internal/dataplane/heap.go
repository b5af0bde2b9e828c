package dataplane

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const allocatedBytes, liveBytes = "/gc/heap/allocs:bytes", "/gc/heap/live:bytes"

// makeRoom collects the garbage of a change that allocated so many bytes, and leaves room for another like it.
// A collection in the middle of a change would slow that, and would size the heap for two configurations.
func makeRoom(allocated uint64) {
	runtime.GC()
	if os.Getenv("GOGC") == "" {
		// The collector starts well before the heap reaches its goal.
		const usual, most = 100, 200
		debug.SetGCPercent(int(min(max(160*allocated/readMetric(liveBytes), usual), most)))
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
