package cache

import (
	"bytes"
	"encoding/binary"
	"slices"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A key has two parts. The URL, by which entries are purged and invalidated, is the host's
// name and the target as the client sent it. The rest is all else that the server may
// answer differently to: the route, the upstream, the rewritten target, and some fields.

func appendURL(dst, host, target []byte) []byte {
	start := len(dst)
	dst = append(dst, bytes.TrimRight(attr.WithoutPort(host), ".")...)
	httpmsg.LowerInPlace(dst[start:])
	return append(dst, target...)
}

// anyQuery stands for the query in the URL of a route that ignores it.
const anyQuery = "? "

func cutQuery(target []byte) (path, query []byte) {
	path, query, _ = bytes.Cut(target, []byte("?"))
	return path, query
}

// appendKey returns the key, and the length of its URL.
func (p *Policy) appendKey(dst []byte, r *Request) (key []byte, urlLength int) {
	received, sent := &r.Received, r.Sent
	target, sentTarget := r.Target, sent.Target
	if p.Ignore.Query {
		var query []byte
		target, query = cutQuery(target)
		if path, sentQuery := cutQuery(sentTarget); bytes.Equal(sentQuery, query) {
			sentTarget = path
		}
	}
	if dst = appendURL(dst, received.Host, target); p.Ignore.Query {
		dst = append(dst, anyQuery...)
	}
	urlLength = len(dst)

	dst = binary.LittleEndian.AppendUint64(append(dst, 0), p.route^p.upstreams[r.Upstream])
	if bytes.Equal(sentTarget, target) {
		sentTarget = nil
	}
	dst = appendPart(appendPart(appendPart(dst, received.Scheme), received.Host), sentTarget)
	for _, part := range p.variables {
		// A claim may hold any byte, so only a length can say where a value ends.
		start := len(dst)
		dst = received.AppendPart(append(dst, 0, 0, 0, 0), part)
		binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	}
	for _, field := range sent.Fields {
		if p.isKeyed(field.Name) {
			start := len(dst)
			dst = appendPart(dst, field.Name)
			httpmsg.LowerInPlace(dst[start:])
			dst = appendPart(dst, field.Value)
		}
	}
	return dst, urlLength
}

func appendPart[T string | []byte](dst []byte, part T) []byte { return append(append(dst, part...), 0) }

// isKeyed reports whether a field of the request that is sent belongs in the key.
func (p *Policy) isKeyed(name []byte) bool {
	is := func(other string) bool { return httpmsg.SameVariable(name, other) }
	begins := func(prefix string) bool {
		return len(name) >= len(prefix) && httpmsg.SameVariable(name[:len(prefix)], prefix)
	}
	if slices.ContainsFunc(overridePrefixes, begins) || slices.ContainsFunc(overrides, is) || slices.ContainsFunc(p.trusted, is) {
		return !among(name, clientFields...) && !among(name, p.perRequest...)
	}
	return false
}

// isAmbiguous reports whether a server might read another value than the route's key does.
func (p *Policy) isAmbiguous(r *attr.Request) bool {
	return slices.ContainsFunc(p.keyInputs, func(input variable.Part) bool {
		unique := true
		switch name := input.Text; input.Kind {
		case variable.Header:
			_, unique = attr.Header(r.Fields, name, attr.Unique)
			unique = unique && !slices.ContainsFunc(r.Fields, func(f httpmsg.Field) bool {
				return httpmsg.SameVariable(f.Name, name) && !httpmsg.EqualFold(f.Name, name)
			})
		case variable.Cookie:
			_, unique = attr.Cookie(r.Fields, name, attr.Unique)
		case variable.Query:
			_, query := cutQuery(r.Target)
			_, unique = attr.Query(query, name, attr.Unique)
		}
		return !unique
	})
}

// overrides and overridePrefixes name the fields by which some server or framework replaces
// the request's host, scheme, path or method. Servers do not list them in Vary, so a client
// could otherwise choose what is stored for everybody.
var (
	overridePrefixes = []string{"X-Forwarded", "X-Original-", "X-Rewrite-", "X-HTTP-", "X-Middleware-", "X-Invoke-", "X-Envoy-Original-"}
	overrides        = []string{
		"Forwarded", "X-Host", "X-Real-Host", "X-Server-Name", "X-Method-Override", "X-Method",
		"X-Scheme", "X-Url-Scheme", "X-Real-Proto", "X-Proto", "Front-End-Https", "X-ARR-SSL", "CF-Visitor", "CloudFront-Forwarded-Proto",
		"Script-Name", "X-Script-Name", "Path-Info", "X-Request-URI", "X-Matched-Path", "X-Now-Route-Matches", "X-Nextjs-Data",
		"X-Ingress-Path", "Base-Url", "Proxy",
	}
)

// clientFields say who is asking. In the key, they would give each client entries of its own.
var clientFields = []string{
	"X-Forwarded-For", "X-Original-Forwarded-For", "X-Real-IP", "X-Client-IP", "True-Client-IP", "CF-Connecting-IP",
	"X-Forwarded-Client-Cert",
}

// credentials are the fields that servers commonly sign a client in by.
var credentials = []string{
	"Authorization", "X-Forwarded-Client-Cert", "X-API-Key", "API-Key", "APIKey", "X-API-Token", "X-Auth-Token", "X-Access-Token",
	"X-Session-Token", "X-Authorization", "Private-Token",
}

// isPersonal reports whether the response to a request may be meant for its sender alone.
func (p *Policy) isPersonal(r *Request) bool {
	isCredential := func(field httpmsg.Field) bool {
		return slices.ContainsFunc(credentials, func(name string) bool { return httpmsg.SameVariable(field.Name, name) })
	}
	return r.SignedIn || slices.ContainsFunc(r.Received.Fields, isCredential) ||
		(!p.Ignore.Cookie && has(r.Received.Fields, "Cookie"))
}

// holds reports whether one of a condition's variables is neither empty nor "0", as in nginx.
func (l *Lookup) holds(condition variable.Template, request *attr.Request) bool {
	for _, part := range condition {
		if l.value = request.AppendPart(l.value[:0], part); len(l.value) > 0 && string(l.value) != "0" {
			return true
		}
	}
	return false
}
