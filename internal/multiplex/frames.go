package multiplex

import (
	"errors"
	"math"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
)

// An error from a method in this file is an *http2.Error that ends the connection.

var (
	errContinuation = &http2.Error{Code: http2.ProtocolError, Reason: "a field block is interrupted, or continued without a beginning"}
	errIdleStream   = &http2.Error{Code: http2.ProtocolError, Reason: "a frame names a stream that was never opened"}
	errServerPushes = &http2.Error{Code: http2.ProtocolError, Reason: "a server offers to receive pushes"}
	errBlockSize    = &http2.Error{Code: http2.EnhanceYourCalm, Reason: "a field block is far over the limit, or in too many frames"}
)

// These end one stream.
var (
	errAfterEnd     = &http2.Error{Code: http2.StreamClosed, Reason: "a frame follows the end of its stream"}
	errEarlyData    = &http2.Error{Code: http2.ProtocolError, Reason: "a body comes before the final response head"}
	errOpenTrailers = &http2.Error{Code: http2.ProtocolError, Reason: "trailers do not end their stream"}
	errTunnelFields = &http2.Error{Code: http2.ProtocolError, Reason: "a field block is sent through a tunnel"}
	errTrailerSize  = &http2.Error{Code: http2.EnhanceYourCalm, Reason: "the trailers are too large"}
)

func (c *Conn) handle(f *http2.Frame) error {
	switch {
	case !c.hasSettings && (f.Type != http2.Settings || f.Has(http2.Ack)):
		return errNotSettings
	case (c.block != nil) != (f.Type == http2.Continuation):
		return errContinuation
	}
	switch f.Type {
	case http2.Data:
		return c.onData(f)
	case http2.Headers:
		return c.onHeaders(f)
	case http2.Continuation:
		return c.onContinuation(f)
	}

	c.chargeOverhead(f.Size)
	switch f.Type {
	case http2.Reset:
		return c.onReset(f)
	case http2.WindowUpdate:
		return c.onWindowUpdate(f)
	case http2.Settings:
		return c.onSettings(f)
	case http2.Ping:
		c.onPing(f)
	case http2.GoAway:
		c.onGoAway(f)
	}
	return nil
}

// streamOf returns nil for a stream that has ended.
func (c *Conn) streamOf(f *http2.Frame) (*Stream, error) {
	s := c.find(f.Stream)
	if s == nil && (f.Stream%2 == 0 || (f.Stream > c.lastID && !c.ignoresNewStreams())) {
		return nil, errIdleStream
	}
	return s, nil
}

func (c *Conn) onData(f *http2.Frame) error {
	s, err := c.streamOf(f)
	if err != nil {
		return err
	}
	c.noteReceived(f.Size)
	switch {
	case s == nil:
		c.chargeLateData(f.Size)
	case len(f.Payload) == 0:
		c.chargeOverhead(f.Size)
	default:
		c.earnOverhead(len(f.Payload))
	}
	if s == nil {
		if c.server != nil && !c.expectsLateFrames(f.Stream) {
			c.refuseStream(f.Stream, errAfterEnd)
		}
	} else if breach := s.onData(f); breach != nil {
		c.breakStream(s, breach)
	}
	return nil
}

// A partialBlock is a field block that spans several frames.
type partialBlock struct {
	headers http2.Frame
	frames  int
}

func (c *Conn) onHeaders(f *http2.Frame) error {
	if f.Has(http2.EndHeaders) {
		return c.onBlock(f)
	}
	c.block = &partialBlock{headers: *f}
	c.block.headers.Payload = append([]byte(nil), f.Payload...)
	return nil
}

func (c *Conn) onContinuation(f *http2.Frame) error {
	b := c.block
	// A block that is somewhat over the limit is decoded, so that it can be refused alone.
	maxSize := 2*c.limits().HeadSize + http2.MaxPayload
	b.frames++
	switch {
	case f.Stream != b.headers.Stream:
		return errContinuation
	case len(b.headers.Payload)+f.Size > maxSize || b.frames > maxContinuations(maxSize):
		return errBlockSize
	}
	b.headers.Payload = append(b.headers.Payload, f.Payload...)
	if !f.Has(http2.EndHeaders) {
		return nil
	}
	c.block = nil
	return c.onBlock(&b.headers)
}

func maxContinuations(blockSize int) int { return 32 + blockSize>>10 }

