package multiplex

import (
	"os"
	"time"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
)

// One timer serves a connection and its streams. As in package socket, it is only ever
// moved to an earlier time, so setting a deadline mostly costs a comparison.
type timers struct {
	timer   *time.Timer
	timerAt mono.Time // zero when the timer is not running

	idleSince, heardAt mono.Time
	// These are deadlines, and zero when they do not apply.
	headBy, answerBy, drainAt, closeAt mono.Time
	linger                             time.Duration
}

var errSlowBlock = &http2.Error{Code: http2.EnhanceYourCalm, Reason: "a field block arrives too slowly"}

// wakeBy makes sure that the timer fires no later than t, unless that is zero.
func (c *Conn) wakeBy(t mono.Time) {
	if t == 0 || (c.timerAt != 0 && c.timerAt <= t) || c.broken {
		return
	}
	c.timerAt = t
	if wait := t.Sub(mono.Now()); c.timer == nil {
		c.timer = time.AfterFunc(wait, c.fire)
	} else {
		c.timer.Reset(wait)
	}
}

func (c *Conn) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *Conn) fire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timerAt = 0
	c.checkTimers(mono.Now())
}

// due reports whether a deadline has passed. If it has not, the timer is set for it.
func (c *Conn) due(deadline, now mono.Time) bool {
	if deadline > now {
		c.wakeBy(deadline)
	}
	return deadline != 0 && deadline <= now
}

func (c *Conn) checkTimers(now mono.Time) {
	if c.phase == closing {
		if c.due(c.closeAt, now) || (c.shut && c.due(c.heardAt.After(lingerSilence), now)) {
			c.abort(c.err)
		}
		return
	}
	for _, s := range c.streams {
		s.checkLimit(&s.reads, now)
		s.checkLimit(&s.writes, now)
	}
	if c.due(c.drainAt, now) {
		c.drain()
	}
	if c.inUse == 0 && c.due(c.idleSince.After(c.timeouts.Idle), now) {
		c.goAway()
	}
	switch {
	case c.phase == closing:
	case !c.due(c.headBy, now):
		c.checkPeer(now)
	case c.hasSettings:
		c.refuse(errSlowBlock)
	default:
		c.abort(os.ErrDeadlineExceeded)
	}
}

// checkPeer pings a silent peer, and gives up on one that does not answer.
func (c *Conn) checkPeer(now mono.Time) {
	switch {
	case c.answerBy == 0:
		if !c.due(c.heardAt.After(c.timeouts.PingAfter), now) {
			return
		}
		c.out = http2.AppendPing(c.reserve(0), 0, [8]byte{})
		c.flushSoon()
	case !c.due(c.answerBy, now):
		return
	// Behind a full socket the ping may not have left, and the limit on writes applies.
	case !c.flushing:
		c.abort(errNoAnswer)
		return
	}
	c.answerBy = now.After(c.timeouts.Answer)
	c.wakeBy(c.answerBy)
}

// A limit bounds a stream's waits in one direction.
type limit struct {
	deadline mono.Time
	stall    time.Duration
	stallAt  mono.Time // zero between waits
	expired  bool
	// sent is what the connection had sent when the wait began.
	sent uint64
}

// LimitReads makes reads fail with os.ErrDeadlineExceeded after the deadline, or when
// one has waited for stall. Zero turns either off.
func (s *Stream) LimitReads(deadline mono.Time, stall time.Duration) {
	s.setLimit(&s.reads, deadline, stall)
}

// LimitWrites is LimitReads for writes.
func (s *Stream) LimitWrites(deadline mono.Time, stall time.Duration) {
	s.setLimit(&s.writes, deadline, stall)
}

func (s *Stream) setLimit(l *limit, deadline mono.Time, stall time.Duration) {
	s.conn.mu.Lock()
	l.deadline, l.stall, l.expired = deadline, stall, false
	s.conn.wakeBy(deadline)
	s.conn.mu.Unlock()
}

// InterruptReads fails reads as a deadline would, until a new limit is set.
func (s *Stream) InterruptReads() { s.interrupt(&s.reads) }

// InterruptWrites is InterruptReads for writes that have to wait.
func (s *Stream) InterruptWrites() { s.interrupt(&s.writes) }

func (s *Stream) interrupt(l *limit) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	l.expired = true
	s.notify()
}

// wait waits for the stream to change. Progress must be followed by zeroing l.stallAt.
func (s *Stream) wait(l *limit) error {
	if l.expired {
		return os.ErrDeadlineExceeded
	}
	if l.stall > 0 && l.stallAt == 0 {
		l.stallAt, l.sent = mono.Now().After(l.stall), s.conn.sent
		s.conn.wakeBy(l.stallAt)
	}
	s.changed.Wait()
	return nil
}

func (s *Stream) checkLimit(l *limit, now mono.Time) {
	c := s.conn
	// A stream that waits for its turn on a connection that moves has not stalled.
	if l == &s.writes && s.queued && l.stallAt != 0 && l.stallAt <= now && c.sent-l.sent >= leastProgress {
		l.stallAt, l.sent = now.After(l.stall), c.sent
	}
	if !l.expired && c.due(mono.Earliest(l.deadline, l.stallAt), now) {
		l.expired = true
		s.notify()
	}
}
