package proxy

import (
	"io"
	"testing"

	"example.com/plateau/internal/gateway/front"
)

type readerBody struct {
	front.Body
	read func(p []byte) int
}

func (b readerBody) Read(p []byte) (int, error) { return b.read(p), nil }

func TestAnEarlierAttemptsReadReachesTheLastAttempt(t *testing.T) {
	body := &requestBody{from: readerBody{read: func(p []byte) int { return copy(p, "first") }}}
	wantRead := func(r io.Reader, want string) {
		t.Helper()
		p := make([]byte, 16)
		if n, err := r.Read(p); string(p[:n]) != want {
			t.Fatalf("read %q and %v, want %q", p[:n], err, want)
		}
	}
	earlier := body.open(maxReplay)
	wantRead(earlier, "first")

	// The last attempt begins, and is answered, while the earlier one waits for the client.
	var last *bodyReader
	body.from = readerBody{read: func(p []byte) int {
		body.rewind()
		last = body.open(maxReplay)
		wantRead(last, "first")
		body.stopKeeping()
		return copy(p, "second")
	}}
	wantRead(earlier, "")
	wantRead(last, "second")
}
