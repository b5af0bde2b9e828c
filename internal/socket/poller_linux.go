//go:build !portable

package socket

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/plateau/internal/sys/mono"
)

const (
	// A poller does about a seventh of a request's work, so one keeps several
	// processors busy, and fewer pollers mean larger batches.
	processorsPerPoller = 4
	// eventsPerRound bounds how long Go's own poller goes without a turn.
	eventsPerRound = 2048
	// eventsPerBatch is as many requests as have room in the cache together.
	eventsPerBatch = 32
)

var pollers struct {
	sync.Mutex
	all  []*poller
	turn int
}

// nextPoller deals out the pollers in turn. They live as long as the process.
func nextPoller() (*poller, error) {
	pollers.Lock()
	defer pollers.Unlock()
	for len(pollers.all)*processorsPerPoller < runtime.GOMAXPROCS(0) {
		p, err := startPoller()
		if err != nil {
			return nil, err
		}
		pollers.all = append(pollers.all, p)
	}
	pollers.turn = (pollers.turn + 1) % len(pollers.all)
	return pollers.all[pollers.turn], nil
}

// A poller is an edge-triggered epoll set, and the goroutine that reads it.
type poller struct {
	fd      int
	workers workers

	mu         sync.Mutex
	conns      []*Conn // by descriptor
	generation int32
	marker     marker

	events   [eventsPerRound]unix.EpollEvent
	accepted [eventsPerRound]unix.EpollEvent
	woken    [eventsPerBatch]*Conn
	ready    []Handler
	// readAt is a mono.Time after all the poller's reads so far, or zero.
	readAt atomic.Int64
}

func startPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	// Go's own poller takes only descriptors that are marked non-blocking.
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	raw, err := os.NewFile(uintptr(fd), "epoll").SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &poller{fd: fd}
	if err := p.openMarker(); err != nil {
		return nil, err
	}
	go p.loop(raw)
	return p, nil
}

// loop empties the set and then sleeps on it through Go's poller, however busy
// it is. The goroutines it woke run first, events pile up into the next batch
// meanwhile, and the rest of the program's sockets are polled just as often.
func (p *poller) loop(raw syscall.RawConn) {
	err := raw.Read(func(uintptr) (done bool) {
		for more := true; more; {
			events := p.collect()
			more = len(events) == eventsPerRound
			p.dispatch(events)
		}
		return false
	})
	panic("socket: the poller cannot wait: " + err.Error())
}

// dispatch works through a round in batches that have as many events of dialled
// connections as of accepted ones. The first kind mostly ends requests and the
// second begins them, so goroutines can go straight from one to the next.
func (p *poller) dispatch(events []unix.EpollEvent) {
	dialled, accepted := events[:0], p.accepted[:0]
	for _, event := range events {
		if event.Pad&acceptedBit != 0 {
			accepted = append(accepted, event)
		} else {
			dialled = append(dialled, event)
		}
	}
	for {
		d, a := min(len(dialled), eventsPerBatch), min(len(accepted), eventsPerBatch)
		p.readAt.Store(0)
		woke := p.deliver(dialled[:d])
		woke = p.deliver(accepted[:a]) || woke
		if len(p.ready) > 1 {
			p.readAt.Store(int64(mono.Now()))
		}
		p.workers.runBatch(p.ready, woke)
		clear(p.ready)
		p.ready = p.ready[:0]
		if dialled, accepted = dialled[d:], accepted[a:]; len(dialled)+len(accepted) == 0 {
			return
		}
		runtime.Gosched() // the batch runs while its memory is in the cache
	}
}

func (d *device) batchReadAt() mono.Time { return mono.Time(d.poller.readAt.Load()) }

// runBatch runs handlers. Given finishing, it first lets the goroutines that the
// same batch woke take them: most are about to end a request, and going straight
// on to the next saves a sleep and a wake-up, and finds all its memory warm.
func (w *workers) runBatch(handlers []Handler, finishing bool) {
	if finishing && len(handlers) > 0 {
		w.mu.Lock()
		w.offered, w.next = handlers, 0
		for taken := -1; taken < w.next && w.next < len(handlers); {
			taken = w.next
			w.mu.Unlock()
			runtime.Gosched()
			w.mu.Lock()
		}
		handlers = handlers[w.next:]
		w.offered, w.next = nil, 0
		w.mu.Unlock()
	}
	for _, h := range handlers {
		w.run(h)
	}
}

// collect takes a round of events without blocking.
func (p *poller) collect() []unix.EpollEvent {
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events[0])), eventsPerRound, 0, 0, 0)
		if errno == 0 {
			return p.events[:n]
		}
		if errno != syscall.EINTR {
			panic("socket: epoll_wait: " + errno.Error())
		}
	}
}

// deliver tells connections of their events, and collects the handlers of parked
// ones. It reports whether it woke any goroutine.
func (p *poller) deliver(events []unix.EpollEvent) (wokeAny bool) {
	p.mu.Lock()
	for i, event := range events {
		if c := p.conns[event.Fd]; c != nil && c.device.generation == event.Pad {
			p.woken[i] = c
		} else if event.Fd == p.marker.fd {
			p.marker.notify()
		}
	}
	p.mu.Unlock()

	for i, event := range events {
		c := p.woken[i]
		if c == nil {
			continue
		}
		p.woken[i] = nil
		peer := PeerOpen
		if event.Events&(unix.EPOLLHUP|unix.EPOLLERR) != 0 {
			peer = PeerGone
		} else if event.Events&unix.EPOLLRDHUP != 0 {
			peer = PeerDone
		}
		woke, ready := c.observe(event.Events&unix.EPOLLIN != 0, event.Events&unix.EPOLLOUT != 0, peer)
		if wokeAny = wokeAny || woke; ready != nil {
			p.ready = append(p.ready, ready)
		}
	}
	return wokeAny
}

// acceptedBit is set in the generation of a connection that came from a listener.
const acceptedBit = 1

func (p *poller) add(c *Conn, fd int32, accepted bool) error {
	p.mu.Lock()
	p.generation += 2
	c.device = device{poller: p, fd: fd, generation: p.generation}
	if accepted {
		c.device.generation |= acceptedBit
	}
	if missing := int(fd) + 1 - len(p.conns); missing > 0 {
		p.conns = append(p.conns, make([]*Conn, missing)...)
	}
	p.conns[fd] = c
	p.mu.Unlock()

	err := c.device.watch(unix.EPOLL_CTL_ADD, 0)
	if err != nil {
		p.remove(fd)
	}
	return err
}

// watch has the poller report bytes, hang-ups and any more events.
func (d *device) watch(operation int, more uint32) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET | more, Fd: d.fd, Pad: d.generation}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(d.poller.fd, operation, int(d.fd), &event))
}

// watchRoom follows a write that fell short. If it were asked for from the start, every
// new connection would wake the poller only to say that it has room.
func (d *device) watchRoom() error {
	if d.watchesRoom.Swap(true) {
		return nil
	}
	return d.watch(unix.EPOLL_CTL_MOD, unix.EPOLLOUT)
}

// remove forgets a descriptor. Closing it takes it out of the epoll set.
func (p *poller) remove(fd int32) {
	p.mu.Lock()
	p.conns[fd] = nil
	p.mu.Unlock()
}
