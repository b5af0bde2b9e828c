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

var backtrackers = sync.Pool{New: func() any { return new(backtracker) }}

// AppendGroups appends where each group of the first match starts and ends, or -1 twice
// for a group that took no part. It reports whether there is a match.
func (e *Expr) AppendGroups(dst []int, text []byte) ([]int, bool) {
	bits := e.Size() * (len(text) + 1)
	if bits > maxVisited {
		found := e.standard().FindSubmatchIndex(bytes.Clone(text))
		if found == nil {
			return dst, false
		}
		return append(dst, found[2:]...), true
	}
	b := backtrackers.Get().(*backtracker)
	defer backtrackers.Put(b)
	b.visited = slices.Grow(b.visited[:0], bits/64+1)[:bits/64+1]
	clear(b.visited)

	first := len(dst)
	for range 2 * e.groups {
		dst = append(dst, -1)
	}
	for pos := 0; !b.run(e.prog, text, pos, dst[first:]); {
		if pos == len(text) || e.anchored() {
			return dst[:first], false
		}
		_, size := utf8.DecodeRune(text[pos:])
		pos += size
	}
	return dst, true
}

// run reports whether prog matches from start, and if so leaves its groups in bounds.
func (b *backtracker) run(prog *syntax.Prog, text []byte, start int, bounds []int) bool {
	b.jobs = append(b.jobs[:0], job{pc: uint32(prog.Start), pos: start})
	for len(b.jobs) > 0 {
		j := b.jobs[len(b.jobs)-1]
		if b.jobs = b.jobs[:len(b.jobs)-1]; j.undo {
			bounds[prog.Inst[j.pc].Arg-2] = j.pos
			continue
		}
		for pc, pos, alive := j.pc, j.pos, true; alive && mark(b.visited, pos*len(prog.Inst)+int(pc)); pc = prog.Inst[pc].Out {
			switch inst := &prog.Inst[pc]; inst.Op {
			case syntax.InstMatch:
				return true
			case syntax.InstFail:
				alive = false
			case syntax.InstNop:
			case syntax.InstAlt, syntax.InstAltMatch:
				b.jobs = append(b.jobs, job{pc: inst.Arg, pos: pos})
			case syntax.InstCapture:
				b.jobs = append(b.jobs, job{pc, bounds[inst.Arg-2], true})
				bounds[inst.Arg-2] = pos
			case syntax.InstEmptyWidth:
				alive = inst.MatchEmptyWidth(byteAt(text, pos-1), byteAt(text, pos))
			default:
				r, size := utf8.DecodeRune(text[pos:])
				alive = size > 0 && (inst.Op == syntax.InstRune1 && r == inst.Rune[0] || inst.MatchRune(r))
				pos += size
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
