package multiplex

import (
	"errors"
	"slices"
	"time"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

const (
	// MaxStreams is how many requests a client may have under way on one connection.
	MaxStreams = 250
	// uploadWindow is what each of them can make the server hold before it reads any.
	uploadWindow = 16 << 10
	// uploadPatience is how long the upload of a request that has been answered may stall, and
	// discardWindow how much more of it is taken.
	uploadPatience, discardWindow = 100 * time.Millisecond, 1 << 30
)

// A Server takes the requests of one connection. Unless it says otherwise, a method is
// called with the connection locked, and must not wait or use the connection.
type Server interface {
	Limits() httpmsg.Limits
	// NewStream returns memory for a request.
	NewStream() (Owner, *Stream, *httpmsg.Request)
	SetState(State, mono.Time)
	// Breach is told of an *http2.Error or a PanicError.
	Breach(error)
	// AwaitMemory is called without the lock, every few requests. It may wait.
	AwaitMemory(requests int)
	// Closed is called without the lock, once the socket and all streams are closed.
	Closed()
}

// A State is what a server's connection is doing.
type State uint8

// The states.
const (
	Idle State = iota
	Busy
	Closing
)

// An Owner serves one stream.
type Owner interface {
	// Ready serves the request, and must lead to Finish.
	socket.Handler
	// Refuse comes before Ready, with the connection locked, if the head is unusable.
	Refuse(error)
	// Lost says that the stream has failed. It runs on a goroutine of its own, at any time.
	Lost(cause error)
}

var (
	errTooManyStreams = &http2.Error{Code: http2.RefusedStream, Reason: "more streams are opened than the settings allow"}
	errStreamOrder    = &http2.Error{Code: http2.ProtocolError, Reason: "streams are opened out of order"}
)

// NewServer begins HTTP/2 on w, whose buffer may hold the start of the client's preface.
// Serve must follow.
func NewServer(w *wire.Conn, server Server, timeouts Timeouts) *Conn {
	c := newConn(w, server, timeouts, uploadWindow)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread = http2.Preface
	c.greet(http2.Setting{ID: http2.MaxConcurrentStreams, Value: MaxStreams}, http2.Setting{ID: http2.EnableConnectProtocol, Value: 1})
	return c
}

// Serve starts reading, and returns when it has handled what has arrived.
func (c *Conn) Serve() {
	if s := c.read(c.takeTurn()); s != nil {
		c.wire.Socket.Run(s.owner)
	}
}

// ignoresNewStreams is true once a client has been told the last stream that is served.
func (c *Conn) ignoresNewStreams() bool { return c.server != nil && c.phase >= draining }

func (c *Conn) onRequest(f *http2.Frame) error {
	if c.ignoresNewStreams() {
		return c.skipBlock(f)
	}
	if f.Stream > c.lastID+2 {
		c.history().skipped = [2]uint32{c.lastID, f.Stream}
	}
	if len(c.streams) >= MaxStreams {
		c.lastID = f.Stream
		c.refuseStream(f.Stream, errTooManyStreams)
		return c.skipBlock(f)
	}

	owner, s, request := c.server.NewStream()
	if err := c.decoder.Decode(&s.head, f.Payload, c.requestLimits(f.Payload)); err != nil {
		return err
	}
	s.begin(c)
	s.list(f.Stream)
	s.owner, s.Opened, s.hasHead, s.peerEnded = owner, c.now, true, f.Has(http2.EndStream)
	s.trailerSection = nil // the last request's trailers may still be in use
	c.earnOverhead(len(f.Payload))
	c.inUse++
	if c.inUse == 1 {
		c.server.SetState(Busy, c.now)
	}
	if c.first == nil {
		c.first = s
	} else {
		c.last.next = s
	}
	c.last = s

	var err error
	if s.missing, err = s.head.Request(request, s.peerEnded); err != nil {
		owner.Refuse(err)
		if breach, malformed := errors.AsType[*http2.Error](err); malformed {
			c.breakStream(s, breach)
		}
	}
	s.tunnel = len(request.Upgrade) > 0
	return nil
}

// SetHead begins a response. It leaves with the first Write, Flush or End, so a
// response without a body is one frame.
func (s *Stream) SetHead(head *httpmsg.Response) {
	s.block, s.hasBlock, s.succeeded = http2.AppendResponse(s.block[:0], head), true, head.Status < 300
}

// Break sends what there is of a response, and then resets the stream.
func (s *Stream) Break() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.hasBlock && s.listed {
		s.appendBlock()
	}
	s.reset(http2.InternalError)
	s.conn.flushSoon()
}

// Finish closes a server's stream, and resets it if the response has not ended. It may
// wait for the socket, so it is the last thing that a goroutine does for a request. It
// reports whether the stream's memory can be used again.
func (s *Stream) Finish(now mono.Time) (reusable bool) {
	c := s.conn
	c.mu.Lock()
	defer c.unlockAndLeave()
	if s.ended {
		c.earnReset()
	}
	if s.listed && s.ended {
		s.discardUpload(now)
		s.reset(http2.NoError)
	}
	s.reset(http2.InternalError)
	s.close(now)
	reusable = s.err == nil
	c.flushHere()
	return reusable
}

// discardUpload lets a request that has been answered end by itself, since some clients take a
// reset for a failure. They give up an upload after an error, but after a success they need
// room for the rest of it, and get that for as long as they use it.
func (s *Stream) discardUpload(now mono.Time) {
	c := s.conn
	s.discarding, s.reads = true, limit{deadline: now.After(longestLinger), stall: uploadPatience}
	if s.succeeded && !s.tunnel {
		s.window.open, s.reads.stall = s.window.open+discardWindow, uploadPatience+min(2*c.roundTrip, lingerSilence)
		c.out = http2.AppendWindowUpdate(c.reserve(0), s.id, discardWindow)
		c.flushSoon()
	}
	for err := error(nil); s.listed && err == nil; {
		goal := s.window.open - leastProgress
		err = s.await(func(s *Stream) bool { return !s.listed || s.window.open <= goal })
	}
}

// A history is what a server remembers of streams that have ended in unusual ways.
type history struct {
	// reset has the streams that were reset last. Frames for them may be on their way.
	reset []uint32
	// forgotten is the highest ID to have left that list.
	forgotten uint32
	// skipped are the IDs on both sides of the last ones that the client left out.
	skipped [2]uint32
}

const rememberedResets = 64

func (c *Conn) history() *history {
	if c.past == nil {
		c.past = new(history)
	}
	return c.past
}

func (c *Conn) noteReset(id uint32) {
	h := c.history()
	if len(h.reset) == rememberedResets {
		h.forgotten, h.reset = max(h.forgotten, h.reset[0]), slices.Delete(h.reset, 0, 1)
	}
	h.reset = append(h.reset, id)
}

// expectsLateFrames reports whether the client may not know yet that a stream has ended.
func (c *Conn) expectsLateFrames(id uint32) bool {
	h := c.history()
	return id > c.lastID || id <= h.forgotten || slices.Contains(h.reset, id)
}

// misusedID returns the error for a request on an ID that is not new.
func (c *Conn) misusedID(id uint32) error {
	if skipped := c.history().skipped; skipped[0] < id && id < skipped[1] {
		return errStreamOrder
	}
	return errAfterEnd
}
