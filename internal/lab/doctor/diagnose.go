package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/doctor/remote"
	"example.com/plateau/internal/lab/doctor/stack"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// tiers rank the rules, so that a cause comes before what follows from it.
var tiers = [][]func(*observations) []Finding{
	// A leak ends in an outage. Goroutines hold descriptors, and both hold memory.
	{goroutineLeaks},
	{descriptorLeaks},
	{heapGrowth},
	{hostLimits},
	// Causes of slowness, weighed by their share of the time or of the CPU.
	{bottleneckWaits, gcCost, tlsHandshakes, tlsNotResumed, inboundChurn, outboundChurn, callersDNS},
	// Signs of more load than the service can take, whatever the cause.
	{schedulerDelay},
	{growingQueues},
	// What the table of time shows.
	{queueing, serialWaits, costlyCode, slowArrival},
	{failedRequests},
	// What did no harm in this run.
	{http2NotNegotiated, noHeaderTimeout},
}

// maxPerTier keeps a fault with many places from burying the others.
const maxPerTier = 10

func (e *observations) findings() []Finding {
	findings := []Finding{}
	for _, tier := range tiers {
		var found []Finding
		for _, rule := range tier {
			for _, f := range rule(e) {
				// A queue that a rule above has named is not reported twice.
				if f.Kind != Queueing || !slices.ContainsFunc(findings, func(earlier Finding) bool { return earlier.Where == f.Where }) {
					found = append(found, e.withTime(f))
				}
			}
		}
		slices.SortFunc(found, func(a, b Finding) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.Where, b.Where)) })
		findings = append(findings, found[:min(len(found), maxPerTier)]...)
	}
	return findings
}

func (e *observations) result() *Result {
	r := &Result{
		Header: result.NewHeader(Kind), Time: []Spent{}, Findings: []Finding{}, Unseen: append([]Gap{}, e.unseen...),
		Load: e.load, Sysctls: e.sysctls, Vitals: e.vitals(), CPU: flameOf(e.cpu),
	}
	r.Started = e.load.Started
	if n := len(e.goroutines.under); n > 0 {
		r.Goroutines = flameOf(e.goroutines.under[n-1].value)
	}
	if e.stopped != nil {
		r.Status, r.Verdict = result.Invalid, fmt.Sprintf("The examination did not finish: %v.", e.stopped)
		return r
	}
	e.time = e.timeTable()
	r.Time, r.Findings, r.Costs = e.time, e.findings(), e.costs()
	e.warn(r)
	r.Status, r.Verdict = e.verdict(r.Findings)
	return r
}

func (e *observations) verdict(findings []Finding) (result.Status, string) {
	l := e.load
	top, inCode := e.slowestLine()
	// Whether so long at one line is a fault is for the reader to say.
	const slowMillis = 100
	// Requests that all fail at once show nothing, unlike those that fail after a wait.
	if l.Requests.OK == 0 && (!inCode || top.Millis < slowMillis/2) && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Kind != FailedRequests }) {
		return result.Invalid, "Nothing can be said of the service, since no request was ok. " + l.Verdict
	}
	var mostTime string
	if inCode {
		mostTime = fmt.Sprintf("A request takes %s, and spends %s of that %s (in %s).", format.Seconds(e.latency()), percent(top.Share), top.Doing, stack.Short(top.part.Stack.Site().Function))
	}
	if len(findings) > 0 {
		verdict, more := format.Capital(findings[0].Summary)+findings[0].in(), int64(len(findings)-1)
		if l.Requests.Errors() > 0 && findings[0].Kind != FailedRequests {
			verdict, more = verdict+"; "+e.failures(), more-1
		}
		if more > 0 {
			verdict += "; and " + format.Plural(more, "more finding")
		}
		if findings[0].Kind != FailedRequests {
			mostTime = ""
		}
		return result.Done, strings.TrimSpace(verdict + ". " + mostTime)
	}
	if inCode && top.Millis >= slowMillis {
		return result.Done, mostTime + " Nothing else stands out at " + format.Rate(l.Offered) + "."
	}
	var blind []string
	if !e.goroutines.whole() {
		blind = append(blind, runtimeView)
	}
	if !e.kernel.whole() {
		blind = append(blind, kernelView)
	}
	verdict := fmt.Sprintf("No fault found at %s, with %s of requests ok and p99 %s", format.Rate(l.Offered), format.Percent(1-l.Requests.ErrorShare()), p99(l))
	if len(blind) > 0 {
		verdict += ", but without seeing " + format.List(blind, "or")
	}
	return result.Done, strings.TrimSpace(verdict + ". " + mostTime)
}

