package adaptive

import "time"

const (
	// MaxQueued bounds the queue. It is above the connections of any load test,
	// since requests beyond it are refused whatever the evidence.
	MaxQueued = 1 << 16
	// LongestWait bounds the wait in a backlog that keeps growing. Callers behind a
	// balancer may have left without the gateway being told.
	LongestWait = 10 * time.Second

	// Patience is known after so many votes, each from a caller who gave up.
	votesNeeded = 4
	// A waiter that so many later ones have passed is unlikely to get a turn.
	passedBy = 12
	// One in witnessEvery of those who would be refused waits on, to show whether
	// callers still give up.
	witnessEvery = 100
)

// patience is how long the callers of a class wait for a reply.
type patience struct {
	wait  float64
	votes int
	// leftTogether counts the callers who left within a moment of leftAt.
	leftTogether int
	leftAt       float64
	// Until sureAt, callers who stay for longer have time to outvote the others.
	sureAt float64
}

func (p *patience) known() bool { return p.votes >= votesNeeded }

// noteGaveUp reports whether a whole client has stopped, which says nothing of its patience.
func (c *class) noteGaveUp(now, waited float64) (stopped bool) {
	if now-c.leftAt > minRound {
		c.leftAt, c.leftTogether = now, 0
	}
	if c.leftTogether++; c.leftTogether > max(minPlaces, c.inFlight+c.waiting) {
		c.votes = 0
		return true
	}
	if c.isLate(waited) && (!c.known() || waited >= c.wait/2) { // others changed their minds
		if !c.known() {
			c.sureAt = now + max(waited/16, 2*minRound)
		}
		c.votes = min(c.votes+1, 3*votesNeeded)
		c.wait = blend(c.wait, waited, 1/float64(c.votes))
	}
	return false
}

// noteServed counts a caller who stayed for longer against the votes.
func (p *patience) noteServed(waited float64) {
	if waited > 1.02*p.wait {
		p.votes = max(p.votes-2, 0)
	}
}

// lastChance is the longest wait after which a reply would come within the given time.
func (l *lane) lastChance(within float64) float64 {
	// Work is wasted on replies that come too late, so the margin grows as the overload lasts.
	lasting := float64(l.lost) / float64(l.waiters.Len()+1)
	margin := l.class.flight * (1.25 + 8*lasting*lasting)
	return within - min(max(margin, within/20), within/2)
}

// losses is what a lane knows of the requests that got no turn.
type losses struct {
	// lost counts them since the lane was last calm, and lostAt is when the last was.
	lost   int
	lostAt float64
	reason Reason // for the last refusal
	// lasting says that more were lost than wait, so this is no surge that passes.
	lasting      bool
	witness      *Waiter
	sinceWitness int

	// growth counts the looks at the backlog that found a new peak, less those that did not.
	growth, peak int
	lookedAt     float64
}

func (l *lane) growing() bool { return l.growth >= 2 }

// overdue returns a waiter that must be refused, and why.
func (g *Gate) overdue() (*Waiter, Reason) {
	var fullest *lane
	for _, l := range g.queue.lanes {
		for e := l.waiters.Front(); e != nil; e = e.Next() {
			w := e.Value.(*Waiter)
			if w == l.witness {
				continue
			}
			reason := g.refusal(w)
			if reason == 0 {
				break
			}
			if reason != CallersGaveUp || l.witness != nil || l.sinceWitness < witnessEvery || !l.lasting {
				return w, reason
			}
			l.witness, l.sinceWitness = w, 0
		}
		if fullest == nil || l.priority < fullest.priority || l.priority == fullest.priority && l.waiters.Len() > fullest.waiters.Len() {
			fullest = l
		}
	}
	if g.queue.len > MaxQueued {
		return fullest.oldest(), QueueFull
	}
	return nil, 0
}

