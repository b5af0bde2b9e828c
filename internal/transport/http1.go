package transport

import (
	"errors"
	"io"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// An http1Stream is an exchange that has an HTTP/1.1 connection to itself.
type http1Stream struct {
	x      *Exchange
	conn   *Conn
	upload *upload // nil unless the request body streams
	// sendErr is why the request could not be sent whole.
	sendErr *Error
	// keepAlive says that the final head has arrived, and allows another request.
	keepAlive bool
}

func (s *http1Stream) send() mono.Time {
	req, conn := s.x.request, &s.conn.wire
	conn.Socket.LimitWrites(req.Deadline, req.Idle)
	before := conn.Written()
	conn.WriteRequest(&req.Request)
	var err error
	if req.Stream != nil {
		err = conn.Flush()
	} else if err = conn.WriteBody(req.Body); err == nil {
		err = conn.EndBody(nil)
	}
	if err != nil {
		s.sendErr = s.explain(err)
		s.sendErr.Unprocessed = conn.Written() == before
	}

	now := mono.Now()
	if req.Stream == nil || err != nil {
		conn.Socket.LimitReads(mono.Earliest(req.Deadline, now.After(req.FirstByte)), 0)
		return now
	}
	conn.Socket.LimitReads(0, 0)
	conn.Socket.LimitWrites(0, 0)
	s.x.watchdog = startWatchdog(req, s.conn.Close)
	s.upload = startUpload(req, s.x.watchdog, http1Sink{conn})
	return now
}

type http1Sink struct{ conn *wire.Conn }

func (s http1Sink) write(p []byte) error {
	if err := s.conn.WriteBody(p); err != nil {
		return err
	}
	return s.conn.Flush()
}

func (s http1Sink) end(last []byte, trailers httpmsg.Fields) error {
	if err := s.conn.WriteBody(last); err != nil {
		return err
	}
	return s.conn.EndBody(trailers)
}

func (s *http1Stream) receive() error {
	if s.sendErr != nil && (s.sendErr.Fault != Broken || s.sendErr.Unprocessed) {
		return s.sendErr
	}
	x := s.x
	req, conn, reply := x.request, &s.conn.wire, &x.Response
	err := conn.ReadResponse(reply, req.IsHEAD(), httpmsg.ResponseLimits)
	if err != nil {
		x.answered = x.answered || len(conn.Buffered()) > 0
		if errors.Is(err, io.EOF) {
			return errClosedEarly
		}
		return err
	}
	if reply.Status == 101 && (len(req.Upgrade) == 0 || len(reply.Upgrade) == 0) {
		x.answered = true
		return &Error{Fault: Malformed, Err: errNoUpgrade}
	}
	s.keepAlive = reply.Status >= 200 && !reply.Close && !req.Close
	if x.watchdog == nil && !reply.Interim() && !conn.BodyReceived() {
		conn.Socket.LimitReads(req.Deadline, req.Idle)
	}
	return nil
}

func (s *http1Stream) poll() ([]byte, error) {
	if s.x.Eager {
		return s.conn.wire.TryNext()
	}
	return s.conn.wire.Poll()
}

func (s *http1Stream) next() ([]byte, error)           { return s.conn.wire.Next() }
func (s *http1Stream) nextPipe() (*socket.Pipe, error) { return s.conn.wire.NextPipe() }
func (s *http1Stream) trailers() httpmsg.Fields        { return s.conn.wire.Trailers() }
func (s *http1Stream) abort()                          { s.conn.Close() }

func (s *http1Stream) explain(err error) *Error { return s.x.classify(err) }

func (s *http1Stream) close(aborted bool) (reusable bool) {
	x, conn := s.x, s.conn
	reusable = s.keepAlive && !aborted && s.sendErr == nil && conn.wire.BodyDone()
	if s.upload != nil {
		reusable = reusable && s.upload.sentWhole(conn.wire.Socket.InterruptWrites)
		x.watchdog.stop()
		reusable = reusable && x.watchdog.verdict() == nil
	}
	conn.wire.EndMessage()
	if !reusable {
		conn.Close()
	} else if conn.pool != nil {
		conn.pool.put(conn, x.Now, x.Response.IdleSeconds)
	}
	return reusable
}
