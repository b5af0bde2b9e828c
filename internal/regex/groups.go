package regex

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// AppendGroups appends where each group of the first match starts and ends, or -1 twice
// for a group that took no part. e must match text.
func (e *Expr) AppendGroups(dst []int, text []byte) []int {
	if e.pieces == nil {
		return e.backtrack(dst, text)
	}
	start := 0
	for _, p := range e.pieces {
		end := start + p.length
		switch p.ending {
		case atDelimiter:
			end = start + bytes.IndexByte(text[start:], p.delimiter)
		case beforeEnd:
			end = len(text) - p.length
		}
		if p.isGroup {
			dst = append(dst, start, end)
		}
		start = end
	}
	return dst
}

// A piece is a part of an expression whose end, in a text that matches, can be found with no
// search. Most expressions for paths, such as ^/users/([^/]+)/(\d+)\.png$, are a row of them.
type piece struct {
	ending    ending
	length    int
	delimiter byte
	isGroup   bool
}

type ending uint8

const (
	afterLength ending = iota // it has length bytes
	atDelimiter               // the delimiter follows it, and cannot be in it
	beforeEnd                 // length bytes of the text follow it
)

// piecesOf returns the pieces up to the last group, or nil if the expression needs a search.
func piecesOf(tree *syntax.Regexp) (pieces []piece) {
	if tree.Op != syntax.OpConcat || tree.Sub[0].Op != syntax.OpBeginText {
		return nil
	}
	for rest := tree.Sub[1:]; slices.ContainsFunc(rest, hasGroup); rest = rest[1:] {
		part, isGroup := rest[0], rest[0].Op == syntax.OpCapture
		if isGroup {
			part = part.Sub[0]
		}
		p, ok := pieceOf(part, rest[1:])
		if !ok || hasGroup(part) {
			return nil
		}
		p.isGroup = isGroup
		pieces = append(pieces, p)
	}
	return pieces
}

func hasGroup(tree *syntax.Regexp) bool { return tree.MaxCap() > 0 }

// pieceOf takes a part of an expression, and the parts that follow it.
func pieceOf(part *syntax.Regexp, after []*syntax.Regexp) (_ piece, ok bool) {
	if length, ok := fixedLength(part); ok {
		return piece{ending: afterLength, length: length}, true
	}
	if len(after) == 0 {
		takesAll := part.Op == syntax.OpStar && part.Flags&syntax.NonGreedy == 0 && part.Sub[0].Op == syntax.OpAnyChar
		return piece{ending: beforeEnd}, takesAll
	}
	if length, ok := fixedLength(after...); ok && after[len(after)-1].Op == syntax.OpEndText {
		return piece{ending: beforeEnd, length: length}, true
	}
	if next := after[0]; next.Op == syntax.OpLiteral && isDelimiter(next.Rune[0]) && !mayTake(part, next.Rune[0]) {
		return piece{ending: atDelimiter, delimiter: byte(next.Rune[0])}, true
	}
	return piece{}, false
}

// isDelimiter is true of the characters that are one byte, and have no other case.
func isDelimiter(r rune) bool { return r < utf8.RuneSelf && !unicode.IsLetter(r) }

// fixedLength returns the number of bytes that a row of parts takes, if that is always the same.
func fixedLength(parts ...*syntax.Regexp) (total int, ok bool) {
	for _, part := range parts {
		isASCII := len(part.Rune) > 0 && slices.Max(part.Rune) < utf8.RuneSelf
		switch {
		case part.Op == syntax.OpEndText:
		case part.Op == syntax.OpCharClass && isASCII:
			total++
		case part.Op == syntax.OpLiteral && isASCII && part.Flags&syntax.FoldCase == 0: // or a k may be the Kelvin sign
			total += len(part.Rune)
		case part.Op == syntax.OpConcat, part.Op == syntax.OpCapture:
			length, ok := fixedLength(part.Sub...)
			if !ok {
				return 0, false
			}
			total += length
		default:
			return 0, false
		}
	}
	return total, true
}

// mayTake reports whether a match of tree can have r, which has no other case.
func mayTake(tree *syntax.Regexp, r rune) bool {
	switch tree.Op {
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpLiteral:
		return slices.Contains(tree.Rune, r)
	case syntax.OpCharClass:
		return inClass(tree.Rune, r)
	}
	return slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return mayTake(sub, r) })
}

func inClass(class []rune, r rune) bool {
	return (&syntax.Inst{Op: syntax.InstRune, Rune: class}).MatchRune(r)
}
