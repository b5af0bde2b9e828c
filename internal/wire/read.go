package wire

import (
	"bytes"
	"errors"
	"io"
	"math"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/http1"
	"example.com/plateau/internal/httpmsg"
)

// ParseRequest takes the next head from what has been received, or returns
// http1.ErrIncomplete. The head is valid until EndMessage.
func (c *Conn) ParseRequest(r *httpmsg.Request, limits httpmsg.Limits) error {
	n, err := c.body.ParseRequest(r, c.Buffered(), limits)
	if err == nil {
		c.beginMessage(n)
	}
	return err
}

// AwaitRequest waits for the rest of a head that ParseRequest found incomplete.
func (c *Conn) AwaitRequest(r *httpmsg.Request, limits httpmsg.Limits) error {
	for {
		if err := c.fillHead(limits); err != nil {
			return err
		}
		if err := c.ParseRequest(r, limits); !errors.Is(err, http1.ErrIncomplete) {
			return err
		}
	}
}

// ReadResponse waits for the next head, which is valid until EndMessage or the
// next ReadResponse.
func (c *Conn) ReadResponse(r *httpmsg.Response, toHEAD bool, limits httpmsg.Limits) error {
	if c.EndMessage(); c.in == nil {
		if err := c.Fill(); err != nil {
			return err
		}
	}
	for {
		n, err := c.body.ParseResponse(r, c.Buffered(), toHEAD, limits)
		if err == nil {
			c.beginMessage(n)
			return nil
		}
		if !errors.Is(err, http1.ErrIncomplete) {
			return err
		}
		if err := c.fillHead(limits); err != nil {
			return err
		}
	}
}

// fillHead waits until an incomplete head is worth parsing again. Parsing starts
// from the top, so a long head that trickles in is looked at only once for each line.
func (c *Conn) fillHead(limits httpmsg.Limits) error {
	for {
		seen := len(c.Buffered())
		if err := c.Fill(); err != nil {
			return err
		}
		if b := c.Buffered(); len(b) < 1<<10 || len(b) >= limits.HeadSize || bytes.IndexByte(b[seen:], '\n') >= 0 {
			return nil
		}
	}
}

func (c *Conn) beginMessage(headSize int) {
	c.start += headSize
	c.pinned = c.in
}

// BodyDone reports whether the current message has been read to its end.
func (c *Conn) BodyDone() bool { return c.body.Done() }

// BodyReceived reports whether the rest of the body is sure to need no read.
func (c *Conn) BodyReceived() bool {
	remaining := c.body.Remaining()
	return 0 <= remaining && remaining <= int64(c.end-c.start)
}

// BodyRemaining returns how much of the body is unread, or httpmsg.NoLength.
func (c *Conn) BodyRemaining() int64 { return c.body.Remaining() }

// Trailers returns the trailers of a body that has ended.
func (c *Conn) Trailers() httpmsg.Fields { return c.body.Trailers() }

// WholeBody returns the body if it is sized, at most Large, and has arrived
// already. It is valid until EndMessage.
func (c *Conn) WholeBody() (body []byte, ok bool) {
	size := c.body.Remaining()
	if size < 0 || size > buffer.Large {
		return nil, false
	}
	for int64(len(c.Buffered())) < size {
		if got, _ := c.TryFill(); !got {
			return nil, false // a read of the body will meet the error
		}
	}
	body, _ = c.decode(buffer.Large)
	return body, true
}

// Poll returns the next piece of the body if it has been received, and
// otherwise nothing. The piece is valid until the next read. The error is io.EOF
// with or after the last piece.
func (c *Conn) Poll() ([]byte, error) { return c.decode(math.MaxInt) }

// TryNext is Poll, but also reads what has reached the socket.
func (c *Conn) TryNext() ([]byte, error) {
	for {
		if piece, err := c.Poll(); len(piece) > 0 || err != nil {
			return piece, err
		}
		if got, err := c.TryFill(); errors.Is(err, io.EOF) {
			return nil, c.body.EndOfInput()
		} else if !got {
			return nil, err
		}
	}
}

// Next is Poll, but waits.
func (c *Conn) Next() ([]byte, error) { return c.next(math.MaxInt) }

// Read reads the body, and implements io.Reader.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	piece, err := c.next(len(p))
	n := copy(p, piece)
	// Take what else has arrived, so that tiny chunks do not cost a write each.
	for err == nil && len(piece) > 0 {
		piece, err = c.decode(len(p) - n)
		n += copy(p[n:], piece)
	}
	return n, err
}

func (c *Conn) next(limit int) ([]byte, error) {
	for {
		if piece, err := c.decode(limit); len(piece) > 0 || err != nil {
			return piece, err
		}
		if err := c.Fill(); errors.Is(err, io.EOF) {
			return nil, c.body.EndOfInput()
		} else if err != nil {
			return nil, err
		}
	}
}

func (c *Conn) decode(limit int) ([]byte, error) {
	piece, used, err := c.body.Decode(c.Buffered(), limit)
	c.start += used
	return piece, err
}
