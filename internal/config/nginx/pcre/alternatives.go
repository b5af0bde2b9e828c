package pcre

import (
	"regexp"
	"slices"
)

// maxForms bounds the forms of an expression, which multiply with each choice that has a look-around.
const maxForms = 32

var setsFlags = regexp.MustCompile(`^\(\?[a-zA-Z-]+\)$`)

// alternatives takes apart the outermost choice that has a look-around: x(A|B|C)y with one in B
// becomes x(A)y, x(B)y and x(C)y. It returns nil if there is none, or if that choice is repeated.
func alternatives(tokens []token) [][]token {
	look := slices.IndexFunc(tokens, token.isLook)
	from, to := 0, len(tokens)
	if flags(tokens) != "" {
		from++
	}
	for {
		// The branch with the look-around is tokens[first:last], and the group in it that has that opens at inner.
		first, last, inner := from, to, look
		for i := from; i < last; i = end(tokens, i) {
			switch t := tokens[i]; {
			case t.kind == bar && i < look:
				first = i + 1
			case t.kind == bar:
				last = i
			case i < look && look < end(tokens, i):
				inner = i
			case setsFlags.MatchString(t.text): // which hold for the later branches too
				return nil
			}
		}
		if first > from || last < to {
			var parts [][]token
			for _, kept := range [][2]int{{from, first - 1}, {first, last}, {last + 1, to}} {
				if start, stop := kept[0], kept[1]; start <= stop {
					parts = append(parts, slices.Concat(tokens[:from], emptyCaptures(tokens[from:start]), tokens[start:stop], emptyCaptures(tokens[stop:to]), tokens[to:]))
				}
			}
			return parts
		}
		from, to = inner+1, end(tokens, inner)-1
		if inner == look || to+1 < len(tokens) && tokens[to+1].kind == quantifier {
			return nil
		}
	}
}

// emptyCaptures returns an empty group for each capture, so that the others keep their numbers and names.
func emptyCaptures(tokens []token) (empty []token) {
	for _, t := range tokens {
		if t.kind == capture {
			empty = append(empty, t, token{closing, ")"})
		}
	}
	return empty
}

func formsOfEach(parts [][]token) (all []Form, err error) {
	for _, part := range parts {
		forms := []Form{{Match: join(part)}}
		if slices.ContainsFunc(part, token.isLook) {
			forms, err = splitLooks(part)
		}
		all = append(all, forms...)
		if err != nil || len(all) > maxForms {
			return nil, errLook
		}
	}
	return all, nil
}
