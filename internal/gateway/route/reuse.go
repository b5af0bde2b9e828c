package route

import (
	"strings"

	"example.com/plateau/internal/config"
)

// In a table that is not simple, what is beneath a host depends only on that host's routes
// and their indexes. So a new table shares the trees of the hosts that a change leaves alone.

// has reports whether t, which may be nil, has the very same route at an index.
func (t *Table) has(index int, r *config.Route) bool {
	return t != nil && index < len(t.routes) && t.routes[index] == r
}

// adoptHosts takes over the unchanged hosts of an earlier table for the same listener, which
// may be nil. It returns a test for whether a host is among them.
func (t *Table) adoptHosts(earlier *Table) (adopted func(host string) bool) {
	if earlier == nil || earlier.simple || t.simple {
		return func(string) bool { return false }
	}
	changed := map[string]bool{}
	for _, pair := range [][2]*Table{{t, earlier}, {earlier, t}} {
		for i, r := range pair[0].routes {
			if !pair[1].has(i, r) {
				for _, host := range r.Hosts {
					changed[host] = true
				}
			}
		}
	}
	adopted = func(host string) bool { return isName(host) && !changed[host] }
	t.strict.hosts = earlier.strict.hosts.without(changed)
	t.strict.named = !t.strict.hosts.empty()
	for _, e := range earlier.endpoints {
		if adopted(e.place.host) {
			t.endpoints = append(t.endpoints, e)
		}
	}
	return adopted
}

// isName reports whether a route's host matches one name only.
func isName(host string) bool {
	return host != "" && host[0] != '*' && host[0] != '~' && !strings.HasSuffix(host, ".*")
}
