//go:build unix

package front

import (
	"net"

	"golang.org/x/sys/unix"
)

func receiveBuffer(socket *net.UDPConn) (size int, ok bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	var failed error
	err = raw.Control(func(fd uintptr) { size, failed = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF) })
	return size, err == nil && failed == nil
}
