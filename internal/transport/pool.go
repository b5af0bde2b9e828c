package transport

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// A Pool keeps the connections to one server. It has no size: it holds as many
// as were needed at once, and each is closed after going unused for a while.
// The most recently used goes first, so that a surplus does go unused.
type Pool struct {
	dialer *Dialer
	// wantsHTTP1 says that the server has asked for HTTP/1.1, and servesGRPC that
	// it has been sent a gRPC call.
	wantsHTTP1, servesGRPC atomic.Bool
	// answersHTTP2 says that a response has come over HTTP/2.
	answersHTTP2 atomic.Bool
	// refusesTrailers says that the server has ended a connection after request trailers.
	refusesTrailers atomic.Bool
	// listed ends with Withdraw.
	listed   context.Context
	withdraw context.CancelFunc

	mu     sync.Mutex
	closed bool
	newest *Conn // the idle HTTP/1.1 connections, as a list
	idle   int
	shared []*Conn // the HTTP/2 connections
	// multiplexed says that the next connection may speak HTTP/2, so requests
	// should wait for one dial rather than each make its own.
	multiplexed bool
	dialing     *sharedDial
	// streamLimit is the server's, as of the last connection.
	streamLimit int
	// usualHeadSize is lowered by any connection that announces a smaller limit.
	usualHeadSize int
}

type sharedDial struct {
	done chan struct{}
	err  error
	// waiting counts the requests that want a stream of it.
	waiting int
}

// NewPool returns an empty pool.
func NewPool(dialer *Dialer) *Pool {
	p := &Pool{dialer: dialer, multiplexed: dialer.HTTP2, usualHeadSize: usualHeadSize}
	p.listed, p.withdraw = context.WithCancel(context.Background())
	return p
}

var errWithdrawn = errors.New("the server is no longer in the list")

// Withdraw fails the dials that are under way, and all later ones. Open connections go on.
func (p *Pool) Withdraw() { p.withdraw() }

// Take returns an open connection that req can be sent on, or nil.
func (p *Pool) Take(req *Request) *Conn { return p.take(req, p.allowsHTTP2(req), !req.FreshConn) }

// allowsHTTP2 is true for gRPC whatever the server prefers, since nothing else carries it.
func (p *Pool) allowsHTTP2(req *Request) bool {
	return p.dialer.HTTP2 && !req.OnlyHTTP1 && (req.GRPC || !p.wantsHTTP1.Load()) &&
		(len(req.Upgrade) == 0 || p.mayConnect(req))
}

// mayConnect reports whether an upgrade should try an extended CONNECT. Only a server's
// settings tell whether it takes one, so without a connection the answer is yes. A server
// with TLS offers HTTP/1.1 too, where a tunnel shares its fate with no other.
func (p *Pool) mayConnect(req *Request) bool {
	if p.dialer.TLS != nil || !req.fitsConnect() {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(p.shared, func(conn *Conn) bool {
		status := conn.shared.Status()
		return !status.Ended && !status.TakesUpgrades
	})
}

// suits reports whether an HTTP/2 connection can carry req.
func (c *Conn) suits(req *Request) bool {
	return (c.forGRPC || !req.GRPC) && (len(req.Upgrade) == 0 || c.shared.Status().TakesUpgrades)
}

// PreferHTTP1 is for a server that has asked for HTTP/1.1. Later requests go that way at
// once, since a long body cannot be sent twice.
func (p *Pool) PreferHTTP1() { p.wantsHTTP1.Store(true) }

// MayAskForHTTP1 reports whether c speaks HTTP/2 to a server that has yet to answer over it.
func (c *Conn) MayAskForHTTP1() bool {
	return c.HTTP2() && c.pool != nil && !c.pool.answersHTTP2.Load()
}

// Private returns an empty pool for the same server, whose connections p never hands
// out. They speak HTTP/1.1 if the server offers a choice: Windows signs in over no other.
func (p *Pool) Private() *Pool {
	private := NewPool(p.dialer)
	private.wantsHTTP1.Store(p.dialer.TLS != nil || p.wantsHTTP1.Load())
	return private
}

// Open returns a new connection to send req on. The end of caller and the request's
// Deadline end the wait.
func (p *Pool) Open(caller context.Context, req *Request) (*Conn, error) {
	ctx := caller
	if req.Deadline != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, req.Deadline.Wall())
		defer cancel()
	}
	if req.GRPC {
		p.servesGRPC.Store(true)
	}
	conn, err := p.open(ctx, req)
	if err == nil {
		return conn, nil
	}
	if cause := context.Cause(caller); cause != nil {
		return nil, &Error{Fault: Aborted, Err: cause}
	}
	if req.Deadline != 0 && mono.Now() >= req.Deadline {
		return nil, &Error{Fault: PastDeadline, Unprocessed: true}
	}
	return nil, err
}

