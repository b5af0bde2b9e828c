//go:build !portable

package socket

// transfer returns a count or a negated errno. It does without package syscall's
// two frames: after a system call, the processor mispredicts every return.
//
//go:noescape
func transfer(call, fd uintptr, p []byte, flags uintptr) int
