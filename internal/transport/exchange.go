package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// A Request is what to send, and how long to wait. Its Framing and Length must
// fit its body; Length is httpmsg.NoLength for a request that declares none.
type Request struct {
	httpmsg.Request
	// Body is a body that is wholly in memory.
	Body []byte
	// Stream is a body that is still arriving. It is read on another goroutine, which may
	// still be in a Read after the exchange has ended.
	Stream BodyStream
	// FreshConn makes a Pool skip its idle HTTP/1.1 connections.
	FreshConn bool
	// OnlyHTTP1 makes a Pool skip HTTP/2.
	OnlyHTTP1 bool
	// GRPC makes a Pool choose a connection that suits a gRPC call.
	GRPC bool
	// Params go to a FastCGI server, beside those that the head stands for.
	Params httpmsg.Fields
	// ScriptLog may be nil.
	ScriptLog ScriptLog

	// Deadline bounds the whole exchange. FirstByte runs from the end of the
	// request to the final response head. Idle is how long both bodies may be
	// silent. Zero turns each off.
	Deadline        mono.Time
	FirstByte, Idle time.Duration
}

// A BodyStream is a request body that arrives over time.
type BodyStream interface {
	io.Reader
	// Trailers is called after Read has returned io.EOF.
	Trailers() httpmsg.Fields
}

// An Exchange is one request and its response: Send, Receive until the head is
// final, Next until the body ends, and Close. It can then be used again. Only
// Abort may be called from another goroutine.
type Exchange struct {
	// Eager has Poll also read what has reached the socket, which may cost a system call.
	Eager bool

	// Response is the head that Receive read last. It is valid until Close.
	Response httpmsg.Response
	// Now is when Send, Receive or Next last returned.
	Now mono.Time

	request *Request
	// answered says that some of a response has arrived.
	answered bool
	watchdog *watchdog // nil when the socket's own deadlines are enough
	// http1 is the memory of an HTTP/1.1 stream, which is therefore never allocated.
	http1 http1Stream
	// http2 is the memory of the last HTTP/2 stream, if that can be used again.
	http2 *http2Stream
	// fastCGI is the memory of the last FastCGI stream.
	fastCGI *fastCGIStream

	mu      sync.Mutex
	stream  stream // nil unless the exchange is open; written under mu
	aborted *Error
}

// A stream is the part of an exchange that depends on the protocol. Its methods do
// the work of the Exchange's methods of the same names.
type stream interface {
	// send returns the time at which it finished.
	send() mono.Time
	receive() error
	poll() ([]byte, error)
	next() ([]byte, error)
	trailers() httpmsg.Fields
	// explain classifies an error of the protocol or the connection.
	explain(err error) *Error
	// abort makes every other method fail promptly. Any goroutine may call it.
	abort()
	close(aborted bool) (reusable bool)
	tunnel() Tunnel
}

// A splicer is a stream whose response body can be moved without copying.
type splicer interface {
	nextPipe() (*socket.Pipe, error)
}

func (x *Exchange) newStream(conn *Conn) stream {
	if conn.HTTP2() {
		return x.beginHTTP2(conn)
	}
	if conn.fastCGI {
		return x.beginFastCGI(conn)
	}
	x.http1.x, x.http1.conn = x, conn
	return &x.http1
}

// Abort fails the exchange at whatever point it has reached, and every later
// one until Reset.
func (x *Exchange) Abort(cause error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.aborted == nil {
		x.aborted = &Error{Fault: Aborted, Err: cause}
		if x.stream != nil {
			x.stream.abort()
		}
	}
}

// Reset forgets an Abort. The exchange must be closed, and nobody may be about
// to abort it.
func (x *Exchange) Reset() { x.aborted = nil }

