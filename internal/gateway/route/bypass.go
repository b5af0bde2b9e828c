package route

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
)

// Two routes can lead to one path on a server. With /public/ stripped,
// /public/admin/ arrives as /admin/; and a host's / wins over an /admin/ for any
// host. So routes are also laid out by the paths that their servers see, and
// there the most specific one must not have protection that the request skipped.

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

// prepareBypassCheck fills in t.upstreamPaths, if any route may be a way around another.
func (t *Table) prepareBypassCheck() {
	if !slices.ContainsFunc(t.routes, func(r *config.Route) bool { return changesPath(r) || len(r.Hosts) > 0 }) ||
		!slices.ContainsFunc(t.routes, func(r *config.Route) bool { return closes(r) || !unprotected.ProtectsLike(r) }) {
		return
	}
	views, forwarding := serverViews(t.routes), new(tree)
	upstreamPaths := make([][]*upstreamPath, len(t.routes))
	for i, r := range t.routes {
		if r = t.asForwarding(r); r.Upstream == nil || r.Pathless && !changesPath(r) {
			continue
		}
		for j := range t.patterns[i] {
			pattern := &t.patterns[i][j]
			if upstreamPaths[i] = append(upstreamPaths[i], views[r.Upstream].add(r, pattern, nil)); r.Internal {
				continue
			}
			for _, root := range forwarding.rootsFor(r.Hosts) {
				root.endpointFor(pattern.Outline()).add(r, i, j)
			}
		}
	}
	for i, r := range t.routes {
		for j := range t.patterns[i] {
			if !closes(r) {
				break
			}
			pattern := &t.patterns[i][j]
			if e, _ := forwarding.find([]byte(orAny(r.Hosts)[0]), samplePath(*pattern)); e != nil {
				if around := upstreamPaths[e.choices[0].route][e.choices[0].path]; !rewritesPath(around.Route) {
					around.view.add(r, pattern, around)
				}
			}
		}
	}
	for _, a := range slices.Concat(upstreamPaths...) {
		if a.assess() {
			t.upstreamPaths = upstreamPaths
		}
	}
}

