package doctor

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor/breakdown"
	"example.com/plateau/internal/lab/doctor/stack"
	"example.com/plateau/internal/lab/load/hist"
)

// The rows that have no place in the service's code.
const (
	beforeHandler = "before the handler ran"
	unplaced      = "in libraries, or too brief to place"
	elsewhere     = "other places"

	unseenActivity  breakdown.Activity = "not seen"
	variousActivity breakdown.Activity = "various"
)

const (
	// Rows beyond maxRows, or below minRowShare, are put together as one.
	maxRows     = 20
	minRowShare = 0.005
)

// A window is a stretch of the load, counted from its start.
type window struct{ from, to time.Duration }

// ended returns how many requests a second ended in w, and how many were under way
// at once if their latency is typical of it.
func (e *observations) ended(w window) (rate, inFlight float64) {
	var seconds float64
	for _, s := range e.load.Timeline {
		start := time.Duration(s.Second) * time.Second
		overlap := max(min(w.to, start+time.Second)-max(w.from, start), 0).Seconds()
		seconds += overlap
		rate += overlap * float64(s.OK+s.Failed+s.TimedOut)
		inFlight += overlap * (sum(s.Latency) + sum(s.FailedLatency) + float64(s.TimedOut)*e.load.TimedOutLatency.Mean().Seconds())
	}
	if seconds == 0 {
		return 0, 0
	}
	return rate / seconds, inFlight / seconds
}

func sum(h hist.Histogram) float64 { return h.Mean().Seconds() * float64(h.Count()) }

// latency is the mean that callers saw, in seconds, whatever became of their requests.
func (e *observations) latency() float64 {
	return hist.Merge(e.load.Latency, e.load.FailedLatency, e.load.TimedOutLatency).Mean().Seconds()
}

// unsentShare is the share of latency in which a request had no connection yet.
func (e *observations) unsentShare() float64 {
	l := e.load
	return min(max(sum(l.Latency)-sum(l.Service), 0)/max(sum(l.Latency)+sum(l.FailedLatency)+sum(l.TimedOutLatency), 1e-9), 1)
}

// sentInFlight is how many requests had been sent and not answered, on average over w.
func (e *observations) sentInFlight(w window) float64 {
	_, inFlight := e.ended(w)
	return min(inFlight*(1-e.unsentShare()), float64(e.load.Connections.PeakInFlight))
}

// handlers returns what was seen of requests within the service, and how many the
// callers had under way meanwhile.
func (e *observations) handlers() (parts []breakdown.Part, inFlight float64) {
	var resting stack.Profile
	if len(e.goroutines.before) > 0 {
		resting = e.goroutines.first()
	}
	if e.trace != nil {
		inFlight = e.sentInFlight(window{e.traced - e.trace.Length, e.traced})
		if parts = breakdown.OfTrace(e.trace, e.cpu, resting, inFlight); len(parts) > 0 {
			return parts, inFlight
		}
	}
	return breakdown.OfSnapshots(values(e.goroutines.under), resting), e.sentInFlight(window{0, e.load.Plan.Duration})
}

// timeTable divides the callers' latency. The service shows how many requests are at
// each place at once. Callers know how many are under way, and the rest of those are
// before the handler. Shares of requests are shares of time, by Little's law.
func (e *observations) timeTable() []Spent {
	latency := e.latency()
	if latency == 0 {
		return []Spent{}
	}
	parts, inFlight := e.handlers()
	var inService float64
	for _, p := range parts {
		inService += p.Requests
	}
	sent := 1 - e.unsentShare()
	// Handlers may outnumber callers: a queue is growing, or callers have given up.
	inFlight = max(inFlight, inService)

	var rows []Spent
	if len(parts) == 0 {
		rows = append(rows, Spent{Where: e.server(), Doing: unseenActivity, Share: sent})
	}
	rest := Spent{Where: elsewhere, Doing: variousActivity}
	for _, p := range parts {
		switch share := sent * p.Requests / inFlight; {
		case p.Doing == breakdown.Arriving:
		case len(rows) >= maxRows || len(rows) > 0 && p.Requests < minRowShare*inService:
			rest.Share += share
		default:
			rows = append(rows, Spent{Where: cmp.Or(p.Stack.Site().String(), unplaced), Doing: p.Doing, Share: share, Stack: frameNames(p.Stack), part: p})
		}
	}
	if rest.Share > 0 {
		rows = append(rows, rest)
	}
	before := Spent{Where: beforeHandler, Doing: breakdown.Arriving, Share: 1}
	for _, row := range rows {
		before.Share = max(before.Share-row.Share, 0)
	}
	rows = append(rows, before)
	for i := range rows {
		rows[i].Millis = 1000 * latency * rows[i].Share
	}
	slices.SortStableFunc(rows, func(a, b Spent) int { return cmp.Compare(b.Share, a.Share) })
	return rows
}

// Cells returns the row's share, its time, its activity and its place, for a table.
func (s Spent) Cells() []string {
	where := s.Where
	if function, file, ok := strings.Cut(where, " "); ok && len(s.Stack) > 0 {
		// Whole import paths would make each row several lines long.
		where = stack.Short(function) + " " + path.Join(path.Base(path.Dir(file)), path.Base(file))
	}
	return []string{percent(s.Share), format.Millis(s.Millis), string(s.Doing), where}
}

// Latency is the mean that the rows of Time add up to, in milliseconds.
func (r *Result) Latency() (millis float64) {
	for _, row := range r.Time {
		millis += row.Millis
	}
	return millis
}
