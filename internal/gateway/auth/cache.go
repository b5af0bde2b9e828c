package auth

import (
	"hash/maphash"
	"time"

	"github.com/maypok86/otter/v2"
)

// A cache keeps verified tokens, within a bound on their memory. When it is full
// it favours those in frequent use, so a flood of new tokens does not push them out.
type cache struct {
	// tokens are keyed by a hash, since a string key would have to be copied out
	// of the request. The seed keeps the hash unknown to clients.
	tokens *otter.Cache[uint64, *verifiedToken]
	seed   maphash.Seed
}

// maxKept keeps expiry within the range of the cache's timers.
const maxKept = 24 * time.Hour

func newCache() *cache {
	return &cache{seed: maphash.MakeSeed(), tokens: otter.Must(&otter.Options[uint64, *verifiedToken]{
		MaximumWeight: 1, // until resize
		Weigher:       func(_ uint64, t *verifiedToken) uint32 { return uint32(t.size()) },
		// This only frees memory. verifiedToken.holds is what ends a token's use.
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[uint64, *verifiedToken]) time.Duration {
			return min(max(time.Until(e.Value.validUntil), time.Millisecond), maxKept)
		}),
		// Upkeep on a goroutine of its own would allocate, and could fall behind the bound.
		Executor: func(upkeep func()) { upkeep() },
	})}
}

func (c *cache) resize(bytes int64) { c.tokens.SetMaximum(uint64(bytes)) }

func (c *cache) get(p *issuerSet, raw []byte) *verifiedToken {
	t, found := c.tokens.GetIfPresent(maphash.Bytes(c.seed, raw) ^ p.salt)
	if !found {
		return nil
	}
	if t.issuerSet != p || t.parsed.Raw != string(raw) {
		return nil
	}
	return t
}

func (c *cache) add(t *verifiedToken) {
	c.tokens.Set(maphash.String(c.seed, t.parsed.Raw)^t.issuerSet.salt, t)
}

// keepOnly frees the tokens of issuer sets that no route has any more.
func (c *cache) keepOnly(issuerSets map[*issuerSet]bool) {
	for key, t := range c.tokens.All() {
		if !issuerSets[t.issuerSet] {
			c.tokens.Invalidate(key)
		}
	}
}

func (c *cache) close() { c.tokens.StopAllGoroutines() }
