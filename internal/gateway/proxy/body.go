package proxy

import (
	"errors"
	"sync"

	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

const (
	// maxReplay is how much of a streaming body is kept for another attempt.
	maxReplay = 64 << 10
	// maxFirstReplay is how much is kept while a server may yet ask for HTTP/1.1. It exceeds
	// what flow control lets through before that answer.
	maxFirstReplay = 4 << 20
	// maxLongReplays is how many bodies may keep more than maxReplay at once.
	maxLongReplays = 8
)

var (
	errBodyTooLarge = errors.New("the request body is larger than the route allows")
	errAttemptOver  = errors.New("the attempt is over")
)

// A requestBody is a body that streams. Each attempt reads it from the start, on
// a goroutine that may still be waiting for the client when the next begins.
type requestBody struct {
	from  front.Body
	site  *site
	route *liveRoute
	limit int64 // zero means none

	// reading is held for the length of a read from the client.
	reading sync.Mutex

	mu       sync.Mutex
	current  *bodyReader // nil between attempts
	kept     []byte      // the last bytes that were read; all of them, unless lost is set
	lost     bool
	long     bool // it counts among the gateway's longReplays
	size     int64
	err      error // how the body ended
	end      mono.Time
	trailers httpmsg.Fields
}

// A bodyReader is one attempt's view of a requestBody.
type bodyReader struct {
	body   *requestBody
	keep   int64
	offset int64
}

// open returns the body for an attempt. It can be rewound until more than keep
// bytes have been read.
func (b *requestBody) open(keep int64) *bodyReader {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = &bodyReader{body: b, keep: keep}
	return b.current
}

// rewind ends the current attempt's reading, and reports whether another attempt
// would get the whole body.
func (b *requestBody) rewind() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = nil
	return !b.lost
}

// rewindAfter is rewind after a failure. More than maxReplay is sent again only to a
// server that has asked for HTTP/1.1.
func (b *requestBody) rewindAfter(needsHTTP1 bool) bool {
	whole := b.rewind()
	b.mu.Lock()
	defer b.mu.Unlock()
	return whole && (needsHTTP1 || !b.long)
}

// stopKeeping follows the last attempt's response head. A stream may go on for hours after it.
func (b *requestBody) stopKeeping() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.current; r != nil {
		if r.keep = 0; r.offset == b.size {
			b.dropKept()
		}
	}
}

func (b *requestBody) dropKept() {
	b.kept, b.lost = nil, true
	b.leaveLong()
}

// flowing reports whether an attempt is reading the body and has yet to end it.
func (b *requestBody) flowing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current != nil && b.err == nil
}

// arrivedAt returns when the client had sent all of the body, or zero.
func (b *requestBody) arrivedAt() mono.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.end
}

// close waits until nobody is reading from the client, and returns how much was.
func (b *requestBody) close() int64 {
	b.rewind()
	if !b.reading.TryLock() {
		b.from.InterruptRead()
		b.reading.Lock()
	}
	defer b.reading.Unlock()
	b.leaveLong()
	return b.size
}

// joinLong reports whether the body may keep more than maxReplay.
func (b *requestBody) joinLong() bool {
	if !b.long {
		b.long = true
		return b.site.proxy.longReplays.Add(1) <= maxLongReplays
	}
	return true
}

func (b *requestBody) leaveLong() {
	if b.long {
		b.long = false
		b.site.proxy.longReplays.Add(-1)
	}
}

func (r *bodyReader) Read(p []byte) (int, error) {
	if n, err := r.replay(p); n > 0 || err != nil {
		return n, err
	}
	b := r.body
	b.reading.Lock()
	defer b.reading.Unlock()
	// An earlier attempt's read may have brought more meanwhile.
	if n, err := r.replay(p); n > 0 || err != nil {
		return n, err
	}
	n, err := b.from.Read(p)
	return r.account(p[:n], err)
}

// replay serves what needs no read from the client.
func (r *bodyReader) replay(p []byte) (n int, err error) {
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current != r {
		return 0, errAttemptOver
	}
	if behind := int(b.size - r.offset); behind > 0 {
		n = copy(p, b.kept[len(b.kept)-behind:])
		r.offset += int64(n)
	}
	if r.offset == b.size {
		err = b.err
	}
	return n, err
}

func (r *bodyReader) account(piece []byte, err error) (int, error) {
	b := r.body
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limit > 0 && b.size+int64(len(piece)) > b.limit {
		piece, err = nil, errBodyTooLarge
	}
	if b.err = err; isEOF(err) {
		b.end, b.trailers = mono.Now(), b.from.Trailers()
		b.trailers.RemoveFunc(func(name []byte) bool { return b.site.reserves(b.route, name) })
	}
	b.size += int64(len(piece))
	r.offset = b.size

	switch {
	case b.current != r:
		// The next attempt has been promised every byte.
		b.kept = append(b.kept, piece...)
		return 0, errAttemptOver
	case !b.lost && b.size <= r.keep && (b.size <= maxReplay || b.joinLong()):
		b.kept = append(b.kept, piece...)
	case len(piece) > 0:
		b.dropKept()
	}
	return len(piece), err
}

// Trailers needs no lock: they were set before Read returned io.EOF.
func (r *bodyReader) Trailers() httpmsg.Fields { return r.body.trailers }
