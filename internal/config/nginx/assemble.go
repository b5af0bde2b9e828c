package nginx

import (
	"cmp"
	"slices"
	"strings"
)

// A group is the routes of a server on one of its sites.
type group struct {
	*server
	name   string
	routes []*route
}

// assemble puts all routes into the spec, and closes those that Plateau will not take.
func (im *importer) assemble() error {
	sites := im.sites()
	// Beside a redirect to https, a route must show that it is meant for clear text too.
	upgrades := slices.ContainsFunc(im.servers, func(s *server) bool {
		return slices.ContainsFunc(s.routes, (*route).redirectsToHTTPS) &&
			slices.ContainsFunc(s.listeners, func(l *listener) bool { return !l.secure })
	})
	names := map[string]bool{}
	for _, r := range im.named {
		names[r.Name] = true
	}
	for _, s := range im.servers {
		for _, site := range sites[s] {
			g := group{server: s, name: im.siteName(s, site)}
			routes := im.setPaths(im.apart(s, site, sites))
			if len(site.listeners) == len(im.listeners) && (len(im.listeners) == 1 || !upgrades) {
				site.listeners = nil
			}
			for _, r := range routes {
				r.Listeners, r.Host, r.Name = site.listeners, site.hosts, nameOf(r)
				if len(im.servers) > 1 {
					r.Name = strings.TrimSuffix(g.name+"-"+r.Name, "-root")
				}
				r.Name = unique(r.Name, func(name string) bool { return names[name] })
				names[r.Name] = true
			}
			g.routes = routes
			im.groups = append(im.groups, g)
			im.routes = append(im.routes, routes...)
		}
	}
	im.routes = append(im.routes, im.named...)
	return im.repair()
}

// siteName is the server's name. A plain server that shares that with another gets its listener's after it.
func (im *importer) siteName(s *server, site site) string {
	listener := site.listeners[0]
	name := slug(strings.Trim(s.primaryName(), "_"))
	hasTwin := slices.ContainsFunc(im.servers, func(other *server) bool { return other != s && other.primaryName() == s.primaryName() })
	if name != "" && hasTwin && len(s.listeners) == 1 && !s.listeners[0].secure {
		return name + "-" + strings.TrimPrefix(listener, "http-")
	}
	return cmp.Or(name, listener)
}
