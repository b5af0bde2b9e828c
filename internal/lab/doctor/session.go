package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/baseline"
	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
	"example.com/plateau/internal/lab/footprint"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/sys/mono"
)

const (
	// readingsUnderLoad is how often goroutines and descriptors are counted.
	readingsUnderLoad = 12
	maxCPUSeconds     = 30
	// A trace lasts for about tracedRequests, within these bounds.
	minTrace, maxTrace = time.Second, 5 * time.Second
	tracedRequests     = 2000
)

var errInterrupted = errors.New("it was interrupted")

// A session fills in observations. Its steps that run side by side each write to
// fields of their own.
type session struct {
	Options
	observations *observations
	// program and process are nil for a side that is not seen.
	program *remote.Program
	process *kernel.Process
	// start is when the load began.
	start time.Time
	// stop ends the session early, for a reason.
	stop      context.CancelCauseFunc
	recording remote.Recording
	// lastRate is how many requests were due in the latest second.
	lastRate atomic.Int64

	mu sync.Mutex // guards observations.unseen and calls of Progress
}

func (v *session) examine(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	v.stop = stop
	generator, err := load.New(ctx, v.Requests)
	if err != nil {
		return err
	}
	defer generator.Close()
	if v.Baseline != nil {
		if err := baseline.CheckRequests(v.Baseline.path, v.Baseline.Setup(), generator.Setup()); err != nil {
			return &load.UsageError{Err: err}
		}
	}
	if v.open(ctx); v.program != nil {
		defer v.program.Close()
	}
	awaitHeader := v.holdHeader(ctx)

	e := v.observations
	v.readHeap(ctx, &e.heap.before)
	v.readGoroutines(ctx, &e.goroutines.before)
	v.readKernel(ctx, &e.kernel.before)
	mutex, block := v.readContention(ctx)
	if e.load, err = v.underLoad(ctx, generator); err != nil {
		return err
	}
	e.mutex, e.block = v.readContention(ctx)
	e.mutex, e.block = e.mutex.Since(mutex), e.block.Since(block)
	v.rest(ctx)
	awaitHeader()

	if e.stopped = context.Cause(ctx); parent.Err() != nil {
		e.stopped = errInterrupted
	}
	if v.recording != nil && e.stopped == nil {
		e.trace, err = v.recording.Read()
		v.got(ctx, "the execution trace", err)
	}
	return nil
}

// open reaches the runtime and the kernel, and notes which it cannot.
func (v *session) open(ctx context.Context) {
	var err error
	if v.Pprof == nil {
		v.miss(runtimeView, "give --pprof, the address at which the service serves net/http/pprof")
	} else if v.program, err = remote.Open(ctx, v.Pprof, v.tlsFor(v.Pprof.Hostname())); err != nil {
		v.miss(runtimeView, err.Error())
		v.tell("going on without the runtime: %v", err)
	}
	if v.process == nil {
		v.miss(kernelView, "give --pid, on the service's own Linux machine")
	} else if _, err = v.process.Read(); !v.got(ctx, kernelView, err) {
		v.process = nil
	} else {
		v.observations.sysctls, err = v.process.Settings()
		v.got(ctx, "the sysctls", err)
	}
}

// The sides that may be missing altogether.
const (
	runtimeView = "the runtime"
	kernelView  = "the kernel"
)

func (v *session) underLoad(ctx context.Context, generator *load.Generator) (*load.Result, error) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	// Each open connection holds a goroutine and a descriptor of the service.
	defer generator.Close()
	v.start = time.Now()
	watchers.Go(func() { v.repeat(ctx, func() { v.readGoroutines(ctx, &v.observations.goroutines.under) }) })
	watchers.Go(func() { v.repeat(ctx, func() { v.readKernel(ctx, &v.observations.kernel.under) }) })
	if v.program != nil {
		watchers.Go(func() { v.profile(ctx) })
		watchers.Go(func() { v.trace(ctx) })
	}
	failing := make(chan struct{}, 1)
	defer close(failing)
	watchers.Go(func() {
		for range failing {
			v.checkAlive(ctx)
		}
	})
	return generator.Run(ctx, v.Plan, func(p load.Progress) {
		if p.Second == nil {
			return
		}
		v.tell("%v", p.Second)
		v.lastRate.Store(p.Second.Planned)
		if p.Second.OK == 0 && p.Second.Failed > 0 && len(failing) == 0 {
			failing <- struct{}{}
		}
	})
}

// checkAlive ends the session if the service has gone, without waiting for the
// next reading, which in a long run is minutes away.
func (v *session) checkAlive(ctx context.Context) {
	v.readKernel(ctx, new([]reading[*kernel.Reading]))
	v.readGoroutines(ctx, new([]reading[stack.Profile]))
}

// repeat calls read at even steps through the load, less any that it is late for.
func (v *session) repeat(ctx context.Context, read func()) {
	// The odd divisor keeps the steps out of time with a round rate.
	step := time.Duration(float64(v.Plan.Duration) / (readingsUnderLoad + 0.37))
	for at := step; at < v.Plan.Duration; at += step {
		if wait := at - v.now(); wait > -step/2 && mono.Sleep(ctx, wait) {
			read()
		}
	}
}

