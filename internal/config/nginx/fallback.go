package nginx

import (
	"cmp"
	"reflect"
	"slices"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// handOn returns the routes of next if all of them fit, and else routes that lead to them by name.
func (im *importer) handOn(st state, next continuation, fits func(*route) bool) []*route {
	routes := next(st)
	if every(routes, fits) {
		return routes
	}
	routes = next(im.withoutCaptures(st))
	for i, r := range routes {
		routes[i] = im.bareRoute(st)
		routes[i].selector, routes[i].Reroute = r.selector, &spec.Reroute{Route: im.addNamed(r)}
	}
	return routes
}

// filesFirst returns routes that serve what files finds, and leave the rest to those that next returns.
func (im *importer) filesFirst(st state, files *route, next continuation) []*route {
	routes := im.handOn(st, next, func(r *route) bool { return canAdopt(files, r) })
	for _, r := range routes {
		if r.Files != nil { // a later condition has tested for another file
			r.Files.Try = joinTries(files.Files.Try, r.Files.Try)
			r.source = files.source
			continue
		}
		if !forwards(&r.Route) {
			r.Rewrite, r.ResponseHeaders, r.Timeouts = files.Rewrite, files.ResponseHeaders, files.Timeouts
			r.Compress, r.ErrorPages = files.Compress, files.ErrorPages
			r.MaxBody = cmp.Or(files.MaxBody, r.MaxBody)
			r.Upgrades = new(false) // so that a request for one finds the file too
		}
		guardOf(files.Route).applyTo(&r.Route)
		r.Files, r.gaps = new(*files.Files), slices.Concat(files.gaps, r.gaps)
		r.source, r.latest, r.label = files.source, cmp.Or(r.latest, files.latest), files.label
	}
	return routes
}

// usualTries are what files looks for if it has no list.
var usualTries = []string{"{request.path}", "{request.path}/"}

func joinTries(first, then []string) []string {
	orUsual := func(tries []string) []string {
		if tries == nil {
			return usualTries
		}
		return tries
	}
	all := distinct(slices.Concat(orUsual(first), orUsual(then)), func(try string) string { return try })
	if slices.Equal(all, usualTries) {
		return nil
	}
	return all
}

// canAdopt reports whether one route can do the work of files, and then that of next.
func canAdopt(files, next *route) bool {
	if !guardOf(files.Route).standsFor(next) {
		return false
	}
	added := func(r *route) (edits spec.HeaderEdits) {
		if r.ResponseHeaders != nil {
			edits = *r.ResponseHeaders
		}
		// Files have none of the headers that are removed, and their charset is in their type.
		edits.Remove, edits.Set = nil, filter(edits.Set, func(p spec.Pair) bool { return p.Name != "Content-Type" })
		return edits
	}
	switch {
	case next.Files != nil:
		return next.label == files.label && next.Files.Root == files.Files.Root && next.Rewrite == files.Rewrite
	case next.Reroute != nil:
		return true
	case forwards(&next.Route) && (files.Rewrite+next.Rewrite != "" || !reflect.DeepEqual(files.Compress, next.Compress)):
		return false
	}
	return reflect.DeepEqual(added(files), added(next))
}

// withoutCaptures returns the state for a route that has no path. Tables take the place of its captures.
func (im *importer) withoutCaptures(st state) state {
	st.pathless = true
	if st.captures == nil {
		return st
	}
	expr := st.captures.text
	replace := func(v value) (replaced value) {
		for _, part := range v {
			if part.Kind == variable.Path {
				replaced = concat(replaced, im.group(ofKind(variable.RequestPath), expr, int(part.Text[0]-'0')))
			} else {
				replaced = concat(replaced, value{part})
			}
		}
		return replaced
	}
	st.uri, st.args = replace(st.uri), replace(st.args)
	for name, b := range st.vars {
		if b != nil {
			st = st.with(name, func() (value, error) {
				v, err := b()
				return replace(v), err
			})
		}
	}
	return st
}

// addNamed adds a route that is reached only by name, unless an equal one is there, and returns its name.
func (im *importer) addNamed(r *route) string {
	named := &route{Route: r.Route, source: r.source, latest: r.latest, label: r.label, gaps: r.gaps}
	named.Internal, named.MaxBody = true, 0 // the route before it has the limit
	for _, other := range im.named {
		named.Name = other.Name
		if reflect.DeepEqual(named.Route, other.Route) && slices.Equal(named.gaps, other.gaps) {
			return other.Name
		}
	}
	named.Name = unique(cmp.Or(slug(last(r.label.Args)), "fallback"), func(name string) bool {
		return slices.ContainsFunc(im.named, func(other *route) bool { return other.Name == name })
	})
	im.named = append(im.named, named)
	return named.Name
}
