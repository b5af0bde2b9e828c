package route

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
)

// A serverView holds the routes that share servers, by the paths that those see,
// in lower case. Its endpoints have upstreamPaths in place of choices.
type serverView struct {
	tree
	// apart has the routes that take only some requests for a path of whole segments: those
	// with conditions, a regular expression or a partial segment. None of them hides another.
	apart tree
	// guards stand for the protected upstreamPaths, one for all that are alike.
	guards []*upstreamPath
}

// An upstreamPath is a route as its servers see it.
type upstreamPath struct {
	*config.Route
	view *serverView
	// pattern is the one that clients' paths match.
	pattern *config.Pattern
	// base is the least path, in lower case, that a server gets from it.
	base []byte
	// rank is greater for the more specific of two patterns that match one path.
	// floor is the rank up to which the route itself names the paths that it sends.
	rank, floor string
	exact       bool
	// checkedLate says that Table.IsBypass checks its requests, and not the look-up.
	checkedLate bool
	// earlier is the route that rerouted the request under check, or nil.
	earlier *config.Route
	// rewritten says that the server sees another path than the client sends.
	rewritten bool
	// around is the route that a refusing one carves its path out of, or nil.
	around *config.Route
	// initials are those of the paths that this one, and those that it stands for, protect.
	initials uint32
	// risky are the initials of the paths that its own requests are checked for.
	risky uint32
}

// samplePath returns the least path that a pattern's outline matches.
func samplePath(p config.Pattern) (path []byte) {
	p = p.Outline()
	for _, segment := range p.Segments {
		if path = append(path, '/'); segment.Wildcard {
			path = append(path, anySegment...)
		}
		path = append(path, strings.ReplaceAll(segment.Literal, "%", "%25")...)
	}
	if p.Prefix {
		path = append(path, '/')
	}
	return path
}

func (v *serverView) add(r *config.Route, own *config.Pattern, around *upstreamPath) *upstreamPath {
	a := &upstreamPath{Route: r, view: v, pattern: own}
	pattern, fixed, owns := *own, (*config.Pattern)(nil), around != nil || !r.Internal
	if around == nil && rewritesPath(r) {
		start, whole := patternsOfRewrite(pattern, r.Rewrite)
		pattern, fixed, owns, a.rewritten = *cmp.Or(whole, &start), &start, owns && whole != nil, true
	} else if around == nil {
		pattern, a.rewritten = patternAtServer(pattern, r.ReplacePrefix), r.ReplacePrefix != ""
	} else if a.around = around.Route; around.ReplacePrefix != "" && pattern.Regex == nil {
		rest := pattern.Segments[min(len(around.pattern.Segments), len(pattern.Segments)):]
		pattern.Segments, a.rewritten = append(patternAtServer(*around.pattern, around.ReplacePrefix).Segments, rest...), true
	}
	pattern = foldPattern(pattern)
	a.base, a.exact = samplePath(pattern), !pattern.Prefix
	if a.rank = rankOf(pattern); pattern.Regex != nil {
		a.rank = rankOf(pattern.Outline())
	}
	if a.floor, a.checkedLate = a.rank, fixed != nil || r.Internal; fixed != nil {
		a.floor = rankOf(*fixed)
	}
	if !owns {
		return a // its requests are checked, but it neither protects a path nor opens one
	}
	if a.initials = anyInitial; pattern.IsSegments() && !r.IsConditional() {
		a.initials = newPlace(pattern, "").risk().initials
	}
	within := &v.tree
	if !pattern.IsSegments() || r.IsConditional() {
		within = &v.apart
	}
	for _, root := range within.rootsFor(r.Hosts) {
		e := root.endpointFor(pattern)
		if e.choices == nil {
			e.choices, e.place = []choice{}, &place{pattern: pattern}
		}
		e.place.upstreamPaths = append(e.place.upstreamPaths, a)
	}
	if around == nil && unprotected.ProtectsLike(r) {
		return a
	}
	i := slices.IndexFunc(v.guards, a.guardsLike)
	if i < 0 && len(v.guards) <= maxGuards {
		guard := *a
		i, v.guards = len(v.guards), append(v.guards, &guard)
	}
	if i < 0 {
		i = maxGuards // the last stands for all the rest
	}
	v.guards[i].initials |= a.initials
	return a
}

func (a *upstreamPath) guardsLike(other *upstreamPath) bool {
	return a.around == other.around && a.rewritten == other.rewritten &&
		a.UpstreamHost == other.UpstreamHost && a.ProtectsLike(other.Route) && other.ProtectsLike(a.Route)
}

// assess works out which of a's requests need a look, and reports whether any do.
func (a *upstreamPath) assess() bool {
	for i, guard := range a.view.guards {
		indirect := a.rewritten || guard.rewritten || len(a.Hosts) > 0
		if i == maxGuards || indirect && a.skips(guard) {
			a.risky |= guard.initials
		}
	}
	return a.risky != 0
}

func patternAtServer(own config.Pattern, path string) config.Pattern {
	if path == "" {
		return own
	}
	pattern := config.Pattern{Prefix: own.Prefix}
	if pattern.Prefix {
		path = strings.TrimSuffix(path, "/")
	}
	for _, segment := range strings.Split(path, "/")[1:] {
		if decoded, err := url.PathUnescape(segment); err == nil {
			segment = decoded
		}
		pattern.Segments = append(pattern.Segments, config.Segment{Literal: segment})
	}
	return pattern
}
