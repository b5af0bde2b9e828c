package proxy

import (
	"errors"

	"example.com/plateau/internal/gateway/cache"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/record"
	"example.com/plateau/internal/transport"
)

// A response that is being stored moves at its server's pace, on a goroutine of its own.
// The request that fetched it reads it from the store as its followers do, so no client
// can hold up another.

var errWouldQueue = errors.New("the request would have to wait for the upstream")

// A sharedFetch is watched in place of a request that others may be following. Its
// client may leave, and the fetch goes on for as long as they need it.
type sharedFetch struct {
	x     *exchange
	fetch *cache.Fetch
}

// Abort implements front.Aborter.
func (s *sharedFetch) Abort(cause error) {
	if errors.Is(cause, front.ErrClientGone) {
		s.fetch.WhenAlone(func() { s.x.Abort(cause) })
	} else {
		s.x.Abort(cause)
	}
}

// A download moves a body from an exchange's attempt to the store. Until done is closed,
// it owns x.up, and nothing else of the exchange.
type download struct {
	done chan struct{}
	// rest is what the store had no room for, and err is what came with the last piece.
	rest []byte
	err  error
}

// store reports whether the download goes on.
func (d *download) store(fetch *cache.Fetch, up *transport.Exchange, piece []byte, err error) bool {
	switch d.rest, d.err = fetch.Write(piece), err; {
	case len(d.rest) == 0 && err == nil:
		return true
	case len(d.rest) == 0 && isEOF(err):
		trailers := up.Trailers().Clone()
		up.Close() // a slow client need not hold the connection
		fetch.Finish(trailers)
	default:
		fetch.Stop()
	}
	return false
}

// sendDownload stores the response that was fetched, and answers from it.
func (x *exchange) sendDownload() record.Cause {
	x.startDownload()
	cause := x.sendStored()
	if cause == record.OK && x.downloading() {
		_ = x.client.Flush() // the response has ended, and must not wait for the download
		if x.awaitDownload(); x.caching.WantsRest(x.Now) {
			x.refresh()
		}
	}
	return cause
}

// startDownload needs no goroutine for a body that came with its head.
func (x *exchange) startDownload() {
	fetch, d := x.caching.Fetch(), &download{done: make(chan struct{})}
	x.caching.source.download = d
	if piece, err := (upstreamSource{x}).Poll(); !d.store(fetch, &x.up, piece, err) {
		close(d.done)
		return
	}
	go func() {
		defer close(d.done)
		defer func() {
			if p := recover(); p != nil {
				d.rest, d.err = nil, panicError(p)
				fetch.Stop()
			}
		}()
		for more := true; more; {
			piece, err := x.up.Next()
			more = d.store(fetch, &x.up, piece, err)
		}
	}()
}

func (d *download) ended() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

// observe is given what the request reads from the store, and returns the error to go on with.
func (d *download) observe(x *exchange, piece []byte, err error, readAll bool) error {
	if len(piece) > 0 || isEOF(err) {
		x.release(record.OK)
	}
	if isEOF(err) && readAll {
		<-d.done // so that the client's next request finds the response stored
		if d.err != nil && !isEOF(d.err) {
			return d.err
		}
	}
	return err
}

// downloading reports whether a download owns x.up.
func (x *exchange) downloading() bool {
	return x.caching != nil && x.caching.source.download != nil && !x.caching.source.download.ended()
}

// awaitDownload lets a download outlast its request's response only for its followers.
func (x *exchange) awaitDownload() {
	if x.downloading() {
		x.caching.Fetch().WhenAlone(func() { x.Abort(front.ErrClientGone) })
		<-x.caching.source.download.done
	}
}

// fillDetached is the download of a background request.
func (x *exchange) fillDetached(fetch *cache.Fetch) record.Cause {
	x.Enter(record.Stream)
	var d download
	for more := true; more; {
		piece, err := upstreamSource{x}.Next()
		more = d.store(fetch, &x.up, piece, err)
	}
	if d.err != nil && !isEOF(d.err) {
		return x.recordFailure(d.err)
	}
	return record.OK
}

// waitError is the error of a source whose wait x.context has ended.
func (x *exchange) waitError() error {
	if err := x.aborted(); err != nil {
		return err
	}
	return &transport.Error{Fault: transport.PastDeadline}
}
