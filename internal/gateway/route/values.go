package route

import (
	"bytes"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A value is one way to read a condition's subject.
type value struct {
	text []byte // nil if the request lacks it
	kind valueKind
}

// Only a whole value can show that a condition may fail. The other kinds are what a server
// may look at besides, and can only show that it may hold.
type valueKind uint8

const (
	wholeValue  valueKind = iota
	listItem              // of a header with commas
	pathVariant           // in lower case, and perhaps with another ending
)

// Past these bounds, a condition may hold and may fail.
const (
	maxValues     = 256
	maxValueBytes = 256 << 10
	// PHP and Express ignore the parameters after this many.
	maxParams = 1000
)

// A valueList is reusable room for the values of one subject.
type valueList struct {
	list       []value
	text       []byte
	incomplete bool
}

func (l *valueList) full() bool { return len(l.list) > maxValues || len(l.text) > maxValueBytes }

// add appends a value other than the gateway's own, if there is room.
func (l *valueList) add(text []byte, kind valueKind) {
	if l.incomplete = l.incomplete || l.full(); !l.incomplete {
		l.list = append(l.list, value{text, kind})
	}
}

// keep takes the result of appending to l.text, and returns what was appended, never nil.
func (l *valueList) keep(extended []byte) []byte {
	text := extended[len(l.text):len(extended):len(extended)]
	l.text = extended
	return present(text)
}

func present(text []byte) []byte {
	if text == nil {
		return []byte{}
	}
	return text
}

func absentIfEmpty(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return text
}

// unescape decodes the escapes in text, and with plus also takes + for a space.
func (l *valueList) unescape(text []byte, plus bool) []byte {
	if !bytes.ContainsAny(text, "%+") {
		return present(text)
	}
	return l.keep(httpmsg.AppendUnescaped(l.text, text, plus))
}

// valuesOf returns a subject as the gateway reads it, and if the search is thorough, then as
// servers may. It reports whether those are all. They last until the next call.
func (s *search) valuesOf(subject variable.Template) (values []value, complete bool) {
	s.values = valueList{list: s.values.list[:0], text: s.values.text[:0]}
	s.addTemplate(subject)
	return s.values.list, !s.values.incomplete
}

// addTemplate adds every combination of the values of a template's parts.
func (s *search) addTemplate(t variable.Template) {
	l := &s.values
	start := len(l.list)
	s.addPart(t[0])
	for _, part := range t[1:] {
		middle := len(l.list)
		s.addPart(part)
		end := len(l.list)
		for i, a := range l.list[start:middle] {
			for j, b := range l.list[middle:end] {
				if i+j > 0 && l.full() {
					l.incomplete = true
					break
				}
				text := l.keep(append(append(l.text, a.text...), b.text...))
				l.list = append(l.list, value{absentIfEmpty(text), max(a.kind, b.kind)})
			}
		}
		l.list = append(l.list[:start], l.list[end:]...)
	}
}

// addPart adds a part's values. The first is the gateway's own.
func (s *search) addPart(part variable.Part) {
	l := &s.values
	if mayUseCaptures(part) {
		s.capture()
	}
	var own []byte
	switch part.Kind {
	case variable.Query:
		own = s.param(part.Text)
	case variable.RequestPath:
		own = l.keep(append(l.text, decodePath(&s.decoded, s.path)...))
	case variable.Path:
		own = absentIfEmpty(l.keep(append(l.text, decodePath(&s.decoded, attr.Captured(s.captures, part.Text))...)))
	case variable.RequestHost:
		own = absentIfEmpty(bytes.TrimRight(l.keep(appendLower(l.text, attr.WithoutPort(s.head.Host))), "."))
	default:
		if own = l.keep(s.attrs.AppendPart(l.text, part)); len(own) == 0 && !s.hasEmpty(part) {
			own = nil
		}
	}
	if l.list = append(l.list, value{text: own}); !s.thorough {
		return
	}
	switch part.Kind {
	case variable.Header:
		if s.trusts(part.Text) {
			s.addHeaders(part.Text)
		}
	case variable.Query:
		s.addParams(part.Text)
	case variable.Cookie:
		s.addCookies(part.Text)
	case variable.RequestPath, variable.Path:
		lower := l.keep(appendLower(l.text, own))
		l.add(absentIfEmpty(lower), pathVariant)
		if part.Kind == variable.RequestPath && len(lower) > len("/") {
			l.add(l.keep(toggleSlash(append(l.text, lower...))), pathVariant)
		}
	case variable.Var:
		s.addResults(s.attrs.Tables[part.Text])
	case variable.RequestQuery, variable.RequestSearch:
		l.add(absentIfEmpty(l.unescape(own, true)), pathVariant)
	case variable.RequestTarget, variable.OriginalTarget:
		query := s.head.Target[len(s.head.Path()):]
		l.add(l.keep(httpmsg.AppendUnescaped(appendFolded(l.text, s.path), query, true)), pathVariant)
	}
}

func mayUseCaptures(part variable.Part) bool {
	return part.Kind == variable.Path || part.Kind == variable.Var
}

// capture gives s.attrs what the pattern under test captures of s.path. If only a variant
// of the path matches the pattern, the captures are unknown.
func (s *search) capture() {
	switch s.captures = s.captures[:0]; {
	case len(s.pattern.Names) == 0:
	case s.fits(s.pattern):
		s.captures = appendCaptures(s.captures, s.pattern, s.path)
	default:
		s.values.incomplete = true
	}
	s.attrs.Captures = s.captures
}

// fits reports whether s.path has all that a pattern captures.
func (s *search) fits(p *config.Pattern) bool {
	if p.Regex != nil {
		return p.Regex.Match(decodePath(&s.decoded, s.path))
	}
	return bytes.Count(s.path, []byte("/")) >= len(p.Segments)
}
