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
	// diskPause is how long no new body goes to a disk after a write has failed.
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
	file diskFile // nil until the first write
	// blocks is how many the file has grown to, and free are those that hold nothing.
	blocks      int64
	free        []int64
	pausedUntil mono.Time
	retired     bool
}

type diskFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// A block is a part of a body that is on disk.
type block struct {
	index    int64
	checksum uint32
}

func (d *disk) paused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.pausedUntil != 0 && mono.Now() < d.pausedUntil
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

func (d *disk) allocate() (index int64, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch last := len(d.free) - 1; {
	case d.retired:
		return 0, false
	case last >= 0:
		index, d.free = d.free[last], d.free[:last]
	case (d.blocks+1)*blockSize > d.size:
		return 0, false
	default:
		index = d.blocks
		d.blocks++
	}
	return index, true
}

// release frees blocks from the last to the first, so that the next body gets them in order.
func (d *disk) release(blocks ...block) {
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

func (d *disk) open() (diskFile, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		if err := os.MkdirAll(d.dir, 0o700); err != nil {
			return nil, err
		}
		file, err := files.CreateUnnamed(d.dir)
		if err != nil {
			return nil, err
		}
		d.file = file
	}
	return d.file, nil
}

func (d *disk) write(index int64, data []byte) (block, error) {
	file, err := d.open()
	if err == nil {
		_, err = file.WriteAt(data, index*blockSize)
	}
	return block{index, crc32.Checksum(data, castagnoli)}, err
}

// read fills data, which has the length that was written.
func (d *disk) read(b block, data []byte) error {
	file, err := d.open()
	if err != nil {
		return err
	}
	if n, err := file.ReadAt(data, b.index*blockSize); n < len(data) && !errors.Is(err, io.EOF) {
		return err
	} else if n < len(data) || crc32.Checksum(data, castagnoli) != b.checksum {
		return errDamaged
	}
	return nil
}
