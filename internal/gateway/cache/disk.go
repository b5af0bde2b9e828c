package cache

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/files"
	"example.com/plateau/internal/sys/mono"
)

const (
	blockSize = buffer.Large
	// growth is how many blocks the file grows by at once.
	growth = 16
	// diskPause is how long a disk takes no new body after a failed write, and how long its
	// file keeps its size after a failure to grow.
	diskPause = 10 * time.Second
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("a block of the cache's file is damaged")
)

// A disk is one file of equal blocks. The file has no name and its index is in memory, so
// nothing outlives the process, however that ends, and processes that share a folder never meet.
type disk struct {
	dir  string
	size int64

	mu   sync.Mutex
	file diskFile // nil until it is needed
	// blocks is how many the file has grown to, and free are those that hold nothing.
	blocks                 int64
	free                   []int64
	pausedUntil, fullUntil mono.Time
	retired                bool
}

type diskFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Allocate(offset, length int64) error
}

type osFile struct{ *os.File }

func (f osFile) Allocate(offset, length int64) error { return files.Allocate(f.File, offset, length) }

// A block is a part of a body that is on disk.
type block struct {
	index    int64
	checksum uint32
}

func (d *disk) paused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := mono.Now()
	return now < d.pausedUntil || (d.blocks == 0 && now < d.fullUntil)
}

// failedLately reports whether a write has failed, or the file could not grow.
func (d *disk) failedLately() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return mono.Now() < max(d.pausedUntil, d.fullUntil)
}

func (d *disk) pause() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pausedUntil = mono.Now().After(diskPause)
}

func (d *disk) used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return (d.blocks - int64(len(d.free))) * blockSize
}

// allocate reports false if no block is free. The error is why the file could not grow:
// on a full disk, it serves on at the size that it has.
func (d *disk) allocate() (index int64, ok bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.free) == 0 && !d.retired && mono.Now() >= d.fullUntil {
		if err = d.grow(min(growth, d.size/blockSize-d.blocks)); err != nil {
			d.fullUntil = mono.Now().After(diskPause)
		}
	}
	last := len(d.free) - 1
	if last < 0 || d.retired {
		return 0, false, err
	}
	index, d.free = d.free[last], d.free[:last]
	return index, true, nil
}

// grow needs d.mu.
func (d *disk) grow(blocks int64) error {
	if blocks == 0 {
		return nil
	}
	if d.file == nil {
		if err := os.MkdirAll(d.dir, 0o700); err != nil {
			return err
		}
		file, err := files.CreateUnnamed(d.dir)
		if err != nil {
			return err
		}
		d.file = osFile{file}
	}
	if err := d.file.Allocate(d.blocks*blockSize, blocks*blockSize); err != nil {
		return err
	}
	d.blocks += blocks
	for i := range blocks {
		d.free = append(d.free, d.blocks-1-i)
	}
	return nil
}

// release frees blocks from the last to the first, so that the next body gets them in order.
func (d *disk) release(blocks []block) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range blocks {
		d.free = append(d.free, blocks[len(blocks)-1-i].index)
	}
	d.closeIfDone()
}

// retire closes the file once no body is in it.
func (d *disk) retire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.retired = true
	d.closeIfDone()
}

func (d *disk) closeIfDone() {
	if d.retired && d.file != nil && int64(len(d.free)) == d.blocks {
		_ = d.file.Close() // nothing in it is wanted
		d.file = nil
	}
}

// write and read need no lock, since the file stays open while any block is in use.
func (d *disk) write(index int64, data []byte) (block, error) {
	_, err := d.file.WriteAt(data, index*blockSize)
	return block{index, crc32.Checksum(data, castagnoli)}, err
}

// read fills data, which has the length that was written.
func (d *disk) read(b block, data []byte) error {
	if n, err := d.file.ReadAt(data, b.index*blockSize); n < len(data) && !errors.Is(err, io.EOF) {
		return err
	} else if n < len(data) || crc32.Checksum(data, castagnoli) != b.checksum {
		return errDamaged
	}
	return nil
}
