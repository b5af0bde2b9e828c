package importer

import "strings"

// A shape is a path and query, cut at what varies between requests to one
// endpoint: the ids of the path, and the values of the query.
type shape struct {
	values []shapeValue
	end    string
}

type shapeValue struct {
	// before is the fixed text since the last value.
	before, name string
	// raw is as it was sent, and text is decoded.
	raw, text string
}

func shapeOf(target string, route []string) (s shape) {
	add := func(name, raw, escaped string) {
		// A table can hold neither a variable nor bytes that are not text.
		if text, ok := unescape(escaped); ok && !hasMark(text) {
			s.values, s.end = append(s.values, shapeValue{s.end, name, raw, text}), ""
		} else {
			s.end += raw
		}
	}
	path, query, hasQuery := strings.Cut(target, "?")
	for i, segment := range strings.Split(path[1:], "/") {
		name, _, _ := strings.Cut(segment, ";")
		if s.end += "/"; route[i] == anyID {
			add("id", name, strings.ReplaceAll(name, "+", "%2B"))
			s.end += segment[len(name):]
		} else {
			s.end += segment
		}
	}
	if !hasQuery {
		return s
	}
	separator := "?"
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		if s.end, separator = s.end+separator+name, "&"; hasValue {
			s.end += "="
			add(name, value, value)
		}
	}
	return s
}

// key is the same for shapes that differ only in their values.
func (s shape) key() string {
	var key strings.Builder
	for _, v := range s.values {
		key.WriteString(v.before + " ")
	}
	return key.String() + s.end
}
