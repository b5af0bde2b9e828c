package http3

import (
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
)

// A phase is how far a connection has come on its way to a graceful end.
type phase uint8

const (
	open     phase = iota
	warned         // the client is to send no more requests, but those on their way are served
	draining       // the client knows the last request that is served
	closed
)

const (
	requestIDStep = 4
	lastRequestID = quicvarint.Max + 1 - requestIDStep

	// crossing, with two round trips, is how long requests may cross a GOAWAY.
	crossing = 200 * time.Millisecond
	// sendDelay, with a round trip, lets a GOAWAY arrive ahead of the close.
	sendDelay = 10 * time.Millisecond

	// Closing a QUIC connection discards what the client has not read, and quic-go does
	// not tell what has arrived. So a response is given time by its size, at 50 kB/s.
	leastDelivery   = 250 * time.Millisecond
	deliveryPerByte = 20 * time.Microsecond
	longestDelivery = 10 * time.Second
)

func (c *Conn) roundTrip() time.Duration { return c.quic.ConnectionStats().SmoothedRTT }

func (c *Conn) deliveryTime(size int64) time.Duration {
	return min(leastDelivery+3*c.roundTrip()+time.Duration(size)*deliveryPerByte, longestDelivery)
}

// GoAway has the connection end after the requests that the client has sent.
func (c *Conn) GoAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == open {
		c.warn(mono.Now())
	}
}

// CloseIfIdle reports whether it has begun to close a connection that has no request.
func (c *Conn) CloseIfIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := mono.Now()
	idle := c.control != nil && c.active == 0 && c.phase < draining && now >= c.delivered
	if idle {
		c.drain(now)
	}
	return idle
}

// advance is the timer's function.
func (c *Conn) advance() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := mono.Now(); {
	case c.phaseEnds == 0 || now < c.phaseEnds:
	case c.phase == warned:
		c.drain(now)
	case c.active > 0: // fallIdle sets the timer again
	case c.phase == open:
		c.warn(now)
	default:
		c.closeWith(noError, "")
	}
}

// The caller of the methods below holds c.mu.

func (c *Conn) endPhaseAt(t mono.Time) {
	c.phaseEnds = t
	if t != 0 {
		c.timer.Reset(t.Sub(mono.Now()))
	}
}

func (c *Conn) warn(now mono.Time) {
	c.phase = warned
	if c.control != nil { // otherwise greet comes back here
		c.sendGoAway(lastRequestID)
		c.endPhaseAt(now.After(crossing + 2*c.roundTrip()))
	}
}

func (c *Conn) drain(now mono.Time) {
	c.phase, c.delivered = draining, max(c.delivered, now.After(sendDelay+c.roundTrip()))
	c.sendGoAway(c.nextID)
	if c.active == 0 {
		c.fallIdle(now)
	}
}

func (c *Conn) fallIdle(now mono.Time) {
	if c.phase == draining {
		c.server.SetState(multiplex.Closing, now)
		c.endPhaseAt(c.delivered)
		return
	}
	c.server.SetState(multiplex.Idle, now)
	if c.phase == open {
		c.endPhaseAt(now.After(c.timeouts.Idle))
	}
}

func (c *Conn) sendGoAway(firstUnserved quic.StreamID) {
	// A client that grants no room for this learns of the end when it comes.
	_ = c.control.TryWriteAll(appendFrame(nil, goAwayFrame, quicvarint.Append(nil, uint64(firstUnserved))))
}
