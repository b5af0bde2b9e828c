package proxy

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"example.com/plateau/internal/config"
)

// Each share of a route with weighted upstreams runs as a route of its own, which is in
// site.routes but not in the table. A request changes to it once it has been admitted.

// shares divide the requests of a route.
type shares struct {
	// first is the index in site.routes of the first share. The others follow it.
	first int
	// ends holds the running total of the weights.
	ends []uint64
	// sticky says that some share's upstream has an affinity cookie.
	sticky bool
	turn   atomic.Uint64
}

// withShares returns the routes followed by their shares.
func withShares(routes []*config.Route) ([]*config.Route, map[*config.Route]*shares) {
	all, of := slices.Clone(routes), map[*config.Route]*shares{}
	for _, r := range routes {
		if r.Split == nil || r.Respond != nil {
			continue
		}
		s, total := &shares{first: len(all)}, uint64(0)
		s.turn.Store(firstTurn())
		for _, share := range r.Split {
			if share.Weight > 0 {
				total += uint64(share.Weight)
				all, s.ends = append(all, r.ForShare(share)), append(s.ends, total)
				s.sticky = s.sticky || (share.Upstream != nil && share.Upstream.Cookie != nil)
			}
		}
		of[r] = s
	}
	return all, of
}

// goldenStep is 2⁶⁴ divided by the golden ratio. Its multiples, modulo 2⁶⁴, are spread evenly, so
// any run of requests is divided almost exactly, and no regular client always gets the same share.
const goldenStep = 0x9e3779b97f4a7c15

// firstTurn is random, or frequent reloads would favour the start of the sequence.
func firstTurn() uint64 { return rand.Uint64() }

// nextTurn returns the next of a sequence of numbers that covers [0, n) evenly.
func nextTurn(turn *atomic.Uint64, n uint64) uint64 {
	point, _ := bits.Mul64(turn.Add(goldenStep), n)
	return point
}

// chooseShare keeps a client with an affinity cookie on the share that has its server.
func (x *exchange) chooseShare() *liveRoute {
	s := x.route.shares
	routes := x.site.routes[s.first:][:len(s.ends)]
	if s.sticky {
		for _, r := range routes {
			if r.target == nil || r.target.Config.Cookie == nil {
				continue
			}
			if server := x.cookieServer(r.target); server != nil && server.Available(x.Now) {
				return r
			}
		}
	}
	i, _ := slices.BinarySearch(s.ends, 1+nextTurn(&s.turn, s.ends[len(s.ends)-1]))
	return routes[i]
}
