package attr

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"slices"

	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/variable"
)

// ByTemplate selects the key that a template gives a client. A client must not get a second
// key by writing the same value in another way. So escapes are decoded, an address stands for
// its network, and the key is nil if a name is repeated. It is empty if every variable is.
func ByTemplate(t variable.Template) Selector {
	variables := slices.DeleteFunc(slices.Clone(t), func(p variable.Part) bool { return p.Kind == variable.Literal })
	return func(r Request) []byte {
		key, ok := r.key(variables)
		if ok && key == nil {
			return []byte{}
		}
		return key
	}
}

func (r *Request) key(t variable.Template) (key []byte, ok bool) {
	found := false
	for _, part := range t {
		value, ok := r.keyPart(part)
		if !ok {
			return nil, false
		}
		if len(t) == 1 {
			return value, true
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

func (r *Request) keyPart(part variable.Part) (value []byte, ok bool) {
	switch part.Kind {
	case variable.ClientIP:
		return rate.Network(r.Client).AppendTo(nil), true
	case variable.RequestHost, variable.RequestAuthority:
		return HostName(*r), true
	case variable.Header:
		if value, ok = r.header(part.Text, Unique); bytes.EqualFold([]byte(part.Text), []byte("Host")) {
			value = HostName(*r)
		}
		return value, ok
	case variable.Claim:
		return r.Identity.Named(part.Text), true
	case variable.Cookie:
		value, ok = Cookie(r.Fields, part.Text, Unique)
		return decoded(value, url.PathUnescape), ok
	case variable.Query:
		l := lookup{rule: Unique}
		for pair := range bytes.SplitSeq(r.query(), []byte("&")) {
			if name, text, _ := bytes.Cut(pair, []byte("=")); string(decoded(name, url.QueryUnescape)) == part.Text && l.add(text) {
				break
			}
		}
		return decoded(l.value, url.QueryUnescape), !l.broken
	case variable.Path, variable.RequestPath:
		return decoded(r.AppendPart(nil, part), url.PathUnescape), true
	case variable.Var:
		table := r.Tables[part.Text]
		if _, ok := r.key(table.From); !ok {
			return nil, false
		}
		if result, _, _ := table.Lookup(r.Append(nil, table.From), r.Client); !result.Uses(variable.Match) {
			return r.key(result)
		}
	}
	return r.AppendPart(nil, part), true
}

func decoded(text []byte, unescape func(string) (string, error)) []byte {
	if bytes.ContainsAny(text, "%+") {
		if plain, err := unescape(string(text)); err == nil {
			return []byte(plain)
		}
	}
	return text
}
