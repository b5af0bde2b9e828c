package attr

import (
	"bytes"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A URL describes what AppendURL made.
type URL struct {
	// Refused says that a value cannot stand where the template puts it.
	Refused bool
	// Own counts the bytes at the start that the client had no say in.
	Own int
	// FilledPath says that the client had a say in the path, and MayClimb that a ".." in
	// what it sent could undo part of the template. Package route looks for those.
	FilledPath, MayClimb bool
}

// AppendURL appends a template of the syntax Target or Location. A value stays within the
// label, segment or parameter that it is put in, unless it is a path in a path or a query
// in a query. Those pass as they are.
func (r *Request) AppendURL(dst []byte, t variable.Template, syntax variable.Syntax) ([]byte, URL) {
	return r.appendURL(dst, t, syntax, nil)
}

func (r *Request) appendURL(dst []byte, t variable.Template, syntax variable.Syntax, m *Match) ([]byte, URL) {
	start := len(dst)
	c := cursor{syntax: syntax, url: urlCursor{pathAt: start, clientAt: -1, forClient: syntax == variable.Location}}
	dst = r.fill(dst, t, &c, m, "")
	u := c.url
	if u.Own = u.clientAt - start; u.clientAt < 0 {
		u.Own = len(dst) - start
	}
	switch text := dst[start:]; {
	case u.hasHost:
		u.Refused = u.Refused || !u.forClient
	case len(text) == 0 || text[0] != '/':
		dst = slices.Insert(dst, start, '/')
	case u.forClient:
		dst = append(dst[:start+1], TrimSlashes(text)...)
	}
	return dst, u.URL
}

// TrimSlashes makes text safe to follow the slash that starts a Location. A second slash
// would start the name of another host. Browsers take a backslash for one, and drop tabs.
func TrimSlashes(text []byte) []byte { return bytes.TrimLeft(text, "/\\\t") }

// The parts of a URL, in order.
const (
	atScheme = iota
	atHost
	atPath
	atQuery
	atFragment
)

type urlCursor struct {
	URL
	part             int
	pathAt, clientAt int
	hasHost          bool
	// forClient says that a browser reads the URL, to which a backslash is a slash.
	forClient bool
}

// pass moves past trusted text that starts at an offset.
func (u *urlCursor) pass(offset int, text string) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case u.part == atScheme && strings.HasPrefix(text[i:], "://"):
			u.part, u.hasHost = atHost, true
			i += len("//")
		case c == '/' && u.part < atPath:
			u.part, u.pathAt = atPath, offset+i
		case c == '?':
			u.part = max(u.part, atQuery)
		case c == '#':
			u.part = atFragment
		}
	}
}

const unsafeInURL = "\"#<>[\\]^`{|}"

