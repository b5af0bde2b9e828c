package proxy

import (
	"slices"

	"example.com/plateau/internal/httpmsg"
)

var (
	forwardedFor   = []byte("X-Forwarded-For")
	forwardedProto = []byte("X-Forwarded-Proto")
	forwardedHost  = []byte("X-Forwarded-Host")
	forwardedCert  = []byte("X-Forwarded-Client-Cert")
	forwardedAny   = []byte("X-Forwarded-")
	forwarded      = []byte("Forwarded")
	realIP         = []byte("X-Real-IP")
	schemeHTTP     = []byte("http")
	schemeHTTPS    = []byte("https")
)

// requestFields returns the fields to send upstream, in the memory of fields.
func (x *exchange) requestFields(fields httpmsg.Fields) httpmsg.Fields {
	fields = x.forwardedFields(fields)
	x.route.requestEdits.apply(x, &fields, httpmsg.SameVariable[[]byte])
	if x.identity != nil {
		fields = append(fields, x.identity.Headers...)
	}
	return fields
}

// forwardedFields appends the client's fields, and replaces those that describe the client.
func (x *exchange) forwardedFields(fields httpmsg.Fields) httpmsg.Fields {
	var hasProto, hasHost, needsRealIP bool
	peer := x.in.Peer
	chain := x.scratch
	for _, field := range x.in.Fields {
		switch name := field.Name; {
		case x.site.requestIDName != nil && httpmsg.SameVariable(name, x.site.requestIDName):
		case x.in.HTTP10 && httpmsg.EqualFold(name, "Expect"): // RFC 9110, section 10.1.1
		case httpmsg.EqualFold(name, accelRedirect): // a server that echoes it would name any internal route
		case !x.site.describesClient(name):
			fields = append(fields, field)
		case !x.viaProxy:
		case httpmsg.EqualFold(name, forwardedFor):
			if len(field.Value) > 0 {
				chain = append(append(chain, field.Value...), ", "...)
			}
		case peer.Certificate != nil && httpmsg.EqualFold(name, forwardedCert):
		case !x.site.trustsHeader(name):
			needsRealIP = needsRealIP || httpmsg.EqualFold(name, realIP)
		default:
			hasProto = hasProto || httpmsg.EqualFold(name, forwardedProto)
			hasHost = hasHost || httpmsg.EqualFold(name, forwardedHost)
			fields = append(fields, field)
		}
	}

	for _, secret := range x.secretHeaders {
		fields.RemoveFunc(func(name []byte) bool { return httpmsg.SameVariable(name, secret) })
	}
	fields.Add(forwardedFor, x.keep(peer.Addr.AppendTo(chain)))
	if needsRealIP {
		fields.Add(realIP, x.keep(x.Client.AppendTo(x.scratch)))
	}
	if !hasProto {
		scheme := schemeHTTP
		if peer.TLS {
			scheme = schemeHTTPS
		}
		fields.Add(forwardedProto, scheme)
	}
	if !hasHost && len(x.Host) > 0 {
		fields.Add(forwardedHost, x.Host)
	}
	if peer.Certificate != nil {
		fields.Add(forwardedCert, peer.Certificate)
	}
	if x.site.requestIDName != nil {
		fields.Add(x.site.requestIDName, x.RequestID)
	}
	return fields
}

// reserves reports whether the gateway controls a request header, so
// that a client must not slip it in as a trailer.
func (s *site) reserves(r *liveRoute, name []byte) bool {
	return s.describesClient(name) || httpmsg.SameVariable(name, s.requestIDName) ||
		r.requestEdits.removes(name, httpmsg.SameVariable[[]byte])
}

// reservesForClaim reports whether only an auth may send a header to the route's servers.
func (r *liveRoute) reservesForClaim(name []byte) bool {
	return slices.ContainsFunc(r.Reserved, func(reserved string) bool { return httpmsg.SameVariable(name, reserved) })
}

func removeFields(fields *httpmsg.Fields, names []string) {
	fields.RemoveFunc(func(name []byte) bool { return isOneOf(name, names) })
}

func isOneOf(name []byte, names []string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return httpmsg.EqualFold(name, other) })
}
