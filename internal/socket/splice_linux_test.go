//go:build !portable

package socket_test

import (
	"errors"
	"io"
	"net"
	"testing"

	"example.com/plateau/internal/socket"
)

// pipeOf returns a pipe that holds text, or nil if there is none to be had.
func pipeOf(t *testing.T, from *socket.Conn, sender net.Conn, text string) *socket.Pipe {
	t.Helper()
	_, err := io.WriteString(sender, text)
	check(t, err)
	pipe, err := from.ReadPipe(int64(len(text)))
	check(t, err)
	return pipe
}

func wantText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %q and the error %v, want %q", got, err, want)
	}
}

func TestAPipeTakesNoMoreThanItsLimitAndLeavesTheEndToRead(t *testing.T) {
	l := listen(t)
	from, sender := pair(t, l)
	to, receiver := pair(t, l)
	_, err := io.WriteString(sender, "onetwo")
	check(t, errors.Join(err, sender.Close()))

	for _, want := range []string{"one", "two"} {
		pipe, err := from.ReadPipe(3)
		check(t, err)
		_, err = to.WritePipe(pipe)
		check(t, err)
		wantText(t, receiver, want)
	}
	if pipe, err := from.ReadPipe(3); pipe != nil || err != nil {
		t.Fatalf("at the end, ReadPipe returned %v and %v", pipe, err)
	}
	if _, err := from.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("Read returned %v, want the end", err)
	}
}

func TestBytesLeftInAPipeReachNobodyElse(t *testing.T) {
	l := listen(t)
	from, sender := pair(t, l)
	gone, _ := pair(t, l)
	gone.Close()
	if _, err := gone.WritePipe(pipeOf(t, from, sender, "secret")); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("writing to a closed connection returned %v", err)
	}

	to, receiver := pair(t, l)
	_, err := to.WritePipe(pipeOf(t, from, sender, "public"))
	check(t, err)
	wantText(t, receiver, "public")
}

func TestWhenPipesRunOutTheBytesAreLeftToRead(t *testing.T) {
	l := listen(t)
	from, sender := pair(t, l)
	to, receiver := pair(t, l)
	var held []*socket.Pipe
	for range socket.PipeDescriptors() / 2 {
		held = append(held, pipeOf(t, from, sender, "p"))
	}
	if pipeOf(t, from, sender, "copied") != nil {
		t.Fatalf("got more than %d pipes", len(held))
	}
	wantText(t, from, "copied")

	for _, pipe := range held {
		_, err := to.WritePipe(pipe)
		check(t, err)
		wantText(t, receiver, "p")
	}
}
