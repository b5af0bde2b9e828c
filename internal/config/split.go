package config

import (
	"cmp"
	"iter"
	"slices"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

const (
	maxShares      = 100
	maxShareWeight = 1_000_000
)

// A Share is one part of a route's requests. It has an Upstream or a Respond.
type Share struct {
	Weight   int
	Upstream *Upstream
	Respond  *Respond
	// These include the route's own edits.
	RequestHeaders, ResponseHeaders HeaderEdits
}

// split returns the shares of a route, and the first upstream among them.
func (b *builder) split(list *[]spec.Share) (split []Share, first *Upstream) {
	total, forwards, before := 0, false, b.mistakes()
	for _, s := range atMost(b, maxShares, "shares", items(b, list)) {
		share := Share{Weight: 1, Upstream: parse(b, &s.Upstream, nil, b.upstreamNamed), Respond: b.respond(s.Respond)}
		if s.Weight != nil && b.inRange(s.Weight, 0, maxShareWeight) {
			share.Weight = *s.Weight
		}
		switch {
		case b.at(s).lacks(&s.Upstream, &s.Respond):
			b.at(s).fail("share does nothing; give it an upstream or a respond")
		case s.Upstream != "" && s.Respond != nil:
			b.at(&s.Respond).fail("share has both upstream and respond; keep one")
		}
		split, first = append(split, share), cmp.Or(first, share.Upstream)
		total, forwards = total+share.Weight, forwards || s.Upstream != ""
	}
	switch faulty := b.mistakes() > before; {
	case faulty || split == nil:
	case total == 0:
		b.at(list).fail("every weight is 0, so no request would be served; raise one")
	case !forwards:
		b.at(list).fail("no share has an upstream; give the route a respond instead")
	}
	return split, first
}

// withShareEdits returns r's shares with their header edits, once r has its own.
func (b *builder) withShareEdits(s *spec.Route, r *Route) []Share {
	from := s.Split
	if from == nil {
		from = b.spec.Defaults.Split
	}
	split := slices.Clone(r.Split)
	for i := range split {
		split[i].RequestHeaders = b.requestEdits(from[i].RequestHeaders, r.RequestHeaders)
		split[i].ResponseHeaders = b.headerEdits(from[i].ResponseHeaders, r.ResponseHeaders, variable.Answering)
		split[i].Respond = b.fillRespond(b.at(&from[i]), from[i].Respond, split[i].Respond, split[i].ResponseHeaders)
	}
	return split
}

// ForShare returns the route as it is for the requests of one share.
func (r *Route) ForShare(s Share) *Route {
	part := *r
	part.Split, part.Mirrors, part.Upstream, part.Respond = nil, nil, s.Upstream, s.Respond
	part.RequestHeaders, part.ResponseHeaders = s.RequestHeaders, s.ResponseHeaders
	return &part
}

// Upstreams yields every upstream that the route sends requests to, apart from a canary.
// One may come twice.
func (r *Route) Upstreams() iter.Seq[*Upstream] {
	return func(yield func(*Upstream) bool) {
		r.everyShare(func(s Share) bool { return s.Upstream == nil || yield(s.Upstream) })
	}
}

// everyShare takes a route that has no split for a single share.
func (r *Route) everyShare(holds func(Share) bool) bool {
	if r.Split == nil {
		return holds(Share{Upstream: r.Upstream, RequestHeaders: r.RequestHeaders, ResponseHeaders: r.ResponseHeaders})
	}
	return every(r.Split, holds)
}

// ReachesServerOf reports whether some server gets requests from both routes.
func (r *Route) ReachesServerOf(other *Route) bool {
	for a := range r.Upstreams() {
		for b := range other.Upstreams() {
			if shareServer(a, b) {
				return true
			}
		}
	}
	return false
}

func (r *Route) sameSplit(other *Route) bool {
	return slices.EqualFunc(r.Split, other.Split, func(a, b Share) bool {
		return sameServers(a.Upstream, b.Upstream) && a.editsRequestsLike(b) && b.editsRequestsLike(a)
	})
}

// sharesKeep reports whether, whichever share a request gets, r is as strict as other.
func (r *Route) sharesKeep(other *Route, kept func(own, others Share) bool) bool {
	alike := func(a, b Share) bool { return a.Upstream == b.Upstream && kept(a, b) }
	return slices.EqualFunc(r.Split, other.Split, alike) || r.everyShare(func(a Share) bool {
		return other.everyShare(func(b Share) bool { return kept(a, b) })
	})
}

func (s Share) editsRequestsLike(other Share) bool {
	return s.RequestHeaders.include(other.RequestHeaders)
}

func (s Share) editsResponsesLike(other Share) bool {
	return s.ResponseHeaders.include(other.ResponseHeaders)
}

// shareServer reports whether two upstreams have a server in common.
func shareServer(a, b *Upstream) bool {
	if a == b || b == nil {
		return a == b
	}
	return slices.ContainsFunc(b.Servers, hasServer(a))
}

// hasServer returns a test for whether u has a server's address.
func hasServer(u *Upstream) func(Server) bool {
	addresses := map[Address]bool{}
	for _, server := range u.Servers {
		addresses[server.Address] = true
	}
	return func(server Server) bool { return addresses[server.Address] }
}
