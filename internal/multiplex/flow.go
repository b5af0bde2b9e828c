package multiplex

import (
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
)

// Only streams' windows hold a sender back. The connection's window is given back as
// bytes arrive, so streams that stall cannot use it up and block the others.
//
// A stream's window is what it can cost in memory. So it starts small, and grows only
// while its bytes are used as fast as the round trip lets them come.

const (
	connectionWindow = 1 << 30

	// fillRate, in bytes a second, sets how far windows may grow: to what that rate
	// has in flight for two round trips, within the bounds below.
	fillRate                = 125 << 20
	leastGrowth, mostGrowth = 1 << 20, 16 << 20
	// Below quickGrowth a window grows fourfold, and then twofold.
	quickGrowth = 256 << 10
	// leastRoundTrip allows for the time that both ends take to react.
	leastRoundTrip = time.Millisecond
)

// flow is a connection's flow control.
type flow struct {
	sendWindow int
	// peerWindow and firstWindow are what a new stream may send and receive.
	peerWindow, firstWindow int
	// received has yet to be given back to the peer.
	received int
	// overdraft is what a client may send beyond its windows. Until it has read the
	// settings it assumes larger ones, and can send no more than this in all.
	overdraft int
	// growth is what a server has added to its streams' windows. They share one bound.
	growth int

	settingsSentAt mono.Time
	roundTrip      time.Duration // zero until the settings are acknowledged
}

func newFlow(firstWindow int) flow {
	return flow{sendWindow: http2.DefaultWindow, peerWindow: http2.DefaultWindow, firstWindow: firstWindow, overdraft: http2.DefaultWindow}
}

var (
	errNoIncrement = &http2.Error{Code: http2.ProtocolError, Reason: "a window update adds nothing"}
	errHugeWindow  = &http2.Error{Code: http2.FlowControlError, Reason: "a window grows too large"}
	errOverrun     = &http2.Error{Code: http2.FlowControlError, Reason: "a body is sent beyond its window"}
)

func (c *Conn) noteRoundTrip() {
	if c.roundTrip == 0 {
		c.roundTrip = max(c.now.Sub(c.settingsSentAt), leastRoundTrip)
	}
}

func (c *Conn) noteReceived(size int) {
	c.received += size
	if c.received >= connectionWindow/2 {
		c.answer(http2.AppendWindowUpdate(c.reserve(0), 0, c.received))
		c.received = 0
	}
}

func (c *Conn) onWindowUpdate(f *http2.Frame) error {
	if f.Stream == 0 {
		if breach := widen(&c.sendWindow, f.Number()); breach != nil {
			return breach
		}
		c.passTurn()
		return nil
	}
	s, err := c.streamOf(f)
	if s == nil {
		return err
	}
	if breach := widen(&s.sendWindow, f.Number()); breach != nil {
		c.breakStream(s, breach)
	}
	s.changed.Broadcast()
	return nil
}

func widen(window *int, increment uint32) *http2.Error {
	switch {
	case increment == 0:
		return errNoIncrement
	case int64(*window)+int64(increment) > http2.MaxWindow:
		return errHugeWindow
	}
	*window += int(increment)
	return nil
}

// setPeerWindow changes the windows of the open streams too (RFC 9113, section 6.9.2).
func (c *Conn) setPeerWindow(window int) error {
	change := window - c.peerWindow
	c.peerWindow = window
	if change == 0 {
		return nil
	}
	c.overhead -= len(c.streams)
	for _, s := range c.streams {
		if int64(s.sendWindow)+int64(change) > http2.MaxWindow {
			return errHugeWindow
		}
		s.sendWindow += change
		s.changed.Broadcast()
	}
	return nil
}

// A window is a stream's flow control for what it receives.
type window struct {
	// size is what the peer may have in flight and buffered. Of that it has yet to send
	// open, and used has been taken by the owner but not yet given back.
	size, open, used int
	// usedInRound has been given back since roundStart.
	usedInRound int
	roundStart  mono.Time
}

// fits takes size out of the stream's window.
func (s *Stream) fits(size int) bool {
	c, w := s.conn, &s.window
	if w.roundStart == 0 {
		w.roundStart = c.now
	}
	w.open -= size
	if w.open < 0 && size > 0 {
		c.overdraft -= min(size, -w.open)
		return c.overdraft >= 0 && c.server != nil
	}
	return true
}

// giveBack lets the peer send size bytes more, once that is worth a frame.
func (s *Stream) giveBack(size int) {
	c, w := s.conn, &s.window
	w.used += size
	if w.used < w.size/4 || s.peerEnded || !s.listed {
		return
	}
	increment := w.used + s.resize()
	w.open, w.used = w.open+increment, 0
	c.answer(http2.AppendWindowUpdate(c.reserve(0), s.id, increment))
	c.flushSoon()
}

// resize widens a window if half of it was used within two round trips, and narrows one
// that is over its share. It returns the change.
func (s *Stream) resize() (change int) {
	c, w := s.conn, &s.window
	w.usedInRound += w.used
	if w.usedInRound >= w.size/2 {
		now := mono.Now()
		if (c.roundTrip == 0 || now.Sub(w.roundStart) < 2*c.roundTrip) && !buffer.Saving() {
			change = w.size
			if w.size < quickGrowth {
				change *= 3
			}
		}
		w.usedInRound, w.roundStart = 0, now
	}
	// What was granted cannot be taken back, so a window narrows by granting less.
	change = max(min(change, s.widestWindow()-w.size), -w.used/2)
	w.size, c.growth = w.size+change, c.growth+change
	return change
}

// widestWindow lets an upload have three quarters of the growth that the others have left.
// So busy ones come to even shares, and one that stalls leaves some for its neighbours.
func (s *Stream) widestWindow() int {
	c := s.conn
	bound := int(min(max(2*c.roundTrip.Seconds()*fillRate, leastGrowth), mostGrowth))
	if c.server == nil {
		return max(bound, c.firstWindow)
	}
	others := c.growth - (s.window.size - c.firstWindow)
	return c.firstWindow + (bound-others)*3/4
}
