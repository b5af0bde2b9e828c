package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"example.com/plateau/internal/variable"
)

// entryRoutes returns the routes by which clients reach a location.
func (im *importer) entryRoutes(st state, e entry) []*route {
	st, ok := st.within(e.all, e.none)
	for _, form := range e.steps {
		if ok {
			st, ok = im.whereMatches(st, st.uri, form)
		}
	}
	switch {
	case !ok:
		return nil
	case e.isInternal() && (e.redirects || st.server.isAsked(e.location)):
		return im.refuseInternal(st, e.location)
	case e.redirects:
		return im.redirect(st.in(e.location), http.StatusMovedPermanently, concat(ofKind(variable.RequestPath), literal("/")))
	}
	routes := im.bounded(st.in(e.location), e.directive, func() []*route { return im.enter(st, e.location) })
	for _, r := range routes {
		r.Internal = e.isInternal()
	}
	if _, hasPage := pageFor(st.in(e.location), http.StatusNotFound); hasPage && e.isInternal() { // a client gets that page
		if direct, ok := st.where(equals(ofKind(variable.Reroutes), "0")); ok {
			routes = append(im.refuseInternal(direct, e.location), routes...)
		}
	}
	return routes
}

// refuseInternal returns the routes for a client that asks for an internal location.
// nginx checks the body's size only if it then looks up the path of an error page.
func (im *importer) refuseInternal(st state, l *location) []*route {
	st = st.in(l)
	st.maxBody = 0
	if page, ok := pageFor(st, http.StatusNotFound); ok && strings.HasPrefix(page.target, "/") {
		st.maxBody = st.server.find(page.target).size("client_max_body_size", "1m")
	}
	return im.status(st, http.StatusNotFound)
}

// in returns the state once a location has been chosen.
func (st state) in(l *location) state {
	if st.location != nil && !st.asked {
		st.gaps = plus(st.gaps, st.scope.allGaps()...)
	}
	st.location, st.scope, st.source, st.latest = l, l.scope, l.directive, l.directive
	if st.hops == 0 {
		st.kind = l.kind
	}
	st.moved, st.broke, st.hops = false, false, st.hops+1
	// nginx checks a body's size as it looks a path up, so not on the way to a named location.
	if limit := l.size("client_max_body_size", "1m"); limit > 0 && !strings.HasPrefix(l.text, "@") {
		st.maxBody = min(limit, cmp.Or(st.maxBody, limit))
	}
	return st
}

// enter returns the routes of a location.
func (im *importer) enter(st state, l *location) (routes []*route) {
	st = st.in(l)
	if st.hops > maxHops {
		st.inPage = true
		return im.status(st, http.StatusInternalServerError)
	}
	if st.deferred == nil {
		return im.runLocation(st)
	}
	return im.run(st, st.deferred, func(st state) []*route {
		st.deferred = nil
		if st.moved {
			return im.reroute(st)
		}
		st.source = l.directive
		return im.runLocation(st)
	})
}

func (im *importer) runLocation(st state) (routes []*route) {
	if d := last(st.scope.own["limit_except"]); d != nil {
		methods := strings.Fields(strings.ToUpper(strings.Join(d.Args, " ")))
		if slices.Contains(methods, "GET") && !slices.Contains(methods, "HEAD") {
			methods = append(methods, "HEAD")
		}
		// nginx runs none of the location's rewrites for the other methods.
		if other, ok := st.whereNot(equals(ofKind(variable.RequestMethod), methods...)); ok {
			other.scope, other.source = st.scope.inner[d], d
			routes = im.serve(other)
		}
	}
	var program []*directive
	if st.location.scope != st.server.scope {
		program = rewritesOf(st.location.Block)
	}
	return append(routes, im.run(st, program, im.serve)...)
}

// jump goes on in the location for a path that is known, with the variables as they are.
func (im *importer) jump(st state, path string) []*route {
	source, e := st.source, st.server.find(path)
	st.uri, st.file = literal(path), fileFacts{}
	for _, form := range e.steps {
		st, _ = im.whereMatches(st, st.uri, form)
	}
	if e.redirects {
		return im.redirect(st.in(e.location), http.StatusMovedPermanently, target(literal(path+"/"), st.args))
	}
	routes := im.enter(st, e.location)
	for _, r := range routes {
		r.source = source
	}
	return routes
}

// jumpByName goes on in a named location. The guard of the present one still applies.
func (im *importer) jumpByName(st state, d *directive, name string) []*route {
	l := st.server.named[name]
	if l == nil {
		return im.unserved(st, &flaw{d, errors.New("there is no location " + name)})
	}
	st.deferred = nil
	if reflect.DeepEqual(st.guard, guard{}) {
		return im.enter(st, l)
	}
	routes := im.handOn(st, func(st state) []*route { return im.enter(st, l) }, st.guard.standsFor)
	for _, r := range routes {
		st.guard.applyTo(&r.Route)
	}
	return routes
}
