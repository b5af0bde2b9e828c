package nginx

import (
	"maps"
	"os"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// hosts returns the server's names as routes take them. Those that no request can have are left out.
func (im *importer) hosts(s *server) (hosts []string) {
	for _, d := range s.own["server_name"] {
		for _, name := range d.Args {
			names, usable := []string{name}, name != "_"
			expr, isRegex := strings.CutPrefix(name, "~")
			switch {
			case isRegex:
				forms, err := pcre.Translate(expr, false)
				names[0], usable = "~"+forms[0].Match, err == nil && len(forms) == 1 && forms[0].IsPlain()
			case name == "$hostname":
				names[0], _ = os.Hostname()
			case strings.HasPrefix(name, "."):
				names = []string{name[1:], "*" + name}
			}
			for _, name := range names {
				if host, err := config.ParseHost(name); err == nil && usable {
					hosts = append(hosts, host)
				} else if isRegex {
					im.lose(d, "%.60q cannot be written in RE2, so those names go to another server", expr)
				}
			}
		}
	}
	return hosts
}

// A site is some listeners of a server, on all of which it takes the same hosts. No hosts means any.
type site struct {
	listeners, hosts []string
}

// sites says where each server's routes apply. Every server takes every path, so no request falls through to another.
func (im *importer) sites() map[*server][]site {
	sites := map[*server][]site{}
	add := func(s *server, l *listener, hosts []string) {
		if i := slices.IndexFunc(sites[s], func(other site) bool { return slices.Equal(other.hosts, hosts) }); i >= 0 {
			sites[s][i].listeners = append(sites[s][i].listeners, l.Name)
		} else {
			sites[s] = append(sites[s], site{[]string{l.Name}, hosts})
		}
	}
	for _, l := range im.listeners {
		owned, taken := map[*server][]string{}, map[string]bool{}
		var patterns []pattern
		for _, s := range im.servers { // of two servers with one name, the first has it
			if !slices.Contains(s.listeners, l) {
				continue
			}
			for _, host := range im.hosts(s) {
				if !taken[host] {
					taken[host], owned[s] = true, append(owned[s], host)
				}
				if expr, isRegex := strings.CutPrefix(host, "~"); s != l.servers[0] && isRegex {
					patterns = append(patterns, pattern{regex, "(?i)" + expr})
				} else if s != l.servers[0] && strings.Contains(host, "*") {
					patterns = append(patterns, pattern{regex, hostExpr(host)})
				}
			}
		}
		for _, s := range l.servers[1:] {
			if owned[s] != nil {
				add(s, l, owned[s])
			} else {
				im.noteAt(s.directive, "the server gets no requests on %s, since it has no name of its own there", l.Address)
			}
		}
		// The default server must name the hosts that another's pattern would take.
		if slices.ContainsFunc(owned[l.servers[0]], func(host string) bool {
			return slices.ContainsFunc(patterns, func(p pattern) bool { return strings.ContainsAny(host, "~*") || p.matches(host) })
		}) {
			add(l.servers[0], l, owned[l.servers[0]])
		}
		add(l.servers[0], l, nil)
	}
	return sites
}

// apart returns a copy of a server's routes for one of its sites. Plateau holds a route for a wildcard, or for any host, to
// protect its path on all the hosts that it matches. So it must exclude those of other servers with the same backends.
func (im *importer) apart(s *server, own site, sites map[*server][]site) (routes []*route) {
	guarded := map[pattern]bool{}
	for _, r := range s.routes {
		routes = append(routes, new(*r))
		for _, p := range r.paths {
			guarded[p] = guarded[p] || r.isGuarded() && p != anyPath
		}
	}
	others := test{subject: ofKind(variable.RequestHost)}
	if own.hosts == nil || strings.ContainsAny(strings.Join(own.hosts, ""), "*~") {
		for _, other := range im.servers {
			for _, site := range sites[other] {
				if other != s && every(own.listeners, func(name string) bool { return slices.Contains(site.listeners, name) }) && im.shareBackend(s, other) {
					others.values = append(others.values, hostTests(site.hosts, own.hosts)...)
				}
			}
		}
	}
	for _, r := range routes {
		if others.values != nil && slices.ContainsFunc(r.paths, func(p pattern) bool { return guarded[p] }) {
			r.unless = plus(r.unless, others)
		}
	}
	return routes
}

// hostTests returns a condition's values for those of hosts that win over all the wildcards.
func hostTests(hosts, wildcards []string) (values []string) {
	for _, host := range hosts {
		switch {
		case !strings.ContainsAny(host, "*~"):
			values = append(values, host)
		case wildcards != nil:
		case host[0] == '~':
			values = append(values, host)
		default:
			values = append(values, "~"+hostExpr(host))
		}
	}
	return values
}

func (im *importer) shareBackend(a, b *server) bool {
	for _, s := range []*server{a, b} {
		if s.backends != nil {
			continue
		}
		s.backends = map[string]bool{}
		for _, u := range im.spec.Upstreams {
			if slices.ContainsFunc(s.routes, func(r *route) bool { return r.Upstream == u.Name }) {
				for _, each := range u.Servers {
					s.backends[each.URL] = true
				}
			}
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(a.backends)), func(url string) bool { return b.backends[url] })
}
