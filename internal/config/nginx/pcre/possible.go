package pcre

import (
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxStates bounds the search. Real configs stay far below it.
const maxStates = 2000

// Possible reports whether some text matches every RE2 expression in all and none in none.
// When that is too hard to tell, it says true.
//
// It runs the expressions side by side as one deterministic automaton, and visits its states.
func Possible(all, none []string) bool {
	var start string
	for _, expr := range all {
		if own := Prefix(expr); strings.HasPrefix(own, start) {
			start = own
		} else if !strings.HasPrefix(start, own) {
			return false
		}
	}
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
	first := make([]threads, len(machines))
	for i, prog := range machines {
		first[i] = follow(prog, nil, syntax.EmptyBeginText)
	}
	queue, seen := [][]threads{first}, map[string]bool{}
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
			if key := keyOf(next); !seen[key] {
				seen[key], queue = true, append(queue, next)
			}
		}
	}
	return false
}

func keyOf(state []threads) string {
	var key []byte
	for _, t := range state {
		key = strconv.AppendBool(key, t.matched)
		for _, pc := range t.at {
			key = strconv.AppendUint(append(key, ' '), uint64(pc), 10)
		}
	}
	return string(key)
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
		todo = todo[:len(todo)-1]
		if seen[pc] {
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

// Prefix returns text with which all that an RE2 expression matches starts. It is quick, and may leave some out.
func Prefix(expr string) string {
	rest, anchored := strings.CutPrefix(expr, "^")
	if !anchored || strings.Contains(rest, "|") && hasBranches(rest) {
		return ""
	}
	var prefix []byte
	for len(rest) > 0 {
		c, size := rest[0], 1
		if c == '\\' && len(rest) > 1 && strings.Contains(`\./-+*?()[]{}|^$`, rest[1:2]) {
			c, size = rest[1], 2
		} else if c > unicode.MaxASCII || strings.Contains(`\.+*?()[]{}|^$`, rest[:1]) {
			break
		}
		rest = rest[size:]
		if rest != "" && strings.Contains("*?{", rest[:1]) {
			break
		}
		prefix = append(prefix, c)
	}
	return string(prefix)
}

// hasBranches reports whether an expression has a "|" outside its groups.
func hasBranches(expr string) bool {
	tokens, _ := scan(expr)
	for i := 0; i < len(tokens); i = end(tokens, i) {
		if tokens[i].kind == bar {
			return true
		}
	}
	return false
}
