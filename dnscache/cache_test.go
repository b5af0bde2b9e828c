package dnscache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errDown = errors.New("resolver down")

// A script stands in for the network, so that hours pass in virtual time.
type script struct {
	mu     sync.Mutex
	v4, v6 answer
	err    error
	delay  time.Duration
	asked  map[string]int
}

func found(addr string, ttl time.Duration) answer {
	return answer{addrs: []netip.Addr{netip.MustParseAddr(addr)}, ttl: ttl}
}

func (s *script) change(f func()) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *script) count(name string) (n int) {
	s.change(func() { n = s.asked[name] })
	return n
}

func (s *script) resolve(ctx context.Context, req request) result {
	s.mu.Lock()
	s.asked[req.name]++
	r, delay := result{fqdn: req.name, answers: [2]answer{s.v4, s.v6}, err: s.err, negativeTTL: time.Minute}, s.delay
	s.mu.Unlock()
	// In a bubble, timers of no length that fire at once crash the race detector (go.dev/issue/78156).
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	r.answers[ipv4].received, r.answers[ipv6].received = time.Now(), time.Now()
	return r
}

// scripted runs test on a cache in which every name is 192.0.2.1 for a minute.
func scripted(t *testing.T, config Config, test func(*testing.T, *Cache, *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{v4: found("192.0.2.1", time.Minute), asked: make(map[string]int)}
		c := open(t, config)
		c.resolve = s.resolve
		test(t, c, s)
	})
}

func TestRenewsAheadOfExpiryWithinTTLBounds(t *testing.T) {
	for given, kept := range map[time.Duration]time.Duration{0: time.Second, time.Minute: time.Minute, 1000 * time.Hour: time.Hour} {
		scripted(t, Config{IdleTimeout: 2 * time.Hour}, func(t *testing.T, c *Cache, s *script) {
			s.v4.ttl = given
			wantAddrs(t, c, "a.test", "192.0.2.1")
			s.change(func() { s.v4 = found("192.0.2.2", given) })
			time.Sleep(kept * 69 / 100)
			wantAddrs(t, c, "a.test", "192.0.2.1")
			time.Sleep(kept * 12 / 100)
			wantAddrs(t, c, "a.test", "192.0.2.2")
			if got := c.Stats(); got != (Stats{Hosts: 1, Hits: 2, Misses: 1, Resolutions: 2}) {
				t.Errorf("TTL %v: %+v", given, got)
			}
		})
	}
}

func TestManyCallersShareALookupThatOutlivesTheFirst(t *testing.T) {
	scripted(t, Config{}, func(t *testing.T, c *Cache, s *script) {
		s.delay = 2 * time.Second
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.Lookup(ctx, "a.test")
		if dnsErr, ok := errors.AsType[*net.DNSError](err); !ok || !dnsErr.IsTimeout || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the impatient caller got %#v", err)
		}
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { wantAddrs(t, c, "a.test", "192.0.2.1") })
		}
		wg.Wait()
		if _, err := c.Lookup(ctx, "a.test"); err != nil || s.count("a.test") != 1 {
			t.Errorf("%d look-ups; with a context that is done: %v", s.count("a.test"), err)
		}
	})
}

func TestNobodyWaitsForAResolverSlowerThanTheTTL(t *testing.T) {
	scripted(t, Config{}, func(t *testing.T, c *Cache, s *script) {
		s.delay, s.v4.ttl = 2*time.Second, time.Second
		if err := c.Warm(t.Context(), "a.test"); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		for range 600 {
			time.Sleep(100 * time.Millisecond)
			wantAddrs(t, c, "a.test", "192.0.2.1")
		}
		if waited := time.Since(began) - time.Minute; waited != 0 || c.Stats().StaleHits == 0 {
			t.Errorf("waited %v; %+v", waited, c.Stats())
		}
	})
}

func TestStaleAnswersEndAndRecover(t *testing.T) {
	for maxStale, lasts := range map[time.Duration]time.Duration{5 * time.Minute: 6 * time.Minute, -1: time.Minute} {
		scripted(t, Config{MaxStale: maxStale}, func(t *testing.T, c *Cache, s *script) {
			wantAddrs(t, c, "a.test", "192.0.2.1")
			s.change(func() { s.err = errDown })
			time.Sleep(lasts - time.Second)
			wantAddrs(t, c, "a.test", "192.0.2.1")
			time.Sleep(time.Second)
			wantError(t, c, "a.test", "resolver down")
			if n, most := s.count("a.test"), int(lasts/lastRetry)+2; n < 4 || n > most {
				t.Errorf("%d look-ups, want 4 to %d", n, most)
			}
			s.change(func() { s.err = nil })
			time.Sleep(lastRetry)
			wantAddrs(t, c, "a.test", "192.0.2.1")
		})
	}
}

func TestErrorsAreRememberedBriefly(t *testing.T) {
	for err, kept := range map[error]time.Duration{errNoSuchHost: 5 * time.Second, errDown: time.Second} {
		scripted(t, Config{}, func(t *testing.T, c *Cache, s *script) {
			s.err = err
			wantError(t, c, "a.test", err.Error())
			s.change(func() { s.err = nil })
			time.Sleep(kept - time.Millisecond)
			wantError(t, c, "a.test", err.Error())
			time.Sleep(time.Hour)
			if got := c.Stats(); got.NegativeHits != 1 || got.Resolutions != 1 || got.Hosts != 0 {
				t.Errorf("%v: %+v", err, got)
			}
			wantAddrs(t, c, "a.test", "192.0.2.1")
		})
	}
}

