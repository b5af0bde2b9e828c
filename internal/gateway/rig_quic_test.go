package gateway_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"

	"example.com/plateau/internal/testkit/wait"
)

func (gw *rig) quicTransport(config *tls.Config) *http3.Transport {
	transport := &http3.Transport{
		TLSClientConfig:    config,
		DisableCompression: true,
		Dial: func(ctx context.Context, _ string, config *tls.Config, options *quic.Config) (*quic.Conn, error) {
			return gw.connectQUIC(ctx, config, options)
		},
	}
	gw.t.Cleanup(func() { transport.Close() })
	return transport
}

func (gw *rig) connectQUIC(ctx context.Context, config *tls.Config, options *quic.Config) (*quic.Conn, error) {
	addr := gw.Addr("main")
	if addr == nil {
		return nil, net.ErrClosed
	}
	config.NextProtos = []string{http3.NextProtoH3}
	return quic.DialAddr(ctx, addr.String(), config, options)
}

// A quicWire is a QUIC connection on which a test speaks HTTP/3 by hand.
type quicWire struct {
	*quic.Conn
	t *testing.T
}

func (gw *rig) DialQUIC() quicWire {
	gw.t.Helper()
	conn, err := gw.connectQUIC(gw.t.Context(), gw.clientTLS(), nil)
	check(gw.t, err)
	gw.t.Cleanup(func() { _ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") })
	return quicWire{conn, gw.t}
}

// Open begins a request with the bytes of frames.
func (w quicWire) Open(frames string) *quic.Stream {
	w.t.Helper()
	stream, err := w.OpenStreamSync(w.t.Context())
	check(w.t, err)
	check(w.t, stream.SetDeadline(time.Now().Add(patience)))
	_, _ = io.WriteString(stream, frames) // the gateway may refuse them halfway
	return stream
}

// Send is Open for a whole request.
func (w quicWire) Send(frames string) *quic.Stream {
	w.t.Helper()
	stream := w.Open(frames)
	stream.Close()
	return stream
}

// WantClosed checks that the gateway closes the connection with code.
func (w quicWire) WantClosed(code http3.ErrCode) {
	w.t.Helper()
	wait.Receive(w.t, w.Context().Done(), "the connection's end")
	err := context.Cause(w.Context())
	if closed, ok := errors.AsType[*quic.ApplicationError](err); !ok || !closed.Remote || http3.ErrCode(closed.ErrorCode) != code {
		w.t.Errorf("the connection ended with %v, want %v", err, code)
	}
}

// The types of HTTP/3 frames.
const (
	h3Data     = 0x0
	h3Headers  = 0x1
	h3Settings = 0x4
	h3GoAway   = 0x7
	h3Reserved = 0x21
)

func h3Frame(kind uint64, payload string) string {
	return string(quicvarint.Append(quicvarint.Append(nil, kind), uint64(len(payload)))) + payload
}

// h3Fields returns a HEADERS frame of names and values in turn.
func h3Fields(pairs ...string) string {
	var block strings.Builder
	encoder := qpack.NewEncoder(&block)
	for i := 0; i < len(pairs); i += 2 {
		_ = encoder.WriteField(qpack.HeaderField{Name: pairs[i], Value: pairs[i+1]})
	}
	return h3Frame(h3Headers, block.String())
}

func h3Head(method, path string, pairs ...string) string {
	return h3Fields(append([]string{":method", method, ":scheme", "https", ":authority", "gateway.test", ":path", path}, pairs...)...)
}

func readH3Frame(t *testing.T, from io.Reader, wantKind uint64) []byte {
	t.Helper()
	kind, err := quicvarint.Read(quicvarint.NewReader(from))
	check(t, err)
	want(t, "type of frame", kind, wantKind)
	size, err := quicvarint.Read(quicvarint.NewReader(from))
	check(t, err)
	var payload bytes.Buffer
	_, err = io.CopyN(&payload, from, int64(size))
	check(t, err)
	return payload.Bytes()
}

// readH3Head returns the next head, as lines such as ":status: 200".
func readH3Head(t *testing.T, from io.Reader) (lines []string) {
	t.Helper()
	for next := qpack.NewDecoder().Decode(readH3Frame(t, from, h3Headers)); ; {
		field, err := next()
		if errors.Is(err, io.EOF) {
			return lines
		}
		check(t, err)
		lines = append(lines, field.Name+": "+field.Value)
	}
}

func wantH3Reset(t *testing.T, stream io.Reader, code http3.ErrCode) {
	t.Helper()
	_, err := io.ReadAll(stream)
	if reset, ok := errors.AsType[*quic.StreamError](err); !ok || http3.ErrCode(reset.ErrorCode) != code {
		t.Errorf("the stream ended with %v, want %v", err, code)
	}
}
