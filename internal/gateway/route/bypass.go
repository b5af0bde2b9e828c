package route

import (
	"slices"
	"strings"

	"example.com/plateau/internal/config"
)

// Two routes can lead to one path on a server. With /public/ stripped,
// /public/admin/ arrives as /admin/; and a host's / wins over an /admin/ for any
// host. So routes are also laid out by the paths that their servers see, and
// there the most specific one must not have protection that the request skipped.
// serverview.go makes that layout, and this file checks requests against it.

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
	r.variant = AppendRewritten(r.variant[:0], path, match.Prefix, a.Route)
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
		// A prefix takes a path with either ending, so only an exact route can differ.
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

// skips reports whether a request gains by reaching other's paths through a.
func (a *upstreamPath) skips(other *upstreamPath) bool {
	switch {
	case namesOtherSite(a.Route, other.Route):
		return false // two sites of one server
	case other.around != nil:
		// A path that is closed to the public is often meant to be open by a stricter route.
		return other.around.AdmitsOnly(a.Route) && (a.earlier == nil || other.around.AdmitsOnly(a.earlier))
	case a.earlier != nil && !unprotected.AdmitsOnly(other.Route) && a.earlier.AdmitsOnly(other.Route):
		return false
	case a.rewritten && !other.rewritten:
		return !a.ProtectsLike(other.Route)
	}
	// Here a names the server's path itself, and its other settings are deliberate.
	return !a.AdmitsOnly(other.Route)
}

// namesOtherSite reports whether two routes never send the same Host, whatever a client sends.
func namesOtherSite(a, b *config.Route) bool {
	x, y := a.UpstreamHost, b.UpstreamHost
	if !a.HasVariableHost() && !b.HasVariableHost() {
		return x != y && x != "" && y != ""
	}
	// Only the text after the last variable is certain.
	x, y = x[strings.LastIndexByte(x, '}')+1:], y[strings.LastIndexByte(y, '}')+1:]
	return !strings.HasSuffix(x, y) && !strings.HasSuffix(y, x)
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
