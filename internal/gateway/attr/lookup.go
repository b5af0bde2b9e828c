package attr

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/httpmsg"
)

// Duplicates is the rule for a name that a request has more than once. An upstream
// may read any of the values, so a decision about access must not use First.
type Duplicates uint8

// The rules. A lookup whose rule is broken returns nil and false.
const (
	First     Duplicates = iota // the first value counts
	Unique                      // the name must not be repeated
	Identical                   // every repeat must have the same value
)

// Header returns the value of a header, whose name matches in any case.
func Header(fields httpmsg.Fields, name string, rule Duplicates) (value []byte, ok bool) {
	l := lookup{rule: rule}
	for i := range fields {
		if httpmsg.EqualFold(fields[i].Name, name) && l.add(fields[i].Value) {
			break
		}
	}
	return l.value, !l.broken
}

// Cookie returns the value of a cookie, without its quotes. Under Identical, empty
// values before the first real one are ignored.
func Cookie(fields httpmsg.Fields, name string, rule Duplicates) (value []byte, ok bool) {
	return cookie(fields, name, rule, " \t\"")
}

// cookie trims the characters in cutset from each value.
func cookie(fields httpmsg.Fields, name string, rule Duplicates, cutset string) (value []byte, ok bool) {
	l := lookup{rule: rule}
	for i := range fields {
		if !httpmsg.EqualFold(fields[i].Name, "Cookie") {
			continue
		}
		for pair := range bytes.SplitSeq(fields[i].Value, []byte(";")) {
			key, text, _ := bytes.Cut(pair, []byte("="))
			if string(bytes.TrimSpace(key)) != name {
				continue
			}
			if text = bytes.Trim(text, cutset); len(text) == 0 && len(l.value) == 0 && rule == Identical {
				continue
			}
			if l.add(text) {
				return l.value, !l.broken
			}
		}
	}
	return l.value, true
}

// Query returns the value of a parameter of a query. Neither name nor value is decoded.
func Query(query []byte, name string, rule Duplicates) (value []byte, ok bool) {
	l := lookup{rule: rule}
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		if key, text, _ := bytes.Cut(pair, []byte("=")); string(key) == name && l.add(text) {
			break
		}
	}
	return l.value, !l.broken
}

// AppendWithoutParameters appends a target without the named parameters, and the rest byte for byte.
func AppendWithoutParameters(dst, target []byte, names []string) []byte {
	path, query, ok := bytes.Cut(target, []byte("?"))
	if !ok {
		return append(dst, target...)
	}
	dst, separator := append(dst, path...), byte('?')
	for pair := range bytes.SplitSeq(query, []byte("&")) {
		if name, _, _ := bytes.Cut(pair, []byte("=")); !slices.ContainsFunc(names, func(n string) bool { return n == string(name) }) {
			dst, separator = append(append(dst, separator), pair...), '&'
		}
	}
	return dst
}

// A lookup applies a rule to the values of one name.
type lookup struct {
	rule          Duplicates
	value         []byte
	found, broken bool
}

// add takes the next value, and reports whether the result is final.
func (l *lookup) add(value []byte) (final bool) {
	if l.found && (l.rule == Unique || !bytes.Equal(l.value, value)) {
		l.value, l.broken = nil, true
		return true
	}
	l.value, l.found = value, true
	return l.rule == First
}
