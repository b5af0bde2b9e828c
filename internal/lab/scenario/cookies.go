package scenario

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/httpmsg"
)

// maxCookies is as many as browsers keep for one site.
const maxCookies = 180

// A jar holds cookies as RFC 6265 has it, longest path first. Unlike net/http's it
// can be copied for each flow, and is read without allocating.
type jar []cookie

type cookie struct {
	name, value, domain, path string
	subdomains, secure        bool
	// expires is zero for a cookie that lasts.
	expires time.Time
}

func (c *cookie) expired() bool { return !c.expires.IsZero() && !time.Now().Before(c.expires) }

func (c *cookie) matchesHost(host []byte) bool {
	extra := len(host) - len(c.domain)
	return (extra == 0 || c.subdomains && extra > 0 && host[extra-1] == '.') && httpmsg.EqualFold(host[extra:], c.domain)
}

func (c *cookie) matchesPath(path []byte) bool {
	n := len(c.path)
	return len(path) >= n && string(path[:n]) == c.path && (len(path) == n || c.path[n-1] == '/' || path[n] == '/')
}

func hostname(host []byte) []byte {
	if i := bytes.LastIndexByte(host, ':'); i > bytes.LastIndexByte(host, ']') {
		return host[:i]
	}
	return host
}

func (j jar) value(name string) []byte {
	if i := slices.IndexFunc(j, func(c cookie) bool { return c.name == name }); i >= 0 {
		return []byte(j[i].value)
	}
	return nil
}

// AppendCookies appends the value of a request's Cookie header: the cookies that its step
// has written, but for those that a reply has set since, and then the session's.
func (s *Session) AppendCookies(dst, written []byte, a *Action, request *httpmsg.Request) []byte {
	goes := func(c cookie) bool {
		return (!c.secure || a.Origin.Secure()) && c.matchesHost(hostname(request.Host)) && c.matchesPath(request.Path()) && !c.expired()
	}
	for pair := range bytes.SplitSeq(written, []byte(";")) {
		pair = bytes.TrimSpace(pair)
		name, _, _ := bytes.Cut(pair, []byte("="))
		if len(pair) > 0 && !slices.ContainsFunc(s.cookies, func(c cookie) bool { return c.name == string(name) && goes(c) }) {
			dst = append(separate(dst), pair...)
		}
	}
	for _, c := range s.cookies {
		if goes(c) {
			dst = append(append(append(separate(dst), c.name...), '='), c.value...)
		}
	}
	return dst
}

func separate(cookies []byte) []byte {
	if len(cookies) == 0 {
		return cookies
	}
	return append(cookies, "; "...)
}

// KeepCookies takes in those that a reply sets.
func (s *Session) KeepCookies(a *Action, request *httpmsg.Request, reply httpmsg.Fields) {
	for _, field := range reply {
		if !httpmsg.EqualFold(field.Name, "Set-Cookie") {
			continue
		}
		c, ok := parseCookie(string(field.Value), request)
		if !ok {
			continue
		}
		// A service behind a proxy that ends TLS sets Secure over plain HTTP, and expects the cookie back.
		c.secure = c.secure && a.Origin.Secure()
		s.cookies = slices.DeleteFunc(s.cookies, func(old cookie) bool { return old.name == c.name && old.domain == c.domain && old.path == c.path })
		if !c.expired() && len(s.cookies) < maxCookies {
			s.cookies = append(s.cookies, c)
			slices.SortStableFunc(s.cookies, func(a, b cookie) int { return len(b.path) - len(a.path) })
		}
	}
}

func parseCookie(line string, request *httpmsg.Request) (cookie, bool) {
	// Package http refuses names and values that browsers take, so it gets only the attributes.
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, ok := strings.Cut(pair, "=")
	parsed, err := http.ParseSetCookie("a=b;" + attributes)
	if !ok || err != nil {
		return cookie{}, false
	}
	host := hostname(request.Host)
	c := cookie{
		name: strings.TrimSpace(name), value: strings.TrimSpace(value), path: parsed.Path,
		domain: strings.ToLower(cmp.Or(strings.TrimPrefix(parsed.Domain, "."), string(host))), subdomains: parsed.Domain != "",
		secure: parsed.Secure, expires: parsed.Expires,
	}
	if !strings.HasPrefix(c.path, "/") {
		path := request.Path()
		c.path = string(path[:max(bytes.LastIndexByte(path, '/'), 1)])
	}
	if parsed.MaxAge != 0 {
		const longest = 400 * 24 * 60 * 60 // seconds, as in browsers
		c.expires = time.Now().Add(time.Duration(min(parsed.MaxAge, longest)) * time.Second)
	}
	return c, c.matchesHost(host)
}
