package wire

import (
	"errors"
	"time"

	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/sys/mono"
)

// A Duplex is one end of a tunnel: a whole connection, or a stream of HTTP/2. One
// goroutine may read while another writes. Break and the limits may be used at any time.
type Duplex interface {
	// Poll returns bytes that have arrived, or nothing. They are valid until the next Poll
	// or Park. The error is io.EOF with or after the last ones.
	Poll() ([]byte, error)
	// Park follows a Poll that returned nothing. It has h run, once, when another is worth
	// trying, and holds no buffer meanwhile. If that is so already, it returns false.
	Park(h socket.Handler) bool
	// Send keeps no reference to p.
	Send(p []byte) error
	// CloseWrite tells the peer that nothing more will be sent.
	CloseWrite() error
	// LimitPoll makes Poll fail with os.ErrDeadlineExceeded from the deadline until another
	// is set, and LimitSend bounds how long a Send may stall. Zero turns either off.
	LimitPoll(deadline mono.Time)
	LimitSend(stall time.Duration)
	// Break ends both directions at once. It does not wait.
	Break()
}

// ErrUnwanted is what Send returns if the peer has finished cleanly and wants no more.
// What it has sent can still be read.
var ErrUnwanted = errors.New("the peer wants no more bytes")

// Duplex ends the current message, and returns the connection as plain bytes. They start
// with those that have been received already.
func (c *Conn) Duplex() Duplex {
	c.EndMessage()
	return duplex{c}
}

// Release closes the socket and gives back the buffers. Nobody may be reading.
func (c *Conn) Release() {
	c.Socket.Close()
	c.Discard(len(c.Buffered()))
	c.EndMessage()
}

type duplex struct{ *Conn }

func (d duplex) Poll() ([]byte, error) {
	if len(d.Buffered()) == 0 {
		if got, err := d.TryFill(); !got {
			return nil, err
		}
	}
	piece := d.Buffered()
	d.Discard(len(piece))
	return piece, nil
}

func (d duplex) Park(h socket.Handler) bool    { return d.Socket.Park(h) }
func (d duplex) LimitPoll(deadline mono.Time)  { d.Socket.LimitReads(deadline, 0) }
func (d duplex) LimitSend(stall time.Duration) { d.Socket.LimitWrites(0, stall) }
func (d duplex) Break()                        { d.Socket.Close() }
