package ratelimits

import (
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/sys/mono"
)

// An occupancy counts each client's requests in flight.
type occupancy = fair.Count[rate.Key]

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
		case l.occupancy.Add(who.key, l.InFlight):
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
		s.first.in.Remove(s.first.key)
	}
}
