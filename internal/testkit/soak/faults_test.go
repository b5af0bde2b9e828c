//go:build linux

package soak

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"example.com/plateau/internal/testkit/delay"
)

// A fault makes something fail, calls lasts, and mends it.
type fault struct {
	name string
	run  func(w *world, r *rand.Rand, lasts func())
}

// lanes run beside each other, each with one fault at a time.
var lanes = [][]fault{{
	{"an origin dies", func(w *world, r *rand.Rand, lasts func()) {
		o := w.someOrigin(r)
		o.kill()
		lasts()
		o.start()
	}},
	{"a whole service dies", func(w *world, r *rand.Rand, lasts func()) {
		for _, o := range pick(r, w.services...).origins {
			o.kill()
			defer o.start()
		}
		lasts()
	}},
	{"an origin stalls", func(w *world, r *rand.Rand, lasts func()) {
		o := w.someOrigin(r)
		o.frozen.Lock()
		defer o.frozen.Unlock()
		lasts()
	}},
	{"an HTTP/2 origin stops reading", func(w *world, r *rand.Rand, lasts func()) {
		o := pick(r, w.services[2:]...).origins[r.IntN(2)]
		o.deaf.Lock()
		defer o.deaf.Unlock()
		lasts()
	}},
	{"an origin drains", func(w *world, r *rand.Rand, lasts func()) {
		o := w.someOrigin(r)
		ctx, cancel := context.WithTimeout(context.Background(), timeout/2)
		defer cancel()
		_ = o.server.Shutdown(ctx) // requests that hang outlast it
		o.kill()
		lasts()
		o.start()
	}},
}, {
	{"Redis dies", func(w *world, _ *rand.Rand, lasts func()) {
		w.redis.Kill()
		lasts()
		w.redis.Restart()
		w.users.allow(w.redis)
	}},
	{"Redis stalls", func(w *world, _ *rand.Rand, lasts func()) {
		defer w.redis.Freeze()()
		lasts()
	}},
	{"the issuer is down", func(w *world, _ *rand.Rand, lasts func()) {
		w.users.issuerDown.Store(true)
		defer w.users.issuerDown.Store(false)
		lasts()
	}},
}, {
	{"DNS is down", func(w *world, _ *rand.Rand, lasts func()) {
		w.dns.SetDown(true)
		defer w.dns.SetDown(false)
		lasts()
	}},
	{"a name loses an address", func(w *world, r *rand.Rand, lasts func()) {
		s := pick(r, w.services...)
		w.point(s, r.IntN(2))
		defer w.point(s, 0, 1)
		lasts()
	}},
	{"a name is gone", func(w *world, r *rand.Rand, lasts func()) {
		s := pick(r, w.services...)
		w.dns.Remove(s.host() + ".")
		defer w.point(s, 0, 1)
		lasts()
	}},
}, {
	{"the config changes", func(w *world, r *rand.Rand, _ func()) { w.reload(someVariant(r)) }},
	{"the config changes often", func(w *world, r *rand.Rand, _ func()) {
		for range 5 {
			w.reload(someVariant(r))
		}
	}},
	{"the config is wrong", func(w *world, _ *rand.Rand, _ func()) {
		if w.gateway.load("listeners: [") {
			w.wrong("a broken config was accepted")
		}
	}},
	{"the certificate is renewed", func(w *world, _ *rand.Rand, lasts func()) {
		next := w.ca.Server()
		check(w.t, os.WriteFile(w.cert.KeyFile, next.KeyPEM, 0o600))
		lasts()
		check(w.t, os.WriteFile(w.cert.CertFile, next.CertPEM, 0o600))
	}},
}, {
	{"the files are replaced", func(w *world, _ *rand.Rand, _ func()) { w.publishAll() }},
	{"the cache is purged", func(w *world, _ *rand.Rand, _ func()) { w.gateway.purge() }},
}}

func (w *world) someOrigin(r *rand.Rand) *origin { return pick(r, w.services...).origins[r.IntN(2)] }

// runFaults returns when the time is up and every fault has happened, or when
// something has gone wrong.
func (w *world) runFaults() {
	end, longest := time.Now().Add(*duration), min(*duration/4, 10*time.Second)
	var running sync.WaitGroup
	for i, lane := range lanes {
		running.Go(func() {
			r := random(math.MaxUint64 - uint64(i))
			lasts := func() { delay.By(time.Duration(r.Float64() * float64(longest))) }
			order := r.Perm(len(lane))
			for n := 0; (n < len(lane) || time.Now().Before(end)) && !w.t.Failed(); n++ {
				fault := lane[order[n%len(lane)]]
				if n >= len(lane) {
					fault = pick(r, lane...)
				}
				lasts() // as long a time without it
				fault.run(w, r, lasts)
				w.count("fault: " + fault.name)
			}
		})
	}
	running.Wait()
}
