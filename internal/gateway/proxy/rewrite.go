package proxy

import "example.com/plateau/internal/gateway/route"

// rewrittenTarget returns the path and query as the route passes them on.
func (x *exchange) rewrittenTarget() []byte {
	target := x.in.Target
	if x.route.ReplacePrefix == "" || target[0] != '/' {
		return target
	}
	return x.keep(route.AppendRewritten(x.scratch, target, x.match.Prefix, x.route.ReplacePrefix))
}
