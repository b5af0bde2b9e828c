// Package cors tells browsers which other sites' pages may call a route, by the
// CORS protocol of the Fetch standard. It allocates nothing for a request.
package cors

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/httpmsg"
)

var (
	allowOrigin      = []byte("Access-Control-Allow-Origin")
	allowCredentials = []byte("Access-Control-Allow-Credentials")
	allowMethods     = []byte("Access-Control-Allow-Methods")
	allowHeaders     = []byte("Access-Control-Allow-Headers")
	exposeHeaders    = []byte("Access-Control-Expose-Headers")
	maxAge           = []byte("Access-Control-Max-Age")
	vary             = []byte("Vary")

	anyOrigin       = []byte("*")
	yes             = []byte("true")
	variesOrigin    = []byte("Origin")
	variesPreflight = []byte("Origin, " + requestMethod + ", " + requestHeaders)
)

const (
	requestMethod  = "Access-Control-Request-Method"
	requestHeaders = "Access-Control-Request-Headers"
	protocolPrefix = "Access-Control-"
)

// alwaysExposed are what a page needs to make sense of the gateway's refusals.
var alwaysExposed = []string{"WWW-Authenticate", "Retry-After", "RateLimit", "RateLimit-Policy"}

// safelistedMethods are those that a browser allows, whatever list it is given.
var safelistedMethods = []string{"GET", "HEAD", "POST"}

// A Policy is a route's CORS settings, ready for requests.
type Policy struct {
	*config.CORS
	exact          map[string]bool
	wildcards      []wildcard
	expose, maxAge []byte
	// These are the config's lists, joined. They are nil without ListAll.
	allMethods, allHeaders, allExposed []byte
}

// A wildcard is what stands on either side of an origin's "*".
type wildcard struct{ scheme, domain []byte }

// New returns the policy for c, or nil if c is nil.
func New(c *config.CORS) *Policy {
	if c == nil {
		return nil
	}
	p := &Policy{
		CORS:   c,
		exact:  map[string]bool{},
		expose: []byte(strings.Join(slices.Concat(c.Expose, alwaysExposed), ", ")),
		maxAge: strconv.AppendInt(nil, int64(c.MaxAge.Seconds()), 10),
	}
	if c.ListAll {
		join := func(list []string) []byte { return []byte(strings.Join(list, ", ")) }
		p.allMethods, p.allHeaders, p.allExposed = join(c.Methods), join(c.Headers), join(c.Expose)
	}
	for _, origin := range c.Origins {
		if scheme, domain, found := strings.Cut(origin, "*"); found {
			p.wildcards = append(p.wildcards, wildcard{[]byte(scheme), []byte(domain)})
		} else {
			p.exact[origin] = true
		}
	}
	return p
}

// PreflightMethod returns the method that a preflight asks about, and nil for
// any other request.
func PreflightMethod(r *httpmsg.Request) []byte {
	if string(r.Method) != "OPTIONS" || len(r.Fields.Get("Origin")) == 0 {
		return nil
	}
	if method := r.Fields.Get(requestMethod); len(method) > 0 {
		return method
	}
	return nil
}

// variesByOrigin is false if "*" will do. With credentials, browsers do not take that.
func (p *Policy) variesByOrigin() bool { return len(p.Origins) > 0 || p.Credentials }

// allowed returns the value for Access-Control-Allow-Origin, or nil.
func (p *Policy) allowed(request httpmsg.Fields) []byte {
	if !p.variesByOrigin() {
		return anyOrigin
	}
	origin := request.Get("Origin")
	if p.exact[string(origin)] || len(p.Origins) == 0 && len(origin) > 0 {
		return origin
	}
	for _, w := range p.wildcards {
		host, hasScheme := bytes.CutPrefix(origin, w.scheme)
		labels, hasDomain := bytes.CutSuffix(host, w.domain)
		hasPort := len(w.domain) > 0 && bytes.IndexByte(labels, ':') >= 0 // any host may have any port
		if hasScheme && hasDomain && len(labels) > 0 && !hasPort && !bytes.ContainsAny(labels, "/\\@?#, ") {
			return origin
		}
	}
	return nil
}

// A Refusal says which part of a preflight is not allowed.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Check returns a Refusal unless the request that a preflight announces is allowed.
func (p *Policy) Check(preflight httpmsg.Fields) error {
	if p.allowed(preflight) == nil {
		return Refusal("this route does not allow the origin")
	}
	if method := preflight.Get(requestMethod); !among(p.Methods, method) && (!p.ListAll || !among(safelistedMethods, method)) {
		return Refusal("this route does not allow the method from other origins")
	}
	for name := range httpmsg.Elements(preflight.Get(requestHeaders)) {
		if !among(p.Headers, name) {
			return Refusal("this route does not allow one of the headers from other origins")
		}
	}
	return nil
}

func among(allowed []string, name []byte) bool {
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(other string) bool { return httpmsg.EqualFold(name, other) })
}

// Grant adds the fields that answer a preflight which passed Check.
func (p *Policy) Grant(preflight httpmsg.Fields, reply *httpmsg.Fields) {
	p.addOrigin(preflight, reply)
	addList(reply, allowMethods, p.allMethods, preflight.Get(requestMethod))
	addList(reply, allowHeaders, p.allHeaders, preflight.Get(requestHeaders))
	addList(reply, exposeHeaders, p.allExposed, nil)
	reply.Add(maxAge, p.maxAge)
	reply.Add(vary, variesPreflight)
}

func addList(reply *httpmsg.Fields, name, all, asked []byte) {
	if len(all) > 0 {
		reply.Add(name, all)
	} else if len(asked) > 0 {
		reply.Add(name, asked)
	}
}

// Mark gives any other reply the policy's fields, in place of a server's own.
func (p *Policy) Mark(request httpmsg.Fields, reply *httpmsg.Fields) {
	reply.RemoveFunc(func(name []byte) bool {
		return len(name) > len(protocolPrefix) && httpmsg.EqualFold(name[:len(protocolPrefix)], protocolPrefix) &&
			!httpmsg.EqualFold(name, exposeHeaders) // a list, to which ours adds
	})
	if p.addOrigin(request, reply) {
		reply.Add(exposeHeaders, p.expose)
	}
	// Even with no Origin: a cache must not give this reply to a request that has one.
	if p.variesByOrigin() {
		reply.Add(vary, variesOrigin)
	}
}

func (p *Policy) addOrigin(request httpmsg.Fields, reply *httpmsg.Fields) bool {
	origin := p.allowed(request)
	if origin == nil {
		return false
	}
	reply.Add(allowOrigin, origin)
	if p.Credentials {
		reply.Add(allowCredentials, yes)
	}
	return true
}
