package feed

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"example.com/plateau/gateway/spec"
)

// The gateway refuses a whole spec that has more than these.
const (
	// MaxGuards is the number of auths, and also that of rate limits.
	MaxGuards       = 1000
	maxCertificates = 10_000
)

// An Assembly is a Config as one spec.
type Assembly struct {
	Spec *spec.Spec
	// OverLimit names the parts whose routes are closed, because older ones have all the auths or limits that a spec may have.
	OverLimit []string

	upstreams, auths, limits, tlsHosts map[string]bool
}

// Assemble joins the pieces. The result shares memory with them, except for its listeners and its own lists.
// It writes the routes over room, which may be nil, since that list would be most of a change's garbage.
func (c *Config) Assemble(room []spec.Route) *Assembly {
	s := *c.Base
	a := &Assembly{
		Spec:      &s,
		upstreams: make(map[string]bool, len(c.Servers)), auths: map[string]bool{}, limits: map[string]bool{}, tlsHosts: map[string]bool{},
	}
	s.Listeners = slices.Clone(s.Listeners)
	for i, l := range s.Listeners {
		if l.TLS != nil {
			s.Listeners[i].TLS = new(*l.TLS)
			s.Listeners[i].TLS.Certificates = slices.Clip(l.TLS.Certificates)
		}
	}
	type namedPart struct {
		name string
		*Part
	}
	parts, routes := make([]namedPart, 0, len(c.Parts)), 0
	for name, part := range maps.All(c.Parts) {
		parts, routes = append(parts, namedPart{name, part}), routes+len(part.Routes)
	}
	slices.SortFunc(parts, func(a, b namedPart) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.name, b.name))
	})
	s.Routes, s.Upstreams = slices.Grow(room[:0], routes), make([]spec.Upstream, 0, len(c.Servers))
	for _, part := range parts {
		a.add(part.name, part.Part)
	}
	clear(room[min(len(room), routes):])
	for i := range s.Upstreams {
		s.Upstreams[i].Servers = c.Servers[s.Upstreams[i].Name]
	}
	return a
}

func (a *Assembly) add(name string, p *Part) {
	s := a.Spec
	for _, certificate := range p.Certificates {
		a.addCertificate(certificate)
	}
	auths := unknown(p.Auth, a.auths, func(auth *spec.Auth) string { return auth.Name })
	limits := unknown(p.Limits, a.limits, func(limit *spec.Limit) string { return limit.Name })
	if len(s.Auth)+len(auths) > MaxGuards || len(s.Limits)+len(limits) > MaxGuards {
		a.OverLimit = append(a.OverLimit, name)
		for i := range p.Routes {
			s.Routes = append(s.Routes, Closed(&p.Routes[i], http.StatusInternalServerError))
		}
		return
	}
	for _, auth := range auths {
		s.Auth, a.auths[auth.Name] = append(s.Auth, auth), true
	}
	for _, limit := range limits {
		s.Limits, a.limits[limit.Name] = append(s.Limits, limit), true
	}
	for i := range p.Upstreams {
		if u := &p.Upstreams[i]; !a.upstreams[u.Name] {
			s.Upstreams, a.upstreams[u.Name] = append(s.Upstreams, *u), true
		}
	}
	s.Routes = append(s.Routes, p.Routes...)
}

func unknown[T any](items []T, known map[string]bool, name func(*T) string) (rest []T) {
	for i := range items {
		if !known[name(&items[i])] {
			rest = append(rest, items[i])
		}
	}
	return rest
}

// addCertificate leaves a host with the first certificate that claims it.
func (a *Assembly) addCertificate(c spec.Certificate) {
	c.Hosts = unknown(c.Hosts, a.tlsHosts, func(host *string) string { return *host })
	for _, host := range c.Hosts {
		a.tlsHosts[host] = true
	}
	for _, l := range a.Spec.Listeners {
		// One place is left for a default certificate.
		if l.TLS != nil && len(c.Hosts) > 0 && len(l.TLS.Certificates) < maxCertificates-1 {
			l.TLS.Certificates = append(l.TLS.Certificates, c)
		}
	}
}

// Closed returns a route that takes r's requests and refuses them, so that they do not reach a less protected route.
func Closed(r *spec.Route, status int) spec.Route {
	return spec.Route{
		Name: r.Name, Listeners: r.Listeners, Host: r.Host, Path: r.Path, When: r.When, Order: r.Order, Exact: r.Exact,
		Respond: &spec.Respond{Status: status, Body: http.StatusText(status) + "\n"},
	}
}
