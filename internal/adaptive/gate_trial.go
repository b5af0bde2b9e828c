package adaptive

// A trial finds out whether a backend with late classes is full, or only slow. It stops
// sending until a quarter of the places are left. A full backend then answers sooner.
type trial struct {
	provenAt float64
	// surge says that traffic had risen, and wasCalm that there was calm to compare it with.
	// deserted says that callers were giving up.
	surge, wasCalm, deserted bool
	// demand is the throughput that the classes needed when they were calm.
	demand float64
	// from is the places at the start, and fewest the least since.
	from, fewest float64
	// fullLatency is how long the backend takes for as many as from. Zero means not yet known.
	fullLatency, firstFlight float64
}

func (t *trial) proven() bool { return t.provenAt != 0 }

// certain needs no trial: a backend with room is not made late by more traffic.
func (t *trial) certain() bool { return t.surge && t.wasCalm }

// inDoubt reports whether a trial is still to show that the backend is full.
func (l *limit) inDoubt() bool { return !l.proven() && !l.certain() && l.phase != draining }

func (g *Gate) startTrial(l *limit) {
	classes, first := l.classes, l.classes[0]
	l.classes = nil
	for _, c := range classes {
		l.join(c)
	}
	g.addLimit(l, generousGain, max(first.level, first.flight))
	l.firstFlight, l.delay = first.flight, first.level-first.usual.mean
	l.throughput, l.until = l.demand, g.now+5*l.latency
	if first.unanswered > 0 && first.late > 0 {
		l.answeredAt = max(first.lateAt, first.work.addedAt)
	}
	l.enter(cutting, l.from/4, g.now)
	if g.settings.Mode == Observe {
		l.phase = observing
	}
	g.noteSuspected(l)
}

// cut measures throughput while the places fall.
func (g *Gate) cut(l *limit) {
	length, places := g.now-l.round.from, l.places()
	if l.fullLatency == 0 && places < l.fewest {
		l.fewest, l.until = places, g.now+3*l.latency+minRound
	}
	if l.fullLatency == 0 && places > l.from/2 || length < minRound/2 {
		return
	}
	l.throughput = l.round.throughput(g.now)
	switch keepsUp := l.throughput > 0.9*l.demand && l.throughput < 1.15*l.demand; {
	case l.certain():
		l.throughput = max(l.throughput, l.demand)
		g.prove(l)
		return
	case l.fullLatency > 0:
	case keepsUp && !l.surge && !l.deserted:
		g.lift(l)
		return
	default:
		l.fullLatency = min(2*length, 1.5*l.latency)
		l.until = g.now + 1.5*l.fullLatency + minRound
	}
	if l.underSize() {
		l.enter(timing, l.size, g.now)
		l.until = g.now + 0.7*l.fullLatency + minRound
	}
}

// judgeTrial looks for a fall in latency. Early on, each of its two estimates can only be too low.
func (g *Gate) judgeTrial(l *limit) {
	r := &l.round
	if r.replies < 4 || max(r.latency/r.replies, l.size*(g.now-r.from)/r.done) >= 0.6*l.fullLatency {
		return
	}
	throughput := r.throughput(g.now)
	if l.slowdown = max(l.size/throughput, 0.5); l.surge {
		l.slowdown = min(l.slowdown, 1)
	}
	l.throughput = max(l.throughput, throughput/1.25)
	g.prove(l)
}

func (g *Gate) prove(l *limit) {
	l.provenAt, l.neededAt, l.until = g.now, g.now, 0
	l.settle(g.now)
	g.tell(Engaged, g.episode.Reason)
}

// heldTooLong returns a poll, or a request that has waited for a trial as long as a reply takes.
func (g *Gate) heldTooLong() *Waiter {
	if g.capped() {
		return nil
	}
	for _, lane := range g.queue.lanes {
		c, l, w := lane.class, lane.class.limit, lane.oldest()
		doubtful := l != nil && l.inDoubt() && c.overtaken >= c.sentBefore
		if c.outlasted(g.now, w) || doubtful && g.now-w.since > max(c.level, c.flight)+minRound {
			return w
		}
	}
	return nil
}

// drain waits for the backend to get through the work of callers who have left.
func (g *Gate) drain(l *limit) {
	l.phase, l.sentAt, l.until = draining, 0, g.now+20*l.patience
	g.tell(Engaged, CallersGaveUp)
}

// endDrain starts again from the throughput that the backend is known to bear.
func (g *Gate) endDrain(l *limit) {
	if !l.proven() && !l.surge && l.fullLatency == 0 && l.classes[0].trials == 0 && l.classes[0].level > 2*l.firstFlight {
		g.lift(l) // it had only paused, and can take what it took before
		return
	}
	if l.proven() && l.slowdown < 1.5 {
		l.throughput /= 2
	}
	l.slowdown = min(l.slowdown, max(l.slowdown/2, 1))
	l.throughput, l.latency = max(l.throughput, 1/l.slowdown), l.stretch()*l.work
	g.prove(l)
}
