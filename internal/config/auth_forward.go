package config

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

const (
	maxAuthHeaders       = 64 // in each list of a forward auth
	maxDecisionTTL       = 24 * time.Hour
	defaultDecisionCache = 64 << 20
)

// A ForwardAuth asks a service about each request.
type ForwardAuth struct {
	// Upstream is a named one, or one that was made of the URL.
	Upstream *Upstream
	Timeout  time.Duration

	// Method, Host and Target make the request to the service. Without Host, it names the server.
	Method       string
	Host, Target variable.Template
	// SendHeaders are the client's headers to send. Nil means all.
	SendHeaders []string
	SetHeaders  []Header

	CopyHeaders []string
	// Subject is the header that names the user. Empty means none does.
	Subject string
	// CookieStatuses are those of the responses that carry the service's cookies.
	CookieStatuses StatusSet
	// ErrorStatus, unless it is zero, stands for a failure and for every answer but 2xx, 401 and 403.
	ErrorStatus int
	// SignIn is nil if browsers get the service's 401 like any client.
	SignIn variable.Template
	Cache  DecisionCache
}

// A DecisionCache says how long a service's decisions are kept. Zero is not at all.
type DecisionCache struct {
	TTL, Refusals time.Duration
	// What is ignored is neither in the key nor sent.
	IgnoreMethod, IgnoreTarget, IgnoreAddress bool
}

// forwardAuth adds an upstream to c for a service that is given by its URL.
func (b *builder) forwardAuth(name string, s *spec.ForwardAuth, c *Config) *ForwardAuth {
	f := &ForwardAuth{
		Timeout:     b.timeout(&s.Timeout, 5*time.Second),
		Method:      parse(b, &s.Method, http.MethodGet, parseMethod),
		SendHeaders: b.authHeaders(&s.SendHeaders),
		CopyHeaders: b.authHeaders(&s.CopyHeaders),
		Subject:     parse(b, &s.Subject, "", parseEditableHeader),
		ErrorStatus: b.integer(&s.ErrorStatus, 0, 400, 599),
		SignIn:      parse(b, &s.SignIn, nil, parseSignIn),
		Cache:       b.decisionCache(s.Cache),
	}
	f.CookieStatuses = b.cookieStatuses(&s.CookieStatuses)
	b.authService(name, s, f, c)
	b.useVariables(b.at(&s.SignIn), f.SignIn, variable.Answering, nil)
	if host, ok := tryParse(b, &s.Host, parseUpstreamHost); ok && host != ServerHost {
		f.Host = MustTemplate(cmp.Or(host, "{request.authority}"))
		b.useVariables(b.at(&s.Host), f.Host, variable.Routed, nil)
	}
	for _, h := range atMost(b, maxAuthHeaders, "headers", pointers(s.SetHeaders)) {
		if strings.EqualFold(h.Name, "Host") {
			b.at(&h.Name).fail("header Host cannot be set here; use host")
		} else if b.headerName(&h.Name) {
			f.SetHeaders = append(f.SetHeaders, Header{h.Name, b.headerTemplate(h.Name, &h.Value, variable.Routed)})
		}
	}
	if f.SendHeaders != nil || s.Cache != nil {
		f.SendHeaders = addHeaderNames([]string{"Cookie", "Authorization"}, f.SendHeaders...)
	}
	if hasHeaderName(f.CopyHeaders, "Set-Cookie") {
		b.at(&s.CopyHeaders).fail("copy_headers go to the upstream, and Set-Cookie reaches the client without it; remove it")
	}
	if i := slices.IndexFunc(f.CopyHeaders, namesUser.MatchString); i >= 0 && f.Subject == "" {
		f.Subject = f.CopyHeaders[i]
	}
	return f
}

func (b *builder) cookieStatuses(list *[]string) (all StatusSet) {
	if !b.at(list).given() {
		all.add(0, statusEnd-1)
	} else if !b.says(list, noneWords...) {
		for _, set := range parseEach(b, list, parseStatusSet) {
			for i, word := range set {
				all[i] |= word
			}
		}
	}
	return all
}

// namesUser matches such headers as Remote-User and X-Auth-Request-Email.
var namesUser = regexp.MustCompile(`(?i)(^|[-_])(user([-_]?(name|id))?|uid|sub(ject)?|email)$`)

func (b *builder) authHeaders(list *[]string) []string {
	names := addHeaderNames(nil, parseEach(b, list, parseEditableHeader)...)
	if len(names) > maxAuthHeaders {
		b.at(list).fail("%s has %d headers; the limit is %d", b.at(list).key(), len(names), maxAuthHeaders)
	}
	return names
}

