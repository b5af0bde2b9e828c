//go:build !unix

package front

import "net"

// receiveBuffer has nothing to tell on Windows, which grants any size.
func receiveBuffer(*net.UDPConn) (size int, ok bool) { return 0, false }
