package auth

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/jwt"
)

// clockSkew is how far ahead an issuer's clock may be. Many issuers set nbf to the
// time of issue, so without it a fresh token would be refused.
const clockSkew = 10 * time.Second

// An issuerSet is the issuers of a route, in order. The first that verifies a token
// decides on it, so a token that is cached for one set is not valid for another.
type issuerSet struct {
	issuers []*issuer
	// salt sets the issuer set's tokens apart in the cache.
	salt  uint64
	cache *cache
}

// An issuer is an auth of the config, with the running parts that it refers to.
type issuer struct {
	*config.Auth
	// keyrings has one for each source of keys, and keyringOf says which verifies the
	// tokens of each value of iss. With one source, the map is not needed.
	keyrings  []*keyring
	keyringOf map[string]*keyring
	// file and redis are nil unless the auth has lists there.
	file  *fileLists
	redis *redisLists
	// counts outlive a change of the settings.
	counts *issuerCounts
}

type issuerCounts struct{ verified, failedOpen atomic.Uint64 }

// verify returns the token if an issuer accepts it. Otherwise the refusal is that
// of the issuer with which it got furthest.
func (p *issuerSet) verify(caller Caller, raw []byte, now time.Time) (*verifiedToken, *Refusal) {
	parsed, ok := jwt.Parse(raw)
	if !ok {
		return nil, refuse(malformed)
	}
	furthest := refuse(wrongIssuer)
	for _, issuer := range p.issuers {
		key, refusal := issuer.verify(caller, &parsed, now)
		if refusal == nil {
			issuer.counts.verified.Add(1)
			return newToken(parsed, p, issuer, key), nil
		}
		if refusal.reason > furthest.reason {
			furthest = refusal
		}
	}
	return nil, furthest
}

// verify returns the key that signed t. The signature comes last, so that a token
// which would be refused anyway costs no cryptography and no fetch.
func (i *issuer) verify(caller Caller, t *jwt.Token, now time.Time) (*jwt.Key, *Refusal) {
	iss, aud := t.Claims.Get("iss"), t.Claims.Get("aud")
	switch {
	case len(i.Issuers) > 0 && (iss.Kind != jwt.String || !slices.ContainsFunc(i.Issuers, iss.Has)):
		return nil, refuse(wrongIssuer)
	case len(i.Audiences) > 0 && !slices.ContainsFunc(i.Audiences, aud.Has):
		return nil, refuse(wrongAudience)
	case !i.acceptsType(t):
		return nil, refuse(wrongType)
	case t.BoundToKey():
		return nil, refuse(boundToKey)
	case t.Expires.IsZero():
		return nil, refuse(noExpiry)
	case !now.Before(t.Expires.Add(i.Leeway)):
		return nil, refuse(expired)
	case now.Add(max(i.Leeway, clockSkew)).Before(t.NotBefore):
		return nil, refuse(notYetValid)
	case !i.accepts(t.Algorithm):
		return nil, refuse(wrongAlgorithm)
	}
	return i.keyringFor(t).findSigner(caller, t, now)
}

// keyringFor takes a token whose iss has been accepted.
func (i *issuer) keyringFor(t *jwt.Token) *keyring {
	if len(i.keyrings) == 1 {
		return i.keyrings[0]
	}
	return i.keyringOf[string(t.Claims.Get("iss").Text())]
}

func (i *issuer) acceptsType(t *jwt.Token) bool {
	if len(i.Types) > 0 {
		return slices.Contains(i.Types, t.Type) && !t.ClaimsOtherUse()
	}
	return !t.TypedForOtherUse() && !t.ClaimsOtherUse()
}

func (i *issuer) accepts(algorithm string) bool {
	if len(i.Algorithms) > 0 {
		return slices.Contains(i.Algorithms, algorithm)
	}
	return slices.Contains(jwt.Algorithms, algorithm) && (i.Remote == nil || !strings.HasPrefix(algorithm, "HS"))
}
