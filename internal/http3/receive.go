package http3

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

const (
	// A field section of over maxHeadExcess times the limit is refused unread.
	maxHeadExcess = 2
	// maxUnfinishedHeads bounds the bytes of a connection's field sections that are arriving.
	maxUnfinishedHeads = 2 << 20
	// endPatience is how long a GET gets to end its stream, which some clients do in a
	// packet of its own. One that takes longer is taken to have a body.
	endPatience = 20 * time.Millisecond

	// The upload of a request that has been answered is read for up to longestDiscard, as
	// long as leastDiscarded bytes come within discardPatience and two round trips.
	longestDiscard, discardPatience = 30 * time.Second, time.Second
	leastDiscarded                  = 4 << 10
)

// receiving is the state of a request.
type receiving struct {
	source source
	limits httpmsg.Limits
	// inFrame is what is left of a DATA frame, and missing of a declared body, or httpmsg.NoLength.
	inFrame, missing int64
	trailers         httpmsg.Fields
	// readErr is how the body has ended.
	readErr error
}

// A source notes when its stream has been read to the end.
type source struct {
	stream *quic.Stream
	ended  atomic.Bool
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.stream.Read(p)
	if errors.Is(err, io.EOF) {
		s.ended.Store(true)
	}
	return n, err
}

// ReadRequest reads the head into r, which is valid until Finish. A malformed message
// resets the stream. After any other error, a response can still be tried.
func (s *Stream) ReadRequest(r *httpmsg.Request, limits httpmsg.Limits, deadline mono.Time) error {
	s.limits = limits
	s.limitReads(deadline)
	defer s.limitReads(0)
	kind, size, err := s.conn.nextFrame(s.in)
	switch {
	case errors.Is(err, io.EOF):
		return errNoHead
	case err != nil:
		return s.fail(err)
	case kind != headersFrame:
		return s.fail(errUnexpectedFrame)
	}
	method, err := s.readSection(&s.head, size)
	if err != nil {
		return s.fail(err)
	}
	s.conn.earnOverhead(overheadPerRequest)

	if !s.Received() && (method == "GET" || method == "HEAD") {
		s.limitReads(mono.Now().After(endPatience))
		_, _ = s.in.Peek(1) // a failure shows again when the body is read
	}
	if s.missing, err = s.head.Request(r, s.Received() && s.in.Buffered() == 0); err == nil && len(r.Upgrade) > 0 {
		return errExtendedConnect
	}
	return s.fail(err)
}

func (s *Stream) limitReads(deadline mono.Time) {
	_ = s.quic.SetReadDeadline(deadline.Wall()) // it cannot fail
}

// readSection decodes the payload of a HEADERS frame. What is wrong with the message
// alone is left for the section to tell.
func (s *Stream) readSection(into *http2.Section, size int64) (method string, err error) {
	if size > maxHeadExcess*int64(s.limits.HeadSize) {
		return "", httpmsg.ErrHeadTooLarge
	}
	defer s.conn.headBytes.Add(-size)
	if s.conn.headBytes.Add(size) > maxUnfinishedHeads {
		return "", errManyHeads
	}
	block, err := readPayload(s.in, int(size))
	if err != nil {
		return "", err
	}
	into.Begin(s.limits)
	for next := qpack.NewDecoder().Decode(block); ; {
		field, err := next()
		switch {
		case err == io.EOF: //nolint:errorlint // only this very error is the end
			return method, nil
		case err != nil:
			return "", errFieldSection
		case !into.Add(field.Name, field.Value):
			return "", nil
		case field.Name == ":method":
			method = field.Value
		}
	}
}

// Read reads the body, and implements io.Reader.
func (s *Stream) Read(p []byte) (n int, err error) {
	if s.readErr == nil {
		if n, err = s.read(p); err != nil {
			s.readErr = s.fail(err)
		}
	}
	return n, s.readErr
}

func (s *Stream) read(p []byte) (int, error) {
	if s.inFrame == 0 {
		if err := s.nextData(); err != nil {
			return 0, err
		}
	}
	n, err := s.in.Read(p[:min(int64(len(p)), s.inFrame)])
	s.conn.earnOverhead(n / payloadPerOverhead)
	s.inFrame -= int64(n)
	if err != nil && (s.inFrame > 0 || !errors.Is(err, io.EOF)) {
		return 0, withinFrame(err)
	}
	if s.inFrame > 0 || (s.missing != 0 && (!s.Received() || s.in.Buffered() > 0)) {
		return n, nil
	}
	// The end of a declared body is held back until its stream ends. Until then the
	// client could still reset it or send more, and nobody may take it for whole.
	if err = s.nextData(); !errors.Is(err, io.EOF) {
		n = 0
	}
	return n, err
}

// nextData reads up to the next byte of the body. It returns io.EOF after a whole message.
func (s *Stream) nextData() error {
	for {
		kind, size, err := s.conn.nextFrame(s.in)
		if err == nil && kind == headersFrame {
			err = s.readTrailers(size)
		}
		switch {
		case errors.Is(err, io.EOF) && s.missing > 0:
			return http2.ErrBodyLength
		case err != nil:
			return err
		case kind != dataFrame:
			return errUnexpectedFrame
		case size == 0:
			continue
		case s.missing == httpmsg.NoLength:
		case size > s.missing:
			return http2.ErrBodyLength
		default:
			s.missing -= size
		}
		s.inFrame = size
		return nil
	}
}

// readTrailers returns io.EOF if they are valid, and the stream ends after them.
func (s *Stream) readTrailers(size int64) error {
	section := new(http2.Section) // they may be in use after the stream's memory is reused
	_, err := s.readSection(section, size)
	if err == nil {
		s.trailers, err = section.Trailers(true)
	}
	if err == nil {
		if _, _, err = s.conn.nextFrame(s.in); err == nil {
			return errUnexpectedFrame
		}
	}
	return err
}

// discardUpload lets a request that has been answered end by itself. Chromium reads no
// response before its upload is over, and hangs if it is told to stop while it waits to send.
func (s *Stream) discardUpload() {
	giveUp := mono.Now().After(longestDiscard)
	for err := error(nil); err == nil; {
		s.limitReads(min(giveUp, mono.Now().After(discardPatience+2*s.conn.roundTrip())))
		_, err = s.in.Discard(leastDiscarded)
	}
}

// WholeBody returns the body if all of it came with the head, in one frame. It is valid
// until Finish.
func (s *Stream) WholeBody() (body []byte, ok bool) {
	rest, _ := s.in.Peek(s.in.Buffered())
	if !s.Received() || len(rest) == 0 || rest[0] != dataFrame {
		return nil, false
	}
	size, n, err := quicvarint.Parse(rest[1:])
	body = rest[1+n:]
	if err != nil || size != uint64(len(body)) || (s.missing != httpmsg.NoLength && s.missing != int64(size)) {
		return nil, false
	}
	return body, true
}

// Received reports whether the client is known to have sent all that it will.
func (s *Stream) Received() bool { return s.source.ended.Load() }

// Buffered estimates how much of the body waits to be read, which quic-go does not tell.
func (s *Stream) Buffered() int {
	if s.Received() {
		return 0
	}
	return firstStreamWindow
}

// Trailers returns the trailers of a body that has ended.
func (s *Stream) Trailers() httpmsg.Fields { return s.trailers }

// InterruptReads fails reads as a deadline would.
func (s *Stream) InterruptReads() { _ = s.quic.SetReadDeadline(longAgo) }
