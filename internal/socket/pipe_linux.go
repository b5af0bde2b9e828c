//go:build !portable

package socket

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/plateau/internal/sys/mono"
)

const (
	pipeSize = 256 << 10
	// maxPipes take an eighth of the pipe memory that Linux gives a user by default.
	maxPipes = 32
	// pipeRest is how long a pipe may go unneeded before it is closed.
	pipeRest = 2 * time.Second
)

// A Pipe holds bytes in the kernel, on their way from one connection to another.
type Pipe struct {
	out, in int // the ends for reading and for writing
	held    int
}

var pipes struct {
	sync.Mutex
	open int
	idle []*Pipe
	// unneeded is the fewest that were idle since the last trim.
	unneeded int
	trimming bool
	// retryAt is when to ask again for a pipe, after the system has refused one.
	retryAt mono.Time
}

// spliceRefused says that a sandbox or an old kernel does not allow it.
var spliceRefused atomic.Bool

// PipeDescriptors returns how many descriptors pipes may take.
func PipeDescriptors() int { return 2 * pipeLimit() }

var pipeLimit = sync.OnceValue(func() int { return min(maxPipes, DescriptorLimit()/128) })

// Len returns how many bytes p holds.
func (p *Pipe) Len() int { return p.held }

// fillPipe returns a pipe with bytes in it, or none.
func (d *device) fillPipe(limit int64) (*Pipe, error) {
	p := borrowPipe()
	if p == nil {
		return nil, nil
	}
	n := splice(int(d.fd), p.in, int(min(limit, pipeSize)))
	if n > 0 {
		p.held = n
		return p, nil
	}
	p.release()
	if errno := syscall.Errno(-n); errno == syscall.EINVAL || errno == syscall.ENOSYS || errno == syscall.EPERM {
		spliceRefused.Store(true)
		return nil, nil
	}
	return nil, failure("splice", n)
}

func (d *device) drainPipe(p *Pipe) (int, error) {
	n := splice(p.out, int(d.fd), p.held)
	if n <= 0 {
		return d.fellShort("splice", n)
	}
	p.held -= n
	return n, nil
}

// splice returns a count or a negated errno. It has no way to suppress SIGPIPE,
// which Go ignores for all but the standard descriptors.
func splice(from, to, size int) int {
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, uintptr(from), 0, uintptr(to), 0, uintptr(size), unix.SPLICE_F_NONBLOCK)
		switch errno {
		case 0:
			return int(n)
		case syscall.EINTR:
		default:
			return -int(errno)
		}
	}
}

// borrowPipe returns an empty pipe, or nil if none can be had.
func borrowPipe() *Pipe {
	if spliceRefused.Load() {
		return nil
	}
	pipes.Lock()
	defer pipes.Unlock()
	if last := len(pipes.idle) - 1; last >= 0 {
		p := pipes.idle[last]
		pipes.idle, pipes.unneeded = pipes.idle[:last], min(pipes.unneeded, last)
		return p
	}

	if pipes.open == pipeLimit() || mono.Now() < pipes.retryAt {
		return nil
	}
	p := openPipe()
	if p == nil {
		pipes.retryAt = mono.Now().After(pipeRest)
	}
	return p
}

// openPipe is called with pipes locked.
func openPipe() *Pipe {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	p := &Pipe{out: ends[0], in: ends[1]}
	pipes.open++
	// A user who is out of pipe memory gets pipes so small that copying is faster.
	if _, err := unix.FcntlInt(uintptr(p.in), unix.F_SETPIPE_SZ, pipeSize); err != nil {
		p.close()
		return nil
	}
	return p
}

func (p *Pipe) release() {
	pipes.Lock()
	defer pipes.Unlock()
	// What is left in a pipe must never reach the next client.
	if p.held > 0 {
		p.close()
		return
	}
	pipes.idle = append(pipes.idle, p)
	if !pipes.trimming {
		pipes.trimming = true
		time.AfterFunc(pipeRest, trimPipes)
	}
}

func trimPipes() {
	pipes.Lock()
	defer pipes.Unlock()
	for _, p := range pipes.idle[:pipes.unneeded] {
		p.close()
	}
	pipes.idle = slices.Delete(pipes.idle, 0, pipes.unneeded)
	pipes.unneeded = len(pipes.idle)
	if pipes.trimming = len(pipes.idle) > 0; pipes.trimming {
		time.AfterFunc(pipeRest, trimPipes)
	}
}

// close is called with pipes locked.
func (p *Pipe) close() {
	unix.Close(p.out)
	unix.Close(p.in)
	pipes.open--
}
