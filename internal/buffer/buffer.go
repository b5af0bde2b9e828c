// Package buffer lends memory for bytes on their way through.
package buffer

import (
	"sync"
	"sync/atomic"
)

// The sizes of pooled buffers.
const (
	// Small holds nearly every head, with a short body. It is no power of two,
	// or the starts of all buffers would compete for the same lines of the cache.
	Small = 4864
	// Large is the piece in which long bodies move.
	Large = 64 << 10
	// largest holds a Large piece with a head before it.
	largest = 2 * Large
)

var (
	bufferSizes = [...]int{Small, Large, largest}
	bufferPools [len(bufferSizes)]sync.Pool
)

// savers counts those who have asked to save memory.
var savers atomic.Int32

// Save has long bodies move in Small pieces, and larger buffers go to the collector
// when they are returned, until stop is called.
func Save() (stop func()) {
	savers.Add(1)
	return func() { savers.Add(-1) }
}

// Saving reports whether anybody has asked to save memory.
func Saving() bool { return savers.Load() > 0 }

// Bulk returns the size of the pieces in which a long body should move.
func Bulk() int {
	if Saving() {
		return Small
	}
	return Large
}

// A Buffer is borrowed memory.
type Buffer struct {
	Bytes []byte
	pool  *sync.Pool
}

// Borrow returns a buffer of at least size bytes, holding anything.
func Borrow(size int) *Buffer {
	for class, classSize := range &bufferSizes {
		if size > classSize {
			continue
		}
		pool := &bufferPools[class]
		if b, ok := pool.Get().(*Buffer); ok {
			return b
		}
		return &Buffer{make([]byte, classSize), pool}
	}
	return &Buffer{Bytes: make([]byte, size)}
}

// Return gives the buffer back. A nil buffer is ignored.
func (b *Buffer) Return() {
	if b == nil || b.pool == nil {
		return
	}
	poison(b.Bytes)
	if len(b.Bytes) == Small || !Saving() {
		b.pool.Put(b)
	}
}
