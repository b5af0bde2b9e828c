package regex

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"
)

// maxVisited bounds a backtracker's memory, in bits.
const maxVisited = 256 << 10

// A backtracker tries a program's branches in their order of preference. It never tries a
// branch twice at one position, so its time is linear in the text.
type backtracker struct {
	visited []uint64
	jobs    []job
}

// A job is a branch to try, or with undo, the earlier position of a group's bound.
type job struct {
	pc   uint32
	pos  int
	undo bool
}

// A step is an instruction in the form that is quickest to follow.
type step struct {
	ascii    [2]uint64 // a bit for each ASCII character that it takes
	out, arg uint32
	op       syntax.InstOp
	// joins says that several instructions lead here. Only such a step can be reached twice at one position.
	joins bool
}

func stepsOf(prog *syntax.Prog) []step {
	steps, reached := make([]step, len(prog.Inst)), make([]bool, len(prog.Inst))
	leadTo := func(pc uint32) { steps[pc].joins, reached[pc] = reached[pc], true }
	leadTo(uint32(prog.Start))
	for pc, inst := range prog.Inst {
		s := &steps[pc]
		s.op, s.out, s.arg = inst.Op, inst.Out, inst.Arg
		leadTo(inst.Out)
		switch inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			leadTo(inst.Arg)
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			s.op = syntax.InstRune
			for c := range rune(utf8.RuneSelf) {
				if inst.MatchRune(c) {
					mark(s.ascii[:], int(c))
				}
			}
		}
	}
	return steps
}

var backtrackers = sync.Pool{New: func() any { return new(backtracker) }}

// backtrack is AppendGroups for any expression.
func (e *Expr) backtrack(dst []int, text []byte) []int {
	bits := e.Size() * (len(text) + 1)
	if bits > maxVisited {
		return append(dst, e.standard().FindSubmatchIndex(bytes.Clone(text))[2:]...)
	}
	b := backtrackers.Get().(*backtracker)
	defer backtrackers.Put(b)
	b.visited = slices.Grow(b.visited[:0], bits/64+1)[:bits/64+1]
	clear(b.visited)

	first := len(dst)
	for range 2 * e.groups {
		dst = append(dst, -1)
	}
	for pos := 0; !b.run(e, text, pos, dst[first:]) && pos < len(text); {
		_, size := utf8.DecodeRune(text[pos:])
		pos += size
	}
	return dst
}

// run reports whether e matches from start, and if so leaves its groups in bounds.
func (b *backtracker) run(e *Expr, text []byte, start int, bounds []int) bool {
	steps := e.steps()
	b.jobs = append(b.jobs[:0], job{pc: uint32(e.prog.Start), pos: start})
	for len(b.jobs) > 0 {
		j := b.jobs[len(b.jobs)-1]
		if b.jobs = b.jobs[:len(b.jobs)-1]; j.undo {
			bounds[steps[j.pc].arg-2] = j.pos
			continue
		}
		for pc, pos, alive := j.pc, j.pos, true; alive; pc = steps[pc].out {
			s := &steps[pc]
			if s.joins && !mark(b.visited, pos*len(steps)+int(pc)) {
				break
			}
			switch {
			case s.op == syntax.InstRune && pos < len(text) && text[pos] < utf8.RuneSelf:
				alive = s.ascii[text[pos]/64]>>(text[pos]%64)&1 != 0
				pos++
			case s.op == syntax.InstRune:
				r, size := utf8.DecodeRune(text[pos:])
				alive = size > 0 && e.prog.Inst[pc].MatchRune(r)
				pos += size
			case s.op == syntax.InstAlt, s.op == syntax.InstAltMatch:
				b.jobs = append(b.jobs, job{pc: s.arg, pos: pos})
			case s.op == syntax.InstCapture:
				b.jobs = append(b.jobs, job{pc, bounds[s.arg-2], true})
				bounds[s.arg-2] = pos
			case s.op == syntax.InstEmptyWidth:
				alive = e.prog.Inst[pc].MatchEmptyWidth(byteAt(text, pos-1), byteAt(text, pos))
			case s.op == syntax.InstMatch:
				return true
			case s.op == syntax.InstFail:
				alive = false
			}
		}
	}
	return false
}

// byteAt is as good as a rune to ^, $ and \b, which know only ASCII.
func byteAt(text []byte, i int) rune {
	if i < 0 || i >= len(text) {
		return -1
	}
	return rune(text[i])
}
