package pcre

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode"

	"example.com/plateau/internal/regex"
)

// maxStates bounds the search. Real configs stay far below it.
const maxStates = 2000

// Possible reports whether some text matches every RE2 expression in all and none in none.
// When that is too hard to tell, it says true.
//
// It runs the expressions side by side as one deterministic automaton, and visits its states.
func Possible(all, none []string) bool {
	var machines []*syntax.Prog
	for _, expr := range slices.Concat(all, none) {
		re, err := syntax.Parse(expr, syntax.Perl|syntax.DotNL)
		if err != nil {
			return true
		}
		prog, err := syntax.Compile(re.Simplify())
		if err != nil || slices.ContainsFunc(prog.Inst, needsContext) {
			return true
		}
		machines = append(machines, prog)
	}
	start := make([]threads, len(machines))
	for i, prog := range machines {
		start[i] = follow(prog, nil, syntax.EmptyBeginText)
	}
	queue, seen := [][]threads{start}, map[string]bool{}
	for n := 0; n < len(queue); n++ {
		state, context := queue[n], syntax.EmptyEndText
		if n == 0 {
			context |= syntax.EmptyBeginText
		}
		accepted, hopeless := true, false
		for i, t := range state {
			wanted := i < len(all)
			accepted = accepted && wanted == (t.matched || follow(machines[i], t.at, context).matched)
			hopeless = hopeless || !wanted && t.matched || wanted && !t.matched && len(t.at) == 0
		}
		if accepted || len(queue) > maxStates {
			return true
		}
		if hopeless {
			continue
		}
		for _, r := range distinctRunes(machines, state) {
			next := make([]threads, len(state))
			for i, t := range state {
				next[i] = t.step(machines[i], r)
			}
			if key := fmt.Sprint(next); !seen[key] {
				seen[key], queue = true, append(queue, next)
			}
		}
	}
	return false
}

func needsContext(inst syntax.Inst) bool {
	return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0
}

// threads are the state of one expression: it has matched, or waits at some instructions.
type threads struct {
	matched bool
	at      []uint32
}

// follow runs from the instructions, and from the start, until each needs more text.
func follow(prog *syntax.Prog, from []uint32, context syntax.EmptyOp) (t threads) {
	seen := map[uint32]bool{}
	for todo := append(slices.Clone(from), uint32(prog.Start)); len(todo) > 0; {
		pc := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return threads{matched: true}
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if lacks := syntax.EmptyOp(inst.Arg) &^ context; lacks == 0 {
				todo = append(todo, inst.Out)
			} else if lacks == syntax.EmptyEndText {
				t.at = append(t.at, pc)
			}
		default:
			t.at = append(t.at, pc)
		}
	}
	slices.Sort(t.at)
	return t
}

func (t threads) step(prog *syntax.Prog, r rune) threads {
	if t.matched {
		return t
	}
	var next []uint32
	for _, pc := range t.at {
		if inst := &prog.Inst[pc]; inst.Op != syntax.InstEmptyWidth && inst.MatchRune(r) {
			next = append(next, inst.Out)
		}
	}
	return follow(prog, next, 0)
}

// distinctRunes returns a rune from each range that the waiting instructions tell apart.
func distinctRunes(machines []*syntax.Prog, state []threads) []rune {
	runes := []rune{0}
	for i, t := range state {
		for _, pc := range t.at {
			bounds := machines[i].Inst[pc].Rune
			for _, r := range bounds {
				runes = append(runes, r, min(r+1, unicode.MaxRune))
				if len(bounds) == 1 {
					runes = append(runes, unicode.ToLower(r), unicode.ToUpper(r))
				}
			}
		}
	}
	slices.Sort(runes)
	return slices.Compact(runes)
}

// Prefix returns the literal text with which every match of an RE2 expression starts a text. It may be empty.
func Prefix(expr string) string {
	parsed, err := regex.Parse(expr)
	if err != nil {
		return ""
	}
	return parsed.Prefix()
}
