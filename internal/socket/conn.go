// Package socket reads and writes connections with as few system calls,
// goroutines and buffers as blocking code allows.
//
// A Conn remembers what the poller saw, so it makes no read that is sure to
// fail. It can be parked, which holds neither goroutine nor buffer until bytes
// arrive, and it tells when its peer hangs up without anyone reading.
//
// On Linux the poller is an epoll set of its own. Other systems, and the build
// tag "portable", get the same behaviour from a goroutine for each connection.
package socket

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// ErrWouldBlock is what a non-blocking Read returns when there is nothing to
// read. It is temporary, so crypto/tls survives it.
var ErrWouldBlock error = wouldBlock{}

type wouldBlock struct{}

func (wouldBlock) Error() string   { return "socket: nothing to read yet" }
func (wouldBlock) Timeout() bool   { return false }
func (wouldBlock) Temporary() bool { return true }

// A Conn is a stream connection, and a net.Conn. One goroutine may read while
// another writes; every other method may be called at any time.
type Conn struct {
	device device
	remote netip.AddrPort

	mu          sync.Mutex
	changed     sync.Cond
	in, out     direction
	peer        atomic.Uint32 // a PeerState, which changes only under mu
	closed      bool
	nonblocking bool
	// calls counts the system calls under way. The descriptor stays open until
	// they end, so that its number is not reused by another connection.
	calls   int8
	parked  Handler
	watcher Watcher

	awaited  bool // the reader is in Await
	ownRead  bool // the last read was not the poller's
	ahead    Arrival
	aheadErr error

	// blockedAt is the mono.Time since which a write has found no room, or zero.
	blockedAt atomic.Int64
	// resumed says that the peer has read on after holding a write up.
	resumed atomic.Bool

	timer   *time.Timer
	timerAt mono.Time // zero when the timer is not running
}

// A direction is the state of reading or of writing.
type direction struct {
	// ready is false only when an attempt is sure to fail. It is cleared before
	// each attempt, so an event that arrives during one is never lost.
	ready   bool
	held    bool  // bytes or an error have been read ahead
	expired bool  // the deadline has passed
	stalled bool  // the current wait has lasted for stall
	waiting int32 // goroutines, of which net.Conn allows several

	deadline mono.Time
	stall    time.Duration
	stallAt  mono.Time
}

// PeerState is what is known of the other end.
type PeerState uint8

// A peer's states, in the order they can occur.
const (
	PeerOpen PeerState = iota
	// PeerDone has stopped sending. It may have left, or may still be reading.
	PeerDone
	// PeerGone can no longer be written to.
	PeerGone
)

// A Handler takes over a parked connection.
type Handler interface {
	// Ready runs on a pooled goroutine, and may block.
	Ready()
}

// A Watcher is told when a peer hangs up.
type Watcher interface {
	// PeerChanged runs on a goroutine of its own.
	PeerChanged()
}

func newConn(remote netip.AddrPort) *Conn {
	c := &Conn{remote: netip.AddrPortFrom(remote.Addr().Unmap().WithZone(""), remote.Port())}
	c.changed.L = &c.mu
	c.out.ready = true
	openCount.Add(1)
	return c
}

// Read implements io.Reader.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	for {
		c.mu.Lock()
		if err := c.await(&c.in, !c.nonblocking); err != nil {
			c.mu.Unlock()
			return 0, err
		}
		if c.in.held {
			n, err := c.copyAhead(p)
			c.mu.Unlock()
			return n, err
		}
		c.ownRead = true
		c.unlockForCall(&c.in)
		n, err := c.device.read(p)
		blocked := err != nil && errors.Is(err, ErrWouldBlock)
		// A short read has drained the socket.
		c.endCall(&c.in, n == len(p) || (err != nil && !blocked))
		if !blocked {
			return n, err
		}
	}
}

