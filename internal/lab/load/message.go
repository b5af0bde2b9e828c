package load

import (
	"net/http"
	"slices"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/scenario"
	"example.com/plateau/internal/transport"
)

// A message is a request as it goes out, with memory that is used again.
type message struct {
	transport.Request
	text, cookies, body, encoded []byte
}

var cookieName = []byte("Cookie")

// begin readies session for the request or flow of a number, and returns what it
// sends first and what follows.
func (g *Generator) begin(session *scenario.Session, number int64) (first *request, rest []*scenario.Action) {
	if g.program == nil {
		first, session.Vars = &g.requests[number%int64(len(g.requests))], target.Vars{Seq: number + 1}
	} else {
		actions := session.Begin(g.program, g.users[number%int64(len(g.users))], number)
		first, rest = &g.requests[actions[0].Index], actions[1:]
	}
	session.Vars.Token = g.token(number)
	return first, rest
}

func (g *Generator) token(number int64) string {
	if g.options.Tokens == nil {
		return ""
	}
	return g.options.Tokens.At(number)
}

// compose fills m with r, as the user of session sends it.
func (m *message) compose(r *request, session *scenario.Session) {
	vars := &session.Vars
	// If text outgrows its memory, earlier pieces stay valid in the old.
	m.text = m.text[:0]
	added := func(grown []byte) []byte {
		piece := grown[len(m.text):]
		m.text = grown
		return piece
	}
	m.Method = added(append(m.text, r.Method...))
	m.Target = added(r.Path.Append(m.text, vars))
	m.Host = added(r.Host.Append(m.text, vars))
	m.Fields = m.Fields[:0]
	for _, field := range r.Header {
		name := added(append(m.text, field.Name...))
		m.Fields.Add(name, added(field.Value.Append(m.text, vars)))
	}
	if r.action != nil {
		m.addCookies(r.action, session)
	}
	m.Close, m.AcceptsTrailers = r.Close, r.Protocol == target.GRPC
	m.FirstByte, m.Idle = 0, 0

	m.setBody(r.Body.Bytes(&m.body, vars))
	if len(m.Body) == 0 && (r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch) {
		m.Length = 0 // RFC 9110, section 8.6
	}
}

func (m *message) setBody(body []byte) {
	m.Body, m.Framing, m.Length = body, httpmsg.NoBody, httpmsg.NoLength
	if len(body) > 0 {
		m.Framing, m.Length = httpmsg.Sized, int64(len(body))
	}
}

// addCookies puts the session's cookies and any that were written in one field.
func (m *message) addCookies(action *scenario.Action, session *scenario.Session) {
	i := slices.IndexFunc(m.Fields, func(f httpmsg.Field) bool { return httpmsg.EqualFold(f.Name, cookieName) })
	var written []byte
	if i >= 0 {
		written = m.Fields[i].Value
	}
	if m.cookies = session.AppendCookies(m.cookies[:0], written, action, &m.Request.Request); i >= 0 {
		m.Fields[i].Value = m.cookies
	} else if len(m.cookies) > 0 {
		m.Fields.Add(cookieName, m.cookies)
	}
}
