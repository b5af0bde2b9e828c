package multiplex

import (
	"errors"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
)

// leastProgress is how much a write must send for its stall limit to begin anew. A peer
// that opens its window drop by drop has stalled.
const leastProgress = 4 << 10

// maxKeptBlock keeps one huge head from enlarging a stream for good.
const maxKeptBlock = 16 << 10

var errEnded = errors.New("the stream's sending side has ended")

// writeErr returns why nothing more can be sent, or nil.
func (s *Stream) writeErr() error {
	if s.err == nil && s.ended {
		return errEnded
	}
	return s.err
}

// appendBlock adds s.block to the connection's buffer.
func (s *Stream) appendBlock() {
	c := s.conn
	if c.table == tableToDrop {
		c.table, s.block = tableDropped, append([]byte{http2.NoTable}, s.block...)
	}
	s.lastFrame, s.lastBatch = len(c.out), c.batch
	c.out = http2.AppendHeaders(c.reserve(len(s.block)), s.id, s.block)
	c.earnOverhead(len(s.block))
	s.hasBlock, s.answered = false, true
	if cap(s.block) > maxKeptBlock {
		s.block = nil
	}
}

// sendBlock sends the head that waits, if there is one.
func (s *Stream) sendBlock() (err error) {
	if err := s.writeErr(); err != nil || !s.hasBlock {
		return err
	}
	for c := s.conn; len(c.out) >= maxBacklog && err == nil; {
		c.flushSoon()
		if err = s.wait(&s.writes); err == nil {
			err = s.err
		}
	}
	s.writes.stallAt = 0
	if err == nil {
		s.appendBlock()
	}
	return err
}

// appendData adds as much of p as there is room for, and returns how much that was.
func (s *Stream) appendData(p []byte) (sent int) {
	c := s.conn
	for sent < len(p) && (len(c.queue) == 0 || c.queue[0] == s) {
		n := min(len(p)-sent, s.sendWindow, c.room())
		if n <= 0 {
			break
		}
		s.lastFrame, s.lastBatch = len(c.out), c.batch
		c.out = http2.AppendData(c.reserve(n), s.id, p[sent:sent+n])
		s.sendWindow, c.sendWindow, sent = s.sendWindow-n, c.sendWindow-n, sent+n
		c.sent += uint64(n)
		s.leaveQueue()
		if n >= usefulData || sent == len(p) {
			c.earnOverhead(n)
		}
	}
	return sent
}

// prepareToWait has the stream woken when it can send more. One that lacks a window of
// its own is not in the queue, where it would hold up the others.
func (s *Stream) prepareToWait() {
	if s.sendWindow > 0 {
		s.joinQueue()
	} else {
		s.leaveQueue()
	}
	s.conn.flushSoon()
}

// Offer is Write for as much of p as needs no wait.
func (s *Stream) Offer(p []byte) (n int, err error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if err := s.sendBlock(); err != nil {
		return 0, err
	}
	return s.appendData(p), nil
}

// Write adds a piece of the body, which may stay buffered until Flush or End. It keeps
// no reference to p.
func (s *Stream) Write(p []byte) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	err := s.sendBlock()
	for progress := 0; err == nil; {
		n := s.appendData(p)
		p = p[n:]
		if len(p) == 0 {
			break
		}
		progress += n
		if progress >= leastProgress {
			progress, s.writes.stallAt = 0, 0
		}
		s.prepareToWait()
		if err = s.wait(&s.writes); err == nil {
			err = s.err
		}
	}
	s.leaveQueue()
	s.writes.stallAt = 0
	return err
}

// Flush has what was written sent, without waiting for that.
func (s *Stream) Flush() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	err := s.sendBlock()
	s.conn.flushSoon()
	return err
}

// End ends the message. On a server it may stay buffered until Finish.
func (s *Stream) End(trailers httpmsg.Fields) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	err := s.sendBlock()
	if err == nil && len(trailers) > 0 {
		s.block, s.hasBlock = http2.AppendTrailers(s.block[:0], trailers), true
		err = s.sendBlock()
	}
	if err != nil {
		return err
	}
	s.end()
	if c.server == nil || !s.peerEnded {
		c.flushSoon()
	}
	return nil
}

// end marks the stream's last frame, or sends an empty one if that has left.
func (s *Stream) end() {
	c := s.conn
	if s.lastBatch != c.batch {
		s.lastFrame = len(c.out)
		c.out = http2.AppendData(c.reserve(0), s.id, nil)
	}
	http2.SetEndStream(c.out[s.lastFrame:])
	s.ended = true
	if s.peerEnded {
		c.unlist(s)
	}
}
