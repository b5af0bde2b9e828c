package config

import (
	"iter"
	"slices"
)

// reserveClaimHeaders fills in each route's Reserved: the headers that a client must not send,
// because some route fills them from a claim. A server that trusts such a header on one route
// trusts it on all, whichever upstream leads to it. The upstreams of one route, with its canary
// and mirrors, count as one service, so each trusts what the others do.
func reserveClaimHeaders(routes []*Route) {
	if !slices.ContainsFunc(routes, func(r *Route) bool { return len(r.Auth) > 0 }) {
		return
	}
	filled, upstreamsOf := map[*Upstream][]string{}, identityUpstreams(routes)
	for _, r := range routes {
		for _, a := range r.Auth {
			for _, u := range upstreamsOf(r) {
				filled[u] = addNames(filled[u], a.FilledHeaders()...)
			}
			for u := range r.sideUpstreams() { // a route with no upstream may have mirrors
				filled[u] = addNames(filled[u], a.FilledHeaders()...)
			}
		}
	}
	trusted := trustedClaimHeaders{}
	for u, names := range filled {
		trusted.add(u, names)
	}

	own, spread := trusted.ofEach(routes), map[*Upstream][]string{}
	for _, r := range routes {
		names := ofRoute(own, r)
		for u := range r.Upstreams() {
			if len(own[u]) < len(names) {
				spread[u] = addNames(spread[u], names...)
			}
		}
		for u := range r.sideUpstreams() {
			spread[u] = addNames(spread[u], names...)
		}
	}
	for u, names := range spread {
		trusted.add(u, names)
	}

	reserved := trusted.ofEach(routes)
	for i, r := range routes {
		names := ofRoute(reserved, r)
		for u := range r.sideUpstreams() {
			names = addNames(trusted.of(u), names...)
		}
		for _, a := range r.Auth { // a route with no upstream may read them as variables
			names = addNames(names, a.FilledHeaders()...)
		}
		if names != nil {
			routes[i] = new(*r) // r may be in an earlier Config too
			routes[i].Reserved = names
		}
	}
}

// ofRoute joins the names of a route's upstreams.
func ofRoute(each map[*Upstream][]string, r *Route) (names []string) {
	for u := range r.Upstreams() {
		names = addNames(names, each[u]...)
	}
	return names
}

// trustedClaimHeaders are the headers that each server takes for claims.
type trustedClaimHeaders map[Address][]string

func (b trustedClaimHeaders) add(u *Upstream, names []string) {
	for address := range addressesOf(u) {
		b[address] = addNames(b[address], names...)
	}
}

func (b trustedClaimHeaders) of(u *Upstream) (names []string) {
	for address := range addressesOf(u) {
		names = addNames(names, b[address]...)
	}
	return names
}

// addressesOf starts with one that stands for the servers that u may be given later.
func addressesOf(u *Upstream) iter.Seq[Address] {
	return func(yield func(Address) bool) {
		_ = yield(Address{"upstream", u.Name}) && every(u.Servers, func(s Server) bool { return yield(s.Address) })
	}
}

// ofEach goes through an upstream's servers once, however many routes it has.
func (b trustedClaimHeaders) ofEach(routes []*Route) map[*Upstream][]string {
	if len(b) == 0 {
		return nil
	}
	each := make(map[*Upstream][]string, len(routes))
	for _, r := range routes {
		for u := range r.Upstreams() {
			if _, known := each[u]; !known {
				each[u] = b.of(u)
			}
		}
	}
	return each
}

// identityUpstreams returns a function that lists the upstreams to which a route may pass on
// an identity. After a reroute, that may be any.
func identityUpstreams(routes []*Route) func(*Route) []*Upstream {
	var all []*Upstream
	seen := map[*Upstream]bool{}
	for _, r := range routes {
		for u := range r.Upstreams() {
			if !seen[u] {
				seen[u], all = true, append(all, u)
			}
		}
	}
	return func(r *Route) []*Upstream {
		if r.Reroute != nil || r.Files != nil && r.Files.RerouteIndex {
			return all
		}
		return slices.Collect(r.Upstreams())
	}
}
