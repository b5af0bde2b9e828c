package transport

import (
	"errors"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/multiplex"
	"example.com/plateau/internal/sys/mono"
)

// An http2Stream is an exchange that shares an HTTP/2 connection.
type http2Stream struct {
	multiplex.ClientStream
	x    *Exchange
	conn *Conn
}

func (x *Exchange) beginHTTP2(conn *Conn) *http2Stream {
	s := x.http2
	if s == nil {
		s = &http2Stream{x: x}
	}
	// An upload may outlive the exchange, and keeps its stream.
	x.http2 = s
	if x.request.Stream != nil {
		x.http2 = nil
	}
	s.conn = conn
	s.Begin(conn.shared)
	return s
}

func (s *http2Stream) send() mono.Time {
	req := s.x.request
	if len(req.Upgrade) > 0 {
		s.sendConnect()
	} else {
		s.Send(&req.Request, req.Body, req.Stream != nil)
	}
	now := mono.Now()
	switch {
	case req.Stream != nil:
		s.x.watchdog = startWatchdog(req, s.Cancel)
		startUpload(req, s.x.watchdog, s)
	case s.Sending():
		s.LimitReads(req.Deadline, req.Idle)
	default:
		s.limitFirstByte(now)
	}
	return now
}

func (s *http2Stream) limitFirstByte(sent mono.Time) {
	s.LimitReads(mono.Earliest(s.x.request.Deadline, sent.After(s.x.request.FirstByte)), 0)
}

func (s *http2Stream) write(p []byte) error {
	if err := s.Write(p); err != nil {
		return err
	}
	return s.Flush()
}

func (s *http2Stream) end(last []byte, trailers httpmsg.Fields) error {
	if err := s.Write(last); err != nil {
		return err
	}
	return s.End(s.conn.passTrailers(trailers))
}

func (s *http2Stream) receive() error {
	x := s.x
	if s.Sending() {
		if err := s.AwaitSent(); err != nil {
			return err
		}
		if !s.Sending() {
			s.limitFirstByte(mono.Now())
		}
	}
	if err := s.Receive(&x.Response); err != nil {
		return err
	}
	if len(x.request.Upgrade) > 0 && x.Response.Status/100 == 2 {
		switchProtocols(&x.Response, x.request)
	}
	if s.conn.MayAskForHTTP1() {
		s.conn.pool.answersHTTP2.Store(true)
	}
	if x.watchdog == nil && !x.Response.Interim() {
		s.LimitReads(x.request.Deadline, x.request.Idle)
	}
	return nil
}

func (s *http2Stream) poll() ([]byte, error)    { return s.Poll() }
func (s *http2Stream) next() ([]byte, error)    { return s.Next() }
func (s *http2Stream) trailers() httpmsg.Fields { return s.Trailers() }
func (s *http2Stream) abort()                   { s.Cancel() }

func (s *http2Stream) close(bool) (reusable bool) {
	if s.x.watchdog != nil {
		s.x.watchdog.stop()
	}
	return s.Close(s.x.Now)
}

func (s *http2Stream) explain(err error) *Error {
	failure := s.x.classify(err)
	if reset, ok := errors.AsType[*multiplex.ResetError](err); ok {
		failure.Reset, failure.NeedsHTTP1 = !reset.Connection, reset.Code == http2.HTTP11Required
		s.conn.noteReset(reset)
		failure.UsedUp = reset.UsedUp
		failure.Unprocessed = reset.Unprocessed || (failure.Reset && (reset.Code == http2.RefusedStream || failure.NeedsHTTP1))
	}
	if !s.MayHaveLeft() {
		failure.Fault, failure.Unprocessed = Broken, true
	}
	return failure
}
