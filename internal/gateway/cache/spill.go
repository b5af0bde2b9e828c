package cache

// A body that is small enough for memory goes to the disk all the same once memory is
// nearly full. Otherwise a site of pages and images would leave the disk empty.

// leastSpilled keeps a body from wasting more than three quarters of its block.
const leastSpilled = blockSize / 4

// spillTo returns the disk that a whole body of that size should move to, or nil.
func (s *Store) spillTo(size int64) *disk {
	limits := s.limits.Load()
	d := limits.disk
	switch {
	case d == nil || size <= leastSpilled || s.memory.Load() < limits.memory/4*3:
		return nil
	case d.size/blockSize < limits.memory/leastSpilled: // it might hold fewer than memory does
		return nil
	case d.failedLately():
		return nil
	}
	return d
}

// spill moves a body that has all its bytes in memory to d. If that fails, the body stays.
func (b *body) spill(d *disk) {
	moved := &body{store: b.store, disk: d, tail: b.tail}
	if !moved.flush(1) {
		d.release(append(moved.blocks, moved.spare...))
		return
	}
	b.change(func() { b.disk, b.blocks, b.tail = d, moved.blocks, nil })
}
