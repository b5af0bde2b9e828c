package http2_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	xhttp2 "golang.org/x/net/http2"

	"example.com/plateau/internal/http2"
)

var goodFrames = []struct{ name, bytes, want string }{
	{"DATA", "000002 00 01 00000001 6869", `type 0 flags 0x1 stream 1 size 2 "hi"`},
	{"empty DATA", "000000 00 00 00000001", `type 0 flags 0x0 stream 1 size 0 ""`},
	{"padded DATA", "000005 00 08 00000001 02 6869 0000", `type 0 flags 0x8 stream 1 size 5 "hi"`},
	{"DATA of only padding", "000003 00 08 00000001 02 0000", `type 0 flags 0x8 stream 1 size 3 ""`},
	{"DATA with the flag for priority", "000002 00 20 00000001 6869", `type 0 flags 0x20 stream 1 size 2 "hi"`},
	{"reserved bit", "000000 00 00 80000003", `type 0 flags 0x0 stream 3 size 0 ""`},
	{"HEADERS", "000002 01 04 00000001 6869", `type 1 flags 0x4 stream 1 size 2 "hi"`},
	{"HEADERS with padding and priority", "000009 01 2c 00000003 01 80000001 0f 6869 00", `type 1 flags 0x2c stream 3 size 9 "hi"`},
	{"PRIORITY", "000005 02 00 00000003 00000001 0f", "type 2 flags 0x0 stream 3 size 5"},
	{"RST_STREAM", "000004 03 00 00000001 00000008", "type 3 flags 0x0 stream 1 size 4 code 8"},
	{"SETTINGS", "00000c 04 00 00000000 0003 00000064 00ff 00000001", "type 4 flags 0x0 stream 0 size 12 3=100 255=1"},
	{"SETTINGS out of range", "00000c 04 00 00000000 0002 00000002 0005 00003fff", "type 4 flags 0x0 stream 0 size 12 2=2 invalid 5=16383 invalid"},
	{"SETTINGS acknowledged", "000000 04 01 00000000", "type 4 flags 0x1 stream 0 size 0"},
	{"PING", "000008 06 00 00000000 3132333435363738", `type 6 flags 0x0 stream 0 size 8 "12345678"`},
	{"GOAWAY", "00000a 07 00 00000000 80000005 00000001 6869", "type 7 flags 0x0 stream 0 size 10 last 5 code 1"},
	{"WINDOW_UPDATE", "000004 08 00 00000000 80000100", "type 8 flags 0x0 stream 0 size 4 adds 256"},
	{"CONTINUATION", "000002 09 0c 00000001 6869", `type 9 flags 0xc stream 1 size 2 "hi"`},
	{"unknown type", "000001 fa ff 00000000 00", "type 250 flags 0xff stream 0 size 1"},
}

var badFrames = []struct {
	name, bytes string
	want        http2.Code
}{
	{"too large, before its payload", "004001 00 00 00000001", http2.FrameSizeError},
	{"DATA without a stream", "000000 00 00 00000000", http2.ProtocolError},
	{"DATA without its pad length", "000000 00 08 00000001", http2.FrameSizeError},
	{"DATA with too much padding", "000002 00 08 00000001 02 00", http2.ProtocolError},
	{"HEADERS without a stream", "000000 01 04 00000000", http2.ProtocolError},
	{"HEADERS with half a priority", "000004 01 24 00000001 00000000", http2.FrameSizeError},
	{"HEADERS with padding over its priority", "000006 01 2c 00000001 01 00000000 0f", http2.ProtocolError},
	{"HEADERS that depends on itself", "000005 01 24 00000001 80000001 0f", http2.ProtocolError},
	{"PRIORITY without a stream", "000005 02 00 00000000 00000001 0f", http2.ProtocolError},
	{"PRIORITY that depends on itself", "000005 02 00 00000001 00000001 0f", http2.ProtocolError},
	{"short PRIORITY", "000001 02 00 00000001 00", http2.FrameSizeError},
	{"RST_STREAM without a stream", "000004 03 00 00000000 00000008", http2.ProtocolError},
	{"short RST_STREAM", "000003 03 00 00000001 000008", http2.FrameSizeError},
	{"SETTINGS on a stream", "000000 04 00 00000001", http2.ProtocolError},
	{"half a setting", "000003 04 00 00000000 000300", http2.FrameSizeError},
	{"acknowledgement with a setting", "000006 04 01 00000000 0003 00000064", http2.FrameSizeError},
	{"PUSH_PROMISE", "000004 05 04 00000001 00000002", http2.ProtocolError},
	{"PING on a stream", "000008 06 00 00000001 0000000000000000", http2.ProtocolError},
	{"short PING", "000001 06 00 00000000 00", http2.FrameSizeError},
	{"GOAWAY on a stream", "000008 07 00 00000001 0000000000000000", http2.ProtocolError},
	{"short GOAWAY", "000004 07 00 00000000 00000000", http2.FrameSizeError},
	{"long WINDOW_UPDATE", "000005 08 00 00000000 0000000100", http2.FrameSizeError},
	{"CONTINUATION without a stream", "000000 09 04 00000000", http2.ProtocolError},
}

