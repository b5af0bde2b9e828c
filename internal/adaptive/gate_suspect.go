package adaptive

import (
	"math"
	"slices"
)

const (
	// minDelay is the shortest queue in a backend that is worth a limit, and minPlaces
	// the fewest requests in it.
	minDelay  = 0.04
	minPlaces = 12
	// The latency of a late class is rising once it has grown by riseFactor, and by
	// minSlope a second. A backend that paused or became slower is late, but no later with time.
	riseFactor = 1.5
	minSlope   = 0.15
	// A class leaves its limit once its replies that do not fit outweigh the rest by strayRun.
	strayRun = 6
	// Once nearlyAll callers give up, a few lucky replies do not show that all is well.
	nearlyAll = 0.85
)

// judge decides, after a sample, which limit c belongs under, if any.
func (g *Gate) judge(c *class) {
	crowded := c.crowded()
	if c.limit != nil || c.late == 0 && !crowded && (len(g.limits) == 0 || c.calm.seconds > 3) {
		return
	}
	if g.settings.Mode == Off || g.now-c.usedAt > 1 {
		return
	}
	rising := c.delay() > minDelay && c.rising(g.now)
	for _, l := range g.limits {
		// A steady limit keeps the queue short, and chance alone can look like that for a moment.
		lasting := l.phase != steady || rising || c.late >= 2*lateRun && g.now-c.lateAt > max(4*c.level, 0.2)
		if (c.late == 0 || c.late >= lateRun && lasting || l.phase == draining) && c.sharesQueue(l.classes[0], l.delay) {
			l.join(c)
			c.byTurns = l.proven() && g.now-l.provenAt > 4*c.level // it was doing well unheld
			l.weigh(g.now)
			return
		}
	}
	deserted := c.unanswered > 0.45 && (c.usual.n > 0 || g.answeredAt == 0)
	if (rising || g.now >= c.retryAt && (crowded || deserted)) && g.now > g.suspectedAt+minRound/5 {
		g.suspectedAt = g.now
		g.suspect(c, rising && c.lag < c.flight/4) // a queue answers in order
	}
}

// checkSilence takes the age of the oldest unanswered request for a late sample, if
// traffic has surged. Processors that are shared among a flood finish nothing for long.
func (g *Gate) checkSilence(c *class) {
	n := float64(c.nextNumber() - c.overtaken)
	if sent := c.place(c.overtaken); n >= 2*minPlaces && sent != nil {
		age, rate := g.now-math.Abs(*sent), c.calmRate()
		if age > minDelay && c.isLate(age/2) && rate > 0 && n > 2*rate*age+minPlaces {
			c.noteLate(g.now, age)
			g.judge(c)
		}
	}
}

// delay is how much longer than usual its requests take.
func (c *class) delay() float64 { return max(c.level-c.usual.mean, c.flight-c.work.mean) }

// crowded reports whether replies are slow on average, though the quickest are hardly late.
// That is how requests fare that share processors, and do not queue for them. Long polls can
// raise the average too, so a high one counts only once callers give up.
func (c *class) crowded() bool {
	return c.flight > max(2.2*c.work.mean, c.work.mean+minDelay) && (c.flight < minParked || c.known()) &&
		min(c.recent, c.level) > 1.25*c.usual.mean && c.calmRate()*c.work.mean > 0.5
}

func (c *class) rising(now float64) bool {
	if c.late <= lateRun || c.usual.n == 0 || c.level < riseFactor*c.risingFrom+4*c.noise {
		return false
	}
	const unbearable = 2 // seconds, however slowly they were reached
	if c.level-c.risingFrom < minSlope*(now-c.risingAt) && c.level < unbearable {
		c.risingFrom, c.risingAt = c.level, now
	}
	return c.level > c.risingFrom
}

// sharesQueue reports whether c is late by about as much as the queue that delays other.
func (c *class) sharesQueue(other *class, delay float64) bool {
	newer := c.createdAt > other.calm.sent-other.level-1
	switch {
	case other.usual.n == 0:
		return false
	case c.usual.n == 0: // it may just be slow, unless it came with the queue
		return newer && c.late > 0
	case c.late == 0: // it has learned the queue as its usual latency
		return newer && c.usual.n > warmUp && c.inOrder() && c.lag < c.flight/3 && c.level > delay/2 && c.level < 2*(delay+other.usual.mean)
	}
	excess := c.level - c.usual.mean
	return (c.late > 1 || delay > c.work.mean) && excess > max(delay/3, c.work.mean/2) && excess < 3*delay
}

