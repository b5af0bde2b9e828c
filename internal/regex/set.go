package regex

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"
)

// A Set finds which of its expressions match a text, at the cost of one table look-up for
// each byte. It is a deterministic automaton whose states are built when a text first
// needs them. Any number of goroutines may use it, and only building takes a lock.
type Set struct {
	exprs []*Expr
	// start is nil until the first use, after which the automaton's alphabet is fixed.
	start atomic.Pointer[state]

	mu sync.Mutex
	*automaton
}

// maxNewStates is how many states one text may build. Some expressions have
// exponentially many, and a client can aim for them.
const maxNewStates = 512

// NewSet does no work until the set is used.
func NewSet(exprs ...*Expr) *Set { return &Set{exprs: exprs} }

// AppendMatches appends the index of each expression that matches text, in no fixed order.
func (s *Set) AppendMatches(dst []int, text []byte) []int {
	at, first, built := s.first(), len(dst), 0
	for i := 0; !at.final; {
		var class int
		switch at, i = s.skipQuiet(at, text, i); {
		case i == len(text):
			class = s.endClass()
		case text[i] < utf8.RuneSelf:
			class = int(s.asciiClass[text[i]])
			i++
		default:
			r, size := utf8.DecodeRune(text[i:])
			class = s.classOf(r)
			i += size
		}
		next := at.next[class].Load()
		if next == nil {
			if built++; built > maxNewStates {
				return s.appendOneByOne(dst[:first], text)
			}
			next = s.follow(at, class)
		}
		if next.matched != nil && next != at {
			for _, index := range next.matched {
				if !slices.Contains(dst[first:], index) {
					dst = append(dst, index)
				}
			}
		}
		at = next
	}
	return dst
}

// skipQuiet goes through the ASCII characters from text[i] on that lead to known, quiet states.
// It is not inlined, so that its loop has the registers to itself.
//
//go:noinline
func (a *automaton) skipQuiet(at *state, text []byte, i int) (*state, int) {
	for n, c := range text[i:] {
		if c >= utf8.RuneSelf {
			return at, i + n
		}
		next := at.next[a.asciiClass[c]].Load()
		if next == nil || !next.quiet {
			return at, i + n
		}
		at = next
	}
	return at, len(text)
}

// MayStartWith is false only if no text that starts with prefix can match e.
func (e *Expr) MayStartWith(prefix string) bool {
	s := e.alone
	at := s.first()
	for _, r := range prefix {
		class := s.classOf(r)
		next := at.next[class].Load()
		if next == nil {
			next = s.follow(at, class)
		}
		if at = next; at.matched != nil || at.final {
			return at.matched != nil
		}
	}
	return true
}

func (s *Set) appendOneByOne(dst []int, text []byte) []int {
	own := bytes.Clone(text) // or every caller's text would escape to the heap
	for i, e := range s.exprs {
		if e.standard().Match(own) {
			dst = append(dst, i)
		}
	}
	return dst
}

func (s *Set) first() *state {
	if start := s.start.Load(); start != nil {
		return start
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.automaton == nil {
		s.automaton = newAutomaton(s.exprs)
		s.start.Store(s.restart())
	}
	return s.start.Load()
}

// follow builds a transition. When the states fill their budget they are all dropped, so
// that those of usual texts come back. A match under way keeps the ones that it holds.
func (s *Set) follow(from *state, class int) *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used > s.budget {
		s.start.Store(s.restart())
	}
	next := s.step(from, class)
	from.next[class].Store(next)
	return next
}