// refusal is the only place that gives up on a request that has room to wait.
func (g *Gate) refusal(w *Waiter) Reason {
	l, waited := w.lane(), g.now-w.since
	c, maxWait := l.class, g.settings.MaxWait.Seconds()
	switch {
	case waited < maxWait:
		return 0
	case g.capped() && (maxWait > 0 || waited >= l.waitAtCap()):
		return AtMaxLimit
	case c.limit == nil, maxWait == 0 && c.hasPolls(g.now): // who is no poll leaves by itself
		return 0
	case c.known() && g.now > c.sureAt && (maxWait > 0 || waited > l.lastChance(c.wait)):
		return CallersGaveUp
	case w.Deadline != 0 && waited > l.lastChance(seconds(w.Deadline)-w.since):
		return DeadlineNear
	case l.growing() && (maxWait > 0 || waited > LongestWait.Seconds()):
		return BacklogGrew
	case l.lasting && g.queue.turns-w.turns > passedBy && waited > max(c.flight, c.limit.work*c.limit.slowdown) && max(w.flow.waiters.Len(), len(l.flows)) > passedBy/3:
		return l.reason
	}
	return 0
}

// capped reports whether there are more requests than MaxLimit has room for.
func (g *Gate) capped() bool {
	s := &g.settings
	return s.Mode == Enforce && s.MaxLimit > 0 && g.inFlight+g.queue.len > s.MaxLimit
}

// waitAtCap is long enough to keep the backend busy through a lull in arrivals.
func (l *lane) waitAtCap() float64 {
	wait := max(l.class.flight, l.class.cost(), 0.005)
	if l.priority == High {
		return max(4*wait, 1)
	}
	return wait
}

// giveTurn takes out of the queue a request that is admitted. It is the last chance to see
// that a lane has caught up, since reviewLane sees only lanes with waiters.
func (g *Gate) giveTurn(w *Waiter) {
	l := w.lane()
	if c := l.class; c.limit != nil && c.waiting == 1 && 4*c.cost() < c.limit.work {
		l.lost /= 2 // only dear requests are in excess
	}
	g.queue.remove(w)
}

// drop takes out of the queue a request that got no turn.
func (g *Gate) drop(w *Waiter) {
	l := w.lane()
	g.queue.remove(w)
	l.lost++
	l.sinceWitness++
	l.lostAt = g.now
	if limit := l.class.limit; limit != nil {
		limit.lostAt = g.now
	}
}

// reviewLane chooses its order. Oldest first loses the fewest to a surge that passes.
// Once more were lost than wait, it is lasting, and the newest are the ones worth serving.
func (g *Gate) reviewLane(l *lane) {
	c := l.class
	draining := c.limit != nil && c.limit.phase == draining
	if draining || g.now-l.lostAt > max(1, 10*c.flight) {
		l.lost = 0
	}
	if w := l.witness; w != nil && (!w.Queued() || w.lane() != l) {
		l.witness = nil
	} else if w != nil && g.now-w.since > 1.5*c.wait {
		l.witness, c.votes = nil, max(c.votes-votesNeeded, 0)
	}
	if g.now-l.lookedAt >= 0.5 {
		backlog := c.inFlight + c.waiting + l.lost
		if g.now-l.lookedAt > 2 {
			l.growth, l.peak = 0, backlog
		}
		if backlog > l.peak {
			l.growth = min(l.growth+1, 3)
		} else {
			l.growth = max(l.growth-1, 0)
		}
		l.peak, l.lookedAt = max(l.peak, backlog), g.now
	}
	losing := l.lost > max(l.waiters.Len(), passedBy)
	l.lasting = losing && (c.known() || l.reason == DeadlineNear)
	c.byTurns = c.byTurns || draining || losing || l.lost > 0 && c.strays > 1
	// A trial learns only from replies, so it sends the requests whose callers will stay longest.
	onTrial := c.limit != nil && c.limit.inDoubt()
	l.setNewestFirst(draining || onTrial || g.capped() || l.lasting || l.lost > 0 && (l.reason == BacklogGrew || c.hasPolls(g.now)))
}
