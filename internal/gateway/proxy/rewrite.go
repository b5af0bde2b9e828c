package proxy

import (
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

var errBadValue = &httpmsg.Error{Status: 400, Reason: "a value in the request cannot stand in the URL that this route makes"}

// A rewriting is what the route's variables have made of a request.
type rewriting struct {
	// newTarget and newHost are nil unless the route has variables for them.
	newTarget, newHost []byte
	// newURL says how much say the client had in newTarget.
	newURL attr.URL
	// serverHost names the server of the last attempt.
	serverHost []byte
	// storedFrom is the address of the server that sent a response from the cache.
	storedFrom string
	// response is the final head, once a filter needs its variables.
	response *httpmsg.Response
}

// rewrite fills in the target and the host to pass on.
func (x *exchange) rewrite() record.Cause {
	r, request := x.route, x.attrs()
	if r.variableHost != nil {
		filled, ok := request.AppendHost(x.scratch, r.variableHost)
		if !ok {
			return x.refuseValue()
		}
		x.newHost = x.keep(filled)
	}
	if r.Rewrite != nil && x.in.Target[0] == '/' {
		filled, url := route.AppendTarget(x.scratch, r.Rewrite, &request)
		if url.Refused {
			return x.refuseValue()
		}
		x.newTarget, x.newURL = x.keep(filled), url
	}
	return record.OK
}

// hasFixedRewrite reports whether a rewrite has made a path in which the client had no say.
func (r *rewriting) hasFixedRewrite() bool { return r.newTarget != nil && !r.newURL.FilledPath }

// isBypass reports whether the client has led the new target to one that another route protects.
func (x *exchange) isBypass() bool {
	if x.in.Target[0] != '/' || x.fixedPath && x.parent != nil {
		return false
	}
	target, url := x.rewrittenTarget(), attr.URL{FilledPath: true}
	if x.newTarget != nil {
		url = x.newURL
	} else if x.fixedPath {
		url = attr.URL{Own: len(target) - x.clientsEnd} // a new prefix leaves the query as it is
	}
	var earlier *config.Route
	if x.earlier != nil {
		earlier = x.earlier.Route
	}
	return x.site.table.IsBypass(route.Request{Attrs: x.attrs(), Method: x.in.Method, Target: target}, x.match, url, earlier)
}

func (x *exchange) refuseValue() record.Cause {
	x.Err = errBadValue
	return record.AmbiguousPath
}

// rewrittenTarget returns the path and query as the route passes them on.
func (x *exchange) rewrittenTarget() []byte {
	target := x.in.Target
	switch {
	case x.newTarget != nil:
		return x.newTarget
	case x.route.ReplacePrefix == "" || target[0] != '/':
		return target
	}
	return x.keep(route.AppendRewritten(x.scratch, target, x.match.Prefix, x.route.Route))
}

// hostToSend returns the Host for the server of the attempt.
func (x *exchange) hostToSend() []byte {
	switch host := x.route.UpstreamHost; {
	case host == "" && len(x.Host) > 0:
		return x.Host
	case host == "" || host == config.ServerHost:
		return x.serverHost
	case x.newHost != nil:
		return x.newHost
	}
	return x.route.upstreamHost
}
