package ratelimits

import (
	"sync"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// An occupancy counts each client's requests in flight. A client with none takes no memory.
type occupancy struct {
	mu       sync.Mutex
	requests map[rate.Key]int
}

// enter counts a request, unless the client has most already.
func (o *occupancy) enter(key rate.Key, most int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.requests[key] >= most {
		return false
	}
	o.requests[key]++
	return true
}

func (o *occupancy) leave(key rate.Key) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.requests[key]--; o.requests[key] == 0 {
		delete(o.requests, key)
	}
}

func (o *occupancy) clients() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.requests)
}

// Slots are the places that one request holds in limits on requests in flight. The zero value holds none.
type Slots struct{ first *slot }

type slot struct {
	in   *occupancy
	key  rate.Key
	next *slot
}

// Take gets a place in each of the set's limits that needs a claim, or in each that does not.
// The error is a *Refusal. Release must follow in any case.
func (s *Slots) Take(set *Set, byClaim bool, request attr.Request, now mono.Time) error {
	for _, l := range set.inFlight {
		if (l.By.Source == config.ByClaim) != byClaim {
			continue
		}
		switch who := identify(l.By.Source, l.selector, l.PerIssuer, request); {
		case l.SkipEmpty && who.empty, s.holds(l.occupancy, who.key):
		case l.occupancy.enter(who.key, l.InFlight):
			l.counts.allowed.Add(1)
			s.first = &slot{l.occupancy, who.key, s.first}
		case l.DryRun:
			l.wouldRefuse(request, now)
		default:
			l.counts.refused.Add(1)
			return l.refusal
		}
	}
	return nil
}

// holds reports whether an earlier route of the request has taken the place.
func (s *Slots) holds(in *occupancy, key rate.Key) bool {
	for held := s.first; held != nil; held = held.next {
		if held.in == in && held.key == key {
			return true
		}
	}
	return false
}

// Release gives all the places back.
func (s *Slots) Release() {
	for ; s.first != nil; s.first = s.first.next {
		s.first.in.leave(s.first.key)
	}
}
