package breakdown

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
)

const (
	handling = " main.handle net/http.HandlerFunc.ServeHTTP net/http.(*conn).serve"
	reading  = "internal/poll.(*FD).Read net/http.(*conn).serve"
	length   = 100 * time.Millisecond
)

func calls(functions string) *stack.Stack {
	var s stack.Stack
	for function := range strings.FieldsSeq(functions) {
		s = append(s, stack.Frame{Function: function})
	}
	return &s
}

// A script writes a goroutine's timeline, in milliseconds.
type script struct {
	*remote.Goroutine
	now time.Duration
}

func begin() *script { return &script{Goroutine: new(remote.Goroutine)} }

func (s *script) until(ms time.Duration, state remote.State, functions string) *script {
	span := remote.Span{State: state, Start: s.now, End: ms * time.Millisecond}
	if functions != "" {
		span.Stack = calls(functions)
		s.Entry = span.Stack.Entry().Function
	}
	s.Spans, s.now = append(s.Spans, span), span.End
	return s
}

func (s *script) run(ms time.Duration) *script { return s.until(ms, remote.Running, "") }

func (s *script) wait(ms time.Duration, functions string) *script {
	return s.until(ms, remote.Waiting, functions)
}

// by says who ended the latest wait.
func (s *script) by(waker *script, functions string) *script {
	last := &s.Spans[len(s.Spans)-1]
	last.Waker, last.WakerStack = waker.Goroutine, calls(functions)
	waker.Wakes = append(waker.Wakes, remote.Wake{At: last.End, Stack: last.WakerStack})
	return s
}

func (s *script) start() *script {
	child := &script{&remote.Goroutine{Parent: s.Goroutine, Origin: calls(handling)}, s.now}
	s.Children = append(s.Children, child.Goroutine)
	return child
}

// want checks each part's milliseconds, with those in a queue in brackets.
func want(t *testing.T, cpu stack.Profile, inFlight float64, scripts []*script, want ...string) {
	t.Helper()
	trace := &remote.Trace{Length: length}
	for _, s := range scripts {
		trace.Goroutines = append(trace.Goroutines, s.Goroutine)
	}
	var got []string
	for _, p := range OfTrace(trace, cpu, nil, inFlight) {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%.0f (%.0f) %s %s", 100*p.Requests, 100*p.Queued, p.Doing, p.Stack.Site().Function)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestComputingIsSplitAsTheProfileIs(t *testing.T) {
	server := begin().wait(10, reading).until(15, remote.Runnable, reading).run(95).wait(100, reading)
	cpu := stack.Profile{{Stack: *calls("main.hash" + handling), Value: 3}, {Stack: *calls("main.render" + handling), Value: 1}, {Stack: *calls("main.background"), Value: 9}}
	want(t, cpu, 1, []*script{server}, "60 (0) computing main.hash", "20 (0) computing main.render", "5 (0) queued or in transit")
}

func TestOnlyTheSlowGoroutineCounts(t *testing.T) {
	server := begin().wait(9, reading).run(10)
	quick, slow := server.start().wait(79, "time.Sleep main.quick").run(80), server.start().wait(89, "time.Sleep main.slow").run(90)
	server.wait(80, "runtime.chanrecv1"+handling).by(quick, "main.quick").run(81).wait(90, "runtime.chanrecv1"+handling).by(slow, "main.slow").wait(100, reading)
	want(t, nil, 1, []*script{server, quick, slow}, "79 (0) asleep main.slow", "2 (0) computing")
}

func TestHelperThatIsToldToStopHoldsNothingUp(t *testing.T) {
	server := begin().wait(9, reading).run(10)
	helper := server.start()
	server.wait(59, "time.Sleep"+handling).run(60)
	helper.wait(60, "runtime.chanrecv1 main.helper").by(server, "context.(*cancelCtx).cancel"+handling).run(61)
	server.wait(61, "sync.(*WaitGroup).Wait"+handling).by(helper, "main.helper").wait(100, reading)
	want(t, nil, 1, []*script{server, helper}, "49 (0) asleep main.handle", "3 (0) computing")
}

func TestSharedWorkerDividesQueueFromJob(t *testing.T) {
	worker := begin().wait(39, "time.Sleep main.job").run(40).wait(69, "time.Sleep main.job").run(70)
	first := begin().wait(10, reading).wait(40, "runtime.chanrecv1"+handling).by(worker, "main.job").wait(100, reading)
	second := begin().wait(20, reading).wait(70, "runtime.chanrecv1"+handling).by(worker, "main.job").wait(100, reading)
	want(t, nil, 1, []*script{worker, first, second}, "58 (0) asleep main.job", "20 (20) waiting on a channel main.handle", "2 (0) computing")
}

func TestWaitFromBeforeTheTraceIsPlacedLikeOthers(t *testing.T) {
	server := begin().wait(30, "").wait(40, reading).wait(100, "sync.(*Mutex).Lock"+handling)
	want(t, nil, 1, []*script{server}, "90 (0) waiting for a lock main.handle")
}

func TestSystemCallFromBeforeTheTraceIsPlacedLikeOthers(t *testing.T) {
	server := begin().until(30, remote.Syscall, "").wait(40, reading).until(100, remote.Syscall, "syscall.Syscall6"+handling)
	want(t, nil, 1, []*script{server}, "90 (0) in a system call main.handle")
}

func TestCallToItselfIsCountedOnce(t *testing.T) {
	scripts := func() []*script {
		return []*script{
			begin().wait(10, reading).wait(90, "net/http.(*persistConn).roundTrip"+handling).wait(100, reading),
			begin().wait(12, reading).wait(88, "time.Sleep main.backend net/http.HandlerFunc.ServeHTTP net/http.(*conn).serve").wait(100, reading),
		}
	}
	want(t, nil, 0.8, scripts(), "80 (0) waiting on the network main.handle")
	// With callers enough for both, one within the other is chance.
	want(t, nil, 1.6, scripts(), "80 (0) waiting on the network main.handle", "76 (0) asleep main.backend")
}
