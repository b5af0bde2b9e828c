package front

import (
	"time"

	"example.com/plateau/internal/sys/mono"
)

// Clients can fill the memory faster than evictions free it. So while it is full,
// reads that would take more of it pause.

const (
	// longestPause keeps a connection alive however long the memory stays full.
	longestPause = 2 * time.Second
	// openEvery paces new connections and handshakes meanwhile.
	openEvery = 4 * time.Millisecond
)

// awaitMemory pauses while memory is full. weight is about how many requests'
// worth of it the caller will take.
func (c *conn) awaitMemory(weight int) {
	supervisor := c.listener.group.supervisor
	// Each one asks anew, so that all who paused do not resume at once.
	for waited := time.Duration(0); supervisor.MemoryFull(weight) && waited < longestPause && !c.carrier().Closed(); waited += recheckInterval {
		time.Sleep(recheckInterval)
	}
}

// awaitMemoryToOpen is awaitMemory for a new connection. A few still pass, since
// they may be those of clients that hold nothing.
func (c *conn) awaitMemoryToOpen() {
	g := c.listener.group
	if !g.supervisor.MemoryFull(1) {
		return
	}
	now := mono.Now()
	g.mu.Lock()
	g.nextOpen = min(max(g.nextOpen, now).After(openEvery), now.After(longestPause))
	pause := g.nextOpen.Sub(now)
	g.mu.Unlock()
	time.Sleep(pause)
}
