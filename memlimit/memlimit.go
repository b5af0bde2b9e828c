// Package memlimit fits Go's garbage collector to the memory that the process
// may use. It does two things:
//
//   - It keeps the runtime's soft memory limit just under the cgroup's limit, so
//     that the collector works harder before the kernel kills the process.
//   - It raises GOGC while collection is costly and memory is free, and lowers
//     it again when either stops being true.
//
// A GOGC or GOMEMLIMIT that the user has set, in the environment or through
// runtime/debug, is left alone.
//
// These settings belong to the whole process, so call [Start] from main and not
// from a library. It cannot help a program whose live data does not fit.
package memlimit

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/sys/background"
)

// Config holds a Governor's settings. The zero value suits a container that
// runs one Go process.
type Config struct {
	// Share is the part of the cgroup's limit that becomes the soft limit. The
	// rest is for what the runtime cannot see: the binary, socket buffers, cgo,
	// other processes. Zero, or any value outside (0, 1], means 0.9.
	Share float64

	// Limit is a soft limit in bytes, which applies when the cgroup's share is
	// larger or there is no cgroup. Zero means none.
	Limit int64

	// MaxGOGC is the most that GOGC rises to, by doubling from 100. So anything
	// under 200 keeps it where it is. Zero means 1600.
	MaxGOGC int

	// Logger is told when the limit changes or cannot be read, and at debug
	// level when GOGC changes. Nil means slog.Default().
	Logger *slog.Logger
}

// Stats is a Governor's latest reading. Sizes are in bytes.
type Stats struct {
	// Limit is the runtime's soft limit, whoever set it. Zero means none.
	Limit int64

	// CgroupLimit is the tightest limit of the process's cgroup and its
	// ancestors. Zero means none.
	CgroupLimit int64

	// LiveHeap is what the last collection found in use.
	LiveHeap int64

	// GOGC is the runtime's setting, whoever set it. Negative means off.
	GOGC int

	// GCCost is the share of the process's recent CPU time that went on
	// collection, from 0 to 1.
	GCCost float64

	// UserLimit and UserGOGC say which settings are the user's, and so left alone.
	UserLimit, UserGOGC bool
}

// hostInterval is how often the cgroup is read again.
const hostInterval = time.Second

// A Governor adjusts the collector until it is stopped. Its methods may be
// called from any goroutine.
type Governor struct {
	config    Config
	stats     atomic.Pointer[Stats]
	cacheSize atomic.Pointer[func() int64]

	running background.Task

	// The rest belongs to the goroutine in run.
	runtime    collector
	host       *host
	memory     hostMemory // the last that could be read
	unreadable bool
	reach      reach
	control    controller
	limit      setting
	gogc       setting
}

// Start applies the limit before it returns, and keeps adjusting on a goroutine
// of its own. It cannot fail: where there is no cgroup, as on macOS and Windows,
// there is no limit to apply.
func Start(config Config) *Governor {
	return start(config, os.DirFS("/"))
}

func start(config Config, root fs.FS) *Governor {
	g := newGovernor(config, root, newGoRuntime(), os.Getenv)
	g.adjust(true)
	g.running.Start(g.run)
	return g
}