// closes reports whether a route keeps all clients from its paths.
func closes(r *config.Route) bool {
	return (r.RefusesAll() && r.Upstream == nil || r.Internal) && !r.Pathless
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

// serverViews gives upstreams that have a server or a route in common the same view.
func serverViews(routes []*config.Route) map[*config.Upstream]*serverView {
	users, views := map[config.Address][]*config.Upstream{}, map[*config.Upstream]*serverView{}
	partners := map[*config.Upstream][]*config.Upstream{}
	for _, r := range routes {
		for u := range r.Upstreams() {
			if u != r.Upstream {
				partners[u], partners[r.Upstream] = append(partners[u], r.Upstream), append(partners[r.Upstream], u)
			}
			if _, known := views[u]; !known {
				views[u] = nil
				for _, server := range u.Servers {
					users[server.Address] = append(users[server.Address], u)
				}
			}
		}
	}
	var join func(*config.Upstream, *serverView)
	join = func(u *config.Upstream, view *serverView) {
		if views[u] != nil {
			return
		}
		views[u] = view
		for _, partner := range partners[u] {
			join(partner, view)
		}
		for _, server := range u.Servers {
			others := users[server.Address]
			delete(users, server.Address)
			for _, other := range others {
				join(other, view)
			}
		}
	}
	for u := range views {
		join(u, new(serverView))
	}
	return views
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

// skips reports whether a request gains by reaching other's paths through a.
func (a *upstreamPath) skips(other *upstreamPath) bool {
	switch {
	case a.UpstreamHost != other.UpstreamHost && a.UpstreamHost != "" && other.UpstreamHost != "":
		return false // two sites of one server
	case other.around != nil:
		// A path that is closed to the public is often meant to be open by a stricter route.
		return other.around.AdmitsOnly(a.Route) && (a.earlier == nil || other.around.AdmitsOnly(a.earlier))
	case a.earlier != nil && !unprotected.AdmitsOnly(other.Route) && a.earlier.AdmitsOnly(other.Route):
		return false
	case a.rewritten && !other.rewritten:
		return !a.ProtectsLike(other.Route)
	}
	// Here a names the server's path itself, and its other settings are its own affair.
	return !a.AdmitsOnly(other.Route)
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

// isBypass reports whether the request would reach, on its server, a path that
// another route protects. s is nil if the table is simple.
func (t *Table) isBypass(s *search, match Match, kind pathKind, method, host, path []byte) bool {
	if t.upstreamPaths[match.Route] == nil {
		return false
	}
	a := t.upstreamPaths[match.Route][match.Path]
	if a.risky == 0 || a.checkedLate || kind&tricky == 0 && a.risky&a.initialAtServer(path, match.Prefix) == 0 {
		return false
	}
	// As in the check of variants, a path that its own route spells keeps its ending.
	if a.ReplacePrefix == "" {
		return a.reachesProtected(s, method, host, path, a.pattern.Regex == nil && len(path)-match.Prefix <= len("/"))
	}
	r := readingsPool.Get().(*readings)
	defer readingsPool.Put(r)
	r.variant = AppendRewritten(r.variant[:0], path, match.Prefix, a.ReplacePrefix)
	return a.reachesProtected(s, method, host, r.variant, false)
}

// reachesProtected takes a path as the server gets it.
func (a *upstreamPath) reachesProtected(s *search, method, host, path []byte, spelled bool) bool {
	r := readingsPool.Get().(*readings)
	defer readingsPool.Put(r)
	if !r.collect(path) {
		return true
	}
	for _, reading := range r.paths {
		if r.variant = appendFolded(r.variant[:0], reading); a.skipsAll(a.ownersOf(host, r.variant), method) {
			return true
		}
		if s != nil && s.skipsApart(a, r.variant) {
			return true
		}
		// A prefix takes a path with either ending, so only an exact route is news.
		if r.variant = toggleSlash(r.variant); s != nil && !spelled && len(r.variant) > 0 && s.skipsApart(a, r.variant) {
			return true
		}
		if owners := a.ownersOf(host, r.variant); !spelled && owners != nil && owners[0].exact && a.skipsAll(owners, method) {
			return true
		}
	}
	return false
}

func (a *upstreamPath) initialAtServer(path []byte, prefix int) uint32 {
	if len(a.ReplacePrefix) > len("/") {
		return initialOf(a.ReplacePrefix[1])
	}
	if a.ReplacePrefix != "" {
		path = path[prefix:]
	}
	if a.pattern.Partial || len(path) <= len("/") {
		return anyInitial
	}
	return initialOf(path[1])
}

// ownersOf returns the most specific routes for a path at the server, or nil if
// they are no more so than a.
func (a *upstreamPath) ownersOf(host, path []byte) (owners []*upstreamPath) {
	rank := a.floor
	a.view.eachRoot(host, func(root *node) bool {
		if e, _ := root.find(path); e != nil && e.place.upstreamPaths[0].rank > rank {
			owners, rank = e.place.upstreamPaths, e.place.upstreamPaths[0].rank
		}
		return true
	})
	return owners
}

// skipsAll is skips for each of the owners that would take the method.
func (a *upstreamPath) skipsAll(owners []*upstreamPath, method []byte) bool {
	bestFit, skipsAll := -1, false
	for _, owner := range owners {
		if fit := owner.fit(method); fit > bestFit {
			bestFit, skipsAll = fit, a.goesAround(owner)
		} else if fit == bestFit {
			skipsAll = skipsAll && a.goesAround(owner)
		}
	}
	return skipsAll
}

// goesAround is skips, unless the config puts a first: by an order or a regular expression,
// between two routes of one host that leave the path as it is.
func (a *upstreamPath) goesAround(owner *upstreamPath) bool {
	if !a.skips(owner) {
		return false
	}
	if a.rewritten || owner.rewritten || isSimple(a.Route, *a.pattern) && isSimple(owner.Route, *owner.pattern) {
		return true
	}
	return !slices.ContainsFunc(orAny(a.Hosts), func(host string) bool { return slices.Contains(orAny(owner.Hosts), host) })
}

// skipsApart reports whether a goes around one of the view's routes apart, to a path at the server.
func (s *search) skipsApart(a *upstreamPath, path []byte) bool {
	s.path, s.others = path, s.gather(s.others[:0], &a.view.apart, path)
	for _, c := range s.others {
		// A route that names a path in the expression's own area is an exception to it.
		expr := c.place.pattern.Regex
		if expr != nil && expr.Match(a.base) {
			continue
		}
		for _, owner := range c.place.upstreamPaths {
			if (expr != nil || owner.rank >= a.floor) && owner.fit(s.head.Method) > 0 && a.goesAround(owner) &&
				s.judgeRoute(owner.Route, owner.pattern).may {
				return true
			}
		}
	}
	return false
}

// fit is 2 for a route that names the method, 1 for one that takes any, and 0 otherwise.
func (a *upstreamPath) fit(method []byte) int {
	for _, name := range a.Methods {
		if name == string(method) || name == "GET" && string(method) == "HEAD" {
			return 2
		}
	}
	if len(a.Methods) == 0 {
		return 1
	}
	return 0
}