// addHeaderNames stops one past the limit.
func addHeaderNames(names []string, more ...string) []string {
	for _, name := range more[:min(len(more), maxAuthHeaders+1)] {
		if !hasHeaderName(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// authService fills in f's Upstream and Target. It does not quote the URL, which may hold a credential.
func (b *builder) authService(name string, s *spec.ForwardAuth, f *ForwardAuth, c *Config) {
	url, named := b.at(&s.URL), b.at(&s.Upstream).given()
	if !named {
		b.at(s).require(&s.URL, "add the service's, such as url: http://sso:4180/check")
	}
	origin, target := splitOrigin(s.URL)
	t, err := parseTemplate("/" + strings.TrimPrefix(target, "/"))
	if err == nil {
		err = checkTarget(t, "has no path after its host")
	}
	switch {
	case url.origin().invalid, !named && !url.given():
	case err != nil:
		url.fail("url %v", err)
	case strings.Contains(target, "#"):
		url.fail("url has a fragment, which servers are never sent; remove it")
	case named && origin != "":
		url.fail("the upstream says where the service is; write only a path here, like /check")
	case named:
		f.Upstream = b.namedService(s, c)
	case origin == "":
		url.fail("url does not say where the service is; start it with http:// or https://, or add upstream")
	case strings.ContainsAny(origin, "{$"):
		url.fail("url has a variable in its host, so a client could choose who is asked; write the host")
	case strings.Contains(origin, "@"):
		url.fail("url has a user name; send an Authorization header with set_headers")
	default:
		f.Upstream = b.serviceAt(name, origin, s, c)
	}
	if f.Upstream != nil && f.Upstream.FastCGI != nil {
		b.at(s).fail(needsHTTP)
	}
	f.Target = t
	b.useVariables(url, t, variable.Routed, nil)
}

const needsHTTP = "an auth service must speak HTTP; give the script a route on a loopback listener, and its URL here"

// splitOrigin splits a URL before its path.
func splitOrigin(url string) (origin, target string) {
	if strings.HasPrefix(url, "/") {
		return "", url
	}
	_, rest, _ := strings.Cut(url, "//")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		return url[:len(url)-len(rest)+end], rest[end:]
	}
	return url, ""
}

func (b *builder) namedService(s *spec.ForwardAuth, c *Config) *Upstream {
	if s.TLS != nil {
		b.at(s.TLS).fail("tls has no effect with upstream; move it there")
	}
	named := c.Upstreams[:len(b.spec.Upstreams)]
	return parse(b, &s.Upstream, nil, byName(b, "upstreams", named, func(u *Upstream) string { return u.Name }))
}

// AuthUpstream names the upstream that is made of a forward auth's URL.
func AuthUpstream(auth string) string { return "auth:" + auth }

func (b *builder) serviceAt(name, origin string, s *spec.ForwardAuth, c *Config) *Upstream {
	server, err := b.parseServer(origin)
	if err != nil || server.Address.Network != "tcp" {
		b.at(&s.URL).fail("url is not like http://sso:4180/check; for a socket or a Service's pods, add upstream and write only the path")
		return nil
	}
	if server.Scheme == FastCGI {
		b.at(&s.URL).fail(needsHTTP)
		return nil
	}
	u := b.upstream(&spec.Upstream{Name: AuthUpstream(name), Servers: []spec.Server{{URL: origin}}})
	if u.TLS = b.clientTLS(s.TLS); s.TLS != nil && !u.hasHTTPS() {
		b.at(s.TLS).fail("tls is set, but traffic would not be encrypted; start the url with https://, or remove tls")
	}
	if slices.ContainsFunc(b.spec.Upstreams, func(other spec.Upstream) bool { return other.Name == u.Name }) {
		b.at(&s.URL).fail("the service runs as the upstream %s, and that name is taken; rename one", quote(u.Name))
	}
	c.Upstreams = append(c.Upstreams, u)
	b.volatile++
	return u
}

var hasReturnAddress = regexp.MustCompile(`[?&]rd=|\{`)

// parseSignIn adds a return address in the form that oauth2-proxy, Authelia and authentik read.
func parseSignIn(text string) (variable.Template, error) {
	if t, err := parseTemplate(text); err == nil && len(t) == 1 && t[0].Kind == variable.ResponseHeader {
		return t, nil
	}
	if _, err := parseLocation(text); err != nil {
		return nil, err
	}
	if !hasReturnAddress.MatchString(text) {
		separator := "?"
		if strings.Contains(text, "?") {
			separator = "&"
		}
		text += separator + "rd={request.scheme}://{request.authority}{request.original_target}"
	}
	return parseLocation(text)
}

func (b *builder) decisionCache(s *spec.DecisionCache) (c DecisionCache) {
	if s == nil {
		return c
	}
	b.at(s).require(&s.TTL, "say how long a decision holds, such as ttl: 30s")
	c.TTL, c.Refusals = b.optionalTimeout(&s.TTL, 0), b.optionalTimeout(&s.Refusals, 0)
	if max(c.TTL, c.Refusals) > maxDecisionTTL {
		b.at(s).fail("a decision can be kept for 24h at most")
	}
	ignored := parseEach(b, &s.Ignore, func(text string) (string, error) {
		return text, checkChoice(text, "method", "target", "address")
	})
	c.IgnoreMethod, c.IgnoreTarget = slices.Contains(ignored, "method"), slices.Contains(ignored, "target")
	c.IgnoreAddress = slices.Contains(ignored, "address")
	return c
}

func (b *builder) decisionCacheSize(s *int64) int64 {
	size := b.size(s, defaultDecisionCache)
	if size < 1<<20 {
		b.at(s).fail("%v is too small; give the cache's memory, from 1MiB up", b.at(s))
	}
	return size
}
