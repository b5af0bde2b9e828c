package auth

import (
	"bytes"
	"time"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
)

// check is the method for JWTs. A token's signature is verified once. Whatever can
// change is checked each time: the clock, the key and the lists.
func (p *issuerSet) check(r *Request) (*attr.Identity, *Refusal) {
	raw, cookie, refusal := p.findToken(r.Fields)
	if refusal != nil {
		return nil, refusal
	}
	if cookie != "" && !r.Caller.MayUseCookies() {
		return nil, refuse(crossSite)
	}
	now := time.Now()
	token := p.cache.get(p, raw)
	if token == nil || !token.holds(now) {
		if token, refusal = p.verify(r.Caller, raw, now); refusal != nil {
			return nil, refusal
		}
		p.cache.add(token)
		now = time.Now()
	}
	if cookie != "" && cookie != token.issuer.Cookie {
		return nil, refuse(wrongCookie)
	}
	if refusal = token.issuer.checkLists(r.Caller, token, now); refusal != nil {
		return nil, refusal
	}
	return &token.identity, nil
}

// findAuthorization returns the credentials in the Authorization header, if it has that
// scheme. Two that differ are refused, as a server might read the other.
func findAuthorization(fields httpmsg.Fields, scheme string) (credentials []byte, found bool, refusal *Refusal) {
	value, ok := attr.Header(fields, "Authorization", attr.Identical)
	if !ok {
		return nil, false, refuse(severalTokens)
	}
	if name, rest, _ := bytes.Cut(value, []byte(" ")); httpmsg.EqualFold(name, scheme) {
		return bytes.TrimLeft(rest, " "), true, nil
	}
	return nil, false, nil
}

// findToken returns the bearer token or, failing that, the first cookie that an issuer names.
func (p *issuerSet) findToken(fields httpmsg.Fields) (raw []byte, cookie string, refusal *Refusal) {
	raw, ok, refusal := findAuthorization(fields, "Bearer")
	if ok || refusal != nil {
		return raw, "", refusal
	}
	for _, issuer := range p.issuers {
		if issuer.Cookie == "" {
			continue
		}
		if raw, ok = attr.Cookie(fields, issuer.Cookie, attr.Identical); !ok {
			return nil, "", refuse(severalTokens)
		}
		if len(raw) > 0 {
			return raw, issuer.Cookie, nil
		}
	}
	return nil, "", refuse(missing)
}
