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
		result, by, listed := table.Lookup(key.text, s.attrs.Client)
		switch {
		case !listed && key.kind != wholeValue:
		case by != nil && result.Uses(variable.Match):
			match := &attr.Match{Expr: by, Text: key.text}
			l.add(absentIfEmpty(l.keep(s.attrs.AppendMatched(l.text, result, variable.Plain, match))), wholeValue)
		case len(result) == 0:
			l.add(nil, wholeValue)
		default:
			s.addTemplate(result)
		}
	}
	l.list = append(l.list[:start], l.list[end:]...)
}
