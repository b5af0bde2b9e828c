package nginx

import (
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// A value is text as it will be for a request: literal parts, and Plateau's variables.
type value = variable.Template

// A binding gives a variable's value. It runs only if that is used, since it may add a table to the config.
type binding func() (value, error)

func bound(v value, err error) binding { return func() (value, error) { return v, err } }

func literal(text string) value        { return variable.Text(text) }
func ofKind(k variable.Kind) value     { return value{{Kind: k}} }
func is(v value, k variable.Kind) bool { return len(v) == 1 && v[0].Kind == k }

const maxValueLength = 1 << 20

func concat(values ...value) (joined value) {
	for _, part := range slices.Concat(values...) {
		if n := len(joined) - 1; n >= 0 && part.Kind == variable.Literal && joined[n].Kind == variable.Literal {
			joined[n].Text += part.Text
		} else {
			joined = append(joined, part)
		}
	}
	return joined
}

// start returns the literal text at the start of v.
func start(v value) string {
	if len(v) > 0 && v[0].Kind == variable.Literal {
		return v[0].Text
	}
	return ""
}

// dropStart returns v without the first n bytes of its literal start.
func dropStart(v value, n int) value {
	if n == 0 {
		return v
	}
	return concat(literal(v[0].Text[n:]), v[1:])
}

// cutPrefix is strings.CutPrefix for values.
func cutPrefix(v, prefix value) (rest value, ok bool) {
	for _, part := range prefix {
		switch {
		case part.Kind == variable.Literal && strings.HasPrefix(start(v), part.Text):
			v = dropStart(v, len(part.Text))
		case len(v) > 0 && v[0] == part:
			v = v[1:]
		default:
			return nil, false
		}
	}
	return v, true
}

// cut splits v at the first sep in its literal parts.
func cut(v value, sep string) (before, after value, found bool) {
	for i, part := range v {
		if head, tail, ok := strings.Cut(part.Text, sep); ok && part.Kind == variable.Literal {
			return concat(v[:i], literal(head)), concat(literal(tail), v[i+1:]), true
		}
	}
	return v, nil, false
}

func render(v value, escape func(string) string) string {
	var text strings.Builder
	for _, part := range v {
		if part.Kind == variable.Literal {
			part.Text = escape(part.Text)
		}
		text.WriteString(part.String())
	}
	return text.String()
}

// text writes v for a key that takes variables.
func text(v value) string { return render(v, variable.Escape) }

var strayPercent = regexp.MustCompile(`%([^0-9a-fA-F]|.[^0-9a-fA-F]|.?$)`)

// urlText writes v for a key that takes a path or a URL.
func urlText(v value) string {
	return render(v, func(text string) string {
		text = strayPercent.ReplaceAllString(text, "%25$1")
		return string(httpmsg.AppendEscaped(nil, []byte(text), func(c byte) bool {
			return c > ' ' && c <= '~' && !strings.ContainsRune(`\{}$`, rune(c))
		}))
	})
}

// shape returns a regular expression for the texts that v can be.
func shape(v value) string {
	expr := "^"
	for _, part := range v {
		switch part.Kind {
		case variable.Literal:
			expr += regexp.QuoteMeta(part.Text)
		case variable.RequestPath, variable.RequestTarget, variable.OriginalTarget:
			expr += "/.*"
		default:
			expr += ".*"
		}
	}
	return expr + "$"
}
