// Package multiplex runs the streams of an HTTP/2 connection, as a server or as a
// client. It joins the codec to the socket, as package wire does for HTTP/1.1.
//
// One reader handles the frames that arrive, and never waits for a stream. Streams
// append their frames to one buffer, which is written once for all that were ready
// together. Reader and writer borrow goroutines and buffers only while they have work,
// so an idle connection is a small struct.
//
// One lock guards a connection and all its streams.
package multiplex

import (
	"slices"
	"sort"
	"sync"
	"time"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// Timeouts are a connection's time limits. Zero turns each off.
type Timeouts struct {
	// Head bounds the peer's preface, and each field block.
	Head time.Duration
	// Idle ends a connection that has had no stream for so long.
	Idle time.Duration
	// PingAfter is the silence after which the peer is pinged. It has Answer to reply.
	PingAfter, Answer time.Duration
	// Write is how long the peer may leave the socket unread.
	Write time.Duration
}

// A Conn is an HTTP/2 connection. Its methods may be called at any time, and none waits
// unless it says so.
type Conn struct {
	wire     *wire.Conn
	server   Server // nil on a client's connection
	timeouts Timeouts

	mu sync.Mutex
	// changed wakes a reader that has paused, and a client that awaits the settings.
	changed sync.Cond
	input
	output
	flow
	budgets
	timers

	// streams are those that are open on the wire, in the order of their IDs.
	streams []*Stream
	lastID  uint32
	// inUse counts the streams that their owners have yet to close, and a client's reservations.
	inUse int
	// maxStreams, maxListSize and takesConnect are a server's settings, as its client knows them.
	maxStreams   int
	maxListSize  int32
	takesConnect bool
	past         *history // nil until something is worth remembering

	phase phase
	// err is why the connection has ended, or is about to.
	err error
}

// A phase is a step in a connection's life.
type phase uint8

const (
	serving phase = iota
	// warned has told its client to stop, and still takes the streams that were under way.
	warned
	// draining takes no new stream.
	draining
	// closing has no stream, and only its last frames to send.
	closing
)

func newConn(w *wire.Conn, server Server, timeouts Timeouts, window int) *Conn {
	c := &Conn{wire: w, server: server, timeouts: timeouts, flow: newFlow(window)}
	c.changed.L = &c.mu
	c.now = mono.Now()
	c.idleSince, c.heardAt, c.settingsSentAt = c.now, c.now, c.now
	c.fillBudgets(c.now)
	w.Socket.LimitReads(0, 0)
	w.Socket.LimitWrites(0, timeouts.Write)
	return c
}

// greet sends the settings.
func (c *Conn) greet(settings ...http2.Setting) {
	c.out = http2.AppendSettings(c.reserve(0), 0, append(settings, http2.Setting{ID: http2.InitialWindowSize, Value: uint32(c.firstWindow)})...)
	c.out = http2.AppendWindowUpdate(c.out, 0, connectionWindow-http2.DefaultWindow)
	c.headBy = c.now.After(c.timeouts.Head)
	c.checkTimers(c.now)
	c.flushSoon()
}

// search uses package sort, which unlike slices has its comparison inlined.
func (c *Conn) search(id uint32) (index int, found bool) {
	index = sort.Search(len(c.streams), func(i int) bool { return c.streams[i].id >= id })
	return index, index < len(c.streams) && c.streams[index].id == id
}

// find returns nil unless the stream is open.
func (c *Conn) find(id uint32) *Stream {
	if i, found := c.search(id); found {
		return c.streams[i]
	}
	return nil
}

// keptStreams is the room for streams that an idle connection keeps.
const keptStreams = 32

// unlist takes a stream that has ended on the wire out of the connection.
func (c *Conn) unlist(s *Stream) {
	if !s.listed {
		return
	}
	if !s.peerEnded {
		c.expectLateData(s.window.open)
	}
	i, _ := c.search(s.id)
	s.listed, c.streams = false, slices.Delete(c.streams, i, i+1)
	if len(c.streams) == 0 && cap(c.streams) > keptStreams {
		c.streams = nil
	}
}

// release follows the closing of a stream.
func (c *Conn) release(now mono.Time) {
	c.inUse--
	if c.paused {
		c.changed.Broadcast()
	}
	if c.inUse > 0 {
		return
	}
	c.idleSince = now
	c.wakeBy(now.After(c.timeouts.Idle))
	if c.server != nil && c.phase != closing {
		c.server.SetState(Idle, now)
	}
	c.endIfDrained()
}
