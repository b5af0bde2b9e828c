package route

import (
	"bytes"
	"iter"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// Servers disagree on headers, parameters and cookies as they do on paths: on which of two
// counts, and on which spellings are one name. This file finds the values that they may see.

// hasEmpty reports whether the request has a header or a cookie whose value is known to be empty.
func (s *search) hasEmpty(part variable.Part) bool {
	switch part.Kind {
	case variable.Header:
		return s.head.Fields.Get(part.Text) != nil && s.trusts(part.Text)
	case variable.Cookie:
		for name := range s.cookies {
			if string(name) == part.Text {
				return true
			}
		}
	}
	return false
}

// trusts is false of a header that may be forged, which neither conditions nor servers see.
func (s *search) trusts(header string) bool {
	return s.attrs.Gateway == nil || !s.attrs.Gateway.Distrusts(header)
}

// resembles reports whether a server may take name for wanted. Some ignore case, CGI and
// PHP turn punctuation into underscores, and PHP and Rails take a[] and a[key] for a.
func resembles(name []byte, wanted string) bool {
	name = bytes.TrimLeft(name, " ")
	if len(name) < len(wanted) || len(name) > len(wanted) && name[len(wanted)] != '[' && name[len(wanted)] != 0 {
		return false
	}
	fold := func(c byte) byte {
		if c == '_' || c == '.' || c == ' ' || c == '[' {
			return '-'
		}
		return c | 0x20
	}
	for i := range len(wanted) {
		if fold(name[i]) != fold(wanted[i]) {
			return false
		}
	}
	return true
}

func (s *search) addHeaders(name string) {
	l, count := &s.values, 0
	start := len(l.text)
	for _, field := range s.head.Fields {
		if !resembles(field.Name, name) {
			continue
		}
		if count++; count > 1 {
			l.text = append(l.text, ", "...)
		}
		l.text = append(l.text, field.Value...)
		if count > 1 || !httpmsg.EqualFold(field.Name, name) {
			l.add(field.Value, wholeValue)
		}
		if bytes.IndexByte(field.Value, ',') >= 0 {
			for item := range httpmsg.Elements(field.Value) {
				l.add(item, listItem)
			}
		}
	}
	if count > 1 {
		l.add(l.text[start:len(l.text):len(l.text)], wholeValue) // joined
	}
}

// pairs yields each name and value in a text that separator divides.
func pairs(text []byte, separator byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := text; len(rest) > 0; {
			var pair []byte
			pair, rest, _ = bytes.Cut(rest, []byte{separator})
			if name, value, _ := bytes.Cut(pair, []byte("=")); !yield(name, value) {
				return
			}
		}
	}
}

func (s *search) query() []byte {
	_, query, _ := bytes.Cut(s.head.Target, []byte("?"))
	return query
}

// param returns the first value of a query's parameter. Name and value are decoded.
func (s *search) param(wanted string) []byte {
	for name, value := range pairs(s.query(), '&') {
		if s.lower = httpmsg.AppendUnescaped(s.lower[:0], name, true); string(s.lower) == wanted || string(name) == wanted {
			return s.values.unescape(value, true)
		}
	}
	return nil
}

func (s *search) addParams(wanted string) {
	l, query := &s.values, s.query()
	add := func(query []byte, separator byte) (found bool) {
		for name, value := range pairs(query, separator) {
			if s.lower = httpmsg.AppendUnescaped(s.lower[:0], name, true); resembles(s.lower, wanted) || string(name) == wanted {
				l.add(l.unescape(value, true), wholeValue)
				if found = true; bytes.IndexByte(value, ';') >= 0 {
					l.add(nil, wholeValue) // Go drops such a parameter
				}
			}
		}
		return found
	}
	add(query, '&')
	query, _, hasFragment := bytes.Cut(query, []byte("#"))
	if hasFragment && !add(query, '&') || bytes.Count(query, []byte("&")) >= maxParams {
		l.add(nil, wholeValue)
	}
	if bytes.IndexByte(query, ';') >= 0 { // which older servers take for &
		for pair := range bytes.SplitSeq(query, []byte("&")) {
			add(pair, ';')
		}
	}
}

// cookies yields each cookie's name, and its value without quotes.
func (s *search) cookies(yield func(name, value []byte) bool) {
	for _, field := range s.head.Fields {
		if !httpmsg.EqualFold(field.Name, "Cookie") {
			continue
		}
		for name, value := range pairs(field.Value, ';') {
			if !yield(bytes.TrimSpace(name), bytes.Trim(value, " \t\"")) {
				return
			}
		}
	}
}

func (s *search) addCookies(wanted string) {
	l := &s.values
	for name, value := range s.cookies {
		if s.lower = httpmsg.AppendUnescaped(s.lower[:0], name, false); resembles(s.lower, wanted) {
			l.add(present(value), wholeValue)
			l.add(l.unescape(value, false), wholeValue)
		}
	}
}
