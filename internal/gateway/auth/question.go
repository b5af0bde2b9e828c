package auth

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A question is the request to an auth service, as lines of text: the service's id, the
// target, the host, and each field's name and value. None of those can hold a line break.
// It is also the key of the decision, so a service is never sent what its key lacks.
type question []byte

const forwardedHost = "X-Forwarded-Host"

// neverPassed are the client's fields that an auth service does not get.
var neverPassed = []string{
	// Services read these as the gateway's word on what is asked for.
	"X-Forwarded-For", "X-Forwarded-Proto", forwardedHost, "X-Forwarded-Method", "X-Forwarded-Uri",
	"X-Original-Url", "X-Original-Uri", "X-Original-Method",
	// These are about a body that is not sent, or about another resource than the service's.
	"Expect", "Trailer", "Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
}

// A questionForm says how one route's requests are put to one service.
type questionForm struct {
	*config.ForwardAuth
	id string
	// own are the fields that the gateway makes.
	own []ownField
	// passed are the client's fields to send. If it is nil, all are sent but the withheld.
	passed, withheld []string
	// passesOthers says that more is sent than Cookie and Authorization.
	passesOthers bool
}

type ownField struct {
	name     string
	template variable.Template
	syntax   variable.Syntax
	// value, if set, stands in for the template.
	value func(dst []byte, r *Request) []byte
}

func isCredential(name string) bool {
	return httpmsg.EqualFold([]byte(name), "Cookie") || httpmsg.EqualFold([]byte(name), "Authorization")
}

func newQuestionForm(f *config.ForwardAuth, id string, r *config.Route) questionForm {
	q := questionForm{ForwardAuth: f, id: id}
	var set []string
	for _, h := range f.SetHeaders {
		set = append(set, h.Name)
		q.own = append(q.own, ownField{name: h.Name, template: config.MustTemplate(h.Value), syntax: variable.SyntaxOfHeader(h.Name)})
	}
	add := func(wanted bool, name string, value func([]byte, *Request) []byte) {
		if wanted && !hasVariable(set, []byte(name)) {
			q.own = append(q.own, ownField{name: name, value: value})
		}
	}
	add(!f.Cache.IgnoreAddress, "X-Forwarded-For", func(b []byte, r *Request) []byte { return r.Client.AppendTo(b) })
	add(true, "X-Forwarded-Proto", func(b []byte, r *Request) []byte { return append(b, r.Scheme...) })
	add(true, forwardedHost, appendPublicHost)
	add(!f.Cache.IgnoreMethod, "X-Forwarded-Method", func(b []byte, r *Request) []byte { return append(b, r.Method...) })
	add(!f.Cache.IgnoreTarget, "X-Forwarded-Uri", func(b []byte, r *Request) []byte { return append(b, r.OriginalTarget...) })

	// A service must see the client's credentials, even if it replaces them for the upstream.
	q.withheld = slices.Concat(neverPassed, set, slices.DeleteFunc(slices.Concat(r.Reserved, r.SecretHeaders()), isCredential))
	q.passed = slices.DeleteFunc(slices.Clone(f.SendHeaders), func(name string) bool {
		return slices.ContainsFunc(q.own, func(f ownField) bool { return httpmsg.SameVariable([]byte(name), f.name) })
	})
	q.passesOthers = q.passed == nil || slices.ContainsFunc(q.passed, func(name string) bool { return !isCredential(name) })
	return q
}

func hasVariable(names []string, name []byte) bool {
	return slices.ContainsFunc(names, func(other string) bool { return httpmsg.SameVariable(name, other) })
}

// appendPublicHost appends the host that the upstream is told of.
func appendPublicHost(b []byte, r *Request) []byte {
	if host := r.Fields.Get(forwardedHost); len(host) > 0 && !r.Gateway.Distrusts(forwardedHost) {
		return append(b, host...)
	}
	return append(b, r.Host...)
}

// fill returns the question for a request, in the request's memory.
func (q *questionForm) fill(r *Request) (question, *Refusal) {
	if _, single := attr.Header(r.Fields, "Authorization", attr.Identical); !single {
		return nil, refuse(severalTokens)
	}
	// A service that opens /public/ could admit /public/../admin, which a server reads as /admin.
	if path, _, _ := bytes.Cut(r.OriginalTarget, []byte("?")); !q.Cache.IgnoreTarget && route.MayClimb(path) {
		return nil, refuse(ambiguousPath)
	}
	b, url := r.AppendURL(append(append(r.text[:0], q.id...), '\n'), q.Target, variable.Target)
	if url.Refused || url.FilledPath && url.MayClimb && route.MayClimb(b[len(q.id)+1:]) {
		return nil, refuse(ambiguousPath)
	}
	if b = append(b, '\n'); q.Host != nil {
		var ok bool
		if b, ok = r.AppendHost(b, q.Host); !ok {
			return nil, refuse(ambiguousPath)
		}
	}
	for i := range q.own {
		f, start := &q.own[i], len(b)
		b = append(append(append(b, '\n'), f.name...), '\n')
		valueAt := len(b)
		if f.value != nil {
			b = f.value(b, r)
		} else {
			b = r.AppendIn(b, f.template, f.syntax)
		}
		if len(b) == valueAt {
			b = b[:start]
		}
	}
	fields := r.Fields
	if q.passesOthers {
		r.fields = r.Caller.AppendForwarded(r.fields[:0])
		fields = r.fields
	}
	for i := range fields {
		if f := &fields[i]; q.passes(f.Name) {
			b = append(append(append(append(b, '\n'), f.Name...), '\n'), f.Value...)
		}
	}
	r.text = b
	return b, nil
}

func (q *questionForm) passes(name []byte) bool {
	if q.passed == nil {
		return !hasVariable(q.withheld, name)
	}
	return slices.ContainsFunc(q.passed, func(wanted string) bool { return httpmsg.EqualFold(name, wanted) })
}

// request shares the question's memory.
func (q question) request(method string) httpmsg.Request {
	lines := bytes.Split(q, []byte("\n"))
	r := httpmsg.Request{Method: []byte(method), Target: lines[1], Host: lines[2]}
	for field := range slices.Chunk(lines[3:], 2) {
		r.Fields.Add(field[0], field[1])
	}
	if r.Length = httpmsg.NoLength; r.MethodTakesBody() {
		r.Length = 0
	}
	return r
}