func (p *Pool) take(req *Request, allowHTTP2, allowIdle bool) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if allowHTTP2 {
		if conn := p.takeShared(req); conn != nil || p.multiplexed {
			return conn
		}
	}
	for allowIdle && p.newest != nil {
		conn := p.newest
		p.unlist(conn)
		// Otherwise something arrived on it, and Ready is handling that.
		if conn.wire.Socket.Unpark() {
			return conn
		}
	}
	return nil
}

// takeShared is called with p.mu held.
func (p *Pool) takeShared(req *Request) *Conn {
	if len(p.shared) == 0 {
		return nil
	}
	kind := p.trafficOf(req)
	for _, conn := range p.shared {
		if (conn.traffic == kind || conn.traffic == noTraffic) && conn.suits(req) && conn.Reserve() {
			if conn.traffic == noTraffic {
				conn.traffic = kind
			}
			return conn
		}
	}
	return nil
}

// maxSharedDials bounds the wait for a server whose connections take no streams.
const maxSharedDials = 16

func (p *Pool) open(ctx context.Context, req *Request) (*Conn, error) {
	for range maxSharedDials {
		allowHTTP2 := p.allowsHTTP2(req)
		if dial := p.joinDial(allowHTTP2); dial == nil {
			conn, err := p.dial(ctx, allowHTTP2)
			if err != nil || conn.shared == nil {
				return conn, err
			}
		} else if err := p.awaitDial(ctx, dial); err != nil {
			if fault := AsError(err).Fault; len(req.Upgrade) > 0 && (fault == Malformed || fault == Broken) {
				return p.dial(ctx, false) // the server is there, but speaks no HTTP/2
			}
			return nil, err
		}
		if conn := p.take(req, allowHTTP2, true); conn != nil {
			return conn, nil
		}
	}
	return nil, &Error{Fault: Unreachable, Unprocessed: true, Err: errNoStreams}
}

// awaitDial follows joinDial. A request that gives up leaves its place to another, or a
// server that is slow to accept would be dialled for requests that have long gone.
func (p *Pool) awaitDial(ctx context.Context, dial *sharedDial) error {
	select {
	case <-dial.done:
		return dial.err
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		dial.waiting--
		return dialError(Unreachable, ctx.Err())
	}
}

// joinDial returns the dial that requests share, or nil if each makes its own.
func (p *Pool) joinDial(allowHTTP2 bool) *sharedDial {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !allowHTTP2 || !p.multiplexed {
		return nil
	}
	if p.dialing == nil || (p.streamLimit > 0 && p.dialing.waiting >= p.streamLimit) {
		p.dialing = &sharedDial{done: make(chan struct{})}
		go p.runSharedDial(p.dialing)
	}
	p.dialing.waiting++
	return p.dialing
}

// runSharedDial belongs to no request, so none can cancel it for the others.
func (p *Pool) runSharedDial(dial *sharedDial) {
	dial.err = p.Warm(context.Background())
	p.mu.Lock()
	if p.dialing == dial {
		p.dialing = nil
	}
	p.mu.Unlock()
	close(dial.done)
}

// Warm opens one more connection for later use.
func (p *Pool) Warm(ctx context.Context) error {
	conn, err := p.dial(ctx, p.dialer.HTTP2)
	if err == nil && conn.shared == nil {
		p.put(conn, mono.Now(), 0)
	}
	return err
}

