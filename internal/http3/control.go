package http3

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// The types of one-way streams (RFC 9114, section 6.2, and RFC 9204, section 4.2).
const (
	controlStream = iota
	pushStream
	encoderStream
	decoderStream
)

const (
	maxFieldSectionSize = 0x6 // a setting
	// fieldOverhead is what each field counts for in that setting, beside its text.
	fieldOverhead = 32
	// noDynamicTable is the one instruction that an encoder may send: a capacity of zero.
	noDynamicTable = 0x20

	maxControlFrame = 4 << 10
	controlBuffer   = 64
)

// greet opens the control stream, and starts the wait for the first request.
func (c *Conn) greet(limits httpmsg.Limits) {
	settings := quicvarint.Append([]byte{maxFieldSectionSize}, uint64(limits.HeadSize+fieldOverhead*limits.Fields))
	control, err := c.quic.OpenUniStream()
	if err == nil {
		err = control.TryWriteAll(appendFrame([]byte{controlStream}, settingsFrame, settings))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(time.Hour, c.advance)
	c.control = control
	switch {
	case err != nil:
		c.phase = draining
		c.failIfBreach(errNoControlStream)
	case c.phase == warned:
		c.warn(mono.Now())
	default:
		c.endPhaseAt(mono.Now().After(c.timeouts.Head))
	}
}

func (c *Conn) acceptOneWayStreams() {
	for {
		stream, err := c.quic.AcceptUniStream(context.Background())
		if err != nil {
			return
		}
		go func() { c.failIfBreach(c.readOneWayStream(stream)) }()
	}
}

func (c *Conn) readOneWayStream(stream *quic.ReceiveStream) error {
	in := bufio.NewReaderSize(stream, controlBuffer)
	kind, err := quicvarint.Read(in)
	switch {
	case err != nil:
		return err
	case kind > decoderStream:
		stream.CancelRead(quic.StreamErrorCode(streamCreationError))
		return nil
	case kind == pushStream || c.oneWayTypes.Or(1<<kind)&(1<<kind) != 0:
		return errStreamType
	case kind == controlStream:
		err = c.readControlStream(in)
	default:
		err = c.readQPACKStream(in, kind)
	}
	if _, reset := errors.AsType[*quic.StreamError](err); reset || errors.Is(err, io.EOF) {
		return errCriticalStream
	}
	return err
}

// readQPACKStream discards instructions, which have no effect without a dynamic table.
func (c *Conn) readQPACKStream(in *bufio.Reader, kind uint64) error {
	for {
		instruction, err := in.ReadByte()
		if err != nil {
			return err
		}
		if kind == encoderStream && instruction != noDynamicTable {
			return errDynamicTable
		}
		if err := c.chargeOverhead(overheadPerFrame); err != nil {
			return err
		}
	}
}

// readControlStream checks the client's frames. None asks anything of a server that
// does not push.
func (c *Conn) readControlStream(in *bufio.Reader) error {
	kind, size, err := readFrameHeader(in)
	if err != nil {
		return err
	}
	if kind != settingsFrame {
		return errNoSettings
	}
	settings, err := c.readNumbers(in, size)
	if err == nil {
		err = checkSettings(settings)
	}
	for err == nil {
		err = c.readControlFrame(in)
	}
	return err
}

func (c *Conn) readControlFrame(in *bufio.Reader) error {
	kind, size, err := c.nextFrame(in)
	switch {
	case err != nil:
		return err
	case kind == cancelPushFrame:
		return errPushID
	case kind != goAwayFrame && kind != maxPushIDFrame:
		return errUnexpectedFrame
	}
	ids, err := c.readNumbers(in, size)
	if err == nil && len(ids) != 1 {
		return errFrameSize
	}
	return err
}

// readNumbers reads a payload that is a list of integers.
func (c *Conn) readNumbers(in *bufio.Reader, size int64) (numbers []uint64, err error) {
	if size > maxControlFrame || c.chargeOverhead(overheadPerFrame+size) != nil {
		return nil, errOverhead
	}
	payload, err := readPayload(in, int(size))
	for err == nil && len(payload) > 0 {
		number, n, cutShort := quicvarint.Parse(payload)
		if cutShort != nil {
			return nil, errFrameSize
		}
		numbers, payload = append(numbers, number), payload[n:]
	}
	return numbers, err
}

func checkSettings(pairs []uint64) error {
	if len(pairs)%2 != 0 {
		return errFrameSize
	}
	seen := map[uint64]bool{0: true, 2: true, 3: true, 4: true, 5: true} // reserved
	for i := 0; i < len(pairs); i += 2 {
		if seen[pairs[i]] {
			return errSetting
		}
		seen[pairs[i]] = true
	}
	return nil
}
