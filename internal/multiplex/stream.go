package multiplex

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// A Stream is one request and its response. One goroutine may read while another
// writes. Cancel, Err, Buffered and the interruptions may be called at any time.
// A stream's memory can be used again once it is closed.
type Stream struct {
	// head is the peer's, once hasHead is set.
	head           http2.Section
	trailerSection *http2.Section
	// block is the encoded head that has yet to be sent, if hasBlock is set.
	block   []byte
	body    body
	changed sync.Cond
	state
}

// state is the part of a stream that starts from zero for each request.
type state struct {
	// Opened is when a server read the request.
	Opened mono.Time

	conn  *Conn
	owner Owner // nil on a client
	id    uint32
	// next is in the reader's list of new streams.
	next   *Stream
	parked socket.Handler
	// err is why the stream has failed. What arrived before that can still be read.
	err error

	// missing is how much of a declared body has yet to arrive, or httpmsg.NoLength.
	missing  int64
	trailers httpmsg.Fields
	window   window
	response *pendingResponse // nil on a server

	sendWindow int
	// lastFrame is where the stream's last frame is in the buffer of lastBatch.
	lastFrame     int
	lastBatch     uint64
	reads, writes limit

	// listed says that the stream is open on the wire, and queued that it is in the connection's queue.
	listed, queued bool
	// answered says that a head has been sent.
	hasHead, hasBlock, answered bool
	peerEnded, ended            bool
	// succeeded says that a server's response is a 2xx.
	succeeded bool
	// tunnel says that the request is an extended CONNECT, which no response has turned down.
	tunnel bool
	// discarding says that nobody will read the rest of the body.
	discarding bool
}

// A ResetError says that the peer has ended a stream, or its whole connection.
type ResetError struct {
	Code http2.Code
	// Connection says that it came as a GOAWAY, and Unprocessed that the GOAWAY
	// excluded the stream.
	Connection, Unprocessed bool
	// UsedUp says that the GOAWAY reports no error, and follows streams that were served.
	UsedUp bool
}

func (e *ResetError) Error() string {
	if e.Connection {
		return fmt.Sprintf("the peer sent GOAWAY with %s", e.Code)
	}
	return fmt.Sprintf("the peer reset the stream with %s", e.Code)
}

var errCancelled = errors.New("the stream was cancelled")

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

func (s *Stream) begin(c *Conn) {
	s.state = state{}
	s.conn, s.changed.L, s.missing = c, &c.mu, httpmsg.NoLength
}

// list opens the stream on the wire.
func (s *Stream) list(id uint32) {
	c := s.conn
	s.id, s.listed, c.lastID, c.streams = id, true, id, append(c.streams, s)
	s.sendWindow, s.window.size, s.window.open = c.peerWindow, c.firstWindow, c.firstWindow
}

// notify wakes whoever waits for the stream.
func (s *Stream) notify() {
	s.changed.Broadcast()
	if h := s.parked; h != nil && s.canRead() {
		s.parked = nil
		s.conn.wire.Socket.Run(h)
	}
}

// fail ends a stream that is open.
func (s *Stream) fail(cause error) {
	s.err = cause
	s.conn.unlist(s)
	s.leaveQueue()
	s.notify()
}

// lose is fail for a cause that the stream's owner does not know of.
func (s *Stream) lose(cause error) {
	s.fail(cause)
	if s.owner != nil {
		go s.owner.Lost(cause)
	}
}

// reset ends the stream from this side, if it is open.
func (s *Stream) reset(code http2.Code) {
	if s.listed {
		s.conn.out = s.conn.appendReset(s.id, code)
		s.fail(errCancelled)
	}
}

// Cancel resets the stream, and makes every wait on it fail.
func (s *Stream) Cancel() {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	s.reset(http2.Cancel)
	s.err, s.discarding = errCancelled, true
	s.notify()
	c.flushSoon()
}

// Err returns why the stream has failed, or nil.
func (s *Stream) Err() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.err
}

// close frees what the stream holds of its connection.
func (s *Stream) close(now mono.Time) {
	c := s.conn
	if s.id != 0 {
		c.growth -= s.window.size - c.firstWindow
	}
	s.body.clear()
	c.release(now)
}
