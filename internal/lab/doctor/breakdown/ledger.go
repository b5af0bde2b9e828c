package breakdown

import "example.com/plateau/internal/lab/doctor/stack"

// A ledger adds up time.
type ledger map[item]*amount

type place struct {
	site  stack.Frame
	doing Activity
}

// An item is a place, with what is still to be worked out about the time there.
type item struct {
	place
	// entry is set for time on a CPU, whose lines are not known yet. It is the
	// function that the goroutine runs, and serves says whether that runs handlers.
	entry  string
	serves bool
	// unexplained marks waits that no goroutine was seen to satisfy: they timed
	// out, were cancelled or outlasted the trace.
	unexplained bool
}

type amount struct {
	stack                  stack.Stack
	seconds, queued, waits float64
}

func (a amount) times(factor float64) amount {
	return amount{a.stack, a.seconds * factor, a.queued * factor, a.waits * factor}
}

func (l ledger) add(at item, a amount) {
	sum := l[at]
	if sum == nil {
		sum = &amount{stack: a.stack}
		l[at] = sum
	}
	sum.seconds += a.seconds
	sum.queued += a.queued
	sum.waits += a.waits
}

func (l ledger) seconds() (total float64) {
	for _, a := range l {
		total += a.seconds
	}
	return total
}

// minProfile is the least CPU time that tells lines apart, in seconds: five samples.
const minProfile = 0.045

// settle returns all the time walked, by place alone.
func (w *walker) settle(cpu stack.Profile) ledger {
	explained := ledger{}
	for at, a := range w.all {
		w.explain(explained, at, *a, true)
	}
	settled := ledger{}
	add := func(doing Activity, a amount) {
		if a.stack.Site().Standard() && doing != Network && doing != Lock {
			a.stack = nil // the server's own work is not worth a row for each line
		}
		settled.add(item{place: place{a.stack.Site(), doing}}, a)
	}
	byEntry := stack.GroupBy(cpu, entryOf)
	for at, a := range explained {
		samples := byEntry[at.entry]
		if at.serves {
			samples = append(samples[:len(samples):len(samples)], byEntry[tooDeep]...)
		}
		total := samples.Total()
		if total < minProfile {
			add(at.doing, *a)
			continue
		}
		for _, sample := range samples {
			add(at.doing, amount{stack: sample.Stack, seconds: a.seconds * sample.Value / total})
		}
	}
	return settled
}

// explain takes an unexplained wait to have gone as others at its place did. Where
// timers end nearly all of them, the wait is a way to sleep.
func (w *walker) explain(into ledger, at item, a amount, again bool) {
	const nearlyAll = 30
	if !at.unexplained {
		into.add(at, a)
		return
	}
	switch total := w.ended[at.place].seconds(); {
	case w.byTimer[at.place] > nearlyAll*w.byGoroutine[at.place]:
		into.add(item{place: place{at.site, Asleep}}, a)
	case total == 0 || !again:
		into.add(item{place: at.place}, a)
	default:
		for like, b := range w.ended[at.place] {
			w.explain(into, like, b.times(a.seconds/total), false)
		}
	}
}

// tooDeep stands for the entry of a stack that a CPU profile has cut short.
const tooDeep = "?"

func entryOf(s stack.Stack) string {
	const profileDepth = 64
	if len(s) >= profileDepth && !s.Has(serverLoops...) {
		return tooDeep
	}
	return s.Entry().Function
}
