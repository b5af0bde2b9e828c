package route

import (
	"math"
	"slices"

	"example.com/plateau/internal/config"
)

// This file checks a path's readings (readings.go) and variants (variants.go) in a table that
// is not simple. There a server may also read a condition's variable differently. So the check
// goes through every route that could be meant, up to the first that certainly is.

// A matchedRoute takes the request as it was sent.
type matchedRoute struct {
	*config.Route
	simple bool
}

func (s *search) isAmbiguous(match Match, own candidate, path []byte) bool {
	route := matchedRoute{s.routes[match.Route], isSimple(s.routes[match.Route], own.place.pattern)}
	kind := kindOf(path)
	if own.place.pattern.Partial && match.Prefix < len(path) && path[match.Prefix] == '.' {
		kind |= tricky // /api* with /v2/ in its place makes /v2/../x of /api../x
	}
	s.thorough = true
	switch {
	case route.RefusesAll():
		return false
	case !s.alike && !s.lacksNothing(match.Route) && s.readingIsUnsafe(route, own, kind):
		return true
	case kind&tricky != 0 && s.otherReadingIsUnsafe(route, match, path):
		return true
	}
	s.path = path
	return s.upstreamPaths != nil && s.isBypass(s, match, kind, s.head.Method, s.head.Host, path)
}

// maxCompared is the largest table in which a route is compared with all others. The route's
// first request waits for that.
const maxCompared = 256

// The values of Table.compared.
const (
	notCompared = iota
	lacksNone
	lacksSome
)

// lacksNothing reports whether a route is known to have every other's protection, so that
// it cannot matter which of them a request was meant for.
func (t *Table) lacksNothing(index int) bool {
	if t.compared == nil {
		return false
	}
	known := &t.compared[index]
	if known.Load() == notCompared {
		r, verdict := t.routes[index], uint32(lacksNone)
		if slices.ContainsFunc(t.routes, func(other *config.Route) bool { return len(other.Methods) > 0 || r.Exposes(other) || !r.Covers(other) }) {
			verdict = lacksSome
		}
		known.Store(verdict)
	}
	return known.Load() == lacksNone
}

func (s *search) otherReadingIsUnsafe(route matchedRoute, match Match, path []byte) bool {
	r := readingsPool.Get().(*readings)
	defer readingsPool.Put(r)
	if route.ReplacePrefix != "" && r.leavesPrefix(path[match.Prefix:]) {
		return true
	}
	if s.alike && !mayClimb(path) {
		return false
	}
	if !r.collect(path) {
		return true
	}
	climbs := slices.ContainsFunc(r.paths, hasDotDot)
	for _, reading := range r.paths[1:] {
		s.read(reading)
		other, own := s.pick()
		switch {
		case other.Outcome == MethodNotAllowed || other.Outcome == NoRoute && climbs:
			return true
		case other.Outcome == Found && climbs && climbsAway(route.Route, s.routes[other.Route]):
			return true
		case !s.alike && (s.anyLacking(route, s.found, nil) || s.variantIsUnsafe(route, own, everyKind)):
			return true
		}
	}
	return false
}

// readingIsUnsafe checks the path as it was sent, where only conditions are in doubt.
func (s *search) readingIsUnsafe(route matchedRoute, own candidate, kind pathKind) bool {
	return s.conditional && s.anyLacking(route, s.found, nil) || s.variantIsUnsafe(route, own, kind)
}

