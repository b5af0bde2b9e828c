package cli

import (
	"net"
	"strconv"
	"strings"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/proxy"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// fillRequest gives the sample request the form that variables are read from.
func (e *explanation) fillRequest(tables variable.Tables) {
	head := &httpmsg.Request{Method: []byte(e.method), Host: []byte(e.host), Target: []byte(e.target)}
	head.Fields, head.Upgrade = e.fields, e.fields.Get("Upgrade")
	secure := e.listener.TLS != nil
	if proto := e.fields.Get("X-Forwarded-Proto"); proto != nil && e.listener.HasProxies() {
		secure = httpmsg.EqualFold(proto, "https")
	}
	e.request = attr.Request{Request: head, Client: e.client, Scheme: "http", Tables: tables, Gateway: e}
	if secure {
		e.request.Scheme = "https"
	}
}

// Distrusts implements attr.Gateway.
func (e *explanation) Distrusts(header string) bool {
	return proxy.Distrusts(e.listener, e.route, header)
}

// AppendVariable implements attr.Gateway. What only a running gateway knows is shown by its name.
func (e *explanation) AppendVariable(dst []byte, part variable.Part) []byte {
	switch part.Kind {
	case variable.OriginalTarget:
		return append(dst, e.target...)
	case variable.RequestProtocol:
		return append(dst, "HTTP/1.1"...)
	case variable.Reroutes:
		return strconv.AppendInt(dst, int64(e.reroutes), 10)
	case variable.PeerIP:
		return e.client.AppendTo(dst)
	case variable.RouteName:
		return append(dst, e.route.Name...)
	case variable.ListenerName:
		return append(dst, e.listener.Name...)
	case variable.ListenerPort:
		_, port, _ := net.SplitHostPort(e.listener.Address.Address)
		return append(dst, port...)
	}
	return append(dst, strings.ToUpper(strings.Trim(part.String(), "{}"))...)
}
