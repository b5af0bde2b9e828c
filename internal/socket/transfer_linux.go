//go:build !amd64 && !portable

package socket

import (
	"syscall"
	"unsafe"
)

// transfer returns a count or a negated errno.
func transfer(call, fd uintptr, p []byte, flags uintptr) int {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return -int(errno)
	}
	return int(n)
}
