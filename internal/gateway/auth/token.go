package auth

import (
	"bytes"
	"time"
	"unicode"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/jwt"
	"example.com/plateau/internal/tokenlist"
)

// A verifiedToken is a JWT whose signature and claims have been verified. Requests share it.
type verifiedToken struct {
	identity attr.Identity

	parsed    jwt.Token
	issuerSet *issuerSet
	issuer    *issuer
	ring      *keyring
	key       *jwt.Key
	// validUntil is the expiry with the leeway.
	validUntil time.Time

	question   tokenlist.Question
	listStatus listStatus
}

func newToken(parsed jwt.Token, p *issuerSet, i *issuer, key *jwt.Key) *verifiedToken {
	t := &verifiedToken{parsed: parsed, issuerSet: p, issuer: i, ring: i.keyringFor(&parsed), key: key, validUntil: parsed.Expires.Add(i.Leeway)}
	t.identity = attr.Identity{Subject: t.Claim("sub"), Issuer: []byte(i.IssuerOf(string(t.Claim("iss")))), Claims: t}
	t.question = tokenlist.Question{
		ID: t.parsed.ID(), Subject: t.identity.Subject, IssuedAt: parsed.IssuedAt,
		AllowList: i.AllowList, DenyList: i.DenyList,
	}
	for _, h := range i.ClaimHeaders {
		if value := headerValue(t.parsed.Claims.Get(h.Claim...)); len(value) > 0 {
			t.identity.Headers.Add([]byte(h.Name), value)
		}
	}
	return t
}

// Claim implements attr.Claims.
func (t *verifiedToken) Claim(path ...string) []byte {
	if text := t.parsed.Claims.Get(path...).Text(); len(text) > 0 {
		return text
	}
	return nil
}

func (t *verifiedToken) meets(r *requirement) bool {
	claim := t.parsed.Claims.Get(r.Claim...)
	if r.isScope && claim.Kind == jwt.String {
		return r.holds(func(wanted string) bool { return hasWord(claim.Text(), wanted) })
	}
	return r.holds(claim.Has)
}

// holds reports whether verifying t again would give the same result.
func (t *verifiedToken) holds(now time.Time) bool {
	return now.Before(t.validUntil) && t.ring.current.Load().has(t.key, now)
}

// tokenOverhead covers the struct itself and its place in the cache's table, queues and timers.
const tokenOverhead = 704

// fieldSize is that of an httpmsg.Field.
const fieldSize = 48

// size is the memory that keeping t takes, with an eighth for the allocator's rounding.
func (t *verifiedToken) size() int {
	n := len(t.parsed.Raw) + len(t.parsed.KeyID) + len(t.parsed.Type) + cap(t.identity.Issuer) + cap(t.identity.Headers)*fieldSize
	for _, field := range t.identity.Headers {
		n += cap(field.Name) + cap(field.Value)
	}
	return tokenOverhead + t.parsed.Claims.Size() + n + n/8
}

// headerValue joins a list's items with commas. It leaves out any text that a
// server would read as other than it is, such as " admin", or "a,admin" in a list.
func headerValue(claim jwt.Value) (value []byte) {
	for item := range claim.Items() {
		text := item.Text()
		if claim.Kind == jwt.List && (item.Kind == jwt.Object || item.Kind == jwt.List) {
			if text = claim.Text(); fitsHeader(text) {
				return text
			}
			return nil
		}
		if !fitsHeader(text) || (claim.Kind == jwt.List && bytes.Contains(text, []byte(","))) {
			continue
		}
		if len(value) > 0 {
			value = append(value, ',')
		}
		value = append(value, text...)
	}
	return value
}

func fitsHeader(text []byte) bool {
	return len(text) > 0 && len(bytes.TrimSpace(text)) == len(text) && !bytes.ContainsFunc(text, unicode.IsControl)
}
