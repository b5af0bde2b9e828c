package attr

import (
	"strings"

	"example.com/plateau/internal/httpmsg"
)

// An Identity is who sent a request, whichever kind of authentication proved it.
// Requests share it, and must not change it.
type Identity struct {
	// Subject names the user or the program. It is nil if the credentials name none.
	Subject []byte
	// Issuer names who vouched for it. Equal subjects from two issuers may be two users.
	Issuer []byte
	// Claims is nil if nothing more is known.
	Claims Claims
	// Headers are added to the request that goes upstream.
	Headers httpmsg.Fields
}

// Claims are what an issuer says about a subject.
type Claims interface {
	// Claim returns the text of the claim at a path of names, or nil if it is absent
	// or empty. A list or an object is returned as JSON.
	Claim(path ...string) []byte
}

// Claim is Claims.Claim for an identity that may be nil, or have no claims. The
// claim "sub" is always the subject.
func (id *Identity) Claim(path ...string) []byte {
	switch {
	case id == nil:
		return nil
	case len(path) == 1 && path[0] == "sub":
		return id.Subject
	case id.Claims == nil:
		return nil
	}
	return id.Claims.Claim(path...)
}

// Named returns a claim by its name. Dots may be part of that, as in a URL, or else lead
// into nested claims.
func (id *Identity) Named(name string) []byte {
	if value := id.Claim(name); len(value) > 0 || !strings.Contains(name, ".") {
		return value
	}
	return id.Claim(strings.Split(name, ".")...)
}
