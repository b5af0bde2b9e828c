package control

import (
	"math"
	"math/bits"
	"time"

	"example.com/plateau/internal/mono"
)

// Latencies in the Gate's measurements are seconds, and rates are per second.

// A sampleKind is what the end of a request says about the backend.
type sampleKind uint8

const (
	served  sampleKind = iota
	lost               // the backend kept it for long, and nothing came of it
	other              // it took up a slot, and says no more
	untimed            // it was served, in a time that says nothing
	stale              // our own queue used up its caller's time
)

func (g *Gate) classify(t Ticket, o Outcome) sampleKind {
	switch {
	case o == Success:
		return served
	case o == Delayed:
		return untimed
	case o == Abandoned && t.admitted.Sub(t.arrived) > g.now.Sub(t.admitted):
		return stale
	case o == Unsampled, !g.waitedFairly(t.admitted):
		return other
	}
	return lost
}

// measure counts a request that ended after so many seconds in flight.
func (g *Gate) measure(kind sampleKind, took float64) {
	g.round.add(kind, took)
	switch {
	case kind == lost && g.replacedLost.take(g.totals.arrived):
		g.losses.lost.add(took)
	case kind == untimed:
		g.losses.addServed(took, false)
	case kind != served:
	case took < 1.5*g.est.usual:
		g.round.quick++
		if g.est.bypass == 0 { // or else it shows nothing of the backend's queue
			g.lastQuick = g.now
			g.losses.addServed(took, true)
		}
	default:
		if took > g.watch.slow[1].mean()/3 {
			g.round.slow.add(took)
		}
		g.losses.addServed(took, false)
	}
}

// waitedFairly tells a caller who was kept waiting from one who would not have
// stayed for an ordinary reply, and a timeout from a quick error.
func (g *Gate) waitedFairly(since mono.Time) bool {
	const unmeasured, neverAnswered = 0.25, 500
	e, waited := &g.est, g.secondsSince(since)
	switch {
	case g.unanswered > neverAnswered:
		return true // whatever has come to pass for usual, this is not
	case e.usual == 0:
		return waited > unmeasured
	case g.now < e.hastyUntil && waited < 1.25*e.hasty:
		return false
	}
	return waited > 1.5*e.usual
}

// A tally sums up latencies.
type tally struct{ n, sum, squares float64 }

func (t *tally) add(latency float64) {
	t.n++
	t.sum += latency
	t.squares += latency * latency
}

func (t tally) plus(u tally) tally { return tally{t.n + u.n, t.sum + u.sum, t.squares + u.squares} }

func (t tally) mean() float64 { return t.sum / max(t.n, 1) }

func (t tally) variance() float64 { return max(t.squares/max(t.n, 1)-t.mean()*t.mean(), 0) }

func (t tally) standardError() float64 { return math.Sqrt(t.variance() / max(t.n, 1)) }

// alike reports whether the latencies are as close as a common queue makes them.
func (t tally) alike() bool { return t.n >= 10 && t.variance() < t.mean()*t.mean()/10 }

// minRound spans the bursts in which real sockets deliver replies.
const minRound = 25 * time.Millisecond

// A round is the requests that ended in one stretch of time.
type round struct {
	start mono.Time
	kinds [stale + 1]tally
	late  tally   // the whole wait of callers who gave up in flight, under a limit
	quick float64 // replies that took no longer than they usually do
	slow  tally   // the others, less any far below the latest slow ones
	peak  int     // the most in flight
}

func (r *round) add(kind sampleKind, took float64) { r.kinds[kind].add(took) }

func (r *round) samples() float64 { return r.kinds[served].n + r.kinds[lost].n }

// replies counts the untimed too.
func (r *round) replies() float64 { return r.samples() + r.kinds[untimed].n }

func (g *Gate) startRound() { g.round = round{start: g.now, peak: g.inFlight} }

// replacements match callers who leave with new arrivals. A crowd that leaves
// and is not replaced, as at the end of a load test, is no sign of overload.
type replacements struct{ matched uint64 }

