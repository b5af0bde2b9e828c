//go:build !portable

package socket

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An acceptor takes descriptors straight from the kernel, so that they never
// enter Go's own poller.
type acceptor struct {
	file *os.File
	raw  syscall.RawConn
}

func (a *acceptor) open(inner net.Listener) (err error) {
	// Now, while there are descriptors to spare.
	if _, err := nextPoller(); err != nil {
		return err
	}
	filer, ok := inner.(interface{ File() (*os.File, error) })
	if !ok {
		return fmt.Errorf("socket: cannot accept from a %T", inner)
	}
	if a.file, err = filer.File(); err != nil {
		return err
	}
	if a.raw, err = a.file.SyscallConn(); err == nil && inner.Addr().Network() == "tcp" {
		err = a.setInheritedOptions()
	}
	if err != nil {
		a.file.Close()
	}
	return err
}

// setInheritedOptions sets once what would cost every connection five calls.
func (a *acceptor) setInheritedOptions() error {
	var failed error
	err := a.raw.Control(func(fd uintptr) {
		failed = errors.Join(
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, int(clientKeepAlive.Idle.Seconds())),
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, int(clientKeepAlive.Interval.Seconds())),
			unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPCNT, clientKeepAlive.Count),
		)
	})
	return errors.Join(err, failed)
}

func (a *acceptor) accept() (*Conn, error) {
	var fd int
	var remote netip.AddrPort
	var failed error
	var woken bool
	err := a.raw.Read(func(listening uintptr) bool {
		if !woken && !mayAccept(listening) {
			woken = true
			return false
		}
		fd, remote, failed = acceptOnce(listening)
		return !errors.Is(failed, syscall.EAGAIN)
	})
	if err != nil {
		// The file has no deadline, so only closing it ends a wait.
		return nil, net.ErrClosed
	}
	if failed != nil {
		return nil, os.NewSyscallError("accept", failed)
	}
	return open(fd, remote, true)
}

// maxWaiting is Linux's default for the length of the queue. It ends
// acceptWaiting under a flood.
const maxWaiting = 4096

func (a *acceptor) acceptWaiting() (conns []*Conn) {
	_ = a.raw.Control(func(listening uintptr) { // fails only once closed, when nobody waits
		for range maxWaiting {
			fd, remote, err := acceptOnce(listening)
			if err != nil {
				return
			}
			if conn, err := open(fd, remote, true); err == nil {
				conns = append(conns, conn)
			}
		}
	})
	return conns
}

// acceptOnce cannot block, so the scheduler is not told: that would wake its monitor.
func acceptOnce(listening uintptr) (int, netip.AddrPort, error) {
	for {
		var name unix.RawSockaddrAny
		size := uint32(unsafe.Sizeof(name))
		fd, _, errno := syscall.RawSyscall6(unix.SYS_ACCEPT4, listening, uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&size)),
			unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
		switch errno {
		case 0:
			return int(fd), addrPortOf(&name), nil
		case syscall.EINTR, syscall.ECONNABORTED:
		default:
			return 0, netip.AddrPort{}, errno
		}
	}
}

// mayAccept is false if nobody waits. Asking is cheaper than an accept that
// fails, for which the kernel builds a socket and destroys it.
func mayAccept(listening uintptr) bool {
	asked, noWait := unix.PollFd{Fd: int32(listening), Events: unix.POLLIN}, unix.Timespec{}
	n, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&asked)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return n > 0 || errno != 0
}

// addrPortOf is invalid for a Unix socket.
func addrPortOf(name *unix.RawSockaddrAny) netip.AddrPort {
	port := func(p *uint16) uint16 { return binary.BigEndian.Uint16((*[2]byte)(unsafe.Pointer(p))[:]) }
	switch name.Addr.Family {
	case unix.AF_INET:
		inet := (*unix.RawSockaddrInet4)(unsafe.Pointer(name))
		return netip.AddrPortFrom(netip.AddrFrom4(inet.Addr), port(&inet.Port))
	case unix.AF_INET6:
		inet := (*unix.RawSockaddrInet6)(unsafe.Pointer(name))
		return netip.AddrPortFrom(netip.AddrFrom16(inet.Addr), port(&inet.Port))
	}
	return netip.AddrPort{}
}

func (a *acceptor) close() error { return a.file.Close() }
