package front

import (
	"sync"
	"time"

	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// A client that has left and one that has only finished sending, as netcat does,
// look the same: both sent a FIN. They differ in how they take a byte. So on a
// FIN the gateway sends the first byte of the response early, which is the same for
// every response. A client that is gone resets the connection; the other waits for
// the rest.
//
// A TCP relay in between passes the reset on only by closing, once it has failed to
// write a second byte, and a third then finds it closed. So more follow, at doubling intervals.
var probe = []byte("HTTP/1.1 ")

const firstProbeInterval = 5 * time.Millisecond

// A response that has begun is its own probe for as long as it flows. While a chunked one
// stands still, a leading zero of the next chunk's size serves. When no byte can be sent
// for quietAfterFIN, the client is taken to have left.
const (
	quietAfterFIN = 3 * time.Second
	// maxZeros keeps a size within the 16 digits that clients read.
	maxZeros = 8
)

var zero = []byte("0")

// A chunkGap guards the writes of a chunked response, so that a probe falls between chunks.
type chunkGap struct {
	mu sync.Mutex
	// zeros is how many more may be sent: none before the head has left, or after the end.
	zeros int8
}

// write runs a write that leaves room for so many zeros.
func (g *chunkGap) write(zeros int8, write func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := write()
	if g.zeros = zeros; err != nil {
		g.zeros = 0
	}
	return err
}

// probeBetweenChunks reports whether it could send a byte. A reset in answer
// arrives as a separate event.
func (c *conn) probeBetweenChunks() bool {
	if !c.gap.mu.TryLock() {
		return false
	}
	defer c.gap.mu.Unlock()
	if c.gap.zeros == 0 {
		return false
	}
	c.gap.zeros--
	return c.wire.Send(zero) == nil
}

type replyState uint8

const (
	notStarted replyState = iota
	probed                // only bytes of the probe have been sent
	// started is a response that can no longer be probed.
	started
	// tested is a response that began after the FIN, and so was its own probe.
	tested
	// tunnelled needs no probe: a tunnel reads, and so learns of the client's end itself.
	tunnelled
)

func (c *conn) watch(a Aborter) {
	c.mu.Lock()
	c.watcher = a
	c.mu.Unlock()
	if a == nil {
		return
	}
	if c.listener.group.forced.Load() {
		a.Abort(ErrShutdown)
	} else if c.socket.Peer() != socket.PeerOpen {
		c.PeerChanged()
	}
}

// PeerChanged aborts the request under way if its client has left.
func (c *conn) PeerChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watcher == nil || c.reply == tunnelled {
		return
	}
	gone := c.socket.Peer() == socket.PeerGone
	switch {
	case gone:
	case c.reply == notStarted:
		c.reply, c.probeSent = probed, 0
		gone = c.sendProbe() != nil
	case c.reply == started:
		go c.probeBetweenChunks()
		time.AfterFunc(quietAfterFIN, c.abortIfQuiet)
	}
	if gone {
		c.watcher.Abort(ErrClientGone)
	}
}

// sendProbe sends its next byte, and plans the one after. The caller holds c.mu.
func (c *conn) sendProbe() error {
	n := int(c.probeSent)
	if c.probeSent++; n+1 < len(probe) {
		time.AfterFunc(firstProbeInterval<<n, c.probeAgain)
	}
	return c.wire.Send(probe[n : n+1])
}

func (c *conn) probeAgain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watcher != nil && c.reply == probed && int(c.probeSent) < len(probe) && c.sendProbe() != nil {
		c.watcher.Abort(ErrClientGone)
	}
}

func (c *conn) abortIfQuiet() {
	quiet, now := time.Duration(0), mono.Now()
	c.usageMu.Lock()
	r := c.requests
	if _, _, blocked := c.socket.WriteBlocked(now); r != nil && !blocked {
		quiet = now.Sub(r.moved)
	}
	c.usageMu.Unlock()
	if quiet >= quietAfterFIN && c.probeBetweenChunks() {
		quiet = 0
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.watcher == nil || c.reply != started:
	case quiet < quietAfterFIN:
		time.AfterFunc(quietAfterFIN-quiet, c.abortIfQuiet)
	default:
		c.watcher.Abort(ErrClientGone)
	}
}

// beginHead notes that a head is being written, and drops the bytes that the
// probe stood for. The caller holds c.mu.
func (c *conn) beginHead(next replyState) {
	if c.reply == probed {
		c.wire.Skip(int(c.probeSent))
	}
	if next == started && c.socket.Peer() == socket.PeerDone {
		next = tested
	}
	c.reply = next
}
