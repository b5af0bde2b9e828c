package cache

import (
	"net/http"

	"example.com/plateau/internal/httpmsg"
)

// conditions are the request's fields that the cache judges itself when it has the response.
var conditions = []string{"If-None-Match", "If-Modified-Since", "If-Range", "Range"}

// AskForWhole makes the request to the server one for the whole response, on no condition.
func (l *Lookup) AskForWhole() {
	l.request.Fields.RemoveFunc(func(name []byte) bool { return among(name, conditions...) })
	l.validating = false
}

// AskToValidate puts the validators of the entry at hand in place of the client's (RFC 9111,
// section 4.3.1). A range stays, so that it need not wait for all that precedes it in a new
// response. Without an entry, the request stays the client's.
func (l *Lookup) AskToValidate() {
	if l.entry == nil || l.request.IsHEAD() {
		return
	}
	l.request.Fields.RemoveFunc(func(name []byte) bool { return among(name, "If-None-Match", "If-Modified-Since") })
	if l.entry.status != http.StatusOK {
		return // conditions are about a successful response
	}
	if tag := l.entry.etag(); tag != nil {
		l.request.Fields.Add([]byte("If-None-Match"), tag)
		l.validating = true
	}
	if modified := l.entry.lastModified(); modified != nil {
		l.request.Fields.Add([]byte("If-Modified-Since"), modified)
		l.validating = true
	}
}

// A Verdict says what to do with a server's response.
type Verdict uint8

// The verdicts.
const (
	// Relay sends the response on, as if there were no cache.
	Relay Verdict = iota
	// RelayAndFill is Relay for a response that shows the whole to be worth fetching.
	RelayAndFill
	// Fill passes the body to the request's Fetch, and answers from the entry.
	Fill
	// Confirmed drops the response, and answers from the entry.
	Confirmed
	// AskAgain drops the response, which is a 304 for something else than the entry.
	AskAgain
)

// Receive takes the final head of the server's response to the request's fetch.
func (l *Lookup) Receive(head *httpmsg.Response, at *Arrival) Verdict {
	l.forwardStatus = head.Status
	verdict := Relay
	switch {
	case l.request.IsHEAD():
		l.receiveHEAD(head, at)
	case head.Status == http.StatusNotModified && l.validating && !l.entry.confirmedBy(head.Fields):
		l.policy.store.discard(l.entry)
		l.AskForWhole()
		return AskAgain
	case head.Status == http.StatusNotModified && l.validating:
		l.update(head.Fields, at)
		l.Outcome, verdict = Revalidated, Confirmed
	case head.Status == http.StatusNotModified || head.Status == http.StatusPartialContent:
		if l.entry != nil && !l.entry.confirmedBy(head.Fields) {
			l.supersede()
		}
		if l.wantsWhole(head, at) {
			verdict = RelayAndFill
		}
	case l.beginFill(head, at):
		return Fill
	}
	l.fetch.Stop()
	return verdict
}

// receiveHEAD updates the entry, or drops one that has changed (RFC 9111, section 4.3.5).
func (l *Lookup) receiveHEAD(head *httpmsg.Response, at *Arrival) {
	switch e := l.entry; {
	case e == nil || head.Status != http.StatusOK:
	case e.status != head.Status || !e.confirmedBy(head.Fields) || (head.Length != httpmsg.NoLength && head.Length != e.body.size):
		l.supersede()
	case has(head.Fields, "ETag") || has(head.Fields, "Last-Modified"):
		l.update(head.Fields, at)
	}
}

// update replaces the entry at hand with one that has new fields and the same body.
func (l *Lookup) update(fields httpmsg.Fields, at *Arrival) {
	e, own, storable := l.newEntry(l.entry.updatedBy(fields), at)
	e.body = l.entry.body
	if storable {
		l.policy.store.insert(l.fetch.resource, e)
	} else {
		l.supersede()
	}
	l.share(e, storable, at)
	l.entry, l.own = e, own
}

// beginFill reports whether a full response will be stored.
func (l *Lookup) beginFill(head *httpmsg.Response, at *Arrival) bool {
	e, own, storable := l.newEntry(head, at)
	if storable {
		length := head.Length
		if head.Framing == httpmsg.NoBody {
			length = 0
		} else if head.Framing != httpmsg.Sized {
			length = httpmsg.NoLength
		}
		if s := l.policy.store; length != httpmsg.NoLength || !s.oversized.has(l.fetch.oversizedHash(at.Received)) {
			e.body = s.newBody(length)
		}
	}
	l.stored = e.body != nil
	// A stale entry stays until its successor is whole, since it may be needed if that is cut.
	stays := l.stored && l.entry != nil && l.entry.remaining(at.Received) <= 0
	if head.Status < http.StatusInternalServerError && !stays {
		l.supersede()
	}
	if l.stored {
		l.hold(e)
		l.fetch.filling, l.own = e, own
	}
	l.share(e, l.stored, at)
	return l.stored
}

// supersede drops the entry at hand, of which the server has sent something newer. What it
// sends to one signed-in user says nothing about the others.
func (l *Lookup) supersede() {
	if l.entry != nil && !l.personal && !l.noStore {
		l.policy.store.discard(l.entry)
	}
}

// share answers the followers. If the response is of no use to them, later requests do not wait.
func (l *Lookup) share(e *Entry, stored bool, at *Arrival) {
	uncollapsed := &l.policy.store.uncollapsed
	if !stored || !e.usable(&requestDirectives{}, at.Received, e.whileRevalidating) {
		if !l.noStore {
			uncollapsed.add(l.collapseHash())
		}
		l.fetch.answer(nil, NoFailure)
		return
	}
	uncollapsed.remove(l.collapseHash())

	// From here on it is known which requests the response is for.
	r := l.fetch.resource
	r.shard.mu.Lock()
	if len(r.entries) == 0 {
		r.vary = e.vary
	}
	l.fetch.variant = string(appendVariant(nil, r.vary, l.request.Fields))
	r.shard.mu.Unlock()
	l.fetch.answer(e, NoFailure)
}
