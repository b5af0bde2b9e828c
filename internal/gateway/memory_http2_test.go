package gateway_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// A cannedStream is the frames of a message, to be sent on any stream without allocating.
type cannedStream []byte

func newCannedStream(body string, fields ...string) cannedStream {
	var out bytes.Buffer
	f := &frames{Framer: http2.NewFramer(&out, nil)}
	f.encoder = hpack.NewEncoder(&f.encoded)
	if f.Headers(1, body == "", fields...); body != "" {
		_ = f.WriteData(1, true, []byte(body)) // to a buffer
	}
	return out.Bytes()
}

const frameHeaderSize = 9

func payloadSize(frame []byte) int { return int(binary.BigEndian.Uint32(frame) >> 8) }

func (c cannedStream) send(w *wire, stream uint32) error {
	for rest := c; len(rest) > 0; rest = rest[frameHeaderSize+payloadSize(rest):] {
		binary.BigEndian.PutUint32(rest[5:], stream)
	}
	_, err := w.Write(c)
	return err
}

// readToEndOfStream returns the next stream that ends, and the last payload of it, without allocating.
func readToEndOfStream(w *wire, buffer []byte) (stream uint32, payload []byte, err error) {
	for header := buffer[:frameHeaderSize]; ; {
		if _, err := io.ReadFull(w.in, header); err != nil {
			return 0, nil, err
		}
		payload = buffer[frameHeaderSize:][:payloadSize(header)]
		if _, err := io.ReadFull(w.in, payload); err != nil {
			return 0, nil, err
		}
		if http2.FrameType(header[3]) <= http2.FrameHeaders && http2.Flags(header[4]).Has(http2.FlagDataEndStream) {
			return binary.BigEndian.Uint32(header[5:]), payload, nil
		}
	}
}

func TestAnHTTP2RequestAllocatesNothing(t *testing.T) {
	for _, back := range []protocol{h1, h2c} {
		for name, c := range map[string]struct {
			request cannedStream
			end     string
		}{
			"GET":  {newCannedStream("", pseudo("GET", "/orders/7?full", "user-agent: test", "cookie: a=1", "cookie: b=2")...), "\r\n\r\n"},
			"POST": {newCannedStream("order", pseudo("POST", "/orders")...), "order"},
		} {
			t.Run(fmt.Sprint(name, "-", back), func(t *testing.T) {
				script := replyAfterEach(c.end, okReply)
				if back == h2c {
					script = answerEachStream
				}
				w := startBare(t, startScripted(t, back, script)).Dial()
				w.asClient()
				stream, buffer := uint32(1), make([]byte, 4096)
				wantNoAllocations(t, func() {
					check(t, c.request.send(w, stream))
					_, body, err := readToEndOfStream(w, buffer)
					if stream += 2; err != nil || (len(body) > 0 && string(body) != "ok") {
						t.Fatalf("got %q, %v", body, err)
					}
				})
			})
		}
	}
}

func answerEachStream(w *wire) {
	_ = w.asServer().WriteWindowUpdate(0, 1<<20) // as in Send
	reply, buffer := newCannedStream("ok", ":status: 200", "content-length: 2"), make([]byte, 4096)
	for {
		if stream, _, err := readToEndOfStream(w, buffer); err != nil || reply.send(w, stream) != nil {
			return
		}
	}
}
