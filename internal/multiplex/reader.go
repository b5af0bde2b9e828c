package multiplex

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
)

// input is the state of reading.
type input struct {
	decoder http2.Decoder
	// block is nil unless a field block awaits a CONTINUATION.
	block *partialBlock
	// now is when the bytes at hand were read.
	now mono.Time
	// unread is what is missing of a client's preface.
	unread string
	// first and last are the ends of the list of new streams that have no goroutine yet.
	first, last *Stream
	discarded   int

	hasSettings, paused bool
	// readerDone says that the socket is closed, left that the server has been told.
	readerDone, left bool
}

var (
	errPreface     = &http2.Error{Code: http2.ProtocolError, Reason: "the connection does not begin with the preface of HTTP/2"}
	errNotSettings = &http2.Error{Code: http2.ProtocolError, Reason: "the first frame is not SETTINGS"}
)

// ErrHungUp stands in for io.EOF, which a stream's reader would take for the end of a body.
var ErrHungUp = errors.New("the peer closed the connection")

// A PanicError is a panic while reading, which ends the connection.
type PanicError struct{ error }

// A reader is a connection as the socket's handler.
type reader Conn

// Ready handles frames for as long as there are any, and then parks the socket. Its
// goroutine goes on to serve one of the new streams, which saves a wake-up.
func (r *reader) Ready() {
	if s := (*Conn)(r).read(nil); s != nil {
		s.owner.Ready()
	}
}

// read takes and returns a new stream that has no goroutine yet, or nil.
func (c *Conn) read(kept *Stream) *Stream {
	for turns := 0; ; {
		switch got, err := c.wire.TryFill(); {
		case err != nil:
			c.hangUp(err)
			return kept
		case got:
			if kept != nil {
				c.wire.Socket.Run(kept.owner)
			}
			// A turn is one buffer, so a connection that floods gets no more than its share.
			turns++
			if turns > 1 {
				runtime.Gosched()
			}
			kept = c.takeTurn()
		case c.wire.Socket.Park((*reader)(c)):
			return kept
		}
	}
}

func (c *Conn) hangUp(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = ErrHungUp
	}
	c.wire.Discard(len(c.wire.Buffered()))
	c.wire.EndMessage()
	c.mu.Lock()
	defer c.unlockAndLeave()
	c.abort(cause)
	c.readerDone, c.block = true, nil
}

// takeTurn handles the frames at hand. It starts all new streams but the first, which it returns.
func (c *Conn) takeTurn() (kept *Stream) {
	c.mu.Lock()
	c.handleBuffered()
	if kept = c.first; kept != nil {
		c.first = kept.next
		c.startStreams()
	}
	c.mu.Unlock()
	return kept
}

func (c *Conn) handleBuffered() {
	defer func() {
		if p := recover(); p != nil {
			c.recovered(p)
		}
	}()
	c.now = mono.Now()
	if breach, ok := errors.AsType[*http2.Error](c.readFrames()); ok {
		c.refuse(breach)
	}
	if c.phase == closing {
		c.discard()
	}
	if c.answers > 0 {
		c.flushSoon()
	}
}

func (c *Conn) recovered(p any) {
	err := PanicError{fmt.Errorf("%v\n%s", p, debug.Stack())}
	c.abort(err)
	if c.server != nil {
		c.server.Breach(err)
	}
}

func (c *Conn) startStreams() {
	for s := c.first; s != nil; s = c.first {
		c.first = s.next
		c.wire.Socket.Run(s.owner)
	}
	c.last = nil
}

func (c *Conn) readFrames() error {
	if err := c.readPreface(); err != nil {
		return err
	}
	var f http2.Frame
	for c.phase != closing {
		size, err := f.Parse(c.wire.Buffered())
		if size == 0 {
			c.timeHead()
			return err
		}
		c.holdBack(&f)
		if c.phase == closing {
			break
		}
		c.wire.Discard(size)
		c.heardAt, c.answerBy = c.now, 0
		if err := c.handle(&f); err != nil {
			return err
		}
		if err := c.checkBudgets(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) readPreface() error {
	if c.unread == "" || c.phase == closing {
		return nil
	}
	b := c.wire.Buffered()
	b = b[:min(len(b), len(c.unread))]
	rest, ok := strings.CutPrefix(c.unread, string(b))
	if !ok {
		return errPreface
	}
	c.wire.Discard(len(b))
	c.unread = rest
	return nil
}

// timeHead starts the clock for a field block that has begun to arrive.
func (c *Conn) timeHead() {
	if c.headBy == 0 && (c.block != nil || http2.BeginsHeaders(c.wire.Buffered())) {
		c.headBy = c.now.After(c.timeouts.Head)
		c.wakeBy(c.headBy)
	}
}

// pauseWhile stops reading until a condition has passed. What was read so far goes ahead.
func (c *Conn) pauseWhile(condition func() bool) {
	for c.phase != closing && condition() {
		c.startStreams()
		c.flushSoon()
		c.paused = true
		c.changed.Wait()
		c.paused, c.now = false, mono.Now()
	}
}

// unlocked runs f, which may wait, without the lock.
func (c *Conn) unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}
