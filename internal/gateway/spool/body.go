package spool

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/files"
	"example.com/plateau/internal/socket"
)

// blockSize is the unit in which a body takes memory and disk.
const blockSize = buffer.Large

var (
	// ErrFull says that the store has no more room for this client.
	ErrFull = errors.New("the buffers have no more room for this client")
	// ErrLost is wrapped by the error of a read from a body's file.
	ErrLost = errors.New("cannot read a buffered body back")
)

// A Body is a queue of bytes. Either Read takes them out, or any number of Readers go
// over them. Its methods may be called concurrently.
type Body struct {
	store  *Store
	client netip.Prefix

	mu     sync.Mutex
	blocks []block
	size   int64
	memory int64 // taken from the store
	closed bool
	// wasFull says that the body has been counted as short of room.
	wasFull bool

	file     *os.File
	fileSize int64   // taken from the store
	free     []int64 // offsets of the blocks in the file that have been read
	diskErr  error
}

// A block is a stretch of a body, in memory or in the file.
type block struct {
	memory     *buffer.Buffer
	offset     int64 // in the file, if memory is nil
	start, end int   // of the bytes that it holds
}

// New returns an empty body that counts against a client. It must be closed.
func (s *Store) New(client netip.Prefix) *Body { return &Body{store: s, client: client} }

// Len returns how many bytes the body holds.
func (b *Body) Len() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// DiskError returns why the body has stopped using its file, or nil.
func (b *Body) DiskError() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.diskErr
}

// Write adds as much of p as there is room for. If that is not all, the error is ErrFull.
func (b *Body) Write(p []byte) (written int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for written < len(p) {
		n := b.fillLast(p[written:])
		if n == 0 && !b.grow(len(p)-written) {
			if !b.wasFull {
				b.wasFull = true
				b.store.shortages.Add(1)
			}
			return written, ErrFull
		}
		written += n
		b.size += int64(n)
	}
	return written, nil
}

// fillLast returns how much of p the last block took.
func (b *Body) fillLast(p []byte) (n int) {
	if len(b.blocks) == 0 {
		return 0
	}
	last := &b.blocks[len(b.blocks)-1]
	if last.memory != nil {
		n = copy(last.memory.Bytes[last.end:], p)
	} else if b.diskErr == nil {
		var err error
		if n, err = b.file.WriteAt(p[:min(len(p), blockSize-last.end)], last.offset+int64(last.end)); err != nil {
			b.giveUpDisk(err)
		}
	}
	last.end += n
	return n
}

// grow adds a block. Without room on disk, a body may use more than its usual memory.
func (b *Body) grow(wanted int) bool {
	size := blockSize
	if len(b.blocks) == 0 && wanted <= buffer.Small {
		size = buffer.Small
	}
	small := b.memory+int64(size) <= b.store.Settings().BodyMemory && (size == buffer.Small || !buffer.Saving())
	return small && b.growInMemory(size) || b.growOnDisk() || b.growInMemory(size)
}

func (b *Body) growInMemory(size int) bool {
	if !b.store.take(&b.store.memory, b.client, size) {
		return false
	}
	b.memory += int64(size)
	b.blocks = append(b.blocks, block{memory: buffer.Borrow(size)})
	return true
}

func (b *Body) growOnDisk() bool {
	if b.diskErr != nil {
		return false
	}
	if last := len(b.free) - 1; last >= 0 {
		b.blocks, b.free = append(b.blocks, block{offset: b.free[last]}), b.free[:last]
		return true
	}
	if !b.store.take(&b.store.disk, b.client, blockSize) {
		return false
	}
	if b.file == nil {
		var err error
		if b.file, err = files.CreateUnnamed(b.store.Settings().Dir); err != nil {
			b.store.giveBack(&b.store.disk, b.client, blockSize)
			b.giveUpDisk(err)
			return false
		}
		b.store.files.Add(1)
		socket.CountFiles(1)
	}
	b.blocks = append(b.blocks, block{offset: b.fileSize})
	b.fileSize += blockSize
	return true
}

func (b *Body) giveUpDisk(err error) {
	b.diskErr = err
	b.store.diskErrors.Add(1)
}

// Read takes bytes from the front, and frees their room. An empty body returns io.EOF,
// and may be written again.
func (b *Body) Read(p []byte) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size == 0 {
		return 0, io.EOF
	}
	for n < len(p) && len(b.blocks) > 0 {
		first := &b.blocks[0]
		copied, err := b.copyFrom(first, first.start, p[n:])
		if err != nil {
			return n, err
		}
		n += copied
		b.size -= int64(copied)
		if first.start += copied; first.start == first.end {
			b.dropFirst()
		}
	}
	if b.size == 0 {
		b.clear() // a stream may go on for hours after one burst
	}
	return n, nil
}

func (b *Body) copyFrom(from *block, start int, p []byte) (int, error) {
	p = p[:min(len(p), from.end-start)]
	if from.memory != nil {
		return copy(p, from.memory.Bytes[start:]), nil
	}
	if _, err := b.file.ReadAt(p, from.offset+int64(start)); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrLost, err)
	}
	return len(p), nil
}

func (b *Body) dropFirst() {
	first := b.blocks[0]
	if b.blocks = b.blocks[1:]; first.memory == nil {
		b.free = append(b.free, first.offset)
		return
	}
	size := int64(len(first.memory.Bytes))
	first.memory.Return()
	b.memory -= size
	b.store.giveBack(&b.store.memory, b.client, size)
}

// Bytes returns the body if it is one piece of memory. It is valid until Close.
func (b *Body) Bytes() (whole []byte, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.blocks) != 1 || b.blocks[0].memory == nil {
		return nil, b.size == 0
	}
	only := b.blocks[0]
	return only.memory.Bytes[only.start:only.end], true
}

// Close frees the body. Its Readers fail from then on.
func (b *Body) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.clear()
}

func (b *Body) clear() {
	for _, each := range b.blocks {
		each.memory.Return()
	}
	if b.file != nil {
		b.file.Close()
		socket.CountFiles(-1)
	}
	b.store.giveBack(&b.store.memory, b.client, b.memory)
	b.store.giveBack(&b.store.disk, b.client, b.fileSize)
	b.blocks, b.size, b.memory, b.file, b.fileSize, b.free = nil, 0, 0, nil, 0, nil
}
