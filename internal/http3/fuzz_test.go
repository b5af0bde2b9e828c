package http3

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/quic-go/quic-go/quicvarint"

	"example.com/plateau/internal/httpmsg"
)

// readBody reads what follows a request's head. The error is nil after a whole message.
func readBody(from io.Reader, length int64) ([]byte, error) {
	s := &Stream{conn: new(Conn), in: bufio.NewReaderSize(from, readBuffer)}
	s.limits, s.missing = httpmsg.Limits{HeadSize: 4 << 10, Fields: 16}, length
	var body []byte
	for piece := make([]byte, 100); ; {
		n, err := s.read(piece)
		if body = append(body, piece[:n]...); errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return body, err
		}
	}
}

// splitFrames is the plainest reading of RFC 9114, section 7.1. It returns the payloads of
// the DATA frames, and whether the input ends between frames.
func splitFrames(input []byte) (data []byte, whole bool) {
	for in := bytes.NewBuffer(input); in.Len() > 0; {
		kind, _ := quicvarint.Read(in) // if this fails, so does the next
		size, err := quicvarint.Read(in)
		if err != nil {
			return data, false
		}
		payload := in.Next(int(min(size, uint64(in.Len()))))
		if kind == dataFrame {
			data = append(data, payload...)
		}
		if uint64(len(payload)) < size {
			return data, false
		}
	}
	return data, true
}

func FuzzRequestBody(f *testing.F) {
	for _, seed := range []string{
		"", "\x00\x03abc", "\x00\x01a\x00\x00\x21\x02xx\x00\x02bc", "\x00\x04abc", "\x00\x03abc\x40", "\x00\x03abc\x04\x00",
		"\x00\x03abc\x01\x06\x00\x00\x21a\x01b", "\x01\x02\x00\x00\x00\x03abc", "\x21\xff\xff\xff\xff\xff\xff\xff\xff",
	} {
		f.Add([]byte(seed), int16(httpmsg.NoLength))
		f.Add([]byte(seed), int16(3))
	}
	f.Fuzz(func(t *testing.T, input []byte, declared int16) {
		length := max(int64(declared), httpmsg.NoLength)
		body, err := readBody(bytes.NewReader(input), length)
		data, whole := splitFrames(input)
		switch {
		case !bytes.HasPrefix(data, body):
			t.Fatalf("read %q from DATA frames that hold %q", body, data)
		case err == nil && (!whole || len(body) < len(data)):
			t.Fatalf("took %q for the whole of %q", body, data)
		case length > 0 && (err == nil) != (int64(len(body)) == length):
			t.Fatalf("gave %d of %d declared bytes, with the error %v", len(body), length, err)
		}
		if _, slowErr := readBody(iotest.OneByteReader(bytes.NewReader(input)), length); (slowErr == nil) != (err == nil) {
			t.Fatalf("got %v at once, and %v byte by byte", err, slowErr)
		}
	})
}

func FuzzControlStream(f *testing.F) {
	for _, seed := range []string{"\x04\x00", "\x04\x02\x06\x10\x21\x01x\x07\x01\x00\x0d\x01\x05", "\x04\x02\x02\x00", "\x04\x01\x40", "\x07\x01\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		read := func(from io.Reader) error {
			return new(Conn).readControlStream(bufio.NewReaderSize(from, controlBuffer))
		}
		err := read(bytes.NewReader(input))
		_, isBreach := errors.AsType[*breach](err)
		if data, whole := splitFrames(input); !isBreach && (!errors.Is(err, io.EOF) || !whole || len(data) > 0) {
			t.Fatalf("ended with %v, which is no breach", err)
		}
		if slowErr := read(iotest.OneByteReader(bytes.NewReader(input))); !errors.Is(slowErr, err) {
			t.Fatalf("got %v at once, and %v byte by byte", err, slowErr)
		}
	})
}
