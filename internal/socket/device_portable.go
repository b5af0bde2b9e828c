//go:build !linux || portable

package socket

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// pollInterval is how often a blocked write looks at its limits, and a peer
// that stopped sending is checked for having left.
const pollInterval = 20 * time.Millisecond

const readAheadSize = 16 << 10

// A device gives an ordinary connection the behaviour of a non-blocking one. A
// goroutine reads a little ahead and reports as a poller would.
type device struct {
	owner    *Conn
	conn     net.Conn
	consumed chan struct{}
	closed   chan struct{}

	mu      sync.Mutex
	pending bytes.Buffer
	readErr error
}

// ParksWithoutGoroutine says whether a parked Conn holds no goroutine.
const ParksWithoutGoroutine = false

// Adopt turns a TCP or Unix connection into a Conn, which owns it from now on.
func Adopt(conn net.Conn) (*Conn, error) {
	c := newConn(remoteOf(conn))
	c.device = device{owner: c, conn: conn, consumed: make(chan struct{}, 1), closed: make(chan struct{})}
	go c.device.readAhead()
	return c, nil
}

// readAhead goes on reading behind bytes that are pending, since that is where a
// hang-up would be.
func (d *device) readAhead() {
	buffer := make([]byte, readAheadSize)
	for {
		n, err := d.conn.Read(buffer)
		d.mu.Lock()
		d.pending.Write(buffer[:n])
		d.readErr = err
		d.mu.Unlock()
		if err != nil {
			d.reportEnd(err)
			return
		}
		d.report(true, false, PeerOpen)
		for d.full() {
			select {
			case <-d.consumed:
			case <-d.closed:
				return
			}
		}
	}
}

func (d *device) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pending.Len() >= readAheadSize
}

// reportEnd follows a peer from its last byte until it is gone, which only a
// write can tell. An empty one sends nothing.
func (d *device) reportEnd(err error) {
	if errors.Is(err, io.EOF) {
		d.report(true, false, PeerDone)
		for err = nil; err == nil || errors.Is(err, os.ErrDeadlineExceeded); {
			select {
			case <-time.After(pollInterval):
				_, err = d.writeBriefly(nil)
			case <-d.closed:
				return
			}
		}
	}
	d.report(true, true, PeerGone)
}

func (d *device) report(readable, writable bool, peer PeerState) {
	if _, ready := d.owner.observe(readable, writable, peer); ready != nil {
		d.run(ready)
	}
}

func (d *device) read(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending.Len() == 0 {
		if d.readErr != nil {
			return 0, d.readErr
		}
		return 0, ErrWouldBlock
	}
	select {
	case d.consumed <- struct{}{}:
	default:
	}
	return d.pending.Read(p)
}

func (d *device) write(p []byte) (int, error) {
	n, err := d.writeBriefly(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	// Nothing will announce room, so the next attempt is always worth making.
	d.report(false, true, PeerOpen)
	return n, ErrWouldBlock
}

func (d *device) cork() {}

func (d *device) writeBriefly(p []byte) (int, error) {
	if err := d.conn.SetWriteDeadline(time.Now().Add(pollInterval)); err != nil {
		return 0, err
	}
	return d.conn.Write(p)
}

var sharedWorkers workers

func (d *device) run(h Handler) { sharedWorkers.run(h) }

// hungUp knows no more than readAhead has reported.
func (d *device) hungUp() bool { return false }

// readable relies on readAhead, as hungUp does.
func (d *device) readable() bool { return false }

func (d *device) sinceLastSent() (time.Duration, bool) { return 0, false }

func (d *device) batchReadAt() mono.Time { return 0 }

func (d *device) limitUnsent(int) error { return errors.ErrUnsupported }

func (d *device) closeWrite() error {
	if conn, ok := d.conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (d *device) discardOnClose() error {
	if conn, ok := d.conn.(*net.TCPConn); ok {
		return conn.SetLinger(0)
	}
	return nil
}

func (d *device) close() {
	close(d.closed)
	d.conn.Close()
}

func (d *device) localAddr() (net.Addr, error) { return d.conn.LocalAddr(), nil }

type acceptor struct {
	inner net.Listener
}

func (a *acceptor) open(inner net.Listener) error {
	a.inner = inner
	return nil
}

// acceptWaiting finds none, since package net cannot accept without waiting.
func (a *acceptor) acceptWaiting() []*Conn { return nil }

func (a *acceptor) accept() (*Conn, error) {
	conn, err := a.inner.Accept()
	if err != nil {
		return nil, err
	}
	return Adopt(conn)
}

func (a *acceptor) close() error { return nil }