// variantIsUnsafe reports whether s.path, in another case or with another ending, has
// protection that route lacks. own is the candidate that takes s.path as it is, if any.
func (s *search) variantIsUnsafe(route matchedRoute, own candidate, kind pathKind) bool {
	// A config that spells a path says that it differs from its look-alikes.
	spelled := own.endpoint != nil && own.place.pattern.IsSegments() && (!own.place.pattern.Prefix || own.rest == len("/"))
	if spelled && !own.place.hasWildcard() {
		return false
	}
	// byCase and bySlash report whether only such a variant leads to an endpoint.
	isLikeOwn := func(e *endpoint) bool {
		return own.endpoint != nil && own.place.pattern.IsSegments() && e.place.pattern.IsSegments() &&
			(spelled || e.place.pattern.Prefix) && slices.Equal(e.place.stem, own.place.stem)
	}
	byCase := func(e *endpoint) bool {
		return !isLikeOwn(e) && !slices.ContainsFunc(s.found, func(c candidate) bool { return c.endpoint == e })
	}
	bySlash := func(e *endpoint) bool {
		return !e.place.anyFolder && (byCase(e) || !isLikeOwn(e) && s.isFolderWithoutSlash(e, own))
	}
	if s.anyCapitals || kind&(capitals|tricky) != 0 {
		if s.variant = appendFolded(s.variant[:0], s.path); s.anyLacking(route, s.gatherFolded(s.variant), byCase) {
			return true
		}
		s.variant = toggleSlash(s.variant)
		if len(s.variant) > 0 && s.anyLacking(route, s.gatherFolded(s.variant), bySlash) {
			return true
		}
	}
	if s.variant = toggleSlash(append(s.variant[:0], s.path...)); len(s.variant) == 0 {
		return false
	}
	s.others = s.gather(s.others[:0], &s.strict, s.variant)
	return s.anyLacking(route, s.others, bySlash)
}

// isFolderWithoutSlash reports whether s.path is e's prefix without its slash, as /admin is for
// /admin/. An expression such as ~^/\w+$ takes the one and not the other, though many servers
// serve the same for both. One that spells the path is meant to.
func (s *search) isFolderWithoutSlash(e *endpoint, own candidate) bool {
	if p := &e.place.pattern; !p.Prefix || p.Partial || !slices.ContainsFunc(s.found, func(c candidate) bool { return c.endpoint == e && c.rest == 0 }) {
		return false
	}
	if own.endpoint == nil || own.place.pattern.Regex == nil {
		return true
	}
	return own.place.pattern.Regex.Prefix() != string(decodePath(&s.decoded, s.path))
}

// gatherFolded returns the endpoints that match a path in lower case, when case is ignored.
func (s *search) gatherFolded(path []byte) []candidate {
	if !s.anyCapitals {
		s.others = s.gather(s.others[:0], &s.strict, path)
		return s.others
	}
	s.lowered, s.others = s.gather(s.lowered[:0], &s.folded, path), s.others[:0]
	for _, c := range s.lowered {
		for _, c.endpoint = range c.place.caseVariants {
			s.others = append(s.others, c)
		}
	}
	return s.others
}

// anyLacking reports whether a route that could take the request, among the candidates, has
// protection that route lacks. With byVariant, the candidates are those of s.variant.
// Then only the ones that it accepts are compared, and they hide no others, since a
// server may not match them.
func (s *search) anyLacking(route matchedRoute, candidates []candidate, byVariant func(*endpoint) bool) bool {
	certain, lacking := int64(math.MaxInt64), int64(math.MaxInt64)
	if byVariant != nil && !slices.ContainsFunc(candidates, func(c candidate) bool { return byVariant(c.endpoint) }) {
		return false
	}
	path := s.path
	for _, c := range candidates {
		isVariant := byVariant != nil && byVariant(c.endpoint)
		if s.path = path; isVariant {
			s.path = s.variant // its conditions are about the path that leads there
		}
		refusesMethod, settled := int64(math.MaxInt64), false
		for _, choice := range s.choicesOf(c.endpoint) {
			v, precedence := s.judge(&choice), c.precedence(&choice)
			if !choice.takes(s.head.Method) {
				if v.may && s.routes[choice.route] != route.Route {
					refusesMethod = min(refusesMethod, precedence)
				}
				continue
			}
			if v.may && (isVariant || byVariant == nil) && route.lacks(s.routes[choice.route], c.place.pattern) {
				lacking = min(lacking, precedence)
			}
			if settled = v.must; settled {
				if !isVariant {
					certain = min(certain, precedence)
				}
				break
			}
		}
		if isVariant && !settled {
			lacking = min(lacking, refusesMethod) // it protects by its 405
		}
	}
	s.path = path
	return lacking != math.MaxInt64 && lacking <= certain
}

// lacks reports whether a request gains by taking r in place of other, which has that pattern.
func (r matchedRoute) lacks(other *config.Route, pattern config.Pattern) bool {
	if r.simple && isSimple(other, pattern) {
		return !r.Covers(other)
	}
	return r.Exposes(other)
}
