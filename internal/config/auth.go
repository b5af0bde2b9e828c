package config

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/jwt"
	"example.com/plateau/internal/tokenlist"
)

const (
	maxAuths          = 1000
	maxClaimHeaders   = 64   // of one auth
	maxIssuers        = 1000 // of one auth, with discovery
	maxKeyFiles       = 64   // of one auth and kind
	defaultTokenCache = 64 << 20
)

// An Auth is one way of identifying clients.
type Auth struct {
	Name string
	// At most one of these is set. With none, the auth takes JWTs.
	Forward      *ForwardAuth
	Basic        *BasicAuth
	Keys         *APIKeys
	ClaimHeaders []ClaimHeader

	// The rest is for JWTs.

	// Issuers and Audiences accept any token when empty.
	Issuers, Audiences []string
	// Types are the values of typ to accept, as jwt.NormalType spells them. Empty
	// means all that do not declare another use.
	Types []string
	// Algorithms narrow those that fit a key. Empty means all of them.
	Algorithms []string
	Leeway     time.Duration

	// Exactly one of Local and Remote is set.
	Local  *LocalKeys
	Remote *RemoteKeys
	// KeyOwner stands in for the issuer of an auth with local keys that names none. It
	// is the name of the first such auth to hold one of those keys.
	KeyOwner string

	// Cookie holds the token of a request with no bearer token. Empty means none does.
	Cookie string

	AllowList, DenyList bool
	// ListFile holds the lists. Nil means that Redis does. With both, the deny-list
	// in Redis counts as well.
	ListFile *ListFile
	// FailOpen admits tokens while Redis cannot be asked.
	FailOpen bool
}

// HasLists reports whether tokens are looked up after they are verified.
func (a *Auth) HasLists() bool { return a.AllowList || a.DenyList }

// A ClaimHeader passes a claim upstream.
type ClaimHeader struct {
	Name  string
	Claim []string // a path through nested objects
}

// A ListFile is a file of allowed and revoked tokens.
type ListFile struct {
	Path string
	// Loaded is its content when the config was read.
	Loaded *tokenlist.File
}

func (b *builder) auths(list []spec.Auth, c *Config) []*Auth {
	if len(list) > maxAuths {
		b.at(&list[maxAuths].Name).fail("auth has %d entries; the limit is %d", len(list), maxAuths)
		list = list[:maxAuths]
	}
	var auths []*Auth
	names, listFiles := uniqueNames{}, map[string]*ListFile{}
	for _, s := range pointers(list) {
		if names.define(b, "auth", &s.Name); isNone(s.Name) {
			b.at(&s.Name).fail("auth %s is what a route says to have no auth; choose another name", quote(s.Name))
		}
		auths = append(auths, memoize(b, s, func() *Auth {
			if s.Forward != nil || s.Basic != nil || s.Keys != nil {
				return b.otherAuth(s, c)
			}
			a := b.jwtAuth(s, c, listFiles)
			if findKeyOwner(a, auths); a.KeyOwner != "" {
				b.volatile++ // that depends on the other auths
			}
			return a
		}))
	}
	return auths
}

func (b *builder) jwtAuth(s *spec.Auth, c *Config, listFiles map[string]*ListFile) *Auth {
	a := &Auth{
		Name:         s.Name,
		Issuers:      b.anyOr(&s.Issuer, parseNotEmpty),
		Audiences:    b.anyOr(&s.Audience, parseNotEmpty),
		Types:        parseEach(b, &s.Typ, parseTokenType),
		Algorithms:   parseEach(b, &s.Algorithms, parseAlgorithm),
		Leeway:       b.optionalTimeout(&s.Leeway, 0),
		Cookie:       parse(b, &s.Cookie, "", parseCookieName),
		ClaimHeaders: b.claimHeaders(&s.ClaimHeaders),
		Local:        b.localKeys(s),
	}
	b.remoteKeys(s, a)
	b.tokenLists(s, a, c.Redis != nil, listFiles)
	b.checkAuth(s, a)
	return a
}

