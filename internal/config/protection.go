package config

import (
	"slices"
	"strings"
)

// A protection is a route key that a client would gain something by bypassing.
type protection struct {
	key string
	// kept reports whether r is at least as strict in it as other.
	kept func(r, other *Route) bool
}

// Covers reports whether r has all the protection that other has, so that a
// request gains nothing by taking r to one of other's paths. It does not allocate.
func (r *Route) Covers(other *Route) bool {
	return r == other || r.RefusesAll() || r.firstLacking(protections, other) == ""
}

// AdmitsOnly reports whether r admits no client that other would refuse.
func (r *Route) AdmitsOnly(other *Route) bool { return r.firstLacking(accessProtections, other) == "" }

// restrictsAccess reports whether r refuses some client that a plain route admits.
func (r *Route) restrictsAccess() bool { return !plainRoute.AdmitsOnly(r) }

var plainRoute = new(Route)

// ProtectsLike is AdmitsOnly, and also asks for other's limits, max_body and request_headers.
func (r *Route) ProtectsLike(other *Route) bool {
	return r.firstLacking(requestProtections, other) == ""
}

// Exposes reports whether a request that r takes in other's place gets past a refusal, or
// past what other does to requests for the same servers. It overlooks the rest of what
// Covers compares, for routes that are usually split off just to set a response header.
func (r *Route) Exposes(other *Route) bool {
	switch {
	case r == other || r.RefusesAll() || r.Redirect != nil && other.redirectsToHTTPS():
		return false
	case other.RefusesAll() || other.Internal && !r.Internal || other.redirectsToHTTPS() || !r.AdmitsOnly(other):
		return true
	}
	return r.ReachesServerOf(other) &&
		(!r.ProtectsLike(other) || r.Unprotected && !other.Unprotected)
}

func (r *Route) firstLacking(among []protection, other *Route) (key string) {
	if other.closesUpstream() && !r.RefusesAll() {
		return "respond"
	}
	for _, p := range among {
		if !p.kept(r, other) {
			return p.key
		}
	}
	return ""
}

// SameProtection reports whether two routes admit the same clients.
func (r *Route) SameProtection(other *Route) bool {
	return r.Allow.equal(other.Allow) && r.Deny.equal(other.Deny) &&
		r.sameAccess(other.Access) && slices.Equal(r.Limits, other.Limits) &&
		r.RefusesAll() == other.RefusesAll()
}

// SameDestination reports whether two routes send requests to the same service,
// and with the same fields of their own, which may be credentials.
func (r *Route) SameDestination(other *Route) bool {
	return sameServers(r.Upstream, other.Upstream) && r.sameSplit(other) && sameReroute(r.Reroute, other.Reroute) && r.UpstreamHost == other.UpstreamHost &&
		r.RequestHeaders.include(other.RequestHeaders) && other.RequestHeaders.include(r.RequestHeaders)
}

func sameServers(a, b *Upstream) bool {
	return a == b || a != nil && b != nil && len(a.Servers) > 0 &&
		slices.EqualFunc(a.Servers, b.Servers, func(a, b Server) bool { return a.Address == b.Address })
}

// RefusesAll recognises a route that exists to block a path.
func (r *Route) RefusesAll() bool {
	return r.Respond != nil && r.Respond.Status >= 400 && (r.Files == nil || r.Files.Closed)
}

// closesUpstream recognises a protected route that has failed alone. No other has both actions.
func (r *Route) closesUpstream() bool { return r.Respond != nil && r.Upstream != nil }

// redirectsToHTTPS recognises a route that exists to keep its paths off plain
// HTTP: it sends them to https, and otherwise leaves them as they are.
func (r *Route) redirectsToHTTPS() bool {
	if r.Redirect == nil || r.Files != nil {
		return false
	}
	scheme, _, to := splitURL(sampleURL(r.Redirect.To) + r.Redirect.Prefix)
	if to == samplePath || to == samplePath+"?q" {
		return scheme == "https"
	}
	from := r.Path[1:]
	if strings.HasSuffix(from, "...}") {
		from = from[:strings.LastIndexByte(from, '{')]
	}
	return scheme == "https" && strings.TrimPrefix(to, "/") == from
}

// followsFrom reports whether every token that meets other meets r.
func (r Requirement) followsFrom(other Requirement) bool {
	if !slices.Equal(r.Claim, other.Claim) || !subset(r.All, other.All) {
		return false
	}
	return len(r.Any) == 0 || len(other.Any) > 0 && subset(other.Any, r.Any) ||
		slices.ContainsFunc(r.Any, func(value string) bool { return slices.Contains(other.All, value) })
}
