package nginx

import (
	"net/http"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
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
	r.Respond = &spec.Respond{Status: status}
	if status == noResponse {
		r.Respond, r.ResponseHeaders = &spec.Respond{Close: true}, nil
	} else if status >= http.StatusBadRequest {
		r.ErrorPages = im.errorPages(st, false)
	}
	return []*route{r}
}

func forwards(r *spec.Route) bool { return r.Upstream != "" || r.Split != nil }

func (r *route) refusesAll() bool {
	return r.Files == nil && r.Respond != nil && (r.Respond.Status >= http.StatusBadRequest || r.Respond.Close)
}

func (r *route) redirectsToHTTPS() bool {
	return r.Redirect != nil && strings.HasPrefix(r.Redirect.To, "https")
}