// Write implements io.Writer.
func (c *Conn) Write(p []byte) (written int, err error) {
	progress := writeProgress{conn: c}
	defer progress.end(&err)
	for written < len(p) {
		c.mu.Lock()
		if err := c.await(&c.out, true); err != nil {
			c.mu.Unlock()
			return written, err
		}
		c.unlockForCall(&c.out)
		n, err := c.device.write(p[written:])
		written += n
		blocked := err != nil && errors.Is(err, ErrWouldBlock)
		stall := c.endCall(&c.out, written == len(p) || (err != nil && !blocked))
		if err != nil && !blocked {
			return written, err
		}
		if written < len(p) && progress.stalled(n, stall) {
			return written, os.ErrDeadlineExceeded
		}
	}
	return written, nil
}

// SetNonblocking makes Read return ErrWouldBlock in place of waiting.
func (c *Conn) SetNonblocking(on bool) {
	c.mu.Lock()
	c.nonblocking = on
	c.mu.Unlock()
}

// WaitRead waits until a Read is worth trying, so that the caller need hold no
// buffer meanwhile.
func (c *Conn) WaitRead() error {
	c.mu.Lock()
	err := c.await(&c.in, true)
	c.mu.Unlock()
	return err
}

// unlockForCall releases c.mu for a system call, which endCall must follow.
func (c *Conn) unlockForCall(d *direction) {
	d.ready = false
	c.calls++
	c.mu.Unlock()
}

// endCall returns the stall limit of d, which only the lock may read.
func (c *Conn) endCall(d *direction, stillReady bool) time.Duration {
	c.mu.Lock()
	// No further event will announce the end that waits behind the last bytes.
	if stillReady || (d == &c.in && c.Peer() != PeerOpen) {
		if d.ready = true; d.waiting > 0 {
			c.changed.Broadcast()
		}
	}
	c.calls--
	release, stall := c.closed && c.calls == 0, d.stall
	c.mu.Unlock()
	if release {
		c.device.close()
	}
	return stall
}

// await returns once d is ready or cannot become so. The caller holds c.mu.
func (c *Conn) await(d *direction, block bool) (err error) {
	for err == nil {
		switch {
		case c.closed:
			err = net.ErrClosed
		case d.expired:
			err = os.ErrDeadlineExceeded
		// A stalled write is tried once more, and Write judges by progress. The
		// kernel reports room only when a third of its buffer is free, which can
		// take a slow but steady reader longer than a stall.
		case d.ready, d.held, d.stalled && d == &c.out:
			d.stalled, d.stallAt = false, 0
			return nil
		case d.stalled:
			err = os.ErrDeadlineExceeded
		case !block:
			err = ErrWouldBlock
		default:
			if d.stall > 0 && d.stallAt == 0 {
				d.stallAt = mono.Now().After(d.stall)
				c.wakeBy(d.stallAt)
			}
			d.waiting++
			c.changed.Wait()
			d.waiting--
		}
	}
	d.stalled, d.stallAt = false, 0
	return err
}

// observe records what the poller saw. It reports whether that woke a goroutine,
// and returns the handler that must now be run, if any.
func (c *Conn) observe(readable, writable bool, peer PeerState) (woke bool, ready Handler) {
	c.mu.Lock()
	c.in.ready = c.in.ready || readable || peer != PeerOpen
	c.out.ready = c.out.ready || writable || peer == PeerGone
	if peer > c.Peer() {
		c.peer.Store(uint32(peer))
		if c.watcher != nil && c.parked == nil && !c.closed {
			go c.watcher.PeerChanged()
		}
	}
	c.readAhead()
	return c.unlockAndWake()
}

// unlockAndWake releases c.mu and resumes the goroutines that can now proceed. If
// a parked handler can, it is returned for the caller to run.
func (c *Conn) unlockAndWake() (woke bool, ready Handler) {
	canRead := c.canProceed(&c.in)
	woke = (c.in.waiting > 0 && canRead) || (c.out.waiting > 0 && c.canProceed(&c.out))
	if canRead {
		ready, c.parked = c.parked, nil
	}
	c.mu.Unlock()
	if woke {
		c.changed.Broadcast()
	}
	return woke, ready
}

