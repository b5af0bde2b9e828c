package auth

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

func startDecisions(t *testing.T) *decisions {
	c := newDecisions()
	c.kept.SetMaximum(1 << 20)
	t.Cleanup(func() { c.kept.StopAllGoroutines() })
	return c
}

func TestRequestsThatMissTogetherShareOneDecision(t *testing.T) {
	for name, c := range map[string]struct {
		first *decision
		made  int64
	}{"shared": {&decision{}, 1}, "private": {&decision{private: true}, 9}, "abandoned": {nil, 2}} {
		synctest.Test(t, func(t *testing.T) {
			cache, start := startDecisions(t), time.Now()
			var made atomic.Int64
			var all sync.WaitGroup
			for i := range 9 {
				all.Go(func() {
					d := cache.resolve(t.Context(), []byte("key"), func() *decision {
						made.Add(1)
						if time.Sleep(time.Second); i == 0 {
							return c.first
						}
						return &decision{}
					})
					if i > 0 && (d == nil || d.private) {
						t.Errorf("%s: a request that waited got %v", name, d)
					}
				})
				synctest.Wait()
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			if d := cache.resolve(ctx, []byte("key"), nil); d != nil {
				t.Errorf("%s: a request that left got %v", name, d)
			}
			all.Wait()
			if took := time.Since(start); made.Load() != c.made || took > 2*time.Second || len(cache.pending) > 0 {
				t.Errorf("%s: %d decisions in %v, and %d pending", name, made.Load(), took, len(cache.pending))
			}
		})
	}
}

func TestADecisionHoldsOnlyForItsKeyAndItsTime(t *testing.T) {
	c, now := startDecisions(t), mono.Now()
	d := c.keep("ada", &decision{expires: now.After(time.Hour)})
	c.kept.Set(maphash.String(c.seed, "eve"), d) // as if the hashes were equal
	if c.get([]byte("ada"), d.expires-1) != d || c.get([]byte("ada"), d.expires) != nil || c.get([]byte("eve"), now) != nil {
		t.Error("the decision is found by another key or too late, or not by its own")
	}
	for i := range 10_000 {
		c.keep(fmt.Sprint(i), &decision{expires: d.expires, size: 1000})
	}
	if c.kept.CleanUp(); c.kept.EstimatedSize() > 1<<20/1000 {
		t.Errorf("1 MiB holds %d decisions of 1 KB", c.kept.EstimatedSize())
	}
}

func TestAServiceMayOnlyShortenTheLifetime(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"max-age=5": 5 * time.Second, `private, S-Maxage="7", max-age=9`: 7 * time.Second, "max-age=999999999999999999": time.Minute,
		"max-age=-1": 0, "max-age=5, no-store": 0, `no-cache="Set-Cookie"`: time.Minute,
	} {
		if got, _ := lifetime(httpmsg.Fields{{Name: []byte("cache-control"), Value: []byte(header)}}, time.Minute); got != want {
			t.Errorf("%s: got %v, want %v", header, got, want)
		}
	}
}
