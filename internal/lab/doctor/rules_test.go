package doctor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/target"
)

// calm is observations of 100 requests a second for 12 s, with at most 10 in flight.
func calm() *observations {
	var latency hist.Recorder
	for range 1200 {
		latency.Record(50 * time.Millisecond)
	}
	return &observations{
		requests: load.Options{Targets: []target.Target{{URL: "http://service/"}}},
		load: &load.Result{
			Seconds: 12, Offered: 100, Goodput: 100, Plan: load.Plan{Rate: 100}, Requests: load.Counts{Planned: 1200, OK: 1200},
			Latency: latency.Histogram(), Service: latency.Histogram(), Connections: load.Connections{Opened: 10, PeakInFlight: 10},
		},
	}
}

// over reads something each second of the load, and for ten more.
func over[T any](at func(second float64) T) (h history[T]) {
	for s := range 23 {
		r := []reading[T]{{time.Duration(s) * time.Second, at(float64(s))}}
		switch {
		case s == 0:
			h.before = r
		case s <= 12:
			h.under = append(h.under, r...)
		default:
			h.after = append(h.after, r...)
		}
	}
	return h
}

func calls(functions string) (s stack.Stack) {
	for function := range strings.FieldsSeq(functions) {
		s = append(s, stack.Frame{Function: function, File: "x.go", Line: 1})
	}
	return s
}

func one(functions string, value float64) stack.Profile {
	if value == 0 {
		return nil
	}
	return stack.Profile{{Stack: calls(functions), Value: value}}
}

