package doctor

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/stack"
)

// A bottleneck is a wait that a well-set service spends little time in.
type bottleneck struct {
	kind Fault
	// what completes "requests wait for".
	what  string
	match func(stack.Stack) bool
	// excused, unless nil, matches goroutines that each explain one waiter.
	excused func(stack.Stack) bool
	fix     string
}

var bottlenecks = []bottleneck{
	{kind: SQLPoolExhausted, what: "a database/sql connection", match: waitingForSQL,
		fix: "Raise SetMaxOpenConns to the rate of queries times their duration, if the database can take it, and SetMaxIdleConns with it. Close Rows and end each Tx before other slow work."},
	{kind: HTTPPoolExhausted, what: "a connection from an http.Transport",
		match:   func(s stack.Stack) bool { return selectsIn(s, "net/http.(*Transport).getConn") },
		excused: under("net/http.(*Transport).dialConnFor"),
		fix:     "Raise MaxConnsPerHost to the rate of calls times their latency, and MaxIdleConnsPerHost with it. Close each reply's body before other slow work."},
	{kind: SlowDNS, what: "DNS",
		match: func(s stack.Stack) bool {
			return s.Calls("net.(*Resolver).lookupIPAddr") || s.Has("net.(*Resolver).Lookup")
		},
		fix: "Go caches no answers, so every new connection asks again. Reuse connections, or dial through the dnscache package. In Kubernetes, end the name with a dot to skip the search list."},
	{kind: HTTP2FlowControl, what: "an HTTP/2 peer to let them send", match: under("Stream).awaitFlowControl", "transport.(*writeQuota).get"),
		fix: "The receiver's window is smaller than what is sent in one round trip, or it reads slowly. Raise MaxReceiveBufferPerStream and MaxReceiveBufferPerConnection in its http.HTTP2Config."},
	{kind: HTTP2FlowControl, what: "callers to take their HTTP/2 replies", match: under("serverConn).writeDataFromHandler"),
		fix: "Replies outrun the callers' flow-control window, or the one connection that they share. Send less, raise the window in the callers, or spread them over more connections."},
	{kind: LockContention, what: "a lock", match: stack.Stack.WaitsForLock,
		fix: "Hold the lock for less: move I/O and computing out from under it, or split it by key."},
}

// A wait is a finding when it takes this much of each request, in seconds and
// as a share.
const (
	minWait      = 0.002
	minWaitShare = 0.25
)

// waiting returns how many goroutines the load had in b on average, and whether
// that matters. It must be seen most of the time, so that one stall is not taken for it.
func (b bottleneck) waiting(e *observations) (waiters float64, matters bool) {
	if len(e.goroutines.before) == 0 {
		return 0, false
	}
	in := func(p stack.Profile) float64 {
		if b.excused != nil {
			return max(p.Where(b.match).Total()-p.Where(b.excused).Total(), 0)
		}
		return p.Where(b.match).Total()
	}
	var counts []float64
	seen, atRest := 0, in(e.goroutines.first())
	for _, r := range e.goroutines.under {
		n := max(in(r.value)-atRest, 0)
		if counts = append(counts, n); n > 0 {
			seen++
		}
	}
	waiters = stat.Mean(counts, nil)
	return waiters, seen >= 3 && 3*seen >= 2*len(counts) && waiters/e.rate() >= minWait && waiters >= minWaitShare*e.inFlight()
}

// bottleneckNames reports whether a finding already explains goroutines like s.
func bottleneckNames(e *observations, s stack.Stack) bool {
	return slices.ContainsFunc(bottlenecks, func(b bottleneck) bool {
		_, matters := b.waiting(e)
		return matters && b.match(s)
	})
}

func bottleneckWaits(e *observations) (findings []Finding) {
	for _, b := range bottlenecks {
		waiters, matters := b.waiting(e)
		if !matters {
			continue
		}
		share := min(waiters/max(e.inFlight(), waiters), 1)
		f := Finding{
			Kind: b.kind, Summary: "requests wait for " + b.what, Fix: b.fix, weight: share,
			Evidence: fmt.Sprintf("Under load %s goroutines were waiting for it on average, with %s requests in flight. Callers' p99 was %s.",
				format.Number(waiters), format.Number(e.inFlight()), p99(e.load)),
		}
		if blocked := e.block.Where(b.match).Total(); blocked/e.sent() >= minWait {
			f.Evidence += fmt.Sprintf(" The block profile has %s of it for each request.", format.Seconds(blocked/e.sent()))
		}
		if holder := e.mutex.Top(); b.kind == LockContention && holder.Value > 0 {
			f.Evidence += fmt.Sprintf(" The mutex profile puts %s of the wait on the holder that unlocks at %v.", percent(holder.Value/e.mutex.Total()), holder.Stack.Site())
		}
		findings = append(findings, e.atGoroutine(f, slices.Concat(values(e.goroutines.under)...).Where(b.match).Top().Stack))
	}
	return findings
}
