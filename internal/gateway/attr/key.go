package attr

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/variable"
)

// ByTemplate selects the key that a template gives a client. A client must not get a second
// key by writing the same value in another way. So escapes are decoded, an address stands for
// its network, and the key is nil if a name is repeated. It is empty if every variable is.
func ByTemplate(t variable.Template) Selector {
	variables := slices.DeleteFunc(slices.Clone(t), func(p variable.Part) bool { return p.Kind == variable.Literal })
	return func(r Request) []byte {
		key, ok := r.key(variables, nil)
		if ok && key == nil {
			return []byte{}
		}
		return key
	}
}

// key reports false if the request repeats a name that t reads. m is nil unless a table's
// regular expression has chosen t.
func (r *Request) key(t variable.Template, m *Match) (key []byte, ok bool) {
	found := false
	for _, part := range t {
		value, ok := r.keyPart(part, m)
		if !ok || len(t) == 1 {
			return value, ok
		}
		// With their lengths, "ab" and "c" differ from "a" and "bc".
		key = append(binary.AppendUvarint(key, uint64(len(value))), value...)
		found = found || len(value) > 0
	}
	if !found {
		return nil, true
	}
	return key, true
}

func (r *Request) keyPart(part variable.Part, m *Match) (value []byte, ok bool) {
	switch {
	case part.Kind == variable.ClientIP:
		return rate.Network(r.Client).AppendTo(nil), true
	case isAuthority(part):
		return HostName(*r), true
	case part.Kind == variable.Var:
		result, m, ok := r.lookUpNormal(r.Tables[part.Text])
		if !ok {
			return nil, false
		}
		return r.key(result, m)
	}
	return r.normalPart(part, m)
}

func isAuthority(part variable.Part) bool {
	return part.Kind == variable.RequestAuthority || part.Kind == variable.Header && strings.EqualFold(part.Text, "Host")
}

// lookUpNormal looks up a table's text in its normal spelling, or a client could
// get the default in place of the result for /login by sending /%6cogin.
func (r *Request) lookUpNormal(table *variable.Table) (result variable.Template, m *Match, ok bool) {
	text, ok := r.normalText(table.From, nil)
	result, by, _ := table.Lookup(text, r.Client)
	if by != nil {
		m = &Match{Expr: by, Text: text}
	}
	return result, m, ok
}

func (r *Request) normalText(t variable.Template, m *Match) (text []byte, ok bool) {
	for _, part := range t {
		value, ok := r.normalPart(part, m)
		if !ok {
			return nil, false
		}
		text = append(text, value...)
	}
	return text, true
}

// normalPart returns one spelling for all the ways to write a value. It reports false for a
// name that is repeated.
func (r *Request) normalPart(part variable.Part, m *Match) (value []byte, ok bool) {
	switch part.Kind {
	case variable.RequestHost:
		return HostName(*r), true
	case variable.Header:
		return r.header(part.Text, Unique)
	case variable.Claim:
		return r.Identity.Named(part.Text), true
	case variable.Cookie:
		value, ok = Cookie(r.Fields, part.Text, Unique)
		return decoded(value, false), ok
	case variable.Query:
		l := lookup{rule: Unique}
		for pair := range bytes.SplitSeq(r.query(), []byte("&")) {
			if name, text, _ := bytes.Cut(pair, []byte("=")); string(decoded(name, true)) == part.Text && l.add(text) {
				break
			}
		}
		return decoded(l.value, true), !l.broken
	case variable.Path, variable.RequestPath, variable.RequestQuery, variable.RequestSearch, variable.RequestTarget, variable.OriginalTarget:
		return decoded(r.AppendPart(nil, part), false), true
	case variable.Match:
		return m.appendGroup(nil, part.Text), true
	case variable.Var:
		result, m, ok := r.lookUpNormal(r.Tables[part.Text])
		if !ok {
			return nil, false
		}
		return r.normalText(result, m)
	}
	return r.AppendPart(nil, part), true
}

func decoded(text []byte, plus bool) []byte {
	if !bytes.ContainsAny(text, "%+") {
		return text
	}
	return httpmsg.AppendUnescaped(nil, text, plus)
}
