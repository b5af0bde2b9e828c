// Package regex matches regular expressions on the request path. The syntax and the
// results are those of package regexp, except that a dot also matches a line break.
// It tries any number of expressions in one pass over a text, and does not allocate.
package regex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// The limits on one expression.
const (
	MaxLength = 4096   // in bytes
	MaxSize   = 10_000 // in instructions: about one for each character, with repeats written out
)

// An Expr is one expression. Any number of goroutines may use it.
type Expr struct {
	text   string
	names  []string
	tree   *syntax.Regexp
	prog   *syntax.Prog
	groups int
	// pieces is nil unless the groups can be found with no search.
	pieces []piece
	// alone is the set of this expression only.
	alone *Set
	// standard takes over for texts that are too costly here.
	standard func() *regexp.Regexp
	lowered  func() *Expr
	steps    func() []step
}

// Parse reads an expression. An error reads on from the text.
func Parse(text string) (*Expr, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("is too long; the limit is %d bytes", MaxLength)
	}
	// Without DotNL, a client could put %0A in a path to get past ^/admin/.*$.
	tree, err := syntax.Parse(text, syntax.Perl|syntax.DotNL)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, advise(mistake)
	}
	e := compile(tree)
	e.text = text
	if e.Size() > MaxSize {
		return nil, fmt.Errorf("is too large: with its repeats written out it has over %d parts; use + or * in place of a count", MaxSize)
	}
	return e, nil
}

func advise(mistake *syntax.Error) error {
	for _, start := range [...]string{"(?=", "(?!", "(?<=", "(?<!"} {
		if strings.HasPrefix(mistake.Expr, start) {
			return fmt.Errorf("looks ahead or behind with %s, which RE2 syntax lacks; "+
				`put that part in a condition, like unless: {request.path: "~^/api/"}`, start)
		}
	}
	return fmt.Errorf("is not a regular expression in RE2 syntax: %s in %.40q", mistake.Code, mistake.Expr)
}

func compile(tree *syntax.Regexp) *Expr {
	e := &Expr{tree: tree, groups: tree.MaxCap(), names: tree.CapNames()[1:], pieces: piecesOf(tree)}
	e.prog, _ = syntax.Compile(tree.Simplify()) // it never fails
	e.alone = NewSet(e)
	e.standard = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(tree.String()) })
	e.steps = sync.OnceValue(func() []step { return stepsOf(e.prog) })
	e.lowered = sync.OnceValue(func() *Expr {
		if lower, changed := lowerCase(tree); changed {
			return compile(lower)
		}
		return e
	})
	return e
}

// Size is the number of instructions, which bounds the work for each byte of a text.
func (e *Expr) Size() int { return len(e.prog.Inst) }

// Names returns a name for each group, from the first. It is empty for a group with none.
func (e *Expr) Names() []string { return e.names }

// Group returns the index in Names of a group, given by its name or its number, or -1.
func (e *Expr) Group(name string) int {
	if name[0] < '0' || name[0] > '9' {
		return slices.Index(e.names, name)
	}
	if n, err := strconv.Atoi(name); err == nil && n <= e.groups {
		return n - 1
	}
	return -1
}

// String returns the text that e was parsed from.
func (e *Expr) String() string { return e.text }

// Match reports whether e matches anywhere in text.
func (e *Expr) Match(text []byte) bool {
	var room [1]int
	return len(e.alone.AppendMatches(room[:0], text)) > 0
}

func (e *Expr) anchored() bool { return e.prog.StartCond()&syntax.EmptyBeginText != 0 }

// Prefix returns literal text with which every text that e matches starts. It may be empty.
func (e *Expr) Prefix() string {
	if !e.anchored() {
		return ""
	}
	var prefix []rune
	for inst := &e.prog.Inst[e.prog.Start]; ; inst = &e.prog.Inst[inst.Out] {
		switch inst.Op {
		case syntax.InstRune1:
			prefix = append(prefix, inst.Rune[0])
		case syntax.InstNop, syntax.InstCapture, syntax.InstEmptyWidth:
		default:
			return string(prefix)
		}
	}
}

// Lowered returns e for texts that were put in lower case, which is e itself if it names
// no capital. A class with all of A to Z stays as it is, since it asks for capitals as such.
func (e *Expr) Lowered() *Expr { return e.lowered() }

func lowerCase(tree *syntax.Regexp) (lower *syntax.Regexp, changed bool) {
	lower = &syntax.Regexp{Op: tree.Op, Flags: tree.Flags, Rune: tree.Rune, Min: tree.Min, Max: tree.Max, Cap: tree.Cap, Name: tree.Name}
	switch {
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0:
		lower.Rune = []rune(strings.Map(unicode.ToLower, string(tree.Rune)))
	case tree.Op == syntax.OpCharClass:
		lower.Rune = withLowerCase(tree.Rune)
	}
	changed = !slices.Equal(lower.Rune, tree.Rune)
	for _, sub := range tree.Sub {
		sub, subChanged := lowerCase(sub)
		lower.Sub, changed = append(lower.Sub, sub), changed || subChanged
	}
	return lower, changed
}

// withLowerCase adds to a class's sorted ranges the small letters of its ASCII capitals.
func withLowerCase(class []rune) []rune {
	ranges, capitals := slices.Collect(slices.Chunk(class, 2)), 0
	for c := 'a'; c <= 'z'; c++ {
		if inClass(class, unicode.ToUpper(c)) {
			if capitals++; !inClass(class, c) {
				ranges = append(ranges, []rune{c, c})
			}
		}
	}
	if capitals == 26 {
		return class
	}
	slices.SortFunc(ranges, slices.Compare)
	return slices.Concat(ranges...)
}
