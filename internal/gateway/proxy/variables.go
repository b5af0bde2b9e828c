package proxy

import (
	"cmp"
	"strconv"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

func (x *exchange) attrs() attr.Request {
	return attr.Request{Request: &x.in.Request, Client: x.Client, Identity: x.identity, Scheme: x.scheme(), ID: x.RequestID, Tables: x.site.tables, Gateway: x}
}

// AppendVariable implements attr.Gateway. It leaves x.scratch alone, since dst may be that.
func (x *exchange) AppendVariable(dst []byte, part variable.Part) []byte {
	switch part.Kind {
	case variable.RequestID:
		return append(dst, x.requestID()...)
	case variable.Path:
		if x.routedPath == nil {
			return dst
		}
		if len(x.captures) == 0 {
			x.captures = x.site.table.AppendCaptures(x.captures, x.match, x.routedPath)
		}
		return append(dst, attr.Captured(x.captures, part.Text)...)
	case variable.OriginalTarget:
		return append(dst, x.originalTarget()...)
	case variable.RequestProtocol:
		return append(dst, x.Protocol...)
	case variable.Reroutes:
		return strconv.AppendInt(dst, int64(x.reroutes), 10)
	case variable.ForwardedFor:
		for _, field := range x.in.Fields {
			if x.viaProxy && len(field.Value) > 0 && httpmsg.EqualFold(field.Name, forwardedFor) {
				dst = append(append(dst, field.Value...), ", "...)
			}
		}
		return x.in.Peer.Addr.AppendTo(dst)
	case variable.PeerIP:
		return x.in.Peer.Addr.AppendTo(dst)
	case variable.ListenerName:
		return append(dst, x.Listener...)
	case variable.ListenerPort:
		return strconv.AppendInt(dst, int64(x.site.port), 10)
	case variable.RouteName:
		return append(dst, x.Route...)
	case variable.Time:
		return strconv.AppendFloat(dst, float64(time.Now().UnixMilli())/1000, 'f', 3, 64)
	case variable.UpstreamName:
		return append(dst, x.Upstream...)
	case variable.UpstreamHost:
		return append(dst, x.serverHost...)
	case variable.UpstreamAddress:
		return append(dst, x.Server...)
	case variable.ResponseStatus:
		if x.response != nil {
			return strconv.AppendInt(dst, int64(x.response.Status), 10)
		}
		return strconv.AppendInt(dst, int64(x.Status), 10)
	case variable.CacheStatus:
		return append(dst, x.cacheStatus()...)
	case variable.ResponseHeader:
		return append(dst, x.responseField(part.Text)...)
	}
	return dst
}

// responseField falls back on the response whose X-Accel-Redirect is being followed.
func (x *exchange) responseField(name string) []byte {
	if x.response == nil {
		return nil
	}
	value := x.response.Fields.Get(name)
	if value == nil && x.parent != nil && x.parent.replaced.page == nil {
		return x.parent.replaced.head.Fields.Get(name)
	}
	return value
}

// Distrusts implements attr.Gateway. It is true of the client's headers that are not passed on.
func (x *exchange) Distrusts(header string) bool {
	var room [64]byte
	name := append(room[:0], header...)
	if x.site.describesClient(name) {
		return !x.fromTrustedProxy(name)
	}
	return x.route.reservesForClaim(name) || x.identity != nil && x.identity.Headers.Get(header) != nil
}

// Distrusts is exchange.Distrusts for the request of plateau check --explain, which comes through
// the listener's trusted proxy, if there is one. r is nil until the request has a route.
func Distrusts(l *config.Listener, r *config.Route, header string) bool {
	var x exchange
	x.site, x.viaProxy = &site{trustedHeaders: trustedHeadersOf(l)}, l.HasProxies()
	x.route = &liveRoute{Route: cmp.Or(r, new(config.Route))}
	return x.Distrusts(header)
}

// originalTarget returns the path and query as the client sent them, also after a reroute.
func (x *exchange) originalTarget() []byte {
	if x.sentTarget != nil {
		return x.sentTarget
	}
	return x.in.Target
}

// fill returns a template with its variables filled in.
func (x *exchange) fill(t variable.Template, syntax variable.Syntax) []byte {
	request := x.attrs()
	return x.keep(request.AppendIn(x.scratch, t, syntax))
}
