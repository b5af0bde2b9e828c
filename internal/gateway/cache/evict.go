package cache

import (
	"container/list"
	"sync/atomic"
)

// Eviction is S3-FIFO. A new entry joins a short trial queue, and moves to the main one
// only if it is used there. So a crawler that asks for everything once displaces nothing
// that is popular, and a hit has no list to reorder.

// maxUses is how many rounds of the main queue an entry can outlast without a hit.
const maxUses = 3

// A tier orders the entries whose bodies are in one place. Store.mu guards it.
type tier struct {
	trial, main queue
	// evicted has the keys that left the trial queue unused. One that returns skips it.
	evicted hashSet
}

type queue struct {
	entries list.List
	// size is the bytes of the entries, and heads is that without their bodies.
	size, heads int64
}

func (q *queue) push(e *Entry) {
	e.queue, e.place = q, q.entries.PushBack(e)
	head := e.headSize(e.resource.key)
	q.size, q.heads = q.size+head+e.body.size, q.heads+head
}

func (q *queue) remove(e *Entry) {
	q.entries.Remove(e.place)
	head := e.headSize(e.resource.key)
	q.size, q.heads = q.size-head-e.body.size, q.heads-head
}

func (e *Entry) noteUse() {
	if uses := e.uses.Load(); uses < maxUses {
		e.uses.Store(uses + 1)
	}
}

func (t *tier) len() int { return t.trial.entries.Len() + t.main.entries.Len() }

func (t *tier) add(e *Entry, proven bool) {
	if proven || t.evicted.has(e.resource.hash) {
		t.main.push(e)
	} else {
		t.trial.push(e)
	}
}

// victim returns the entry to evict, or nil if there is none.
func (t *tier) victim() *Entry {
	// Hits go on meanwhile, so the search needs an end of its own.
	for reprieves := maxUses * t.len(); t.len() > 0; reprieves-- {
		from := &t.main
		if t.trial.size > t.main.size/9 {
			from = &t.trial
		}
		e := from.entries.Front().Value.(*Entry)
		if e.uses.Load() == 0 || reprieves == 0 {
			if from == &t.trial {
				t.evicted.add(e.resource.hash)
			}
			return e
		}
		e.uses.Add(-1)
		from.remove(e)
		t.main.push(e)
	}
	return nil
}

// evict reports false if the tier is empty. It needs s.mu.
func (s *Store) evict(t *tier) bool {
	e := t.victim()
	if e != nil {
		s.delete(e)
		s.evictions.Add(1)
	}
	return e != nil
}

// makeRoom counts n more bytes of memory as used, if evicting can free them. It needs s.mu.
func (s *Store) makeRoom(n int64) bool {
	limit := s.limits.Load().memory
	if n > limit {
		return false
	}
	for s.memory.Load()+n > limit {
		first, second := &s.inMemory, &s.onDisk
		if s.onDisk.trial.heads+s.onDisk.main.heads > limit/2 {
			first, second = second, first // or a large disk would leave no room for small responses
		}
		if !s.evict(first) && !s.evict(second) {
			return false
		}
	}
	s.memory.Add(n)
	return true
}

func (s *Store) reserveMemory(n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.makeRoom(n)
}

// reserveBlock finds a free block of a disk, and evicts if it has to.
func (s *Store) reserveBlock(d *disk) (index int64, ok bool) {
	for {
		index, ok, err := d.allocate()
		if err != nil {
			s.noteDiskError(err)
		}
		if ok || !s.evictFrom(d) {
			return index, ok
		}
	}
}

func (s *Store) evictFrom(d *disk) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return d == s.limits.Load().disk && s.evict(&s.onDisk)
}

// A hashSet remembers recent hashes in fixed memory. A newer one may displace an older.
type hashSet struct {
	// slots are made on first use, so that a gateway without a cache has none.
	slots atomic.Pointer[[hashSlots]atomic.Uint64]
}

const hashSlots = 1 << 14

func (s *hashSet) has(hash uint64) bool {
	slots := s.slots.Load()
	return slots != nil && slots[hash%hashSlots].Load() == hash
}

func (s *hashSet) add(hash uint64) {
	if s.slots.Load() == nil {
		s.slots.CompareAndSwap(nil, new([hashSlots]atomic.Uint64))
	}
	s.slots.Load()[hash%hashSlots].Store(hash)
}

func (s *hashSet) remove(hash uint64) {
	if slots := s.slots.Load(); slots != nil {
		slots[hash%hashSlots].CompareAndSwap(hash, 0)
	}
}
