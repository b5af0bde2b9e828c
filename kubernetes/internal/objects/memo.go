package objects

import "maps"

// A cell stands for something that was read: an object, an index entry or a computed value.
// A change makes it stale for good, and the next read makes a new one.
type cell struct {
	value any
	reads []*cell // what value was computed from
	stale bool
	pass  uint32 // the last one that used it
}

type memory struct {
	cells     map[Key]*cell
	computing *cell // nil outside Memo
	pass      uint32
	changed   bool
}

// Changed reports whether anything that the last pass read has changed since.
func (m *memory) Changed() bool { return m.changed || m.pass == 0 }

// Pass calls compute, and then forgets the values that it did not use.
func (m *memory) Pass(compute func()) {
	m.pass, m.changed = m.pass+1, false
	compute()
	maps.DeleteFunc(m.cells, func(_ Key, c *cell) bool {
		c.stale = c.stale || c.pass != m.pass
		return c.stale
	})
}

// Memo returns what compute does. It is called again only once something that it read from
// the store has changed, so it must depend on nothing else but key. Nobody may change the value.
func Memo[T any](s *Store, key Key, compute func() T) T {
	c := s.cells[key]
	if c == nil || !s.fresh(c) {
		outer := s.computing
		c = &cell{pass: s.pass}
		s.computing = c
		c.value = compute()
		s.computing, s.cells[key] = outer, c
	}
	s.dependOn(c)
	return c.value.(T)
}

func (m *memory) fresh(c *cell) bool {
	if c.pass != m.pass {
		for _, read := range c.reads {
			c.stale = c.stale || !m.fresh(read)
		}
		c.pass = m.pass
	}
	return !c.stale
}

func (m *memory) read(key Key) {
	c := m.cells[key]
	if c == nil {
		c = new(cell)
		m.cells[key] = c
	}
	c.pass = m.pass
	m.dependOn(c)
}

func (m *memory) dependOn(c *cell) {
	if m.computing != nil {
		m.computing.reads = append(m.computing.reads, c)
	}
}

func (m *memory) invalidate(key Key) {
	if c := m.cells[key]; c != nil {
		c.stale, m.changed = true, true
		delete(m.cells, key)
	}
}
