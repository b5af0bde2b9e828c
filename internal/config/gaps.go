package config

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// This file finds routes that are each valid, but together leave open
// what the config is meant to protect.

func checkGaps(routes []*placedRoute, listeners []*Listener) {
	paths := withoutUnreachable(pathsOf(routes))
	checkRegexes(paths)
	l := sync.OnceValue(func() layout { return newLayout(paths) }) // few configs need it
	anyRedirect := slices.ContainsFunc(routes, func(r *placedRoute) bool { return r.Redirect != nil })
	for _, r := range paths {
		if r.guardsOnePath() {
			l().checkBeneath(r, listeners)
		}
		if anyRedirect && len(r.Listeners) == 0 {
			l().checkClearText(r, listeners)
		}
	}
}

// guardsOnePath reports whether r keeps clients from one path with content, and does not say that only that one is meant.
func (r routePath) guardsOnePath() bool {
	return !r.Prefix && r.Regex == nil && !r.exact && !strings.HasSuffix(r.Text, "{$}") &&
		(r.Upstream != nil || r.Files != nil || r.Reroute != nil) && r.restrictsAccess()
}

// checkBeneath reports an exact path that keeps clients out, while the paths
// beneath it let them in to the same server. To nginx, /admin is a prefix.
func (l layout) checkBeneath(r routePath, listeners []*Listener) {
	for _, host := range orAny(r.Hosts) {
		own, over := l.groupOf(r, host), l.prefixesOver(host, r.Segments)
		for _, listener := range listeners {
			i := slices.IndexFunc(over, func(g group) bool { return g.isOn(listener.Name) })
			if i < 0 {
				continue
			}
			for _, method := range methodsOf(own, over[i]) {
				beneath := over[i].routeFor(listener.Name, method)
				if beneath == nil || own.routeFor(listener.Name, method) != r.placedRoute {
					continue
				}
				if key := beneath.firstLacking(accessProtections, r.Route); key != "" && (r.ReachesServerOf(beneath.Route) || r.sharesFolderBeneath(beneath.Route) || r.Reroute != nil && sameReroute(r.Reroute, beneath.Reroute)) {
					r.failBeneath(key, beneath)
					return
				}
			}
		}
	}
}

func (r routePath) failBeneath(key string, beneath *placedRoute) {
	remedy := "write path: " + quote(r.Text+"/")
	for _, p := range beneath.patterns {
		if p.Prefix && slices.Equal(r.Segments, p.Segments) {
			remedy = "give the route for " + quote(p.Text) + " the same " + key
		}
	}
	// Closing the one path would leave those beneath it open.
	r.at.ofWhole().fail("%s guards only the path %s, and those beneath it reach the same server by the route %s; "+
		"%s to guard them too, or add exact: true if only the one path is meant (see CHANGELOG.md)",
		key, quote(r.Text), beneath.at.where(), remedy)
}

// checkClearText reports a route that names no listener, and so takes requests
// on a plain one that would otherwise have been redirected to https.
func (l layout) checkClearText(r routePath, listeners []*Listener) {
	showsNothing := (r.Redirect != nil && r.Files == nil || r.RefusesAll()) && len(r.Auth) == 0
	if r.everywhere || showsNothing || r.Internal || isACMEChallenge(r.Outline()) {
		return
	}
	var all, others []string
	var exposed *Listener
	var redirect *placedRoute
	for _, listener := range listeners {
		all = append(all, listener.Name)
		if found := l.displacedRedirect(r, listener); found == nil {
			others = append(others, listener.Name)
		} else if redirect == nil {
			exposed, redirect = listener, found
		}
	}
	// With no other listener, the route can only be meant for this one.
	if redirect != nil && len(others) > 0 {
		r.at.fail("route %s names no listener, so %s serves it in clear text, past the redirect to https %s; "+
			"add listeners: %s to have it redirected, or listeners: %s if clear text is meant (see CHANGELOG.md)",
			quote(r.Text), quote(exposed.Name), redirect.at.where(), flowList(others), flowList(all))
	}
}

// displacedRedirect returns the redirect to https from which r takes requests on
// a listener, or nil.
func (l layout) displacedRedirect(r routePath, listener *Listener) *placedRoute {
	if listener.TLS != nil {
		return nil
	}
	for _, host := range orAny(r.Hosts) {
		own := l.groupOf(r, host)
		if !own.chooses(r.placedRoute, listener.Name) {
			continue
		}
		for _, g := range append([]group{own}, l.prefixesOver(host, r.Outline().Segments)...) {
			for _, other := range g {
				comesFirst := other.Order < r.Order && (host == "" || slices.Contains(other.Hosts, host))
				if other.movesToHTTPS(host) && !comesFirst && g.chooses(other, listener.Name) {
					return other
				}
			}
		}
	}
	return nil
}

// movesToHTTPS tells a redirect of a host's requests to https from a link to another site or
// page. Two of these must hold: it keeps the host, it keeps the path, it names its listeners.
func (r *placedRoute) movesToHTTPS(host string) bool {
	if r.Redirect == nil {
		return false
	}
	scheme, authority, _ := splitURL(sampleURL(r.Redirect.To))
	if scheme != "https" {
		return false
	}
	name, _, _ := splitAuthority(authority)
	sameHost := name == sampleHost || host != "" && strings.EqualFold(name, host)
	samePath, namesListeners := r.redirectsToHTTPS(), len(r.Listeners) > 0
	return sameHost && samePath || namesListeners && (sameHost || samePath)
}

// isACMEChallenge recognises what a certificate authority fetches over plain HTTP.
func isACMEChallenge(p Pattern) bool {
	return len(p.Segments) >= 2 && p.Segments[0].Literal == ".well-known" && p.Segments[1].Literal == "acme-challenge"
}

// flowList spells names as YAML.
func flowList(names []string) string {
	spelled := slices.Clone(names)
	for i, name := range names {
		if !isHostName(name) {
			spelled[i] = strconv.Quote(name)
		}
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}
