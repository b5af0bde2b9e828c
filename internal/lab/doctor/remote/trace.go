package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/exp/trace"

	"example.com/plateau/internal/lab/doctor/stack"
	"example.com/plateau/internal/lab/load/hist"
)

// A Recording is an execution trace that is yet to be read. Reading takes CPU,
// so it is left until the load is over.
type Recording []byte

// Record traces the program for a while.
func (p *Program) Record(ctx context.Context, length time.Duration) (Recording, error) {
	return p.fetch(ctx, "trace", fmt.Sprintf("seconds=%.3f", length.Seconds()), length)
}

// A Trace is what a Recording tells. Where a stack has none of the program's
// own code, it goes on into that which started its goroutine.
type Trace struct {
	Length time.Duration
	// Procs is GOMAXPROCS, and Running the time for which goroutines held one.
	Procs   int
	Running time.Duration
	// Delays are the times from when a goroutine could run until it did.
	Delays hist.Histogram
	// Events counts waits and system calls. Starts counts new goroutines, with
	// the function that each runs as the innermost frame.
	Events, Starts stack.Profile
	// Dials are the times, from the start, at which TCP connections were opened.
	Dials []time.Duration
	// Goroutines are the timelines of all that were seen, in order of appearance.
	Goroutines []*Goroutine
}

// IsDial reports whether s is the system call that opens a TCP connection.
func IsDial(s stack.Stack) bool {
	return s.Calls("syscall.connect") && s.Has("net.(*sysDialer).dialTCP")
}

// Read goes through the recording.
func (r Recording) Read() (*Trace, error) {
	events, err := trace.NewReader(bytes.NewReader(r))
	d := digest{goroutines: map[trace.GoID]*goroutine{}, paths: map[pathKey]*path{}, stacks: map[trace.Stack]*stack.Stack{}}
	for err == nil {
		var event trace.Event
		if event, err = events.ReadEvent(); err == nil {
			d.add(event)
		}
	}
	if !errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || d.Length == 0 {
		return nil, fmt.Errorf("the trace is cut short, damaged, or from a newer Go than this program reads: %w", err)
	}
	d.Delays = d.delays.Histogram()
	d.closeTimelines()
	for key, p := range d.paths {
		switch sample := (stack.Sample{Stack: p.stack, Value: p.count}); {
		case p.count == 0 || p.stack.Has(profiler...):
		case key.start:
			d.Starts = append(d.Starts, sample)
		default:
			d.Events = append(d.Events, sample)
		}
	}
	return &d.Trace, nil
}

type digest struct {
	Trace
	start      trace.Time
	delays     hist.Recorder
	goroutines map[trace.GoID]*goroutine
	paths      map[pathKey]*path
	stacks     map[trace.Stack]*stack.Stack
}

type goroutine struct {
	Goroutine
	since  trace.Time
	origin *path // nil if it started before the trace
}

// A path is a stack joined to those that led to it.
type path struct {
	stack stack.Stack
	dial  bool
	count float64
}

type pathKey struct {
	stack  trace.Stack
	origin *path
	start  bool
}

func (d *digest) add(event trace.Event) {
	if d.start == 0 {
		d.start = event.Time()
	}
	d.Length = event.Time().Sub(d.start)
	switch event.Kind() {
	case trace.EventMetric:
		if metric := event.Metric(); metric.Name == "/sched/gomaxprocs:threads" {
			d.Procs = int(metric.Value.Uint64())
		}
	case trace.EventStateTransition:
		if change := event.StateTransition(); change.Resource.Kind == trace.ResourceGoroutine {
			d.move(event, change)
		}
	}
}

func (d *digest) move(event trace.Event, change trace.StateTransition) {
	d.extendTimeline(event, change)
	from, to := change.Goroutine()
	if from == to {
		return // a reminder of its state
	}
	g := d.goroutine(change.Resource.Goroutine())
	switch from {
	case trace.GoRunnable:
		d.delays.Record(event.Time().Sub(g.since))
	case trace.GoRunning:
		d.Running += event.Time().Sub(g.since)
		if to == trace.GoWaiting || to == trace.GoSyscall {
			p := d.path(pathKey{stack: change.Stack, origin: g.origin})
			if p.count++; p.dial {
				d.Dials = append(d.Dials, d.Length)
			}
		}
	case trace.GoNotExist:
		parent := d.path(pathKey{stack: event.Stack(), origin: d.goroutine(event.Goroutine()).origin})
		g.origin = d.path(pathKey{stack: change.Stack, origin: parent, start: true})
		g.origin.count++
	}
	g.since = event.Time()
}

func (d *digest) goroutine(id trace.GoID) *goroutine {
	if d.goroutines[id] == nil {
		d.goroutines[id] = new(goroutine)
		d.Goroutines = append(d.Goroutines, &d.goroutines[id].Goroutine)
	}
	return d.goroutines[id]
}

func (d *digest) path(key pathKey) *path {
	if p := d.paths[key]; p != nil {
		return p
	}
	p := new(path)
	if s := d.stack(key.stack); s != nil {
		p.stack = slices.Clip(*s)
	}
	p.dial = IsDial(p.stack)
	// The bound is for goroutines that start one another without end.
	const maxDepth = 256
	if key.origin != nil && len(key.origin.stack) < maxDepth && !slices.ContainsFunc(p.stack, stack.Frame.Own) {
		p.stack = append(p.stack, key.origin.stack...)
	}
	d.paths[key] = p
	return p
}
