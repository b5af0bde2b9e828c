package config

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/variable"
)

// Balance is a way of choosing among servers.
type Balance uint8

// The ways of choosing. Both honour weights.
const (
	LeastLoaded Balance = iota // the less busy of two picked at random
	RoundRobin
)

// Affinity keeps related requests on one server. Those that it says nothing about go by
// the upstream's Balance.
type Affinity struct {
	// Hash is the key of consistent hashing, or nil.
	Hash variable.Template
	// MaxLoad is how many times its share of the requests in flight a server may have
	// before its keys overflow to others. Zero means no bound.
	MaxLoad float64
	// Cookie is nil unless the gateway sets one. It wins over Hash.
	Cookie *AffinityCookie
}

// An AffinityCookie names a client's server.
type AffinityCookie struct {
	Name, Secret string
	// Attributes follow the value in Set-Cookie, each after "; ".
	Attributes string
	// SecureIfHTTPS adds Secure for a client that came by https.
	SecureIfHTTPS bool
}

func (b *builder) balance(s *spec.Balance) (method Balance, affinity Affinity) {
	method = parse(b, &s.Method, method, parseBalance)
	if affinity.Hash = parse(b, &s.Hash, nil, parseHashKey); affinity.Hash != nil {
		b.useVariables(b.at(&s.Hash), affinity.Hash, variable.Routed, nil)
		affinity.MaxLoad = parse(b, &s.MaxLoad, 1.5, parseMaxLoad)
	}
	if b.at(&s.MaxLoad).given() {
		b.at(s).require(&s.Hash, "add one, or remove max_load, which bounds only hashing")
	}
	affinity.Cookie = b.affinityCookie(s.Cookie)
	return method, affinity
}

func parseBalance(text string) (method Balance, _ error) {
	switch text {
	case "round_robin":
		return RoundRobin, nil
	case "ip_hash", "hash":
		return method, errors.New(`is not known; write {hash: "{client.ip}"}`)
	case "sticky", "cookie":
		return method, errors.New("is not known; write {cookie: NAME}")
	}
	return method, checkChoice(text, "least_loaded", "round_robin")
}

func parseHashKey(text string) (variable.Template, error) {
	key, err := parseTemplate(text)
	if err == nil && key.Constant() {
		err = errors.New(`has no variable, so one server would get every request; write it like "{client.ip}" or "{header.X-Tenant}"`)
	}
	return key, err
}

func parseMaxLoad(text string) (float64, error) {
	if isNone(text) {
		return 0, nil
	}
	load, ok := format.ParsePercent(text, 105, 10_000)
	if !ok {
		return 0, errors.New("is not a percentage from 105% to 10000%; write it like 150%, or off")
	}
	return load, nil
}

var sameSiteModes = map[string]http.SameSite{"lax": http.SameSiteLaxMode, "strict": http.SameSiteStrictMode, "none": http.SameSiteNoneMode}

func (b *builder) affinityCookie(s *spec.AffinityCookie) *AffinityCookie {
	if s == nil {
		return nil
	}
	b.at(s).require(&s.Name, "add one, such as name: server")
	c := http.Cookie{
		Name:     parse(b, &s.Name, "", parseCookieName),
		Path:     parse(b, &s.Path, "/", parseCookiePath),
		Domain:   parse(b, &s.Domain, "", parseCookieDomain),
		MaxAge:   int((b.optionalTimeout(&s.MaxAge, 0) + time.Second - 1) / time.Second),
		SameSite: sameSiteModes[b.oneOf(&s.SameSite, "lax", "lax", "strict", "none")],
		HttpOnly: orDefault(s.HTTPOnly, true),
	}
	// Browsers drop a cookie that breaks these rules, and say nothing.
	hostOnly := strings.HasPrefix(c.Name, "__Host-")
	needsSecure := hostOnly || strings.HasPrefix(c.Name, "__Secure-") || c.SameSite == http.SameSiteNoneMode
	if c.Secure = orDefault(s.Secure, needsSecure); needsSecure && !c.Secure {
		b.at(&s.Secure).fail("browsers take a cookie with this name or same_site only if it is secure; remove secure")
	}
	if hostOnly && (c.Path != "/" || c.Domain != "") {
		b.at(&s.Name).fail("browsers take a __Host- cookie only with no path and no domain; remove them")
	}
	return &AffinityCookie{
		Name: c.Name, Secret: s.Secret,
		Attributes:    strings.TrimPrefix(c.String(), c.Name+"="),
		SecureIfHTTPS: s.Secure == nil && !c.Secure,
	}
}

func parseCookiePath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.Contains(text, ";") {
		return "", errors.New("is not a cookie's path; write it like /shop")
	}
	return text, checkURLText(text)
}

func parseCookieDomain(text string) (string, error) {
	if text == "" || (&http.Cookie{Name: "any", Domain: text}).Valid() != nil {
		return "", errors.New("is not a domain; write it like example.com")
	}
	return text, nil
}
