package front

import (
	"net"
	"net/netip"
)

// SocketAddresses returns both ends of the request's connection, whatever a PROXY header
// says. It costs a system call. Neither is valid on a Unix socket or for a detached
// request, and local is not over QUIC.
func (r *Request) SocketAddresses() (local netip.Addr, remote netip.AddrPort) {
	switch c := r.conn; {
	case c.socket != nil:
		if addr, ok := c.socket.LocalAddr().(*net.TCPAddr); ok {
			local = addr.AddrPort().Addr().Unmap()
		}
		return local, c.socket.Remote()
	case c.http3 != nil:
		return local, c.http3.Remote()
	}
	return local, remote
}
