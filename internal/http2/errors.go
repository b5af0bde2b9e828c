package http2

import (
	"fmt"

	"example.com/plateau/internal/httpmsg"
)

// A Code says why a stream or a connection ended.
type Code uint32

// The codes of RFC 9113, section 7.
const (
	NoError Code = iota
	ProtocolError
	InternalError
	FlowControlError
	SettingsTimeout
	StreamClosed
	FrameSizeError
	RefusedStream
	Cancel
	CompressionError
	ConnectError
	EnhanceYourCalm
	InadequateSecurity
	HTTP11Required
)

var codeNames = [...]string{
	"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED", "FRAME_SIZE_ERROR",
	"REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
}

func (c Code) String() string {
	if c < Code(len(codeNames)) {
		return codeNames[c]
	}
	return fmt.Sprintf("error code %#x", uint32(c))
}

// An Error is a breach of the protocol by the peer. Its text never quotes the peer.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Unwrap gives the error the form that it has in every other protocol.
func (e *Error) Unwrap() error { return &httpmsg.Error{Status: 400, Reason: e.Reason} }

// These end the connection.
var (
	errFrameTooLarge  = &Error{FrameSizeError, "a frame is larger than the settings allow"}
	errFrameSize      = &Error{FrameSizeError, "a frame has the wrong size for its type"}
	errNeedsStream    = &Error{ProtocolError, "a frame that belongs to a stream names none"}
	errHasStream      = &Error{ProtocolError, "a frame that belongs to the connection names a stream"}
	errPadding        = &Error{ProtocolError, "a frame's padding is longer than the frame"}
	errSelfDependency = &Error{ProtocolError, "a stream depends on itself"}
	errPush           = &Error{ProtocolError, "server push is not allowed"}
	errSetting        = &Error{ProtocolError, "a setting is out of range"}
	errWindowSetting  = &Error{FlowControlError, "the initial window is too large"}

	errBlockCutShort = &Error{CompressionError, "a field block ends within a field"}
	errInteger       = &Error{CompressionError, "an integer in a field block is too large"}
	errIndex         = &Error{CompressionError, "a field refers to an entry that the table lacks"}
	errTableSize     = &Error{CompressionError, "the table's size is set too large, or after a field"}
	errHuffman       = &Error{CompressionError, "a string has an invalid Huffman code"}
	errExpansion     = &Error{EnhanceYourCalm, "a field block expands to many times the limit"}
)

// These make a message malformed, and end only its stream.
var (
	errFieldName     = &Error{ProtocolError, "a field name is malformed, or not in lower case"}
	errFieldValue    = &Error{ProtocolError, "a field value holds a control character"}
	errFieldSpace    = &Error{ProtocolError, "a field value begins or ends with white space"}
	errPseudoOrder   = &Error{ProtocolError, "a pseudo-header is repeated, or follows a regular field"}
	errPseudoSet     = &Error{ProtocolError, "a pseudo-header is missing, invalid, or does not belong in this message"}
	errConnection    = &Error{ProtocolError, "a field such as Connection or Transfer-Encoding is not allowed in HTTP/2"}
	errLength        = &Error{ProtocolError, "the Content-Length is not one number"}
	errStatus        = &Error{ProtocolError, "the status is malformed, or not allowed in HTTP/2"}
	errInterimIsLast = &Error{ProtocolError, "an interim response ends its stream"}

	// ErrBodyLength is for a body that is longer or shorter than was declared.
	ErrBodyLength = &Error{ProtocolError, "the Content-Length does not fit the body"}
)

// This one is answered with its status.
var errHostMismatch = &httpmsg.Error{Status: 400, Reason: "Host and :authority differ"}
