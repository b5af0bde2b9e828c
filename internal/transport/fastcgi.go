package transport

import (
	"errors"
	"io"
	"net/http"
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/fastcgi"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// A ScriptLog is told what a FastCGI script writes to its error output, on the goroutine
// that reads the response.
type ScriptLog interface {
	LogScript(text []byte)
}

var (
	errNoLength     = errors.New("FastCGI takes no body of unknown length")
	errNoHead       = &httpmsg.Error{Status: 502, Reason: "the script ended before its headers did"}
	errShortBody    = errors.New("the script wrote less than its Content-Length")
	errNoEndRequest = errors.New("the server closed the connection before the script had ended")

	dateName    = []byte("Date")
	surplusText = []byte("the script wrote more than its Content-Length; the rest is dropped")
)

// A fastCGIStream is an exchange with a FastCGI server, on a connection of its own. No
// connection is kept: a worker of php-fpm serves one until it closes, so an idle one would
// take that worker from every other request and gateway.
type fastCGIStream struct {
	x       *Exchange
	conn    *wire.Conn
	sendErr *Error

	decoder fastcgi.Decoder
	// output has been decoded and not yet used, and outputErr follows it.
	output    []byte
	outputErr error
	// remaining is what is left of the body, or httpmsg.NoLength.
	remaining int64

	head fastcgi.HeadParser
	date [len(http.TimeFormat)]byte
}

func (x *Exchange) beginFastCGI(conn *Conn) *fastCGIStream {
	if x.fastCGI == nil || x.fastCGI.head.Size() > buffer.Small {
		x.fastCGI = new(fastCGIStream)
	}
	*x.fastCGI = fastCGIStream{x: x, conn: &conn.wire, head: x.fastCGI.head}
	return x.fastCGI
}

func (s *fastCGIStream) send() mono.Time {
	req, conn := s.x.request, s.conn
	if req.Framing == httpmsg.Chunked {
		s.sendErr = &Error{Fault: BadUpload, Unprocessed: true, Err: errNoLength}
		return mono.Now()
	}
	conn.Socket.LimitWrites(req.Deadline, req.Idle)
	room := buffer.Borrow(len(req.Body) + buffer.Small/2)
	defer room.Return()
	b := fastcgi.AppendRequest(room.Bytes[:0], &req.Request, req.Params)
	if req.Stream == nil {
		b = fastcgi.AppendBodyEnd(fastcgi.AppendBody(b, req.Body))
	}
	if err := conn.Send(b); err != nil {
		s.sendErr = s.explain(err)
		s.sendErr.Unprocessed = conn.Written() == 0
	}

	now := mono.Now()
	if req.Stream == nil || s.sendErr != nil {
		conn.Socket.LimitReads(mono.Earliest(req.Deadline, now.After(req.FirstByte)), 0)
		return now
	}
	conn.Socket.LimitWrites(0, 0)
	s.x.watchdog = startWatchdog(req, func() { conn.Socket.Close() })
	startUpload(req, s.x.watchdog, fastCGISink{conn})
	return now
}

type fastCGISink struct{ conn *wire.Conn }

func (s fastCGISink) write(p []byte) error { return s.send(p, false) }

func (s fastCGISink) end(last []byte, _ httpmsg.Fields) error { return s.send(last, true) }

func (s fastCGISink) send(p []byte, last bool) error {
	room := buffer.Borrow(len(p) + fastcgi.BodyOverhead)
	defer room.Return()
	b := fastcgi.AppendBody(room.Bytes[:0], p)
	if last {
		b = fastcgi.AppendBodyEnd(b)
	}
	return s.conn.Send(b)
}

func (s *fastCGIStream) receive() error {
	// A script may have answered before it stopped reading.
	if s.sendErr != nil && (s.sendErr.Fault != Broken || s.sendErr.Unprocessed) {
		return s.sendErr
	}
	x := s.x
	s.head.Reset()
	for done := false; !done; {
		if s.await(); len(s.output) == 0 {
			if s.outputErr == io.EOF { //nolint:errorlint // the decoder's own
				return errNoHead
			}
			return s.outputErr
		}
		x.answered = true
		var err error
		if s.output, done, err = s.head.Parse(&x.Response, s.output, x.request.IsHEAD(), httpmsg.ResponseLimits); err != nil {
			return err
		}
	}
	if x.Response.Interim() {
		return nil
	}
	if x.watchdog == nil && s.outputErr == nil {
		s.conn.Socket.LimitReads(x.request.Deadline, x.request.Idle)
	}
	return s.beginBody(&x.Response)
}

// beginBody completes a final head, as the web server of a script must.
func (s *fastCGIStream) beginBody(head *httpmsg.Response) error {
	if head.Fields.Get("Date") == nil {
		head.Fields.Add(dateName, time.Now().UTC().AppendFormat(s.date[:0], http.TimeFormat))
	}
	whole, size := s.outputErr == io.EOF, int64(len(s.output)) //nolint:errorlint // the decoder's own
	switch {
	case head.Framing == httpmsg.NoBody:
		s.output = nil
		return nil
	case whole && head.Length > size:
		return errShortBody
	case whole && head.Framing == httpmsg.Chunked:
		if head.Framing, head.Length = httpmsg.Sized, size; size == 0 {
			head.Framing = httpmsg.NoBody
		}
	}
	s.remaining = head.Length
	return nil
}

// decode takes what has arrived, unless output is waiting to be used.
func (s *fastCGIStream) decode() {
	if len(s.output) > 0 || s.outputErr != nil {
		return
	}
	var used int
	s.output, used, s.outputErr = s.decoder.Decode(s.conn.Buffered())
	s.conn.Discard(used)
	if text := s.decoder.Stderr(); len(text) > 0 {
		s.log(text)
	}
	if s.outputErr != nil {
		s.conn.Socket.Close() // the worker waits for that, and not for the client
	}
}

// await waits for output, or for an error.
func (s *fastCGIStream) await() {
	for s.decode(); len(s.output) == 0 && s.outputErr == nil; s.decode() {
		if s.outputErr = s.conn.Fill(); errors.Is(s.outputErr, io.EOF) {
			s.outputErr = errNoEndRequest
		}
	}
}

func (s *fastCGIStream) log(text []byte) {
	if log := s.x.request.ScriptLog; log != nil {
		log.LogScript(text)
	}
}

// poll ends a body at its Content-Length. A script sets that to let its client go, while
// it works on.
func (s *fastCGIStream) poll() (piece []byte, err error) {
	if s.remaining != 0 {
		s.decode()
	}
	piece, err, s.output = s.output, s.outputErr, nil
	switch size := int64(len(piece)); {
	case s.remaining == httpmsg.NoLength:
	case size >= s.remaining:
		if size > s.remaining {
			s.log(surplusText)
		}
		piece, err, s.remaining = piece[:s.remaining], io.EOF, 0
		s.conn.Socket.Close()
	default:
		if s.remaining -= size; err == io.EOF { //nolint:errorlint // the decoder's own
			err = errShortBody
		}
	}
	return piece, err
}

func (s *fastCGIStream) next() ([]byte, error) {
	if s.remaining != 0 {
		s.await()
	}
	return s.poll()
}

func (s *fastCGIStream) explain(err error) *Error {
	if errors.Is(err, fastcgi.ErrOverloaded) && !s.x.answered {
		return &Error{Fault: Unreachable, Unprocessed: true, Err: err}
	}
	return s.x.classify(err)
}

func (s *fastCGIStream) trailers() httpmsg.Fields { return nil }
func (s *fastCGIStream) abort()                   { s.conn.Socket.Close() }

// tunnel is never called, since a 101 is a malformed response.
func (s *fastCGIStream) tunnel() Tunnel { return Tunnel{} }

func (s *fastCGIStream) close(bool) (reusable bool) {
	if s.x.watchdog != nil {
		s.x.watchdog.stop()
	}
	s.conn.Release()
	s.conn, s.output = nil, nil
	return false
}
