package config

import (
	"errors"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// A Reroute leads a request to another route. It has either To or Route.
type Reroute struct {
	// To is the path and query to look up.
	To variable.Template
	// Example is the path that To makes of a request with harmless values.
	Example string
	// Route is the name of a pathless route, which gets the request's target as it is.
	Route string
}

func (b *builder) reroute(s *spec.Reroute) *Reroute {
	if s == nil {
		return nil
	}
	b.at(s).requireOne(`write a path, like /index.php, or {route: NAME}`, &s.To, &s.Route)
	return b.destination(&s.To, &s.Route, variable.Routed)
}

func (b *builder) destination(path, name *string, phase variable.Phase) *Reroute {
	switch text := *path; {
	case strings.HasPrefix(text, "@"):
		b.at(path).fail("%v is not a path; for a route by its name, write {route: %s}", b.at(path), text[1:])
		return &Reroute{}
	case strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://"):
		b.at(path).fail("%v is a URL; to send clients there, use redirect", b.at(path))
		return &Reroute{}
	}
	r := &Reroute{To: b.target(path, phase), Route: parse(b, name, "", b.parsePathlessName)}
	r.Example, _, _ = strings.Cut(sampleURL(r.To), "?")
	return r
}

func isPathless(s *spec.Route) bool { return s.Path == nil && s.Internal && s.Name != "" }

// pathlessNames maps the name of each route in the spec to whether it is pathless.
func pathlessNames(routes []spec.Route) map[string]bool {
	names := make(map[string]bool, len(routes))
	for _, s := range pointers(routes) {
		if s.Name != "" {
			names[s.Name] = names[s.Name] || isPathless(s)
		}
	}
	return names
}

func (b *builder) parsePathlessName(name string) (string, error) {
	b.volatile++ // it depends on another route
	switch pathless, defined := b.pathless()[name]; {
	case !defined:
		return "", errors.New("is not defined; add a route with that name, internal: true and no path")
	case !pathless:
		return "", errors.New("has a path; write a path that leads to it, or name a route with internal: true and no path")
	}
	return name, nil
}

// placePathless makes r a route that takes any target, but only from those that name it.
func (b *builder) placePathless(s *spec.Route, r *placedRoute) {
	for _, selector := range []any{&s.Listeners, &s.Host, &s.Methods, &s.When, &s.Unless, &s.Order} {
		if f := b.at(selector); f.given() {
			f.fail("%s has no effect on a route with no path, which is reached by its name; remove it", f.key())
		}
	}
	r.Pathless, r.Path, r.matched = true, "/", true
	r.Listeners, r.Hosts, r.Methods, r.When, r.Unless = nil, nil, nil, nil, nil
}

// sameReroute reports whether two routes hand their requests to the same place, if any.
func sameReroute(a, b *Reroute) bool {
	return a == b || a != nil && b != nil && a.Route == b.Route && slices.Equal(a.To, b.To)
}
