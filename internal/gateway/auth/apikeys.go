package auth

import (
	"bytes"
	"crypto/sha256"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/credentials"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
)

// apiKeys is the method for API keys. A key is looked up by its SHA-256 hash, so the time
// that takes says nothing about any key.
type apiKeys struct {
	*config.APIKeys
	holders         *followed[holderTable]
	inAuthorization bool
	missing, wrong  *Refusal
}

type holderTable map[credentials.Digest]*attr.Identity

func (g *Generation) newAPIKeys(a *config.Auth) *apiKeys {
	index := func(keys credentials.APIKeys) (*holderTable, int) {
		t := make(holderTable, len(keys))
		for digest, holder := range keys {
			var claims httpmsg.Fields
			for _, c := range holder.Claims {
				claims.Add([]byte(c.Name), []byte(c.Value))
			}
			t[digest] = newIdentity(a, []byte(holder.Name), claims)
		}
		return &t, len(t)
	}
	m := &apiKeys{APIKeys: a.Keys, inAuthorization: strings.EqualFold(a.Keys.Header, "Authorization")}
	m.holders = startFollowing(g, a.Name, m.File, m.Loaded, credentials.ReadAPIKeys, index)
	challenge := `ApiKey realm="plateau"`
	if m.inAuthorization {
		challenge = bearerChallenge
	}
	m.missing, m.wrong = refuse(missingKey).withChallenge(challenge), refuse(wrongKey).withChallenge(challenge)
	return m
}

func (m *apiKeys) check(r *Request) (*attr.Identity, *Refusal) {
	key, single := m.find(r)
	switch {
	case !single:
		return nil, refuse(severalTokens)
	case len(key) == 0:
		return nil, m.missing
	}
	if identity := (*m.holders.Load())[sha256.Sum256(key)]; identity != nil {
		return identity, nil
	}
	return nil, m.wrong
}

// find reports false if the request has two keys that differ in one place.
func (m *apiKeys) find(r *Request) (key []byte, single bool) {
	if key, single = nil, true; m.Header != "" {
		key, single = attr.Header(r.Fields, m.Header, attr.Identical)
	}
	if scheme, rest, ok := bytes.Cut(key, []byte(" ")); ok && m.inAuthorization {
		if key = bytes.TrimLeft(rest, " "); httpmsg.EqualFold(scheme, "Basic") {
			key = nil
		}
	}
	if len(key) > 0 || !single || m.Query == "" {
		return key, single
	}
	// A key has no spaces, so a plus sign stands for itself.
	if key, single = attr.Query(r.KeyQuery, m.Query, attr.Identical); bytes.IndexByte(key, '%') >= 0 {
		key = httpmsg.AppendUnescaped(nil, key, false)
	}
	return key, single
}
