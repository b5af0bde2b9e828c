package transport

import "errors"

// A Fault is the way in which a dial or an exchange failed.
type Fault uint8

// The faults.
const (
	// Unreachable: no connection could be opened.
	Unreachable Fault = iota + 1
	// ConnectTimeout: opening one, with its handshake, took too long.
	ConnectTimeout
	// BadTLS: the handshake failed.
	BadTLS
	// Timeout: the server was silent for longer than FirstByte or Idle.
	Timeout
	// PastDeadline: the request's Deadline passed.
	PastDeadline
	// Broken: the connection or stream ended before the response did.
	Broken
	// Malformed: the response is not HTTP, or breaks a limit.
	Malformed
	// Aborted: Abort was called, or a context ended. Err is the cause.
	Aborted
	// BadUpload: the request's body failed. Err is what it returned.
	BadUpload
	// StalledUpload: the request's body was silent for longer than Idle.
	StalledUpload
)

var faultText = [...]string{
	Unreachable:    "cannot connect",
	ConnectTimeout: "no connection in time",
	BadTLS:         "TLS handshake failed",
	Timeout:        "no reply in time",
	PastDeadline:   "deadline passed",
	Broken:         "connection broke",
	Malformed:      "malformed reply",
	Aborted:        "aborted",
	BadUpload:      "cannot read the request body",
	StalledUpload:  "the request body stalled",
}

func (f Fault) String() string { return faultText[f] }

// An Error is any error from this package, other than io.EOF at a body's end.
type Error struct {
	Fault Fault
	// Unprocessed says that the server cannot have acted on the request.
	Unprocessed bool
	// Reset says that the server ended this HTTP/2 stream, and not its connection.
	Reset bool
	// UsedUp says that the server retired an HTTP/2 connection in good order, after
	// serving other requests on it.
	UsedUp bool
	// NeedsHTTP1 says that the server asked for the request to come over HTTP/1.1.
	NeedsHTTP1 bool
	// Err is the detail, if there is any.
	Err error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return e.Fault.String()
	}
	return e.Fault.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// AsError returns the *Error in err. Anything else counts as Broken.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Fault: Broken, Err: err}
}

var (
	// errClosedEarly stands in for io.EOF, which callers would take for a body's end.
	errClosedEarly = errors.New("the server closed the connection")
	errNoUpgrade   = errors.New("the server switched protocols unasked")
	errNoStreams   = errors.New("the server's HTTP/2 connections take no requests")
)
