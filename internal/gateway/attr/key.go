package attr

import (
	"bytes"
	"encoding/binary"
	"net/url"

	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/variable"
)

// ByTemplate selects the key that a template gives a client. A client must not get a second
// key by writing the same value in another way. So escapes are decoded, an address stands for
// its network, and there is no key if a name is repeated or every variable is empty.
func ByTemplate(t variable.Template) Selector {
	return func(r Request) (key []byte) {
		found := false
		for _, part := range t {
			if part.Kind == variable.Literal {
				continue
			}
			value, ok := r.keyPart(part)
			if !ok {
				return nil
			}
			if len(t) == 1 {
				return value
			}
			// With their lengths, "ab" and "c" differ from "a" and "bc".
			key = append(binary.AppendUvarint(key, uint64(len(value))), value...)
			found = found || len(value) > 0
		}
		if !found {
			return nil
		}
		return key
	}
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
		if table := r.Tables[part.Text]; table != nil {
			for _, from := range table.From {
				if _, ok := r.keyPart(from); !ok {
					return nil, false
				}
			}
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
