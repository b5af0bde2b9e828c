package gateway_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"example.com/plateau/internal/testkit/wait"
)

// Chromium reads the response only after the whole upload.
func TestAnHTTP3UploadMayEndAfterItsRefusal(t *testing.T) {
	gw := overQUIC.start(t, setup{Route: "max_body: 1KB"})
	w, body := gw.DialQUIC(), h3Frame(0, noise(2<<20)) // more than any window
	// The gateway rightly stops an upload that a busy machine has paused.
	wait.Until(t, "a whole upload is taken", func() bool {
		stream := w.Open(h3Head("POST", "/", "content-length", "2097152"))
		_, err := io.WriteString(stream, body)
		stream.Close()
		want(t, "status", readH3Head(t, stream)[0], ":status: 413")
		return err == nil
	})
}

func TestARefusedHTTP3UploadThatStallsIsStopped(t *testing.T) {
	t.Parallel()
	gw := overQUIC.start(t, setup{Route: "max_body: 1KB"})
	stream := gw.DialQUIC().Open(h3Head("POST", "/", "content-length", "2000"))
	want(t, "status", readH3Head(t, stream)[0], ":status: 413")
	_, err := io.Copy(io.Discard, stream)
	check(t, err)
	wait.Receive(t, stream.Context().Done(), "the end of the upload")
	stop := &quic.StreamError{StreamID: stream.StreamID(), ErrorCode: quic.StreamErrorCode(http3.ErrCodeNoError), Remote: true}
	if cause := context.Cause(stream.Context()); !errors.Is(cause, stop) {
		t.Errorf("the upload ended with %v, want %v", cause, stop)
	}
}
