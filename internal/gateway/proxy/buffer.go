package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/gateway/spool"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/rate"
	"example.com/plateau/internal/transport"
)

var (
	expectName  = []byte("Expect")
	trailerName = []byte("Trailer")

	errTooLargeToBuffer = &httpmsg.Error{Status: 413, Reason: "the body is larger than the gateway can buffer"}
)

// bufferRequest reads a body that is still arriving to its end, if the route says so.
// The request then has a length, and can be sent any number of times.
func (x *exchange) bufferRequest() record.Cause {
	out := &x.out
	needsLength := x.target.Config.FastCGI != nil && out.Framing == httpmsg.Chunked
	if (!needsLength && !x.route.Buffer.Request.For(x.target.Config)) || x.isNeverBuffered() {
		return record.OK
	}
	if out.Length > x.site.proxy.Buffers.Largest() {
		x.Err = errTooLargeToBuffer
		return record.BodyTooLarge
	}
	x.Enter(record.Receive)
	x.sendContinue()
	x.buffered = x.site.proxy.Buffers.New(rate.Network(x.Client))
	cause := x.receiveBody()
	x.BytesIn, x.body = x.body.close(), nil
	if x.logDiskError(x.buffered); cause != record.OK {
		x.freeBuffered() // the refusal may wait for the client
		return cause
	}
	x.Enter(record.Route)

	out.Fields.Remove(trailerName) // a body with a length has no trailers
	if whole, ok := x.buffered.Bytes(); ok {
		x.frameWholeBody(whole)
	} else {
		out.Framing, out.Length = httpmsg.Sized, x.BytesIn
	}
	return record.OK
}

// isNeverBuffered reports whether the two bodies are streams that may wait for each other.
// gRPC's Content-Type counts only if the server may speak gRPC, or any client could turn
// buffering off and keep a worker waiting.
func (x *exchange) isNeverBuffered() bool {
	return x.isExtendedConnect() || x.call != nil && x.target.Config.MayServeGRPC()
}

// sendContinue answers an Expect in the server's place.
func (x *exchange) sendContinue() {
	if !x.out.ExpectsContinue() {
		return
	}
	x.out.Fields.Remove(expectName)
	if x.client.Interim(&httpmsg.Response{Status: http.StatusContinue, Head: httpmsg.Head{Length: httpmsg.NoLength}}) != nil {
		x.Abort(front.ErrClientGone)
	}
}

// receiveBody fills x.buffered. A read from the client keeps no time and cannot be
// cancelled, so it runs on another goroutine.
func (x *exchange) receiveBody() (cause record.Cause) {
	ctx, cancel := x.context()
	defer cancel()
	var stalled <-chan time.Time
	progress := func() {}
	if idle := x.route.Timeouts.Idle; idle > 0 {
		timer := time.NewTimer(idle)
		defer timer.Stop()
		stalled, progress = timer.C, func() { timer.Reset(idle) }
	}
	done, from := make(chan error, 1), x.body.open(0)
	go func() { done <- copyBody(x.buffered, from, x.site.proxy.Buffers.Largest(), progress) }()

	select {
	case err := <-done:
		return x.receivedBody(err)
	case <-stalled:
		cause = x.recordFailure(&transport.Error{Fault: transport.StalledUpload})
	case <-ctx.Done():
		cause = x.interrupted()
	}
	x.body.close()
	<-done
	return cause
}

func copyBody(to *spool.Body, from io.Reader, limit int64, progress func()) (err error) {
	piece := buffer.Borrow(buffer.Small)
	defer func() {
		if p := recover(); p != nil {
			err = panicError(p)
		}
		piece.Return()
	}()
	for {
		n, readErr := from.Read(piece.Bytes)
		if limit -= int64(n); limit < 0 {
			return errTooLargeToBuffer
		}
		if _, err := to.Write(piece.Bytes[:n]); err != nil {
			return err
		}
		if isEOF(readErr) {
			return nil
		} else if readErr != nil {
			return readErr
		}
		if progress(); n == buffer.Small && len(piece.Bytes) == n {
			piece.Return()
			piece = buffer.Borrow(buffer.Bulk())
		}
	}
}

// receivedBody names the cause of how copyBody ended.
func (x *exchange) receivedBody(err error) record.Cause {
	switch {
	case err == nil:
		return record.OK
	case errors.Is(err, errTooLargeToBuffer):
		x.Err = err
		return record.BodyTooLarge
	case errors.Is(err, spool.ErrFull):
		if diskErr := x.buffered.DiskError(); diskErr != nil {
			err = fmt.Errorf("%w: %w", err, diskErr)
		}
		return x.refuse(record.BufferFull, err)
	case x.aborted() != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return x.interrupted()
	}
	return x.recordFailure(&transport.Error{Fault: transport.BadUpload, Err: err})
}

// openBuffered readies a buffered body for an attempt.
func (x *exchange) openBuffered() {
	if x.out.Stream = nil; x.out.Framing == httpmsg.Sized && x.out.Body == nil {
		x.out.Stream = noTrailers{x.buffered.Reader()}
	}
}

type noTrailers struct{ io.Reader }

func (noTrailers) Trailers() httpmsg.Fields { return nil }

// freeBuffered does nothing while an attempt may still send the body.
func (x *exchange) freeBuffered() {
	if x.buffered != nil && x.server == nil {
		x.buffered.Close()
		x.buffered, x.out.Body = nil, nil
	}
}

func (x *exchange) logDiskError(body *spool.Body) {
	const message = "cannot buffer on disk; check buffers.dir"
	if err := body.DiskError(); err != nil {
		if log := x.site.proxy.throttled(logs.Topic{Message: message}); log != nil {
			log.Error(message, "route", x.Route, "error", err)
		}
	}
}
