package adaptive

import (
	"math"
	"slices"
)

const (
	// A limit is a gain times the places that keep the backend busy, and some spare.
	// The gain is generous while nobody is lost, and tight if callers leave in flight.
	generousGain, usualGain, tightGain = 2.25, 1.6, 1.35
	spare                              = 1.5
	// While nobody is lost, a queue of harmlessDelay in the backend is left there, and later
	// one of a tenth of that. Holding requests costs CPU, and a tight limit throughput.
	harmlessDelay = 0.1
	// minRound spans the bursts in which sockets deliver replies.
	minRound = 0.025
)

// A limit bounds the places of classes that wait in one queue of the backend.
//
// Throughput is measured as work done a second, where a request's work is its latency
// with no queue. By Little's law that is the number of places that the backend keeps
// busy, whatever the mix of cheap and dear requests.
type limit struct {
	classes []*class
	phase   phase
	size    float64
	round   round
	// until is when the phase ends, or the next probe begins.
	until float64
	trial

	// throughput is what the backend does when it is full, and slowdown how many times
	// longer than usual it takes with no queue.
	throughput, slowdown, gain float64
	// doubt says that the slowdown is not settled, and rise is how it changed in the last probe.
	// peak is the highest throughput since that probe.
	doubt      bool
	rise, peak float64
	// work is that of the requests that make up most of the throughput.
	work float64

	// latency is that of recent replies, and delay how late they were.
	latency, delay, lastDelay float64
	lastClass                 *class
	// unanswered counts the callers who left in flight since the last reply, after
	// they had waited for patience.
	unanswered int
	patience   float64
	// slowReplies counts those since quickAt, which all took most of their callers' patience.
	slowReplies int
	quickAt     float64
	// When a request was last sent, answered, kept waiting, and lost in the queue.
	sentAt, answeredAt, neededAt, lostAt float64
}

// addLimit puts l in force, from the places that its classes hold now. The caller
// then gives it a throughput and a phase.
func (g *Gate) addLimit(l *limit, gain, latency float64) {
	l.slowdown, l.doubt, l.gain, l.latency = 1, true, gain, latency
	l.from, l.fewest = l.places(), l.places()
	l.quickAt, l.neededAt, l.answeredAt = g.now, g.now, g.now
	g.limits = append(g.limits, l)
}

type phase uint8

const (
	observing phase = iota // the mode is Observe
	cutting                // a trial sends nothing until few places are left
	timing                 // and then times what it sends
	steady                 // the size follows throughput
	probing                // it is lowered for a moment, to measure the slowdown
	draining               // nothing is answered, so next to nothing is sent
)

// A round is the requests that ended since a phase began or was last judged.
type round struct {
	from float64
	// done were answered, which took work. lost were abandoned in flight.
	done, work, flight, lost float64
	// Of those that were also sent in the round, replies took latency in all.
	replies, latency float64
	full             bool // requests had to wait
}

func (r *round) throughput(now float64) float64 { return r.work / max(now-r.from, minRound/4) }

// places counts in part those of a class that is far cheaper than the rest. Or else
// they would use up the limit while they wait behind the dear ones.
func (l *limit) places() (n float64) {
	for _, c := range l.classes {
		n += float64(c.places()) * min(1, 8*c.cost()/l.work)
	}
	return n
}

func (l *limit) waiting() bool {
	return slices.ContainsFunc(l.classes, func(c *class) bool { return c.waiting > 0 })
}

func (l *limit) underSize() bool { return l.places()+0.5 < l.size }

// hasRoom lets a request go now and then even when nothing is answered. Every place
// may be held by one that is parked or lost, and only a reply can show that.
func (l *limit) hasRoom(now float64) bool {
	silence, gap := now-l.answeredAt, now-l.sentAt
	switch {
	case l.phase == draining:
		return gap >= min(silence/4, l.patience/3)
	case l.underSize():
		return true
	case l.proven() && l.unanswered == 0 && silence > 3*l.stretch()*l.work:
		return gap > min(4*l.work/l.throughput, silence/2)
	}
	stuck := silence > 2*l.latency || !slices.ContainsFunc(l.classes, func(c *class) bool { return c.inFlight > 0 })
	return stuck && gap >= min(silence/2, max(l.latency, 0.25))
}

func (l *limit) enter(p phase, size, now float64) {
	l.phase, l.size, l.round = p, max(size, 1), round{from: now}
}

// busy is the places that keep the backend busy with no queue.
func (l *limit) busy() float64 { return l.throughput * l.slowdown }

// stretch is how many times its work a request should take at a steady size.
func (l *limit) stretch() float64 { return l.gain * l.slowdown }

