package doctor

import (
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"example.com/plateau/internal/lab/doctor/stack"
)

// minLeaked is the fewest goroutines that make a leak.
const minLeaked = 5

// A waitSite is where goroutines of one sort wait.
type waitSite struct {
	entry string
	site  stack.Frame
}

func postOf(s stack.Stack) waitSite { return waitSite{s.Entry().Function, s.Site()} }

// waiterCounts are the goroutines at one waitSite, over time.
type waiterCounts struct {
	growth
	stack stack.Stack
}

// waitersBySite groups goroutines by waitSite. It needs a whole history.
func (e *observations) waitersBySite() map[waitSite]waiterCounts {
	grouped := convert(e.goroutines, func(p stack.Profile) map[waitSite]stack.Profile { return stack.GroupBy(p, postOf) })
	waitersBySite := map[waitSite]waiterCounts{}
	// The latest stack is the one to show, since it may be that of a leak.
	for _, groups := range slices.Backward(values(grouped.all())) {
		for at, group := range groups {
			if _, seen := waitersBySite[at]; !seen {
				counts := convert(grouped, func(groups map[waitSite]stack.Profile) float64 { return groups[at].Total() })
				waitersBySite[at] = waiterCounts{e.growthOf(counts), group.Top().Stack}
			}
		}
	}
	return waitersBySite
}

// keptGoroutines returns the crowds that grew as a leak does, and are still there.
func (e *observations) keptGoroutines() (kept []waiterCounts) {
	if !e.goroutines.whole() {
		return nil
	}
	for _, c := range e.waitersBySite() {
		if c.kept < minLeaked || c.stack.Has("runtime.gcBgMarkWorker") {
			continue
		}
		// A goroutine may work for a while before it gets stuck, so those on their
		// way to the wait site count too.
		entry := c.stack.Entry().Function
		started := e.growthAmong(func(s stack.Stack) bool { return s.Entry().Function == entry })
		if e.leaks(c.stack, c.growth) || !servesConnection(c.stack) && e.leaks(c.stack, started) {
			kept = append(kept, c)
		}
	}
	return kept
}

// leaks reports whether growth g is that of a leak, for goroutines that wait as s does.
func (e *observations) leaks(s stack.Stack, g growth) bool {
	peak := e.peakCalls()
	switch {
	case s.InHandler():
		return true // every caller has hung up
	case servesConnection(s):
		return g.unlikePool(peak)
	case waitOf(s).idle:
		return g.unlikePool(peak) || g.steady() && g.rises > 0.55
	}
	return g.steady()
}

func (e *observations) growthAmong(match func(stack.Stack) bool) growth {
	return e.growthOf(convert(e.goroutines, func(p stack.Profile) float64 { return p.Where(match).Total() }))
}

// ending reports whether goroutines like those of c were still ending when the
// rest did. It counts a whole function, since a loop moves between its lines.
func (e *observations) ending(c waiterCounts) bool {
	at := postOf(c.stack)
	return e.growthAmong(func(s stack.Stack) bool {
		return s.Entry().Function == at.entry && s.Site().Function == at.site.Function
	}).draining()
}

// stillWorking reports whether the service had not finished with the load's
// work when the rest ended, so that what it holds is no sign of a leak.
func (e *observations) stillWorking() bool { return slices.ContainsFunc(e.keptGoroutines(), e.ending) }

func goroutineLeaks(e *observations) (findings []Finding) {
	leaked := slices.DeleteFunc(e.keptGoroutines(), e.ending)
	// A connection has several goroutines, which follow whatever holds it open.
	for _, leads := range []func(stack.Stack) bool{
		func(s stack.Stack) bool { return !servesConnection(s) },
		under(clientReader, "ClientConn).readLoop"),
	} {
		if slices.ContainsFunc(leaked, func(c waiterCounts) bool { return leads(c.stack) }) {
			leaked = slices.DeleteFunc(leaked, func(c waiterCounts) bool { return !leads(c.stack) })
		}
	}
	for _, c := range leaked {
		w := waitOf(c.stack)
		f := e.atGoroutine(Finding{
			Kind: GoroutineLeak, Summary: fmt.Sprintf("%s goroutines leaked, %s", count(c.kept), w.doing),
			Evidence: c.account("Goroutines here", e.sent(), e.rested) + " They were not ending.",
			Fix:      w.release, weight: c.kept,
		}, c.stack)
		if !c.stack.Site().Own() && e.starterOf(c.stack) == nil && c.stack.Has(clientReader) {
			f = f.at(e.callerOf(inHTTPClient))
		}
		findings = append(findings, f)
	}
	return findings
}

// growingQueues finds queues of goroutines that grew for as long as the load lasted.
func growingQueues(e *observations) (findings []Finding) {
	if !e.goroutines.whole() || len(e.goroutines.under) < minReadings {
		return nil
	}
	l := e.load
	suffered := l.Requests.TimedOut > 0 || l.Latency.Quantile(0.9) > max(3*l.Latency.Quantile(0.1), 50*time.Millisecond)
	for _, c := range e.waitersBySite() {
		counts := values(c.under)
		peak := slices.Max(counts)
		// Work that only takes long also grows at first. In a queue, either callers
		// wait ever longer, or the goroutines wait for their turn.
		queued := c.stack.InHandler() && suffered || c.stack.Has("runtime.chansend") || c.stack.WaitsForLock()
		leaked := c.kept > peak/2 && !e.ending(c)
		if !queued || leaked || !climbs(counts, c.first()) || bottleneckNames(e, c.stack) {
			continue
		}
		doing := waitOf(c.stack).doing
		findings = append(findings, e.atGoroutine(Finding{
			Kind: GoroutinePileUp, Summary: "goroutines pile up, " + doing,
			Evidence: fmt.Sprintf("Goroutines here rose from %s to %s as the load went on, and were down to %s after it. Callers' p99 was %s.",
				count(c.first()), count(peak), count(c.last()), p99(l)),
			Fix:    "Work arrives faster than this step finishes it. Widen the step, or bound the wait and refuse the excess, as plateau serve and the overload package do.",
			weight: peak / (peak + e.rate()),
		}, c.stack))
	}
	return findings
}

// climbs reports whether each quarter of counts is well above the one before.
func climbs(counts []float64, base float64) bool {
	const minPile = 20
	rise := counts[len(counts)-1] - base
	for quarter := range 4 {
		level := stat.Mean(counts[quarter*len(counts)/4:(quarter+1)*len(counts)/4], nil)
		if quarter > 0 && level-base < rise/12 {
			return false
		}
		base = level
	}
	return rise >= minPile
}

// listener returns the stack from which the service's own code serves HTTP. It
// is nil if there are several, since a stack does not tell its port.
func (e *observations) listener() stack.Stack {
	if len(e.goroutines.before) == 0 {
		return nil
	}
	serving := e.goroutines.first().Where(func(s stack.Stack) bool { return s.Calls("net/http.(*Server).Serve") && s.Site().Own() })
	if len(serving) != 1 {
		return nil
	}
	return serving[0].Stack
}
