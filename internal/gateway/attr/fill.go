package attr

import (
	"bytes"
	"regexp"
	"strconv"

	"example.com/plateau/internal/httpmsg"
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
	return r.AppendMatched(dst, t, syntax, nil)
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
		return append(filled[:len(dst)], httpmsg.TrimSpace(filled[len(dst):])...)
	}
	return filled
}

// A Match is the text that a regular expression matched, for the variables {match.NAME}.
type Match struct {
	Regexp *regexp.Regexp
	Text   []byte
	// Kind is that of the variable that Text came from. A group is escaped as that would be.
	Kind   variable.Kind
	groups []int // found at first use
}

func (m *Match) group(name string) []byte {
	if m.groups == nil {
		m.groups = m.Regexp.FindSubmatchIndex(m.Text)
	}
	i := m.Regexp.SubexpIndex(name)
	if i < 0 {
		i, _ = strconv.Atoi(name)
	}
	if 2*i >= len(m.groups) || m.groups[2*i] < 0 {
		return nil
	}
	return m.Text[m.groups[2*i]:m.groups[2*i+1]]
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
			dst = c.escape(append(dst, m.group(part.Text)...), from, variable.Part{Kind: m.Kind}, next)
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
	end := len(dst)
	key := dst[start:]
	if table.IgnoreCase {
		dst = appendLower(dst, key)
		key = dst[end:]
	}
	if value, ok := table.Exact[string(key)]; ok {
		return r.fill(dst[:start], value, c, nil, after)
	}
	key = dst[start:end]
	for _, p := range table.Patterns {
		if !p.Regexp.Match(key) {
			continue
		}
		if !p.Value.Uses(variable.Match) {
			return r.fill(dst[:start], p.Value, c, nil, after)
		}
		m := &Match{Regexp: p.Regexp, Text: bytes.Clone(key), Kind: kindOfGroups(table.From)}
		return r.fill(dst[:start], p.Value, c, m, after)
	}
	return r.fill(dst[:start], table.Default, c, nil, after)
}

// kindOfGroups returns the kind of variable that a piece of from's value resembles.
func kindOfGroups(from variable.Template) variable.Kind {
	switch {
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

func appendLower(dst, text []byte) []byte {
	for _, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}
