package cache

import (
	"bytes"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
)

// maxVariants bounds the responses that differ only by Vary. The oldest makes room.
const maxVariants = 32

// varyOf returns the names in Vary, sorted and in lower case. It reports false if no
// other request can match.
func varyOf(fields httpmsg.Fields, ignored bool) (names []string, selectable bool) {
	for line := range values(fields, "Vary") {
		if ignored {
			break
		}
		for name := range httpmsg.Elements([]byte(line)) {
			if string(name) == "*" || !httpmsg.IsToken(name) {
				return nil, false
			}
			names = append(names, strings.ToLower(string(name)))
		}
	}
	if has(fields, "Content-Encoding") {
		names = append(names, "accept-encoding") // which servers that compress often forget
	}
	slices.Sort(names)
	return slices.Compact(names), true
}

// appendVariant appends the request's values of the named fields, in a form that is equal
// for requests that match (RFC 9111, section 4.1). No value holds a NUL or a line break.
func appendVariant(dst []byte, names []string, fields httpmsg.Fields) []byte {
	for _, name := range names {
		for _, field := range fields {
			if !httpmsg.SameVariable(field.Name, name) {
				continue
			}
			if !httpmsg.EqualFold(field.Name, name) {
				// One server takes X_Tenant for X-Tenant, and another does not.
				dst = append(append(dst, '\n'), field.Name...)
			}
			dst = appendNormalized(append(dst, ','), name, field.Value)
		}
		dst = append(dst, 0)
	}
	return dst
}

// appendNormalized drops the spaces around commas, and the case where that means nothing.
func appendNormalized(dst []byte, name string, value []byte) []byte {
	// In these, a comma may be part of a value.
	if name == "cookie" || name == "authorization" || name == "user-agent" || name == "referer" || bytes.IndexByte(value, '"') >= 0 {
		return append(append(dst, '\r'), value...)
	}
	start := len(dst)
	for more := true; more; {
		var member []byte
		member, value, more = bytes.Cut(value, []byte(","))
		if dst = append(dst, httpmsg.TrimSpace(member)...); more {
			dst = append(dst, ',')
		}
	}
	if name == "accept-encoding" || name == "accept-language" || name == "accept-charset" {
		httpmsg.LowerInPlace(dst[start:])
	}
	return dst
}
