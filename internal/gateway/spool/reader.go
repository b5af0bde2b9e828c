package spool

import (
	"io"
	"os"
)

// Reader reads a body that has been written whole, and leaves it as it is.
func (b *Body) Reader() io.Reader { return &reader{body: b} }

type reader struct {
	body          *Body
	block, offset int
}

func (r *reader) Read(p []byte) (n int, err error) {
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, os.ErrClosed
	}
	for r.block < len(b.blocks) {
		if n == len(p) {
			return n, nil
		}
		from := &b.blocks[r.block]
		copied, err := b.copyFrom(from, r.offset, p[n:])
		if err != nil {
			return n, err
		}
		n += copied
		if r.offset += copied; r.offset == from.end {
			r.block, r.offset = r.block+1, 0
		}
	}
	return n, io.EOF
}
