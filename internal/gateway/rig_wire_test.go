package gateway_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// A wire is a connection on which a test chooses every byte.
type wire struct {
	net.Conn
	in *bufio.Reader
	t  *testing.T
}

func newWire(t *testing.T, conn net.Conn) *wire {
	_ = conn.SetDeadline(time.Now().Add(patience)) // if it is closed, its first use says so
	return &wire{conn, bufio.NewReader(conn), t}
}

// Dial connects to the gateway, through TLS if the front protocol has it.
func (gw *rig) Dial() *wire {
	gw.t.Helper()
	return gw.Secure(gw.DialTCP())
}

// DialTCP connects to the gateway and sends nothing, not even a handshake.
func (gw *rig) DialTCP() *wire {
	gw.t.Helper()
	conn, err := gw.connect()
	check(gw.t, err)
	gw.t.Cleanup(func() { conn.Close() })
	return newWire(gw.t, conn)
}

// Secure makes the handshake, if the front protocol has one.
func (gw *rig) Secure(w *wire) *wire {
	gw.t.Helper()
	if !gw.front.isTLS() {
		return w
	}
	config := gw.clientTLS()
	if gw.front == h2 {
		config.NextProtos = []string{"h2"}
	}
	conn := tls.Client(w.Conn, config)
	check(gw.t, conn.Handshake())
	return newWire(gw.t, conn)
}

func (w *wire) Read(p []byte) (int, error) { return w.in.Read(p) }

// Send writes text. The peer may rightly have closed, so a failure is left for
// the next read to find.
func (w *wire) Send(text string) { _, _ = io.WriteString(w.Conn, text) }

// CloseWrite half-closes the connection.
func (w *wire) CloseWrite() {
	w.t.Helper()
	check(w.t, w.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

// ReadHead returns a message's head as sent, or "" if the connection ends first.
func (w *wire) ReadHead() string {
	var head string
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := w.in.ReadString('\n')
		if err != nil {
			return ""
		}
		head += line
	}
	return head
}

// Reply reads one reply, to a request that was not a HEAD.
func (w *wire) Reply() reply {
	w.t.Helper()
	r, err := readReply(http.ReadResponse(w.in, nil))
	check(w.t, err)
	return r
}

// Rest waits for the peer to close, and returns what came before that.
func (w *wire) Rest() string {
	w.t.Helper()
	rest, err := io.ReadAll(w.in)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the connection stayed open, after %.200q", rest)
	}
	return string(rest)
}

// WantClosed checks that the peer closes with nothing more to say.
func (w *wire) WantClosed() {
	w.t.Helper()
	want(w.t, "bytes before the close", w.Rest(), "")
}

// message joins the lines of a head, and ends it.
func message(lines ...string) string { return strings.Join(lines, "\r\n") + "\r\n\r\n" }

// get returns the bytes of a GET.
func get(target string, fields ...string) string {
	return message(append([]string{"GET " + target + " HTTP/1.1", "Host: gateway.test"}, fields...)...)
}

// post returns the bytes of a POST's head.
func post(target string, fields ...string) string {
	return "POST" + strings.TrimPrefix(get(target, fields...), "GET")
}

// frames is an HTTP/2 connection on which a test chooses every frame.
type frames struct {
	*http2.Framer
	t       *testing.T
	encoder *hpack.Encoder
	encoded bytes.Buffer
}

func newFrames(w *wire, settings ...http2.Setting) *frames {
	f := &frames{Framer: http2.NewFramer(w.Conn, w.in), t: w.t}
	f.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	f.encoder = hpack.NewEncoder(&f.encoded)
	_ = f.WriteSettings(settings...) // as in Send
	return f
}

// asClient begins HTTP/2 on a connection to the gateway.
func (w *wire) asClient() *frames {
	w.Send(http2.ClientPreface)
	return newFrames(w)
}

// asServer begins HTTP/2 on a connection from the gateway.
func (w *wire) asServer(settings ...http2.Setting) *frames {
	_, _ = w.in.Discard(len(http2.ClientPreface)) // as in Send
	return newFrames(w, settings...)
}

// block encodes fields, each written as in "accept: */*".
func (f *frames) block(fields ...string) []byte {
	f.encoded.Reset()
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		_ = f.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) // to a buffer
	}
	return f.encoded.Bytes()
}

// Headers sends one HEADERS frame.
func (f *frames) Headers(stream uint32, end bool, fields ...string) {
	_ = f.WriteHeaders(http2.HeadersFrameParam{ // as in Send
		StreamID: stream, BlockFragment: f.block(fields...), EndHeaders: true, EndStream: end,
	})
}

// pseudo returns the fields of a request.
func pseudo(method, path string, fields ...string) []string {
	return append([]string{":method: " + method, ":scheme: http", ":authority: gateway.test", ":path: " + path}, fields...)
}

// Next returns the next frame that is not housekeeping, or nil if the connection ends.
func (f *frames) Next() http2.Frame {
	for {
		frame, err := f.ReadFrame()
		if err != nil {
			return nil
		}
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			if !frame.IsAck() {
				_ = f.WriteSettingsAck() // as in Send
			}
		case *http2.WindowUpdateFrame, *http2.PingFrame:
		default:
			return frame
		}
	}
}

// WantHeaders returns the next frame, which must be a HEADERS with that status.
func (f *frames) WantHeaders(status string) *http2.MetaHeadersFrame {
	f.t.Helper()
	frame := f.Next()
	headers, ok := frame.(*http2.MetaHeadersFrame)
	if !ok {
		f.t.Fatalf("got %v, want HEADERS", frame)
	}
	want(f.t, "status", headers.PseudoValue("status"), status)
	return headers
}
