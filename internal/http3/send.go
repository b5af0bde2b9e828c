package http3

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

const (
	// maxGathered is how much output is copied so that it leaves in one write.
	maxGathered = 4 << 10
	// maxKeptOutput keeps one huge head from enlarging a stream's memory for good.
	maxKeptOutput = 16 << 10
)

// sending is the state of a response.
type sending struct {
	// out has the frames that have yet to be sent.
	out  []byte
	sent int64
	// unwatched says that the function given to Begin will never be called.
	ended, unwatched bool
}

type writeLimit struct {
	deadline    mono.Time
	stall       time.Duration
	interrupted bool
}

// An encoder builds one field section at a time.
type encoder struct {
	qpack *qpack.Encoder
	block bytes.Buffer
}

func (e *encoder) addField(name, value string) {
	if e.qpack == nil {
		e.qpack = qpack.NewEncoder(&e.block)
	}
	_ = e.qpack.WriteField(qpack.HeaderField{Name: name, Value: value}) // a bytes.Buffer takes everything
}

func (e *encoder) addFields(fields httpmsg.Fields) {
	for _, f := range fields {
		e.addField(strings.ToLower(string(f.Name)), string(httpmsg.TrimSpace(f.Value)))
	}
}

// appendSection appends the fields so far as a frame, and begins anew.
func (e *encoder) appendSection(b []byte) []byte {
	defer e.block.Reset()
	_ = e.qpack.Close() // it only resets the encoder
	return appendFrame(b, headersFrame, e.block.Bytes())
}

// SetHead adds an interim or a final head. It leaves with the next Flush or End, at the latest.
func (s *Stream) SetHead(head *httpmsg.Response) {
	s.addField(":status", strconv.Itoa(head.Status))
	s.addFields(head.Fields)
	if head.Length != httpmsg.NoLength && head.Status >= 200 && head.Status != 204 { // RFC 9110, section 8.6
		s.addField("content-length", strconv.FormatInt(head.Length, 10))
	}
	s.out = s.appendSection(s.out)
}

// Write adds to the body. It may keep a copy of p until Flush or End.
func (s *Stream) Write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	s.out = appendFrameHeader(s.out, dataFrame, len(p))
	if len(s.out)+len(p) <= maxGathered {
		s.out = append(s.out, p...)
		return nil
	}
	if err := s.Flush(); err != nil {
		return err
	}
	return s.send(p)
}

// Unsent returns how many bytes wait for a Flush.
func (s *Stream) Unsent() int { return len(s.out) }

// Flush sends what has been written.
func (s *Stream) Flush() error {
	err := s.send(s.out)
	s.out = s.out[:0]
	return err
}

// End completes the response.
func (s *Stream) End(trailers httpmsg.Fields) error {
	if len(trailers) > 0 {
		s.addFields(trailers)
		s.out = s.appendSection(s.out)
	}
	err := s.Flush()
	if err == nil {
		s.unwatched = s.stopWatching()
		err = s.quic.Close()
	}
	s.ended = err == nil
	return err
}

// Break resets the stream. The client may never see what it has not read yet.
func (s *Stream) Break() { s.reset(internalError) }

// send waits until all but the last packet of p is on its way.
func (s *Stream) send(p []byte) error {
	for len(p) > 0 {
		s.armWrites()
		n, err := s.quic.Write(p)
		p, s.sent = p[n:], s.sent+int64(n)
		// After some progress the stall begins anew. A deadline fails the next write at once.
		if err != nil && (n == 0 || !errors.Is(err, os.ErrDeadlineExceeded)) {
			s.stopWatching()                                        // the caller has the true cause
			s.quic.CancelWrite(quic.StreamErrorCode(internalError)) // nothing can follow half a frame
			return err
		}
	}
	return nil
}

func (s *Stream) armWrites() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.writes; !w.interrupted {
		_ = s.quic.SetWriteDeadline(mono.Earliest(w.deadline, mono.Now().After(w.stall)).Wall()) // it cannot fail
	}
}

// LimitWrites bounds the writes that follow. Zero turns a limit off.
func (s *Stream) LimitWrites(deadline mono.Time, stall time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = writeLimit{deadline: deadline, stall: stall}
}

// InterruptWrites fails writes as a deadline would, until a new limit is set.
func (s *Stream) InterruptWrites() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes.interrupted = true
	_ = s.quic.SetWriteDeadline(longAgo)
}
