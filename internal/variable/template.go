package variable

import (
	"iter"
	"slices"
	"strings"
)

// A Template is text with variables. An empty one has no parts.
type Template []Part

// Parse reads a template. Other text in braces stays as it is: JSON, and the ${a.b} and
// {{a.b}} of other languages. A backslash before a variable makes it text, and two stand
// for one there. An error reads on from the text.
func Parse(text string) (Template, error) {
	var t Template
	literalFrom := 0
	for open, end := range attempts(text) {
		before, name := text[literalFrom:open], text[open+1:end-1]
		backslashes := trailingBackslashes(before)
		t, literalFrom = t.withLiteral(before[:len(before)-(backslashes+1)/2]), end
		if backslashes%2 == 1 {
			t = t.withLiteral("{" + name + "}")
			continue
		}
		part, err := ParseName(name)
		if err != nil {
			return nil, err
		}
		t = append(t, part)
	}
	return t.withLiteral(text[literalFrom:]), nil
}

// attempts yields where each variable, or attempt at one, starts and ends with its braces.
func attempts(text string) iter.Seq2[int, int] {
	return func(yield func(open, end int) bool) {
		for open, i := -1, 0; i < len(text); i++ {
			if text[i] == '{' {
				open = i
			}
			if text[i] != '}' || open < 0 {
				continue
			}
			before, name, after := text[:open], text[open+1:i], text[i+1:]
			foreign := strings.HasSuffix(before, "$") || strings.HasSuffix(before, "{") && strings.HasPrefix(after, "}")
			if !foreign && isMeant(name) && !yield(open, i+1) {
				return
			}
			open = -1
		}
	}
}

func trailingBackslashes(text string) int { return len(text) - len(strings.TrimRight(text, `\`)) }

// Escape returns what CheckNginx and then Parse read as text, with no variable.
func Escape(text string) string {
	var escaped strings.Builder
	from := 0
	for open := range attempts(text) {
		escaped.WriteString(text[from:open])
		escaped.WriteString(strings.Repeat(`\`, trailingBackslashes(text[from:open])+1))
		from = open
	}
	return escapeNginx(escaped.String() + text[from:])
}

// Text returns a template with no variables, whatever braces text has.
func Text(text string) Template { return Template(nil).withLiteral(text) }

func (t Template) withLiteral(text string) Template {
	if text == "" {
		return t
	}
	if last := len(t) - 1; last >= 0 && t[last].Kind == Literal {
		t[last].Text += text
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

// After returns the literal text that follows part i, if there is any.
func (t Template) After(i int) string {
	if i+1 < len(t) && t[i+1].Kind == Literal {
		return t[i+1].Text
	}
	return ""
}

// String returns the template's text, with its variables in braces.
func (t Template) String() string {
	var text strings.Builder
	for _, part := range t {
		text.WriteString(part.String())
	}
	return text.String()
}
