package proxy

import (
	"bytes"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/transport"
)

// NTLM and Negotiate sign in a connection, not a request: the server takes whatever
// follows on it for the same user (RFC 4559, section 6). So such credentials never
// travel on a shared connection. They get a pool that belongs to the client's own
// connection, and ends with it.

// isConnectionAuth takes a value of Authorization or WWW-Authenticate. IIS has
// several schemes that begin like Negotiate.
func isConnectionAuth(value []byte) bool {
	value = bytes.TrimSpace(value)
	for _, scheme := range [...]string{"NTLM", "Nego", "Kerberos"} {
		if len(value) >= len(scheme) && httpmsg.EqualFold(value[:len(scheme)], scheme) {
			return true
		}
	}
	return false
}

// maxConnAuths bounds the pools that one connection can make the gateway keep.
const maxConnAuths = 16

// connAuths are those of one client connection, oldest first.
type connAuths struct {
	mu  sync.Mutex
	all []*connAuth
}

type connAuth struct {
	upstream *upstream.Upstream
	client   netip.Addr
	// relayed says that a proxy passed the credentials on.
	relayed bool
	server  *upstream.Server
	pool    *transport.Pool
}

// Close implements front.Attachment.
func (s *connAuths) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.all {
		in.pool.Close()
	}
}

// relayed reports whether the request came from a proxy, whose connection may carry
// the requests of many users.
func (x *exchange) relayed() bool {
	return x.viaProxy || slices.ContainsFunc(proxyFields, func(name string) bool { return x.in.Fields.Get(name) != nil })
}

var proxyFields = []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Forwarded", "Via"}

// findConnAuth returns the sign-in that the request belongs to, or nil. Behind a proxy
// only the next step of a handshake belongs to one.
func (x *exchange) findConnAuth() *connAuth {
	s, ok := x.in.Attachment().(*connAuths)
	if !ok {
		return nil
	}
	relayed := x.relayed()
	if relayed && !x.authenticatesConn {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.all {
		if in.upstream == x.target.Upstream && in.client == x.Client && in.relayed == relayed {
			return in
		}
	}
	return nil
}

// pickServer chooses the server of the next attempt, and the pool to reach it through.
func (x *exchange) pickServer() (*upstream.Server, *transport.Pool) {
	in := x.findConnAuth()
	var server *upstream.Server
	var affinity upstream.Affinity
	if settings := x.target.Config; settings.Cookie != nil || settings.Hash != nil {
		affinity = x.affinity()
	}
	if in != nil && !slices.Contains(x.tried, in.server) && x.target.PickAgain(in.server) {
		server = in.server
	} else if server = x.target.Pick(x.Now, x.class, x.tried, affinity); server == nil {
		return nil, nil
	}
	switch {
	case in != nil && in.server == server:
	case x.authenticatesConn:
		in = x.beginConnAuth(server, in)
	default:
		x.connAuth = nil
		return server, server.Pool
	}
	x.connAuth = in
	return server, in.pool
}

// beginConnAuth takes the place of old, which may be nil.
func (x *exchange) beginConnAuth(server *upstream.Server, old *connAuth) *connAuth {
	in := &connAuth{x.target.Upstream, x.Client, x.relayed(), server, server.Pool.Private()}
	s := x.in.Attach(new(connAuths)).(*connAuths)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drop(old); len(s.all) == maxConnAuths {
		s.drop(s.all[0])
	}
	s.all = append(s.all, in)
	return in
}

// drop needs s.mu.
func (s *connAuths) drop(in *connAuth) {
	if in != nil {
		in.pool.Close()
		s.all = slices.DeleteFunc(s.all, func(other *connAuth) bool { return other == in })
	}
}

// noteConnAuthReply lets a relayed sign-in serve one request. Nothing tells whether the
// next one on the proxy's connection is the same user's.
func (x *exchange) noteConnAuthReply() {
	if !x.connAuth.relayed || handshakeGoesOn(&x.up.Response) {
		return
	}
	s := x.in.Attachment().(*connAuths)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(x.connAuth)
}

// handshakeGoesOn reports whether a response is a challenge that comes with a token.
func handshakeGoesOn(head *httpmsg.Response) bool {
	return head.Status == http.StatusUnauthorized && slices.ContainsFunc(head.Fields, func(f httpmsg.Field) bool {
		first, _, _ := bytes.Cut(f.Value, []byte(","))
		return httpmsg.EqualFold(f.Name, "WWW-Authenticate") && isConnectionAuth(first) && bytes.Contains(bytes.TrimSpace(first), []byte(" "))
	})
}
