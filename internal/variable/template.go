package variable

import (
	"slices"
	"strings"
)

// A Template is text with variables. An empty one has no parts.
type Template []Part

// Parse reads a template. Other text in braces, such as JSON, stays as it is. An error
// reads on from the text.
func Parse(text string) (Template, error) {
	var t Template
	literalFrom := 0
	for open, i := -1, 0; i < len(text); i++ {
		switch {
		case text[i] == '{':
			open = i
		case text[i] != '}' || open < 0:
		case isMeant(text[open+1 : i]):
			part, err := ParseName(text[open+1 : i])
			if err != nil {
				return nil, err
			}
			t = append(t.withLiteral(text[literalFrom:open]), part)
			open, literalFrom = -1, i+1
		default:
			open = -1
		}
	}
	return t.withLiteral(text[literalFrom:]), nil
}

// Text returns a template with no variables, whatever braces text has.
func Text(text string) Template { return Template(nil).withLiteral(text) }

func (t Template) withLiteral(text string) Template {
	if text == "" {
		return t
	}
	return append(t, Part{Literal, text})
}

// Constant reports whether t has no variables.
func (t Template) Constant() bool {
	return !slices.ContainsFunc(t, func(p Part) bool { return p.Kind != Literal })
}

// Uses reports whether t has a variable of that kind.
func (t Template) Uses(kind Kind) bool {
	return slices.ContainsFunc(t, func(p Part) bool { return p.Kind == kind })
}

// String returns the template as it is written.
func (t Template) String() string {
	var text strings.Builder
	for _, part := range t {
		text.WriteString(part.String())
	}
	return text.String()
}