func (l *limit) settle(now float64) {
	for _, c := range l.classes {
		if c.known() && c.wait > 2*c.work.mean { // the backend's queue may take a third of their patience
			l.gain = max(min(l.gain, c.wait/3/(l.slowdown*c.work.mean)), tightGain)
		}
	}
	delay := harmlessDelay
	if l.gain < generousGain {
		delay /= 10
	}
	l.enter(steady, max(l.gain*l.busy()+spare, delay*l.throughput/l.work), now)
}

// adapt follows the reply to a request that was sent at the given time.
func (g *Gate) adapt(l *limit, c *class, sent float64) {
	r, work := &l.round, c.work.mean
	l.answeredAt, l.unanswered, l.latency = g.now, 0, blend(l.latency, g.now-sent, 1.0/8)
	l.work = blend(l.work, work, min(work/l.work/memory, 1))
	r.done, r.work, r.full = r.done+1, r.work+work, r.full || l.waiting()
	r.flight += g.now - sent
	if sent >= r.from {
		r.replies, r.latency = r.replies+1, r.latency+g.now-sent
	}
	if l.slowReplies++; !c.known() || g.now-sent < 0.6*c.wait {
		l.slowReplies, l.quickAt = 0, g.now
	}
	if l.slowReplies > lateRun && g.now-l.quickAt > 2*c.wait && l.places() < l.from/4 {
		l.provenAt = 0
		g.lift(l) // it is that slow with no queue, so a wait only takes its callers' last chance
		return
	}
	switch l.phase {
	case cutting:
		g.cut(l)
	case timing:
		g.judgeTrial(l)
	case draining:
		g.endDrain(l)
	case probing:
		if l.places() > l.size+0.5 {
			l.round = round{from: g.now} // the queue is not gone yet
		}
	case steady:
		if r.work/l.work+r.lost >= max(warmUp, l.size) && g.now-r.from > max(l.latency, minRound) {
			l.follow(g.now)
		}
	}
}

// follow judges a round at a steady size.
func (l *limit) follow(now float64) {
	r := &l.round
	if !r.full {
		l.enter(steady, l.size, now)
		return
	}
	if r.lost > r.done/2 {
		l.throughput = min(l.throughput, max(r.throughput(now), 0.6*l.throughput))
	}
	if r.lost > r.done/20 {
		l.gain = max(0.8*l.gain, tightGain)
	} else if l.lostAt != 0 {
		l.gain = min(1.01*l.gain, usualGain)
	}
	throughput, chance := r.throughput(now), 1/math.Sqrt(r.work/l.work+1)
	stretch := max(l.size/max(throughput, 1e-3), r.flight/r.work)
	if stretch < 1.25*l.slowdown || throughput > l.throughput*(1+3*chance) {
		// Next to nothing was queued, so there may be more room.
		l.throughput = max(l.throughput, throughput/(1+chance/2))
		l.slowdown = min(l.slowdown, (1+chance)*stretch)
	}
	l.throughput = blend(l.throughput, throughput, min(r.work/(r.work+4*memory*l.work), 0.25))
	// A backend that has become slower looks like one that has lost workers.
	if l.peak = max(l.peak, l.throughput); l.throughput < 0.7*l.peak && !l.doubt {
		l.doubt, l.until = true, 0
	}
	l.settle(now)
}

// review applies the deadline of each phase.
func (g *Gate) review(l *limit) {
	for _, c := range l.classes {
		c.freeOvertaken()
	}
	if l.phase == observing && l.places() > 2*l.size && g.now-l.sentAt < 1 {
		l.neededAt = g.now
	}
	switch {
	case !l.waiting() && g.now-max(l.neededAt, l.lostAt) > min(max(1, 5*l.latency), 5):
		g.lift(l)
	case l.phase == observing:
	case l.phase != draining && l.unanswered >= lateRun && g.now-l.answeredAt > 0.6*max(l.patience, l.latency):
		g.drain(l)
	case g.now < l.until:
	case l.phase == steady:
		g.awaitProbe(l)
	case l.phase != probing:
		g.lift(l) // the trial or the drain has had its time
	case l.round.replies >= lateRun || g.now > l.until+3*min(l.latency, l.stretch()*l.work):
		l.endProbe(g.now)
	}
}

// lift ends a limit. Each trial in vain doubles the time until the next.
func (g *Gate) lift(l *limit) {
	g.limits = slices.DeleteFunc(g.limits, func(other *limit) bool { return other == l })
	for _, c := range l.classes {
		if c.trials++; l.proven() || g.now-c.retryAt > 2*forgetAfter {
			c.trials = 0
		}
		c.retryAt = g.now + min(max(c.level, minDelay)*math.Exp2(float64(c.trials)+1.5), forgetAfter)
		c.risingFrom, c.risingAt = max(c.level, c.risingFrom), g.now
		c.leaveLimit()
	}
}
