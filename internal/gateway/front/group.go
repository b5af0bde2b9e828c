package front

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

const (
	// idleGrace is how long a connection must have been idle before the gateway
	// closes it early. A busy client would have sent its next request by then,
	// so no request is likely to cross the close.
	idleGrace = 500 * time.Millisecond
	// recheckInterval paces the waits for connections to become idle or end.
	recheckInterval = 20 * time.Millisecond
	// evictionBatch spreads the cost of searching for idle connections.
	evictionBatch = 32
	// searchRest is the pause between such searches, as a multiple of their length.
	searchRest = 20
	// lastWords is how long aborted requests get to tell their clients.
	lastWords = 250 * time.Millisecond
)

// A Supervisor sets a Group's rules, and is told of evictions. It must not block.
type Supervisor interface {
	// Enforcing reports whether anybody may be evicted or refused.
	Enforcing() bool
	// AddConnection applies the limit on one client's connections. If it counted
	// the connection, RemoveConnection must follow.
	AddConnection(client netip.Prefix) (counted, allowed bool)
	RemoveConnection(client netip.Prefix)
	// CloseIdleUpstream frees descriptors that no request uses, if there are any.
	CloseIdleUpstream() bool
	// MemoryFull reports whether intake should pause. It is told about how many
	// requests' worth of memory the caller is about to take.
	MemoryFull(weight int) bool
	// Evicted also says whether that took a request's place in flight.
	Evicted(e *Eviction, tookPlace bool)
	// Refused is told of a connection that waited and got no room.
	Refused()
}

// A Group is the client connections of all listeners, under one cap.
type Group struct {
	supervisor Supervisor
	// descriptors caps the process's sockets, those to servers included.
	limit, descriptors atomic.Int64
	forced             atomic.Bool
	// memoryTight says that memory is worth saving.
	memoryTight atomic.Bool
	// nextSearch is the mono.Time before which no idle connection is looked for,
	// and closedIdle when one was last found.
	nextSearch, closedIdle atomic.Int64
	// left gets a signal when a connection ends or stops waiting.
	left, waitersChanged chan struct{}

	// quicPorts counts the UDP ports that are open.
	quicPorts sync.WaitGroup

	placesMu     sync.Mutex
	places       recentRanking
	forgetPlaces *time.Timer

	mu             sync.Mutex
	oldest, newest *conn
	// count includes the waiters, and the evicted connections that are leaving.
	count, leaving int
	waiters        []*waiter
	// serving says that serveWaiting runs, crowded that the last newcomer could not even wait.
	serving, crowded bool
	nextOpen         mono.Time // while memory is full
	letIn            int       // waiters, lately
}

// NewGroup returns a group that needs a SetLimits.
func NewGroup(supervisor Supervisor) *Group {
	g := &Group{supervisor: supervisor, left: make(chan struct{}, 1), waitersChanged: make(chan struct{}, 1)}
	g.forgetPlaces = time.AfterFunc(0, g.dropPlaces)
	return g
}

// SetLimits changes the caps on connections, and on the sockets of the whole
// process. Connections above them stay.
func (g *Group) SetLimits(connections, sockets int) {
	g.limit.Store(int64(connections))
	g.descriptors.Store(int64(sockets))
}

// Limit returns the cap on connections.
func (g *Group) Limit() int { return int(g.limit.Load()) }

// ShortOfDescriptors reports whether sockets have begun to take the spare ones.
func (g *Group) ShortOfDescriptors() bool {
	return int64(socket.OpenCount()) > g.descriptors.Load()+MaxWaiting
}

// SetMemoryTight says whether memory is worth saving at some cost in speed.
func (g *Group) SetMemoryTight(tight bool) { g.memoryTight.Store(tight) }

// MemoryTight returns what SetMemoryTight was last told.
func (g *Group) MemoryTight() bool { return g.memoryTight.Load() }

// tryAdd lets c in if there is room, and nobody is waiting for it.
func (g *Group) tryAdd(c *conn, overCap bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, full := g.shortage(); (full || len(g.waiters) > 0) && !overCap {
		return false
	}
	g.link(c)
	return true
}

func (g *Group) link(c *conn) {
	if c.older = g.newest; c.older != nil {
		c.older.newer = c
	} else {
		g.oldest = c
	}
	g.newest = c
	g.count++
	c.listener.counts.add(c, 1)
}

func (g *Group) remove(c *conn) {
	g.mu.Lock()
	if c.older != nil {
		c.older.newer = c.newer
	} else {
		g.oldest = c.newer
	}
	if c.newer != nil {
		c.newer.older = c.older
	} else {
		g.newest = c.older
	}
	c.older, c.newer = nil, nil
	c.listener.counts.add(c, -1)
	g.decide(c.waiting.Load(), true)
	if g.count--; c.leaving {
		g.leaving--
	}
	if g.serving {
		g.wakeWaiting()
	}
	g.mu.Unlock()
	signal(g.left)
}

// all yields the connections, oldest first. The loop's body must not block.
func (g *Group) all(yield func(*conn) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := g.oldest; c != nil && yield(c); {
		c = c.newer
	}
}

// makeRoom closes some idle connections, and waits a moment for any to end.
func (g *Group) makeRoom(ctx context.Context) {
	select {
	case <-g.left:
	case <-time.After(g.evict(mono.Now())):
	case <-ctx.Done():
	}
}

// evict closes a batch of idle connections if a search is due, and returns the time
// until the next. One for every new client would leave no processor for the others.
func (g *Group) evict(now mono.Time) time.Duration {
	if early := mono.Time(g.nextSearch.Load()).Sub(now); early > 0 {
		return early
	}
	evicted := 0
	for c := range g.all {
		if c.closeIfIdle(now) {
			g.closedIdle.Store(int64(now))
			if evicted++; evicted == evictionBatch {
				break
			}
		}
	}
	pause := min(searchRest*mono.Now().Sub(now), idleGrace)
	if evicted < evictionBatch {
		pause = max(pause, recheckInterval)
	}
	g.nextSearch.Store(int64(now.After(pause)))
	return pause
}

// Drain ends every connection: gracefully until ctx is done, and then by force,
// which it reports as the context's error. The listeners must be closed.
func (g *Group) Drain(ctx context.Context) error {
	defer g.quicPorts.Wait()
	if g.retire(ctx, nil) {
		return nil
	}

	g.forced.Store(true)
	cutShort := false
	for c := range g.all {
		cutShort = cutShort || c.busy()
		go c.abort(ErrShutdown)
	}
	brief, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	for cutShort && g.anyBusy() && brief.Err() == nil {
		g.makeRoom(brief)
	}
	for c := range g.all {
		c.carrier().Close()
	}
	g.retire(context.Background(), nil)
	if !cutShort {
		return nil
	}
	return ctx.Err()
}

func (g *Group) anyBusy() bool {
	for c := range g.all {
		if c.busy() {
			return true
		}
	}
	return false
}

// retire asks the connections of l, or of every listener if l is nil, to end as
// they fall idle. It reports whether all did before ctx was done.
func (g *Group) retire(ctx context.Context, l *Listener) bool {
	longestPause := recheckInterval
	if l != nil {
		longestPause = idleGrace // nobody is waiting, and a tunnel may last for days
	}
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		now, remaining := mono.Now(), false
		for c := range g.all {
			if l == nil || c.listener == l {
				remaining = true
				c.closeIfIdle(now)
				c.goAway()
			}
		}
		if !remaining {
			return true
		}
		if !mono.Sleep(ctx, pause) {
			return false
		}
	}
}
