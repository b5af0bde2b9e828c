package proxy

import (
	"net/http"

	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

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

func (x *exchange) addCORS(fields *httpmsg.Fields) {
	if !x.preflight {
		x.route.cors.Mark(x.in.Fields, fields)
	}
}
