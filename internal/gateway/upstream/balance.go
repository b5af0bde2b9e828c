package upstream

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

type outlierView = control.OutlierView[*Server]

type member struct {
	*Server
	weight int
	backup bool
	// addressHash is set if the upstream balances by hash.
	addressHash uint64
}

// busierThan reports whether m has over so many times the other's requests in flight, by weight.
func (m *member) busierThan(other *member, times int) bool {
	return m.InFlight()*other.weight > times*other.InFlight()*m.weight
}

// A balancer chooses among a fixed set of servers.
type balancer struct {
	method    config.Balance
	slowStart time.Duration
	maxLoad   float64
	members   []member
	// primary has the members that are no backups. It is nil unless there are both kinds.
	primary *balancer
	tokens  tokens
	// ends holds the running total of the weights.
	ends   []int
	random *rand.Rand

	mu sync.Mutex
	// credit is each member's claim to the next turn of round robin.
	credit []int
}

// sharedSource is the runtime's generator, which any goroutine may use with no lock.
type sharedSource struct{}

func (sharedSource) Uint64() uint64 { return rand.Uint64() }

func newBalancer(settings *config.Upstream, members []member) *balancer {
	b := &balancer{method: settings.Balance, slowStart: settings.SlowStart, maxLoad: settings.MaxLoad, members: members}
	b.credit, b.random = make([]int, len(members)), rand.New(sharedSource{})
	total := 0
	for i, m := range members {
		total += m.weight
		if b.ends = append(b.ends, total); settings.Hash != nil {
			members[i].addressHash = xxhash.Sum64String(m.Name)
		}
	}
	if isBackup := func(m member) bool { return m.backup }; slices.ContainsFunc(members, isBackup) {
		if primary := slices.DeleteFunc(slices.Clone(members), isBackup); len(primary) > 0 {
			b.primary = newBalancer(settings, primary)
		}
	}
	return b
}

func (b *balancer) has(s *Server) bool {
	return slices.ContainsFunc(b.members, func(m member) bool { return m.Server == s })
}

// anyCompletes reports whether some server, backups apart, has lately completed a reply.
func (b *balancer) anyCompletes(now mono.Time) bool {
	return slices.ContainsFunc(cmp.Or(b.primary, b).members, func(m member) bool { return m.quiet(now) < failingAfter })
}

// usable yields the servers that may get requests, ejections apart, with their weights.
func (b *balancer) usable(yield func(*Server, int) bool) {
	for _, m := range b.members {
		if m.usable() && !yield(m.Server, m.weight) {
			return
		}
	}
}

// pick relaxes its conditions until some server meets them. In the end any server is
// better than none: all may look unhealthy only because all are overloaded.
func (b *balancer) pick(now mono.Time, tried []*Server, affinity Affinity, outliers *outlierView) *Server {
	switch len(b.members) {
	case 0:
		return nil
	case 1:
		return b.members[0].Server
	}
	inRotation := func(s *Server) bool { return !s.takenOut.Load() }
	untried := func(s *Server) bool { return inRotation(s) && !slices.Contains(tried, s) }
	fit := func(s *Server) bool { return s.usable() && !outliers.Ejected(s) && untried(s) }
	if affinity.Server != nil && fit(affinity.Server) {
		return affinity.Server
	}
	// Drawn once for a request, or each further pass would raise a slow-starting server's share.
	chance := b.random.Float64()
	warm := func(s *Server) bool {
		// Chance must not move a key from server to server.
		return fit(s) && (affinity.hasKey || chance < s.share(now, b.slowStart) && (chance < 0.5 || !outliers.Halved(s)))
	}
	if b.primary != nil {
		for _, eligible := range [...]func(*Server) bool{warm, fit} {
			if s := b.primary.pickAmong(now, affinity, outliers, func(s *Server) bool { return eligible(s) && !s.down(now) }); s != nil {
				return s
			}
		}
		if s := b.pickAmong(now, affinity, outliers, func(s *Server) bool { return fit(s) && !s.down(now) }); s != nil {
			return s
		}
	}
	reached := func(s *Server) bool { return !s.probing.Load() && untried(s) }
	promising := func(s *Server) bool { return !s.unreachable.Load() && untried(s) }
	reachable := func(s *Server) bool { return !s.unreachable.Load() && inRotation(s) }
	for _, eligible := range [...]func(*Server) bool{warm, fit, reached, promising, reachable, untried, inRotation} {
		if s := b.pickAmong(now, affinity, outliers, eligible); s != nil {
			return s
		}
	}
	return b.pickAmong(now, affinity, outliers, func(*Server) bool { return true })
}

func (b *balancer) pickAmong(now mono.Time, affinity Affinity, outliers *outlierView, eligible func(*Server) bool) *Server {
	switch {
	case affinity.Server != nil && eligible(affinity.Server):
		return affinity.Server
	case affinity.hasKey:
		return b.byKey(affinity.key, eligible)
	case b.method == config.RoundRobin:
		return b.roundRobin(now, outliers, eligible)
	}
	first := b.draw(eligible)
	if first == nil {
		return nil
	}
	second := b.drawAnother(first, eligible)
	switch {
	case second == nil, outliers.Suspect(second.Server):
	// A client whose requests hang can make small differences in load that send all of
	// them to one server, and everybody else's to another.
	case outliers.SuspectOfHanging(first.Server) && !first.busierThan(second, 2):
	// A tie goes to the first, so that weights hold when nothing is in flight.
	case first.busierThan(second, 1):
		return second.Server
	}
	return first.Server
}

func (b *balancer) roundRobin(now mono.Time, outliers *outlierView, eligible func(*Server) bool) *Server {
	var first *member
	// A client whose requests always fail can fall in step with the turns, and make one
	// server look bad. Drawing at random spreads its requests.
	if outliers.AnySuspect() {
		first = b.draw(eligible)
	} else {
		first = b.nextInTurn(eligible)
	}
	if first == nil {
		return nil
	}
	if first.stalled(now) {
		if second := b.drawAnother(first, eligible); second != nil && first.busierThan(second, 2) {
			return second.Server
		}
	}
	return first.Server
}

func (b *balancer) drawAnother(first *member, eligible func(*Server) bool) *member {
	return b.draw(func(s *Server) bool { return s != first.Server && eligible(s) })
}

// draw picks an eligible member at random, by weight.
func (b *balancer) draw(eligible func(*Server) bool) *member {
	for range 3 {
		i := sort.SearchInts(b.ends, 1+b.random.IntN(b.ends[len(b.ends)-1]))
		if eligible(b.members[i].Server) {
			return &b.members[i]
		}
	}
	// Few are eligible, so look at them all.
	var chosen *member
	total := 0
	for i := range b.members {
		if m := &b.members[i]; eligible(m.Server) {
			if total += m.weight; b.random.IntN(total) < m.weight {
				chosen = m
			}
		}
	}
	return chosen
}

// nextInTurn is smooth weighted round robin: weights 2 and 1 give a, b, a rather
// than a, a, b.
func (b *balancer) nextInTurn(eligible func(*Server) bool) *member {
	b.mu.Lock()
	defer b.mu.Unlock()
	best, total := -1, 0
	for i, m := range b.members {
		if !eligible(m.Server) {
			continue
		}
		b.credit[i] += m.weight
		if total += m.weight; best < 0 || b.credit[i] > b.credit[best] {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	b.credit[best] -= total
	return &b.members[best]
}
