package config

import (
	"maps"
	"slices"
	"sync"

	"example.com/plateau/gateway/spec"
)

// A Memo keeps the upstreams, auths, limits and routes of the last Spec, so that building the
// next one checks only those that differ. The result is the same as without it, since the
// checks between routes always run. The zero value is ready, and safe for concurrent use.
type Memo struct {
	mu sync.Mutex
	// setting is all that a part may depend on, apart from itself and what it names.
	setting digest
	parts   map[digest]*memoPart
	builds  int
	digester
}

type memoPart struct {
	value any
	// uses are the listeners, upstreams, auths and limits that it names.
	uses []any
	// build is the last one that had it.
	build int
}

// tracking is what a builder notes for its Memo.
type tracking struct {
	// defined has all that can be named in this Spec, and uses what the part being built has named.
	defined map[any]bool
	uses    []any
	// volatile counts the steps that every build must repeat, such as reading a file. A part
	// that takes one is not kept.
	volatile int
}

// begin is followed by end.
func (m *Memo) begin(s *spec.Spec) {
	m.mu.Lock()
	setting := m.digest(&spec.Spec{Defaults: s.Defaults, Variables: s.Variables, Redis: s.Redis})
	if setting != m.setting {
		m.setting, m.parts = setting, map[digest]*memoPart{}
	}
	m.builds++
}

func (m *Memo) end() {
	maps.DeleteFunc(m.parts, func(_ digest, p *memoPart) bool { return p.build != m.builds })
	m.mu.Unlock()
}

// effects counts all that building a part has done or depended on, besides its value and its uses.
func (b *builder) effects() int {
	return b.mistakes() + b.warnings.added + b.keyPairs + len(b.sharedNeeds) + b.volatile
}

// memoize returns what build makes of s, which nobody may change. It skips the call if the
// last Spec had the same part, that had no effects, and all that it names is the same too.
func memoize[S, T any](b *builder, s *S, build func() T) T {
	m := b.Memo
	if m == nil {
		return build()
	}
	key := m.digest(s)
	if p := m.parts[key]; p != nil && every(p.uses, func(thing any) bool { return b.defined[thing] }) {
		p.build = m.builds
		return p.value.(T)
	}
	b.uses = b.uses[:0]
	before := b.effects()
	value := build()
	if b.effects() == before {
		m.parts[key] = &memoPart{value, slices.Clone(b.uses), m.builds}
	}
	return value
}

// define notes that parts can name a thing, and use that the one being built does.
func (b *builder) define(thing any) {
	if b.Memo != nil {
		b.defined[thing] = true
	}
}

func (b *builder) use(things ...any) {
	if b.Memo != nil {
		b.uses = append(b.uses, things...)
	}
}
