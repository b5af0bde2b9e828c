package route

import (
	"slices"

	"example.com/plateau/internal/config"
)

// prepareBypassCheck fills in t.upstreamPaths, if any route may be a way around another.
func (t *Table) prepareBypassCheck() {
	anyChange := slices.ContainsFunc(t.routes, changesPath)
	if !anyChange && !slices.ContainsFunc(t.routes, func(r *config.Route) bool { return len(r.Hosts) > 0 }) {
		return
	}
	// Only by a changed path can a request skip more than who is admitted.
	protects := func(r *config.Route) bool {
		return !unprotected.AdmitsOnly(r) || anyChange && !unprotected.ProtectsLike(r)
	}
	if !slices.ContainsFunc(t.routes, func(r *config.Route) bool { return closes(r) || protects(r) }) {
		return
	}
	forwarding := make([]*config.Route, len(t.routes)) // nil for a route with no path at a server
	for i, r := range t.routes {
		if r = t.asForwarding(r); r.Upstream != nil && (!r.Pathless || changesPath(r)) {
			forwarding[i] = r
		}
	}
	// Most servers have nothing to go around, and their routes are not laid out.
	views, closings, needed := serverViews(t.routes), t.closings(forwarding), map[*serverView]bool{}
	for _, c := range closings {
		needed[views[forwarding[c.around.route].Upstream]] = true
	}
	for _, r := range forwarding {
		if r != nil && protects(r) {
			needed[views[r.Upstream]] = true
		}
	}

	upstreamPaths := make([][]*upstreamPath, len(t.routes))
	for i, r := range forwarding {
		if r == nil || !needed[views[r.Upstream]] {
			continue
		}
		for j := range t.patterns[i] {
			upstreamPaths[i] = append(upstreamPaths[i], views[r.Upstream].add(r, &t.patterns[i][j], nil))
		}
	}
	for _, c := range closings {
		around := upstreamPaths[c.around.route][c.around.path]
		around.view.add(c.route, c.pattern, around)
	}
	for _, a := range slices.Concat(upstreamPaths...) {
		if a.assess() {
			t.upstreamPaths = upstreamPaths
		}
	}
}

// A closing is a path that a route closes, within a route that forwards.
type closing struct {
	route   *config.Route
	pattern *config.Pattern
	around  choice
}

func (t *Table) closings(forwarding []*config.Route) (all []closing) {
	hosts := map[string]bool{}
	for _, r := range t.routes {
		if closes(r) {
			hosts[orAny(r.Hosts)[0]] = true
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	var around tree
	for i, r := range forwarding {
		if r == nil || r.Internal {
			continue
		}
		for _, host := range orAny(r.Hosts) {
			if isName(host) && !hosts[host] {
				continue
			}
			for j, pattern := range t.patterns[i] {
				around.rootFor(host).endpointFor(pattern.Outline()).add(r, i, j)
			}
		}
	}
	for i, r := range t.routes {
		for j := 0; j < len(t.patterns[i]) && closes(r); j++ {
			pattern := &t.patterns[i][j]
			if e, _ := around.find([]byte(orAny(r.Hosts)[0]), samplePath(*pattern)); e != nil && !rewritesPath(forwarding[e.choices[0].route]) {
				all = append(all, closing{r, pattern, e.choices[0]})
			}
		}
	}
	return all
}

// closes reports whether a route keeps all clients from its paths.
func closes(r *config.Route) bool {
	return (r.RefusesAll() && r.Upstream == nil || r.Internal) && !r.Pathless
}

// serverViews gives upstreams that have a server or a route in common the same view.
func serverViews(routes []*config.Route) map[*config.Upstream]*serverView {
	users, views := make(map[config.Address][]*config.Upstream, len(routes)), make(map[*config.Upstream]*serverView, len(routes))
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
	for u, view := range views {
		if view == nil {
			join(u, new(serverView))
		}
	}
	return views
}
