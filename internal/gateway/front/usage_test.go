package front

import (
	"testing"

	"example.com/plateau/internal/socket"
)

func TestAParkedTunnelWeighsLittle(t *testing.T) {
	if !socket.ParksWithoutGoroutine {
		t.Skip("no tunnel is parked for free on this system")
	}
	h, tunnel := new(http1Client), new(TunnelActivity)
	r := &h.request
	r.Client, r.Peer, r.tunnel = h, new(Peer), tunnel
	if size := r.memorySize(true); size != tunnelSize {
		t.Errorf("a parked tunnel weighs %d KiB", size)
	}
	tunnel.Relaying.Add(1)
	if size := r.memorySize(true); size != requestSize+bufferSize {
		t.Errorf("a tunnel whose write is blocked weighs %d KiB", size)
	}
}
