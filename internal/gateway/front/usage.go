package front

import (
	"net/netip"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// tunnelPause is the silence that a tunnel is allowed before it begins to lag.
const tunnelPause = 500 * time.Millisecond

// A usage is what a request shows of itself to a usage scan, whatever its protocol.
// An adapter attaches it to the connection, reports its waits for the client, and
// can interrupt it. A request whose bodies do not stream reports nothing.
type usage struct {
	conn *conn
	// Kind is a fair.Hold's. The handler sets it before it asks for room or a place.
	Kind uint64
	// placed says that the request counts as in flight.
	placed  atomic.Bool
	evicted atomic.Pointer[Eviction]

	// conn.usageMu guards the rest.
	previous, next *Request
	activity
}

type activity struct {
	// named is the client that a trusted proxy has named, if any.
	named netip.Addr
	// moved is when a body last moved, or else when the request began.
	moved         mono.Time
	upload, reply fair.Pace
	// tunnel is nil unless the request has become one.
	tunnel *TunnelActivity
	// unasked says that the client is waiting for a 100 before it sends its body.
	unasked bool
	// reserved says that a newcomer is waiting to see whether the request stalls.
	reserved bool
}

func (c *conn) attach(r *Request) {
	c.usageMu.Lock()
	r.conn, r.activity = c, activity{moved: r.Start}
	if r.previous, r.next = nil, c.requests; r.next != nil {
		r.next.previous = r
	}
	if c.requests = r; c.evicted != nil && c.waiting.Load() == nil {
		r.evicted.Store(c.evicted)
	}
	r.unasked = r.Framing != httpmsg.NoBody && r.ExpectsContinue()
	c.usageMu.Unlock()
}

// detach reports whether the connection has been told to end.
func (c *conn) detach(r *Request) (dismissed bool) {
	c.usageMu.Lock()
	if r.previous != nil {
		r.previous.next = r.next
	} else {
		c.requests = r.next
	}
	if r.next != nil {
		r.next.previous = r.previous
	}
	r.previous, r.next, dismissed = nil, nil, c.evicted != nil
	c.usageMu.Unlock()
	if r.evicted.Load() != nil {
		r.evicted.Store(nil)
	}
	return dismissed
}

func (r *Request) note(change func(now mono.Time)) {
	now := mono.Now()
	r.conn.usageMu.Lock()
	change(now)
	r.conn.usageMu.Unlock()
}

// SetClient says whose request this is, when a trusted proxy has passed it on.
func (r *Request) SetClient(addr netip.Addr) {
	r.conn.usageMu.Lock()
	r.named = addr
	r.conn.usageMu.Unlock()
}

// TakePlace notes that the request counts as in flight.
func (r *Request) TakePlace() { r.placed.Store(true) }

// LeavePlace reports whether the request still had its place. An eviction takes it.
func (r *Request) LeavePlace() bool { return r.placed.Swap(false) }

// Evicted returns why the request was evicted, or nil.
func (r *Request) Evicted() *Eviction { return r.evicted.Load() }

// abortIfEvicted is for a watcher that came too late to be told.
func (r *Request) abortIfEvicted(watcher Aborter) {
	if e := r.Evicted(); e != nil && watcher != nil {
		watcher.Abort(e)
	}
}

// A TunnelActivity is what a tunnel shows of itself to a usage scan.
type TunnelActivity struct {
	// LastByte is the mono.Time since which both sides are silent.
	LastByte atomic.Int64
	// Relaying counts the directions that hold a goroutine and a buffer.
	Relaying atomic.Int32
}

// FollowTunnel has the request's progress and size judged by a.
func (r *Request) FollowTunnel(a *TunnelActivity) {
	r.note(func(mono.Time) { r.tunnel = a })
}

// noteReplied notes that some of the response has been sent. While it flows, the client
// need not send anything.
func (r *Request) noteReplied() { r.note(r.replied) }

func (r *Request) replied(now mono.Time) {
	r.moved, r.unasked = now, false
	r.upload.ResetLag(now)
}

// readBody runs a read of the request's body, and notes its pace.
func (r *Request) readBody(p []byte, read func([]byte) (int, error)) (n int, err error) {
	r.note(r.upload.Wait)
	n, err = read(p)
	r.note(func(now mono.Time) {
		if r.unasked {
			r.upload.ResetLag(now)
		}
		r.upload.Moved(now, n)
		r.moved, r.unasked = now, false
	})
	return n, err
}

// The caller of the methods below holds conn.usageMu.

func (r *Request) client() netip.Prefix {
	if r.named.IsValid() {
		return rate.Network(r.named)
	}
	return rate.Network(r.conn.peer.Addr)
}

// parked reports whether the request is a tunnel that holds no goroutine and no buffer.
func (r *Request) parked() bool {
	return socket.ParksWithoutGoroutine && r.tunnel != nil && r.tunnel.Relaying.Load() == 0
}

// progress returns a fair.Hold's Lag and Quiet.
func (r *Request) progress(now mono.Time, out writeLag) (lag, quiet time.Duration) {
	quiet = now.Sub(r.moved)
	switch {
	case r.tunnel != nil:
		quiet = now.Sub(mono.Time(r.tunnel.LastByte.Load()))
		lag = max(quiet-tunnelPause, 0)
	case !r.unasked:
		lag = r.upload.Lag(now)
	}
	// Behind a full socket the response goes at the socket's pace, which is better known.
	replyLag := r.reply.Lag(now)
	switch {
	case !out.blocked:
		return max(lag, replyLag), quiet
	case replyLag > 0 || !r.Multiplexed():
		return out.lag, out.lag
	}
	return lag, quiet
}

// A writeLag says whether a connection's socket is full, and how far behind its reader is.
type writeLag struct {
	blocked bool
	lag     time.Duration
}

// writeLag gives credit to a client that has been seen to read. TCP shows a slow
// reader's progress only in large steps.
func (c *conn) writeLag(now mono.Time) writeLag {
	silent, hasRead, blocked := c.carrier().WriteBlocked(now)
	if hasRead {
		silent = max(silent-fair.MaxCredit, 0)
	}
	return writeLag{blocked, silent}
}
