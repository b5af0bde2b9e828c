package regex

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

// A state is where the expressions stand after some text.
type state struct {
	// next has a place for each class of runes, and a last one for the end of the text.
	next []atomic.Pointer[state]
	// matched are the expressions with a match that ended before the last rune. That is
	// one rune late, because $ and \b depend on what follows.
	matched []int
	// final says that no more matches can come.
	final bool
	// quiet says that it is not final, and has matched nothing.
	quiet bool

	// threads are the instructions that follow the last rune.
	threads []uint32
	// last stands for the last rune, as far as ^ and \b can tell. It is -1 at the start.
	last rune
}

// An automaton builds the states of a Set.
type automaton struct {
	// insts are all the programs, end to end. A match has its expression's index in Arg.
	insts []syntax.Inst
	// anchored and floating are the first instructions of the programs that can match
	// only at the start of a text, and of the others.
	anchored, floating []uint32

	// Runes that no instruction tells apart form a class. classStarts has the first of each.
	classStarts []rune
	asciiClass  [utf8.RuneSelf]uint8

	states       map[string]*state
	used, budget int // in bytes
}

// The memory for a set's states grows with its expressions, up to a limit.
const (
	leastBudget   = 128 << 10
	budgetPerInst = 4 << 10
	mostBudget    = 8 << 20
	stateOverhead = 160
)

func newAutomaton(exprs []*Expr) *automaton {
	a := &automaton{classStarts: []rune{0, '\n', '\n' + 1, '0', '9' + 1, 'A', 'Z' + 1, '_', '_' + 1, 'a', 'z' + 1}}
	for index, e := range exprs {
		offset := uint32(len(a.insts))
		if start := offset + uint32(e.prog.Start); e.anchored() {
			a.anchored = append(a.anchored, start)
		} else {
			a.floating = append(a.floating, start)
		}
		for _, inst := range e.prog.Inst {
			inst.Out += offset
			switch inst.Op {
			case syntax.InstAlt, syntax.InstAltMatch:
				inst.Arg += offset
			case syntax.InstMatch:
				inst.Arg = uint32(index)
			default:
				a.addClasses(&inst)
			}
			a.insts = append(a.insts, inst)
		}
		slices.Sort(a.classStarts)
		a.classStarts = slices.Compact(a.classStarts)
	}
	for c := range a.asciiClass {
		a.asciiClass[c] = uint8(a.classOf(rune(c)))
	}
	a.budget = min(leastBudget+budgetPerInst*len(a.insts), mostBudget)
	return a
}

func (a *automaton) addClasses(inst *syntax.Inst) {
	if len(inst.Rune) != 1 {
		for pair := range slices.Chunk(inst.Rune, 2) {
			a.classStarts = append(a.classStarts, pair[0], pair[1]+1)
		}
		return
	}
	r := inst.Rune[0]
	a.classStarts = append(a.classStarts, r, r+1)
	for other := unicode.SimpleFold(r); other != r && syntax.Flags(inst.Arg)&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
		a.classStarts = append(a.classStarts, other, other+1)
	}
}

func (a *automaton) classOf(r rune) int {
	i, found := slices.BinarySearch(a.classStarts, r)
	if !found {
		i--
	}
	return i
}

func (a *automaton) endClass() int { return len(a.classStarts) }

// restart forgets all states, and returns a new first one.
func (a *automaton) restart() *state {
	a.states, a.used = map[string]*state{}, 0
	return a.intern(&state{threads: a.anchored, last: -1})
}

// step returns the state that a rune of a class leads to.
func (a *automaton) step(from *state, class int) *state {
	r, to := rune(-1), &state{last: ' '}
	if class != a.endClass() {
		r = a.classStarts[class]
	}
	if r == '\n' {
		to.last = r
	} else if syntax.IsWordChar(r) {
		to.last = 'a'
	}
	context := syntax.EmptyOpContext(from.last, r)
	seen := make([]uint64, len(a.insts)/64+1)
	for pending := slices.Concat(from.threads, a.floating); len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !mark(seen, int(pc)) {
			continue
		}
		switch inst := &a.insts[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			to.matched = append(to.matched, int(inst.Arg))
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if r >= 0 && inst.MatchRune(r) {
				to.threads = append(to.threads, inst.Out)
			}
		}
	}
	slices.Sort(to.matched)
	slices.Sort(to.threads)
	to.threads = slices.Compact(to.threads)
	to.final = r < 0 || len(to.threads)+len(a.floating) == 0
	return a.intern(to)
}

// mark sets a bit, and reports whether it was clear.
func mark(bits []uint64, i int) bool {
	word, bit := &bits[i/64], uint64(1)<<(i%64)
	was := *word
	*word |= bit
	return was&bit == 0
}

// intern returns the known state that equals s, which is s itself if there was none.
func (a *automaton) intern(s *state) *state {
	key := []byte{byte(s.last)}
	if s.final {
		key[0] = 0
	}
	key = binary.AppendUvarint(key, uint64(len(s.matched)))
	for _, index := range s.matched {
		key = binary.AppendUvarint(key, uint64(index))
	}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	if known := a.states[string(key)]; known != nil {
		return known
	}
	if s.quiet = !s.final && s.matched == nil; !s.final {
		s.next = make([]atomic.Pointer[state], a.endClass()+1)
	}
	a.states[string(key)] = s
	a.used += stateOverhead + len(key) + 8*len(s.next) + 8*cap(s.matched) + 4*cap(s.threads)
	return s
}
