package proxy

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// rewriteURLs turns the upstream's URLs in a response into those that clients use.
func (x *exchange) rewriteURLs(from source) source {
	x.response = from.Head()
	if x.response == &x.ownHead {
		return from
	}
	r := &x.route.ResponseRewrites
	for i := range x.response.Fields {
		switch field := &x.response.Fields[i]; {
		case httpmsg.EqualFold(field.Name, locationName):
			field.Value = x.rewriteLocation(field.Value)
		case httpmsg.EqualFold(field.Name, "Refresh"):
			field.Value = x.rewriteRefresh(field.Value)
		case httpmsg.EqualFold(field.Name, "Set-Cookie"):
			field.Value = x.rewriteAttribute(field.Value, "Domain", r.CookieDomains)
			field.Value = x.rewriteAttribute(field.Value, "Path", r.CookiePaths)
			field.Value = x.rewriteFlags(field.Value, r.CookieFlags)
		}
	}
	return from
}

func (x *exchange) rewriteLocation(url []byte) []byte {
	for i := range x.route.Locations {
		var head, rest []byte
		var ok bool
		if r := &x.route.Locations[i]; r.IsDefault() {
			head, rest, ok = x.replaceServerURL(url)
		} else {
			head, rest, ok = x.replace(r, url, variable.Location)
		}
		if !ok {
			continue
		}
		if string(head) == "/" {
			rest = attr.TrimSlashes(rest)
		}
		return x.join(head, rest, nil)
	}
	return url
}

// replace returns what takes the place of value's start, and the rest of value.
func (x *exchange) replace(r *config.Replacement, value []byte, syntax variable.Syntax) (head, rest []byte, ok bool) {
	request := x.attrs()
	var match *attr.Match
	if r.Expr == nil {
		from := x.fill(r.From, variable.Plain)
		rest, ok = bytes.CutPrefix(value, from)
		ok = ok && len(from) > 0
	} else if ok = r.Expr.Match(value); ok {
		match = &attr.Match{Expr: r.Expr, Text: value, Kind: variable.ResponseHeader}
	}
	if !ok {
		return nil, nil, false
	}
	return x.keep(request.AppendMatched(x.scratch, r.To, syntax, match)), rest, true
}

// replaceServerURL undoes forwarding in a URL that names the server, or the Host that the route
// gave it. The result is a path, which is right whatever the client's scheme and host.
func (x *exchange) replaceServerURL(url []byte) (head, rest []byte, ok bool) {
	scheme, rest, _ := bytes.Cut(url, []byte("://"))
	end := bytes.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	host, rest := rest[:end], rest[end:]
	named := httpmsg.EqualFold(host, x.serverHost) || httpmsg.EqualFold(host, cmp.Or(x.storedFrom, x.Server))
	// A URL with the client's own host is right as it is. As a path, one to https would loop.
	if !named && x.route.UpstreamHost != "" && httpmsg.EqualFold(host, x.hostToSend()) {
		named = !httpmsg.EqualFold(attr.WithoutPort(host), attr.WithoutPort(x.Host))
	}
	if !named || len(host) == 0 || string(scheme) != "http" && string(scheme) != "https" {
		return nil, nil, false
	}
	var prefix []byte
	if replacement := x.route.ReplacePrefix; replacement != "" {
		rest, ok = bytes.CutPrefix(rest, []byte(strings.TrimSuffix(replacement, "/")))
		if !ok || len(rest) > 0 && strings.IndexByte("/?#", rest[0]) < 0 {
			return nil, nil, false
		}
		prefix = x.in.Target[:x.match.Prefix]
	}
	if len(prefix) == 0 {
		return rootPath, rest, true
	}
	// The prefix may have wildcards, which the client filled in.
	return x.keep(httpmsg.AppendEscaped(x.scratch, prefix, func(c byte) bool { return c != '\\' })), rest, true
}

// rewriteRefresh is for a value like "5; url=http://app/".
func (x *exchange) rewriteRefresh(value []byte) []byte {
	name, url, ok := bytes.Cut(value, []byte("="))
	if !ok || len(name) < len("url") || !httpmsg.EqualFold(name[len(name)-len("url"):], "url") {
		return value
	}
	url = bytes.TrimLeft(url, `"' `)
	return x.join(value[:len(value)-len(url)], x.rewriteLocation(url), nil)
}

// rewriteAttribute changes an attribute of a Set-Cookie header.
func (x *exchange) rewriteAttribute(cookie []byte, name string, all []config.Replacement) []byte {
	end := -1
	for pair := range bytes.SplitSeq(cookie, []byte(";")) {
		start := end + 1
		end = start + len(pair)
		key, value, _ := bytes.Cut(pair, []byte("="))
		if start == 0 || !httpmsg.EqualFold(httpmsg.TrimSpace(key), name) {
			continue
		}
		if value = httpmsg.TrimSpace(value); name == "Domain" {
			value = bytes.ToLower(bytes.TrimPrefix(value, []byte(".")))
		}
		for i := range all {
			switch head, rest, ok := x.replace(&all[i], value, variable.CookieValue); {
			case !ok || name == "Domain" && len(rest) > 0:
			case len(head)+len(rest) == 0:
				return x.join(cookie[:start-1], cookie[end:], nil)
			default:
				return x.join(cookie[:min(start+len(key)+1, end)], x.join(head, rest, nil), cookie[end:])
			}
		}
	}
	return cookie
}

// rewriteFlags applies the first rule for a cookie's name.
func (x *exchange) rewriteFlags(cookie []byte, rules []config.CookieFlags) []byte {
	pair, attributes, _ := bytes.Cut(cookie, []byte(";"))
	name, _, _ := bytes.Cut(pair, []byte("="))
	name = httpmsg.TrimSpace(name)
	i := slices.IndexFunc(rules, func(r config.CookieFlags) bool {
		return r.Name == "*" || r.Name == string(name) || r.Expr != nil && r.Expr.Match(name)
	})
	if i < 0 {
		return cookie
	}
	b := append(x.scratch, pair...)
	for attribute := range bytes.SplitSeq(attributes, []byte(";")) {
		key, _, _ := bytes.Cut(attribute, []byte("="))
		if key = httpmsg.TrimSpace(key); len(key) > 0 && !isOneOf(key, rules[i].Remove) {
			b = append(append(b, ';'), attribute...)
		}
	}
	for _, attribute := range rules[i].Add {
		b = append(append(b, "; "...), attribute...)
	}
	return x.keep(b)
}

func (x *exchange) join(a, b, c []byte) []byte {
	return x.keep(append(append(append(x.scratch, a...), b...), c...))
}
