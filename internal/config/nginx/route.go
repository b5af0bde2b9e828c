package nginx

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// A route is one way through a server, and what happens at its end. Its spec.Route
// says which requests it takes only once all routes are assembled.
type route struct {
	spec.Route
	selector
	// source and latest are as in a state.
	source, latest *directive
	// label is the block to name it after, and also has the sources of the routes that were merged into it.
	label *directive
	also  []*directive
	// gaps close it.
	gaps []*flaw
	// ofServer says that it comes before any location is chosen.
	ofServer bool
	// goesTo is a regular expression for the paths to which a rewrite reroutes.
	goesTo string
}

// bareRoute returns a route that admits whom the state admits, and sends no response of its own.
func (im *importer) bareRoute(st state) *route {
	r := &route{selector: st.selector, source: st.source, latest: st.latest, label: st.source, ofServer: st.location == nil}
	if st.location != nil {
		r.label = st.location.directive
	}
	r.gaps = slices.Concat(st.gaps, st.scope.allGaps())
	r.MaxBody = st.maxBody
	st.guard.applyTo(&r.Route)
	return r
}

// newRoute is bareRoute with what the scope does to every response.
func (im *importer) newRoute(st state) *route {
	r := im.bareRoute(st)
	r.ResponseHeaders = im.responseHeaders(st)
	return r
}

// serve returns the routes for requests that have come through the rewrites of their location.
func (im *importer) serve(st state) (routes []*route) {
	if st.moved {
		return im.reroute(st)
	}
	for _, v := range im.checkAccess(st) {
		if v.refusal != 0 {
			routes = append(routes, im.status(v.state, v.refusal)...)
		} else {
			routes = append(routes, im.content(v.state)...)
		}
	}
	return routes
}

var passes = []string{"proxy_pass", "fastcgi_pass", "grpc_pass"}

// content chooses what answers. An if and a limit_except inherit that from their location, but a location from nothing.
func (im *importer) content(st state) []*route {
	for _, s := range []*scope{st.scope, st.location.scope} {
		if s.unserved != nil {
			return im.unserved(st, s.unserved)
		}
		for _, name := range passes {
			if d := last(s.own[name]); d != nil {
				st.latest = d
				return im.pass(st, d)
			}
		}
	}
	return im.static(st)
}

// unserved returns a route that refuses the requests whose handling cannot be carried over.
func (im *importer) unserved(st state, f *flaw) []*route {
	r := im.bareRoute(st)
	im.refuse(r, f)
	return []*route{r}
}

// refuse drops all that a route does.
func (im *importer) refuse(r *route, f *flaw) {
	im.add(f, true)
	s := r.Route
	r.Route = spec.Route{
		Name: s.Name, Listeners: s.Listeners, Host: s.Host, Path: s.Path, When: s.When, Unless: s.Unless, Order: s.Order, Internal: s.Internal,
		Allow: s.Allow, MaxBody: s.MaxBody, Respond: &spec.Respond{Status: http.StatusNotImplemented},
	}
	r.gaps, r.goesTo = []*flaw{f}, ""
}

// noResponse is nginx's status for closing the connection.
const noResponse = 444

// status returns the routes for requests that nginx ends with a status and no body.
func (im *importer) status(st state, status int) []*route {
	if page, ok := pageFor(st, status); ok && page.takesOver() {
		st.inPage = true
		return im.jumpByName(st, page.directive, page.target)
	}
	r := im.newRoute(st)
	if r.Respond = (&spec.Respond{Status: status}); status == noResponse {
		r.Respond, r.ResponseHeaders = &spec.Respond{Close: true}, nil
	} else if status >= http.StatusBadRequest {
		r.ErrorPages = im.errorPages(st, false)
	}
	return []*route{r}
}

func (r *route) refusesAll() bool {
	return r.Files == nil && r.Respond != nil && (r.Respond.Status >= http.StatusBadRequest || r.Respond.Close)
}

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
		if r.Files != nil { // it has tested for a folder, and this for a file
			r.Files.Try = nil
			continue
		}
		if !forwards(&r.Route) {
			r.Rewrite, r.ResponseHeaders, r.Timeouts, r.MaxBody = files.Rewrite, files.ResponseHeaders, files.Timeouts, cmp.Or(files.MaxBody, r.MaxBody)
			r.Compress, r.ErrorPages = files.Compress, files.ErrorPages
			r.Upgrades = new(false) // so that a request for one finds the file too
		}
		guardOf(files.Route).applyTo(&r.Route)
		r.Files, r.gaps = new(*files.Files), slices.Concat(files.gaps, r.gaps)
		r.source, r.latest, r.label = files.source, cmp.Or(r.latest, files.latest), files.label
	}
	return routes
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
		edits.Remove, edits.Set = nil, slices.DeleteFunc(slices.Clone(edits.Set), func(p spec.Pair) bool { return p.Name == "Content-Type" })
		if len(edits.Set) == 0 {
			edits.Set = nil
		}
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
		if named.Name = other.Name; reflect.DeepEqual(named.Route, other.Route) && slices.Equal(named.gaps, other.gaps) {
			return other.Name
		}
	}
	named.Name = unique(cmp.Or(slug(last(r.label.Args)), "fallback"), func(name string) bool {
		return slices.ContainsFunc(im.named, func(other *route) bool { return other.Name == name })
	})
	im.named = append(im.named, named)
	return named.Name
}

// compress returns the scope's gzip settings, with nginx's defaults.
func compress(s *scope) *spec.Compress {
	if !s.isOn("gzip") {
		return nil
	}
	c := &spec.Compress{
		Types: []string{"text/html"}, Encodings: []string{"gzip"},
		MinSize: max(s.size("gzip_min_length", "20"), 1), Level: min(max(s.number("gzip_comp_level", 1), 1), 9),
	}
	for _, name := range s.args("gzip_types") {
		if name = strings.ToLower(name); name == "*" {
			c.Types = []string{"*"}
			break
		} else if strings.Count(name, "/") == 1 && !strings.ContainsAny(name, "*;, ") && !slices.Contains(c.Types, name) {
			c.Types = append(c.Types, name)
		}
	}
	return c
}
