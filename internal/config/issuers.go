package config

import (
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// This file tells issuers apart. A claim names somebody only together with who issued it.

// bareIssuer is the same for the spellings of one issuer: Google's tokens come with
// and without the scheme.
func bareIssuer(iss string) string {
	return strings.TrimSuffix(strings.TrimPrefix(iss, "https://"), "/")
}

// IssuerOf names who vouches for a client that a has admitted. iss is that of its JWT, if it has one.
func (a *Auth) IssuerOf(iss string) string {
	if !a.TakesJWTs() {
		return "auth " + a.Name
	}
	if len(a.Issuers) == 0 && a.Local != nil {
		return "auth " + a.KeyOwner // whoever holds the key can write any iss
	}
	return bareIssuer(iss)
}

// knownIssuers returns what IssuerOf can, or nil if that is anything.
func (a *Auth) knownIssuers() (names []string) {
	if len(a.Issuers) == 0 && a.Remote == nil {
		return []string{a.IssuerOf("")}
	}
	for _, iss := range a.Issuers {
		names = addNames(names, a.IssuerOf(iss))
	}
	return names
}

// findKeyOwner fills in a.KeyOwner.
func findKeyOwner(a *Auth, earlier []*Auth) {
	if len(a.Issuers) > 0 || a.Local == nil {
		return
	}
	a.KeyOwner = a.Name
	keys := a.Local.Keys(a.Local.Loaded)
	for _, other := range earlier {
		if other.KeyOwner == "" {
			continue
		}
		for _, key := range other.Local.Keys(other.Local.Loaded) {
			if slices.ContainsFunc(keys, key.Equal) {
				a.KeyOwner = other.KeyOwner
				return
			}
		}
	}
}

// checkKeysPerIssuer reports lists that read as pairs, but are not.
func (b *builder) checkKeysPerIssuer(s *spec.Auth, a *Auth) {
	if sources := len(a.Local.Secrets) + len(a.Local.Loaded); sources > 1 && len(a.knownIssuers()) > 1 {
		b.at(&s.Issuer).fail("each of these keys could sign as any of the issuers; " +
			"give each issuer an auth with its own keys, and list them all on the route (see CHANGELOG.md)")
	}
}

// markLimitsPerIssuer fills in each limit's PerIssuer.
func markLimitsPerIssuer(routes []*Route) {
	first, issuersOf := map[*Limit]string{}, map[*Auth][]string{}
	for _, r := range routes {
		for _, l := range r.Limits {
			for _, a := range r.Auth {
				if l.By.Source != ByClaim || l.PerIssuer {
					break
				}
				if issuersOf[a] == nil {
					issuersOf[a] = a.knownIssuers()
				}
				if issuers := issuersOf[a]; len(issuers) == 1 && (first[l] == "" || first[l] == issuers[0]) {
					first[l] = issuers[0]
				} else {
					l.PerIssuer = true
				}
			}
		}
	}
}
