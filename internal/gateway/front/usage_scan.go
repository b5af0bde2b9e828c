package front

import (
	"time"

	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// scanUsage lists what clients hold. It walks every connection, so it is called only
// when something is short, and then serves many newcomers.

// A target is what a hold stands for: a request, or with none its whole connection.
type target struct {
	conn    *conn
	request *Request
	// start tells the request from a later one in the same memory.
	start mono.Time
}

type (
	hold    = fair.Hold[target]
	ranking = fair.Ranking[target]
)

// A lister appends a connection's holds. It is called with c.usageMu held.
type lister func(holds []hold, c *conn, now mono.Time) []hold

func (g *Group) scanUsage(now mono.Time, list lister) []hold {
	// The group's lock is not held meanwhile, so that connections can come and go.
	var conns []*conn
	for c := range g.all {
		conns = append(conns, c)
	}
	holds := make([]hold, 0, len(conns))
	for _, c := range conns {
		c.usageMu.Lock()
		if c.evicted == nil {
			holds = list(holds, c, now)
		}
		c.usageMu.Unlock()
	}
	return holds
}

// A recentRanking is a ranking that is renewed only as often as its cost allows.
type recentRanking struct {
	*ranking
	expires mono.Time
}

// renew reports whether it made a usage scan.
func (r *recentRanking) renew(g *Group, list lister) bool {
	now := mono.Now()
	if now < r.expires {
		return false
	}
	r.ranking = fair.Rank(g.scanUsage(now, list))
	end := mono.Now()
	r.expires = end.After(min(max(searchRest*end.Sub(now), time.Millisecond), fair.Grace/5))
	return true
}

func listConnections(holds []hold, c *conn, now mono.Time) []hold {
	if c.waiting.Load() != nil {
		return holds
	}
	return append(holds, c.hold(now, c.writeLag(now)))
}

func listPlaces(holds []hold, c *conn, now mono.Time) []hold {
	if c.requests == nil {
		return holds
	}
	out := c.writeLag(now)
	for r := c.requests; r != nil; r = r.next {
		if r.placed.Load() {
			h := r.hold(now, out)
			if r.reserved {
				h.Lag = 0 // it still counts for its client, but another request waits to evict it
			}
			holds = append(holds, h)
		}
	}
	return holds
}

// Rough sizes in KiB. Only their ratios matter.
const (
	parkedSize  = 1
	tunnelSize  = 5  // one that is parked
	openSize    = 48 // a connection with goroutines, TLS state or part of a head
	requestSize = 32
	bufferSize  = 64
)

func listMemory(holds []hold, c *conn, now mono.Time) []hold {
	out, multiplexed := c.writeLag(now), c.multiplexer() != nil
	for r := c.requests; r != nil; r = r.next {
		h := r.hold(now, out)
		if h.Size = r.memorySize(h.Lag > 0); r.Evicted() == nil {
			holds = append(holds, h)
		}
	}
	h := c.hold(now, out)
	if c.requests != nil && (!multiplexed || h.Lag == 0) {
		return holds
	}
	switch h.Size = openSize; {
	case multiplexed && out.blocked:
		h.Size += 2 * bufferSize
	case !c.peer.TLS && State(c.state.Load()) == Idle:
		h.Size = parkedSize
	}
	return append(holds, h)
}

func (r *Request) memorySize(lagging bool) int {
	size := requestSize
	switch parked := r.parked(); {
	case parked && r.Peer.TLS && !r.Multiplexed():
		size = openSize
	case parked:
		size = tunnelSize
	case lagging:
		size += bufferSize
	}
	return size + r.Client.buffered()>>10
}

func (r *Request) hold(now mono.Time, out writeLag) hold {
	h := hold{Item: target{r.conn, r, r.Start}, Client: r.client(), Size: 1}
	h.Lag, h.Quiet = r.progress(now, out)
	h.Kind = r.kind()
	return h
}

// kind is zero until the handler has finished writing it.
func (r *Request) kind() uint64 {
	if r.placed.Load() {
		return r.Kind
	}
	return 0
}

// hold describes a connection by the best of its requests.
func (c *conn) hold(now mono.Time, out writeLag) hold {
	h := hold{Item: target{conn: c}, Client: rate.Network(c.peer.Addr), Size: 1}
	for r := c.requests; r != nil; r = r.next {
		lag, quiet := r.progress(now, out)
		if r == c.requests {
			h.Client, h.Lag, h.Quiet, h.Kind = r.client(), lag, quiet, r.kind()
		} else if r.client() != h.Client {
			h.Client = rate.Network(c.peer.Addr)
		}
		if r.kind() != h.Kind {
			h.Kind = 0
		}
		h.Lag, h.Quiet = min(h.Lag, lag), min(h.Quiet, quiet)
	}
	switch {
	case out.blocked:
		h.Lag = out.lag
	case c.requests == nil:
		// It is idle, closing, or in a head or a handshake. Those may also wait for a processor.
		h.Quiet = max(now.Sub(mono.Time(c.idleSince.Load())), 0)
		if c.carrier().AwaitsPeer() {
			h.Lag = h.Quiet
		}
	}
	return h
}

// current returns the hold as it is now, unless it has ended. The caller holds usageMu.
func (t target) current(now mono.Time) (h hold, ok bool) {
	c := t.conn
	if c.evicted != nil {
		return h, false
	}
	if t.request == nil {
		return c.hold(now, c.writeLag(now)), true
	}
	for r := c.requests; r != nil; r = r.next {
		if r == t.request && r.Start == t.start && r.Evicted() == nil {
			return r.hold(now, c.writeLag(now)), true
		}
	}
	return h, false
}
