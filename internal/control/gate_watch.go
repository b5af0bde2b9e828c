package control

import (
	"math"
	"time"

	"example.com/plateau/internal/mono"
)

const (
	// A healthy backend with few workers queues this many now and then.
	minBacklog = 50
	// Each rung of a climb is this many times the last, and at least rungStep more.
	rungRatio = 1.4
	rungStep  = 12
	// One rung is a burst or a pause, and two may be a backend that got slower.
	rungsToSuspect  = 3
	lossesToSuspect = 30
)

// A watch follows the number in flight while there is no limit.
type watch struct {
	// rungs counts those of the present climb, and height is the number in flight at the last.
	rungs, height int
	// all is every reply of the climb, and slow those that took longer than usual.
	all, slow stair
	// quick counts the replies since the last rung that took no longer than usual.
	quick float64

	// cleared is a backlog that was looked into and found harmless, and
	// clearedSeen the last time that anything like it was in flight.
	cleared     int
	clearedSeen mono.Time

	// lastRate is the replies a second of the last round, or zero before the first.
	lastRate float64
}

// A flow is replies over some seconds.
type flow struct {
	tally
	length float64
}

func (f flow) plus(o flow) flow { return flow{f.tally.plus(o.tally), f.length + o.length} }

func (f flow) rate() float64 { return f.n / f.length }

// A stair is the replies on the way up to the last two rungs, and to the next.
type stair [3]flow

// climbs reports whether latency rose, to well above usual, while throughput did not.
func (s *stair) climbs(usual float64) bool {
	first, middle, last := s[0], s[1], s[2]
	before, chance := first.plus(middle), 1/math.Sqrt(max(last.n, 1))
	slower := last.mean()-2*last.standardError() > max(1.3*first.mean(), before.mean(), 2.5*usual)
	level := last.rate() < (1.2+chance)*before.rate() && last.rate() < (1.3+2*chance)*middle.rate()
	return slower && level
}

func (s *stair) rate() float64 { return s[0].plus(s[1]).plus(s[2]).rate() }

func (s *stair) next() stair { return stair{s[1], s[2]} }

// watchBacklog looks for a reason to try a limit, after a request has ended.
func (g *Gate) watchBacklog() {
	const minSamples = 10
	if g.round.replies() < minSamples || g.now.Sub(g.round.start) < minRound {
		return
	}
	r, length := g.round, g.secondsSince(g.round.start)
	g.startRound()
	g.learnCalm(&r, length)
	g.watch.lastRate = r.replies() / length
	rate, bypass := g.climb(&r, length)
	climbing := rate > 0
	if r.peak > g.watch.cleared/4 {
		g.watch.clearedSeen = g.now
	} else if g.now.Sub(g.watch.clearedSeen) > time.Second {
		g.watch.cleared = 0
	}

	// A backlog that MaxLimit keeps from climbing shows in latency alone.
	capped := g.queue.len > 0 && g.est.latency > 4*g.est.usual
	switch {
	case r.peak < 2*g.settings.MinLimit:
	case r.peak >= 10 && g.collapsed(lossesToSuspect):
		g.suspect(CallersGaveUp, r.peak)
	case r.peak >= minBacklog && float64(r.peak) > rungRatio*float64(g.watch.cleared) && (climbing || capped):
		if climbing {
			g.est.rate, g.est.bypass = rate, bypass
		}
		g.suspect(BacklogGrew, r.peak)
	}
}

