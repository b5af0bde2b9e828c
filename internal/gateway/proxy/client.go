package proxy

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"

	"example.com/plateau/internal/httpmsg"
)

// This file finds out who the client is, as far as trusted proxies tell.

const maxRequestID = 128

// describesClient reports whether servers trust a header to have been set by a proxy.
func (s *site) describesClient(name []byte) bool {
	if (len(name) > len(forwardedAny) && httpmsg.SameVariable(name[:len(forwardedAny)], forwardedAny)) ||
		httpmsg.SameVariable(name, forwarded) || httpmsg.SameVariable(name, realIP) {
		return true
	}
	for _, trusted := range s.trustedHeaders {
		if httpmsg.SameVariable(name, trusted) {
			return true
		}
	}
	return false
}

// trustsHeader reports whether a trusted proxy's field goes on as it is. A proxy
// passes on from the client every field, and every spelling, that it does not
// set itself, and only the config can tell which those are.
func (s *site) trustsHeader(name []byte) bool {
	return httpmsg.EqualFold(name, forwardedProto) ||
		slices.ContainsFunc(s.trustedHeaders, func(trusted []byte) bool { return httpmsg.EqualFold(name, trusted) })
}

// identifyClient finds the client's address and the request's id.
func (x *exchange) identifyClient() {
	x.Client = x.in.Peer.Addr
	if x.viaProxy = x.site.listener.TrustsPeer(x.Client); x.viaProxy {
		x.followProxies()
	}
	if x.site.limitsByProxyField {
		x.blankUntrusted()
	}

	name := x.site.requestIDName
	if name == nil {
		return
	}
	if x.viaProxy {
		x.RequestID = x.in.Fields.Get(string(name))
	}
	if len(x.RequestID) == 0 || len(x.RequestID) > maxRequestID {
		x.newRequestID()
	}
}

// blankUntrusted empties the fields that a client may have forged, so that a
// limit by one of them goes by the client's address.
func (x *exchange) blankUntrusted() {
	for i, field := range x.in.Fields {
		if !x.fromTrustedProxy(field.Name) && x.site.describesClient(field.Name) {
			x.in.Fields[i].Value = nil
		}
	}
}

// fromTrustedProxy reports whether a header that describes the client came from a trusted proxy.
func (x *exchange) fromTrustedProxy(name []byte) bool {
	return x.viaProxy && (httpmsg.EqualFold(name, forwardedFor) || x.site.trustsHeader(name))
}

// followProxies reads X-Forwarded-For from the right for as long as trusted
// proxies wrote it. Whatever stands further left, the client could have written.
func (x *exchange) followProxies() {
	if name := x.site.listener.ClientIPHeader; name != "" {
		x.takeAddressFrom(name)
		return
	}
	for _, field := range slices.Backward(x.in.Fields) {
		if !httpmsg.EqualFold(field.Name, forwardedFor) {
			continue
		}
		for list := field.Value; len(list) > 0; {
			comma := bytes.LastIndexByte(list, ',')
			addr, ok := parseHop(bytes.TrimSpace(list[comma+1:]))
			if !ok {
				return
			}
			if x.Client = addr; !x.site.listener.TrustedProxies.Contains(addr) {
				return
			}
			list = list[:max(comma, 0)]
		}
	}
}

// takeAddressFrom reads the last address in a header, which is the one that the proxy wrote.
func (x *exchange) takeAddressFrom(name string) {
	for _, field := range slices.Backward(x.in.Fields) {
		if httpmsg.EqualFold(field.Name, name) {
			if addr, ok := parseHop(bytes.TrimSpace(field.Value[bytes.LastIndexByte(field.Value, ',')+1:])); ok {
				x.Client = addr
			}
			return
		}
	}
}

// parseHop reads an address, to which some proxies add a port or brackets.
func parseHop(b []byte) (netip.Addr, bool) {
	if bracketed, ok := bytes.CutPrefix(b, []byte("[")); ok {
		b, _, _ = bytes.Cut(bracketed, []byte("]"))
	} else if bytes.Count(b, []byte(":")) == 1 {
		b, _, _ = bytes.Cut(b, []byte(":"))
	}
	addr, err := netip.ParseAddr(string(b))
	return addr.Unmap().WithZone(""), err == nil
}

// scheme is the one by which the client came, to the gateway or to a trusted proxy.
func (x *exchange) scheme() string {
	secure := x.in.Peer.TLS
	if x.viaProxy {
		for first := range httpmsg.Elements(x.in.Fields.Get("X-Forwarded-Proto")) {
			secure = httpmsg.EqualFold(first, "https") || httpmsg.EqualFold(first, "wss")
			break
		}
	}
	if secure {
		return "https"
	}
	return "http"
}

// requestID makes an id if the request has none yet.
func (x *exchange) requestID() []byte {
	root := x.root()
	if root.RequestID == nil {
		root.newRequestID()
	}
	return root.RequestID
}

func (x *exchange) newRequestID() {
	var id [16]byte
	binary.LittleEndian.PutUint64(id[:], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	x.RequestID = hex.AppendEncode(x.idText[:0], id[:])
}
