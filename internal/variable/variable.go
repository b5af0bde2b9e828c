// Package variable reads text with variables in it, such as "{client.ip}" or
// "/v2/{path.id}". It knows their names only: package attr finds their values.
package variable

import (
	"fmt"
	"slices"
	"strings"

	"example.com/plateau/internal/format/spelling"
	"example.com/plateau/internal/httpmsg"
)

// A Kind says where a part of a template gets its text.
type Kind uint8

// The kinds. Those from Path on take a name.
const (
	Literal Kind = iota

	ClientIP
	RequestScheme
	RequestMethod
	RequestHost      // without a port
	RequestAuthority // the host as sent, with any port
	RequestPath
	RequestQuery  // without the "?"
	RequestTarget // the path and the query
	RequestID

	Path
	Header
	Query
	Cookie
	Claim
)

// names has each variable's name, or what comes before the name that it takes.
var names = [...]string{
	ClientIP:         "client.ip",
	RequestScheme:    "request.scheme",
	RequestMethod:    "request.method",
	RequestHost:      "request.host",
	RequestAuthority: "request.authority",
	RequestPath:      "request.path",
	RequestQuery:     "request.query",
	RequestTarget:    "request.target",
	RequestID:        "request.id",
	Path:             "path.",
	Header:           "header.",
	Query:            "query.",
	Cookie:           "cookie.",
	Claim:            "claim.",
}

// A Part is literal text, or one variable.
type Part struct {
	Kind Kind
	// Text is the literal text, or the name that the variable takes.
	Text string
}

// String returns the part as it is written.
func (p Part) String() string {
	if p.Kind == Literal {
		return p.Text
	}
	return "{" + names[p.Kind] + p.Text + "}"
}

// ParseName reads a variable without its braces, such as "header.Accept". An error
// reads on from the text that has the name.
func ParseName(name string) (Part, error) {
	for kind := ClientIP; int(kind) < len(names); kind++ {
		switch rest, ok := strings.CutPrefix(name, names[kind]); {
		case !ok || (kind >= Path) != (rest != ""):
		case kind == Header && !httpmsg.IsToken([]byte(rest)):
			return Part{}, fmt.Errorf("has {%s}, but %q is not a header's name", name, rest)
		default:
			return Part{kind, rest}, nil
		}
	}
	if meant := nearest(name); meant != "" {
		return Part{}, fmt.Errorf("has the unknown variable {%s}; did you mean {%s}?", name, meant)
	}
	return Part{}, fmt.Errorf("has the unknown variable {%s}; there are %s", name, list())
}

// nearest returns the variable that name is a slip for, or "".
func nearest(name string) string {
	if meant := spelling.Nearest(name, names[ClientIP:Path]); meant != "" {
		return meant
	}
	family, rest, _ := strings.Cut(name, ".")
	if meant := spelling.Nearest(family+".", names[Path:]); meant != "" && rest != "" {
		return meant + rest
	}
	return ""
}

// isMeant reports whether text in braces is a variable or an attempt at one.
func isMeant(name string) bool {
	family, _, dotted := strings.Cut(name, ".")
	if !dotted || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'(),;=`, r) }) {
		return false
	}
	return nearest(name) != "" || slices.ContainsFunc(names[:], func(known string) bool { return strings.HasPrefix(known, family+".") })
}

func list() string {
	var all []string
	for kind := ClientIP; int(kind) < len(names); kind++ {
		part := Part{Kind: kind}
		if kind >= Path {
			part.Text = "NAME"
		}
		all = append(all, part.String())
	}
	return strings.Join(all, ", ")
}
