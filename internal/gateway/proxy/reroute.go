package proxy

import (
	"errors"
	"slices"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/sys/mono"
)

var (
	errRerouteLoop    = errors.New("the request was routed again too many times; its routes may form a loop")
	errChosenByClient = errors.New("a value from the client, and not the config's own text, leads to an internal route")
)

// A rerouting is what a request keeps of the routes that it has left.
type rerouting struct {
	authState
	reroutes int
	// earlier is the route that it left last, or nil.
	earlier *liveRoute
	// sentTarget is nil until the request has a new target.
	sentTarget []byte
	// fixedPath says that the client had no say in the new path.
	fixedPath bool
	// clientsEnd counts the bytes at the end of the new target that the client had a say in.
	clientsEnd int
	// earlierMaxBody is the lowest limit of those routes, and earlierCORS the first policy.
	earlierMaxBody int64
	earlierCORS    *cors.Policy
}

// reroute hands the request to another route, whose protections apply as well.
func (x *exchange) reroute(by *config.Reroute) record.Cause {
	if by.To == nil {
		return x.rerouteByName(by.Route)
	}
	if x.in.Target[0] != '/' {
		return record.NoRoute // "OPTIONS *" has no path to change
	}
	request := x.attrs()
	filled, url := route.AppendTarget(x.scratch, by.To, &request)
	if url.Refused {
		return x.refuseValue()
	}
	return x.rerouteTo(x.keep(filled), by, url)
}

func (x *exchange) rerouteByName(name string) record.Cause {
	x.leaveRoute()
	x.match = x.site.table.Named(name)
	x.preflight = x.match.Outcome == route.Found && x.site.routes[x.match.Route].cors != nil && cors.PreflightMethod(&x.in.Request) != nil
	return x.serveAgain()
}

// rerouteTo takes the target that by has made, and its description. by may be nil if the
// client had no say in the path.
func (x *exchange) rerouteTo(target []byte, by *config.Reroute, url attr.URL) record.Cause {
	x.leaveRoute()
	x.sentTarget, x.in.Target, x.fixedPath = x.originalTarget(), target, !url.FilledPath
	x.clientsEnd = len(target) - min(url.Own, len(target))
	request := route.Request{Attrs: x.attrs(), Method: cors.PreflightMethod(&x.in.Request), Target: target, Internal: true}
	if request.Method != nil && x.site.hasCORS {
		x.match, x.preflight = x.site.table.LookupPreflight(request)
	}
	if !x.preflight {
		request.Method = x.in.Method
		x.match = x.site.table.Lookup(request)
	}
	if x.site.table.ChosenByClient(request, x.match, by, url) {
		x.Err, x.match = errChosenByClient, route.Match{Outcome: route.NoRoute, Route: -1}
	}
	return x.serveAgain()
}

func (x *exchange) leaveRoute() {
	x.limits.Continue()
	x.reroutes++
	x.secretHeaders = slices.Concat(x.secretHeaders, x.route.SecretHeaders())
	x.earlier, x.earlierMaxBody = x.route, x.maxBody()
	if x.earlierCORS == nil {
		x.earlierCORS = x.route.cors
	}
	x.newTarget, x.newHost, x.routedPath, x.admitted = nil, nil, nil, false
}

// serveAgain answers by the route in x.match. The record keeps the path that the client sent.
func (x *exchange) serveAgain() record.Cause {
	if x.reroutes > route.MaxReroutes {
		x.Err = errRerouteLoop
		return record.RerouteLoop
	}
	path, deadline := x.in.Path(), x.deadline
	if path[0] == '*' {
		path = rootPath
	}
	if cause := x.takeRoute(path); cause != record.OK {
		return cause
	}
	x.deadline, x.class = mono.Earliest(deadline, x.deadline), adaptive.ClassOf(x.route.id, x.Method, x.Path)
	if cause := x.checkClient(); cause != record.OK {
		return cause
	}
	return x.serve()
}

// maxBody is the lowest limit of the request's routes. Zero means none.
func (x *exchange) maxBody() int64 {
	if limit := x.route.MaxBody; x.earlierMaxBody == 0 || limit > 0 && limit < x.earlierMaxBody {
		return limit
	}
	return x.earlierMaxBody
}

// addEarlierFields adds what the client must hear of the routes that the request has left.
func (x *exchange) addEarlierFields(from source) {
	fields := &from.Head().Fields
	if x.route.limits == nil {
		x.addRateLimit(fields)
	}
	if !x.route.AsksService() {
		x.addAuthCookies(from)
	}
	// A browser goes by the policy that answered its preflight.
	if x.earlierCORS != nil && x.route.cors == nil {
		x.earlierCORS.Mark(x.in.Fields, fields)
	}
}