// suspect starts a trial if the backend seems to have a queue, with c in it.
func (g *Gate) suspect(c *class, rising bool) {
	l := &limit{classes: []*class{c}, work: c.cost()}
	for other := range g.classes.all {
		if other != c && other.limit == nil && other.sharesQueue(c, c.level-c.usual.mean) {
			l.classes, l.work = append(l.classes, other), max(l.work, other.cost())
		}
	}
	l.weigh(g.now)
	harmful := l.deserted || (l.surge || rising) && c.delay() > harmlessDelay
	if harmful && l.places() >= max(minPlaces, float64(4*g.settings.MinLimit)) {
		g.startTrial(l)
	}
}

// weigh gathers the evidence that makes overload likelier than mere slowness.
func (l *limit) weigh(now float64) {
	var sent, expected, variance, unanswered, places float64
	l.wasCalm = true
	for _, c := range l.classes {
		unanswered, places = unanswered+c.unanswered*float64(c.places()), places+float64(c.places())
		rate := c.calmRate()
		l.wasCalm = l.wasCalm && (rate > 0 || c.places() < lateRun)
		if isNew := now-c.createdAt < 1+6*c.level; rate > 0 || isNew {
			usual := rate * (now - c.calm.sent)
			sent += c.cost() * (float64(c.nextNumber()-c.calm.number) + float64(c.waiting))
			expected, variance = expected+c.cost()*usual, variance+c.cost()*c.cost()*(usual+0.3)
		}
	}
	l.surge = l.surge || sent > 1.2*expected+3.5*math.Sqrt(variance) // arrivals are about Poisson
	l.deserted = l.deserted || unanswered > places/3
}

func (l *limit) join(c *class) {
	l.classes = append(l.classes, c)
	c.limit, c.strays, c.sentBefore = l, 0, c.nextNumber()
	if !l.proven() {
		l.from, l.fewest = l.from+float64(c.places()), l.fewest+float64(c.places())
		l.demand, l.work = l.demand+c.calmRate()*c.work.mean, max(l.work, c.cost())
	} else if c.flight > 0 {
		l.throughput += min(float64(c.places())*c.work.mean/max(c.flight, c.level), max(2*c.calmRate()*c.work.mean, l.throughput))
		l.size = l.gain*l.busy() + spare
	}
}

// checkMember lets a class go whose replies keep coming sooner than the queue would allow.
// Each is compared with the reply before it, if that was of another class.
func (g *Gate) checkMember(c *class, flight float64) {
	l, work := c.limit, c.cost()
	delay := flight - min(l.slowdown, 1)*work
	if expected := min(l.delay, l.lastDelay); l.lastClass != c && l.phase != probing && expected > work/3 {
		early := (expected/3 - delay) / (work + expected/3)
		c.strays = max(c.strays+min(max(early, -1), 1)*min(expected/work, 1), 0)
	}
	l.delay, l.lastClass, l.lastDelay = blend(l.delay, delay, 1.0/8), c, delay
	if c.strays < strayRun || len(l.classes) == 1 {
		return
	}
	l.classes = slices.DeleteFunc(l.classes, func(member *class) bool { return member == c })
	if c.waiting <= minPlaces {
		c.late, c.unanswered = 0, 0
		c.leaveLimit()
		return
	}
	// Its backlog, let go at once, could overload its own pool.
	own := &limit{classes: []*class{c}, work: work}
	g.addLimit(own, usualGain, c.flight)
	own.throughput = max(float64(c.places())*work/max(c.flight, work), c.calmRate()*work, 1)
	own.provenAt, own.sentAt = g.now, g.now
	own.settle(g.now)
	c.limit, c.strays = own, 0
}

func (c *class) leaveLimit() {
	c.limit, c.votes, c.byTurns = nil, 0, false
	for _, lane := range c.lanes {
		if lane != nil {
			lane.lost = 0
			lane.setNewestFirst(false)
		}
	}
}
