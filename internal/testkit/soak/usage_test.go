//go:build linux

package soak

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

const (
	goroutinesPage = "/debug/pprof/goroutine?debug=1"
	// heapSlack is for what grows once and stays: series of metrics for new
	// causes, the runtime's records of goroutines, the cache's tables, and the like.
	heapSlack = 2.5 * (1 << 20)
	// restTime is how long the gateway keeps its pools and spare goroutines.
	restTime = 4500 * time.Millisecond
)

// A usage is what the gateway holds.
type usage struct {
	goroutines, descriptors, heap, resident float64
	// busy sums the gauges of connections, requests, buffered bytes and encoders.
	busy float64
}

func (u usage) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f descriptors, %.1f MiB of live heap (%.0f MiB resident)",
		u.goroutines, u.descriptors, u.heap/(1<<20), u.resident/(1<<20))
}

func (g *gateway) usage() usage {
	g.get("/debug/pprof/heap?gc=1") // the next collection then empties each sync.Pool
	heap, metrics := g.get("/debug/pprof/heap?gc=1&debug=1"), g.get("/metrics")
	// Goroutines and heap are not from the metrics, whose gathering takes both.
	return usage{
		goroutines:  g.sum(g.get(goroutinesPage), "goroutine profile:"),
		heap:        g.sum(heap, "# HeapAlloc"),
		descriptors: g.sum(metrics, "process_open_fds"),
		resident:    g.sum(metrics, "process_resident_memory_bytes"),
		busy: g.sum(metrics, "plateau_connections", "plateau_requests_in_flight", "plateau_upstream_requests_in_flight",
			"plateau_upstream_idle_connections", "plateau_overload_in_flight", "plateau_overload_queued",
			"plateau_buffer_bytes", "plateau_cache_waiting", "plateau_compression_encoders"),
	}
}

// sum adds up the numbers that end the lines with these names.
func (g *gateway) sum(page string, names ...string) (total float64) {
	for _, name := range names {
		found := false
		for line := range strings.SplitSeq(page, "\n") {
			if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
				value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
				check(g.t, err)
				total, found = total+value, true
			}
		}
		if !found {
			g.t.Fatalf("the gateway reports no %s", name)
		}
	}
	return total
}

func (g *gateway) restingUsage() usage {
	delay.Outlast(restTime)
	u := g.usage()
	g.t.Logf("before: %v", u)
	return u
}

func (g *gateway) wantReturnTo(before usage) {
	var u usage
	returned := wait.Within(patience, func() bool {
		delay.By(400 * time.Millisecond) // measuring is costly
		u = g.usage()
		return u.busy == 0 && u.goroutines <= before.goroutines && u.descriptors <= before.descriptors && u.heap <= before.heap+heapSlack
	})
	if g.t.Logf("after:  %v", u); !returned {
		g.wrong("the gateway did not return to where it began, and counts %.0f connections and requests", u.busy)
		g.t.Log(g.get(goroutinesPage))
		if profile, err := os.CreateTemp("", "soak-*.heap"); err == nil {
			defer profile.Close()
			fmt.Fprint(profile, g.get("/debug/pprof/heap"))
			g.t.Logf("the heap profile is in %s", profile.Name())
		}
	}
}
