package route

import (
	"bytes"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// AppendRewritten appends target with its first prefix bytes replaced, as r says. The rest
// of the path and the query are kept byte for byte.
func AppendRewritten(dst, target []byte, prefix int, r *config.Route) []byte {
	rest, replacement := target[prefix:], r.ReplacePrefix
	if path, query := cutBefore(rest, '?'); r.DropEmptyQuery && len(query) == len("?") {
		rest = path
	}
	if len(rest) > 0 && rest[0] == '/' {
		replacement = strings.TrimSuffix(replacement, "/")
	}
	return append(append(dst, replacement...), rest...)
}

// AppendTarget appends the path and query that a template makes of a request. The request's
// query is kept unless the template has a "?". The result is refused if it is no valid target,
// or if a value from the client could climb out of its place.
func AppendTarget(dst []byte, t variable.Template, request *attr.Request) ([]byte, attr.URL) {
	start := len(dst)
	dst, url := request.AppendURL(dst, t, variable.Target)
	path, query := cutBefore(dst[start:], '?')
	url.Refused = url.Refused || url.MayClimb && MayClimb(path) || !httpmsg.ValidTarget(dst[start:])
	if !url.FilledPath {
		url.Own = max(url.Own, len(path)) // a value in it may have been empty
	}
	if len(query) > 0 {
		return trimQuery(dst, start+len(path), t, request.Target), url
	}
	if _, query = cutBefore(request.Target, '?'); len(query) > 1 {
		dst = append(dst, query...)
	}
	return dst, url
}

// trimQuery drops a "?" with nothing after it, and the "&" before a query that came out empty.
func trimQuery(b []byte, mark int, t variable.Template, sent []byte) []byte {
	last := t[len(t)-1].Kind
	if last.IsTarget() || last == variable.RequestSearch || last == variable.Var && bytes.HasSuffix(sent, []byte("?")) {
		return b // it is the client's own
	}
	if last == variable.RequestQuery && b[len(b)-1] == '&' {
		b = b[:len(b)-1]
	}
	if len(b) == mark+1 {
		return b[:mark]
	}
	return b
}

// MayClimb reports whether some server could find a ".." segment in path.
func MayClimb(path []byte) bool {
	if !mayClimb(path) {
		return false
	}
	r := readingsPool.Get().(*readings)
	defer readingsPool.Put(r)
	return !r.collect(path) || slices.ContainsFunc(r.paths, hasDotDot)
}

// AppendLocation appends the Location of a redirect. rest is where the path goes on after a
// prefix that the route matched, or -1. It follows a destination that ends in a slash. The query
// is kept unless the destination has a "?". It reports false for what AppendTarget would refuse.
func AppendLocation(dst []byte, r *config.Redirect, request *attr.Request, rest int) (_ []byte, ok bool) {
	start := len(dst)
	var url attr.URL
	if len(r.To) > 0 {
		dst, url = request.AppendURL(dst, r.To, variable.Location)
	}
	// The final text is put together after the filled template, and then moved over it.
	end := len(dst)
	to, fragment := cutBefore(dst[start:], '#')
	to, ownQuery := cutBefore(to, '?')
	origin, path := cutOrigin(to)
	if url.Refused || url.MayClimb && MayClimb(path) {
		return dst[:start], false
	}
	dst = append(append(dst, origin...), path...)

	sent, query := cutBefore(request.Target, '?')
	switch {
	case r.Prefix != "" && (rest < 0 || rest == len(sent)):
		dst = append(dst, r.Prefix...)
	case r.Prefix != "":
		dst = appendRest(append(dst, strings.TrimSuffix(r.Prefix, "/")+"/"...), end, sent[rest:])
	case rest >= 0 && !r.DropsPath && !url.FilledPath && bytes.HasSuffix(path, []byte("/")):
		dst = appendRest(dst, end, sent[rest:])
	}
	if mark := len(dst); len(ownQuery) > 0 {
		dst = trimQuery(append(dst, ownQuery...), mark, r.To, request.Target)
	} else if len(query) > 1 {
		dst = httpmsg.AppendEscaped(dst, query, isQueryByte)
	}
	dst = append(dst, fragment...)
	return append(dst[:start], dst[end:]...), true
}

// appendRest continues b[start:], which ends in a slash, with the rest of a path.
func appendRest(b []byte, start int, rest []byte) []byte {
	rest = bytes.TrimPrefix(rest, []byte("/"))
	if len(b) == start+1 { // a second slash would start the name of another host
		rest = bytes.TrimLeft(rest, "/")
	}
	return httpmsg.AppendEscaped(b, rest, isPathByte)
}

// cutOrigin splits a URL before its path, and leaves out a port that is the scheme's own.
func cutOrigin(url []byte) (origin, path []byte) {
	scheme, rest, ok := bytes.Cut(url, []byte("://"))
	if !ok || url[0] == '/' {
		return nil, url
	}
	_, path = cutBefore(rest, '/')
	origin = url[:len(url)-len(path)]
	if string(scheme) == "https" {
		return bytes.TrimSuffix(origin, []byte(":443")), path
	}
	return bytes.TrimSuffix(origin, []byte(":80")), path
}

func cutBefore(text []byte, c byte) (before, from []byte) {
	if i := bytes.IndexByte(text, c); i >= 0 {
		return text[:i], text[i:]
	}
	return text, nil
}

func isQueryByte(c byte) bool { return ' ' < c && c <= '~' && c != '#' }

// isPathByte leaves out the backslash, which browsers take for a slash, and
// like isQueryByte the tab, which they drop.
func isPathByte(c byte) bool { return isQueryByte(c) && c != '\\' }