func TestWithdrawnNameIsNotServedStale(t *testing.T) {
	scripted(t, Config{}, func(t *testing.T, c *Cache, s *script) {
		wantAddrs(t, c, "a.test", "192.0.2.1")
		s.change(func() { s.err = errNoSuchHost })
		time.Sleep(49 * time.Second)
		wantError(t, c, "a.test", "no such host")
		time.Sleep(time.Minute)
		if c.Stats().Hosts != 1 {
			t.Error("the cache has forgotten what the name stood for")
		}
	})
}

func TestFailingFamilyKeepsItsAddresses(t *testing.T) {
	scripted(t, Config{MaxStale: 5 * time.Minute}, func(t *testing.T, c *Cache, s *script) {
		s.v6 = found("2001:db8::1", time.Minute)
		wantAddrs(t, c, "a.test", "192.0.2.1 2001:db8::1")
		s.change(func() { s.v4, s.v6 = answer{err: errDown}, found("2001:db8::2", time.Minute) })
		time.Sleep(2 * time.Minute)
		wantAddrs(t, c, "a.test", "192.0.2.1 2001:db8::2")
		time.Sleep(5 * time.Minute)
		wantAddrs(t, c, "a.test", "2001:db8::2")
		s.change(func() { s.v4, s.v6 = found("192.0.2.2", time.Minute), answer{} })
		time.Sleep(lastRetry + time.Second)
		wantAddrs(t, c, "a.test", "192.0.2.2")
	})
}

func TestUnusedNamesAreForgottenUnlessWarmed(t *testing.T) {
	scripted(t, Config{}, func(t *testing.T, c *Cache, s *script) {
		wantAddrs(t, c, "once.test", "192.0.2.1")
		s.change(func() { s.err = errNoSuchHost })
		if err := c.Warm(t.Context(), "warm.test", "192.0.2.9"); !errors.Is(err, errNoSuchHost) {
			t.Errorf("Warm: %v", err)
		}
		s.change(func() { s.err = nil })
		time.Sleep(11 * time.Minute)
		asked := s.count("once.test")
		time.Sleep(time.Hour)
		wantAddrs(t, c, "warm.test", "192.0.2.1")
		if got := c.Stats(); got.Hosts != 1 || got.Hits != 1 || s.count("once.test") != asked {
			t.Errorf("%+v; once.test went from %d to %d look-ups", got, asked, s.count("once.test"))
		}
		c.Close()
		asked = s.count("warm.test")
		time.Sleep(time.Hour)
		if s.count("warm.test") != asked {
			t.Error("renewals go on after Close")
		}
	})
}

func TestSizeBound(t *testing.T) {
	scripted(t, Config{MaxHosts: 3}, func(t *testing.T, c *Cache, s *script) {
		if err := c.Warm(t.Context(), "warm.test"); err != nil {
			t.Fatal(err)
		}
		for i := range 100 {
			wantAddrs(t, c, "busy.test", "192.0.2.1")
			wantAddrs(t, c, fmt.Sprintf("h%d.test", i), "192.0.2.1")
		}
		wantAddrs(t, c, "warm.test", "192.0.2.1")
		if got := c.Stats(); got.Hosts != 3 || got.Evictions != 99 || s.count("warm.test")+s.count("busy.test") != 2 {
			t.Errorf("%+v", got)
		}
		if err := c.Warm(t.Context(), "a.test", "b.test", "c.test"); err == nil || strings.Count(err.Error(), "raise MaxHosts from 3") != 1 {
			t.Errorf("Warm: %v", err)
		}
		wantAddrs(t, c, "extra.test", "192.0.2.1")
		if hosts := c.Stats().Hosts; hosts != 3 {
			t.Errorf("%d hosts", hosts)
		}
	})
}

func TestDeadResolverTiesUpBoundedWork(t *testing.T) {
	scripted(t, Config{}, func(t *testing.T, c *Cache, s *script) {
		var names []string
		for i := range maxInFlight {
			names = append(names, fmt.Sprintf("h%d.test", i))
		}
		if err := c.Warm(t.Context(), names...); err != nil {
			t.Fatal(err)
		}
		s.change(func() { s.delay = time.Hour })
		time.Sleep(50 * time.Second)

		done, cancel := context.WithCancel(t.Context())
		cancel()
		for i := range maxInFlight / 2 { // the half that renewals must leave
			if _, err := c.Lookup(done, fmt.Sprintf("new%d.test", i)); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
		wantError(t, c, "more.test", "1024 other names are being resolved")
		wantAddrs(t, c, "h0.test", "192.0.2.1")
	})
}

func BenchmarkLookup(b *testing.B) {
	c := open(b, Config{})
	c.resolve = (&script{v4: found("192.0.2.1", time.Hour), asked: make(map[string]int)}).resolve
	b.ReportAllocs()
	for b.Loop() {
		if _, err := c.Lookup(b.Context(), "orders.example.test"); err != nil {
			b.Fatal(err)
		}
	}
}
