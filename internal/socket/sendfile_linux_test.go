//go:build !portable

package socket

import (
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Left corked, a connection would delay every later response by 200 ms.
func TestTheWriteAfterASectionUncorks(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	conn, err := Adopt(dialled)
	must(err)
	defer conn.Close()
	file, err := os.Open("sendfile.go")
	must(err)
	defer file.Close()
	wantCork := func(want int) {
		t.Helper()
		if got, err := unix.GetsockoptInt(int(conn.device.fd), unix.IPPROTO_TCP, unix.TCP_CORK); err != nil || got != want {
			t.Errorf("TCP_CORK is %d, want %d: %v", got, want, err)
		}
	}
	for range 2 {
		_, err = conn.WriteFile([]byte("head"), FileSection{File: file, Length: 10, More: true})
		must(err)
		wantCork(1)
	}
	_, err = conn.Write([]byte("end"))
	must(err)
	wantCork(0)
}
