// Package attr reads a request's attributes: a header, cookie or claim,
// its host, and its client's address and identity. Values are not decoded,
// and share the request's memory.
package attr

import (
	"bytes"
	"net/netip"
	"strings"
	"unicode"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A Request is a request, with what the gateway has learned of its sender.
type Request struct {
	*httpmsg.Request
	// Client is the sender's address, behind any trusted proxies.
	Client netip.Addr
	// Identity is nil until the request is authenticated.
	Identity *Identity
	// Scheme is "http" or "https", as the client or a trusted proxy was reached.
	Scheme string
	// ID is nil unless requests get ids.
	ID []byte
	// Captures are the path's. If nil, the Gateway finds them when a variable needs one.
	Captures []Capture
	// Tables define the variables {var.NAME}.
	Tables variable.Tables
	// Gateway has the variables that a request does not carry. If nil, they are empty.
	Gateway Gateway
}

// A Selector returns one attribute of a request. The result is empty if the request
// lacks it, or repeats it in a way that the selector's rule forbids.
type Selector func(Request) []byte

// ByHeader selects a header.
func ByHeader(name string, rule Duplicates) Selector {
	return func(r Request) []byte {
		value, _ := Header(r.Fields, name, rule)
		return value
	}
}

// ByCookie selects a cookie.
func ByCookie(name string, rule Duplicates) Selector {
	return func(r Request) []byte {
		value, _ := Cookie(r.Fields, name, rule)
		return value
	}
}

// ByClaim selects a claim, as Identity.Named does.
func ByClaim(name string) Selector {
	whole, nested := []string{name}, strings.Split(name, ".")
	return func(r Request) []byte {
		if value := r.Identity.Claim(whole...); len(value) > 0 || len(nested) == 1 {
			return value
		}
		return r.Identity.Claim(nested...)
	}
}

// Host selects the host as the client sent it, with any port.
func Host(r Request) []byte { return r.Host }

// HostName selects the host in lower case, without a port or final dots, as routing does. It
// allocates only if the host has capitals.
func HostName(r Request) []byte {
	name := WithoutPort(r.Host)
	if bytes.ContainsFunc(name, unicode.IsUpper) {
		name = bytes.ToLower(name)
	}
	return bytes.TrimRight(name, ".")
}

// WithoutPort returns a host without its port.
func WithoutPort(host []byte) []byte {
	if len(host) > 0 && host[0] == '[' {
		return host[:bytes.IndexByte(host, ']')+1]
	}
	if colon := bytes.IndexByte(host, ':'); colon >= 0 {
		return host[:colon]
	}
	return host
}
