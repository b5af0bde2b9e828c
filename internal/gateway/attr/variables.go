package attr

import (
	"bytes"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A Capture is the part of the path that a wildcard or a group of the route matched.
type Capture struct {
	Name  string
	Value []byte
}

// Append appends a template with its variables filled in, and nothing escaped. That
// suits a key or a comparison.
func (r *Request) Append(dst []byte, t variable.Template) []byte {
	for _, part := range t {
		dst = r.AppendPart(dst, part)
	}
	return dst
}

// AppendPart appends literal text, or a variable's value as the client sent it. Of a name
// that is repeated, the first value counts.
func (r *Request) AppendPart(dst []byte, part variable.Part) []byte {
	var value []byte
	switch name := part.Text; part.Kind {
	case variable.Literal:
		return append(dst, part.Text...)
	case variable.ClientIP:
		return r.Client.AppendTo(dst)
	case variable.RequestScheme:
		return append(dst, r.Scheme...)
	case variable.RequestMethod:
		value = r.Method
	case variable.RequestHost:
		value = WithoutPort(r.Host)
	case variable.RequestAuthority:
		value = r.Host
	case variable.RequestPath:
		value = r.Path()
	case variable.RequestQuery:
		value = r.query()
	case variable.RequestTarget:
		value = r.Target
	case variable.RequestID:
		value = r.ID
	case variable.Path:
		value = r.capture(name)
	case variable.Header:
		if value, _ = Header(r.Fields, name, First); httpmsg.EqualFold([]byte(name), "Host") {
			value = r.Host
		}
	case variable.Query:
		value, _ = Query(r.query(), name, First)
	case variable.Cookie:
		value, _ = Cookie(r.Fields, name, First)
	case variable.Claim:
		value = r.Identity.Named(name)
	}
	return append(dst, value...)
}

func (r *Request) query() []byte {
	_, query, _ := bytes.Cut(r.Target, []byte("?"))
	return query
}

func (r *Request) capture(name string) []byte {
	for _, c := range r.Captures {
		if c.Name == name {
			return c.Value
		}
	}
	return nil
}
