package proxy

import (
	"slices"

	"example.com/plateau/internal/httpmsg"
)

var altSvcName = []byte("Alt-Svc")

// addAltSvc has every response of s carry value as its only Alt-Svc. The site gets
// routes of its own for that, so that other listeners run no filter.
func (s *site) addAltSvc(value []byte) {
	set := filter{response: editHead(func(_ *exchange, fields *httpmsg.Fields) {
		fields.Remove(altSvcName)
		fields.Add(altSvcName, value)
	})}
	announcing := func(shared *liveRoute) *liveRoute {
		own := *shared
		own.filters = append([]filter{set}, shared.filters...)
		return &own
	}
	s.unrouted, s.routes = announcing(s.unrouted), slices.Clone(s.routes)
	for i, r := range s.routes {
		s.routes[i] = announcing(r)
	}
}