var (
	inLabel     = visibleBut(unsafeInURL + "!$%&'()*+,/:;=?@~")
	inAuthority = visibleBut("\"#%/<>?@\\^`{|}")
	// The sets for text encode the percent sign. Those for values that are encoded already keep it.
	textInSegment    = visibleBut(unsafeInURL + "/;?%")
	encodedInSegment = visibleBut(unsafeInURL + "/;?")
	textInParameter  = visibleBut(unsafeInURL + "&;=?+%")
	pathInParameter  = visibleBut(unsafeInURL + "&;=?+")
	pathInValue      = visibleBut(unsafeInURL + "&;?+")
	queryInParameter = visibleBut("#&;")

	pathForServer  = bytesWhere(func(c byte) bool { return c > ' ' && c != 0x7f && c != '#' && c != '?' })
	queryForServer = bytesWhere(func(c byte) bool { return c > ' ' && c != 0x7f && c != '#' })
	pathForClient  = visibleBut(`#?\`)
	queryForClient = visibleBut("#")
)

// escape escapes b[from:], which is the value of a variable.
func (u *urlCursor) escape(b []byte, from int, part variable.Part, after string) []byte {
	value, kind := b[from:], part.Kind
	if isAuthority(part) {
		kind = variable.RequestAuthority
	}
	switch {
	case kind == variable.ResponseHeader && u.part < atQuery: // the upstream's word, and not the client's
		u.pass(from, string(value))
		return b
	case kind == variable.ResponseStatus || kind == variable.ListenerPort || kind == variable.RequestPort,
		u.part == atScheme && (string(value) == "http" || string(value) == "https") && strings.HasPrefix(after, "://"):
		return b
	case u.clientAt < 0:
		u.clientAt = from
	}
	if u.part == atHost {
		switch {
		case kind == variable.RequestHost || kind == variable.RequestAuthority || kind == variable.UpstreamHost:
			if len(value) == 0 { // HTTP/1.0 may name no host, and browsers read https:///x as https://x
				return append(b, "invalid"...)
			}
			return percentEncode(b, from, inAuthority)
		case variable.IsLabel(b[from-1], after):
			u.Refused = u.Refused || len(value) == 0 || !inLabel.hasAll(value)
			return b
		}
		u.Refused = u.Refused || b[from-1] == '/' // there is no host
	}
	if len(value) == 0 {
		return b
	}
	if u.part >= atQuery {
		return u.escapeInQuery(b, from, kind)
	}
	return u.escapeInPath(b, from, kind)
}

func (u *urlCursor) escapeInPath(b []byte, from int, kind variable.Kind) []byte {
	path, query := pathForServer, queryForServer
	if u.forClient {
		path, query = pathForClient, queryForClient
	}
	if kind == variable.RequestSearch {
		u.part = atQuery
		return percentEncode(b, from, query)
	}
	startsPath := u.part < atPath
	isWhole := kind == variable.RequestPath || kind.IsTarget()
	u.FilledPath, u.MayClimb = true, u.MayClimb || !isWhole || !startsPath && from > u.pathAt+1
	switch {
	case kind.IsTarget():
		if mark := bytes.IndexByte(b[from:], '?'); mark >= 0 {
			end := len(b)
			b = percentEncode(append(b, b[from:from+mark]...), end, path)
			queryAt := len(b)
			b = percentEncode(append(b, b[from+mark:end]...), queryAt, query)
			u.part = atQuery
			return append(b[:from], b[end:]...)
		}
		b = percentEncode(b, from, path)
	case kind == variable.RequestPath || kind == variable.Path:
		b = percentEncode(b, from, path)
	case kind == variable.Query || kind == variable.RequestQuery:
		b = percentEncode(b, from, encodedInSegment)
	default:
		b = percentEncode(b, from, textInSegment)
	}
	if startsPath {
		if u.part, u.pathAt = atPath, from; b[from] != '/' {
			b = slices.Insert(b, from, '/') // or the value would go on with the host's name
		}
	}
	return b
}

func (u *urlCursor) escapeInQuery(b []byte, from int, kind variable.Kind) []byte {
	keep := textInParameter
	switch {
	case kind == variable.RequestQuery && (b[from-1] == '?' || b[from-1] == '&'):
		if keep = queryForServer; u.forClient {
			keep = queryForClient
		}
	case kind == variable.Query:
		keep = queryInParameter
	case kind == variable.RequestPath || kind == variable.Path:
		if keep = pathInParameter; b[max(bytes.LastIndexAny(b[:from], "?&="), 0)] == '=' {
			keep = pathInValue
		}
	}
	return percentEncode(b, from, keep)
}

// AppendHost appends a template that makes a Host header. It reports false if a value
// would be more than a part of the name.
func (r *Request) AppendHost(dst []byte, t variable.Template) (_ []byte, ok bool) {
	start := len(dst)
	for _, part := range t {
		from := len(dst)
		dst = r.AppendPart(dst, part)
		switch part.Kind {
		case variable.Literal, variable.Var, variable.RequestHost, variable.RequestAuthority:
		default:
			if len(t) > 1 && (len(dst) == from || !inLabel.hasAll(dst[from:])) {
				return dst, false
			}
		}
	}
	return dst, len(dst) > start && httpmsg.ValidHost(dst[start:])
}
