package socket_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/testkit/wait"
)

func TestMain(m *testing.M) {
	// Enough for several pollers, even on a small machine.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 8))
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) *socket.Listener {
	l, err := socket.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// pair returns an accepted connection and its peer.
func pair(t *testing.T, l *socket.Listener) (*socket.Conn, *net.TCPConn) {
	peer, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	conn, err := l.Accept()
	check(t, err)
	t.Cleanup(func() {
		conn.Close()
		peer.Close()
	})
	return conn, peer.(*net.TCPConn)
}

// A signal is a Handler and a Watcher that reports being called.
type signal chan struct{}

func (s signal) Ready()       { s <- struct{}{} }
func (s signal) PeerChanged() { s <- struct{}{} }

func TestIsANetConn(t *testing.T) {
	l := listen(t)
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		accepted, dialed := pair(t, l)
		adopted, err := socket.Adopt(dialed)
		return accepted, adopted, func() {
			accepted.Close()
			adopted.Close()
		}, err
	})
}

func TestAddressesAreThoseThatThePeerSees(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			l, err := socket.Listen("tcp", address)
			if err != nil && address[0] == '[' {
				t.Skip("this machine has no IPv6 loopback:", err)
			}
			check(t, err)
			defer l.Close()
			conn, peer := pair(t, l)
			if got, want := fmt.Sprint(conn.RemoteAddr(), conn.LocalAddr()), fmt.Sprint(peer.LocalAddr(), peer.RemoteAddr()); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestParkedConnectionWakesForEachReason(t *testing.T) {
	l := listen(t)
	for name, test := range map[string]struct {
		cause func(*socket.Conn, net.Conn)
		want  error
	}{
		"bytes":     {func(_ *socket.Conn, peer net.Conn) { _, _ = peer.Write([]byte("x")) }, nil},
		"hang-up":   {func(_ *socket.Conn, peer net.Conn) { peer.Close() }, io.EOF},
		"deadline":  {func(c *socket.Conn, _ net.Conn) { c.LimitReads(mono.Now().After(time.Millisecond), 0) }, os.ErrDeadlineExceeded},
		"interrupt": {func(c *socket.Conn, _ net.Conn) { c.InterruptReads() }, os.ErrDeadlineExceeded},
		"close":     {func(c *socket.Conn, _ net.Conn) { c.Close() }, net.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			conn, peer := pair(t, l)
			woken := make(signal, 1)
			if !conn.Park(woken) {
				t.Fatal("a silent connection cannot be parked")
			}
			test.cause(conn, peer)
			wait.Receive(t, woken, "the callback")
			if conn.Unpark() || conn.Park(woken) {
				t.Error("the connection can be parked or taken back while it is ready")
			}
			if _, err := conn.Read(make([]byte, 8)); !errors.Is(err, test.want) {
				t.Errorf("Read: %v, want %v", err, test.want)
			}
		})
	}
}

func TestEndBehindTheLastBytesIsSeen(t *testing.T) {
	conn, peer := pair(t, listen(t))
	changed := make(signal, 2)
	conn.Watch(changed)
	_, err := peer.Write([]byte("last"))
	check(t, errors.Join(err, peer.CloseWrite()))
	wait.Receive(t, changed, "the callback")
	if all, err := io.ReadAll(conn); err != nil || string(all) != "last" {
		t.Errorf("read %q, %v", all, err)
	}
}

func TestAWriteTellsAPeerThatLeftFromOneThatIsDone(t *testing.T) {
	conn, peer := pair(t, listen(t))
	changed := make(signal, 2)
	conn.Watch(changed)
	peer.Close()
	if wait.Receive(t, changed, "the callback"); conn.Peer() != socket.PeerDone {
		t.Fatalf("peer state %d after its FIN", conn.Peer())
	}
	_, err := conn.Write([]byte("x"))
	check(t, err)
	if wait.Receive(t, changed, "the callback"); conn.Peer() != socket.PeerGone {
		t.Errorf("peer state %d after a write", conn.Peer())
	}
}

func TestStallsEndWaitsInBothDirections(t *testing.T) {
	conn, _ := pair(t, listen(t))
	conn.LimitReads(0, 10*time.Millisecond)
	conn.LimitWrites(0, 10*time.Millisecond)
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Read: %v", err)
	}
	if _, err := conn.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Write: %v", err)
	}
}