// profile records the CPU in the first half of the load, and only then has the
// heap collected, which would show in it.
func (v *session) profile(ctx context.Context) {
	e, half := v.observations, v.Plan.Duration/2
	if length := min(int(half.Seconds()), maxCPUSeconds); length == 0 {
		v.miss("the CPU profile", "it needs a --duration of 2s or more")
	} else if cpu, err := v.program.CPU(ctx, length); v.got(ctx, "the CPU profile", err) {
		e.cpu, e.cpuWindow = cpu, time.Duration(length)*time.Second
	}
	mono.Sleep(ctx, half-v.now())
	if v.readHeap(ctx, &e.heap.under); v.now() > v.Plan.Duration*7/8 {
		v.miss("heap growth", "the service was too slow to give its heap profile midway; lower --rate or raise --duration")
	}
}

// trace records late in the load, when pools have had time to fill.
func (v *session) trace(ctx context.Context) {
	mono.Sleep(ctx, v.Plan.Duration*6/10-v.now())
	length := maxTrace
	if rate := v.lastRate.Load(); rate > 0 {
		length = min(max(tracedRequests*time.Second/time.Duration(rate), minTrace), maxTrace)
	}
	if recording, err := v.program.Record(ctx, min(length, v.Plan.Duration*35/100)); v.got(ctx, "the execution trace", err) {
		v.recording, v.observations.traced = recording, v.now()
	}
}

// rest watches the idle service until nothing looks leaked, or its time is up.
func (v *session) rest(ctx context.Context) {
	e, began, limit := v.observations, time.Now(), cmp.Or(v.Settle, DefaultSettle)
	for pause := 100 * time.Millisecond; mono.Sleep(ctx, min(pause, limit-time.Since(began))); pause = min(2*pause, limit/10) {
		v.readGoroutines(ctx, &e.goroutines.after)
		v.readKernel(ctx, &e.kernel.after)
		if e.rested = time.Since(began); e.rested >= limit || len(e.keptGoroutines())+len(e.keptDescriptors()) == 0 {
			break
		}
		if len(e.goroutines.after) <= 1 && len(e.kernel.after) <= 1 {
			v.tell("waiting up to %v for the service to let go of what it took", limit)
		}
	}
	// The heap comes last, because a collection closes files that were dropped.
	v.readHeap(ctx, &e.heap.after)
	if len(heapGrowth(e)) > 0 {
		// A sync.Pool takes a second collection to empty, and a cache takes time.
		v.tell("waiting for the heap to shrink")
		mono.Sleep(ctx, limit-time.Since(began))
		v.readHeap(ctx, &e.heap.after)
		e.rested = time.Since(began)
	}
}

func (v *session) readGoroutines(ctx context.Context, into *[]reading[stack.Profile]) {
	if v.program != nil {
		take(ctx, v, "some goroutine profiles", into, v.program.Goroutines)
	}
}

func (v *session) readHeap(ctx context.Context, into *[]reading[*remote.Heap]) {
	if v.program != nil {
		take(ctx, v, "the heap profile", into, v.program.Heap)
	}
}

func (v *session) readKernel(ctx context.Context, into *[]reading[*kernel.Reading]) {
	if v.process != nil {
		take(ctx, v, "some readings of the process", into, func(context.Context) (*kernel.Reading, error) { return v.process.Read() })
	}
}

func take[T any](ctx context.Context, v *session, what string, into *[]reading[T], read func(context.Context) (T, error)) {
	if value, err := read(ctx); v.got(ctx, what, err) {
		*into = append(*into, reading[T]{v.now(), value})
	}
}

func (v *session) readContention(ctx context.Context) (mutex, block stack.Profile) {
	if v.program == nil {
		return nil, nil
	}
	read := func(what, setting string, get func(context.Context) (stack.Profile, error)) stack.Profile {
		profile, err := get(ctx)
		if v.got(ctx, what, err) && len(profile) == 0 && !v.start.IsZero() {
			v.miss(what, "it is empty, as it stays until the service calls "+setting)
		}
		return profile
	}
	return read("the mutex profile", "runtime.SetMutexProfileFraction", v.program.Mutex),
		read("the block profile", "runtime.SetBlockProfileRate", v.program.Block)
}

// got reports whether a reading succeeded. A failure is noted as a gap, or ends
// the session if it shows that the service has gone.
func (v *session) got(ctx context.Context, what string, err error) bool {
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, footprint.ErrExited):
		v.stop(fmt.Errorf("%w, %s into the run", err, format.Seconds(v.now().Seconds())))
	case errors.Is(err, remote.ErrGone):
		v.stop(fmt.Errorf("the service seems to have exited, %s into the run (%w)", format.Seconds(v.now().Seconds()), err))
	default:
		v.miss(what, err.Error())
	}
	return err == nil
}

// miss notes the first reason why something was not seen.
func (v *session) miss(what, why string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !slices.ContainsFunc(v.observations.unseen, func(g Gap) bool { return g.What == what }) {
		v.observations.unseen = append(v.observations.unseen, Gap{what, why})
	}
}

func (v *session) tell(format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.Progress != nil {
		v.Progress(fmt.Sprintf(format, args...))
	}
}

// now is the time since the load began, and zero before that.
func (v *session) now() time.Duration {
	if v.start.IsZero() {
		return 0
	}
	return time.Since(v.start)
}
