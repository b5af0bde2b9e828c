package proxy

import (
	"net/http"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
)

func (x *exchange) attrs() attr.Request {
	return attr.Request{Request: &x.in.Request, Client: x.Client, Identity: x.identity, Scheme: x.scheme(), ID: x.RequestID, Tables: x.site.tables, Gateway: x}
}

// findPreflight reports whether the request is a CORS preflight for a route that has
// CORS settings. If so, that route answers it.
func (x *exchange) findPreflight(target []byte) (found bool) {
	method := cors.PreflightMethod(&x.in.Request)
	if method == nil {
		return false
	}
	x.match, found = x.site.table.LookupPreflight(route.Request{Attrs: x.attrs(), Method: method, Target: target})
	return found
}

// answerPreflight needs no token, as a browser sends none, and counts against no rate limit.
func (x *exchange) answerPreflight() record.Cause {
	if x.Err = x.route.cors.Check(x.in.Fields); x.Err != nil {
		return record.CORSDenied
	}
	head := x.newHead(http.StatusNoContent)
	x.route.cors.Grant(x.in.Fields, &head.Fields)
	return x.answer(head, nil)
}

// limitByRequest applies the limits that need no claim, before a token costs any work.
func (x *exchange) limitByRequest() record.Cause {
	if x.route.limits == nil {
		return record.OK
	}
	if cause := x.takeSlots(false); cause != record.OK {
		return cause
	}
	if !x.limits.Before(x.route.limits, x.attrs(), x.Now) {
		x.Err = x.limits.Err()
		return record.RateLimited
	}
	return record.OK
}

// takeSlots applies the limits on requests in flight. They come before those on rates, which give nothing back.
func (x *exchange) takeSlots(byClaim bool) record.Cause {
	if !x.route.limits.CountsInFlight() {
		return record.OK
	}
	if err := x.root().slots.Take(x.route.limits, byClaim, x.attrs(), x.Now); err != nil {
		return x.refuse(record.RateLimited, err)
	}
	return record.OK
}

// limitByClaim applies the rest of the limits.
func (x *exchange) limitByClaim() record.Cause {
	if x.route.limits == nil {
		return record.OK
	}
	if cause := x.takeSlots(true); cause != record.OK {
		return cause
	}
	if !x.limits.After(x.identity, x.Now) {
		x.Err = x.limits.Err()
		return record.RateLimited
	}
	x.Enter(record.Route) // a wait for Redis must not count as the upstream's
	return record.OK
}
