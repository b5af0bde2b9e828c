package multiplex

import (
	"slices"

	"example.com/plateau/internal/buffer"
)

// A body is the bytes that have arrived for a stream and wait to be read.
type body struct {
	pieces []piece
	size   int
	// lent has the bytes that the reader was given last.
	lent *buffer.Buffer
}

type piece struct {
	buffer *buffer.Buffer
	bytes  []byte
}

// add copies data. Small frames share a buffer, so a body takes little more memory than
// its size. bulk says that much more is likely to follow.
func (b *body) add(data []byte, bulk bool) {
	for b.size += len(data); len(data) > 0; {
		last := len(b.pieces) - 1
		if last < 0 || len(b.pieces[last].bytes) == cap(b.pieces[last].bytes) {
			size := buffer.Small
			if bulk {
				size = buffer.Bulk()
			}
			next := buffer.Borrow(size)
			b.pieces, last = append(b.pieces, piece{next, next.Bytes[:0]}), last+1
		}
		p := &b.pieces[last]
		n := min(len(data), cap(p.bytes)-len(p.bytes))
		p.bytes, data = append(p.bytes, data[:n]...), data[n:]
	}
}

// take returns the first piece, which is valid until the next call.
func (b *body) take() []byte {
	b.giveUpLent()
	if b.size == 0 {
		return nil
	}
	first := b.pieces[0]
	b.pieces, b.size, b.lent = slices.Delete(b.pieces, 0, 1), b.size-len(first.bytes), first.buffer
	return first.bytes
}

// takeAll is take for all pieces in one.
func (b *body) takeAll() []byte {
	if len(b.pieces) <= 1 {
		return b.take()
	}
	whole := buffer.Borrow(b.size)
	n := b.read(whole.Bytes)
	b.giveUpLent()
	b.lent = whole
	return whole.Bytes[:n]
}

func (b *body) read(p []byte) (n int) {
	for n < len(p) && len(b.pieces) > 0 {
		first := &b.pieces[0]
		copied := copy(p[n:], first.bytes)
		n, first.bytes = n+copied, first.bytes[copied:]
		if len(first.bytes) == 0 {
			first.buffer.Return()
			b.pieces = slices.Delete(b.pieces, 0, 1)
		}
	}
	b.size -= n
	return n
}

func (b *body) giveUpLent() {
	b.lent.Return()
	b.lent = nil
}

func (b *body) clear() {
	for b.take() != nil {
		continue
	}
}
