package config

import (
	"reflect"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// TakesJWTs reports whether a is of none of the other kinds.
func (a *Auth) TakesJWTs() bool { return a.Forward == nil && a.Basic == nil && a.Keys == nil }

// FilledHeaders are the names of the headers that a adds to a request.
func (a *Auth) FilledHeaders() (names []string) {
	if a.Forward != nil {
		names = slices.Clone(a.Forward.CopyHeaders)
	}
	for _, h := range a.ClaimHeaders {
		names = append(names, h.Name)
	}
	return names
}

// otherAuth builds an auth that does not take JWTs.
func (b *builder) otherAuth(s *spec.Auth, c *Config) *Auth {
	a := &Auth{Name: s.Name, ClaimHeaders: b.claimHeaders(&s.ClaimHeaders)}
	var kind string
	switch {
	case s.Forward != nil:
		kind, a.Forward = "forward", b.forwardAuth(s.Name, s.Forward, c)
	case s.Basic != nil:
		kind, a.Basic = "basic", b.basicAuth(s.Basic)
	default:
		kind, a.Keys = "keys", b.apiKeys(s.Keys)
	}
	for f, value := range reflect.ValueOf(s).Elem().Fields() {
		key, other := f.Tag.Get("key"), b.at(value.Addr().Interface())
		if key != "" && key != kind && key != "claim_headers" && other.given() {
			other.fail("%s cannot stand beside %s; to accept both, make two auths and list both on the route", key, kind)
		}
	}
	for _, h := range pointers(s.ClaimHeaders) {
		switch {
		case a.Forward != nil && hasHeaderName(a.Forward.CopyHeaders, h.Name):
			b.at(&h.Name).fail("header %s is in copy_headers too; keep one", quote(h.Name))
		case len(h.Claim) > 1:
			b.at(&h.Claim).fail("only a JWT has nested claims; give one name")
		case a.Basic != nil && len(h.Claim) == 1 && h.Claim[0] != "sub":
			b.at(&h.Claim).fail("an htpasswd file has no claim but sub, the user's name")
		case a.Forward != nil && a.Forward.Subject == "" && strings.Join(h.Claim, "") == "sub":
			b.at(&h.Claim).fail("no header of the service is known to name the user; add subject to forward")
		}
	}
	return a
}
