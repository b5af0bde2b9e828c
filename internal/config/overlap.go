package config

import (
	"slices"
	"strings"
)

// This file finds routes that take requests from each other in ways that only
// order, conditions and regular expressions make possible.

// A selection is what a route asks of a request besides its host and path. An empty
// field means nothing.
type selection struct{ listeners, methods, conditions string }

// A claim is the requests that a route asks for: by a host, the shape of a pattern and a selection.
type claim struct {
	host, shape string
	selection
}

// withoutUnreachable warns of each path whose requests all go to other routes, and
// returns the rest in the same memory.
func withoutUnreachable(paths []routePath) (reachable []routePath) {
	if !slices.ContainsFunc(paths, func(p routePath) bool { return p.Order != 0 || p.IsConditional() }) {
		return paths
	}
	// first has the route that is tried first, of those that select alike.
	first := map[claim]*placedRoute{}
	pathCount := make(map[string]int, len(paths)) // by host
	for _, p := range paths {
		for _, host := range orAny(p.Hosts) {
			pathCount[host]++
		}
	}
	for _, p := range paths {
		for _, host := range orAny(p.Hosts) {
			if pathCount[host] == 1 {
				continue
			}
			if c := (claim{host, p.shape(), p.selection()}); first[c] == nil || p.Order < first[c].Order {
				first[c] = p.placedRoute
			}
		}
	}
	reachable = paths[:0]
	for _, p := range paths {
		var other *placedRoute
		if every(orAny(p.Hosts), func(host string) bool {
			if other = nil; pathCount[host] > 1 {
				other = p.hiddenBy(first, host)
			}
			return other != nil
		}) {
			p.at.warn("path %s can never match, since the route %s comes first and takes all its requests; "+
				"remove it, or give it a lower order", quote(p.Text), other.at.where())
		} else if len(p.When) > 0 && writtenForm(p.When) == writtenForm(p.Unless) {
			p.at.warn("path %s can never match, since its when and unless are the same; remove one", quote(p.Text))
		} else {
			reachable = append(reachable, p)
		}
	}
	return reachable
}

func (r *Route) selection() selection {
	return selection{strings.Join(r.Listeners, "\n"), strings.Join(r.Methods, " "), r.conditionsKey()}
}

// hiddenBy returns a route that takes all of p's requests for a host, or nil.
func (p routePath) hiddenBy(first map[claim]*placedRoute, host string) *placedRoute {
	own, shape := p.selection(), p.shape()
	if other := first[claim{host, shape, own}]; other != p.placedRoute {
		return other
	}
	segments := p.Outline().Segments
	for depth := 0; ; depth++ {
		for _, listeners := range [...]string{"", own.listeners} {
			wider := [...]selection{{listeners, "", ""}, {listeners, own.methods, ""}, {listeners, "", own.conditions}, {listeners, own.methods, own.conditions}}
			for _, s := range slices.Compact(wider[:]) {
				if other := first[claim{host, shape, s}]; other != nil && other.Order < p.Order {
					return other
				}
			}
		}
		if depth > len(segments) {
			return nil
		}
		shape = Pattern{Segments: segments[:depth], Prefix: true}.shape()
	}
}

// checkRegexes reports a regular expression that takes paths from under a route that keeps
// clients out, and lets them in, with nothing to show that this is meant. In nginx it is a
// well-known way to lose the protection of /admin/ to \.php$.
func checkRegexes(paths []routePath) {
	type scope struct {
		host  string
		order int
	}
	regexes := map[scope][]routePath{}
	for _, p := range paths {
		if p.Regex != nil && !p.RefusesAll() && !p.Internal {
			for _, host := range orAny(p.Hosts) {
				regexes[scope{host, p.Order}] = append(regexes[scope{host, p.Order}], p)
			}
		}
	}
	if len(regexes) == 0 {
		return
	}
	reported := map[*placedRoute]bool{}
	for _, guarded := range paths {
		if guarded.Regex != nil || guarded.IsLiteral() || !guarded.guarded {
			continue
		}
		start, whole := guarded.literalStart()
		for _, host := range orAny(guarded.Hosts) {
			for _, p := range regexes[scope{host, guarded.Order}] {
				// One that spells the guarded path is an exception to it.
				if reported[p.placedRoute] || whole && (start == "/" || strings.HasPrefix(p.regexPrefix, start)) ||
					!strings.HasPrefix(p.regexPrefix, start) && !strings.HasPrefix(start, p.regexPrefix) {
					continue
				}
				if p.opens(guarded.Route) && p.Regex.MayStartWith(start) {
					reported[p.placedRoute] = true
					p.at.fail("path %s would take requests from %s, which the route %s guards; add order: %d to let that route win, or order: %d if this is meant",
						quote(p.Text), quote(guarded.Text), guarded.at.where(), p.Order+1, p.Order-1)
				}
			}
		}
	}
}

// opens reports whether r, on a listener of both, admits a client that other refuses.
func (r *Route) opens(other *Route) bool {
	return (other.RefusesAll() || other.Internal || !r.AdmitsOnly(other)) &&
		(len(r.Listeners) == 0 || slices.ContainsFunc(r.Listeners, other.IsOn))
}