func describe(f *http2.Frame) string {
	text := fmt.Sprintf("type %d flags %#x stream %d size %d", f.Type, f.Flags, f.Stream, f.Size)
	switch f.Type {
	case http2.Data, http2.Headers, http2.Continuation, http2.Ping:
		text += fmt.Sprintf(" %q", f.Payload)
	case http2.Reset:
		text += fmt.Sprintf(" code %d", f.Code())
	case http2.GoAway:
		text += fmt.Sprintf(" last %d code %d", f.Number(), f.Code())
	case http2.WindowUpdate:
		text += fmt.Sprintf(" adds %d", f.Number())
	case http2.Settings:
		for s, err := range f.Settings {
			if text += fmt.Sprintf(" %d=%d", s.ID, s.Value); err != nil {
				text += " invalid"
			}
		}
	}
	return text
}

func TestGoodFrames(t *testing.T) {
	for _, c := range goodFrames {
		t.Run(c.name, func(t *testing.T) {
			var f http2.Frame
			whole := unhex(c.bytes)
			for n := range whole {
				if size, err := f.Parse(whole[:n]); size != 0 || err != nil {
					t.Fatalf("the first %d bytes: got size %d, %v", n, size, err)
				}
			}
			for _, b := range [][]byte{whole, slices.Concat(whole, []byte("trailing bytes"))} {
				if size, err := f.Parse(b); size != len(whole) || err != nil || describe(&f) != c.want {
					t.Errorf("%x: got %s in %d bytes, %v; want %s", b, describe(&f), size, err, c.want)
				}
			}
		})
	}
}

func TestBadFrames(t *testing.T) {
	for _, c := range badFrames {
		t.Run(c.name, func(t *testing.T) {
			var f http2.Frame
			whole := unhex(c.bytes)
			for n := range whole {
				if size, _ := f.Parse(whole[:n]); size != 0 {
					t.Fatalf("the first %d bytes are taken for a frame", n)
				}
			}
			for _, b := range [][]byte{whole, slices.Concat(whole, []byte("trailing bytes"))} {
				_, err := f.Parse(b)
				wantCode(t, err, c.want)
			}
		})
	}
}

func wantCode(t *testing.T, err error, want http2.Code) {
	t.Helper()
	if breach, ok := errors.AsType[*http2.Error](err); !ok || breach.Code != want {
		t.Errorf("got %#v, want %s", err, want)
	}
}

func TestFramesAreWrittenAsXNetWritesThem(t *testing.T) {
	block, ping := bytes.Repeat([]byte("b"), 2*http2.MaxPayload), [8]byte([]byte("12345678"))
	ours := http2.AppendHeaders(nil, 1, block)
	http2.SetEndStream(ours)
	ours = http2.AppendData(ours, http2.MaxStreamID, []byte("hi"))
	ours = http2.AppendReset(ours, 3, http2.Cancel)
	ours = http2.AppendSettings(ours, 0, http2.Setting{ID: http2.InitialWindowSize, Value: 70000})
	ours = http2.AppendPing(ours, http2.Ack, ping)
	ours = http2.AppendGoAway(ours, 5, http2.EnhanceYourCalm, "why")
	ours = http2.AppendWindowUpdate(ours, 7, http2.MaxWindow)

	var theirs bytes.Buffer
	f := xhttp2.NewFramer(&theirs, nil)
	err := errors.Join(
		f.WriteHeaders(xhttp2.HeadersFrameParam{StreamID: 1, BlockFragment: block[:http2.MaxPayload], EndStream: true}),
		f.WriteContinuation(1, true, block[http2.MaxPayload:]),
		f.WriteData(http2.MaxStreamID, false, []byte("hi")),
		f.WriteRSTStream(3, xhttp2.ErrCodeCancel),
		f.WriteSettings(xhttp2.Setting{ID: xhttp2.SettingInitialWindowSize, Val: 70000}),
		f.WritePing(true, ping),
		f.WriteGoAway(5, xhttp2.ErrCodeEnhanceYourCalm, []byte("why")),
		f.WriteWindowUpdate(7, http2.MaxWindow),
	)
	if err != nil || !bytes.Equal(ours, theirs.Bytes()) {
		t.Errorf("without the block: got %x, want %x, %v", bytes.ReplaceAll(ours, []byte("bb"), nil), bytes.ReplaceAll(theirs.Bytes(), []byte("bb"), nil), err)
	}
}
