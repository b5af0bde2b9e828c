package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/transport"
)

// A line is what a plan counts as one connection: the socket to each host that
// one worker uses, or that several share over HTTP/2. It opens a socket when it
// needs one, and outlives both its sockets and its workers.
type line struct {
	// mu is held while dialling, so that streams wait for one socket instead of
	// each opening its own.
	mu    sync.Mutex
	conns []*connection
}

type connection struct {
	*transport.Conn
	host *host
	used bool
	// busy keeps two workers off one HTTP/1.1 socket, should only some of a
	// host's servers speak HTTP/2.
	busy atomic.Bool
}

var errNotTaking = &transport.Error{Fault: transport.Broken, Err: errors.New("the server closed the connection before the request")}

// A lease is a connection reserved for one exchange.
type lease struct {
	*connection
	reused bool
	// waited means that getting it took time worth measuring.
	waited bool
}

// reserve returns a connection to h that is ready for an exchange.
//
// An HTTP/2 server that is going away, or allows few streams, makes a line open
// another socket beside the first.
func (l *line) reserve(ctx context.Context, h *host, deadline mono.Time) (lease, error) {
	waited := !l.mu.TryLock()
	if waited {
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	for i := len(l.conns) - 1; i >= 0; i-- {
		c := l.conns[i]
		switch {
		case c.host != h || c.busy.Load():
		case c.Reserve():
			return c.lease(waited), nil
		case c.Ended():
			c.Close()
			l.conns = slices.Delete(l.conns, i, i+1)
		}
	}
	for {
		conn := h.takeSpare()
		// A spare may have waited so long that the server closed it.
		spare := conn != nil
		if !spare {
			var err error
			if conn, err = h.dial(ctx, deadline, h.log); err != nil {
				return lease{}, err
			}
		}
		if conn.Reserve() {
			c := &connection{Conn: conn, host: h}
			l.conns = append(l.conns, c)
			return c.lease(true), nil
		}
		if conn.Close(); !spare {
			return lease{}, errNotTaking
		}
	}
}

func (c *connection) lease(waited bool) lease {
	reused := c.used
	c.used = true
	c.busy.Store(!c.HTTP2())
	return lease{c, reused, waited}
}

// release ends a lease. Without keep it closes the socket.
func (l *line) release(c *connection, keep bool) {
	if keep {
		c.busy.Store(false)
		return
	}
	c.Close()
	l.remove(c)
}

// remove leaves a leased socket to the caller.
func (l *line) remove(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = slices.DeleteFunc(l.conns, func(other *connection) bool { return other == c })
}

// close must not be called during a run.
func (l *line) close() {
	for _, c := range l.conns {
		c.Close()
	}
}
