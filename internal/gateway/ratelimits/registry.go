// Package ratelimits applies a config's rate limits to requests. A Registry holds the
// budgets, a Set is those of one route, and a Check takes one request through a Set.
package ratelimits

import (
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/sys/mono"
)

// A Registry holds the limits in force, and carries their budgets over reloads.
// It starts nothing that needs stopping.
type Registry struct {
	log      *slog.Logger
	throttle logs.Throttle
	current  atomic.Pointer[generation]
}

type generation struct {
	byName map[string]*limit
	redis  *redisconn.Conn // nil without Redis
}

// A limit is one config's view of a named limit.
type limit struct {
	*config.Limit
	registry *Registry
	fields   rate.Fields
	policy   []byte
	refusal  error
	selector attr.Selector // nil unless the limit is by a header or a claim

	// local decides, unless the limit is shared and Redis answers.
	local  *rate.Table
	shared *shared // nil unless the budgets are in Redis
	// occupancy takes the place of both in a limit on requests in flight.
	occupancy *occupancy
	counts    *counts
}

// counts last as long as a limit's name.
type counts struct {
	allowed, refused, wouldRefuse atomic.Uint64
	fallbacks, redisCalls         atomic.Uint64
}

// NewRegistry returns a registry with no limits.
func NewRegistry(log *slog.Logger) *Registry {
	r := &Registry{log: log}
	r.current.Store(&generation{})
	return r
}

// Configure puts limits in force. One that keeps its name and its key keeps what
// each client has spent. redis may be nil if no limit is shared. Calls must not overlap.
func (r *Registry) Configure(limits []*config.Limit, redis *redisconn.Conn) {
	old, next := r.current.Load(), &generation{map[string]*limit{}, redis}
	for _, settings := range limits {
		next.byName[settings.Name] = r.newLimit(settings, old.byName[settings.Name], redis)
	}
	r.current.Store(next)
}

// newLimit takes over what it can from old, which may be nil.
func (r *Registry) newLimit(settings *config.Limit, old *limit, redis *redisconn.Conn) *limit {
	l := &limit{
		Limit:    settings,
		registry: r,
		refusal:  &Refusal{settings.Name, settings.Status},
		selector: selectorFor(settings.By),
		counts:   &counts{},
	}
	if old != nil {
		l.counts = old.counts
	}

	sameKeys := old != nil && old.By.Source == l.By.Source && old.By.Name == l.By.Name && (old.InFlight > 0) == (l.InFlight > 0)
	if l.InFlight > 0 {
		l.occupancy = new(occupancy)
		if sameKeys {
			l.occupancy = old.occupancy
		}
		return l
	}

	l.fields = rate.NewFields(l.Name, l.Rule)
	l.policy = []byte(l.fields.Policy)
	sameBudgets := sameKeys && old.Rule == l.Rule && old.MaxKeys == l.MaxKeys
	if sameBudgets {
		l.local = old.local
	} else if l.local = rate.NewTable(l.Rule, l.MaxKeys); sameKeys {
		l.local.Inherit(old.local, int64(mono.Now()))
	}

	switch {
	case !l.Shared:
	case sameBudgets && old.Shared && old.shared.redis == redis:
		l.shared = old.shared
	default:
		l.shared = newShared(settings, redis, l.counts, r.log.With("limit", l.Name))
	}
	return l
}

// A Set is the limits of one route.
type Set struct {
	// enforced starts with the limits that fewest requests share, and so with
	// those that need a claim.
	enforced []*limit
	byClaim  int // how many of enforced need a claim
	dry      []*limit
	// waits says that some limit needs a claim, so that charging waits for authentication.
	waits bool
	// inFlight are for Slots, and the others for a Check.
	inFlight []*limit
}

// Set returns the set of these limits, which the last call of Configure was
// given. With none it returns nil, which admits everything.
func (r *Registry) Set(limits []*config.Limit) *Set {
	if len(limits) == 0 {
		return nil
	}
	s := &Set{}
	for _, settings := range limits {
		l, needsClaim := r.current.Load().byName[settings.Name], settings.By.Source == config.ByClaim
		if l.InFlight > 0 {
			s.inFlight = append(s.inFlight, l)
			continue
		}
		s.waits = s.waits || needsClaim
		if l.DryRun {
			s.dry = append(s.dry, l)
			continue
		}
		s.enforced = append(s.enforced, l)
		if needsClaim {
			s.byClaim++
		}
	}
	slices.SortStableFunc(s.enforced, func(a, b *limit) int { return cmp.Compare(b.By.Source, a.By.Source) })
	return s
}

// CountsInFlight reports whether the set has limits for Slots.
func (s *Set) CountsInFlight() bool { return s.inFlight != nil }

// take charges a request to a client, if its budget allows it.
func (l *limit) take(who *client, now mono.Time) rate.Decision {
	if l.shared == nil {
		return l.local.Take(who.key, int64(now))
	}
	d, answered := l.shared.decide(who, now, true)
	if !answered {
		l.counts.fallbacks.Add(1)
		return l.local.Take(who.key, int64(now))
	}
	if d.Allowed {
		// So that an outage does not begin with a fresh burst for everyone.
		l.local.Take(who.key, int64(now))
	}
	return d
}

// peek tells whether take would allow a request.
func (l *limit) peek(who *client, now mono.Time) rate.Decision {
	if l.shared == nil {
		return l.local.Peek(who.key, int64(now))
	}
	d, answered := l.shared.decide(who, now, false)
	if !answered {
		if d = l.local.Peek(who.key, int64(now)); !d.Allowed {
			l.counts.fallbacks.Add(1)
		}
	}
	return d
}

// A Refusal is the error of a request that is over a limit.
type Refusal struct {
	Limit string
	// Status is zero unless the limit has one of its own.
	Status int
}

func (r *Refusal) Error() string { return "over the limit " + r.Limit }
