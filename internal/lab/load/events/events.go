// Package events splits a body into events as it arrives: server-sent events,
// lines or gRPC messages. It opens no socket.
package events

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxSize bounds one event.
const MaxSize = 16 << 20

// A Format is how events are told apart.
type Format string

// The formats.
const (
	SSE   Format = "sse"
	Lines Format = "lines"
	GRPC  Format = "grpc"
)

// ErrTooLarge is for an event of over MaxSize.
var ErrTooLarge = fmt.Errorf("a message is over %d MiB", MaxSize>>20)

var errNotGRPC = errors.New("the reply is not of uncompressed gRPC messages")

// A Reader never waits for a byte beyond the event that it returns. Its memory is used again after Reset.
type Reader struct {
	format      Format
	source      bufio.Reader
	line, event []byte
	// afterCR means that a line feed would be the rest of the last line's end.
	afterCR bool
	begun   bool
}

// Reset starts r on a body.
func (r *Reader) Reset(source io.Reader, format Format) {
	r.source.Reset(source)
	r.format, r.afterCR, r.begun = format, false, false
}

// Next returns an event, which is valid until the next call. The error is io.EOF at a clean end.
func (r *Reader) Next() ([]byte, error) {
	switch r.format {
	case SSE:
		return r.nextSSE()
	case GRPC:
		return r.nextMessage()
	}
	for {
		line, err := r.readLine()
		if blank := len(bytes.TrimSpace(line)) == 0; !blank && (err == nil || errors.Is(err, io.EOF)) {
			return line, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// nextSSE returns an event's data. As in a browser, a block with none, such as
// a comment that keeps the connection alive, is no event. Nor is an unfinished one.
func (r *Reader) nextSSE() ([]byte, error) {
	for r.event = r.event[:0]; len(r.event) <= MaxSize+1; {
		line, err := r.readLine()
		if err != nil {
			return nil, err
		}
		if len(line) == 0 && len(r.event) > 0 {
			return r.event[:len(r.event)-1], nil
		}
		if name, value, _ := bytes.Cut(line, []byte(":")); string(name) == "data" {
			r.event = append(append(r.event, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		}
	}
	return nil, ErrTooLarge
}

// readLine takes CR, LF or both for a line's end. With an error it returns what it has.
func (r *Reader) readLine() ([]byte, error) {
	for r.line = r.line[:0]; len(r.line) <= MaxSize; {
		if _, err := r.source.Peek(1); err != nil {
			return r.line, err
		}
		arrived, _ := r.source.Peek(r.source.Buffered())
		end := bytes.IndexAny(arrived, "\r\n")
		if end < 0 {
			r.line, r.afterCR = append(r.line, arrived...), false
			_, _ = r.source.Discard(len(arrived))
			continue
		}
		restOfEnd := r.afterCR && arrived[0] == '\n'
		r.line, r.afterCR = append(r.line, arrived[:end]...), arrived[end] == '\r'
		if _, _ = r.source.Discard(end + 1); restOfEnd {
			continue
		}
		if len(r.line) > MaxSize {
			break
		}
		if !r.begun {
			r.begun = true
			return bytes.TrimPrefix(r.line, []byte("\uFEFF")), nil
		}
		return r.line, nil
	}
	return nil, ErrTooLarge
}

func (r *Reader) nextMessage() ([]byte, error) {
	const headSize = 5
	head, err := r.read(headSize)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	switch {
	case head[0] != 0:
		return nil, errNotGRPC
	case size > MaxSize:
		return nil, ErrTooLarge
	}
	message, err := r.read(int(size))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return message, err
}

func (r *Reader) read(n int) ([]byte, error) {
	r.event = slices.Grow(r.event[:0], n)[:n]
	_, err := io.ReadFull(&r.source, r.event)
	return r.event, err
}
