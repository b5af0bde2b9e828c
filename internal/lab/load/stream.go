package load

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/lab/load/events"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

var errNoEvents = errors.New("the stream ended with no event")

// A streamReader reads a reply event by event.
type streamReader struct {
	body     arrivingBody
	inflater inflater
	events   events.Reader
	// kept has the events so far, a line each, if the step looks into them.
	kept []byte
}

var streamReaders = sync.Pool{New: func() any { return new(streamReader) }}

// limitStream gives a stream that is left after a time that long, in place of
// the timeout, which then bounds each silence.
func (w *worker) limitStream(stream target.Stream) {
	m := &w.message
	m.Deadline, m.FirstByte, m.Idle = mono.Now().After(stream.Duration), w.run.timeout, w.run.timeout
}

// receiveEvents is receive for the body of a stream or a call, whose status is ok.
func (w *worker) receiveEvents(request *request) error {
	o, x := &w.outcome, &w.exchange
	s := streamReaders.Get().(*streamReader)
	defer streamReaders.Put(s)
	s.body, s.kept = arrivingBody{x: x, deadline: w.message.Deadline}, s.kept[:0]

	var count int64
	var unfit error
	err := s.open(request)
	for last := o.due; err == nil && (count == 0 || count != request.Stream.Events); {
		var event []byte
		if event, err = s.events.Next(); err != nil {
			break
		}
		// x.Now is when its last byte came, so decoding is no part of the time.
		if count++; request.isStream() && w.tally != nil {
			w.tally.recordEvent(request.action, count == 1, x.Now.Sub(last))
		}
		if last = x.Now; unfit == nil && request.readsBody() {
			unfit = s.keep(event, request.call)
		}
	}
	ended := err == io.EOF //nolint:errorlint // a wrapped io.EOF is no clean end
	_, broke := errors.AsType[*transport.Error](err)
	switch timeUp := broke && request.Stream.Duration > 0 && transport.AsError(err).Fault == transport.PastDeadline; {
	case err == nil || ended || timeUp && count > 0:
	case broke:
		return err
	default:
		return &transport.Error{Fault: transport.Malformed, Err: err}
	}

	o.status, o.bodyBytes, o.ended = x.Response.Status, s.body.size, x.Now
	if request.Protocol == target.GRPC && ended {
		o.cause, o.err = judgeCall(target.GRPC, x, nil)
	} else if count == 0 {
		unfit = errNoEvents
	}
	if o.cause == "" && unfit != nil {
		o.cause, o.err = CauseCheck, unfit
	} else if o.cause == "" {
		o.cause, o.err = w.checkStep(request, x.Response.Fields, s.kept)
	}
	return nil
}

func (s *streamReader) open(request *request) (err error) {
	fields := s.body.x.Response.Fields
	format := cmp.Or(request.Stream.Format, events.Lines)
	if mediaType, _, _ := bytes.Cut(fields.Get("Content-Type"), []byte(";")); request.Protocol == target.GRPC {
		format = events.GRPC
	} else if request.Stream.Format == "" && httpmsg.EqualFold(bytes.TrimSpace(mediaType), "text/event-stream") {
		format = events.SSE
	}
	var source io.Reader = &s.body
	switch coding := fields.Get("Content-Encoding"); {
	case len(coding) == 0 || httpmsg.EqualFold(coding, "identity"):
	case httpmsg.EqualFold(coding, "gzip") || httpmsg.EqualFold(coding, "deflate"):
		s.inflater.reset(&s.body, httpmsg.EqualFold(coding, "deflate"))
		source = &s.inflater
	default:
		err = fmt.Errorf("a stream in %.20q cannot be read; accept only gzip", coding)
	}
	s.events.Reset(source, format)
	return err
}

func (s *streamReader) keep(event []byte, c *call) (err error) {
	if len(s.kept) > 0 {
		s.kept = append(s.kept, '\n')
	}
	if c != nil {
		s.kept, err = c.method.Decode(s.kept, event)
	} else {
		s.kept = append(s.kept, event...)
	}
	if len(s.kept) > maxKeptBody {
		return errBodyTooLarge
	}
	return err
}

// An arrivingBody waits for more only when it has nothing left. Its ReadByte
// keeps a decompressor from reading ahead.
type arrivingBody struct {
	x        *transport.Exchange
	deadline mono.Time
	piece    []byte
	size     int64
	err      error
}

func (b *arrivingBody) fill() error {
	for len(b.piece) == 0 {
		// The socket's own deadline ends only a wait, and a fast stream has none.
		if b.err == nil && b.x.Now >= b.deadline {
			b.err = &transport.Error{Fault: transport.PastDeadline}
		}
		if b.err != nil {
			return b.err
		}
		b.piece, b.err = b.x.Next()
		b.size += int64(len(b.piece))
	}
	return nil
}

func (b *arrivingBody) Read(p []byte) (int, error) {
	err := b.fill()
	n := copy(p, b.piece)
	b.piece = b.piece[n:]
	return n, err
}

func (b *arrivingBody) ReadByte() (byte, error) {
	var one [1]byte
	_, err := b.Read(one[:])
	return one[0], err
}
