package compress

import (
	"bytes"
	"io"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"example.com/plateau/internal/httpmsg"
)

var codings = []httpmsg.Coding{httpmsg.Gzip, httpmsg.Zstd}

// zstdWindowLog sets a window of 256 KiB, which keeps encoders small. RFC 9659 allows 8 MiB.
const zstdWindowLog = 18

// An encoderKind is a coding, with a level as its library counts them.
type encoderKind struct {
	coding httpmsg.Coding
	level  int
}

// kindOf takes a level from 1 to 9.
func kindOf(coding httpmsg.Coding, level int) encoderKind {
	if coding == httpmsg.Zstd {
		level = int(zstd.SpeedFastest) + (level-1)/3
	}
	return encoderKind{coding, level}
}

// cost estimates the processor time for so many bytes. A clock would also count the
// time in which other processes had the processor.
func (k encoderKind) cost(size int) time.Duration {
	perByte := 8 * time.Nanosecond
	if k.coding == httpmsg.Gzip && k.level > 6 {
		perByte *= 4
	}
	return time.Duration(size) * perByte
}

// An encoder makes deflate or zstd blocks. It takes one to five MiB.
type encoder struct {
	writer interface {
		io.WriteCloser
		Flush() error
		Reset(io.Writer)
	}
	out bytes.Buffer
	// owner is the stream whose recent bytes it remembers, or nil. The pool's lock guards it.
	owner *stream
}

func newEncoder(kind encoderKind) (e *encoder, err error) {
	e = new(encoder)
	if kind.coding == httpmsg.Gzip {
		e.writer, err = flate.NewWriter(nil, kind.level)
	} else {
		e.writer, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevel(kind.level)),
			zstd.WithWindowSize(1<<zstdWindowLog), zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true),
			zstd.WithEncoderCRC(false)) // no one encoder sees all of a body
	}
	return e, err
}

// encode returns complete blocks for all of p, which are valid until the next call.
func (e *encoder) encode(p []byte, last bool) ([]byte, error) {
	e.out.Reset()
	_, err := e.writer.Write(p)
	switch {
	case err != nil:
	case last:
		err = e.writer.Close()
	default:
		err = e.writer.Flush()
	}
	return e.out.Bytes(), err
}
