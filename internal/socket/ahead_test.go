package socket_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/testkit/wait"
)

// parkUntil parks conn, calls cause, and waits for the handler.
func parkUntil(t *testing.T, conn *socket.Conn, cause func() error) {
	t.Helper()
	woken := make(signal, 1)
	if !conn.Park(woken) {
		t.Fatal("a silent connection cannot be parked")
	}
	check(t, cause())
	wait.Receive(t, woken, "the callback")
}

func send(w io.Writer, text string) func() error {
	return func() error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func TestTakeHandsOverWhatReadHasLeft(t *testing.T) {
	conn, peer := pair(t, listen(t))
	parkUntil(t, conn, send(peer, "abcdef"))
	first := make([]byte, 2)
	_, err := io.ReadFull(conn, first)
	check(t, err)
	rest, err := conn.Take()
	check(t, err)
	if got := string(first) + "|" + string(rest.Buffer.Bytes[rest.Start:rest.End]); got != "ab|cdef" {
		t.Errorf("got %q", got)
	}
	if again, err := conn.Take(); again.Buffer != nil || !errors.Is(err, socket.ErrWouldBlock) {
		t.Errorf("a drained connection gave %+v, %v", again, err)
	}
}

// The kernel tells of a reset once. If the poller's read swallowed it, a reply
// that was cut short would seem to have ended well.
func TestAResetThatThePollerMetStaysAnError(t *testing.T) {
	conn, peer := pair(t, listen(t))
	parkUntil(t, conn, func() error { return errors.Join(peer.SetLinger(0), peer.Close()) })
	_, takeErr := conn.Take()
	_, readErr := conn.Read(make([]byte, 1))
	for _, err := range []error{takeErr, readErr} {
		if err == nil || errors.Is(err, io.EOF) || errors.Is(err, socket.ErrWouldBlock) {
			t.Errorf("got %v after a reset", err)
		}
	}
}

func TestAwaitEndsWithItsLimit(t *testing.T) {
	conn, _ := pair(t, listen(t))
	conn.LimitReads(0, 10*time.Millisecond)
	if _, err := conn.Await(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Await: %v", err)
	}
}

func TestBytesKeepTheirOrderHoweverTheyAreTaken(t *testing.T) {
	conn, peer := pair(t, listen(t))
	conn.LimitReads(0, 15*time.Second)
	sent := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		defer peer.Close()
		random := rand.New(rand.NewPCG(1, 0))
		for rest := sent; len(rest) > 0; {
			n, err := peer.Write(rest[:min(len(rest), 1+random.IntN(3*buffer.Small))])
			if err != nil {
				return
			}
			rest = rest[n:]
		}
	}()

	random := rand.New(rand.NewPCG(2, 0))
	var got []byte
	var err error
	for err == nil {
		var arrival socket.Arrival
		if woken := make(signal, 1); random.IntN(3) == 0 && conn.Park(woken) {
			wait.Receive(t, woken, "the callback")
		}
		if random.IntN(2) == 0 {
			arrival, err = conn.Await()
		}
		if arrival.Buffer != nil {
			got = append(got, arrival.Buffer.Bytes[arrival.Start:arrival.End]...)
			arrival.Buffer.Return()
		} else if err == nil {
			piece := make([]byte, 1+random.IntN(2*buffer.Small))
			var n int
			n, err = conn.Read(piece)
			got = append(got, piece[:n]...)
		}
	}
	if !errors.Is(err, io.EOF) || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes and then %v, which differ from the %d sent", len(got), err, len(sent))
	}
}

func TestReadByIsNeverBeforeTheBytesWereSent(t *testing.T) {
	listener := listen(t)
	var conns [8]*socket.Conn
	var peers [len(conns)]io.Writer
	for i := range conns {
		conns[i], peers[i] = pair(t, listener)
	}
	for round := range 100 {
		var sentAt [len(conns)]mono.Time
		woken := make(signal, len(conns))
		for i, conn := range conns {
			if round%2 == 0 || !conn.Park(woken) { // the poller reads only for a parked one
				woken <- struct{}{}
			}
			sentAt[i] = mono.Now()
			check(t, send(peers[i], "x")())
		}
		for range conns {
			wait.Receive(t, woken, "the callback")
		}
		for i, conn := range conns {
			_, err := conn.Read(make([]byte, 2))
			check(t, err)
			if by := conn.ReadBy(); by != 0 && by < sentAt[i] {
				t.Fatalf("round %d: read %v before it was sent", round, sentAt[i].Sub(by))
			}
		}
	}
}
