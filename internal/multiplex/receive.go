package multiplex

import (
	"io"
	"os"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

func (s *Stream) onData(f *http2.Frame) *http2.Error {
	data := f.Payload
	switch {
	case s.peerEnded:
		return errAfterEnd
	case !s.hasHead:
		return errEarlyData
	case !s.fits(f.Size):
		return errOverrun
	case s.missing == httpmsg.NoLength:
	case int64(len(data)) > s.missing:
		return http2.ErrBodyLength
	default:
		s.missing -= int64(len(data))
	}
	if !s.discarding {
		s.body.add(data, len(data) >= buffer.Small && s.window.size >= buffer.Large)
	}
	if f.Has(http2.EndStream) {
		return s.onEnd()
	}
	if padding := f.Size - len(data); padding > 0 {
		s.giveBack(padding)
	}
	s.notify()
	return nil
}

func (s *Stream) onEnd() *http2.Error {
	if s.missing > 0 {
		return http2.ErrBodyLength
	}
	s.peerEnded = true
	if s.ended {
		s.conn.unlist(s)
	}
	s.notify()
	return nil
}

// hasBytes holds the end of a request's declared body back until its stream ends. Until
// then the client could still reset it or send more, and nobody may take it for whole.
func (s *Stream) hasBytes() bool {
	return s.body.size > 0 && !s.discarding && (s.peerEnded || s.missing != 0 || s.owner == nil)
}

func (s *Stream) canRead() bool { return s.hasBytes() || s.readErr() != nil }

// readErr returns what follows the bytes that can be read, or nil if more may come.
func (s *Stream) readErr() error {
	switch {
	case s.peerEnded && !s.discarding:
		return io.EOF
	case s.err != nil:
		return s.err
	case s.reads.expired:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// await waits until ready. Meanwhile it sends what is left of a request's body.
func (s *Stream) await(ready func(*Stream) bool) (err error) {
	for s.sendRest(); err == nil && !ready(s); s.sendRest() {
		err = s.wait(&s.reads)
	}
	s.reads.stallAt = 0
	if s.response != nil && s.response.unsent != nil {
		s.leaveQueue()
	}
	return err
}

// consumed follows the reading of n bytes, and returns the error that goes with them.
func (s *Stream) consumed(n int) error {
	if n > 0 {
		s.giveBack(n)
	}
	if s.hasBytes() || (n > 0 && !s.peerEnded) {
		return nil
	}
	return s.readErr()
}

// Poll returns the next piece of the body if it has arrived, and otherwise nothing. The
// piece is valid until the next read. The error is io.EOF with or after the last piece.
func (s *Stream) Poll() ([]byte, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.poll()
}

func (s *Stream) poll() (piece []byte, err error) {
	if s.hasBytes() {
		piece = s.body.take()
	} else {
		s.body.giveUpLent()
	}
	return piece, s.consumed(len(piece))
}

// Next is Poll, but waits.
func (s *Stream) Next() ([]byte, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.body.giveUpLent()
	if err := s.await((*Stream).canRead); err != nil {
		return nil, err
	}
	return s.poll()
}

// Read reads the body, and implements io.Reader.
func (s *Stream) Read(p []byte) (n int, err error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if err := s.await((*Stream).canRead); err != nil {
		return 0, err
	}
	if s.hasBytes() {
		n = s.body.read(p)
	}
	return n, s.consumed(n)
}

// WholeBody returns the body if all of it has arrived, with no trailers. It is valid until
// the stream is closed.
func (s *Stream) WholeBody() (body []byte, ok bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if !s.wholeBodyArrived() {
		return nil, false
	}
	return s.body.takeAll(), true
}

func (s *Stream) wholeBodyArrived() bool {
	return s.peerEnded && len(s.trailers) == 0 && s.body.size <= buffer.Large
}

// Received reports whether the peer has sent all that it will.
func (s *Stream) Received() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.peerEnded
}

// Trailers returns the trailers of a body that has ended. A response's are valid until the
// stream is used again, and a request's have memory of their own.
func (s *Stream) Trailers() httpmsg.Fields { return s.trailers }

// Buffered returns how much of the body waits to be read.
func (s *Stream) Buffered() int {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.body.size
}

// Park has h run, once, when Poll has something to return, which includes a passed
// deadline. If that is so already, it returns false.
func (s *Stream) Park(h socket.Handler) bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.body.giveUpLent()
	if s.canRead() {
		return false
	}
	s.parked = h
	return true
}
