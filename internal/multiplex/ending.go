package multiplex

import (
	"errors"
	"net"
	"slices"
	"time"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
)

// Closing a socket with unread bytes resets it, which can destroy what the peer has yet
// to read. So a server shuts only its sending side, and reads on for a while.
const (
	// lingerSilence is renewed whenever the client sends something, up to longestLinger.
	lingerSilence, longestLinger = 2 * time.Second, 30 * time.Second
	// briefLinger is for a peer that has only a GOAWAY to read.
	briefLinger = 250 * time.Millisecond
	// maxDiscarded bounds what is read meanwhile.
	maxDiscarded = 1 << 20
	// warningTime is how long a client has to confirm that it knows of the end.
	warningTime = time.Second
)

var (
	errGoneAway = errors.New("the connection was closed for having no more use")
	errNoAnswer = errors.New("connection lost: a ping got no answer")

	warningPing = [8]byte([]byte("goodbye?"))
)

// GoAway lets the streams under way finish, and then ends the connection.
func (c *Conn) GoAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.goAway()
}

// goAway tells a client twice. The first GOAWAY refuses nothing, so requests that are
// already on their way are not lost (RFC 9113, section 6.8).
func (c *Conn) goAway() {
	switch {
	case c.phase != serving:
	case c.server == nil:
		c.drain()
	default:
		c.phase, c.drainAt = warned, mono.Now().After(warningTime)
		c.out = http2.AppendPing(http2.AppendGoAway(c.reserve(0), http2.MaxStreamID, http2.NoError, ""), 0, warningPing)
		c.wakeBy(c.drainAt)
		c.flushSoon()
	}
}

// CloseIfIdle ends a connection that has no stream, and reports whether this call did.
func (c *Conn) CloseIfIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.inUse == 0 && c.phase != closing && !c.flushing
	if idle {
		c.sendGoAway(http2.NoError, "")
		c.end(errGoneAway, briefLinger)
	}
	return idle
}

func (c *Conn) drain() { c.drainFor(http2.NoError, "") }

// drainFor takes no more streams, and tells a client why.
func (c *Conn) drainFor(code http2.Code, reason string) {
	if c.phase >= draining {
		return
	}
	c.phase, c.drainAt = draining, 0
	if c.server != nil {
		c.sendGoAway(code, reason)
	}
	c.endIfDrained()
}

func (c *Conn) endIfDrained() {
	switch {
	case c.phase != draining || c.inUse > 0:
	case c.server != nil:
		c.end(errGoneAway, longestLinger)
	default:
		c.sendGoAway(http2.NoError, "")
		c.end(errGoneAway, briefLinger)
	}
}

func (c *Conn) sendGoAway(code http2.Code, reason string) {
	var lastServed uint32
	if c.server != nil {
		lastServed = c.lastID
	}
	c.out = http2.AppendGoAway(c.reserve(len(reason)), lastServed, code, reason)
	c.flushSoon()
}

// refuse ends the connection for a breach of the protocol, or of a limit.
func (c *Conn) refuse(breach *http2.Error) {
	c.report(breach)
	c.sendGoAway(breach.Code, breach.Reason)
	c.end(breach, briefLinger)
}

func (c *Conn) report(breach *http2.Error) {
	if c.server != nil {
		c.server.Breach(breach)
	}
}

// end fails every stream, and has the socket closed once the frames in the buffer have left.
func (c *Conn) end(cause error, linger time.Duration) {
	if c.phase == closing {
		return
	}
	c.phase = closing
	if c.err == nil {
		c.err = cause
	}
	for _, s := range slices.Backward(c.streams) {
		s.lose(c.err)
	}
	now := mono.Now()
	if c.server != nil {
		c.server.SetState(Closing, now)
	}
	// A slow client may still be reading the last response, under the limit on writes.
	c.linger = linger
	if linger == briefLinger {
		c.closeBy(now.After(linger))
	}
	c.changed.Broadcast()
	c.startWriter()
}

// shutDown follows the last frame. It releases the lock meanwhile.
func (c *Conn) shutDown() {
	c.mu.Unlock()
	err := c.wire.CloseWrite()
	if err != nil || c.server == nil {
		c.wire.Socket.Close()
	}
	c.mu.Lock()
	c.heardAt = mono.Now()
	c.shut = true
	c.closeBy(c.heardAt.After(c.linger))
	c.wakeBy(c.heardAt.After(lingerSilence))
}

func (c *Conn) closeBy(t mono.Time) {
	c.closeAt = mono.Earliest(c.closeAt, t)
	c.wakeBy(t)
}

// discard drops what arrives while the connection is closing.
func (c *Conn) discard() {
	size := len(c.wire.Buffered())
	c.wire.Discard(size)
	c.heardAt, c.discarded = c.now, c.discarded+size
	if c.discarded > maxDiscarded && c.shut {
		c.wire.Socket.Close()
	}
}

// Close ends the connection and its streams at once.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abort(net.ErrClosed)
}

// abort is end for a connection that can send nothing more.
func (c *Conn) abort(cause error) {
	c.broken = true
	c.end(cause, 0)
	c.dropOutput()
	c.stopTimer()
	c.wire.Socket.Close()
}

// unlockAndLeave releases the lock, and tells the server if nothing uses the connection any more.
func (c *Conn) unlockAndLeave() {
	last := c.readerDone && c.inUse == 0 && !c.left
	c.left = c.left || last
	c.mu.Unlock()
	if last && c.server != nil {
		c.server.Closed()
	}
}
