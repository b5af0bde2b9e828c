package httpmsg

// An Error is a breach of the protocol or of a limit. The connection cannot be
// used after one. Its text never quotes the peer.
type Error struct {
	// Status is what a server answers when a request has this fault.
	Status int
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// The limits that a head can break.
var (
	ErrTargetTooLong = &Error{414, "the request line is too long"}
	ErrHeadTooLarge  = &Error{431, "the head is too large"}
	ErrTooManyFields = &Error{431, "the head has too many fields"}
)

// ErrRequestLine is for a method that is no token, or a line that has none.
var ErrRequestLine = &Error{400, "the request line is malformed"}

var (
	errTarget  = &Error{400, "the request target is malformed"}
	errConnect = &Error{501, "CONNECT is not supported"}
	errHost    = &Error{400, "the Host is malformed"}

	errTrailerNames = &Error{400, "the Trailer field announces a field that frames the body"}
)
