package multiplex

import (
	"errors"
	"time"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/wire"
)

// Duplex returns a stream that an extended CONNECT has opened as plain bytes. It lets go
// of both heads, which must have been sent and received.
func (s *Stream) Duplex() wire.Duplex {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.head, s.block = http2.Section{}, nil
	if s.response != nil {
		*s.response = pendingResponse{}
	}
	return duplex{s}
}

type duplex struct{ *Stream }

// errUnread stands in for the connection's timeout, which Poll's caller would take for its own.
var errUnread = errors.New("the peer has stopped reading the connection")

func (d duplex) Poll() ([]byte, error) {
	piece, err := d.Stream.Poll()
	if isTimeout(err) && isTimeout(d.Err()) {
		err = errUnread
	}
	return piece, err
}

func (d duplex) Send(p []byte) error {
	err := d.Write(p)
	if err == nil {
		err = d.Flush()
	}
	// RFC 9113, section 8.1.
	if reset, ok := errors.AsType[*ResetError](err); ok && reset.Code == http2.NoError && d.Received() {
		return wire.ErrUnwanted
	}
	return err
}

func (d duplex) CloseWrite() error {
	err := d.End(nil)
	d.conn.mu.Lock()
	defer d.conn.mu.Unlock()
	d.conn.flushSoon() // Finish may be a long way off
	return err
}

func (d duplex) LimitPoll(deadline mono.Time)  { d.LimitReads(deadline, 0) }
func (d duplex) LimitSend(stall time.Duration) { d.LimitWrites(0, stall) }
func (d duplex) Break()                        { d.Cancel() }
