package proxy

import (
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/httpmsg"
)

// Many HTTP/1.1 servers refuse a chunked request. So a body of unknown length gets a
// moment to arrive, and goes with its length if it does.
const (
	bodyWait = 25 * time.Millisecond
	// A GET that is left open is almost sure to end with no body.
	noBodyWait = time.Second
)

// frameEmptyBody gives a request that has no body the framing that servers expect.
// A FastCGI script is told of a length only if the client gave one.
func (x *exchange) frameEmptyBody() {
	if x.out.MethodTakesBody() && (x.target.Config.FastCGI == nil || x.in.Length == 0 || x.in.Framing != httpmsg.NoBody) {
		x.out.Length = 0
	}
}

// sizeBody turns a chunked body into a sized one, if all of it is here.
func (x *exchange) sizeBody() {
	out := &x.out
	if out.Framing != httpmsg.Chunked || out.GRPC || out.ExpectsContinue() || out.Fields.Get("Trailer") != nil {
		return
	}
	wait := bodyWait
	if !out.MethodTakesBody() && x.in.Multiplexed() {
		wait = noBodyWait
	}
	x.Enter(record.Wait)
	ctx, cancel := x.context()
	defer cancel()
	select {
	case <-x.body.readAhead():
	case <-time.After(wait):
	case <-ctx.Done():
	}
	x.body.rewind()
	x.Enter(record.Send)

	if body, whole := x.body.whole(); whole {
		x.frameWholeBody(body)
	}
}

// frameWholeBody sends a body that is in memory with its length.
func (x *exchange) frameWholeBody(body []byte) {
	if out := &x.out; len(body) > 0 {
		out.Body, out.Framing, out.Length = body, httpmsg.Sized, int64(len(body))
	} else {
		out.Framing = httpmsg.NoBody
		x.frameEmptyBody()
	}
}

// readAhead keeps what arrives until the next rewind. It closes the channel when the
// body has ended or no more can be kept.
func (b *requestBody) readAhead() <-chan struct{} {
	done, r := make(chan struct{}), b.open(maxReplay)
	go func() {
		defer close(done)
		defer func() {
			if p := recover(); p != nil {
				_, _ = r.account(nil, panicError(p)) // the attempt meets the error
			}
		}()
		piece := buffer.Borrow(buffer.Small)
		defer piece.Return()
		for room, err := maxReplay, error(nil); room > 0 && err == nil; {
			var n int
			n, err = r.Read(piece.Bytes[:min(room, len(piece.Bytes))])
			room -= n
		}
	}()
	return done
}

// whole returns the body if all of it is kept, and it has no trailers.
func (b *requestBody) whole() (body []byte, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.kept, isEOF(b.err) && !b.lost && len(b.trailers) == 0
}
