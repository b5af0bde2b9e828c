package config

import (
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

const (
	maxRouteAuths   = 32
	maxRequirements = 64 // of one route
)

// Access says whom a route admits.
type Access struct {
	// Auth is tried in order. Empty means that no credentials are needed.
	Auth     []*Auth
	AuthMode AuthMode
	// SkipAuth are the clients to which neither Auth nor Require applies.
	SkipAuth Ranges
	// Require must all hold.
	Require []Requirement
}

// An AuthMode says how many of a route's auths must admit a request.
type AuthMode uint8

// The modes. AuthOptional is AuthAny, but admits a request that has no credentials.
const (
	AuthAny AuthMode = iota
	AuthAll
	AuthOptional
)

var authModes = []string{"any", "all", "optional"}

func (a *Access) needsAuth() bool { return len(a.Auth) > 0 && a.AuthMode != AuthOptional }

// hasAuthOf reports whether all credentials that satisfy a satisfy other.
func (a *Access) hasAuthOf(other *Access) bool {
	switch {
	case len(a.Auth) == 0:
		return false
	case other.AuthMode == AuthAll:
		return (a.AuthMode == AuthAll || len(a.Auth) == 1) && subset(other.Auth, a.Auth)
	case a.AuthMode == AuthAll:
		return slices.ContainsFunc(a.Auth, func(one *Auth) bool { return slices.Contains(other.Auth, one) })
	}
	return subset(a.Auth, other.Auth)
}

// AsksService reports whether any of the auths is a forward auth.
func (a *Access) AsksService() bool {
	return slices.ContainsFunc(a.Auth, func(each *Auth) bool { return each.Forward != nil })
}

// SecretHeaders are those that hold API keys which must not go upstream.
func (a *Access) SecretHeaders() (names []string) {
	for _, each := range a.Auth {
		if k := each.Keys; k != nil && k.Header != "" && !k.Pass {
			names = append(names, k.Header)
		}
	}
	return names
}

// A Requirement is a condition on one claim.
type Requirement struct {
	Claim []string // a path through nested objects
	// The claim must have every one of All and, unless Any is empty, one of Any.
	// Both are sorted.
	All, Any []string
}

func (r Requirement) equal(other Requirement) bool {
	return slices.Equal(r.Claim, other.Claim) && slices.Equal(r.All, other.All) && slices.Equal(r.Any, other.Any)
}

func (a Access) sameAccess(other Access) bool {
	return slices.Equal(a.Auth, other.Auth) && a.AuthMode == other.AuthMode && a.SkipAuth.equal(other.SkipAuth) &&
		slices.EqualFunc(a.Require, other.Require, Requirement.equal)
}

// access replaces the parts of a that s sets.
func (b *builder) access(s *spec.Route, a *Access) {
	if b.says(&s.Auth, noneWords...) {
		*a = Access{}
	} else if b.at(&s.Auth).given() {
		*a = Access{Require: a.Require} // an exception to another auth is none to this one
		for _, item := range atMost(b, maxRouteAuths, "auth", items(b, &s.Auth)) {
			if isNone(*item) {
				b.at(item).fail("none cannot stand in a list; to admit clients without credentials too, write auth_mode: optional")
			} else if found, ok := parseItem(b, item, b.authNamed); ok && !slices.Contains(a.Auth, found) {
				a.Auth = append(a.Auth, found)
			}
		}
	}

	a.AuthMode = AuthMode(slices.Index(authModes, b.oneOf(&s.AuthMode, authModes[a.AuthMode], authModes...)))
	if b.says(&s.SkipAuth, noneWords...) {
		a.SkipAuth = nil
	} else if b.at(&s.SkipAuth).given() {
		a.SkipAuth = b.ranges(&s.SkipAuth)
	}

	if b.at(&s.Require).given() {
		a.Require = nil
	}
	if len(s.Require) != 1 || !s.Require[0].Off {
		for _, item := range atMost(b, maxRequirements, "require", items(b, &s.Require)) {
			a.Require = append(a.Require, b.requirement(item))
		}
	}
}

func (b *builder) requirement(s *spec.Requirement) Requirement {
	r := Requirement{
		Claim: b.claimPath(&s.Claim),
		All:   parseEach(b, &s.All, parseNotEmpty),
		Any:   parseEach(b, &s.Any, parseNotEmpty),
	}
	b.at(s).require(&s.Claim, "name one, such as claim: scope")
	if b.at(s).lacks(&s.All, &s.Any) {
		b.at(s).fail("requirement asks for nothing; list the values that the claim must have under all or any")
	}
	slices.Sort(r.All)
	slices.Sort(r.Any)
	return r
}

// namesAuth is also true of a misspelt name, which has an error of its own.
func (b *builder) namesAuth(s *spec.Route) bool {
	return b.at(&s.Auth).given() && !b.says(&s.Auth, noneWords...)
}

// checkAccess reports what a finished route cannot do as written.
func (b *builder) checkAccess(s *spec.Route, r *Route) {
	noAuth := len(r.Auth) == 0 && !b.namesAuth(s)
	if len(r.Require) > 0 && noAuth {
		b.at(s).fail("route has require but no auth, so there are no claims to check; add auth, or write require: none")
	}
	if len(r.Require) > 0 && r.AuthMode == AuthOptional {
		b.at(s).fail("route has require, which a client with no credentials cannot meet; remove auth_mode: optional, or write require: none")
	}
	for _, f := range []field{b.at(&s.AuthMode), b.at(&s.SkipAuth)} {
		if f.given() && noAuth {
			f.fail("%s has no effect, since the route has no auth; add auth, or remove it", f.key())
		}
	}
	// An inherited limit is left alone: going by address suits the odd public route.
	if limits := b.at(&s.Limits); limits.given() && len(r.Auth) == 0 {
		for _, l := range r.Limits {
			if l.By.Source == ByClaim && l.By.Template == nil {
				limits.warn("limit %s goes by a claim, but the route has no auth, so it goes by address here", quote(l.Name))
			}
		}
	}
	for _, a := range r.Auth {
		for _, name := range a.FilledHeaders() {
			if slices.ContainsFunc(r.Limits, func(l *Limit) bool { return l.By.readsHeader(b.tables, name) }) {
				b.at(s).fail(`a limit goes by the header %s as the client sends it, not as auth fills it; use by: "claim:NAME" (see CHANGELOG.md)`, quote(name))
			}
			if key := r.ClientKey; key != nil && !a.TakesJWTs() && key.Template == nil && key.readsHeader(b.tables, name) {
				b.at(s).fail(`client_key goes by the header %s as the client sends it, not as auth fills it; use "claim:NAME"`, quote(name))
			}
			if b.choosesByForged(r, name) {
				b.at(s).fail("a condition reads the header %s as the client sends it, since the route is chosen before auth %s fills it; use require", quote(name), quote(a.Name))
			}
			if slices.ContainsFunc(slices.Concat(r.RequestHeaders.Set, r.RequestHeaders.Add), func(set Header) bool { return strings.EqualFold(set.Name, name) }) {
				b.at(s).fail("route sets the header %s, which auth %s fills from a claim; keep one", quote(name), quote(a.Name))
			}
		}
	}
}
