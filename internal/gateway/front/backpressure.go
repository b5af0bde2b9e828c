package front

import (
	"net"
	"time"

	"golang.org/x/net/ipv4"

	"example.com/plateau/internal/sys/mono"
)

// Clients can fill the memory faster than evictions free it. So while it is full,
// reads that would take more of it pause.

const (
	// longestPause keeps a connection alive however long the memory stays full.
	longestPause = 2 * time.Second
	// openEvery paces new connections and handshakes meanwhile.
	openEvery = 4 * time.Millisecond
	// packetsEvery paces the reads of a UDP port, each of which takes a few packets.
	packetsEvery = 4 * time.Millisecond
)

// awaitMemory pauses while memory is full. weight is about how many requests'
// worth of it the caller will take.
func (c *conn) awaitMemory(weight int) {
	supervisor := c.listener.group.supervisor
	// Each one asks anew, so that all who paused do not resume at once.
	for waited := time.Duration(0); supervisor.MemoryFull(weight) && waited < longestPause && !c.carrier().Closed(); waited += recheckInterval {
		time.Sleep(recheckInterval)
	}
}

// awaitMemoryToOpen is awaitMemory for a new connection. A few still pass, since
// they may be those of clients that hold nothing.
func (c *conn) awaitMemoryToOpen() {
	g := c.listener.group
	if !g.supervisor.MemoryFull(1) {
		return
	}
	now := mono.Now()
	g.mu.Lock()
	g.nextOpen = min(max(g.nextOpen, now).After(openEvery), now.After(longestPause))
	pause := g.nextOpen.Sub(now)
	g.mu.Unlock()
	time.Sleep(pause)
}

// A pacedPort is a UDP socket that is read slowly while memory is full. quic-go buffers
// whatever arrives, so pausing a request holds nothing back. Reading cannot stop, since
// the packets that end streams must still come in.
type pacedPort struct {
	*net.UDPConn
	batches    *ipv4.PacketConn // it serves IPv6 too
	memoryFull func(weight int) bool
}

func newPacedPort(socket *net.UDPConn, memoryFull func(weight int) bool) pacedPort {
	return pacedPort{socket, ipv4.NewPacketConn(socket), memoryFull}
}

// ReadBatch is what quic-go reads with, on Unix.
func (p pacedPort) ReadBatch(packets []ipv4.Message, flags int) (int, error) {
	if p.memoryFull(1) {
		time.Sleep(packetsEvery)
	}
	return p.batches.ReadBatch(packets, flags)
}
