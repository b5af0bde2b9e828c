package proxy

import (
	"bytes"
	"errors"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/transport"
)

// An HTTP/2 client asks for a tunnel with an extended CONNECT (RFC 8441). The pipeline sees
// the GET with an Upgrade that it stands for, with one difference: that client takes every
// 2xx for an open tunnel, and cannot check the handshake itself.

var (
	// A client can ask for a tunnel on any path, so this must not count against the server.
	errNoTunnel = &httpmsg.Error{Status: 400, Reason: "this path opens no tunnel for the protocol"}

	errWrongProtocol = errors.New("the server switched to a protocol that was not offered")
	errWrongAccept   = errors.New("the server's Sec-WebSocket-Accept does not fit the key")
)

func (x *exchange) isExtendedConnect() bool { return len(x.in.Upgrade) > 0 && x.Protocol != "HTTP/1.1" }

// prepareUpgrade removes an offer that may not be passed on, and completes one that came
// without a key.
func (x *exchange) prepareUpgrade() {
	switch out := &x.out; {
	case !x.mayTunnel(out.Upgrade):
		out.Upgrade = nil
	case x.isExtendedConnect() && out.IsWebSocket():
		name := []byte(httpmsg.WebSocketKey)
		out.Fields.Remove(name)
		out.Fields.Add(name, httpmsg.NewWebSocketKey())
	}
}

// mayTunnel refuses upgrades to HTTP itself, through which further requests
// would reach the server without passing any route. It also refuses them
// for a client whose protocol has no tunnels, and on a route that has none.
func (x *exchange) mayTunnel(offer []byte) bool {
	for protocol := range httpmsg.Elements(offer) {
		name, _, _ := bytes.Cut(protocol, []byte("/"))
		for _, refused := range [...]string{"h2c", "h2", "HTTP", "TLS"} {
			if httpmsg.EqualFold(name, refused) {
				return false
			}
		}
	}
	_, ok := x.client.(front.Tunneler)
	return ok && !x.route.NoUpgrades
}

func (x *exchange) refuseTunnel() record.Cause {
	x.Err = errNoTunnel
	return record.BadRequest
}

// switchProtocols relays a 101. If that succeeds, the request is in the stage of a tunnel.
func (x *exchange) switchProtocols() record.Cause {
	if x.isExtendedConnect() {
		if err := x.endHandshake(); err != nil {
			return x.recordFailure(&transport.Error{Fault: transport.Malformed, Err: err})
		}
	}
	if x.body != nil || x.buffered != nil {
		if err := x.up.AwaitUpload(x.abortContext()); err != nil {
			return x.recordFailure(err)
		}
	}
	if x.body != nil {
		x.BytesIn, x.body = x.body.close(), nil
	}
	if x.buffered != nil {
		x.buffered.Close() // a tunnel does not keep it for finish
	}
	x.sendHead(x.fromUpstream())
	if err := x.client.Flush(); err != nil {
		return x.recordClientFailure(err)
	}
	x.Enter(record.Tunnel)
	return record.OK
}

// endHandshake checks a 101 as an HTTP/1.1 client would (RFC 6455, section 4.1).
func (x *exchange) endHandshake() error {
	reply := &x.up.Response
	if !httpmsg.EqualFold(reply.Upgrade, x.out.Upgrade) {
		return errWrongProtocol
	}
	if reply.IsWebSocket() {
		accept := httpmsg.AcceptWebSocket(x.out.Fields.Get(httpmsg.WebSocketKey))
		if !bytes.Equal(reply.Fields.Get(httpmsg.WebSocketAccept), accept) {
			return errWrongAccept
		}
		reply.Fields.Remove([]byte(httpmsg.WebSocketAccept))
	}
	return nil
}
