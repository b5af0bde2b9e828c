package config

import (
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/jwt"
)

// RemoteKeys are fetched from an issuer.
type RemoteKeys struct {
	// URL is that of a JWKS or, with Discover, an issuer's own.
	URL      string
	Discover bool
	// Insecure allows plain http beyond loopback.
	Insecure bool
	// RootCAs verify the server. Nil means the system's.
	RootCAs *x509.CertPool
	// TokenFile holds a bearer token for the server at URL. Empty means none.
	TokenFile string
	// Refresh is the time between fetches.
	Refresh time.Duration
	// MaxStale is how long after a fetch its keys serve, if every later one fails.
	MaxStale time.Duration
}

// KeysURL returns where the keys that verify an issuer's tokens are fetched from, as
// RemoteKeys.URL. Discovery gives each issuer its own, so that none can sign as another.
func (a *Auth) KeysURL(issuer string) string {
	if !a.Remote.Discover {
		return a.Remote.URL
	}
	for _, other := range a.Issuers {
		if bareIssuer(other) == bareIssuer(issuer) && strings.Contains(other, "://") {
			return other
		}
	}
	return issuer
}

// remoteKeys sets a.Remote, unless a has local keys.
func (b *builder) remoteKeys(s *spec.Auth, a *Auth) {
	keysURL, tokenFile := b.at(&s.JWKSURL), b.at(&s.BearerTokenFile)
	r := &RemoteKeys{
		Discover:  !keysURL.given(),
		Insecure:  s.Insecure,
		RootCAs:   b.pool(&s.CA, nil),
		TokenFile: b.tokenFile(&s.BearerTokenFile),
		Refresh:   b.timeout(&s.Refresh, 5*time.Minute),
		MaxStale:  b.timeout(&s.MaxStale, 24*time.Hour),
	}
	if a.Local != nil {
		return
	}
	if a.Remote = r; keysURL.usable() {
		r.URL = s.JWKSURL
		r.checkURL(keysURL, r.URL, "")
	}
	if !r.Discover {
		return
	}
	var urls []string
	for _, item := range atMost(b, maxIssuers, "issuer", pointers(s.Issuer)) {
		if text, ok := b.text(item); ok && !slices.Contains(urls, a.KeysURL(text)) {
			urls = append(urls, a.KeysURL(text))
			r.checkURL(b.at(item), a.KeysURL(text), ", or say where the keys are with jwks_url, key_file or secret")
		}
	}
	if len(urls) > 0 {
		r.URL = urls[0]
	}
	if len(urls) > 1 && tokenFile.given() {
		tokenFile.fail("this token would be sent to every issuer; give the one that needs it an auth of its own")
	}
}

// checkURL does not quote the URL, whose query may hold a credential.
func (r *RemoteKeys) checkURL(at field, text, otherAdvice string) {
	switch u, err := url.Parse(text); {
	case err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "":
		at.fail("%s is not a URL to get keys from; start it with https://%s", at.key(), otherAdvice)
	case !r.MayFetch(u):
		at.fail("%s is not encrypted, so anyone on the way can swap the keys; start it with https://, "+
			"or add insecure: true if the network is trusted (see CHANGELOG.md)", at.key())
	}
}

// MayFetch reports whether keys that come from u can be trusted.
func (r *RemoteKeys) MayFetch(u *url.URL) bool {
	return u.Scheme == "https" || r.Insecure || isLoopback(u.Hostname())
}

// tokenFile never repeats the name, since the token is easily put in its place.
func (b *builder) tokenFile(s *string) string {
	name, ok := b.text(s)
	if !ok {
		return ""
	}
	file, err := b.parseFile(name)
	if err == nil {
		_, err = ReadBearerToken(file)
	}
	if err != nil {
		b.at(s).fail("bearer_token_file names no file with a token in it; give its path from the config's folder, not its content")
	}
	return b.secret(file)
}

// ReadBearerToken returns the token that a file holds now.
func ReadBearerToken(file string) (string, error) {
	text, err := textfile.Read(file, jwt.MaxSize)
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", errors.New(file + ": should hold one token and nothing else")
	}
	return words[0], nil
}

// RedactURL returns a URL without its login and its query, which may hold credentials.
func RedactURL(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return "a malformed URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