func newGovernor(config Config, root fs.FS, rt collector, getenv func(string) string) *Governor {
	if valid := config.Share > 0 && config.Share <= 1; !valid {
		config.Share = 0.9
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Governor{
		config:  config,
		runtime: rt,
		host:    newHost(root),
		control: controller{gogc: defaultGOGC, maxGOGC: int64(cmp.Or(config.MaxGOGC, 1600))},
		limit:   setting{ours: noLimit, users: getenv("GOMEMLIMIT") != "", apply: rt.setLimit},
		gogc:    setting{ours: defaultGOGC, users: getenv("GOGC") != "", apply: rt.setGOGC},
	}
}

// Limit returns the runtime's soft memory limit in bytes, or zero if there is
// none. It is one atomic load, cheap enough for every request.
func (g *Governor) Limit() int64 { return g.stats.Load().Limit }

// LiveHeap returns the bytes that the last collection found in use. It is one
// atomic load, cheap enough for every request.
func (g *Governor) LiveHeap() int64 { return g.stats.Load().LiveHeap }

// Stats returns the latest reading, which is taken after each collection and
// once a second.
func (g *Governor) Stats() Stats { return *g.stats.Load() }

// SetCache names a function that returns the size of a cache on the heap, in bytes.
// While that is more than half of the live heap, GOGC stays at 100, since a higher
// one would multiply the cache's bound. size is called from another goroutine.
func (g *Governor) SetCache(size func() int64) { g.cacheSize.Store(&size) }

// Stop ends the adjusting and puts back the settings that the Governor changed,
// unless the user has changed them since. It may be called again.
func (g *Governor) Stop() { g.running.Stop() }

func (g *Governor) run(ctx context.Context) {
	tick := time.NewTicker(hostInterval)
	defer tick.Stop()

	// A high GOGC multiplies any jump in live data, so it is judged again after
	// every collection and not only on the tick.
	collected := make(chan struct{}, 1)
	afterNextCollection(collected)
	for {
		select {
		case <-tick.C:
			g.adjust(true)
		case <-collected:
			afterNextCollection(collected)
			g.adjust(false)
		case <-ctx.Done():
			g.restore()
			return
		}
	}
}

// afterNextCollection sends once on done, which must have room.
func afterNextCollection(done chan<- struct{}) {
	// A pointer, because small objects without one share their allocation.
	runtime.AddCleanup(new(*byte), func(done chan<- struct{}) { done <- struct{}{} }, done)
}

func (g *Governor) adjust(readHost bool) {
	now := g.read()
	if size := g.cacheSize.Load(); size != nil {
		now.cache = (*size)()
	}
	if readHost {
		g.readHost(now)
	}
	if g.limit.set(g.wantedLimit()) {
		now.limit = g.limit.ours
		g.logLimit()
	}
	if g.gogc.set(g.control.next(now, g.reach)) {
		now.gogc = g.gogc.ours
		g.config.Logger.Debug("memlimit: changed GOGC", "gogc", now.gogc, "gc_cost", g.control.cost, "live_heap", now.live)
	}
	g.publish(now)
}

func (g *Governor) restore() {
	g.read()
	g.gogc.set(defaultGOGC)
	g.limit.set(noLimit)
	g.publish(g.read())
}

func (g *Governor) read() reading {
	now := g.runtime.read()
	g.limit.observe(now.limit)
	g.gogc.observe(now.gogc)
	return now
}

func (g *Governor) readHost(now reading) {
	memory, err := g.host.read()
	if err != nil && !g.unreadable {
		g.config.Logger.Warn("memlimit: cannot read the cgroup's memory limit; keeping the last one known", "error", err)
	}
	if g.unreadable = err != nil; g.unreadable {
		g.reach = reach{cgroup: unlimited, machine: unlimited}
		return
	}
	g.memory = memory
	g.reach = reach{cgroup: plus(memory.cgroupFree, now.heapHeld), machine: plus(memory.machineFree, now.heapHeld)}
}

func (g *Governor) wantedLimit() int64 {
	limit := int64(noLimit)
	if g.memory.cgroupLimit > 0 {
		limit = int64(float64(g.memory.cgroupLimit) * g.config.Share)
	}
	if g.config.Limit > 0 {
		limit = min(limit, g.config.Limit)
	}
	return limit
}

func (g *Governor) logLimit() {
	if g.limit.ours == noLimit {
		g.config.Logger.Info("memlimit: the cgroup has no limit any more; removed the soft limit")
		return
	}
	g.config.Logger.Info("memlimit: set the soft memory limit", "bytes", g.limit.ours, "cgroup_bytes", g.memory.cgroupLimit)
}

func (g *Governor) publish(now reading) {
	if now.limit == noLimit {
		now.limit = 0
	}
	g.stats.Store(&Stats{
		Limit:       now.limit,
		CgroupLimit: g.memory.cgroupLimit,
		LiveHeap:    now.live,
		GOGC:        int(now.gogc),
		GCCost:      g.control.cost,
		UserLimit:   g.limit.users,
		UserGOGC:    g.gogc.users,
	})
}

// The runtime's settings when nobody has touched them.
const (
	defaultGOGC = 100
	noLimit     = math.MaxInt64
)

// A setting is one of the runtime's, which is ours to change until somebody
// else does.
type setting struct {
	ours  int64 // what it is if nobody else has changed it
	users bool
	apply func(int64) (previous int64)
}

func (s *setting) observe(actual int64) {
	s.users = s.users || actual != s.ours
}

// set reports whether it changed the setting. A change stops the world briefly.
func (s *setting) set(value int64) bool {
	if s.users || value == s.ours {
		return false
	}
	previous := s.apply(value)
	if s.observe(previous); s.users {
		s.apply(previous) // the user got in since the last reading
		return false
	}
	s.ours = value
	return true
}
