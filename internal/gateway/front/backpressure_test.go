//go:build unix

package front

import (
	"net"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"example.com/plateau/internal/testkit/wait"
)

// This fails if quic-go stops reading through ReadBatch.
func TestAUDPPortIsReadSlowlyWhileMemoryIsFull(t *testing.T) {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	reads := make(chan time.Time, 16)
	transport := &quic.Transport{Conn: newPacedPort(socket, func(int) bool {
		reads <- time.Now()
		return true
	})}
	defer transport.Close()
	if _, err := transport.WriteTo([]byte("x"), socket.LocalAddr()); err != nil {
		t.Fatal(err)
	}
	first, second := wait.Receive(t, reads, "a read"), wait.Receive(t, reads, "the read after the packet")
	if gap := second.Sub(first); gap < packetsEvery {
		t.Errorf("the reads were only %v apart", gap)
	}
}
