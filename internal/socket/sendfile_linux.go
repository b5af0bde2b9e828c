//go:build !portable

package socket

import (
	"errors"
	"io/fs"
	"runtime"
	"syscall"
	"unsafe"
)

// SendsFiles says whether WriteFile saves a copy.
const SendsFiles = true

// expectMore keeps the last bytes of writes back, to share a packet with what follows.
func (d *device) expectMore(more bool) { d.more = more }

// sendFile sends some of s. Like splice, it cannot suppress SIGPIPE.
func (d *device) sendFile(s *FileSection) (int, error) {
	defer runtime.KeepAlive(s.File)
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
