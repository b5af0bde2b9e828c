package multiplex

import (
	"context"
	"errors"
	"math"
	"slices"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

const (
	// maxClientStreams applies however many more a server allows.
	maxClientStreams = 1000
	// maxInterims is how many 1xx heads may wait to be received. More are dropped.
	maxInterims = 8
)

// NewClient begins HTTP/2 on w. window is how much of each response may arrive before any is
// read. It waits for the server's settings, so no request is sent beyond the server's limit.
func NewClient(ctx context.Context, w *wire.Conn, timeouts Timeouts, window int) (*Conn, error) {
	c := newConn(w, nil, timeouts, window)
	defer context.AfterFunc(ctx, c.Close)()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.maxStreams, c.maxListSize = maxClientStreams, math.MaxInt32
	c.out = append(c.reserve(0), http2.Preface...)
	c.greet(http2.Setting{ID: http2.EnablePush})
	w.Socket.Run((*reader)(c))
	for !c.hasSettings && c.phase != closing {
		c.changed.Wait()
	}
	switch {
	case ctx.Err() != nil:
		c.abort(ctx.Err())
		return nil, ctx.Err()
	case !c.hasSettings:
		return nil, c.err
	}
	return c, nil
}

// Reserve sets a stream aside for Begin. It returns false if the connection has all the
// streams that it can take, or takes no more.
func (c *Conn) Reserve() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastID > http2.MaxStreamID-4*maxClientStreams {
		c.drain()
	}
	ok := c.phase == serving && c.inUse < c.maxStreams && len(c.out) < 4*maxBacklog
	if ok {
		c.inUse++
	}
	return ok
}

// A Status describes a client's connection.
type Status struct {
	// Ended says that it takes no more streams.
	Ended             bool
	InUse, MaxStreams int
	// MaxListSize is the largest head that the server says it takes, as http2.ListSize counts.
	MaxListSize int
	// TakesUpgrades says that the server allows the extended CONNECT of RFC 8441.
	TakesUpgrades bool
}

// Status returns the connection's status.
func (c *Conn) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Status{
		Ended: c.phase != serving, InUse: c.inUse,
		MaxStreams: c.maxStreams, MaxListSize: int(c.maxListSize), TakesUpgrades: c.takesConnect,
	}
}

// A pendingResponse is what a client's stream has beside a server's.
type pendingResponse struct {
	final    httpmsg.Response
	interims []httpmsg.Response
	toHEAD   bool
	// unsent is what flow control has held back of a body in memory.
	unsent []byte
	// firstBatch is the one that the request's head was in.
	firstBatch uint64
}

// A ClientStream is a Stream that sends a request.
type ClientStream struct {
	Stream
	pending pendingResponse
}

// Begin takes a reservation of c. Close must follow.
func (s *ClientStream) Begin(c *Conn) {
	s.begin(c)
	s.pending.interims, s.pending.unsent, s.response = nil, nil, &s.pending
}

// Send sends a request with a body that is in memory, and must stay there until Close. It
// does not wait: what does not fit is sent while the caller waits for the response. If more
// is set, Write and End send the body instead. A failure is left for Receive to report.
func (s *ClientStream) Send(r *httpmsg.Request, body []byte, more bool) {
	c := s.conn
	s.block = http2.AppendRequest(s.block[:0], r, c.wire.TLS != nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	// A connection that is only being retired still honours its reservations.
	if s.err == nil && (c.err != nil || c.shut || len(c.streams) >= c.maxStreams) {
		s.err = errors.Join(ErrNotSent, c.err)
	}
	if s.err != nil {
		return
	}
	s.list((c.lastID + 1) | 1)
	s.pending.toHEAD, s.pending.firstBatch, s.tunnel = r.IsHEAD(), c.batch, len(r.Upgrade) > 0
	s.appendBlock()
	if !more {
		if rest := body[s.appendData(body):]; len(rest) > 0 {
			s.pending.unsent = rest
		} else {
			s.end()
		}
	}
	c.flushSoon()
}

// ErrNotSent says that the connection could no longer take the stream that was reserved.
var ErrNotSent = errors.New("the connection takes no more streams")

// sendRest sends what it can of a body that was held back.
func (s *Stream) sendRest() {
	p := s.response
	if p == nil || p.unsent == nil || s.err != nil {
		return
	}
	n := s.appendData(p.unsent)
	p.unsent = p.unsent[n:]
	if n > 0 {
		s.reads.stallAt = 0
	}
	if len(p.unsent) > 0 {
		s.prepareToWait()
		return
	}
	p.unsent = nil
	s.end()
	s.conn.flushSoon()
}

// Sending reports whether some of the body that Send was given has yet to leave.
func (s *ClientStream) Sending() bool { return s.pending.unsent != nil }

// AwaitSent waits until Sending is false, or Receive has something to return.
func (s *ClientStream) AwaitSent() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.await(func(s *Stream) bool { return s.response.unsent == nil || s.canReceive() })
}

func (s *Stream) canReceive() bool { return s.hasHead || s.err != nil || len(s.response.interims) > 0 }

// Receive waits for the next head, which is valid until the stream is used again.
func (s *ClientStream) Receive(r *httpmsg.Response) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	switch err, p := s.await((*Stream).canReceive), &s.pending; {
	case err != nil:
		return err
	case len(p.interims) > 0:
		*r, p.interims = p.interims[0], p.interims[1:]
	case s.hasHead && !s.discarding:
		*r = p.final
	default:
		return s.err
	}
	return nil
}

// MayHaveLeft reports whether any of the request may have reached the server.
func (s *ClientStream) MayHaveLeft() bool {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.id != 0 && (s.pending.firstBatch != c.batch || !c.broken)
}

// Close cancels the stream if it is unfinished, and reports whether its connection is still open.
func (s *ClientStream) Close(now mono.Time) bool {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.listed {
		s.reset(http2.Cancel)
		c.flushSoon()
	}
	s.pending.unsent = nil
	open := c.phase != closing
	s.close(now)
	return open
}

func (c *Conn) onResponse(s *Stream, f *http2.Frame) error {
	if err := c.decoder.Decode(&s.head, f.Payload, httpmsg.ResponseLimits); err != nil {
		return err
	}
	p, ended := s.response, f.Has(http2.EndStream)
	size, err := s.head.Response(&p.final, ended, p.toHEAD)
	switch {
	case err != nil:
		c.answer(c.appendReset(s.id, http2.ProtocolError))
		s.fail(err)
	case p.final.Interim():
		c.chargeOverhead(len(f.Payload))
		if len(p.interims) < maxInterims {
			p.interims, s.head = append(p.interims, p.final), http2.Section{}
		}
	default:
		c.earnOverhead(len(f.Payload))
		s.tunnel = s.tunnel && p.final.Status < 300
		if s.tunnel {
			size = httpmsg.NoLength // RFC 9110, section 9.3.6
		}
		s.hasHead, s.missing = true, size
		if ended {
			_ = s.onEnd() // Response has checked the length
		}
	}
	s.notify()
	return nil
}

// onGoAway fails the streams that a server will not serve. A client's changes nothing,
// since no server opens a stream.
func (c *Conn) onGoAway(f *http2.Frame) {
	if c.server != nil {
		return
	}
	end := ResetError{Code: f.Code(), Connection: true, UsedUp: f.Code() == http2.NoError && f.Number() > 0}
	excluded := end
	c.err, excluded.Unprocessed = &end, true
	for _, s := range slices.Backward(c.streams) {
		if s.id > f.Number() {
			s.fail(&excluded)
		}
	}
	c.drain()
}
