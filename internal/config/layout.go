package config

import (
	"slices"
	"strings"
)

// A placedRoute is a route with what its spec says beyond the Route itself.
type placedRoute struct {
	*Route
	at       field
	patterns []Pattern
	// exact says that the path is meant without those beneath it.
	exact bool
	// everywhere says that the route itself has listeners: "*".
	everywhere bool
	// matched says that it has valid matches, and no earlier route has one of them.
	matched bool
	// guarded says that it is meant to keep some clients out, even if it fails to say which.
	guarded bool
}

// A routePath is a route under one of its paths.
type routePath struct {
	*placedRoute
	Pattern
}

func pathsOf(routes []*placedRoute) []routePath {
	paths := make([]routePath, 0, len(routes))
	for _, r := range routes {
		for _, pattern := range r.patterns {
			paths = append(paths, routePath{r, pattern})
		}
	}
	return paths
}

// A layout holds routes by host and path, for the checks on how they fit
// together. It ranks them as package route does for requests. It leaves out those
// that take only some of the requests for a path of whole segments.
type layout map[string]*branch // by host, which is empty for any

type branch struct {
	children      map[Segment]*branch
	exact, prefix group
}

// A group is the routes that share a host and a path.
type group []*placedRoute

func newLayout(paths []routePath) layout {
	l := layout{}
	for _, p := range paths {
		for _, host := range orAny(p.Hosts) {
			if l[host] == nil {
				l[host] = &branch{}
			}
			if p.IsSegments() && !p.IsConditional() {
				g := l[host].groupFor(p.Pattern)
				*g = append(*g, p.placedRoute)
			}
		}
	}
	return l
}

// groupOf returns the routes for p's host and path, as they are when p's conditions hold.
func (l layout) groupOf(p routePath, host string) group {
	switch {
	case !p.IsSegments():
		return group{p.placedRoute}
	case p.IsConditional():
		return append(group{p.placedRoute}, *l[host].groupFor(p.Pattern)...)
	}
	return *l[host].groupFor(p.Pattern)
}

func (b *branch) groupFor(pattern Pattern) *group {
	for _, segment := range pattern.Segments {
		if b.children == nil {
			b.children = map[Segment]*branch{}
		}
		if b.children[segment] == nil {
			b.children[segment] = &branch{}
		}
		b = b.children[segment]
	}
	if pattern.Prefix {
		return &b.prefix
	}
	return &b.exact
}

// prefixesOver returns the prefix routes that match everything beneath a path, best first.
func (l layout) prefixesOver(host string, path []Segment) (groups []group) {
	for {
		groups = l[host].appendPrefixes(groups, path)
		if host == "" {
			return groups
		}
		if _, parent, found := strings.Cut(strings.TrimPrefix(host, "*."), "."); found {
			host = "*." + parent
		} else {
			host = ""
		}
	}
}

func (b *branch) appendPrefixes(groups []group, path []Segment) []group {
	if b == nil {
		return groups
	}
	if len(path) > 0 {
		groups = b.children[path[0]].appendPrefixes(groups, path[1:])
		if path[0].Literal != "" {
			groups = b.children[Segment{Wildcard: true}].appendPrefixes(groups, path[1:])
		}
	}
	if len(b.prefix) > 0 {
		groups = append(groups, b.prefix)
	}
	return groups
}

// isOn reports whether the group decides on a listener, if only by a 405.
func (g group) isOn(listener string) bool {
	return slices.ContainsFunc(g, func(r *placedRoute) bool { return r.IsOn(listener) })
}

// routeFor returns the route that gets a method on a listener, or nil. The empty
// method stands for one that no route names.
func (g group) routeFor(listener, method string) *placedRoute {
	var best *placedRoute
	bestRank := 0
	for _, r := range g {
		var rank int
		switch {
		case !r.IsOn(listener):
			continue
		case slices.Contains(r.Methods, method):
			rank = 3
		case method == "HEAD" && slices.Contains(r.Methods, "GET"):
			rank = 2
		case len(r.Methods) == 0:
			rank = 1
		default:
			continue
		}
		if len(r.Listeners) > 0 {
			rank += 3
		}
		if best == nil || r.Order < best.Order || r.Order == best.Order && rank > bestRank {
			best, bestRank = r, rank
		}
	}
	return best
}

// chooses reports whether r gets any of the group's requests on a listener.
func (g group) chooses(r *placedRoute, listener string) bool {
	return slices.ContainsFunc(orAny(r.Methods), func(method string) bool { return g.routeFor(listener, method) == r })
}

// methodsOf returns every method that the groups tell apart.
func methodsOf(groups ...group) []string {
	methods := []string{""}
	for _, g := range groups {
		for _, r := range g {
			methods = addNames(methods, r.Methods...)
		}
	}
	return methods
}