// Probe finds out whether the server takes connections.
func (p *Pool) Probe(ctx context.Context) error {
	conn, err := p.dialer.Dial(ctx)
	if err == nil {
		conn.Close()
	}
	return err
}

// dial opens a connection. One that speaks HTTP/2 is shared at once.
func (p *Pool) dial(ctx context.Context, allowHTTP2 bool) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.listed, cancel)()
	conn, err := p.dialer.dial(ctx, allowHTTP2, allowHTTP2 && p.servesGRPC.Load())
	if err != nil && p.listed.Err() != nil {
		return nil, dialError(Unreachable, errWithdrawn)
	} else if err != nil {
		return nil, err
	}
	conn.pool = p
	if allowHTTP2 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.shared = slices.DeleteFunc(p.shared, (*Conn).Ended)
		// Even a closed pool has requests waiting for this connection. If they
		// have left, its idle timeout ends it.
		if p.multiplexed = conn.shared != nil; p.multiplexed {
			status := conn.shared.Status()
			p.shared = append(p.shared, conn)
			p.streamLimit, p.usualHeadSize = status.MaxStreams, min(p.usualHeadSize, status.MaxListSize)
		}
	}
	return conn, nil
}

// put takes back an HTTP/1.1 connection that was last heard from at since. The
// server says it will keep it for serverSeconds, unless that is zero.
func (p *Pool) put(conn *Conn, since mono.Time, serverSeconds int64) {
	keep := p.dialer.IdleTimeout
	// Close it well before the server does, so that no request races its close.
	if promised := time.Duration(min(serverSeconds, 3600)) * time.Second; promised > 0 {
		if promised -= min(time.Second, promised/2); keep == 0 || promised < keep {
			keep = promised
		}
	}
	conn.wire.Socket.LimitReads(since.After(keep), 0)
	p.park(conn)
}

func (p *Pool) park(conn *Conn) {
	// Park itself refuses a connection with unread bytes, unless TLS has buffered them.
	for unread := conn.wire.MayHoldBytes(); !unread || conn.wire.Quiet(); unread = true {
		p.mu.Lock()
		closed := p.closed
		parked := !closed && conn.wire.Socket.Park((*idleConn)(conn))
		if parked {
			p.list(conn)
		}
		p.mu.Unlock()
		if parked {
			return
		}
		if closed {
			break
		}
	}
	conn.Close()
}

// An idleConn is a connection waiting in its pool.
type idleConn Conn

// Ready handles an end, a timeout, stray bytes, or a TLS session ticket. Only the
// last leaves the connection quiet, and so in the pool.
func (c *idleConn) Ready() {
	conn := (*Conn)(c)
	conn.pool.mu.Lock()
	if conn.idle {
		conn.pool.unlist(conn)
	}
	conn.pool.mu.Unlock()
	conn.pool.park(conn)
}

func (p *Pool) list(conn *Conn) {
	if conn.older = p.newest; conn.older != nil {
		conn.older.newer = conn
	}
	p.newest, conn.idle = conn, true
	p.idle++
}

func (p *Pool) unlist(conn *Conn) {
	if conn.older != nil {
		conn.older.newer = conn.newer
	}
	if conn.newer != nil {
		conn.newer.older = conn.older
	} else {
		p.newest = conn.older
	}
	conn.newer, conn.older, conn.idle = nil, nil, false
	p.idle--
}

// Idle returns how many open connections carry no exchange.
func (p *Pool) Idle() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle
	for _, conn := range p.shared {
		if status := conn.shared.Status(); status.InUse == 0 && !status.Ended {
			idle++
		}
	}
	return idle
}

// CloseIdle closes up to most of the idle HTTP/1.1 connections, and returns how many.
func (p *Pool) CloseIdle(most int) (closed int) {
	for ; closed < most; closed++ {
		conn := p.take(nil, false, true)
		if conn == nil {
			break
		}
		conn.Close()
	}
	return closed
}

// Close closes each connection as soon as it is unused. Exchanges under way
// finish, and Open still works for requests that chose this pool a moment ago.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	shared := p.shared
	p.shared = nil
	p.mu.Unlock()

	p.CloseIdle(math.MaxInt)
	for _, conn := range shared {
		conn.shared.GoAway()
	}
}