func wantKinds(t *testing.T, name string, e *observations, want ...Fault) {
	t.Helper()
	var got []Fault
	for _, f := range e.findings() {
		if got = append(got, f.Kind); f.Summary == "" || f.Where == "" || f.Evidence == "" || f.Fix == "" {
			t.Errorf("%s: incomplete finding %+v", name, f)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: found %v, want %v", name, got, want)
	}
}

// during is n while the load lasts, and nothing before or after.
func during(second, n float64) float64 {
	if second == 0 || second > 12 {
		return 0
	}
	return n
}

func TestGoroutineShapes(t *testing.T) {
	const (
		worker  = "runtime.chanrecv main.worker"
		locked  = "sync.(*Mutex).Lock main.handle net/http.HandlerFunc.ServeHTTP"
		sending = "runtime.chansend main.handle net/http.HandlerFunc.ServeHTTP"
		idle    = "internal/poll.runtime_pollWait " + clientReader
	)
	sent := func(s float64) float64 { return 100 * min(max(s, 0), 12) }
	for _, c := range []struct {
		name, stack string
		count       func(second float64) float64
		want        []Fault
	}{
		{"one for each request", worker, sent, []Fault{GoroutineLeak}},
		{"on top of many old ones", worker, func(s float64) float64 { return 1e5 + sent(s) }, []Fault{GoroutineLeak}},
		{"one a second", worker, func(s float64) float64 { return min(s, 12) }, []Fault{GoroutineLeak}},
		{"hidden among passing work", worker, func(s float64) float64 { return sent(s)/10 + during(s, 30) }, []Fault{GoroutineLeak}},
		{"handlers that never return", sending, func(s float64) float64 { return min(s, 1) * 10 }, []Fault{GoroutineLeak}},
		{"a connection for each request", idle, sent, []Fault{GoroutineLeak}},
		{"a pool that fills", worker, func(s float64) float64 { return min(sent(s), 500) }, nil},
		{"a pool that one stall swells", worker, func(s float64) float64 { return min(s, 1)*4 + 90*min(max(s-10, 0), 1) }, nil},
		{"idle connections for the peak", idle, func(s float64) float64 { return min(s, 12) }, nil},
		{"work that outlives the load", worker, func(s float64) float64 { return sent(s) - sent(s-6) }, nil},
		{"work that outlives the rest", worker, func(s float64) float64 { return sent(s) - sent(s-18) }, nil},
		{"a queue", sending, func(s float64) float64 { return during(s, 30*s) }, []Fault{GoroutinePileUp}},
		{"a steady crowd", sending, func(s float64) float64 { return during(s, 300) }, nil},
		{"a queue for a lock", locked, func(s float64) float64 { return during(s, 30*s) }, []Fault{LockContention}},
		{"one stall at a lock", locked, func(s float64) float64 { return max(0, 90-90*(s-5)*(s-5)) }, nil},
	} {
		e := calm()
		e.goroutines = over(func(s float64) stack.Profile { return one(c.stack, c.count(s)) })
		wantKinds(t, c.name, e, c.want...)
	}
}

func TestLeakThatGetsStuckOnlyAfterTheLoad(t *testing.T) {
	e := calm()
	e.goroutines = over(func(s float64) stack.Profile {
		stuck := 1200 * min(max(s-12, 0), 1)
		return append(one("time.Sleep main.fetch main.ask", 100*min(s, 12)-stuck), one("runtime.chansend main.ask", stuck)...)
	})
	wantKinds(t, "late", e, GoroutineLeak)
}

func TestHeapGrowthIsToldFromChurn(t *testing.T) {
	const period, megabyte = 512 << 10, 1 << 20
	random := rand.New(rand.NewPCG(1, 2))
	// sampled is what a profile makes of so many megabytes of small objects.
	sampled := func(megabytes int) (bytes float64) {
		for range megabytes * 64 {
			if random.IntN(32) == 0 {
				bytes += period
			}
		}
		return bytes
	}
	found := func(middle, after, allocated float64) int {
		heap := func(live, allocated float64) []reading[*remote.Heap] {
			return []reading[*remote.Heap]{{value: &remote.Heap{
				Live: one("main.put", live), Objects: one("main.put", live/1000), Allocated: one("main.put", allocated), Period: period,
			}}}
		}
		e := calm()
		e.heap = history[*remote.Heap]{heap(0, 0), heap(middle, allocated/2), heap(after, allocated)}
		return len(heapGrowth(e))
	}
	var leaks, caches int
	for range 200 {
		half := sampled(10)
		whole := half + sampled(10)
		leaks += found(half, whole, whole)
		caches += found(sampled(10), sampled(10), 500*megabyte)
	}
	if leaks < 180 || caches > 2 {
		t.Errorf("in 200 runs a leak was found %d times, and a full cache taken for one %d times", leaks, caches)
	}
}

func TestCPURules(t *testing.T) {
	busy := func(functions string, seconds float64) *observations {
		e := calm()
		e.cpu, e.cpuWindow = append(one(functions, seconds), one("main.handle", seconds)...), 6*time.Second
		e.goroutines = over(func(float64) stack.Profile { return nil })
		e.trace = &remote.Trace{Length: time.Second, Procs: 2}
		return e
	}
	allocating := func(e *observations, perSecond float64) *observations {
		e.heap = over(func(s float64) *remote.Heap { return &remote.Heap{Allocated: one("main.render", min(s, 12)*perSecond)} })
		return e
	}
	dialling := func(e *observations, gap time.Duration) *observations {
		for i := range 100 {
			e.trace.Dials = append(e.trace.Dials, time.Duration(i)*gap)
		}
		return e
	}
	delayed := func(e *observations) *observations {
		e.trace.Delays, e.trace.Running = hist.Of(30*time.Millisecond), 2*time.Second
		return e
	}
	const collecting, shaking = "runtime.gcBgMarkWorker", "crypto/tls.(*Conn).clientHandshake"
	wantKinds(t, "garbage", allocating(busy(collecting, 2), 1e8), GCCost)
	wantKinds(t, "one collection of a quiet heap", allocating(busy(collecting, 2), 1e5))
	wantKinds(t, "garbage while nearly idle", allocating(busy(collecting, 0.1), 1e8))
	wantKinds(t, "garbage that costs each request little", allocating(busy(collecting, 0.4), 1e8))
	wantKinds(t, "handshakes", dialling(busy(shaking, 2), 10*time.Millisecond), TLSHandshakes, ConnectionChurn)
	wantKinds(t, "a pool's first handshakes", dialling(busy(shaking, 2), time.Millisecond))
	wantKinds(t, "saturated", delayed(busy("main.hash", 6)), SchedulerDelay)
	wantKinds(t, "saturated by garbage", delayed(allocating(busy(collecting, 6), 1e8)), GCCost, SchedulerDelay)
	wantKinds(t, "set aside by the kernel", delayed(busy("main.hash", 0.1)))
	closing := busy("crypto/tls.(*Conn).serverHandshake", 2)
	closing.load.Connections.Opened = 1200
	wantKinds(t, "handshakes with callers", closing, TLSHandshakes, ConnectionChurn)
}

func TestHostLimits(t *testing.T) {
	for name, c := range map[string]struct {
		where string
		set   func(r *kernel.Reading, second int)
	}{
		"descriptors":        {"RLIMIT_NOFILE", func(r *kernel.Reading, _ int) { r.DescriptorLimit = 10 }},
		"overflow":           {"the listen queue of port 80", func(r *kernel.Reading, s int) { r.Overflows, r.Unaccepted, r.QueuePort = int64(s), 129, 80 }},
		"another's overflow": {"", func(r *kernel.Reading, s int) { r.Overflows, r.Unaccepted = int64(s), 5*s }},
		"ports":              {"net.ipv4.ip_local_port_range", func(r *kernel.Reading, _ int) { r.Ports = map[string]int{"db:5432": 25000} }},
		"another's ports":    {"", func(r *kernel.Reading, _ int) { r.Ports = map[string]int{"other:80": 25000} }},
		"memory":             {"memory.max", func(r *kernel.Reading, _ int) { r.Memory, r.Quota.Memory = 99<<20, 100<<20 }},
		"throttled": {"cpu.max", func(r *kernel.Reading, s int) {
			r.CPU, r.Quota = time.Duration(s)*time.Second/2, kernel.Quota{Cores: 0.5, Periods: int64(10 * s), Throttled: int64(8 * s)}
		}},
		"throttled by another": {"", func(r *kernel.Reading, s int) {
			r.Quota = kernel.Quota{Cores: 0.5, Periods: int64(10 * s), Throttled: int64(8 * s)}
		}},
	} {
		e := calm()
		e.sysctls = kernel.Settings{Backlog: 4096, Ports: 28232}
		e.kernel = over(func(s float64) *kernel.Reading {
			r := &kernel.Reading{DescriptorLimit: 1024, Descriptors: map[kernel.Group]int{{Class: kernel.Outbound, Name: "db:5432"}: 10}}
			c.set(r, int(s))
			return r
		})
		var got string
		for _, f := range e.findings() {
			got += f.Where
		}
		if got != c.where {
			t.Errorf("%s: found %q, want %q", name, got, c.where)
		}
	}
}

func TestOverflowSeenOnceIsBelievedIfCallersFeltIt(t *testing.T) {
	e := calm()
	e.kernel = over(func(s float64) *kernel.Reading {
		return &kernel.Reading{Overflows: int64(s), Unaccepted: int(9 - 9*min((s-5)*(s-5), 1))}
	})
	wantKinds(t, "unfelt", e)
	e.load.Phases.Connect = hist.Of(1020 * time.Millisecond)
	wantKinds(t, "felt", e, HostLimit)
}

func TestSlowLookupOfTheService(t *testing.T) {
	e := calm()
	e.load.Phases.DNS = hist.Of(time.Second)
	wantKinds(t, "slow", e, SlowDNS)
}

func TestFlameMergesPathsAndDropsSlivers(t *testing.T) {
	p := slices.Concat(one("main.b main.a", 2), one("io.Copy main.a", 3), one("main.a", 1), one("main.b main.a", 4), one("main.c", 0.001))
	want := Flame{{"all", 0, 10.001, false}, {"main.a", 1, 10, true}, {"io.Copy", 2, 3, false}, {"main.b", 2, 6, true}}
	if got := flameOf(p); !slices.Equal(got, want) || got.check() != nil {
		t.Errorf("got %v, want %v", got, want)
	}
	if want[2].Depth = 3; want.check() == nil {
		t.Error("a call without a caller passed the check")
	}
}

func TestOneFailureIsNeverNoFault(t *testing.T) {
	e := calm()
	e.load.Requests.OK, e.load.Requests.Failed = 1199, 1
	e.load.Errors = []load.Failure{{Cause: load.CauseReset, Count: 1}}
	if r := e.result(); !strings.HasPrefix(r.Verdict, "1 of 1,200 requests failed") {
		t.Error(r.Verdict)
	}
}

func TestTimeOutsideHandlersIsTheRest(t *testing.T) {
	// Callers have 100 requests under way, and handlers a quarter of them.
	e := calm()
	second := hist.Of(slices.Repeat([]time.Duration{time.Second}, 100)...)
	e.load.Latency, e.load.Service, e.load.Plan.Duration, e.load.Connections.PeakInFlight = second, second, time.Second, 100
	e.load.Timeline = []load.Second{{Counts: load.Counts{OK: 100}, Latency: second}}
	e.goroutines = over(func(s float64) stack.Profile {
		return append(one("time.Sleep main.nap net/http.HandlerFunc.ServeHTTP", during(s, 25)), one("runtime.selectgo main.watch net/http.HandlerFunc.ServeHTTP", 7)...)
	})
	e.trace = &remote.Trace{Length: time.Second}
	r := e.result()
	var got []string
	for _, row := range r.Time {
		got = append(got, strings.Join(row.Cells(), "|"))
	}
	if want := []string{"75%|750 ms|queued or in transit|before the handler ran", "25%|250 ms|asleep|main.nap x.go:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	wantKinds(t, "slow to arrive", e, SlowArrival)
}

func TestCostlyCodeGoesByCPUTime(t *testing.T) {
	const hashing = "main.hash net/http.HandlerFunc.ServeHTTP"
	for millis, want := range map[float64][]Fault{34: {CostlyCode}, 3: nil} {
		e := calm()
		e.cpu, e.cpuWindow = one(hashing, 600*millis/1000), 6*time.Second
		e.goroutines = over(func(s float64) stack.Profile { return one(hashing, during(s, 5)) })
		e.time = e.timeTable()
		wantKinds(t, fmt.Sprint(millis, " ms"), e, want...)
	}
}

func TestPoolMayGrowWithTheCallsThatRequestsMakeSideBySide(t *testing.T) {
	e := calm()
	e.goroutines = over(func(s float64) stack.Profile {
		return one("internal/poll.runtime_pollWait "+clientReader, 10*min(s, 12))
	})
	wantKinds(t, "one call a request", e, GoroutineLeak)
	e.trace = &remote.Trace{Length: time.Second, Starts: one("main.fetch", 800)}
	wantKinds(t, "eight", e)
}
