// Package front is the gateway's side towards clients. It accepts connections,
// speaks TLS and each version of HTTP on them, and hands every request to a Handler
// in one form. It applies no policy of its own, but evicts the requests
// that package fair picks when a resource runs short.
package front

import (
	"errors"
	"io"
	"net/netip"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// A Handler answers requests. It must End or Break each response, and keep nothing
// of the request after it returns, unless it has opened a tunnel.
type Handler interface {
	// Serve returns when it ended, which saves the caller a clock reading. After a
	// tunnel was opened, that means nothing.
	Serve(*Request) mono.Time
}

// A Request is a request as received, over any protocol.
type Request struct {
	httpmsg.Request
	// Err is why the head is unusable: an *httpmsg.Error, a timeout, or the
	// connection's end. The head's contents mean nothing then.
	Err error

	Protocol string // such as "HTTP/1.1"
	Peer     *Peer
	// Start is when the head's first byte was read, and Received when its last was.
	Start, Received mono.Time
	Client          Client

	usage
}

// SentBefore returns a time before which the client had sent the request, or zero if none
// is known. For requests that were read together, it is from before any of them was served.
func (r *Request) SentBefore() mono.Time {
	if r.conn.socket == nil {
		return 0
	}
	return r.conn.socket.ReadBy()
}

// Excess reports whether the request came on a connection above its client's limit.
func (r *Request) Excess() bool { return r.conn.excess }

// A Peer is the other end of a connection.
type Peer struct {
	// Addr comes from the PROXY header if there was one. A peer on a Unix socket
	// counts as 127.0.0.1.
	Addr netip.Addr
	TLS  bool
	// ServerName is the name that the client asked for in its handshake (SNI), if any.
	ServerName string
	// Certificate describes a verified client certificate, in the form of
	// X-Forwarded-Client-Cert. Empty means none.
	Certificate []byte
}

// The causes with which a watched request is aborted.
var (
	ErrClientGone = errors.New("the client closed the connection")
	ErrShutdown   = errors.New("the gateway is shutting down")
)

// An Aborter is work that can be cancelled.
type Aborter interface {
	Abort(cause error)
}

// A Client is the sender of one request. The body may be read on one goroutine while
// the response is written on another. A Client may also be a Splicer, a FileSender
// or a Tunneler.
type Client interface {
	Body
	ResponseWriter

	// Watch aborts a when the client leaves, the request is evicted or the
	// gateway stops. Once Watch(nil) returns, that no longer happens.
	Watch(a Aborter)
	// HungUp reports whether the client seems to have left. It may cost a system call.
	HungUp() bool

	// interrupt aborts the watcher and ends a wait for the client. It must not block.
	interrupt(cause error)
	// bodyReceived reports whether reading the body would never wait.
	bodyReceived() bool
	// buffered returns how many bytes of the body the adapter holds.
	buffered() int
}

// A Body is the body of a request.
type Body interface {
	// WholeBody returns the body if all of it has arrived.
	WholeBody() (body []byte, ok bool)
	// Read reads the body, with no timeout of its own.
	io.Reader
	// Trailers is called after Read has returned io.EOF.
	Trailers() httpmsg.Fields
	// InterruptRead ends a Read that is under way.
	InterruptRead()
}

// A ResponseWriter sends a response, framed as the client's protocol requires.
type ResponseWriter interface {
	// LimitWrites bounds the writes that follow. Zero turns a limit off.
	LimitWrites(deadline mono.Time, stall time.Duration)
	// Interim sends a 1xx at once.
	Interim(head *httpmsg.Response) error
	// Start begins the final response. It adjusts head to suit the connection, and
	// closes an HTTP/1.1 connection afterwards if head says so.
	Start(head *httpmsg.Response)
	// Write may buffer p until Flush or End. It keeps no reference to it.
	Write(p []byte) error
	Flush() error
	// End may leave the last bytes buffered until Flush, or until the handler returns.
	End(trailers httpmsg.Fields) error
	// Break ends the response so that the client can tell that it is incomplete.
	Break()
}

// A Splicer is a Client that can be sent a body without copying it.
type Splicer interface {
	// TakesPipes reports whether WritePipe may be used for the response, which must
	// have been started and flushed.
	TakesPipes() bool
	WritePipe(*socket.Pipe) error
}

// A FileSender is a Client that can be sent part of a file without copying it.
type FileSender interface {
	// TakesFiles reports whether WriteFile may be used for the response, which must
	// have been started.
	TakesFiles() bool
	// WriteFile flushes, and sends the section. An *fs.PathError is the file's fault.
	WriteFile(socket.FileSection) (sent int64, err error)
}
