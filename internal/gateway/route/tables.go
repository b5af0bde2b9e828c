package route

import (
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/variable"
)

// addResults adds what a table gives for each way to read the text that it looks up.
func (s *search) addResults(table *variable.Table) {
	l := &s.values
	start := len(l.list)
	s.addTemplate(table.From)
	end := len(l.list)
	for i := start; i < end; i++ {
		if l.incomplete = l.incomplete || l.full(); l.incomplete {
			break
		}
		key := l.list[i]
		result, match, listed := s.resultFor(table, key.text)
		switch {
		case !listed && key.kind != wholeValue:
		case match != nil:
			l.add(absentIfEmpty(l.keep(s.attrs.AppendMatched(l.text, result, variable.Plain, match))), wholeValue)
		case len(result) == 0:
			l.add(nil, wholeValue)
		default:
			s.addTemplate(result)
		}
	}
	l.list = append(l.list[:start], l.list[end:]...)
}

// resultFor reports whether the table lists key. match is nil unless the result needs it.
func (s *search) resultFor(table *variable.Table, key []byte) (result variable.Template, match *attr.Match, listed bool) {
	exact := key
	if table.IgnoreCase {
		s.lower = appendLower(s.lower[:0], key)
		exact = s.lower
	}
	if result, listed = table.Exact[string(exact)]; listed {
		return result, nil, true
	}
	for _, p := range table.Patterns {
		if !p.Regexp.Match(key) {
			continue
		}
		if p.Value.Uses(variable.Match) {
			match = &attr.Match{Regexp: p.Regexp, Text: key}
		}
		return p.Value, match, true
	}
	return table.Default, nil, false
}
