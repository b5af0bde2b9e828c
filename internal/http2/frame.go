package http2

import "encoding/binary"

// Preface is what a client sends before its first frame.
const Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

const (
	// HeaderSize is the size of a frame without its payload.
	HeaderSize = 9
	// MaxPayload is the default limit on a frame. Larger ones are neither taken nor sent,
	// so no stream holds up the others for long.
	MaxPayload = 16 << 10
	// DefaultWindow is the size of each flow-control window until the peer changes it.
	DefaultWindow = 1<<16 - 1
	// MaxWindow is the largest size of a window.
	MaxWindow = 1<<31 - 1
	// MaxStreamID is the last stream that a connection can have.
	MaxStreamID = 1<<31 - 1
)

// A FrameType is the type of a frame.
type FrameType uint8

// The types of RFC 9113, section 6.
const (
	Data FrameType = iota
	Headers
	Priority
	Reset
	Settings
	PushPromise
	Ping
	GoAway
	WindowUpdate
	Continuation
)

// Flags are the flags of a frame, whose meaning depends on its type.
type Flags uint8

// The flags.
const (
	EndStream   Flags = 0x01
	Ack         Flags = 0x01
	EndHeaders  Flags = 0x04
	padded      Flags = 0x08
	prioritised Flags = 0x20
)

// A Frame points into the bytes that it was parsed from.
type Frame struct {
	Type   FrameType
	Flags  Flags
	Stream uint32
	// Size is the payload's size as sent, which is what flow control counts.
	Size int
	// Payload has no padding and no priority.
	Payload []byte
}

// Has reports whether a flag is set.
func (f *Frame) Has(flag Flags) bool { return f.Flags&flag != 0 }

// Number returns the increment of a WINDOW_UPDATE, or the last stream of a GOAWAY.
func (f *Frame) Number() uint32 { return uint31(f.Payload) }

// Code returns the code of a RST_STREAM or a GOAWAY.
func (f *Frame) Code() Code {
	if f.Type == GoAway {
		return Code(binary.BigEndian.Uint32(f.Payload[4:]))
	}
	return Code(binary.BigEndian.Uint32(f.Payload))
}

func uint31(b []byte) uint32 { return binary.BigEndian.Uint32(b) & MaxStreamID }

// Parse reads the frame at the start of b, and returns its size. Zero and no error
// means that more bytes are needed. An error is an *Error that ends the connection.
func (f *Frame) Parse(b []byte) (int, error) {
	if len(b) < HeaderSize {
		return 0, nil
	}
	f.Size, f.Type, f.Flags, f.Stream = int(binary.BigEndian.Uint32(b)>>8), FrameType(b[3]), Flags(b[4]), uint31(b[5:])
	end := HeaderSize + f.Size
	switch {
	case f.Size > MaxPayload:
		return 0, errFrameTooLarge
	case len(b) < end:
		return 0, nil
	}
	f.Payload = b[HeaderSize:end:end]
	if err := f.check(); err != nil {
		return 0, err
	}
	return end, nil
}

// BeginsHeaders reports whether b is the start of a HEADERS frame.
func BeginsHeaders(b []byte) bool { return len(b) > 3 && FrameType(b[3]) == Headers }

const prioritySize = 5

func (f *Frame) check() error {
	switch f.Type {
	case Data, Headers, Priority, Reset, Continuation:
		if f.Stream == 0 {
			return errNeedsStream
		}
	case Settings, Ping, GoAway:
		if f.Stream != 0 {
			return errHasStream
		}
	case PushPromise:
		return errPush
	}

	rightSize := true
	switch f.Type {
	case Data, Headers:
		return f.trim()
	case Priority:
		rightSize = f.Size == prioritySize
		if rightSize && uint31(f.Payload) == f.Stream {
			return errSelfDependency
		}
	case Reset, WindowUpdate:
		rightSize = f.Size == 4
	case Settings:
		rightSize = f.Size%settingSize == 0 && (f.Size == 0 || !f.Has(Ack))
	case Ping:
		rightSize = f.Size == 8
	case GoAway:
		rightSize = f.Size >= 8
	}
	if !rightSize {
		return errFrameSize
	}
	return nil
}

// trim takes padding and priority off the payload.
func (f *Frame) trim() error {
	p, padding := f.Payload, 0
	if f.Has(padded) {
		if len(p) == 0 {
			return errFrameSize
		}
		p, padding = p[1:], int(p[0])
	}
	if f.Type == Headers && f.Has(prioritised) {
		if len(p) < prioritySize {
			return errFrameSize
		}
		if uint31(p) == f.Stream {
			return errSelfDependency
		}
		p = p[prioritySize:]
	}
	if padding > len(p) {
		return errPadding
	}
	f.Payload = p[:len(p)-padding]
	return nil
}

func appendHeader(b []byte, t FrameType, flags Flags, stream uint32, size int) []byte {
	return append(b, byte(size>>16), byte(size>>8), byte(size), byte(t), byte(flags),
		byte(stream>>24), byte(stream>>16), byte(stream>>8), byte(stream))
}

// AppendData writes a DATA frame of at most MaxPayload bytes.
func AppendData(b []byte, stream uint32, data []byte) []byte {
	return append(appendHeader(b, Data, 0, stream, len(data)), data...)
}

// AppendHeaders writes a field block as a HEADERS frame, with CONTINUATIONs if it needs them.
func AppendHeaders(b []byte, stream uint32, block []byte) []byte {
	t := Headers
	for ; len(block) > MaxPayload; t, block = Continuation, block[MaxPayload:] {
		b = append(appendHeader(b, t, 0, stream, MaxPayload), block[:MaxPayload]...)
	}
	return append(appendHeader(b, t, EndHeaders, stream, len(block)), block...)
}

// SetEndStream makes the DATA or HEADERS frame at the start of b the last of its stream.
func SetEndStream(b []byte) { b[4] |= byte(EndStream) }

// AppendReset writes a RST_STREAM frame.
func AppendReset(b []byte, stream uint32, code Code) []byte {
	return binary.BigEndian.AppendUint32(appendHeader(b, Reset, 0, stream, 4), uint32(code))
}

// AppendWindowUpdate writes a WINDOW_UPDATE frame. Stream zero is the connection.
func AppendWindowUpdate(b []byte, stream uint32, increment int) []byte {
	return binary.BigEndian.AppendUint32(appendHeader(b, WindowUpdate, 0, stream, 4), uint32(increment))
}

// AppendPing writes a PING frame.
func AppendPing(b []byte, flags Flags, data [8]byte) []byte {
	return append(appendHeader(b, Ping, flags, 0, len(data)), data[:]...)
}

// AppendGoAway writes a GOAWAY frame, with a reason for the people who debug the peer.
func AppendGoAway(b []byte, lastStream uint32, code Code, reason string) []byte {
	b = binary.BigEndian.AppendUint32(appendHeader(b, GoAway, 0, 0, 8+len(reason)), lastStream)
	return append(binary.BigEndian.AppendUint32(b, uint32(code)), reason...)
}
