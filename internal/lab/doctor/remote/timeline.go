package remote

import (
	"slices"
	"time"

	"golang.org/x/exp/trace"

	"example.com/plateau/internal/lab/doctor/stack"
)

// A Goroutine is what one goroutine did while it was traced. Its times count from
// the start of the trace. Stacks are shared, and nil where the trace has none.
type Goroutine struct {
	// Entry is the function that it runs, if any stack told.
	Entry string
	// Parent started it, at Origin. They are nil if that was before the trace.
	Parent *Goroutine
	Origin *stack.Stack
	// Children are those that it started, in order.
	Children []*Goroutine
	// Spans follow one another without a gap.
	Spans []Span
	// Wakes are the times at which it ended another's wait, in order.
	Wakes []Wake
	// Profiler means that it works for us, and not for the program.
	Profiler bool
}

// A State is what the scheduler knows of a goroutine.
type State = trace.GoState

// The states of a Span.
const (
	Running  = trace.GoRunning
	Runnable = trace.GoRunnable
	Waiting  = trace.GoWaiting
	Syscall  = trace.GoSyscall
)

// A Span is a stretch of time in one state.
type Span struct {
	State      State
	Start, End time.Duration
	// Stack is where the goroutine stopped running. In a Running span that is
	// the span's end.
	Stack *stack.Stack
	// Waker ended the wait, at WakerStack. It is nil if a timer or the network
	// did, or if the wait outlasted the trace.
	Waker      *Goroutine
	WakerStack *stack.Stack
}

// A Wake is one goroutine making another ready to run.
type Wake struct {
	At    time.Duration
	Stack *stack.Stack
}

func (d *digest) extendTimeline(event trace.Event, change trace.StateTransition) {
	from, to := change.Goroutine()
	g, at := &d.goroutine(change.Resource.Goroutine()).Goroutine, d.stack(change.Stack)
	var actor *Goroutine
	if id := event.Goroutine(); id != trace.NoGoroutine && id != change.Resource.Goroutine() {
		actor = &d.goroutine(id).Goroutine
	}
	g.noteEntry(at)
	next := Span{State: to, Start: d.Length, End: stillOpen, Stack: at}
	if len(g.Spans) == 0 {
		if from == trace.GoUndetermined {
			next.Start = 0
		} else if actor != nil && len(actor.Spans) > 0 {
			g.Parent, g.Origin = actor, d.stack(event.Stack())
			actor.Children = append(actor.Children, g)
		}
		g.Spans = append(g.Spans, next)
		return
	}
	last := &g.Spans[len(g.Spans)-1]
	if last.Stack == nil || from == Running && at != nil {
		last.Stack = at
	}
	if from == to {
		return // a reminder of its state
	}
	if last.End = d.Length; from == Waiting && actor != nil {
		last.Waker, last.WakerStack = actor, d.stack(event.Stack())
		actor.Wakes = append(actor.Wakes, Wake{d.Length, last.WakerStack})
		actor.noteEntry(last.WakerStack)
	}
	if next.Stack == nil {
		next.Stack = last.Stack
	}
	if to != trace.GoNotExist {
		g.Spans = append(g.Spans, next)
	}
}

func (g *Goroutine) noteEntry(s *stack.Stack) {
	if s != nil && g.Entry == "" {
		g.Entry = s.Entry().Function
	}
}

const stillOpen = -1

func (d *digest) closeTimelines() {
	profiling := map[*stack.Stack]bool{}
	for _, s := range d.stacks {
		profiling[s] = s != nil && s.Has(profiler...)
	}
	for _, g := range d.Goroutines {
		if n := len(g.Spans); n > 0 && g.Spans[n-1].End == stillOpen {
			g.Spans[n-1].End = d.Length
		}
		g.Profiler = slices.ContainsFunc(g.Spans, func(s Span) bool { return profiling[s.Stack] })
	}
}

// stack returns the frames of a stack in the trace, or nil if it has none.
func (d *digest) stack(id trace.Stack) *stack.Stack {
	known, seen := d.stacks[id]
	if seen {
		return known
	}
	var s stack.Stack
	for f := range id.Frames() {
		if f.Func != labeller {
			s = append(s, stack.Frame{Function: f.Func, File: f.File, Line: int(f.Line)})
		}
	}
	if len(s) > 0 {
		known = &s
	}
	d.stacks[id] = known
	return known
}
