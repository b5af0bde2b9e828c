package cache

import (
	"slices"
	"sync"
	"time"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// A Fetch is a request to a server whose response may be stored. Other requests for the
// same response follow it instead of making their own.
type Fetch struct {
	store    *Store
	resource *resource
	// variant and personal are the request's. Only requests that agree in them follow it.
	variant  string
	personal bool

	// answered is closed when entry and failure have been set.
	answered chan struct{}
	entry    *Entry // nil unless the response may be shared
	failure  Failure
	// filling is the entry whose body is being written, or nil.
	filling *Entry
	ended   bool

	mu        sync.Mutex
	followers int
	// whenAlone is called when the last follower leaves.
	whenAlone func()
}

// A Failure is how a fetch went wrong. A stale response may take its place.
type Failure uint8

// The failures.
const (
	NoFailure   Failure = iota
	Unanswered          // the gateway refused the request, or no server answered
	ServerError         // the status is one that the route counts as an error
	Overloaded          // the request would have to wait for its turn, or has waited long for another
)

// Answered is closed once the fetch has a head, or has ended without one.
func (f *Fetch) Answered() <-chan struct{} { return f.answered }

// answer wakes the followers. Only the first call counts.
func (f *Fetch) answer(e *Entry, failure Failure) {
	select {
	case <-f.answered:
	default:
		f.entry, f.failure = e, failure
		close(f.answered)
	}
}

// WhenAlone calls stop once no other request depends on the fetch, which may be at once.
func (f *Fetch) WhenAlone(stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.whenAlone = stop; f.followers == 0 && stop != nil {
		stop()
	}
}

func (f *Fetch) addFollowers(n int) {
	f.store.following.Add(int64(n))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers += n; f.followers == 0 && f.whenAlone != nil {
		f.whenAlone()
	}
}

// Write stores the next piece of the body, and returns what there was no room for. If
// there is any, the fetch must Stop.
func (f *Fetch) Write(piece []byte) (rest []byte) {
	e, s := f.filling, f.store
	if e.body.size+int64(len(piece)) > s.limits.Load().maxBody {
		s.oversized.add(f.oversizedHash(e.received))
	}
	return piece[e.body.write(piece):]
}

// oversizedHash changes every few minutes, so that a response that has shrunk is stored again.
func (f *Fetch) oversizedHash(now mono.Time) uint64 {
	return f.resource.hash + uint64(now/mono.Time(10*time.Minute))
}

// Finish stores the response, whose body has ended well. It keeps the trailers.
func (f *Fetch) Finish(trailers httpmsg.Fields) {
	e := f.filling
	trailers.RemoveFunc(func(name []byte) bool { return among(name, notStored...) })
	if e.body.seal(trailers) {
		f.store.insert(f.resource, e)
	}
	e.body.change(func() { e.body.complete.Store(true) })
	f.filling = nil
	e.body.release()
	f.Stop()
}

// Stop ends the fetch. What has not been stored by then never is.
func (f *Fetch) Stop() {
	if f.ended {
		return
	}
	f.ended = true
	r := f.resource
	r.shard.mu.Lock()
	r.leaders = slices.DeleteFunc(r.leaders, func(other *Fetch) bool { return other == f })
	r.fetching--
	r.removeIfUnused()
	r.shard.mu.Unlock()

	f.answer(nil, NoFailure)
	if e := f.filling; e != nil {
		e.body.change(func() { e.body.stopped = true })
		e.body.release()
	}
}
