package doctor

import (
	"slices"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/target"
)

// observations are all that was seen of a service. Only requests and load are sure
// to be there.
type observations struct {
	requests load.Options
	load     *load.Result

	goroutines history[stack.Profile]
	heap       history[*remote.Heap]
	kernel     history[*kernel.Reading]
	sysctls    kernel.Settings
	// cpu was recorded for cpuWindow.
	cpu       stack.Profile
	cpuWindow time.Duration
	// mutex and block are the seconds waited during the load.
	mutex, block stack.Profile
	// trace ended at traced, which counts from the start of the load.
	trace  *remote.Trace
	traced time.Duration
	// time is worked out from the rest, before the rules run.
	time []Spent
	// headerHeld is how long an unfinished request was held, if it never ended.
	headerHeld time.Duration
	// rested is how long the service was watched after the load.
	rested time.Duration

	unseen []Gap
	// stopped is why the examination ended early, or nil.
	stopped error
}

// A history is readings of one thing: one before the load, some under it, and
// some after it.
type history[T any] struct{ before, under, after []reading[T] }

type reading[T any] struct {
	// at counts from the start of the load.
	at    time.Duration
	value T
}

func (h history[T]) all() []reading[T] { return slices.Concat(h.before, h.under, h.after) }

// whole reports whether there are readings of each of the three times.
func (h history[T]) whole() bool { return len(h.before) > 0 && len(h.under) > 0 && len(h.after) > 0 }

// first and last need a whole history.
func (h history[T]) first() T { return h.before[0].value }
func (h history[T]) last() T  { return h.after[len(h.after)-1].value }

// convert returns the history of something that each reading tells.
func convert[T, U any](h history[T], f func(T) U) history[U] {
	each := func(readings []reading[T]) (converted []reading[U]) {
		for _, r := range readings {
			converted = append(converted, reading[U]{r.at, f(r.value)})
		}
		return converted
	}
	return history[U]{each(h.before), each(h.under), each(h.after)}
}

func values[T any](readings []reading[T]) (all []T) {
	for _, r := range readings {
		all = append(all, r.value)
	}
	return all
}

// firstRequest needs options that have been checked.
func firstRequest(o load.Options) *target.Request {
	request, _ := o.Targets[0].Compile(o.Tokens != nil)
	return request
}

// server names the service, for a fault that has no place in its code.
func (e *observations) server() string {
	return "the server at " + firstRequest(e.requests).Origin.String()
}

// sent is how many requests left for the service, and rate how many a second.
func (e *observations) sent() float64 {
	return float64(max(e.load.Requests.Planned-e.load.Requests.Unsent, 1))
}
func (e *observations) rate() float64 { return e.sent() / max(e.load.Seconds, 1e-3) }

// inFlight is the mean number of requests under way, by Little's law.
func (e *observations) inFlight() float64 {
	l := e.load
	total := l.Service.Mean().Seconds()*float64(l.Service.Count()) +
		l.FailedLatency.Mean().Seconds()*float64(l.FailedLatency.Count()) +
		l.TimedOutLatency.Mean().Seconds()*float64(l.TimedOutLatency.Count())
	// A backlog goes on being served when the load, and the sampling, are over.
	return min(total/max(l.Seconds, 1e-3), float64(l.Connections.PeakInFlight))
}

// cores is how many the service kept busy while its CPU was profiled.
func (e *observations) cores() float64 { return e.cpu.Total() / max(e.cpuWindow.Seconds(), 1) }

// allocated is the bytes allocated during the load, by stack.
func (e *observations) allocated() stack.Profile {
	if !e.heap.whole() {
		return nil
	}
	return e.heap.last().Allocated.Since(e.heap.first().Allocated)
}

// callerOf returns the stack from which the service's own code most often
// reaches what matches, or nil.
func (e *observations) callerOf(match func(stack.Stack) bool) stack.Stack {
	sources := []stack.Profile{slices.Concat(values(e.goroutines.under)...), e.cpu, e.allocated()}
	if e.trace != nil {
		sources = slices.Insert(sources, 0, e.trace.Events)
	}
	for _, source := range sources {
		if top := source.Where(match).Top(); top.Stack.Site().Own() {
			return top.Stack
		}
	}
	return nil
}

// starterOf returns the stack of the service's own code that starts goroutines
// like s, or nil.
func (e *observations) starterOf(s stack.Stack) stack.Stack {
	if e.trace != nil {
		entry := s.Entry().Function
		top := e.trace.Starts.Where(func(start stack.Stack) bool { return len(start) > 0 && start[0].Function == entry }).Top()
		if top.Stack.Site().Own() {
			return top.Stack
		}
	}
	return nil
}

func under(parts ...string) func(stack.Stack) bool {
	return func(s stack.Stack) bool { return s.Has(parts...) }
}

// at places f in the code, unless s is empty.
func (f Finding) at(s stack.Stack) Finding {
	if len(s) > 0 {
		f.Where, f.Stack = s.Site().String(), frameNames(s)
	}
	return f
}

func frameNames(s stack.Stack) (names []string) {
	const maxFrames = 32
	for _, frame := range s[:min(len(s), maxFrames)] {
		names = append(names, frame.String())
	}
	return names
}

// atGoroutine places f where a goroutine waits. If that is in a library, the
// code that started the goroutine comes first.
func (e *observations) atGoroutine(f Finding, s stack.Stack) Finding {
	f = f.at(s)
	if starter := e.starterOf(s); starter != nil && !s.Site().Own() {
		f.Where = starter.Site().String() + ", by way of " + f.Where
	}
	return f
}

func count(n float64) string { return format.Count(int64(n + 0.5)) }

func percent(share float64) string { return format.Percent(min(share, 1)) }
