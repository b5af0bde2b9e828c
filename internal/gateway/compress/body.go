package compress

import (
	"io"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/socket"
)

// yieldAfter is how many bytes a body compresses before other requests get a turn.
const yieldAfter = 32 << 10

// A Source is a response, as package proxy defines it.
type Source interface {
	Head() *httpmsg.Response
	// Poll returns the next piece of the body if that needs no wait, and Next waits. A
	// piece is valid until the next call. The error is io.EOF with or after the last.
	Poll() ([]byte, error)
	Next() ([]byte, error)
	End() (trailers httpmsg.Fields)
}

// A body is a Source that compresses another.
type body struct {
	Source
	compressor *Compressor
	stream     stream

	// unread is the rest of the source's last piece, and err what came with that piece.
	unread []byte
	err    error
	// ready is output that was made before the head was sent.
	ready []byte
	// in and out hold the bytes of one step.
	in, out *buffer.Buffer
	// verbatim says that ready is the whole body, as it came.
	verbatim   bool
	sinceYield int
}

// begin compresses what has arrived. It reports whether that is the whole body, which
// is left verbatim if it is under minSize or does not shrink.
func (b *body) begin(minSize int64) (whole bool) {
	p := b.gather()
	if !b.ended() {
		b.ready = b.step(p)
		return false
	}
	if int64(len(p)) >= max(minSize, 1) {
		if b.ready = b.encode(p); len(b.ready) < len(p) {
			b.count(p, b.ready)
			return b.ended()
		}
	}
	b.ready, b.verbatim = p, true
	return true
}

func (b *body) Poll() ([]byte, error) {
	out := b.ready
	if b.ready = nil; len(out) == 0 && !b.verbatim {
		b.returnBuffers()
		if b.sinceYield >= yieldAfter {
			// Gosched would not do: it lets no request in that the poller has yet to see.
			b.sinceYield = 0
			socket.Queue()
		}
		out = b.step(b.gather())
	}
	if len(b.unread) > 0 {
		return out, nil
	}
	return out, b.err
}

// Next follows a Poll that returned nothing, so it waits with no buffer.
func (b *body) Next() ([]byte, error) {
	for {
		if len(b.ready) == 0 && len(b.unread) == 0 && b.err == nil {
			b.unread, b.err = b.Source.Next()
		}
		if out, err := b.Poll(); len(out) > 0 || err != nil {
			return out, err
		}
	}
}

func (b *body) End() httpmsg.Fields {
	trailers := b.Source.End()
	if !b.verbatim {
		trailers.RemoveFunc(isDigest)
	}
	return trailers
}

// ended reports whether the source has ended well. One that failed gets no trailer, so
// that a decoder too can tell that the body is cut.
func (b *body) ended() bool {
	return len(b.unread) == 0 && b.err == io.EOF //nolint:errorlint // a wrapped EOF is a truncated body
}

// gather returns as much of the body as has arrived and fits a step.
func (b *body) gather() (p []byte) {
	limit := min(buffer.Bulk(), maxStep)
	for len(p) < limit {
		if len(b.unread) == 0 && b.err == nil {
			b.unread, b.err = b.Source.Poll()
		}
		piece := b.unread[:min(len(b.unread), limit-len(p))]
		if len(piece) == 0 {
			b.unread = nil
			break
		}
		b.unread = b.unread[len(piece):]
		if p == nil {
			if b.err != nil || len(piece) == limit {
				return piece // there is nothing to join it to
			}
			b.in = buffer.Borrow(limit)
			p = b.in.Bytes[:0]
		}
		p = append(p, piece...)
	}
	return p
}

// step returns the output for p. While the gateway is short of CPU, a body that has
// begun goes on in uncompressed blocks.
func (b *body) step(p []byte) (out []byte) {
	switch {
	case len(p) == 0 && !b.ended():
		return nil
	case len(p) == 0 || b.compressor.guard.ShortOfCPU():
		out, b.out = b.stream.store(p, b.ended())
	default:
		out = b.encode(p)
	}
	b.count(p, out)
	b.in.Return() // before a slow client makes the response wait
	b.in = nil
	return out
}

func (b *body) encode(p []byte) (out []byte) {
	var err error
	if out, b.out, err = b.stream.compress(p, b.ended()); err != nil {
		b.unread, b.err = nil, err
	}
	b.sinceYield += len(p)
	b.compressor.guard.AddOptionalWork(b.stream.pool.kind.cost(len(p)))
	return out
}

func (b *body) count(in, out []byte) {
	b.compressor.bytesIn.Add(uint64(len(in)))
	b.compressor.bytesOut.Add(uint64(len(out)))
}

func (b *body) returnBuffers() {
	b.in.Return()
	b.out.Return()
	b.in, b.out = nil, nil
}

func (b *body) close() {
	if b.Source != nil {
		b.returnBuffers()
		b.stream.pool.forget(&b.stream)
		*b = body{}
	}
}