func (c *Conn) limits() httpmsg.Limits {
	if c.server != nil {
		return c.server.Limits()
	}
	return httpmsg.ResponseLimits
}

// onBlock takes a HEADERS frame whose payload is a whole field block.
func (c *Conn) onBlock(f *http2.Frame) error {
	c.headBy = 0
	if c.server != nil && f.Stream > c.lastID && f.Stream%2 == 1 {
		return c.onRequest(f)
	}
	s, err := c.streamOf(f)
	switch {
	case err != nil:
		return err
	case s == nil && c.server != nil && !c.expectsLateFrames(f.Stream):
		return c.misusedID(f.Stream)
	case s == nil:
		return c.skipBlock(f)
	case s.peerEnded:
		c.breakStream(s, errAfterEnd)
		return c.skipBlock(f)
	case !s.hasHead:
		return c.onResponse(s, f)
	}
	return c.onTrailers(s, f)
}

// skipBlock decodes a block only to keep the table right.
func (c *Conn) skipBlock(f *http2.Frame) error {
	c.chargeOverhead(len(f.Payload))
	return c.decoder.Decode(new(http2.Section), f.Payload, httpmsg.Limits{HeadSize: c.limits().HeadSize})
}

func (c *Conn) onTrailers(s *Stream, f *http2.Frame) error {
	if s.trailerSection == nil {
		s.trailerSection = new(http2.Section)
	}
	if err := c.decoder.Decode(s.trailerSection, f.Payload, c.limits()); err != nil {
		return err
	}
	trailers, err := s.trailerSection.Trailers(c.server != nil)
	breach, _ := errors.AsType[*http2.Error](err)
	switch {
	case breach != nil:
	case err != nil:
		breach = errTrailerSize
	case s.tunnel:
		breach = errTunnelFields
	case !f.Has(http2.EndStream):
		breach = errOpenTrailers
	default:
		s.trailers = trailers
		breach = s.onEnd()
	}
	if breach != nil {
		c.breakStream(s, breach)
	}
	return nil
}

func (c *Conn) onReset(f *http2.Frame) error {
	s, err := c.streamOf(f)
	if s != nil {
		if c.server != nil && !s.answered && c.now.Sub(s.Opened) < rapidReset {
			c.chargeReset()
		}
		s.lose(&ResetError{Code: f.Code()})
	}
	return err
}

func (c *Conn) onSettings(f *http2.Frame) error {
	if f.Has(http2.Ack) {
		c.noteRoundTrip()
		return nil
	}
	window := c.peerWindow
	for setting, err := range f.Settings {
		switch {
		case err != nil:
			return err
		case setting.ID == http2.InitialWindowSize:
			window = int(setting.Value)
		case setting.ID == http2.HeaderTableSize && setting.Value < http2.TableSize && c.table == tableUnused:
			c.table = tableToDrop
		case c.server != nil:
		case setting.ID == http2.MaxConcurrentStreams:
			c.maxStreams = int(min(setting.Value, maxClientStreams))
		case setting.ID == http2.MaxHeaderListSize:
			c.maxListSize = int32(min(setting.Value, math.MaxInt32))
		case setting.ID == http2.EnableConnectProtocol:
			c.takesConnect = setting.Value == 1
		case setting.ID == http2.EnablePush && setting.Value == 1:
			return errServerPushes
		}
	}
	if !c.hasSettings {
		c.hasSettings, c.headBy = true, 0
		c.changed.Broadcast()
	}
	c.answer(http2.AppendSettings(c.reserve(0), http2.Ack))
	return c.setPeerWindow(window)
}

func (c *Conn) onPing(f *http2.Frame) {
	if data := [8]byte(f.Payload); !f.Has(http2.Ack) {
		c.answer(http2.AppendPing(c.reserve(0), http2.Ack, data))
	} else if data == warningPing && c.phase == warned {
		c.drain()
	}
}

// breakStream resets a stream for a breach of the protocol.
func (c *Conn) breakStream(s *Stream, breach *http2.Error) {
	c.refuseStream(s.id, breach)
	s.lose(breach)
}

func (c *Conn) refuseStream(id uint32, breach *http2.Error) {
	c.answer(c.appendReset(id, breach.Code))
	if c.server != nil {
		c.report(breach)
		c.chargeReset()
	}
}

func (c *Conn) appendReset(id uint32, code http2.Code) []byte {
	if c.server != nil {
		c.noteReset(id)
	}
	return http2.AppendReset(c.reserve(0), id, code)
}
