package mirror

import (
	"io"

	"example.com/plateau/internal/gateway/front"
)

// A Recorder keeps a request's body as the real request reads it. It never reads by itself.
type Recorder struct {
	front.Body
	registry *Registry
	limit    int
	kept     []byte
	done     func(body []byte, outcome Outcome) // nil once it was called
}

// Record returns a body that reads from another. It calls done once: with all of the body and
// OK, or with why it has none.
func (r *Registry) Record(from front.Body, limit int, done func(body []byte, outcome Outcome)) *Recorder {
	return &Recorder{Body: from, registry: r, limit: limit, done: done}
}

func (r *Recorder) Read(p []byte) (int, error) {
	n, err := r.Body.Read(p)
	switch {
	case r.done == nil:
	case len(r.kept)+n > r.limit:
		r.end(nil, BodyTooLarge)
	case !r.keep(p[:n]):
		r.end(nil, Busy)
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is a body cut short
		r.end(r.kept, OK)
	}
	return n, err
}

// keep takes memory only as bytes arrive, so that a declared length alone costs nothing.
func (r *Recorder) keep(piece []byte) bool {
	if size := len(r.kept) + len(piece); size > cap(r.kept) {
		size = min(max(size, 2*cap(r.kept)), r.limit)
		if !r.registry.bytes.take(size-cap(r.kept), maxBytes) {
			return false
		}
		r.kept = append(make([]byte, 0, size), r.kept...)
	}
	r.kept = append(r.kept, piece...)
	return true
}

// Close gives up on a body that has not ended. No Read may be under way.
func (r *Recorder) Close() {
	if r.done != nil {
		r.end(nil, BodyIncomplete)
	}
}

func (r *Recorder) end(body []byte, outcome Outcome) {
	done := r.done
	r.registry.bytes.giveBack(cap(r.kept))
	r.kept, r.done = nil, nil
	done(body, outcome)
}
