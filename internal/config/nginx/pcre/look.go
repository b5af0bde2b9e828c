package pcre

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var errLook = errors.New("RE2 cannot look ahead or behind there")

// splitLooks turns each look-around into an expression of its own. A(?!B)C matches where
// AC does and AB does not, provided that A can end at only one place in a text.
func splitLooks(tokens []token) ([]Form, error) {
	if form, ok := noneInside(tokens); ok {
		return []Form{form}, nil
	}
	if parts := alternatives(tokens); parts != nil {
		return formsOfEach(parts)
	}
	forms := []Form{{Match: join(withoutLooks(tokens))}}
	form := &forms[0]
	var again []Form
	for i := 0; i < len(tokens); i++ {
		look := tokens[i]
		if !look.isLook() {
			continue
		}
		next := end(tokens, i)
		before, after, ok := around(tokens, i, next)
		inner := withoutCaptures(tokens[i:next])
		if !ok || slices.ContainsFunc(inner[1:], token.isLook) {
			return nil, errLook
		}
		if !slices.ContainsFunc(inner, func(t token) bool { return t.kind == bar }) {
			inner = inner[1 : len(inner)-1]
		}
		var test string
		switch isAhead := look.kind == ahead || look.kind == notAhead; {
		case isAhead && endsOnce(before):
			test = join(before, inner)
		case !isAhead && startsOnce(after):
			test = flags(tokens) + join(inner, after)
		case look.kind == notAhead && isLiteral(before) && takesAnything.MatchString(join(after)) && len(again) == 0:
			// Such as /\.(?!well-known), which also matches /.well-known/.git by its other dot.
			test = join(before, inner)
			start, excluded := strings.TrimPrefix(join(before), "(?i)"), strings.TrimPrefix(test, "(?i)")
			twice := flags(tokens) + start + ".*" + excluded + "|" + start + ".*" + start + join(after)
			again = []Form{{Match: form.Match, Also: []string{twice}}}
		default:
			return nil, errLook
		}
		if look.kind == ahead || look.kind == behind {
			form.Also = append(form.Also, test)
		} else {
			form.Unless = append(form.Unless, test)
		}
		i = next - 1
	}
	if again != nil && len(form.Also)+len(form.Unless) > 1 {
		return nil, errLook
	}
	return append(forms, again...), nil
}

// noneInside reads ^A((?!B).)*$, the usual way to say that no B follows A.
func noneInside(tokens []token) (Form, bool) {
	i := slices.IndexFunc(tokens, token.isLook)
	next := end(tokens, i)
	if i == 0 || tokens[i].kind != notAhead || !tokens[i-1].opens() || slices.ContainsFunc(tokens[i+1:], token.isLook) {
		return Form{}, false
	}
	before, _, ok := around(tokens, i-1, min(next+3, len(tokens)))
	rest := join(tokens[next:])
	if !ok || !endsOnce(before) || !restOfText.MatchString(rest) {
		return Form{}, false
	}
	return Form{Match: join(withoutLooks(tokens)), Unless: []string{join(before) + ".*" + join(withoutCaptures(tokens[i:next]))}}, true
}

var takesAnything = regexp.MustCompile(`^(?:$|\.[*+]|\(\?:\.[*+]\))`)

var restOfText = regexp.MustCompile(`^\.\)[*+]\)*\$$`)

// around returns what every match has before and after tokens[from:to]. It reports false
// if a match may avoid those tokens, or repeat them.
func around(tokens []token, from, to int) (before, after []token, ok bool) {
	outside := slices.Concat(withoutLooks(tokens[:from]), []token{{}}, withoutLooks(tokens[to:]))
	outside = withoutCaptures(outside)
	side := &before
	for i := 0; i < len(outside); i++ {
		switch t := outside[i]; {
		case t == token{}:
			side = &after
		case t.kind == bar:
			return nil, nil, false
		case t.kind == quantifier && (i == 0 || outside[i-1] == token{} || outside[i-1].kind == closing && side == &after && isEnclosing(outside, i-1)):
			return nil, nil, false
		case t.kind == closing:
		case t.opens() && slices.Contains(outside[i:end(outside, i)], token{}):
			if t.text != "(?:" { // it sets flags
				return nil, nil, false
			}
		case t.opens():
			*side = append(*side, outside[i:end(outside, i)]...)
			i = end(outside, i) - 1
		default:
			*side = append(*side, t)
		}
	}
	return before, after, true
}

// isEnclosing reports whether the group that closes at i holds the empty token.
func isEnclosing(tokens []token, i int) bool {
	mark := slices.Index(tokens, token{})
	for open := range mark {
		if tokens[open].opens() && end(tokens, open) == i+1 {
			return true
		}
	}
	return false
}

func flags(tokens []token) string {
	if len(tokens) > 0 && tokens[0].text == "(?i)" {
		return "(?i)"
	}
	return ""
}

func endsOnce(tokens []token) bool {
	text := join(tokens)
	return strings.HasPrefix(strings.ReplaceAll(strings.TrimPrefix(text, "(?i)"), "(?:)", ""), "^") && !Possible([]string{text + "$", text + ".+$"}, nil)
}

func startsOnce(tokens []token) bool {
	text := join(tokens)
	return strings.HasSuffix(text, "$") && !Possible([]string{"^" + text, "^.+" + text}, nil)
}

// isLiteral also takes a text that must start a segment.
func isLiteral(tokens []token) bool {
	re, err := regexp.Compile(strings.TrimPrefix(strings.TrimPrefix(join(tokens), "(?i)"), "(?:^|/)"))
	if err != nil {
		return false
	}
	text, whole := re.LiteralPrefix()
	return whole && text != ""
}
