//go:build !portable

package socket

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A device is a non-blocking descriptor that belongs to a poller.
type device struct {
	poller *poller
	fd     int32
	// generation tells this connection's events from those of an earlier one
	// with the same descriptor.
	generation  int32
	watchesRoom atomic.Bool
	// corked and more belong to the writer.
	corked, more bool
}

// ParksWithoutGoroutine says whether a parked Conn holds no goroutine.
const ParksWithoutGoroutine = true

// Adopt turns a TCP or Unix connection into a Conn. It closes conn either way.
func Adopt(conn net.Conn) (*Conn, error) {
	defer conn.Close()
	system, ok := conn.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("socket: cannot adopt a %T", conn)
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var dupErr error
	if err := raw.Control(func(original uintptr) {
		fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	}); err != nil {
		return nil, err
	}
	if dupErr != nil {
		return nil, os.NewSyscallError("dup", dupErr)
	}
	return open(fd, remoteOf(conn), false)
}

// open makes a Conn of fd, or closes it.
func open(fd int, remote netip.AddrPort, accepted bool) (*Conn, error) {
	c := newConn(remote)
	p, err := nextPoller()
	if err == nil {
		err = p.add(c, int32(fd), accepted)
	}
	if err != nil {
		unix.Close(fd)
		openCount.Add(-1)
		return nil, err
	}
	return c, nil
}

// Bytes move by recvfrom and sendto, which skip the file layer that read and write
// pass through. They cannot block, so the scheduler need not be told.

const interrupted = -int(syscall.EINTR)

func (d *device) read(p []byte) (int, error) {
	for {
		if n := transfer(unix.SYS_RECVFROM, uintptr(d.fd), p, 0); n > 0 {
			return n, nil
		} else if n != interrupted {
			return 0, failure("read", n)
		}
	}
}

func (d *device) cork() { d.corked = true }

func (d *device) write(p []byte) (int, error) {
	flags := uintptr(unix.MSG_NOSIGNAL)
	if d.corked || d.more {
		flags |= unix.MSG_MORE
	}
	for {
		if n := transfer(unix.SYS_SENDTO, uintptr(d.fd), p, flags); n == len(p) {
			return n, nil
		} else if n != interrupted {
			return d.fellShort("write", n)
		}
	}
}

// fellShort explains the result of a call that did not send all it was given.
func (d *device) fellShort(call string, result int) (int, error) {
	if result > 0 || result == -int(syscall.EAGAIN) {
		if err := d.watchRoom(); err != nil || result > 0 {
			return max(result, 0), err
		}
	}
	return 0, failure(call, result)
}

// failure explains the result of a call that moved nothing.
func failure(call string, result int) error {
	switch errno := syscall.Errno(-result); errno {
	case 0:
		return io.EOF
	case syscall.EAGAIN:
		return ErrWouldBlock
	default:
		return os.NewSyscallError(call, errno)
	}
}

func (d *device) run(h Handler) { d.poller.workers.run(h) }

func (d *device) hungUp() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: d.fd, Events: unix.POLLRDHUP}}, 0) // a failure counts as no event
	return n > 0
}

func (d *device) readable() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: d.fd, Events: unix.POLLIN}}, 0) // a failure counts as no event
	return n > 0
}

// sinceLastSent returns the time since TCP last sent data, if this is TCP.
func (d *device) sinceLastSent() (time.Duration, bool) {
	info, err := unix.GetsockoptTCPInfo(int(d.fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0, false
	}
	return time.Duration(info.Last_data_sent) * time.Millisecond, true
}

func (d *device) limitUnsent(size int) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(d.fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, size))
}

func (d *device) closeWrite() error {
	return os.NewSyscallError("shutdown", unix.Shutdown(int(d.fd), unix.SHUT_WR))
}

func (d *device) discardOnClose() error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptLinger(int(d.fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}))
}

func (d *device) close() {
	d.poller.remove(d.fd)
	// It never lingers, and the descriptor is gone whatever the result.
	_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(d.fd), 0, 0)
}

func (d *device) localAddr() (net.Addr, error) {
	name, err := syscall.Getsockname(int(d.fd))
	if err != nil {
		return nil, os.NewSyscallError("getsockname", err)
	}
	switch name := name.(type) {
	case *syscall.SockaddrInet4:
		return &net.TCPAddr{IP: name.Addr[:], Port: name.Port}, nil
	case *syscall.SockaddrInet6:
		return &net.TCPAddr{IP: name.Addr[:], Port: name.Port}, nil
	case *syscall.SockaddrUnix:
		return &net.UnixAddr{Net: "unix", Name: name.Name}, nil
	}
	return nil, fmt.Errorf("socket: unknown kind of address %T", name)
}
