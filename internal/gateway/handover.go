package gateway

import (
	"net"
	"time"
)

// A HandoverState is what a gateway leaves to the process that replaces it.
type HandoverState struct {
	Sockets map[string]net.Listener
	// UDPSockets have the keys of their listeners. The successor may read from them
	// once UDPFree is closed.
	UDPSockets map[string]*net.UDPConn
	UDPFree    <-chan struct{}
	Overrides  Overrides
}

// HandoverState returns what a successor needs. The sockets remain the gateway's.
func (g *Gateway) HandoverState() HandoverState {
	state := HandoverState{Sockets: map[string]net.Listener{}, UDPSockets: map[string]*net.UDPConn{}, Overrides: g.overrides()}
	for _, open := range g.sockets() {
		state.Sockets[open.key] = open.Listener
	}
	for _, l := range *g.listeners.Load() {
		if l.quic != nil {
			state.UDPSockets[l.socket.key] = l.quic.Socket
		}
	}
	return state
}

// quicDrainTimeout is how long HTTP/3 requests get at an upgrade. New QUIC clients wait
// meanwhile, and give up after about four seconds.
const quicDrainTimeout = 2 * time.Second

// ReleaseUDP returns once the gateway reads from no UDP socket, so that the new process
// can. Two readers would each get some of the other's packets. Shutdown must run beside it.
func (g *Gateway) ReleaseUDP() { g.clients.ReleaseQUIC(quicDrainTimeout) }

// ReleaseAdmin leaves the admin listener to the new process, which has its socket,
// so that nobody sees this gateway's readiness fail. Shutdown comes next.
func (g *Gateway) ReleaseAdmin() {
	g.changing.Lock()
	defer g.changing.Unlock()
	if old := g.admin.Swap(nil); old != nil {
		g.retireAdmin(old)
	}
}
