package cache

import (
	"sync"
	"sync/atomic"

	"example.com/plateau/internal/httpmsg"
)

// A body is written by one goroutine while any number read it. Its first part is in
// blocks on disk and the rest in memory. Once complete, it is all in one of the two.
type body struct {
	store *Store
	// length is what the server declared, or httpmsg.NoLength.
	length int64
	// users counts the entry in the store, the writer and the readers. The last frees the body.
	users atomic.Int32
	// complete says that it is whole and will not change, so it can be read without the lock.
	complete atomic.Bool
	// reserved is its part of Store.memory.
	reserved int64
	// spare are the blocks that the writer has yet to fill.
	spare []block
	// window is the memory that each block passes through on its way to the disk. Readers copy from it.
	window []byte

	// mu guards the rest against readers. The writer takes it only to make changes.
	mu       sync.Mutex
	disk     *disk // nil while it is all in memory
	blocks   []block
	tail     []byte
	size     int64
	trailers httpmsg.Fields
	stopped  bool
	// changed is closed at the next change. It is nil if nobody waits.
	changed chan struct{}
}

// blockOverhead is the memory of a block, in a list that has room to grow.
const blockOverhead = 32

// newBody returns nil if a body of that length cannot be stored. It takes all the room for a
// declared length at once, so that those who follow the download are not left midway.
func (s *Store) newBody(length int64) *body {
	b, limits := &body{store: s, length: length}, s.limits.Load()
	b.users.Store(1)
	fits := length <= limits.maxBody
	if length > limits.maxInMemory {
		fits = fits && b.useDisk(limits) && b.takeSpare(int((length+blockSize-1)/blockSize)) && b.startBlock()
	} else if length > 0 {
		fits = b.resizeTail(length)
	}
	if !fits {
		b.release()
		return nil
	}
	return b
}

// takeSpare reports whether the body has n spare blocks now.
func (b *body) takeSpare(n int) bool {
	for len(b.spare) < n {
		index, ok := b.store.reserveBlock(b.disk)
		if !ok {
			return false
		}
		b.spare = append(b.spare, block{index: index})
	}
	return true
}

// retain reports false if the body has been freed.
func (b *body) retain() bool {
	for {
		if users := b.users.Load(); users == 0 || b.users.CompareAndSwap(users, users+1) {
			return users > 0
		}
	}
}

func (b *body) release() {
	if b.users.Add(-1) > 0 {
		return
	}
	b.store.memory.Add(-b.reserved)
	if b.tail = nil; b.disk != nil {
		b.disk.release(append(b.blocks, b.spare...))
	}
}

// knownLength returns httpmsg.NoLength while that is unknown.
func (b *body) knownLength() int64 {
	if b.complete.Load() {
		return b.size
	}
	return b.length
}

// change runs a change under the lock, and wakes the readers.
func (b *body) change(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change(); b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// write returns how much of p there was room for.
func (b *body) write(p []byte) (n int) {
	for n < len(p) && (len(b.tail) < cap(b.tail) || b.grow(int64(len(p)-n))) {
		piece := p[n:min(len(p), n+cap(b.tail)-len(b.tail))]
		tail := append(b.tail, piece...) // beyond what any reader has been given
		b.change(func() { b.tail, b.size = tail, b.size+int64(len(piece)) })
		n += len(piece)
	}
	return n
}

// grow makes room in the tail for some of the n bytes that are to come.
func (b *body) grow(n int64) bool {
	limits := b.store.limits.Load()
	switch {
	case b.size+n > limits.maxBody:
		return false
	case b.disk == nil && b.size+n <= limits.maxInMemory:
		return b.resizeTail(min(max(2*b.size, b.size+n), limits.maxInMemory))
	}
	return (b.disk != nil || b.useDisk(limits)) && b.flush(blockSize) && b.startBlock()
}

// startBlock moves the tail, which is less than a block, to the start of the window.
func (b *body) startBlock() bool {
	if !b.reserve(blockSize) {
		return false
	}
	if b.window == nil {
		b.window = make([]byte, 0, blockSize)
	}
	b.change(func() { b.tail = append(b.window, b.tail...) })
	return true
}

func (b *body) useDisk(limits *limits) bool {
	if limits.disk == nil || limits.disk.paused() {
		return false
	}
	b.change(func() { b.disk = limits.disk })
	return true
}

// reserve counts the body's memory anew, for a tail of that capacity.
func (b *body) reserve(capacity int64) bool {
	needed := capacity + int64(len(b.blocks)+len(b.spare))*blockOverhead
	if needed <= b.reserved {
		b.store.memory.Add(needed - b.reserved)
	} else if !b.store.reserveMemory(needed - b.reserved) {
		return false
	}
	b.reserved = needed
	return true
}

// resizeTail moves the tail to new memory, since readers may still be using the old.
func (b *body) resizeTail(capacity int64) bool {
	if !b.reserve(capacity) {
		return false
	}
	tail := append(make([]byte, 0, capacity), b.tail...)
	b.change(func() { b.tail = tail })
	return true
}

// flush moves the tail to disk, for as long as it has least bytes.
func (b *body) flush(least int) bool {
	for len(b.tail) >= least {
		if !b.takeSpare(1) {
			return false
		}
		n := min(len(b.tail), blockSize)
		written, err := b.disk.write(b.spare[0].index, b.tail[:n])
		if err != nil {
			b.disk.pause()
			b.store.noteDiskError(err)
			return false
		}
		b.spare = b.spare[1:]
		b.change(func() { b.blocks, b.tail = append(b.blocks, written), b.tail[n:] })
	}
	return true
}

// seal readies a body that has all its bytes for the store, and reports whether it fits there.
func (b *body) seal(trailers httpmsg.Fields) (fits bool) {
	if d := b.store.spillTo(b.size); d != nil && b.disk == nil {
		b.spill(d)
	}
	fits = b.disk == nil || b.flush(1)
	if b.window = nil; len(b.spare) == 0 {
		b.spare = nil // or its memory would stay
	}
	if b.disk != nil || len(b.tail) < cap(b.tail) {
		fits = b.resizeTail(int64(len(b.tail))) && fits
	}
	if size := int64(trailers.Size() + len(trailers)*fieldOverhead); size > 0 {
		if fits = fits && b.store.reserveMemory(size); fits {
			b.reserved += size
		}
	}
	b.change(func() { b.trailers = trailers })
	return fits
}
