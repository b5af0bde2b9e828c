// Package wire moves HTTP/1.1 messages over a connection, plain or TLS. It
// joins the codec to the socket, and owns the buffers between them: a
// connection holds one only while there are bytes in it.
package wire

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/http1"
	"example.com/plateau/internal/socket"
)

// A Conn is a connection seen as messages. One goroutine may read while another
// writes. Time limits are set on the Socket.
type Conn struct {
	Socket *socket.Conn
	// TLS is nil on a plain connection.
	TLS *tls.Conn

	in         *buffer.Buffer
	start, end int // the unread part of in
	// pinned is the buffer that the current head points into.
	pinned *buffer.Buffer
	// bulk says that the last read filled its buffer, so more is likely.
	bulk bool
	body http1.Decoder

	out     *buffer.Buffer
	pending []byte // in out, unless a huge head outgrew it
	chunked bool
	written int64
}

// New returns a Conn on sock, through secured if that is not nil. The handshake
// must be over.
func New(sock *socket.Conn, secured *tls.Conn) Conn {
	sock.SetNonblocking(true)
	return Conn{Socket: sock, TLS: secured}
}

// Buffered returns the bytes that have been received and not yet used.
func (c *Conn) Buffered() []byte {
	if c.in == nil {
		return nil
	}
	return c.in.Bytes[c.start:c.end]
}

// Discard uses up n buffered bytes. They stay valid until the next read.
func (c *Conn) Discard(n int) { c.start += n }

// Fill waits for more bytes.
func (c *Conn) Fill() error {
	// TLS may hold bytes that the poller cannot see.
	for wait := c.TLS == nil; ; wait = true {
		var got bool
		var err error
		c.dropEmptyBuffer()
		switch {
		case c.TLS == nil && c.in == nil && !c.bulk:
			got, err = c.accept(c.Socket.Await())
		case wait:
			if err = c.Socket.WaitRead(); err == nil {
				got, err = c.read()
			}
		default:
			got, err = c.read()
		}
		if got || err != nil {
			return err
		}
	}
}

// TryFill takes more bytes if some have arrived.
func (c *Conn) TryFill() (got bool, err error) {
	if c.dropEmptyBuffer(); c.TLS == nil && c.in == nil {
		return c.accept(c.Socket.Take())
	}
	return c.read()
}

// accept makes the socket's buffer its own, or reads if the socket had none.
func (c *Conn) accept(a socket.Arrival, err error) (got bool, _ error) {
	switch {
	case a.Buffer != nil:
		c.in, c.start, c.end = a.Buffer, a.Start, a.End
		c.bulk = a.End == len(a.Buffer.Bytes)
		return true, nil
	case err == nil:
		return c.read()
	case errors.Is(err, socket.ErrWouldBlock):
		return false, nil
	}
	return false, err
}

func (c *Conn) read() (got bool, err error) {
	c.makeRoom()
	room := c.in.Bytes[c.end:]
	var n int
	if c.TLS != nil {
		n, err = c.TLS.Read(room)
	} else {
		n, err = c.Socket.Read(room)
	}
	if n > 0 {
		// An error that came with bytes comes again without.
		c.end += n
		c.bulk = n == len(room) || n >= buffer.Small
		return true, nil
	}
	c.dropEmptyBuffer()
	if errors.Is(err, socket.ErrWouldBlock) {
		err = nil
	}
	return false, err
}

// MayHoldBytes reports whether there can be bytes that the socket knows nothing of.
func (c *Conn) MayHoldBytes() bool { return c.TLS != nil || c.start < c.end }

// Quiet reports whether the connection is open, with nothing received.
func (c *Conn) Quiet() bool {
	if c.start < c.end {
		return false
	}
	got, err := c.TryFill()
	return !got && err == nil
}

func (c *Conn) makeRoom() {
	c.dropEmptyBuffer()
	if c.in != nil && c.end < len(c.in.Bytes) {
		return
	}
	unread := c.Buffered()
	size := 2 * len(unread)
	if c.bulk {
		size = max(size, buffer.Bulk())
	}
	next := buffer.Borrow(size)
	end := copy(next.Bytes, unread)
	c.dropBuffer()
	c.in, c.end = next, end
}

func (c *Conn) dropEmptyBuffer() {
	if c.in != nil && c.start == c.end {
		c.dropBuffer()
	}
}

func (c *Conn) dropBuffer() {
	if c.in != c.pinned {
		c.in.Return()
	}
	c.in, c.start, c.end = nil, 0, 0
}

// EndMessage gives back the memory of the message that was read last. Nothing
// that pointed into it may be used afterwards.
func (c *Conn) EndMessage() {
	if c.pinned != c.in {
		c.pinned.Return()
	}
	c.pinned, c.bulk = nil, false
	c.body = http1.Decoder{}
	c.dropEmptyBuffer()
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	if c.TLS != nil {
		if err := c.TLS.CloseWrite(); err != nil {
			return err
		}
	}
	return c.Socket.CloseWrite()
}

// Handover turns a plain connection into a blocking net.Conn that starts with the
// buffered bytes. c must not be used afterwards.
func (c *Conn) Handover() net.Conn {
	next := &handedOver{Conn: c.Socket, unread: bytes.Clone(c.Buffered())}
	c.dropBuffer()
	c.Socket.SetNonblocking(false)
	return next
}

type handedOver struct {
	net.Conn
	unread []byte
}

func (c *handedOver) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