// learnCalm keeps the estimate current while there is no limit. The usual
// latency falls quickly, but takes minutes to double and follows nothing that
// is faster, so that overload is not learned as normal.
func (g *Gate) learnCalm(r *round, length float64) {
	const memory = 30
	e, ok := &g.est, r.kinds[served]
	all := ok.n + r.kinds[untimed].n
	if all > r.kinds[lost].n {
		e.rate = blend(e.rate, all/length, all, memory)
	}
	if ok.n <= r.kinds[lost].n {
		return
	}
	if e.usual == 0 {
		e.usual, e.latency, e.spread, e.rate = math.Inf(1), ok.mean(), ok.variance(), all/length
	}
	e.latency = blend(e.latency, ok.mean(), ok.n, memory)
	e.spread = blend(e.spread, ok.variance(), ok.n, 3*memory)
	atMost := e.latency + 2*math.Sqrt(e.spread/(2*memory))
	if atMost < 2*e.usual {
		e.usual = min(atMost, e.usual*(1+min(length/max(100, 5000*e.usual), 0.01)))
	}

	// The first replies are the quickest ones, so start over once the slow
	// ones have had their time.
	if w := &g.warmUp; !w.over {
		w.replies, w.length = w.replies+ok.n, w.length+length
		if w.over = w.replies >= 2*memory && w.length > 5*(e.latency+2*math.Sqrt(e.spread)); w.over {
			e.usual = atMost
		}
	}
	e.base = e.usual
}

// A warmUp is the time since the first reply.
type warmUp struct {
	replies, length float64
	over            bool
}

// climb looks for a number in flight that has risen rung after rung, adding to
// latency and not to throughput. If it finds one, it returns the replies a second
// that a limit would leave, and the share of them that bypass the backend's queue.
func (g *Gate) climb(r *round, length float64) (rate, bypass float64) {
	w := &g.watch
	w.all[2] = w.all[2].plus(flow{r.kinds[served], length})
	w.slow[2] = w.slow[2].plus(flow{r.slow, length})
	w.quick += r.quick
	peak, height := float64(r.peak), float64(w.height)
	switch {
	case peak >= max(rungRatio*height, height+rungStep):
		w.rungs++
	case peak < 0.75*height, w.rungs == 0 && peak <= height:
		w.rungs = 0
	default:
		return 0, 0
	}
	all, slow, quick := w.all, w.slow, w.quick
	w.height, w.all, w.slow, w.quick = r.peak, all.next(), slow.next(), 0
	if w.rungs < rungsToSuspect {
		return 0, 0
	}

	// Requests such as cache hits stay quick however full the backend is, and
	// hide that among the replies. A limit refuses them too, so it is only worth
	// having if they are the lesser part of the arrivals.
	bypass = (all[2].n - slow[2].n) / (all[2].n + peak - height)
	switch {
	case quick > slow[2].n/10 && bypass < 0.5 && slow[2].alike() && slow.climbs(g.est.usual):
		return slow.rate() / (1 - bypass), bypass
	case quick < all[2].n/3 && all.climbs(g.est.usual):
		return all.rate(), 0
	}
	return 0, 0
}

// suspect begins to find out whether the backend is full.
func (g *Gate) suspect(why Reason, peak int) {
	if g.state == Suspected {
		g.spell.lastSign = g.now
		return
	}
	g.spell.begin(g, peak)
	if g.settings.Mode == Observe {
		g.state = Suspected
		g.announce(why)
		return
	}
	g.state, g.limit = Holding, peak
	g.search = search{bestRate: g.est.rate}
	g.restartHold()
	if why == CallersGaveUp {
		g.drain()
	} else {
		g.startSearch(peak)
	}
}

// reviewSuspicion ends a suspicion once its backlog has been gone for a while.
func (g *Gate) reviewSuspicion() {
	if g.inFlight > g.spell.backlog/2 {
		g.spell.lastSign = g.now
	} else if g.secondsSince(g.spell.lastSign) > max(1, 10*g.est.usual) {
		g.letGo()
	}
}

// letGo lifts the limit.
func (g *Gate) letGo() {
	g.announceEnd()
	g.state = Watching
	if !g.spell.announced {
		g.est.usual = max(g.est.usual, g.spell.usual) // it rests on more replies than a probe
	}
	g.est.base, g.est.patience, g.est.bypass = g.est.usual, 0, 0
	w := watch{height: g.backlog(), cleared: g.backlog(), clearedSeen: g.now}
	if g.search.stage != foundFull && g.watch.rungs > 0 {
		// Look again if the climb goes on.
		w.rungs, w.all, w.slow = rungsToSuspect-1, g.watch.all, g.watch.slow
	}
	g.watch = w
	g.endProbe()
	g.hold, g.shed, g.losses = hold{}, shedWindow{}, lossRun{}
	g.startRound()
}