func TestALaterDeadlineReplacesASoonerOne(t *testing.T) {
	conn, _ := pair(t, listen(t))
	start := mono.Now()
	conn.LimitReads(start.After(time.Millisecond), 0)
	conn.LimitReads(start.After(50*time.Millisecond), 0)
	if err := conn.WaitRead(); !errors.Is(err, os.ErrDeadlineExceeded) || mono.Now().Sub(start) < 50*time.Millisecond {
		t.Errorf("%v after %v", err, mono.Now().Sub(start))
	}
}

// An echo serves a parked connection as the gateway does.
type echo struct{ *socket.Conn }

func (e echo) Ready() {
	buffer := make([]byte, 16)
	for {
		n, err := e.Read(buffer)
		if err == nil {
			_, err = e.Write(buffer[:n])
		}
		if err != nil && !errors.Is(err, socket.ErrWouldBlock) {
			e.Close()
			return
		}
		if e.Park(e) {
			return
		}
	}
}

// A wake-up lost between a read and the wait would hang a round. An event that
// reached the next user of a descriptor would show it a peer that has gone.
func TestNoEventIsLostOrMisdelivered(t *testing.T) {
	l := listen(t)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.SetNonblocking(true)
			go echo{conn}.Ready()
		}
	}()
	var clients sync.WaitGroup
	for seed := range uint64(16) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 60 {
				if err := converse(l.Addr(), random); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
}

func converse(addr net.Addr, random *rand.Rand) error {
	dialed, err := net.Dial("tcp", addr.String())
	if err != nil {
		return err
	}
	conn, err := socket.Adopt(dialed)
	if err != nil {
		return err
	}
	defer conn.Reset() //nolint:errcheck // only the event that it causes matters
	conn.LimitReads(0, 15*time.Second)
	for range random.IntN(20) {
		message := make([]byte, 1+random.IntN(40))
		if _, err := conn.Write(message); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, message); err != nil {
			return err
		}
	}
	if conn.Peer() != socket.PeerOpen {
		return errors.New("a live peer is reported to have hung up")
	}
	return nil
}

func TestOnlyAnAbandonedSocketFileIsReplaced(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("temporary folders elsewhere are too long for a socket's name")
	}
	file := filepath.Join(t.TempDir(), "s")
	first, err := net.Listen("unix", file)
	check(t, err)
	if _, err := socket.Listen("unix", file); err == nil {
		t.Fatal("took over a socket that is in use")
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	first.Close()
	second, err := socket.Listen("unix", file)
	check(t, err)
	second.Close()
}

// One reader that stops waiting must not hide the others from the next event.
func TestEveryOneOfSeveralReadersIsWoken(t *testing.T) {
	const readers = 8
	conn, peer := pair(t, listen(t))
	for range 200 {
		done := make(signal, readers)
		for range readers {
			go func() {
				if _, err := conn.Read(make([]byte, 1)); err == nil {
					done.Ready()
				}
			}()
		}
		for range readers / 2 {
			_, err := peer.Write([]byte("ab"))
			check(t, err)
			wait.Receive(t, done, "the callback")
			wait.Receive(t, done, "the callback")
		}
	}
}

// No stall limit is set, so only the poller can resume the write.
func TestAFirstShortWriteResumesAndCorkedBytesLeave(t *testing.T) {
	l, sent := listen(t), make([]byte, 64<<20+1)
	for _, corked := range []bool{false, true} {
		conn, peer := pair(t, l)
		written := make(chan error, 1)
		go func() {
			if corked {
				conn.Cork()
			}
			_, err := conn.Write(sent)
			written <- errors.Join(err, conn.CloseWrite())
		}()
		wait.Until(t, "the write is blocked", func() bool {
			_, _, blocked := conn.WriteBlocked(mono.Now())
			return blocked
		})
		received := make(chan int64, 1)
		go func() {
			n, _ := io.Copy(io.Discard, peer) // a failure shows in the count
			received <- n
		}()
		check(t, wait.Receive(t, written, "the write's end"))
		if n := wait.Receive(t, received, "the stream's end"); n != int64(len(sent)) {
			t.Errorf("corked %t: got %d of %d bytes", corked, n, len(sent))
		}
	}
}
