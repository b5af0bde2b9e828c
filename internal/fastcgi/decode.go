package fastcgi

import (
	"encoding/binary"
	"errors"
	"io"

	"example.com/plateau/internal/httpmsg"
)

// ErrOverloaded says that the server turned the request away without running it.
var ErrOverloaded = errors.New("the FastCGI server is overloaded")

var (
	errRecord  = &httpmsg.Error{Status: 502, Reason: "the server does not speak FastCGI"}
	errRefused = &httpmsg.Error{Status: 502, Reason: "the FastCGI server does not take the role of a responder"}
)

// maxStderr is how much error output is kept between calls of Stderr.
const maxStderr = 4 << 10

// A Decoder takes a server's records apart. The zero value is ready.
type Decoder struct {
	kind             byte // of the current record
	content, padding int  // what is left of it
	stderr           []byte
	err              error
}

// Decode uses as much of b as it can, and returns the script's output in it. That is moved
// together within b. The error is io.EOF once the server has ended the request, and may
// come with output. After an error, every call returns the same.
func (d *Decoder) Decode(b []byte) (output []byte, used int, err error) {
	for d.err == nil && used < len(b) {
		rest := b[used:]
		switch {
		case d.content > 0:
			content := rest[:min(len(rest), d.content)]
			switch {
			case d.kind == typeStderr:
				d.stderr = append(d.stderr, content[:min(len(content), maxStderr-len(d.stderr))]...)
			case output == nil:
				output = content
			default:
				output = append(output, content...) // over the bytes before content
			}
			d.content -= len(content)
			used += len(content)
		case d.padding > 0:
			n := min(len(rest), d.padding)
			d.padding -= n
			used += n
		default:
			n := d.begin(rest)
			if used += n; n == 0 {
				return output, used, d.err
			}
		}
	}
	return output, used, d.err
}

// begin reads a record's header, or an end record. It returns zero if it needs more bytes.
func (d *Decoder) begin(b []byte) (used int) {
	const endSize, statusOffset = headerSize + 8, headerSize + 4
	if b[0] != version {
		d.err = errRecord
	}
	if d.err != nil || len(b) < headerSize {
		return 0
	}
	switch size := int(binary.BigEndian.Uint16(b[4:])); {
	case binary.BigEndian.Uint16(b[2:]) != requestID:
		d.err = errRecord
	case b[1] == typeStdout || b[1] == typeStderr:
		d.kind, d.content, d.padding = b[1], size, int(b[6])
		return headerSize
	case b[1] != typeEnd || headerSize+size != endSize:
		d.err = errRecord
	case len(b) >= endSize:
		d.err = endError(b[statusOffset])
		return endSize
	}
	return 0
}

func endError(status byte) error {
	switch status {
	case statusComplete:
		return io.EOF
	case statusOverloaded:
		return ErrOverloaded
	}
	return errRefused
}

// Stderr returns the error output since the last call. It is valid until the next Decode.
func (d *Decoder) Stderr() []byte {
	text := d.stderr
	d.stderr = text[:0]
	return text
}
