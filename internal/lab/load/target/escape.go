package target

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/plateau/internal/httpmsg"
)

// An escape appends a value so that the server reads it back as the same text.
type escape func(dst, value []byte) []byte

// A syntax is told each stretch of a template's own text, in order, and returns
// the escape for a value that follows it.
type syntax func(text []byte) escape

func always(e escape) syntax { return func([]byte) escape { return e } }

func verbatim(dst, value []byte) []byte { return append(dst, value...) }

// escapeComponent suits a path segment, a query and a form alike.
func escapeComponent(dst, value []byte) []byte {
	dotSegment := string(value) == "." || string(value) == ".."
	return httpmsg.AppendEscaped(dst, value, func(c byte) bool {
		return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '~' || c == '.' && !dotSegment
	})
}

// escapeRequestLine escapes only what cannot stand in a request line.
func escapeRequestLine(dst, value []byte) []byte {
	return httpmsg.AppendEscaped(dst, value, func(c byte) bool { return ' ' < c && c < 0x7f })
}

// escapeLink keeps the path and query of a URL, so that a reply cannot turn the load on another host.
func escapeLink(dst, link []byte) []byte {
	link, _, _ = bytes.Cut(link, []byte("#"))
	if scheme, rest, ok := bytes.Cut(link, []byte("//")); ok && (len(scheme) == 0 || bytes.IndexAny(scheme, ":/?") == len(scheme)-1 && scheme[len(scheme)-1] == ':') {
		if link = nil; bytes.ContainsAny(rest, "/?") {
			link = rest[bytes.IndexAny(rest, "/?"):]
		}
	}
	if !bytes.HasPrefix(link, []byte("/")) {
		dst = append(dst, '/')
	}
	return escapeRequestLine(dst, link)
}

// escapeField keeps a value from ending its header line.
func escapeField(dst, value []byte) []byte {
	return httpmsg.AppendEscaped(dst, value, func(c byte) bool { return c >= ' ' && c != 0x7f })
}

func escapeJSONString(dst, value []byte) []byte {
	for _, c := range value {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// escapeJSONValue is for a place outside quotes, where a number or an object can stand.
func escapeJSONValue(dst, value []byte) []byte {
	if json.Valid(value) {
		return append(dst, value...)
	}
	return append(escapeJSONString(append(dst, '"'), value), '"')
}

func jsonSyntax() syntax {
	quoted := false
	return func(text []byte) escape {
		for i := 0; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				quoted = !quoted
			}
		}
		if quoted {
			return escapeJSONString
		}
		return escapeJSONValue
	}
}

func escapeXML(dst, value []byte) []byte {
	for _, c := range value {
		if strings.IndexByte(`<>&"'`, c) >= 0 {
			dst = fmt.Appendf(dst, "&#%d;", c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func bodySyntax(contentType string) syntax {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch mediaType = strings.TrimSpace(mediaType); {
	case strings.HasSuffix(mediaType, "json"):
		return jsonSyntax()
	case strings.HasSuffix(mediaType, "xml"):
		return always(escapeXML)
	case mediaType == FormType:
		return always(escapeComponent)
	}
	return always(verbatim)
}