// Send starts the exchange on a connection that is reserved, or that came from a
// Pool. Whatever goes wrong is reported by Receive, since a server may have
// answered before it stopped reading. req must stay as it is until Close.
func (x *Exchange) Send(conn *Conn, req *Request) {
	x.request = req
	s := x.newStream(conn)
	x.mu.Lock()
	if x.stream = s; x.aborted != nil {
		s.abort()
	}
	x.mu.Unlock()
	x.Now = s.send()
}

// Receive waits for the next response head, which may be an interim one.
func (x *Exchange) Receive() error {
	x.watchdog.beginWait()
	err := x.stream.receive()
	x.Now = mono.Now()
	x.watchdog.endWait(err == nil && !x.Response.Interim())
	if err != nil {
		return x.explain(err)
	}
	x.answered = true
	return nil
}

// Answered reports whether any of a response has arrived.
func (x *Exchange) Answered() bool { return x.answered }

// Poll returns the next piece of the response body if it has arrived, and
// otherwise nothing. The piece is valid until the next call. The error is io.EOF
// with or after the last piece.
func (x *Exchange) Poll() ([]byte, error) {
	piece, err := x.stream.poll()
	return piece, x.explain(err)
}

// Next is Poll, but waits.
func (x *Exchange) Next() ([]byte, error) {
	x.watchdog.beginWait()
	piece, err := x.stream.next()
	x.Now = mono.Now()
	x.watchdog.endWait(true)
	return piece, x.explain(err)
}

// NextPipe is Next for a piece that stays in the kernel. If it returns no pipe and
// no error, the caller must use Next for this piece.
func (x *Exchange) NextPipe() (*socket.Pipe, error) {
	s, ok := x.stream.(splicer)
	if !ok {
		return nil, nil
	}
	x.watchdog.beginWait()
	pipe, err := s.nextPipe()
	x.watchdog.endWait(true)
	return pipe, x.explain(err)
}

// Trailers returns the trailers of a response that has ended.
func (x *Exchange) Trailers() httpmsg.Fields { return x.stream.trailers() }

// Close ends the exchange, cancelling it if it is unfinished, and reports
// whether its connection is still good. A good one returns to its Pool, if it
// has one, and any other is closed.
func (x *Exchange) Close() (reusable bool) {
	if x.stream == nil {
		return false
	}
	s, aborted := x.takeStream()
	reusable = s.close(aborted)
	x.clear()
	return reusable
}

// takeStream keeps Abort from reaching the connection, which somebody else may take.
func (x *Exchange) takeStream() (s stream, aborted bool) {
	x.mu.Lock()
	s, aborted, x.stream = x.stream, x.aborted != nil, nil
	x.mu.Unlock()
	return s, aborted
}

func (x *Exchange) clear() {
	x.request, x.answered, x.watchdog, x.http1 = nil, false, nil, http1Stream{}
}

// explain finds the first cause of a failed read. Aborts, uploads and the
// watchdog all end an exchange by closing what it reads from.
func (x *Exchange) explain(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped io.EOF is no clean end
		return err
	}
	x.mu.Lock()
	aborted := x.aborted
	x.mu.Unlock()
	if aborted != nil {
		return aborted
	}
	if verdict := x.watchdog.verdict(); verdict != nil {
		return verdict
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return x.stream.explain(err)
}

// classify names the fault behind an error that any protocol can have.
func (x *Exchange) classify(err error) *Error {
	if _, ok := errors.AsType[*httpmsg.Error](err); ok {
		return &Error{Fault: Malformed, Err: err}
	}
	if isAlert(err) && !x.answered {
		return &Error{Fault: BadTLS, Err: err}
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return &Error{Fault: Broken, Err: err}
	}
	if deadline := x.request.Deadline; deadline != 0 && mono.Now() >= deadline {
		return &Error{Fault: PastDeadline}
	}
	return &Error{Fault: Timeout}
}

// isAlert reports whether the server has ended TLS with an alert. With TLS 1.3 that is
// how it refuses a client's certificate, after the handshake.
func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}
