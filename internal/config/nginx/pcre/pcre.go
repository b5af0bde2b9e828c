// Package pcre turns the regular expressions of nginx into RE2, and tells whether
// some text can match several of them.
package pcre

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxLength = 64 << 10

// A Form matches a text if Match and all of Also do, and none of Unless. Match has the
// groups of the original, under the same numbers.
type Form struct {
	Match        string
	Also, Unless []string
}

// IsPlain reports whether Match is all there is to it.
func (f Form) IsPlain() bool { return len(f.Also)+len(f.Unless) == 0 }

// Translate returns forms of which any matches where expr does. With an error, they
// match at least what expr does, and perhaps more.
func Translate(expr string, ignoreCase bool) ([]Form, error) {
	if len(expr) > maxLength {
		return []Form{{Match: "^"}}, fmt.Errorf("it is longer than %d KiB", maxLength>>10)
	}
	tokens, err := scan(expr)
	if ignoreCase {
		tokens = append([]token{{text: "(?i)"}}, tokens...)
	}
	wider := Form{Match: join(withoutLooks(tokens))}
	if _, err := regexp.Compile(wider.Match); err != nil {
		return []Form{{Match: "^"}}, err
	}
	if err != nil || !slices.ContainsFunc(tokens, token.isLook) {
		return []Form{wider}, err
	}
	forms, err := splitLooks(tokens)
	if err != nil {
		return []Form{wider}, err
	}
	return forms, nil
}

// Group returns what is inside the nth capture of an RE2 expression.
func Group(expr string, n int) string {
	_, inside, _ := cutGroup(expr, n)
	return inside
}

// ReplaceGroup returns an RE2 expression with other text inside its nth capture.
func ReplaceGroup(expr string, n int, inside string) string {
	before, _, after := cutGroup(expr, n)
	if after == "" {
		return expr
	}
	return before + inside + after
}

func cutGroup(expr string, n int) (before, inside, after string) {
	tokens, _ := scan(expr) // RE2 has no back-references
	for i, t := range tokens {
		if t.kind != capture {
			continue
		} else if n--; n == 0 {
			closes := end(tokens, i) - 1
			return join(tokens[:i+1]), join(tokens[i+1 : closes]), join(tokens[closes:])
		}
	}
	return expr, "", ""
}

type kind uint8

const (
	atom kind = iota
	quantifier
	bar
	closing
	group
	capture
	ahead
	notAhead
	behind
	notBehind
)

// A token is a piece of an expression, already in the syntax of RE2.
type token struct {
	kind kind
	text string
}

func (t token) opens() bool  { return t.kind >= group }
func (t token) isLook() bool { return t.kind >= ahead }

func join(lists ...[]token) string {
	var text strings.Builder
	for _, t := range slices.Concat(lists...) {
		text.WriteString(t.text)
	}
	return text.String()
}

var (
	piece = regexp.MustCompile(`(?s)^(?:\\Q.*?(?:\\E|$)|\\[xpPgk]\{[^}]*\}|\\k<\w+>|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|` +
		`\(\?#[^)]*\)|\(\*\w+\)|\(\?P=\w+\)|\(\?[a-zA-Z-]+\)|\((?:\?(?:<?[=!]|>|P?<\w+>|'\w+'|[a-zA-Z-]*:))?|(?:[*+?]|\{\d+(?:,\d*)?\})[?+]?|.)`)
	backReference = regexp.MustCompile(`^(?:\\[1-9gk]|\(\?P=)`)

	respelled = map[string]token{
		"|": {bar, "|"}, ")": {closing, ")"}, "(": {capture, "("}, "(?>": {group, "(?:"},
		"(?=": {ahead, "(?:"}, "(?!": {notAhead, "(?:"}, "(?<=": {behind, "(?:"}, "(?<!": {notBehind, "(?:"},
		`\Z`: {atom, "$"}, `\h`: {atom, `[ \t]`}, `\e`: {atom, `\x1b`}, " ": {atom, `\x20`}, `\ `: {atom, `\x20`},
	}
)

// scan takes possessive quantifiers and atomic groups for plain ones, since configs use
// them for speed. With an error, the tokens match more than expr.
func scan(expr string) (tokens []token, err error) {
	for expr != "" {
		text := piece.FindString(expr)
		expr = expr[len(text):]
		t, known := respelled[text]
		switch {
		case known:
		case strings.HasPrefix(text, "(?#"), strings.HasPrefix(text, "(*"):
			continue
		case backReference.MatchString(text):
			t, err = token{atom, "(?:.*)"}, errors.New("RE2 has no back-references")
		case strings.HasPrefix(text, "(?'"):
			t = token{capture, "(?<" + strings.Trim(text, "(?'") + ">"}
		case text[0] == '(' && strings.HasSuffix(text, ">"):
			t = token{capture, text}
		case text[0] == '(' && strings.HasSuffix(text, ":"):
			t = token{group, text}
		case strings.Contains("*+?{", text[:1]) && text != "{":
			t = token{quantifier, text[:1] + strings.TrimSuffix(text[1:], "+")}
		default:
			t = token{atom, text}
		}
		tokens = append(tokens, t)
	}
	return tokens, err
}

// end returns the index after the group that opens at i.
func end(tokens []token, i int) int {
	for depth := 0; i < len(tokens); i++ {
		if tokens[i].opens() {
			depth++
		} else if tokens[i].kind == closing {
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
	return i
}

// withoutLooks drops the look-arounds. An empty group stands for each capture in one.
func withoutLooks(tokens []token) (rest []token) {
	for i := 0; i < len(tokens); i++ {
		if !tokens[i].isLook() {
			rest = append(rest, tokens[i])
			continue
		}
		after := end(tokens, i)
		if slices.ContainsFunc(tokens[after:], func(t token) bool { return t.kind == capture }) {
			rest = append(rest, emptyCaptures(tokens[i:after])...)
		}
		i = after - 1
	}
	return rest
}

func withoutCaptures(tokens []token) []token {
	tokens = slices.Clone(tokens)
	for i, t := range tokens {
		if t.kind == capture {
			tokens[i] = token{group, "(?:"}
		}
	}
	return tokens
}
