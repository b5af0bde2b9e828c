package attr

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// literal appends the config's own text, and moves past it.
func (c *cursor) literal(dst []byte, text string) []byte {
	switch c.syntax {
	case variable.HeaderValue:
		c.quoted = variable.InQuotes(c.quoted, text)
	case variable.Target, variable.Location:
		c.url.pass(len(dst), text)
	}
	return append(dst, text...)
}

// escape escapes b[from:], which is the value of a variable.
func (c *cursor) escape(b []byte, from int, part variable.Part, after string) []byte {
	switch c.syntax {
	case variable.HeaderValue:
		if b = percentEncode(b, from, inHeader); c.quoted {
			return replaceTail(b, from, appendQuoted)
		}
	case variable.CookieValue:
		if part.Kind.IsHeader() && variable.SyntaxOfHeader(part.Text) == variable.CookieValue {
			return b
		}
		if part.Kind == variable.Cookie { // encoded, its quotes would become part of the value
			b = append(b[:from], bytes.Trim(b[from:], `"`)...)
		}
		return percentEncode(b, from, inCookie)
	case variable.JSON:
		return replaceTail(b, from, appendJSON)
	case variable.HTML:
		return replaceTail(b, from, appendHTML)
	case variable.Target, variable.Location:
		return c.url.escape(b, from, part, after)
	}
	return b
}

// A byteSet has the bytes that may stand for themselves in some place.
type byteSet [256]bool

func bytesWhere(keep func(c byte) bool) *byteSet {
	var set byteSet
	for c := range set {
		set[c] = keep(byte(c))
	}
	return &set
}

func visibleBut(special string) *byteSet {
	return bytesWhere(func(c byte) bool { return c > ' ' && c <= '~' && strings.IndexByte(special, c) < 0 })
}

func (s *byteSet) has(c byte) bool { return s[c] }

func (s *byteSet) hasAll(text []byte) bool {
	for _, c := range text {
		if !s[c] {
			return false
		}
	}
	return true
}

var (
	inHeader = bytesWhere(func(c byte) bool { return c >= ' ' && c != 0x7f || c == '\t' })
	inCookie = visibleBut(`",;\`)
)

// percentEncode encodes the bytes of b[from:] that are not in keep.
func percentEncode(b []byte, from int, keep *byteSet) []byte {
	if keep.hasAll(b[from:]) {
		return b
	}
	end := len(b)
	b = httpmsg.AppendEscaped(b, b[from:], keep.has)
	return append(b[:from], b[end:]...)
}

// trimTail removes the spaces around b[from:].
func trimTail(b []byte, from int) []byte {
	if trimmed := httpmsg.TrimSpace(b[from:]); from+len(trimmed) < len(b) {
		return append(b[:from], trimmed...)
	}
	return b
}

// replaceTail replaces b[from:] with what convert makes of it.
func replaceTail(b []byte, from int, convert func(dst, text []byte) []byte) []byte {
	end := len(b)
	b = convert(b, b[from:])
	return append(b[:from], b[end:]...)
}

func appendQuoted(dst, text []byte) []byte {
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// appendJSON also escapes what starts markup, in case a browser takes the body for HTML.
func appendJSON(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ' || r == '<' || r == '>':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

var entities = [256]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&#34;", '\'': "&#39;"}

func appendHTML(dst, text []byte) []byte {
	for _, c := range text {
		if entity := entities[c]; entity != "" {
			dst = append(dst, entity...)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
