package multiplex

import (
	"runtime"
	"slices"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/http2"
)

// output is the state of writing.
type output struct {
	// out has the frames that wait for the writer. It is in outBuffer, unless huge heads outgrew that.
	out       []byte
	outBuffer *buffer.Buffer
	// answers is how much of out the peer's frames have caused.
	answers int
	// batch counts the times that the writer has taken out.
	batch uint64
	// sent counts the bytes of bodies.
	sent uint64
	// queue has the streams that wait for room in out or in the connection's window.
	// They take turns of one frame.
	queue []*Stream

	table tableState
	// flushing says that a writer is at work. It is the only one to touch the socket's sending side.
	flushing bool
	// shut says that the last frame has been written, and broken that none can be.
	shut, broken bool
	// bulky says that a stream has had to queue.
	bulky bool
}

// A tableState is what the peer knows of the dynamic table, which the encoder never uses.
type tableState uint8

const (
	tableUnused tableState = iota
	tableToDrop
	tableDropped
)

const (
	// controlRoom holds the few frames without a message that are written together.
	controlRoom = 64
	// leastRoom keeps the end of the buffer from being filled with tiny frames.
	leastRoom = 1 << 10
	// maxBacklog is how far heads, which have no flow control, may fill the buffer.
	maxBacklog = 256 << 10
	// maxUnsent is how much the kernel may hold ahead of TCP. Left alone it takes
	// megabytes, which a new response or a ping would have to wait behind.
	maxUnsent = 256 << 10
)

// reserve returns out, with room for a frame that has size bytes of a message.
func (c *Conn) reserve(size int) []byte {
	size += len(c.out) + controlRoom
	if size > cap(c.out) {
		next := buffer.Borrow(max(size, cap(c.out)+cap(c.out)/2))
		c.out = append(next.Bytes[:0], c.out...)
		c.outBuffer.Return()
		c.outBuffer = next
	}
	return c.out
}

// answer takes the result of appending a frame that the peer's frames have caused.
func (c *Conn) answer(out []byte) { c.out, c.answers = out, c.answers+len(out)-len(c.out) }

func (c *Conn) dropOutput() {
	c.outBuffer.Return()
	c.out, c.outBuffer, c.answers = nil, nil, 0
}

// room returns how much of a body can be sent now. Little is built ahead of the
// socket, so a new response never waits behind much of an old one.
func (c *Conn) room() int {
	if free := buffer.Bulk() - len(c.out) - controlRoom; free >= leastRoom {
		return min(free, c.sendWindow, http2.MaxPayload)
	}
	return 0
}

// passTurn wakes the first stream in the queue, if it can send.
func (c *Conn) passTurn() {
	if len(c.queue) > 0 && c.room() > 0 {
		c.queue[0].changed.Broadcast()
	}
}

func (s *Stream) joinQueue() {
	c := s.conn
	if !s.queued {
		s.queued, c.queue = true, append(c.queue, s)
	}
	if !c.bulky {
		c.bulky = true
		_ = c.wire.Socket.LimitUnsent(maxUnsent) // not every socket can
	}
}

func (s *Stream) leaveQueue() {
	if c := s.conn; s.queued {
		i := slices.Index(c.queue, s)
		s.queued, c.queue = false, slices.Delete(c.queue, i, i+1)
		if len(c.queue) == 0 && cap(c.queue) > keptStreams {
			c.queue = nil
		}
		c.passTurn()
	}
}

// flushSoon has what is in the buffer sent. A stream never writes to the socket itself
// while it is open, since it could not keep its deadlines there.
func (c *Conn) flushSoon() {
	if len(c.out) > 0 {
		c.startWriter()
	}
}

func (c *Conn) startWriter() {
	if !c.flushing && !c.broken {
		c.flushing = true
		c.wire.Socket.Run((*writer)(c))
	}
}

// A writer is a connection as the work of a pooled goroutine.
type writer Conn

func (w *writer) Ready() {
	runtime.Gosched() // streams that are ready add their frames first
	c := (*Conn)(w)
	c.mu.Lock()
	c.flush()
	c.mu.Unlock()
}

// flushHere is flushSoon on a goroutine that has nothing else to do.
func (c *Conn) flushHere() {
	if c.flushing || len(c.out) == 0 {
		return
	}
	c.flushing = true
	if c.inUse > 0 {
		c.unlocked(runtime.Gosched)
	}
	c.flush()
}

// flush writes until the buffer is empty. It releases the lock meanwhile.
func (c *Conn) flush() {
	for len(c.out) > 0 && !c.broken && !c.shut {
		frames, held := c.out, c.outBuffer
		c.out, c.outBuffer, c.answers = nil, nil, 0
		c.batch++
		c.wakeWriters(len(frames))

		c.mu.Unlock()
		err := c.wire.Send(frames)
		held.Return()
		c.mu.Lock()
		if err != nil {
			c.failWrite(err)
		}
	}
	if c.phase == closing && !c.broken && !c.shut {
		c.shutDown()
	}
	c.flushing = false
}

// failWrite leaves it to the reader to end a connection whose peer has gone. What the
// peer sent last may be a response, or the reason.
func (c *Conn) failWrite(err error) {
	if c.server != nil || isTimeout(err) {
		c.abort(err)
		return
	}
	c.shut = true
	c.drain()
}

func (c *Conn) wakeWriters(taken int) {
	c.passTurn()
	if c.paused {
		c.changed.Broadcast()
	}
	if taken >= maxBacklog {
		for _, s := range c.streams {
			s.changed.Broadcast()
		}
	}
}
