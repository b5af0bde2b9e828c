package cache

import (
	"errors"
	"hash/crc32"
	"io"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/httpmsg"
)

var errChanged = errors.New("the response changed while the cache was sending it")

// A Reader reads a range of an entry's body, which may still be arriving.
type Reader struct {
	entry *Entry
	// end is httpmsg.NoLength for a body of unknown length.
	start, offset, end int64
	// checksum is of what has been read. It is not kept for a body that is whole in memory.
	checksum uint32
	block    *buffer.Buffer
	stopped  bool

	// position is where the server's copy of the body has got to, after Resume.
	position    int64
	resumedFrom int64
	replayed    uint32
}

// Poll returns the next piece, which is valid until the next call. The error is io.EOF with
// or after the last. If no piece has arrived, the channel is closed when it is worth asking
// again. If it returns nothing at all, the reader has Stopped.
func (r *Reader) Poll() (piece []byte, more <-chan struct{}, err error) {
	b := r.entry.body
	switch {
	case r.stopped:
		return nil, nil, nil
	case r.offset == r.end:
		return nil, nil, io.EOF
	case b.complete.Load() && b.disk == nil:
		piece, err = r.advance(b.tail[r.offset:], b.size)
		return piece, nil, err
	}

	b.mu.Lock()
	onDisk, size, complete := b.size-int64(len(b.tail)), b.size, b.complete.Load()
	var from block
	switch {
	case r.offset < onDisk:
		from = b.blocks[r.offset/blockSize]
	case r.offset < size && b.disk != nil:
		piece = r.buffer()
		piece = piece[:copy(piece, b.tail[r.offset-onDisk:])]
	case r.offset < size:
		piece = b.tail[r.offset-onDisk:]
	case b.stopped:
		r.stopped = true
	case !complete:
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		more = b.changed
	}
	b.mu.Unlock()

	if r.offset < onDisk {
		piece = r.readBlock(from, onDisk)
	}
	if more != nil || r.stopped {
		return nil, more, nil
	}
	if !complete {
		size = httpmsg.NoLength
	}
	piece, err = r.advance(piece, size)
	r.checksum = crc32.Update(r.checksum, castagnoli, piece)
	return piece, nil, err
}

// advance cuts a piece to the range. size is the whole body's, if that is complete.
func (r *Reader) advance(piece []byte, size int64) ([]byte, error) {
	if r.end != httpmsg.NoLength {
		piece = piece[:min(int64(len(piece)), r.end-r.offset)]
	}
	if r.offset += int64(len(piece)); r.offset == r.end || r.offset == size {
		return piece, io.EOF
	}
	return piece, nil
}

// Stopped reports that the rest of the body is not in the store: its download failed, there
// was no room for it, or the disk lost it.
func (r *Reader) Stopped() bool { return r.stopped }

// ReadAll reports, after io.EOF, whether the range reached the end of the body.
func (r *Reader) ReadAll() bool { return r.end == httpmsg.NoLength || r.end == r.entry.body.length }

func (r *Reader) buffer() []byte {
	if r.block == nil {
		r.block = buffer.Borrow(blockSize)
	}
	return r.block.Bytes
}

func (r *Reader) readBlock(from block, onDisk int64) []byte {
	b, within := r.entry.body, r.offset%blockSize
	data := r.buffer()[:min(blockSize, onDisk-(r.offset-within))]
	if err := b.disk.read(from, data); err != nil {
		b.store.noteDiskError(err)
		b.store.discard(r.entry)
		r.stopped = true
		return nil
	}
	return data[within:]
}

// Trailers follows io.EOF from Poll. They must not be changed.
func (r *Reader) Trailers() httpmsg.Fields {
	if b := r.entry.body; b.complete.Load() && r.start == 0 && (r.end == httpmsg.NoLength || (r.end > 0 && r.end == b.size)) {
		return b.trailers
	}
	return nil
}

// Resume follows Stopped, and takes the head of a new response to the same request.
// That body must then pass through Take. It is an error if it cannot be the same.
func (r *Reader) Resume(head *httpmsg.Response) error {
	e := r.entry
	same := head.Status == e.status
	for _, name := range [...]string{"ETag", "Last-Modified", "Content-Type", "Content-Encoding"} {
		same = same && string(head.Fields.Get(name)) == string(e.fields.Get(name))
	}
	if length := e.body.knownLength(); !same || (length != httpmsg.NoLength && head.Length != httpmsg.NoLength && head.Length != length) {
		return errChanged
	}
	if r.offset > r.start {
		r.resumedFrom = r.offset
	}
	return nil
}

// Continue is Resume for the download that the entry came from, which goes on where the
// store stopped taking it. It reports false if the store lost some of what it took.
func (r *Reader) Continue() bool {
	if size := r.entry.body.size; r.offset >= size {
		r.position = size
		return true
	}
	return false
}

// Take is given each piece of the server's body with its error, and returns what comes
// next for the client. It fails unless what has been sent already is part of that body too.
func (r *Reader) Take(piece []byte, err error) ([]byte, error) {
	skip := func(until int64) (skipped []byte) {
		n := min(max(until-r.position, 0), int64(len(piece)))
		skipped, piece, r.position = piece[:n], piece[n:], r.position+n
		return skipped
	}
	skip(r.start)
	r.replayed = crc32.Update(r.replayed, castagnoli, skip(r.resumedFrom))
	if r.resumedFrom > 0 && r.position >= r.resumedFrom && r.replayed != r.checksum {
		return nil, errChanged
	}
	r.position += int64(len(piece))
	piece, done := r.advance(piece, httpmsg.NoLength)
	switch {
	case done != nil:
		return piece, done
	case err == io.EOF && (r.position < r.offset || r.end != httpmsg.NoLength): //nolint:errorlint // a wrapped EOF is a truncated body
		return nil, errChanged
	}
	return piece, err
}

func (r *Reader) close() {
	r.block.Return()
	*r = Reader{}
}
