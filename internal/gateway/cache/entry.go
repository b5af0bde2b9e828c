package cache

import (
	"bytes"
	"container/list"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
)

// An Entry is a stored response. Its head never changes: an update makes another Entry
// with the same body.
type Entry struct {
	status int
	reason []byte
	fields httpmsg.Fields
	// modified is zero if Last-Modified is missing or malformed.
	date, modified time.Time
	freshness
	// shared says that it is for personal requests too.
	shared bool
	// vary names the request's fields that selected it, and variant has their values.
	vary    []string
	variant string
	body    *body
	server  Server

	// uses counts recent hits, for eviction.
	uses atomic.Int32
	// Store.mu guards the rest, which is set while the entry is in the store.
	resource *resource
	queue    *queue
	place    *list.Element
}

// entryOverhead is what an entry, its body and its resource take in structs, lists and
// maps. fieldOverhead is the size of an httpmsg.Field.
const (
	entryOverhead = 960
	fieldOverhead = 48
)

// headSize is the memory of all but the body.
func (e *Entry) headSize(key string) int64 {
	size := len(key) + len(e.variant) + len(e.reason) + e.fields.Size() + (len(e.fields)+len(e.vary))*fieldOverhead
	return int64(entryOverhead + size + size/8) // the allocator rounds up
}

// newEntry decides whether the response to a request may be stored (RFC 9111, section 3).
// Even if not, the entry can answer that one request. own are the fields that are for
// that request alone.
func (l *Lookup) newEntry(head *httpmsg.Response, at *Arrival) (e *Entry, own httpmsg.Fields, storable bool) {
	p := l.policy
	d := p.directivesOf(head.Fields)
	e = &Entry{status: head.Status, reason: bytes.Clone(head.Reason), shared: d.public || d.sharedMaxAge.given, server: at.Server}
	var dated bool
	if e.date, dated = parseDate(string(head.Fields.Get("Date"))); !dated {
		e.date = at.Wall.Truncate(time.Second)
	}
	e.modified, _ = parseDate(string(head.Fields.Get("Last-Modified")))
	e.freshness, storable = p.freshnessOf(head.Status, head.Fields, &d, e.date, e.modified, at)

	for _, field := range head.Fields {
		if among(field.Name, notStored...) || among(field.Name, d.withheld...) || among(field.Name, p.perRequest...) {
			own = append(own, field)
		} else {
			e.fields = append(e.fields, field)
		}
	}
	if !has(head.Fields, "Date") {
		e.fields.Add([]byte("Date"), e.date.UTC().AppendFormat(nil, http.TimeFormat))
	}
	e.fields, own = e.fields.Clone(), own.Clone()

	vary, selectable := varyOf(head.Fields, p.Ignore.Vary)
	e.vary, e.variant = vary, string(appendVariant(nil, vary, l.request.Fields))
	return e, own, storable && selectable && l.mayShare(head, &d) && !l.holds(p.noStoreByResponse, &at.Request) && e.worthKeeping()
}

// notStored are about one client or one hop, but for Age, which is worked out anew.
var notStored = []string{"Age", "Set-Cookie", "Authentication-Info", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization"}

func (p *Policy) directivesOf(fields httpmsg.Fields) responseDirectives {
	if p.Ignore.CacheControl {
		return responseDirectives{}
	}
	return parseResponseDirectives(fields)
}

// mayShare is the one place that lets a response reach a client other than the one who asked.
func (l *Lookup) mayShare(head *httpmsg.Response, d *responseDirectives) bool {
	switch {
	case d.private || l.noStore:
		return false
	case d.mustUnderstand && http.StatusText(head.Status) == "":
		return false
	case d.noStore && !d.mustUnderstand:
		return false
	case l.personal && !d.public && !d.sharedMaxAge.given:
		return false
	case has(head.Fields, "Set-Cookie") && !l.policy.Ignore.SetCookie:
		return false
	case has(head.Fields, "X-Accel-Redirect"): // an order to the gateway, not the content
		return false
	case isLiveStream(head.Fields):
		return false
	}
	return head.Status >= 200 && !slices.Contains(unstorableStatuses, head.Status)
}

// isLiveStream reports whether a response is one that nobody wants replayed from its start.
func isLiveStream(fields httpmsg.Fields) bool {
	mediaType, _, _ := bytes.Cut(fields.Get("Content-Type"), []byte(";"))
	return among(httpmsg.TrimSpace(mediaType), "text/event-stream", "multipart/x-mixed-replace")
}

// unstorableStatuses answer a part of the request that is not in the key, or are kept out
// of caches by RFC 6585.
var unstorableStatuses = []int{206, 226, 304, 407, 412, 416, 417, 421, 428, 429, 431, 511}

// worthKeeping reports whether the entry could ever save a download.
func (e *Entry) worthKeeping() bool {
	if e.etag() != nil || e.lastModified() != nil {
		return true
	}
	return !e.noCache && max(e.lifetime, e.whileRevalidating, e.ifError) > 0
}

func (e *Entry) etag() []byte         { return e.fields.Get("ETag") }
func (e *Entry) lastModified() []byte { return e.fields.Get("Last-Modified") }

// describesBody are the fields that a stored body depends on, so no update changes them.
var describesBody = []string{"Content-Encoding", "Content-Range", "Content-MD5", "Content-Digest", "ETag"}

// updatedBy returns the entry's head with the fields of a 304, or of a response to HEAD
// (RFC 9111, section 3.2).
func (e *Entry) updatedBy(update httpmsg.Fields) *httpmsg.Response {
	update = slices.Clone(update)
	update.RemoveFunc(func(name []byte) bool { return among(name, describesBody...) })
	fields := slices.Clone(e.fields)
	fields.RemoveFunc(func(name []byte) bool { return among(name, "Date") || has(update, string(name)) })
	return &httpmsg.Response{Status: e.status, Reason: e.reason, Head: httpmsg.Head{Fields: append(fields, update...)}}
}

// confirmedBy reports whether the validators of a 304, a 206 or a response to HEAD are the
// entry's (RFC 9111, sections 4.3.4 and 4.3.5).
func (e *Entry) confirmedBy(fields httpmsg.Fields) bool {
	// A server that compresses weakens the tag of a 200, and often not that of a 304.
	if tag := fields.Get("ETag"); tag != nil {
		return conditional.WeakMatch(tag, e.etag())
	}
	modified := fields.Get("Last-Modified")
	return modified == nil || bytes.Equal(modified, e.lastModified())
}
