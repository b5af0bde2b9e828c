package http2

import "encoding/binary"

// A Setting is one entry of a SETTINGS frame.
type Setting struct {
	ID    uint16
	Value uint32
}

// The IDs of RFC 9113, section 6.5.2, and RFC 8441.
const (
	HeaderTableSize       = 1
	EnablePush            = 2
	MaxConcurrentStreams  = 3
	InitialWindowSize     = 4
	maxFrameSize          = 5
	MaxHeaderListSize     = 6
	EnableConnectProtocol = 8
)

const settingSize = 6

// Settings yields the entries of a SETTINGS frame, each with an *Error if it is out of range.
func (f *Frame) Settings(yield func(Setting, error) bool) {
	for b := f.Payload; len(b) > 0; b = b[settingSize:] {
		s := Setting{binary.BigEndian.Uint16(b), binary.BigEndian.Uint32(b[2:])}
		if !yield(s, s.check()) {
			return
		}
	}
}

func (s Setting) check() error {
	switch {
	case (s.ID == EnablePush || s.ID == EnableConnectProtocol) && s.Value > 1,
		s.ID == maxFrameSize && (s.Value < MaxPayload || s.Value >= 1<<24):
		return errSetting
	case s.ID == InitialWindowSize && s.Value > MaxWindow:
		return errWindowSetting
	}
	return nil
}

// AppendSettings writes a SETTINGS frame.
func AppendSettings(b []byte, flags Flags, settings ...Setting) []byte {
	b = appendHeader(b, Settings, flags, 0, settingSize*len(settings))
	for _, s := range settings {
		b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(b, s.ID), s.Value)
	}
	return b
}
