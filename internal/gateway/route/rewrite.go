package route

import (
	"bytes"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
)

// AppendRewritten appends target with its first prefix bytes replaced. The rest
// of the path and the query are kept byte for byte.
func AppendRewritten(dst, target []byte, prefix int, replacement string) []byte {
	rest := target[prefix:]
	if len(rest) > 0 && rest[0] == '/' {
		replacement = strings.TrimSuffix(replacement, "/")
	}
	return append(append(dst, replacement...), rest...)
}

// AppendLocation appends the Location with which a redirecting route answers.
// A prefix route whose destination ends in a slash keeps the rest of the path.
// The query is kept unless the destination has one.
func AppendLocation(dst []byte, r *config.Route, host, target []byte, prefix int) []byte {
	to, fragment := cutBefore(r.Redirect.To, '#')
	to, ownQuery := cutBefore(to, '?')
	rest, query, _ := bytes.Cut(target[prefix:], []byte("?"))

	if scheme, after, ok := strings.Cut(to, config.RequestHost); ok {
		dst = appendHost(append(dst, scheme...), attr.WithoutPort(host))
		dst = append(dst, after...)
	} else {
		dst = append(dst, to...)
	}
	if r.IsPrefix() && strings.HasSuffix(to, "/") {
		rest = bytes.TrimPrefix(rest, []byte("/"))
		if to == "/" { // a second slash would start the name of another host
			rest = bytes.TrimLeft(rest, "/")
		}
		dst = httpmsg.AppendEscaped(dst, rest, isPathByte)
	}
	if ownQuery == "" && len(query) > 0 {
		dst = httpmsg.AppendEscaped(append(dst, '?'), query, isQueryByte)
	}
	return append(append(dst, ownQuery...), fragment...)
}

func cutBefore(text string, c byte) (before, from string) {
	if i := strings.IndexByte(text, c); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func appendHost(dst, host []byte) []byte {
	if len(host) == 0 {
		// HTTP/1.0 may name no host, and browsers read https:///x as https://x.
		return append(dst, "invalid"...)
	}
	return httpmsg.AppendEscaped(dst, host, isHostByte)
}

func isHostByte(c byte) bool { return c == '[' || c == ']' || c != '@' && isSegmentByte(c) }

func isQueryByte(c byte) bool { return ' ' < c && c <= '~' && c != '#' }

// isPathByte leaves out the backslash, which browsers take for a slash, and
// like isQueryByte the tab, which they drop.
func isPathByte(c byte) bool { return isQueryByte(c) && c != '\\' }
