package attr

import (
	"bytes"
	"strconv"
	"strings"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A Capture is the part of the path that a wildcard or a group of the route matched.
type Capture struct {
	Name  string
	Value []byte
}

// A Gateway is the part of a request's state that only the gateway has.
type Gateway interface {
	// AppendVariable appends a variable that the request's head does not hold.
	AppendVariable(dst []byte, part variable.Part) []byte
	// Distrusts reports whether the request's own header of that name may be forged.
	Distrusts(header string) bool
}

// AppendPart appends literal text, or a variable's value as the client sent it. Of a name
// that is repeated, the first value counts. Nothing is escaped.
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
		if value = WithoutPort(r.Host); part == variable.Hostname {
			return variable.AppendLower(dst, bytes.TrimSuffix(value, []byte(".")))
		}
	case variable.RequestAuthority:
		value = r.Host
	case variable.RequestPort:
		return r.appendPort(dst)
	case variable.RequestPath:
		value = r.Path()
	case variable.RequestQuery:
		value = r.query()
	case variable.RequestSearch:
		if value = r.query(); len(value) > 0 {
			dst = append(dst, '?')
		}
	case variable.RequestTarget:
		value = r.Target
	case variable.Path:
		if r.Captures == nil && r.Gateway != nil {
			return r.Gateway.AppendVariable(dst, part)
		}
		value = Captured(r.Captures, name)
	case variable.Header:
		value, _ = r.header(name, First)
	case variable.UntrustedHeader:
		value, _ = Header(r.Fields, name, First)
	case variable.Query:
		value, _ = Query(r.query(), name, First)
	case variable.Cookie:
		value, _ = cookie(r.Fields, name, First, " \t")
	case variable.Claim:
		value = r.Identity.Named(name)
	case variable.Var:
		return r.appendLookup(dst, name, &cursor{}, "")
	default:
		if part.Kind == variable.RequestID && r.ID != nil {
			value = r.ID
		} else if r.Gateway != nil {
			return r.Gateway.AppendVariable(dst, part)
		}
	}
	return append(dst, value...)
}

// header gives what authentication found, or nothing, in place of a header that may be forged.
func (r *Request) header(name string, rule Duplicates) (value []byte, ok bool) {
	switch {
	case len(name) == len("Host") && strings.EqualFold(name, "Host"):
		return r.Host, true
	case r.Gateway == nil || !r.Gateway.Distrusts(name):
		return Header(r.Fields, name, rule)
	case r.Identity != nil:
		return Header(r.Identity.Headers, name, rule)
	}
	return nil, true
}

func (r *Request) appendPort(dst []byte) []byte {
	if port := r.Host[len(WithoutPort(r.Host)):]; len(port) > 1 {
		if n, ok := httpmsg.ParseDecimal(port[1:]); ok {
			return strconv.AppendInt(dst, n, 10)
		}
	}
	if r.Scheme == "https" {
		return append(dst, "443"...)
	}
	return append(dst, "80"...)
}

func (r *Request) query() []byte {
	_, query, _ := bytes.Cut(r.Target, []byte("?"))
	return query
}

// Captured returns the value of the named capture, or nil.
func Captured(captures []Capture, name string) []byte {
	for _, c := range captures {
		if c.Name == name {
			return c.Value
		}
	}
	return nil
}
