package compress

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/httpmsg"
)

const (
	// maxStep is the most bytes in a step: one block of deflate.
	maxStep = 1<<16 - 1
	// maxFraming is room for a header, a block's header and a trailer.
	maxFraming = 32
)

var (
	// gzipHeader has no name and no time (RFC 1952, section 2.3).
	gzipHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}
	// zstdHeader has a window, but no size and no checksum (RFC 8878, section 3.1.1.1).
	zstdHeader = []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (zstdWindowLog - 10) << 3}
)

// A stream is one gzip member or one zstd frame: some clients read only the first of
// several. It writes the header and the trailer itself, so that any encoder, or none,
// can make the next blocks. A fresh encoder refers to nothing before its own input.
// That holds for zstd's repeated offsets too, which the library uses only within a block.
type stream struct {
	pool *pool
	// encoder made the last blocks, and may since have gone to another stream.
	encoder *encoder
	started bool
	// checksum and size are for gzip's trailer.
	checksum, size uint32
}

// compress returns all that a client needs to decode p, in a buffer that the caller returns.
func (s *stream) compress(p []byte, last bool) (out []byte, held *buffer.Buffer, err error) {
	e, continues, err := s.pool.get(s)
	if err != nil {
		return nil, nil, err
	}
	var owner *stream
	s.encoder = nil
	defer func() { s.pool.put(e, owner) }()

	blocks, err := e.encode(p, last)
	if err != nil {
		return nil, nil, err
	}
	if s.pool.kind.coding == httpmsg.Zstd && !continues {
		if last && !s.started {
			s.started = true // the library's own header tells the size of a whole body
		} else if blocks, err = new(zstd.Header).DecodeAndStrip(blocks); err != nil {
			return nil, nil, err
		}
	}
	if !last {
		owner = s
	}
	held = buffer.Borrow(len(blocks) + maxFraming)
	out = append(s.appendHeader(held.Bytes[:0]), blocks...)
	return s.appendTrailer(out, p, last), held, nil
}

// store is compress with no encoder: p becomes one uncompressed block.
func (s *stream) store(p []byte, last bool) (out []byte, held *buffer.Buffer) {
	s.pool.forget(s) // it would measure distances as if p were not there
	held = buffer.Borrow(len(p) + maxFraming)
	out = s.appendHeader(held.Bytes[:0])
	var lastBit byte
	if last {
		lastBit = 1
	}
	if size := uint16(len(p)); s.pool.kind.coding == httpmsg.Gzip { // RFC 1951, section 3.2.4
		out = binary.LittleEndian.AppendUint16(append(out, lastBit), size)
		out = binary.LittleEndian.AppendUint16(out, ^size)
	} else { // RFC 8878, section 3.1.1.2
		out = binary.LittleEndian.AppendUint16(append(out, byte(size<<3)|lastBit), size>>5)
	}
	return s.appendTrailer(append(out, p...), p, last), held
}

func (s *stream) appendHeader(out []byte) []byte {
	if s.started {
		return out
	}
	if s.started = true; s.pool.kind.coding == httpmsg.Gzip {
		return append(out, gzipHeader...)
	}
	return append(out, zstdHeader...)
}

// appendTrailer counts p, and ends the stream if that was the last of it.
func (s *stream) appendTrailer(out, p []byte, last bool) []byte {
	if s.pool.kind.coding != httpmsg.Gzip {
		return out
	}
	s.checksum, s.size = crc32.Update(s.checksum, crc32.IEEETable, p), s.size+uint32(len(p))
	if last {
		out = binary.LittleEndian.AppendUint32(out, s.checksum)
		out = binary.LittleEndian.AppendUint32(out, s.size)
	}
	return out
}
