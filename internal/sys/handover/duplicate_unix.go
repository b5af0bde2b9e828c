//go:build unix

package handover

import (
	"cmp"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// duplicate avoids the socket's own File. Passing that to a child would put the
// socket in blocking mode, for the original too.
func duplicate(socket any, name string) (*os.File, error) {
	conn, ok := socket.(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var failed error
	err = raw.Control(func(fd uintptr) { copied, failed = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := cmp.Or(err, failed); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), name), nil
}