// checkAuth reports the settings that contradict each other, or are missing.
func (b *builder) checkAuth(s *spec.Auth, a *Auth) {
	at := b.at(s)
	if at.lacks(&s.Issuer, &s.JWKSURL, &s.KeyFile, &s.Secret, &s.SecretFile) {
		if at.lacks(&s.Forward, &s.Basic, &s.Keys) {
			at.fail("%s has no keys; add jwks_url, key_file or secret, or an issuer with OpenID discovery; or use forward, basic or keys", at.key())
		}
		return
	}
	// An issuer signs every application's tokens with the same keys, and often every tenant's.
	if a.Remote != nil || a.Local.mayBePublic() {
		at.require(&s.Audience, `it would accept the tokens of other applications; add audience with your API's name, or audience: "*" to accept them (see CHANGELOG.md)`)
	}
	if a.Remote != nil {
		at.require(&s.Issuer, `it would accept the tokens of other tenants; add issuer with the iss of your tokens, or issuer: "*" to accept them (see CHANGELOG.md)`)
		if a.Remote.Refresh < time.Second || a.Remote.MaxStale <= a.Remote.Refresh {
			at.fail("%s needs a refresh of at least 1s, and a max_stale that is longer", at.key())
		}
		if slices.ContainsFunc(a.Algorithms, func(name string) bool { return strings.HasPrefix(name, "HS") }) {
			b.at(&s.Algorithms).fail("HS algorithms need a secret, and none is ever fetched; remove them, or use secret")
		}
		return
	}
	for _, remoteOnly := range []any{&s.JWKSURL, &s.Insecure, &s.CA, &s.BearerTokenFile, &s.Refresh, &s.MaxStale} {
		if f := b.at(remoteOnly); f.given() {
			f.fail("%s is for keys that are fetched, and this auth has its own; to accept both, make two auths and list both on the route", f.key())
		}
	}
	b.checkKeysPerIssuer(s, a)
	usable := func(key *jwt.Key) bool { return slices.ContainsFunc(a.Algorithms, key.Fits) }
	if keys := a.Local.Keys(a.Local.Loaded); len(a.Algorithms) > 0 && len(keys) > 0 && !slices.ContainsFunc(keys, usable) {
		b.at(&s.Algorithms).fail("no key fits these algorithms; check the key's type, and that a secret has 48 bytes for HS384 or 64 for HS512")
	}
}

func (b *builder) tokenLists(s *spec.Auth, a *Auth, hasRedis bool, files map[string]*ListFile) {
	file := b.at(&s.ListFile)
	a.AllowList = s.Allowlist
	// Wherever a revocation can be written, it is expected to work.
	a.DenyList = orDefault(s.Denylist, a.AllowList || file.given() || hasRedis)
	// An auth that asks for no list in Redis does not come to depend on Redis.
	unasked := hasRedis && a.DenyList && (file.given() || (s.Denylist == nil && !a.AllowList))
	wantsOpen := orDefault(s.FailOpen, unasked && !file.given())
	a.FailOpen = wantsOpen || (unasked && file.given())

	switch {
	case a.HasLists() && !file.given() && !hasRedis:
		b.at(s).fail("%s has a list of tokens, and nowhere to keep it; add a redis section, or list_file", b.at(s).key())
	case wantsOpen && (file.given() || !a.HasLists()):
		b.at(s.FailOpen).fail("fail_open has no effect without a list in Redis, or with list_file; remove it")
	}
	path := b.file(&s.ListFile)
	if path != "" && files[path] == nil {
		loaded, err := tokenlist.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			file.fail("%v; create it, even if empty", err)
		} else if err != nil {
			file.fail("%v", err)
		}
		files[path] = &ListFile{path, loaded}
	}
	a.ListFile = files[path]
}

func (b *builder) claimHeaders(list *[]spec.ClaimHeader) []ClaimHeader {
	if len(*list) > maxClaimHeaders {
		b.at(list).fail("claim_headers has %d headers; the limit is %d", len(*list), maxClaimHeaders)
		return nil
	}
	var headers []ClaimHeader
	for _, s := range pointers(*list) {
		if b.headerName(&s.Name) && slices.ContainsFunc(headers, func(h ClaimHeader) bool { return strings.EqualFold(h.Name, s.Name) }) {
			b.at(&s.Name).fail("header %s is filled twice; keep one", quote(s.Name))
		}
		b.at(s).require(&s.Claim, "name one, such as sub")
		headers = append(headers, ClaimHeader{s.Name, b.claimPath(&s.Claim)})
	}
	return headers
}

// claimPath takes a claim's name, or a list of names through nested objects.
// Dots are no separators, since many claims are named by a URL.
func (b *builder) claimPath(list *[]string) (path []string) {
	for _, item := range items(b, list) {
		name, _ := parseItem(b, item, parseNotEmpty)
		path = append(path, name)
	}
	if b.origins[list].single && strings.Contains(path[0], ".") && !strings.ContainsAny(path[0], ":/") {
		b.at(list).warn("claim %s is one name with a dot in it; for a nested claim write [%s]", quote(path[0]), strings.ReplaceAll(path[0], ".", ", "))
	}
	return path
}

func parseTokenType(text string) (string, error) {
	if typ := jwt.NormalType(text); typ != "" && !strings.ContainsAny(typ, "*, ") {
		return typ, nil
	}
	return "", errors.New("is not a token's type; write it like at+jwt, and several as a list")
}

func parseAlgorithm(text string) (string, error) {
	names := slices.Concat(jwt.Algorithms, []string{"Ed25519"})
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) }); i >= 0 {
		return jwt.NormalAlgorithm(names[i]), nil
	}
	return "", fmt.Errorf("is not a signing algorithm; use one of %s", strings.Join(names, ", "))
}

func parseCookieName(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) {
		return "", errors.New("is not a cookie's name; give the part before the =")
	}
	return text, nil
}

func (b *builder) tokenCache(s *int64) int64 {
	size := b.optionalSize(s, defaultTokenCache)
	if size != 0 && size < 1<<20 {
		b.at(s).fail("%v is too small; give the cache's memory, from 1MiB up, or none", b.at(s))
	}
	return size
}
