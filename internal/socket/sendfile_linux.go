//go:build !portable

package socket

import (
	"errors"
	"io/fs"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SendsFiles says whether WriteFile saves a copy.
const SendsFiles = true

// expectMore keeps the last bytes of writes back, to share a packet with what follows.
func (d *device) expectMore(more bool) { d.more = more }

// holdBack does for sendfile, which takes no flags, what MSG_MORE does for a write. It fails,
// and is not needed, on a Unix socket.
func (d *device) holdBack(on bool) {
	var value int32
	if d.heldBack = on; on {
		value = 1
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(d.fd), unix.IPPROTO_TCP, unix.TCP_CORK, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
}

// sendFile sends some of s. Like splice, it cannot suppress SIGPIPE.
func (d *device) sendFile(s *FileSection) (int, error) {
	defer runtime.KeepAlive(s.File)
	if s.More && !d.heldBack {
		d.holdBack(true)
	}
	for {
		n, errno := sendfile(uintptr(d.fd), s)
		switch errno {
		case 0:
			if n > 0 {
				return n, nil
			}
		case syscall.EINTR:
			continue
		case syscall.EINVAL, syscall.ENOSYS, syscall.EPERM:
			return 0, errors.ErrUnsupported // by the file system, or a sandbox
		case syscall.EIO, syscall.ESTALE, syscall.EBADF:
			return 0, &fs.PathError{Op: "sendfile", Path: s.File.Name(), Err: errno}
		}
		return d.fellShort("sendfile", -int(errno))
	}
}

func sendfile(socket uintptr, s *FileSection) (int, syscall.Errno) {
	offset, length := s.Offset, int(min(s.Length, 1<<30))
	// The 32-bit systems have another call for 64-bit offsets, which package syscall knows.
	if s.Cached && unsafe.Sizeof(socket) == unsafe.Sizeof(offset) {
		n, _, errno := syscall.RawSyscall6(syscall.SYS_SENDFILE, socket, s.File.Fd(), uintptr(unsafe.Pointer(&offset)), uintptr(length), 0, 0)
		return int(n), errno
	}
	n, err := syscall.Sendfile(int(socket), int(s.File.Fd()), &offset, length)
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}
