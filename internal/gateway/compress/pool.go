package compress

import (
	"slices"
	"sync"
	"time"

	"example.com/plateau/internal/buffer"
)

// trimEvery is how often a pool drops the encoders that it has not needed meanwhile.
const trimEvery = 2 * time.Second

// A pool lends a bounded number of encoders of one kind. Between two steps of a stream
// its encoder is parked: the stream gets it back, with what it remembers of the body,
// unless another has needed it meanwhile.
type pool struct {
	kind  encoderKind
	limit int

	mu       sync.Mutex
	returned sync.Cond
	made     int
	free     []*encoder
	parked   []*encoder // the oldest first

	// unneeded is how many encoders have stayed free since the last trim.
	unneeded int
}

func newPool(kind encoderKind, limit int) *pool {
	p := &pool{kind: kind, limit: limit}
	p.returned.L = &p.mu
	return p
}

// get returns an encoder for s, and whether it continues from the previous step of s.
func (p *pool) get(s *stream) (e *encoder, continues bool, err error) {
	if e, continues = p.take(s); continues {
		return e, true, nil
	}
	if e == nil {
		if e, err = newEncoder(p.kind); err != nil {
			return nil, false, err
		}
	}
	e.writer.Reset(&e.out)
	return e, false, nil
}

// take returns nil if the caller is to make an encoder. It waits only while all are computing.
func (p *pool) take(s *stream) (e *encoder, continues bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unpark(s) {
		return s.encoder, true
	}
	for {
		switch {
		case len(p.free) > 0:
			last := len(p.free) - 1 // the likeliest to be in the CPU's cache
			e = p.free[last]
			p.free, p.unneeded = slices.Delete(p.free, last, last+1), min(p.unneeded, last)
			return e, false
		case p.made == 0 || (p.made < p.limit && !buffer.Saving()):
			if p.made++; p.made == 1 {
				time.AfterFunc(trimEvery, p.trim)
			}
			return nil, false
		case len(p.parked) > 0:
			e = p.parked[0]
			p.unpark(e.owner)
			return e, false
		}
		p.returned.Wait()
	}
}

// trim runs for as long as the pool has an encoder.
func (p *pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free, p.made = slices.Delete(p.free, 0, p.unneeded), p.made-p.unneeded
	if p.unneeded = len(p.free); p.made > 0 {
		time.AfterFunc(trimEvery, p.trim)
	}
	p.returned.Broadcast() // one may now be made
}

// put takes an encoder back, and parks it for owner unless that is nil.
func (p *pool) put(e *encoder, owner *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.owner = owner; owner == nil {
		p.free = append(p.free, e)
	} else {
		owner.encoder, p.parked = e, append(p.parked, e)
	}
	p.returned.Signal()
}

// forget frees the encoder that is parked for s, if there is one.
func (p *pool) forget(s *stream) {
	if s.encoder == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unpark(s) {
		p.free = append(p.free, s.encoder)
	}
	s.encoder = nil
}

// unpark reports whether the last encoder of s was still parked for it.
func (p *pool) unpark(s *stream) bool {
	e := s.encoder
	if e == nil || e.owner != s {
		return false
	}
	i := slices.Index(p.parked, e)
	e.owner, p.parked = nil, slices.Delete(p.parked, i, i+1)
	return true
}

func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.made
}
