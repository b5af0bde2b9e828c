package attr

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

// Append appends a template with its variables filled in, and nothing escaped. That
// suits a key or a comparison.
func (r *Request) Append(dst []byte, t variable.Template) []byte {
	return r.fill(dst, t, &cursor{}, nil, "")
}

// AppendIn appends a template with its variables filled in, and escaped for a syntax. It
// appends nothing for a URL that AppendURL would refuse.
func (r *Request) AppendIn(dst []byte, t variable.Template, syntax variable.Syntax) []byte {
	if syntax != variable.HeaderValue || len(t) != 1 || t[0].Kind == variable.Var {
		return r.AppendMatched(dst, t, syntax, nil)
	}
	// Most headers are one variable, and need no cursor.
	return trimTail(percentEncode(r.AppendPart(dst, t[0]), len(dst), inHeader), len(dst))
}

// AppendMatched is AppendIn for a template that may use the groups of a match.
func (r *Request) AppendMatched(dst []byte, t variable.Template, syntax variable.Syntax, m *Match) []byte {
	if syntax == variable.Target || syntax == variable.Location {
		if filled, url := r.appendURL(dst, t, syntax, m); !url.Refused {
			return filled
		}
		return dst
	}
	filled := r.fill(dst, t, &cursor{syntax: syntax}, m, "")
	if syntax == variable.HeaderValue || syntax == variable.CookieValue {
		return trimTail(filled, len(dst))
	}
	return filled
}

// A Match is the text that a regular expression matched, for the variables {match.NAME}.
type Match struct {
	Expr *regex.Expr
	Text []byte
	// Kind is that of the variable that Text came from. A group is escaped as that would be.
	Kind variable.Kind
}

func (m *Match) appendGroup(dst []byte, name string) []byte {
	bounds := m.Expr.AppendGroups(make([]int, 0, 32), m.Text)
	if i := 2 * m.Expr.Group(name); i >= 0 && bounds[i] >= 0 {
		return append(dst, m.Text[bounds[i]:bounds[i+1]]...)
	}
	return dst
}

// A cursor is the place in a syntax at which the next value lands.
type cursor struct {
	syntax variable.Syntax
	quoted bool // in a header's quoted string
	url    urlCursor
}

// fill appends literal text as it is, since the config wrote it, and escapes the rest.
// after is the literal text that will follow t.
func (r *Request) fill(dst []byte, t variable.Template, c *cursor, m *Match, after string) []byte {
	for i, part := range t {
		next := after
		if i+1 < len(t) {
			next = t.After(i)
		}
		switch from := len(dst); {
		case part.Kind == variable.Literal:
			dst = c.literal(dst, part.Text)
		case part.Kind == variable.Var:
			dst = r.appendLookup(dst, part.Text, c, next)
		case part.Kind == variable.Match && m != nil:
			if dst = m.appendGroup(dst, part.Text); m.Kind == variable.Path && i+1 == len(t) && next == "" && c.url.part < atQuery {
				dst = c.escapeWithQuery(dst, from)
			} else {
				dst = c.escape(dst, from, variable.Part{Kind: m.Kind}, next)
			}
		default:
			dst = c.escape(r.AppendPart(dst, part), from, part, next)
		}
	}
	return dst
}

// appendLookup appends the result of a table.
func (r *Request) appendLookup(dst []byte, name string, c *cursor, after string) []byte {
	table := r.Tables[name]
	if table == nil {
		return dst
	}
	start := len(dst)
	dst = r.fill(dst, table.From, &cursor{}, nil, "")
	result, by, _ := table.Lookup(dst[start:], r.Client)
	if by == nil || !result.Uses(variable.Match) {
		return r.fill(dst[:start], result, c, nil, after)
	}
	// The result overwrites the key.
	m := Match{Expr: by, Text: append(make([]byte, 0, 256), dst[start:]...), Kind: kindOfGroups(table.From)}
	return r.fill(dst[:start], result, c, &m, after)
}

// kindOfGroups returns the kind of variable that a piece of from's value resembles.
func kindOfGroups(from variable.Template) variable.Kind {
	switch {
	case len(from) > 1 && (from[0].Kind == variable.RequestPath || from[0].Kind == variable.Literal && from[0].Text[0] == '/') && isPath(from[1:]):
		return variable.Path
	case len(from) != 1:
	case from[0].Kind.IsTarget(), from[0].Kind == variable.RequestPath, from[0].Kind == variable.Path:
		return variable.Path
	case from[0].Kind == variable.Query, from[0].Kind == variable.RequestQuery:
		return variable.Query
	case from[0].Kind == variable.RequestHost:
		return variable.RequestHost
	}
	return variable.Match
}

func isPath(t variable.Template) bool {
	return !slices.ContainsFunc(t, func(p variable.Part) bool {
		return p.Kind != variable.Literal && p.Kind != variable.Path && p.Kind != variable.RequestPath
	})
}

// escapeWithQuery escapes b[from:], which is a piece of a target and the last thing in its template.
// What follows a "?" in it stays a query.
func (c *cursor) escapeWithQuery(b []byte, from int) []byte {
	mark := bytes.IndexByte(b[from:], '?')
	if mark < 0 {
		return c.escape(b, from, variable.Part{Kind: variable.Path}, "")
	}
	query := append(make([]byte, 0, 256), b[from+mark:]...)
	b = c.escape(b[:from+mark], from, variable.Part{Kind: variable.Path}, "")
	return c.escape(append(b, query...), len(b), variable.Part{Kind: variable.RequestSearch}, "")
}
