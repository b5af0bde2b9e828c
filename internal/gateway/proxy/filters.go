package proxy

import "example.com/plateau/internal/httpmsg"

// A filter changes the responses of a route, whatever their source.
type filter struct {
	// response is given a final response, and returns the source to send. To change
	// the body it returns a source that wraps from, which also turns splicing off.
	response func(x *exchange, from source) source
	// fields changes trailers and the headers of interim responses. It may be nil.
	fields func(x *exchange, fields httpmsg.Fields) httpmsg.Fields
	// evenIfReplaced is for a filter that keeps the source, and must see an upstream's
	// response also when the client gets another.
	evenIfReplaced bool
}

// chooseFilters gives a route the filters that its config needs, in the order in
// which they run. The route's own header edits come late, so that they always win. Only an
// auth service's cookies follow, and compression, since it must see the head as the client will.
func (s *site) chooseFilters(r *liveRoute) {
	needs := s.filterNeeds()
	add := func(needed bool, f filter) {
		if needed {
			r.filters = append(r.filters, f)
		}
	}
	add(r.RewritesURLs(), filter{response: (*exchange).rewriteURLs, evenIfReplaced: true})
	add(r.mayReroute, filter{response: (*exchange).releaseAtResponse})
	add(needs.requestID, filter{response: editHead((*exchange).setRequestID)})
	add(r.limits != nil, filter{response: editHead((*exchange).addRateLimit)})
	add(r.cors != nil, filter{response: editHead((*exchange).addCORS)})
	add(r.setsAffinityCookie(), filter{response: editHead((*exchange).setAffinityCookie), evenIfReplaced: true})
	add(needs.cache && r.target != nil, filter{response: (*exchange).invalidateCache, evenIfReplaced: true})
	add(r.ServerTiming, filter{response: editHead((*exchange).addServerTiming)})
	add(r.responseEdits.any(), filter{response: (*exchange).editResponse, fields: (*exchange).stripEdited})
	add(r.AsksService(), filter{response: (*exchange).addAuthCookies})
	add(r.compress != nil, filter{response: (*exchange).compressResponse})
	add(needs.logFields, filter{response: (*exchange).noteLogFields})
}

// filterNeeds are all that a route's filters depend on, outside the route.
type filterNeeds struct{ requestID, cache, logFields bool }

func (s *site) filterNeeds() filterNeeds {
	return filterNeeds{s.requestIDName != nil, s.hasCache, s.logFields != nil}
}

// editHead is for a filter that changes only headers.
func editHead(edit func(*exchange, *httpmsg.Fields)) func(*exchange, source) source {
	return func(x *exchange, from source) source {
		edit(x, &from.Head().Fields)
		return from
	}
}

// filterFields filters trailers, or the headers of an interim response.
func (x *exchange) filterFields(fields httpmsg.Fields) httpmsg.Fields {
	for _, f := range x.route.filters {
		if f.fields != nil {
			fields = f.fields(x, fields)
		}
	}
	return fields
}

func (x *exchange) setRequestID(fields *httpmsg.Fields) {
	fields.Remove(x.site.requestIDName)
	fields.Add(x.site.requestIDName, x.RequestID)
}