// slowestLine returns the first row of the table, if it is in the code and holds much of the time.
func (e *observations) slowestLine() (Spent, bool) {
	if len(e.time) == 0 {
		return Spent{}, false
	}
	return e.time[0], len(e.time[0].Stack) > 0 && e.time[0].Share >= minWaitShare && e.time[0].Millis >= minNotable
}

// function returns the function that Where starts with, if it does.
func (f Finding) function() string {
	if len(f.Stack) == 0 {
		return ""
	}
	function, _, _ := strings.Cut(f.Where, " ")
	return function
}

// in is a clause that names the function, if there is one.
func (f Finding) in() string {
	if f.function() == "" {
		return ""
	}
	return " (in " + stack.Short(f.function()) + ")"
}

func (e *observations) warn(r *Result) {
	const fewRequests = 50
	l := e.load
	if l.Generator.Limit != "" {
		r.Warn("The generator was the limit, so the callers' figures are not the service's: %s.", l.Generator.Reason)
	}
	if e.sent() < fewRequests {
		r.Warn("So few requests (%s) show only gross faults; raise the rate or the duration.", count(e.sent()))
	}
	switch {
	case len(e.goroutines.under) == 0:
	case slices.ContainsFunc(e.time, func(row Spent) bool { return row.Doing == unseenActivity }):
		r.Warn("No request was seen in a handler. Is --pprof that of the process which serves the load, with net/http or gRPC?")
	case e.trace == nil:
		r.Warn("Without an execution trace, the table of time rests on %s, and is rough.", format.Plural(int64(len(e.goroutines.under)), "goroutine profile"))
	}
	if e.stillWorking() {
		r.Warn("Goroutines were still ending %s after the load, which may hide a leak; raise --settle.", format.Duration(e.rested))
	}
	if e.kernel.whole() && e.kernel.first().States["LISTEN"] == 0 {
		r.Warn("The process has no listening TCP socket; is --pid that of the service, and not of what started it?")
	}
}

func (e *observations) costs() (c Costs) {
	switch {
	case e.kernel.whole():
		c.CPU = new(1000 * (e.kernel.after[0].value.CPU - e.kernel.first().CPU).Seconds() / e.sent())
	case e.cpuWindow > 0:
		c.CPU = new(1000 * e.cores() / e.rate())
	}
	if e.heap.whole() {
		c.Allocated = new(max(e.allocated().Total(), 0) / e.sent())
	}
	return c
}

func (e *observations) vitals() Vitals {
	v := Vitals{
		Goroutines:  points(e.goroutines, stack.Profile.Total),
		Heap:        points(e.heap, func(h *remote.Heap) float64 { return h.Live.Total() }),
		Memory:      points(e.kernel, func(r *kernel.Reading) float64 { return float64(r.Memory) }),
		Descriptors: points(e.kernel, func(r *kernel.Reading) float64 { return float64(r.Open()) }),
		Sockets:     map[string][]Point{},
	}
	for _, r := range values(e.kernel.all()) {
		for state := range r.States {
			v.Sockets[state] = points(e.kernel, func(r *kernel.Reading) float64 { return float64(r.States[state]) })
		}
	}
	return v
}

func points[T any](h history[T], value func(T) float64) (all []Point) {
	for _, r := range h.all() {
		all = append(all, Point{float64(r.at.Milliseconds()) / 1000, value(r.value)})
	}
	return all
}

// p99 never reads as quick when no reply came.
func p99(l *load.Result) string {
	switch {
	case l.Requests.TimedOut > l.Requests.Planned/100:
		return "over " + format.Duration(l.Setup.Timeout)
	case l.Latency.Count() == 0:
		return "unknown"
	}
	return format.Duration(l.Latency.Quantile(0.99))
}
