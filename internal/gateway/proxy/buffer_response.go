package proxy

import (
	"sync"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/spool"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/rate"
)

// buffersResponse reports whether to read the response of the attempt under way as fast
// as its server writes.
func (x *exchange) buffersResponse() bool {
	return x.server != nil && !x.sendsStored() && x.route.Buffer.Response.For(x.target.Config) && !x.isNeverBuffered() &&
		!httpmsg.EqualFold(x.up.Response.Fields.Get("X-Accel-Buffering"), "no")
}

// sendBuffered sends the body of a response that has been started. It reads the source
// at the source's pace, and ends it before the client has had everything.
func (x *exchange) sendBuffered(from source) record.Cause {
	piece, readErr := from.Poll()
	if isEOF(readErr) {
		return x.sendLast(piece, from)
	}
	s := x.newSender()
	defer s.close()
	for {
		if len(piece) == 0 && readErr == nil {
			if s.flush(); x.Stage == record.Reply {
				x.Enter(record.Stream)
			}
			piece, readErr = from.Next()
		}
		if isEOF(readErr) && s.idle() {
			return x.sendLast(piece, from)
		}
		if err := s.write(piece); err != nil {
			return x.recordClientFailure(err)
		}
		if readErr != nil {
			return x.sendRest(s, from, readErr)
		}
		piece, readErr = from.Poll()
	}
}

// sendLast sends the last piece directly, since the server has nothing more to write.
func (x *exchange) sendLast(piece []byte, from source) record.Cause {
	if err := x.client.Write(piece); err != nil {
		return x.recordClientFailure(err)
	}
	x.BytesOut += int64(len(piece))
	return x.endResponse(from.End())
}

// sendRest lets go of the server, however its response ended, and waits for the client.
func (x *exchange) sendRest(s *sender, from source, readErr error) record.Cause {
	var trailers httpmsg.Fields
	if isEOF(readErr) {
		trailers = from.End()
	} else {
		x.Cause = x.recordFailure(readErr)
		x.endAttempt()
	}
	x.freeBuffered()
	x.Enter(record.Stream)
	if err := s.wait(); x.Cause != record.OK {
		return x.Cause
	} else if err != nil {
		return x.recordClientFailure(err)
	}
	return x.endResponse(trailers)
}

// A sender writes a body to a client that may be slower than the source. It has a
// goroutine only while there is something to send.
type sender struct {
	x       *exchange
	backlog *spool.Body
	limit   int64

	mu      sync.Mutex
	changed sync.Cond
	// running says that only the goroutine may write to the client. unflushed asks it for
	// another round, which flushes also if the backlog is empty.
	running, unflushed bool
	sent               int64
	err                error
}

func (x *exchange) newSender() *sender {
	store := x.site.proxy.Buffers
	// Half of a client's share, so that an endless response leaves room for its uploads.
	s := &sender{x: x, backlog: store.New(rate.Network(x.Client)), limit: store.Largest() / 2}
	s.changed.L = &s.mu
	return s
}

// write adds p to the backlog. It waits only when there is no room.
func (s *sender) write(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && len(p) > 0 {
		if s.backlog.Len() < s.limit {
			n, _ := s.backlog.Write(p) // what does not fit is handled below
			p = p[n:]
		}
		backlog := s.backlog.Len()
		if backlog >= buffer.Large || (backlog > 0 && len(p) > 0) {
			s.start()
		}
		switch {
		case len(p) == 0:
		case s.running:
			s.changed.Wait()
		default: // there is no room at all, and nothing ahead of p
			if s.err = s.x.client.Write(p); s.err == nil {
				s.sent += int64(len(p))
			}
			p = nil
		}
	}
	return s.err
}

// flush has all that was written sent, and does not wait.
func (s *sender) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start()
}

// start is called with s.mu held.
func (s *sender) start() {
	if s.unflushed = true; !s.running && s.err == nil {
		s.running = true
		go s.run()
	}
}

func (s *sender) run() {
	piece := buffer.Borrow(int(min(s.backlog.Len(), int64(buffer.Bulk()))))
	defer func() { piece.Return() }()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && (s.unflushed || s.backlog.Len() > 0) {
		s.unflushed = false
		s.mu.Unlock()
		n, err := s.sendPiece(piece.Bytes)
		if err != nil {
			s.x.Abort(err) // ends a wait for the source
		} else if n == buffer.Small && len(piece.Bytes) == n {
			piece.Return()
			piece = buffer.Borrow(buffer.Bulk())
		}
		s.mu.Lock()
		if s.sent += int64(n); err != nil {
			s.err = err
		}
		s.changed.Broadcast()
	}
	s.running = false
	s.changed.Broadcast()
}

func (s *sender) sendPiece(room []byte) (n int, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicError(p)
		}
	}()
	if err := s.x.aborted(); err != nil {
		return 0, err
	}
	if n, err = s.backlog.Read(room); err != nil && !isEOF(err) {
		return 0, err
	}
	if err := s.x.client.Write(room[:n]); err != nil {
		return 0, err
	}
	if s.backlog.Len() > 0 {
		return n, nil
	}
	return n, s.x.client.Flush()
}

// idle reports whether all that was written has been sent.
func (s *sender) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.running && s.err == nil && s.backlog.Len() == 0
}

// wait returns once all that was written has been sent, or cannot be.
func (s *sender) wait() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.start(); s.running; {
		s.changed.Wait()
	}
	return s.err
}

// close frees the backlog. It waits for the goroutine, which a panic may have left running.
func (s *sender) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.backlog.Close(); s.running; {
		s.changed.Wait()
	}
	s.x.BytesOut += s.sent
	s.x.logDiskError(s.backlog)
}
