package auth

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/sys/mono"
)

// A decision is the result of a slow check: an auth service's answer, or a password's hash.
type decision struct {
	identity *attr.Identity
	refusal  *Refusal // nil admits
	// private says that it is only for the request that caused it. Any other is also
	// for those that waited, and for later ones until it expires.
	private bool
	expires mono.Time
	// size is the memory that identity and refusal take.
	size int
	key  string
}

// decisions keeps decisions within a bound on their memory, and makes only one at
// a time for each key.
type decisions struct {
	// kept is keyed by a hash, as the tokens are. The hash only finds a candidate: the
	// whole key is compared, so a collision costs a check and grants nothing.
	kept *otter.Cache[uint64, *decision]
	seed maphash.Seed

	mu      sync.Mutex
	pending map[string]*pendingDecision
}

type pendingDecision struct {
	done chan struct{}
	// result stays nil if the request that was making it left.
	result *decision
}

// decisionOverhead covers the structs, and their place in the cache's table, queues and timers.
const decisionOverhead = 512

func newDecisions() *decisions {
	return &decisions{seed: maphash.MakeSeed(), pending: map[string]*pendingDecision{}, kept: otter.Must(&otter.Options[uint64, *decision]{
		MaximumWeight: 1, // until a config says
		Weigher: func(_ uint64, d *decision) uint32 {
			n := len(d.key) + d.size
			return uint32(decisionOverhead + n + n/8)
		},
		// This only frees memory. get is what ends a decision's use.
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[uint64, *decision]) time.Duration {
			return max(e.Value.expires.Sub(mono.Now()), time.Millisecond)
		}),
		Executor: func(upkeep func()) { upkeep() },
	})}
}

// get returns nil unless a decision is kept. It does not allocate.
func (c *decisions) get(key []byte, now mono.Time) *decision {
	d, found := c.kept.GetIfPresent(maphash.Bytes(c.seed, key))
	if !found || now >= d.expires || d.key != string(key) {
		return nil
	}
	return d
}

// resolve waits for the decision that is being made for key, or else calls decide. Both
// return nil if ctx ends first.
func (c *decisions) resolve(ctx context.Context, key []byte, decide func() *decision) *decision {
	for name := string(key); ; {
		c.mu.Lock()
		p, waits := c.pending[name]
		if !waits {
			p = &pendingDecision{done: make(chan struct{})}
			c.pending[name] = p
		}
		c.mu.Unlock()
		if !waits {
			defer c.finish(name, p) // also after a panic
			if p.result = c.get(key, mono.Now()); p.result == nil {
				p.result = c.keep(name, decide())
			}
			return p.result
		}
		select {
		case <-p.done:
		case <-ctx.Done():
			return nil
		}
		if p.result != nil && p.result.private {
			return c.keep(name, decide()) // with the others that waited, and not one by one
		} else if p.result != nil {
			return p.result
		}
	}
}

func (c *decisions) finish(key string, p *pendingDecision) {
	c.mu.Lock()
	delete(c.pending, key)
	c.mu.Unlock()
	close(p.done)
}

func (c *decisions) keep(key string, d *decision) *decision {
	if d != nil && !d.private && d.expires > mono.Now() {
		d.key = key
		c.kept.Set(maphash.String(c.seed, key), d)
	}
	return d
}
