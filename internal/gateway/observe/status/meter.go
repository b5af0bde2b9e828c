package status

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/gateway/observe/record"
)

const (
	// shortestSpan is the least time that is counted by itself, and so how long
	// the first reader waits.
	shortestSpan = 900 * time.Millisecond
	// window is how far back a reading looks, if spans that long are at hand.
	window = 4500 * time.Millisecond
	// countAfterRead is how long counting goes on after a reading.
	countAfterRead = 10 * time.Second

	shardCount = 16
)

// A Meter measures recent traffic, but only while somebody is reading it.
// Otherwise it costs a request one atomic load. The zero value is ready for use.
type Meter struct {
	counting atomic.Bool
	shards   [shardCount]struct {
		sync.Mutex
		counts
		_ [40]byte // a cache line each
	}

	mu       sync.Mutex
	since    time.Time // of what the shards hold
	lastRead time.Time
	spans    []Reading
}

type counts struct{ routes, upstreams tallies }

func (c *counts) add(other counts) {
	c.routes.add(other.routes)
	c.upstreams.add(other.upstreams)
}

// Observe counts a finished request. Callers in different shards do not contend.
func (m *Meter) Observe(shard uint32, r *record.Record) {
	if m.counting.Load() {
		m.count(shard, r)
	}
}

func (m *Meter) count(shard uint32, r *record.Record) {
	s := &m.shards[shard%shardCount]
	s.Lock()
	defer s.Unlock()
	s.routes.of(r.Route).observe(r)
	if r.Upstream != "" {
		s.upstreams.of(r.Upstream).observe(r)
	}
}

// A Reading is the traffic of a stretch of time.
type Reading struct {
	Length time.Duration
	counts
}

// Read returns the traffic of the last few seconds. If nobody has been reading,
// it takes a second to measure.
func (m *Meter) Read() Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.counting.Load() {
		m.cut()
		m.counting.Store(true)
		time.AfterFunc(countAfterRead, m.stopIfUnread)
		time.Sleep(shortestSpan)
	}
	if m.lastRead = time.Now(); m.lastRead.Sub(m.since) >= shortestSpan {
		m.spans = append(m.spans, m.cut())
	}

	var total Reading
	oldest := len(m.spans)
	for oldest > 0 && total.Length < window {
		oldest--
		total.Length += m.spans[oldest].Length
		total.add(m.spans[oldest].counts)
	}
	m.spans = m.spans[oldest:]
	return total
}

// cut empties the shards.
func (m *Meter) cut() Reading {
	now := time.Now()
	span := Reading{Length: now.Sub(m.since)}
	m.since = now
	for i := range m.shards {
		s := &m.shards[i]
		s.Lock()
		taken := s.counts
		s.counts = counts{}
		s.Unlock()
		span.add(taken)
	}
	return span
}

func (m *Meter) stopIfUnread() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if left := countAfterRead - time.Since(m.lastRead); left > 0 {
		time.AfterFunc(left, m.stopIfUnread)
		return
	}
	m.counting.Store(false)
	m.cut()
	m.spans = nil
}

// Route returns the traffic of a route.
func (r Reading) Route(name string) Traffic { return r.traffic(r.routes[name]) }

// Upstream returns the traffic of an upstream.
func (r Reading) Upstream(name string) Traffic { return r.traffic(r.upstreams[name]) }

// Total returns the traffic of all routes.
func (r Reading) Total() Traffic {
	total := newTally()
	for _, t := range r.routes {
		total.add(t)
	}
	return r.traffic(total)
}

func (r Reading) traffic(t *tally) Traffic {
	if t == nil {
		return Traffic{}
	}
	return t.traffic(r.Length)
}
