package http3

import (
	"bufio"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
)

const (
	readBuffer = 2 << 10
	// resetPenalty is how long a request that failed keeps its place among MaxStreams. That
	// holds a client that resets its requests at once to 400 a second.
	resetPenalty = 250 * time.Millisecond
)

// longAgo is a deadline that has passed.
var longAgo = time.Unix(1, 0)

// A Stream is one request and its response. One goroutine may read while another writes.
// Err, Received, Buffered and the interruptions may be called at any time between Begin
// and Finish.
type Stream struct {
	conn *Conn
	quic *quic.Stream
	// stopWatching reports whether it kept Begin's function from being called.
	stopWatching func() bool

	in   *bufio.Reader
	head http2.Section
	receiving
	encoder
	sending

	mu sync.Mutex
	// malformed is why the stream was reset, if that was for its message.
	malformed error
	writes    writeLimit
}

// Begin makes s the stream q of c. lost is called, on a goroutine of its own, if the
// stream fails before its response has ended.
func (s *Stream) Begin(c *Conn, q *quic.Stream, lost func()) {
	s.conn, s.quic, s.malformed, s.writes = c, q, nil, writeLimit{}
	s.receiving, s.sending = receiving{source: source{stream: q}}, sending{out: s.out[:0]}
	if s.in == nil {
		s.in = bufio.NewReaderSize(nil, readBuffer)
	}
	s.in.Reset(&s.source)
	s.stopWatching = context.AfterFunc(q.Context(), lost)
}

// Err returns why the stream has failed, or nil.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.malformed != nil {
		return s.malformed
	}
	if err := context.Cause(s.quic.Context()); !errors.Is(err, quic.ErrStreamClosed) {
		return err
	}
	return nil
}

// fail ends the stream or the connection if err is a breach of the protocol, and returns err.
func (s *Stream) fail(err error) error {
	_, ofMessage := errors.AsType[*http2.Error](err)
	if _, ofConnection := errors.AsType[*breach](err); ofMessage || ofConnection {
		s.mu.Lock()
		s.malformed = err
		s.mu.Unlock()
	}
	s.conn.failIfBreach(err)
	if ofMessage {
		s.conn.server.Breach(err)
		s.reset(messageError)
	}
	return err
}

func (s *Stream) reset(code code) {
	s.quic.CancelRead(quic.StreamErrorCode(code))
	s.quic.CancelWrite(quic.StreamErrorCode(code))
}

// Finish closes the stream, and resets it if the response has not ended. It may wait for
// the rest of an upload. It reports whether the stream's memory can be used again.
func (s *Stream) Finish(now mono.Time) (reusable bool) {
	if s.ended {
		if !s.Received() {
			s.discardUpload()
			now = mono.Now()
		}
		s.quic.CancelRead(quic.StreamErrorCode(noError))
		s.quic.ReleaseStreamCredit()
	} else {
		s.stopWatching()
		s.reset(internalError)
		time.AfterFunc(resetPenalty, s.quic.ReleaseStreamCredit)
	}
	s.conn.release(now, s.sent)
	return s.ended && s.unwatched && cap(s.out) <= maxKeptOutput
}
