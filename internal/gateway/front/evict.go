package front

import (
	"fmt"
	"net/netip"
	"time"

	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A Resource is something that the gateway can run short of.
type Resource uint8

// The resources.
const (
	Connections Resource = iota
	Descriptors
	InFlight
	Memory
	Goroutines
	ResourceCount
)

var resourceNames = [ResourceCount]string{"connections", "descriptors", "in_flight", "heap", "goroutines"}

func (r Resource) String() string { return resourceNames[r] }

// An EvictionReason is why one client was evicted rather than another.
type EvictionReason uint8

// The reasons.
const (
	OverShare EvictionReason = iota // it held the most
	Stalled                         // it made no progress
	EvictionReasonCount
)

var evictionReasonNames = [EvictionReasonCount]string{"over_share", "stalled"}

func (g EvictionReason) String() string { return evictionReasonNames[g] }

// An Eviction says why a request or a connection was evicted. It is also the
// error that the request is aborted with.
type Eviction struct {
	Short          Resource
	EvictionReason EvictionReason
	Client         netip.Prefix
}

func (e *Eviction) Error() string {
	return fmt.Sprintf("evicted (%s) while the gateway was short of %s", e.EvictionReason, e.Short)
}

// Displace evicts a request to give its place to newcomer, and reports whether it
// did. If it has to wait to learn whether one is stalled, it calls wait, which
// reports whether the newcomer still needs a place.
func (g *Group) Displace(newcomer *Request, short Resource, onlyStalled bool, wait func(time.Duration) bool) bool {
	c := newcomer.conn
	c.usageMu.Lock()
	client := newcomer.client()
	c.usageMu.Unlock()

	g.placesMu.Lock()
	if g.places.renew(g, listPlaces) {
		g.forgetPlaces.Reset(fair.Grace)
	}
	evicted := g.evictFor(g.places.ranking, client, newcomer.Kind, short, onlyStalled)
	var lagging *hold
	if !evicted && wait != nil && newcomer.mayWait() {
		lagging = g.places.LaggingFor(client)
	}
	g.placesMu.Unlock()
	if lagging == nil || !lagging.Item.reserve(true) {
		return evicted
	}

	// A client that replaces each request as it is evicted has none that is old
	// enough. Others at its address get their turn by waiting for one.
	defer lagging.Item.reserve(false)
	if !wait(fair.Grace - lagging.Lag + time.Millisecond) {
		return false
	}
	lagging.Lag = fair.Grace
	return g.evictHold(lagging, short) || g.Displace(newcomer, short, onlyStalled, nil)
}

// dropPlaces lets go of the last ranking, which keeps ended requests in memory.
func (g *Group) dropPlaces() {
	g.placesMu.Lock()
	defer g.placesMu.Unlock()
	g.places = recentRanking{}
}

// mayWait reports whether a request shows no sign that it will stall in its turn:
// it is complete, and nothing else on its connection lags.
func (r *Request) mayWait() bool {
	c, now := r.conn, mono.Now()
	if r.Framing != httpmsg.NoBody && !r.Client.bodyReceived() {
		return false
	}
	c.usageMu.Lock()
	defer c.usageMu.Unlock()
	for other := c.requests; other != nil; other = other.next {
		if lag, _ := other.progress(now, writeLag{}); lag > 0 {
			return false
		}
	}
	return true
}

// reserve reports whether the request is still there.
func (t target) reserve(on bool) bool {
	t.conn.usageMu.Lock()
	defer t.conn.usageMu.Unlock()
	_, ok := t.current(mono.Now())
	if ok {
		t.request.reserved = on
	}
	return ok
}

// evictFor reports whether something was evicted for a new arrival from client.
func (g *Group) evictFor(r *ranking, client netip.Prefix, kind uint64, short Resource, onlyStalled bool) bool {
	next := func() *hold {
		if h := r.For(client, onlyStalled); h != nil || onlyStalled {
			return h
		}
		return r.ForKind(client, kind)
	}
	for h := next(); h != nil; h = next() {
		if g.evictHold(h, short) {
			r.Admit(client)
			return true
		}
	}
	return false
}

// leastMemory is what clients may always hold, by the sizes of listMemory. If
// that is too much, the memory has gone elsewhere and evicting does not help.
const leastMemory = 32 * (requestSize + bufferSize)

// FreeMemory evicts stalled holds, up to a share of all that clients hold, and reports
// whether there were any. If urgent, it goes on with those that lag, and then with
// those of the largest clients.
func (g *Group) FreeMemory(share float64, urgent bool) (evicted bool) {
	r := fair.Rank(g.scanUsage(mono.Now(), listMemory))
	sources := []func() *hold{r.Stalled}
	if urgent {
		sources = append(sources, r.Lagging, r.Largest)
	}
	keep := max(int((1-share)*float64(r.Size())), leastMemory)
	for _, next := range sources {
		for r.Size() > keep {
			h := next()
			if h == nil {
				break
			}
			evicted = g.evictHold(h, Memory) || evicted
		}
	}
	return evicted
}

// evictHold ends a hold, unless that has ended, is no longer stalled as it was, or has
// none of what is short.
func (g *Group) evictHold(h *hold, short Resource) bool {
	c, now := h.Item.conn, mono.Now()
	e := &Eviction{Short: short, Client: h.Client}
	if h.Stalled() {
		e.EvictionReason = Stalled
	}
	c.usageMu.Lock()
	defer c.usageMu.Unlock()
	if current, ok := h.Item.current(now); !ok || (h.Stalled() && !current.Stalled()) {
		return false
	}
	if r := h.Item.request; short == Goroutines && r != nil && r.parked() {
		return false
	}
	// Only a stream can end alone, and only if its connection can still be written to.
	if r := h.Item.request; r != nil && r.Multiplexed() && c.writeLag(now).lag < fair.Grace {
		g.evictRequest(r, e)
		return true
	}
	if !g.markLeaving(c) {
		return false
	}
	if state := State(c.state.Load()); c.requests == nil && state != Idle && state != Closing {
		g.supervisor.Evicted(e, false)
	}
	for r := c.requests; r != nil; r = r.next {
		g.evictRequest(r, e)
	}
	c.closeEvicted(e) // last, or a request could end without knowing why
	return true
}

func (g *Group) evictRequest(r *Request, e *Eviction) {
	if r.evicted.CompareAndSwap(nil, e) {
		g.supervisor.Evicted(e, r.LeavePlace())
		r.Client.interrupt(e)
	}
}

// closeEvicted ends a connection, after a moment for its client to be told. The caller
// holds usageMu.
func (c *conn) closeEvicted(e *Eviction) {
	c.evicted = e
	if c.writeLag(mono.Now()).blocked {
		_ = c.socket.Reset() // a clean close would leave the unread bytes in the kernel
		return
	}
	if m := c.multiplexer(); m != nil {
		m.GoAway()
	} else if c.requests == nil {
		c.socket.InterruptReads()
	}
	time.AfterFunc(lastWords, func() { c.carrier().Close() })
}
