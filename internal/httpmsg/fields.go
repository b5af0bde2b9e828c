package httpmsg

import (
	"bytes"
	"iter"
)

// A Field is one header or trailer line.
type Field struct {
	Name, Value []byte
}

// Fields is a list of fields. Its methods match names in any case.
type Fields []Field

// Get returns the first value of the named field, or nil.
func (fields Fields) Get(name string) []byte {
	for i := range fields {
		if EqualFold(fields[i].Name, name) {
			return fields[i].Value
		}
	}
	return nil
}

// Remove deletes the fields of that name.
func (fields *Fields) Remove(name []byte) {
	fields.RemoveFunc(func(other []byte) bool { return EqualFold(other, name) })
}

// RemoveFunc deletes the fields whose name is unwanted.
func (fields *Fields) RemoveFunc(unwanted func(name []byte) bool) {
	all, kept := *fields, 0
	for i := range all {
		if unwanted(all[i].Name) {
			continue
		}
		if kept != i {
			all[kept] = all[i]
		}
		kept++
	}
	*fields = all[:kept]
}

// Add appends a field.
func (fields *Fields) Add(name, value []byte) {
	// A literal would be built on the stack first, and loading it from there stalls.
	*fields = append(*fields, Field{})
	last := &(*fields)[len(*fields)-1]
	last.Name, last.Value = name, value
}

// EqualFold reports whether a and b are equal but for the case of ASCII letters.
func EqualFold[B string | []byte](a []byte, b B) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if d := b[i]; c != d && lower(c) != lower(d) {
			return false
		}
	}
	return true
}

// LowerInPlace puts the ASCII letters of text in lower case.
func LowerInPlace(text []byte) {
	for i, c := range text {
		text[i] = lower(c)
	}
}

func lower(c byte) byte {
	if c-'A' <= 'Z'-'A' {
		return c | 0x20
	}
	return c
}

// Elements yields the members of a comma-separated value, trimmed, without the
// empty ones.
func Elements(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(value) > 0 {
			element := value
			if comma := bytes.IndexByte(value, ','); comma >= 0 {
				element, value = value[:comma], value[comma+1:]
			} else {
				value = nil
			}
			if element = TrimSpace(element); len(element) > 0 && !yield(element) {
				return
			}
		}
	}
}

// SameVariable reports whether two names are one to a server that reads fields
// as CGI variables, where "_" and "-" are alike, and to PHP "." too.
func SameVariable[B string | []byte](a []byte, b B) bool {
	if len(a) != len(b) {
		return false
	}
	fold := func(c byte) byte {
		if c == '_' || c == '.' {
			return '-'
		}
		return c | 0x20
	}
	for i := range a {
		if fold(a[i]) != fold(b[i]) {
			return false
		}
	}
	return true
}
