package auth

import (
	"crypto/rand"
	"reflect"
	"slices"
	"sync/atomic"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/upstream"
)

// checkCounts are about the slow checks of one auth, and outlive a change of its settings.
type checkCounts struct{ allowed, refused, failed, cached atomic.Uint64 }

func (g *Generation) countsOf(auth string) *checkCounts {
	if g.counts[auth] = g.registry.current.Load().counts[auth]; g.counts[auth] == nil {
		g.counts[auth] = new(checkCounts)
	}
	return g.counts[auth]
}

// decisionCache makes the cache when an auth first needs it, and gives it the config's size.
func (g *Generation) decisionCache() *decisions {
	r := g.registry
	if r.decisions.Load() == nil {
		r.decisions.Store(newDecisions())
	}
	d := r.decisions.Load()
	d.kept.SetMaximum(uint64(g.decisionsSize))
	return d
}

// newService keeps the decisions of the config in force, if they would be the same.
func (g *Generation) newService(a *config.Auth, target *upstream.Target) *service {
	s := &service{Auth: a, target: target, id: rand.Text(), counts: g.countsOf(a.Name)}
	if was := g.registry.current.Load().services[a.Name]; was != nil && was.target == target {
		before := *was.Forward
		if before.Upstream = a.Forward.Upstream; reflect.DeepEqual(&before, a.Forward) && reflect.DeepEqual(was.ClaimHeaders, a.ClaimHeaders) {
			s.id = was.id
		}
	}
	return s
}

// Policy returns the policy for a route of the generation's config, or nil if the
// route has no auth.
func (g *Generation) Policy(r *config.Route) *Policy {
	if len(r.Auth) == 0 {
		return nil
	}
	p := &Policy{registry: g.registry, mode: r.AuthMode, skip: r.SkipAuth}
	jwts := slices.DeleteFunc(slices.Clone(r.Auth), func(a *config.Auth) bool { return !a.TakesJWTs() })
	for _, a := range r.Auth {
		switch {
		case a.Forward != nil:
			p.methods = append(p.methods, g.newForward(g.services[a.Name], r))
		case !a.TakesJWTs():
			p.methods = append(p.methods, g.local[a.Name])
		case r.AuthMode == config.AuthAll:
			p.methods = append(p.methods, g.issuerSet(a))
		case a == jwts[0]: // together, so that a token is looked up once
			p.methods = append(p.methods, g.issuerSet(jwts...))
		}
	}
	for _, required := range r.Require {
		p.require = append(p.require, newRequirement(required, len(jwts) > 0))
	}
	return p
}

func (g *Generation) newForward(s *service, r *config.Route) *forward {
	f := &forward{service: s, form: newQuestionForm(s.Forward, s.id, r)}
	if c := s.Forward.Cache; c.TTL > 0 || c.Refusals > 0 {
		f.decisions = g.decisionCache()
	}
	return f
}
