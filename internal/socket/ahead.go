package socket

import (
	"errors"
	"io"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/sys/mono"
)

// The poller makes the first read for a connection that is parked or in Await.
// Reads that follow each other cost the kernel less than reads between other
// work.

// An Arrival is bytes that were read ahead: Buffer.Bytes[Start:End]. The buffer
// is nil if there are none.
type Arrival struct {
	Buffer     *buffer.Buffer
	Start, End int
}

// Take hands over what was read ahead, with its buffer. If there is nothing, no
// error means that a Read is worth trying, and ErrWouldBlock that it is not.
func (c *Conn) Take() (Arrival, error) {
	c.mu.Lock()
	arrival, err := c.take(false)
	c.mu.Unlock()
	return arrival, err
}

// Await is Take, but waits. It suits a short message.
func (c *Conn) Await() (Arrival, error) {
	c.mu.Lock()
	c.awaited = true
	arrival, err := c.take(true)
	c.awaited = false
	c.mu.Unlock()
	return arrival, err
}

func (c *Conn) take(block bool) (Arrival, error) {
	if err := c.await(&c.in, block); err != nil || !c.in.held {
		return Arrival{}, err
	}
	arrival := c.ahead
	c.ahead, c.in.held = Arrival{}, c.aheadErr != nil
	return arrival, c.aheadErr
}

// ReadBy returns a time by which all the bytes read so far had arrived, or zero if none is
// known. The connections of a batch get one from before any of their handlers ran.
func (c *Conn) ReadBy() mono.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ownRead {
		return 0
	}
	return c.device.batchReadAt()
}

// copyAhead serves a Read from what is held. The caller holds c.mu.
func (c *Conn) copyAhead(p []byte) (int, error) {
	a := &c.ahead
	if c.aheadErr != nil {
		return 0, c.aheadErr
	}
	n := copy(p, a.Buffer.Bytes[a.Start:a.End])
	if a.Start += n; a.Start == a.End {
		a.Buffer.Return()
		c.ahead, c.in.held = Arrival{}, false
	}
	return n, nil
}

// readAhead reads for whoever waits. The caller holds c.mu, which keeps the
// descriptor open.
func (c *Conn) readAhead() {
	if (c.parked == nil && !c.awaited) || !c.in.ready || c.in.held || c.closed {
		return
	}
	b := buffer.Borrow(buffer.Small)
	n, err := c.device.read(b.Bytes)
	if err == nil {
		c.ahead, c.in.held, c.ownRead = Arrival{Buffer: b, End: n}, true, false
		c.in.ready = n == len(b.Bytes) || c.Peer() != PeerOpen
		return
	}

	b.Return()
	switch {
	case errors.Is(err, ErrWouldBlock):
		c.in.ready = c.Peer() != PeerOpen
	case !errors.Is(err, io.EOF):
		// The kernel tells an error once, and after that a clean end.
		c.aheadErr, c.in.held = err, true
	}
}
