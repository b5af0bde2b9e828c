package config

import (
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/gateway/spec"
)

// CORS says which other sites' pages may call a route.
type CORS struct {
	// Origins are spelled as browsers send them, and a host may be "*" or start with "*.".
	// Empty means any.
	Origins []string
	// Methods and Headers are those that a page may send. Empty means any.
	Methods, Headers []string
	// Expose are the reply's headers that a page may read, beside the gateway's own.
	Expose []string
	// Credentials lets a page send cookies.
	Credentials bool
	// MaxAge is how long a browser keeps the answer to a preflight.
	MaxAge time.Duration
	// ListAll answers a preflight with the whole lists, and not only what it asked about.
	ListAll bool
}

func (b *builder) cors(s *spec.CORS, inherited *CORS) *CORS {
	if s == nil {
		return inherited
	}
	if s.Off {
		return nil
	}
	b.at(s).require(&s.Origins, `name the sites that may call, such as origins: ["https://app.example.com"]`)
	if s.Credentials && !s.AnyOriginWithCredentials && slices.ContainsFunc(s.Origins, isAnyHost) {
		b.at(&s.Origins).fail("with credentials, this would let every site act as your signed-in users; name the origins")
	}
	return &CORS{
		Origins:     b.anyOr(&s.Origins, parseOrigin),
		Methods:     b.anyOr(&s.Methods, parseMethod),
		Headers:     b.anyOr(&s.Headers, parseHeaderName),
		Expose:      parseEach(b, &s.Expose, parseExposed),
		Credentials: s.Credentials,
		MaxAge:      b.optionalTimeout(&s.MaxAge, 10*time.Minute),
		ListAll:     s.ListAll,
	}
}

func isAnyHost(origin string) bool {
	return origin == "*" || strings.HasSuffix(strings.TrimSuffix(origin, "/"), "://*")
}

func parseExposed(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	return parseHeaderName(text)
}

// parseOrigin returns an origin as a browser spells it: in lower case, and
// without the scheme's usual port.
func parseOrigin(text string) (string, error) {
	scheme, authority, _ := strings.Cut(strings.ToLower(text), "://")
	authority = strings.TrimSuffix(authority, "/")
	name := strings.TrimPrefix(authority, "*.")
	if authority == "*" {
		name = "any"
	}
	_, port, err := splitAuthority(name)
	if err != nil || !httpguts.ValidHeaderFieldName(scheme) || strings.ContainsAny(scheme+name, "*/") {
		return "", errors.New(`is not an origin; write it like https://app.example.com or "https://*.example.com", with no path`)
	}
	if usual := defaultPorts[Scheme(scheme)]; port == usual {
		authority = strings.TrimSuffix(authority, ":"+usual)
	}
	return scheme + "://" + authority, nil
}

func parseHeaderName(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) || strings.Contains(text, "*") {
		return "", errors.New("is not a header name; write several as a list, like [Authorization, Content-Type]")
	}
	return text, nil
}

func (c *CORS) equal(other *CORS) bool {
	if c == other || c == nil || other == nil {
		return c == other
	}
	same := func(a, b []string) bool { return subset(a, b) && subset(b, a) }
	return c.Credentials == other.Credentials && c.ListAll == other.ListAll && same(c.Origins, other.Origins) &&
		same(c.Methods, other.Methods) && same(c.Headers, other.Headers) && same(c.Expose, other.Expose)
}
