package http3

import (
	"bufio"
	"errors"
	"io"

	"github.com/quic-go/quic-go/quicvarint"
)

// The types of frames (RFC 9114, section 7.2).
const (
	dataFrame        = 0x0
	headersFrame     = 0x1
	cancelPushFrame  = 0x3
	settingsFrame    = 0x4
	goAwayFrame      = 0x7
	lastHTTP2Frame   = 0x9 // each type up to here is either defined or forbidden
	maxPushIDFrame   = 0xd
	overheadPerFrame = 32
)

const (
	// maxOverhead is how far the bytes that carry nothing may be ahead of what has earned them.
	maxOverhead = 1 << 20
	// A request earns overheadPerRequest, and a body one byte for each payloadPerOverhead.
	overheadPerRequest = 1 << 10
	payloadPerOverhead = 8
)

func appendFrameHeader(b []byte, kind uint64, size int) []byte {
	return quicvarint.Append(quicvarint.Append(b, kind), uint64(size))
}

func appendFrame(b []byte, kind uint64, payload []byte) []byte {
	return append(appendFrameHeader(b, kind, len(payload)), payload...)
}

// nextFrame reads the header of the next frame that means something, and skips those
// of extensions. It returns io.EOF only between frames.
func (c *Conn) nextFrame(in *bufio.Reader) (kind uint64, size int64, err error) {
	for {
		if kind, size, err = readFrameHeader(in); err != nil {
			return 0, 0, err
		}
		if (kind <= lastHTTP2Frame || kind == maxPushIDFrame) && (kind != dataFrame || size > 0) {
			return kind, size, nil
		}
		if err := c.chargeOverhead(overheadPerFrame + size); err != nil || kind == dataFrame {
			return kind, 0, err
		}
		if _, err := in.Discard(int(size)); err != nil {
			return 0, 0, withinFrame(err)
		}
	}
}

func readFrameHeader(in *bufio.Reader) (kind uint64, size int64, err error) {
	if _, err := in.Peek(1); err != nil {
		return 0, 0, err
	}
	if kind, err = quicvarint.Read(in); err != nil {
		return 0, 0, withinFrame(err)
	}
	length, err := quicvarint.Read(in)
	return kind, int64(length), withinFrame(err)
}

// readPayload returns a frame's payload, which is valid until the next read. It takes
// memory only as the bytes arrive.
func readPayload(in *bufio.Reader, size int) ([]byte, error) {
	if size <= in.Size() {
		payload, err := in.Peek(size)
		_, _ = in.Discard(len(payload)) // they are buffered
		return payload, withinFrame(err)
	}
	payload, err := io.ReadAll(io.LimitReader(in, int64(size)))
	if err == nil && len(payload) < size {
		err = errFrameSize
	}
	return payload, err
}

// withinFrame is for an error at a place where the stream must not end.
func withinFrame(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errFrameSize
	}
	return err
}

// chargeOverhead counts bytes that cost work and belong to no message.
func (c *Conn) chargeOverhead(n int64) error {
	if c.overhead.Add(min(n, maxOverhead+1)) > maxOverhead {
		return errOverhead
	}
	return nil
}

func (c *Conn) earnOverhead(n int) {
	if c.overhead.Load() > 0 {
		c.overhead.Add(-int64(n))
	}
}
