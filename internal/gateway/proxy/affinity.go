package proxy

import (
	"bytes"
	"encoding/hex"
	"iter"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// An affinity cookie holds tokens with dots between them, newest first, so that upstreams
// whose cookies have the same name do not undo each other's.
const maxCookieTokens = 8

// affinity returns the server that the request prefers.
func (x *exchange) affinity() (a upstream.Affinity) {
	settings := &x.target.Config.Affinity
	if settings.Cookie != nil {
		a.Server = x.cookieServer(x.target)
	}
	if settings.Hash != nil {
		attrs, key, filled := x.attrs(), x.scratch, false
		for _, part := range settings.Hash {
			before := len(key)
			key = attrs.AppendPart(key, part)
			filled = filled || (part.Kind != variable.Literal && len(key) > before)
		}
		if key = x.keep(key); filled {
			a.SetKey(key)
		}
	}
	return a
}

// cookieTokens yields what is well formed of the request's cookie for an upstream.
func (x *exchange) cookieTokens(target *upstream.Target) iter.Seq[upstream.Token] {
	return func(yield func(upstream.Token) bool) {
		rest, _ := attr.Cookie(x.in.Fields, target.Config.Cookie.Name, attr.First)
		for range maxCookieTokens {
			var text []byte
			var token upstream.Token
			if text, rest, _ = bytes.Cut(rest, []byte(".")); len(text) != hex.EncodedLen(len(token)) {
				return
			}
			if _, err := hex.Decode(token[:], text); err != nil || !yield(token) {
				return
			}
		}
	}
}

// cookieServer returns the server of an upstream that the request's cookie names, or nil.
func (x *exchange) cookieServer(target *upstream.Target) *upstream.Server {
	for token := range x.cookieTokens(target) {
		if server := target.ServerOf(token); server != nil {
			return server
		}
	}
	return nil
}

// setsAffinityCookie reports whether the route needs the filter setAffinityCookie.
func (r *liveRoute) setsAffinityCookie() bool {
	return (r.Upstream != nil && r.Upstream.Cookie != nil) || (r.Canary != nil && r.Canary.Upstream.Cookie != nil)
}

// setAffinityCookie names the server that has answered, unless the client's cookie does.
func (x *exchange) setAffinityCookie(fields *httpmsg.Fields) {
	server := x.answeredBy
	if server == nil || x.target.Config.Cookie == nil || x.cookieServer(x.target) == server {
		return
	}
	token, ok := x.target.TokenOf(server)
	if !ok {
		return
	}
	cookie := x.target.Config.Cookie
	value := hex.AppendEncode(append(append(x.scratch, cookie.Name...), '='), token[:])
	room := maxCookieTokens - 1
	for other := range x.cookieTokens(x.target) {
		if room > 0 && x.target.ServerOf(other) == nil {
			value, room = hex.AppendEncode(append(value, '.'), other[:]), room-1
		}
	}
	if value = append(value, cookie.Attributes...); cookie.SecureIfHTTPS && x.scheme() == "https" {
		value = append(value, "; Secure"...)
	}
	fields.Add(setCookieName, x.keep(value))
}

var setCookieName = []byte("Set-Cookie")
