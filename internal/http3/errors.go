package http3

import "example.com/plateau/internal/httpmsg"

// A code says why a stream or a connection ended (RFC 9114, section 8.1, and RFC 9204, section 6).
type code uint64

const (
	noError              code = 0x100
	internalError        code = 0x102
	streamCreationError  code = 0x103
	closedCriticalStream code = 0x104
	frameUnexpected      code = 0x105
	frameError           code = 0x106
	excessiveLoad        code = 0x107
	idError              code = 0x108
	settingsError        code = 0x109
	missingSettings      code = 0x10a
	requestRejected      code = 0x10b
	messageError         code = 0x10e
	decompressionFailed  code = 0x200
	encoderStreamError   code = 0x201
)

// A breach is a fault of the client's that ends its connection.
type breach struct {
	code   code
	reason string
}

func (b *breach) Error() string { return b.reason }

// Unwrap gives the error the form that it has in every other protocol.
func (b *breach) Unwrap() error { return &httpmsg.Error{Status: 400, Reason: b.reason} }

var (
	errNoControlStream = &breach{streamCreationError, "the client allows no control stream"}
	errStreamType      = &breach{streamCreationError, "the client opened a push stream, or a second stream of one kind"}
	errCriticalStream  = &breach{closedCriticalStream, "the client ended its control stream or a QPACK stream"}
	errUnexpectedFrame = &breach{frameUnexpected, "a frame is not allowed at this place"}
	errFrameSize       = &breach{frameError, "a frame is cut short, or has the wrong size for its type"}
	errOverhead        = &breach{excessiveLoad, "too many frames carry nothing"}
	errManyHeads       = &breach{excessiveLoad, "too many large heads are unfinished"}
	errPushID          = &breach{idError, "a frame names a push that it cannot"}
	errSetting         = &breach{settingsError, "a setting is repeated, or belongs to HTTP/2"}
	errNoSettings      = &breach{missingSettings, "the control stream does not begin with SETTINGS"}
	errFieldSection    = &breach{decompressionFailed, "a field section cannot be decoded"}
	errDynamicTable    = &breach{encoderStreamError, "the client uses a dynamic table, which the settings do not allow"}
)

// These are answered with their status.
var (
	errNoHead          = &httpmsg.Error{Status: 400, Reason: "the stream ended before its head"}
	errExtendedConnect = &httpmsg.Error{Status: 501, Reason: "CONNECT is not supported"}
)