// unlockAndResume is unlockAndWake for callers other than the poller.
func (c *Conn) unlockAndResume() {
	if _, ready := c.unlockAndWake(); ready != nil {
		c.device.run(ready)
	}
}

func (c *Conn) canProceed(d *direction) bool {
	return d.ready || d.held || d.expired || d.stalled || c.closed
}

// Park releases the connection's goroutine until a Read is worth trying, which includes a
// passed read deadline and a Close; then h.Ready runs, once. If that is so
// already, Park returns false and the caller keeps the connection.
func (c *Conn) Park(h Handler) bool {
	c.mu.Lock()
	ok := !c.canProceed(&c.in)
	if ok {
		c.parked = h
	}
	c.mu.Unlock()
	return ok
}

// Run runs h on a pooled goroutine.
func (c *Conn) Run(h Handler) { c.device.run(h) }

// Unpark takes a parked connection back. It returns false if the handler got
// it first.
func (c *Conn) Unpark() bool {
	c.mu.Lock()
	ok := c.parked != nil
	c.parked = nil
	c.mu.Unlock()
	return ok
}

// Watch has w told of each change of Peer while the connection is not parked.
func (c *Conn) Watch(w Watcher) {
	c.mu.Lock()
	c.watcher = w
	c.mu.Unlock()
}

// Peer returns what is known of the other end.
func (c *Conn) Peer() PeerState { return PeerState(c.peer.Load()) }

// HungUp reports whether the peer has stopped sending. Unlike Peer it asks the
// system, since a busy poller may not have seen the event yet.
func (c *Conn) HungUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Peer() != PeerOpen || (!c.closed && c.device.hungUp())
}

// Readable reports whether a read would find bytes or an end. Like HungUp it asks the system.
func (c *Conn) Readable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.closed && c.device.readable()
}

// control runs f while the descriptor is sure to stay open.
func (c *Conn) control(f func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	return f()
}

// LimitUnsent makes writes wait while the system holds about size bytes that it has yet
// to send. Bytes in flight do not count. It works only for TCP on Linux.
func (c *Conn) LimitUnsent(size int) error {
	return c.control(func() error { return c.device.limitUnsent(size) })
}

// Cork holds the last bytes of the writes that follow back for CloseWrite, so that they
// leave in one packet with the FIN. Only the writer may call it.
func (c *Conn) Cork() { c.device.cork() }

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error { return c.control(c.device.closeWrite) }

// Reset closes the connection so that the peer sees an error, not an end.
func (c *Conn) Reset() error {
	return errors.Join(c.control(c.device.discardOnClose), c.Close())
}

// Close ends the connection and any wait on it.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return net.ErrClosed
	}
	c.closed = true
	openCount.Add(-1)
	if c.timer != nil {
		c.timer.Stop()
	}
	release := c.calls == 0
	c.unlockAndResume()
	if release {
		c.device.close()
	}
	return nil
}

// Closed reports whether Close has been called.
func (c *Conn) Closed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

// Remote returns the peer's address, which is invalid for a Unix socket.
func (c *Conn) Remote() netip.AddrPort { return c.remote }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr {
	if !c.remote.IsValid() {
		return &net.UnixAddr{Net: "unix"}
	}
	return net.TCPAddrFromAddrPort(c.remote)
}

// LocalAddr implements net.Conn. After Close the address is empty.
func (c *Conn) LocalAddr() net.Addr {
	var addr net.Addr
	err := c.control(func() (err error) {
		addr, err = c.device.localAddr()
		return err
	})
	if err != nil {
		return &net.TCPAddr{}
	}
	return addr
}