// take reports whether one of the latest arrivals is still unmatched.
func (r *replacements) take(arrived uint64) bool {
	const latest = 15 // too few to set anything off
	if r.matched == arrived {
		return false
	}
	r.matched = max(r.matched, arrived-min(arrived, latest)) + 1
	return true
}

// A lossRun is the latest requests, as far back as most of them were lost.
type lossRun struct {
	served, lost tally
	quick        float64 // of those served, in no more than the usual time
}

func (r *lossRun) addServed(took float64, quick bool) {
	if quick {
		r.quick++
	}
	if r.served.add(took); r.served.n >= r.lost.n {
		*r = lossRun{}
	}
}

// collapsed reports whether the backend is working for callers who have left.
// If what it does serve is as quick as ever, the fault is with some requests only.
func (g *Gate) collapsed(enough int) bool {
	r := &g.losses
	switch {
	case r.lost.n-r.served.n < float64(enough):
		return false
	case r.served.n == 0:
		return g.secondsSince(g.lastQuick) > r.lost.mean()/2
	}
	return r.quick <= r.served.n/4 && r.served.mean()-r.served.standardError() > max(1.5*g.est.usual, r.lost.mean()/4)
}

// An estimate is what is known of the backend. Zero means not yet measured.
type estimate struct {
	rate    float64 // replies a second
	latency float64 // at the present load
	base    float64 // latency with no queue
	usual   float64 // the same, but never a guess from a backend still full
	weight  float64 // the number of replies that base rests on
	spread  float64 // the variance of latency
	others  float64 // slots taken by requests that are not samples
	bypass  float64 // the share of requests that stay quick however full it is
	rose    bool    // the last probe found a higher baseline

	// capacity is the rate when requests were last shed.
	capacity float64
	// patience is how long callers wait, if the limit has seen many give up.
	patience float64
	// hasty is a wait after which callers were seen to give up even on an idle backend.
	hasty      float64
	hastyUntil mono.Time
}

// jitter is the squared coefficient of variation of latency.
func (e *estimate) jitter() float64 {
	const most = 10
	if e.base == 0 {
		return 0
	}
	return min(e.spread/(e.base*e.base), most)
}

// busy is the number in flight that keeps the backend busy with no queue, by Little's law.
func (e *estimate) busy() float64 { return e.rate*e.base + e.others }

// room is the time that a request may spend queued in the backend, as a share
// of the baseline. It is less when callers would not stay for that.
func (e *estimate) room() float64 {
	const most = 0.75
	if e.patience == 0 {
		return most
	}
	return min(max((e.patience/e.base-1)/5, 0.2), most)
}

// limit is 1.75 × throughput × baseline + 3, given room. Doubt about the
// baseline raises it, since too low costs more than too high.
func (e *estimate) limit() int {
	doubt := math.Sqrt(e.jitter() / max(e.weight, minCohort))
	return int((1+e.room())*e.rate*e.base*(1+doubt)+e.others+3*e.room()) + 1
}

// wait is long enough for the queue to keep the backend busy through a lull in
// arrivals, unless callers would not stay for that.
func (e *estimate) wait() float64 {
	const lullReplies = 10
	wait := max(e.base, (1+1.5*e.jitter())*min(lullReplies/e.rate, lullReplies/2*e.base))
	if e.patience > 0 {
		return min(wait, max(e.patience-e.base, e.base)/4)
	}
	return wait
}

// probePeriod is a power of two, so that the probes of Gates with different
// estimates still coincide.
func (e *estimate) probePeriod() time.Duration {
	least := max(duration(12*(max(e.latency, 2*e.base)+math.Sqrt(e.spread))), time.Second)
	return 1 << bits.Len64(uint64(least))
}

// blend moves an average towards a measurement from n samples, as if the
// average stood for memory samples.
func blend(average, measured, n, memory float64) float64 {
	return average + (measured-average)*n/(n+memory)
}
