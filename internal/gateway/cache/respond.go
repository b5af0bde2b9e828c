package cache

import (
	"net/http"
	"strconv"
	"time"

	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

var contentRangeName = []byte("Content-Range")

// Respond makes head the answer to a client's request from the entry at hand, and returns
// the reader of its body. Values that it generates are appended to scratch.
func (l *Lookup) Respond(head *httpmsg.Response, request *httpmsg.Request, scratch []byte, now mono.Time) (*Reader, []byte) {
	e := l.entry
	add := func(name, extended []byte) {
		head.Fields.Add(name, extended[len(scratch):len(extended):len(extended)])
		scratch = extended
	}
	length := e.body.knownLength()
	if e.body.complete.Load() && len(e.body.trailers) > 0 {
		length = httpmsg.NoLength // only chunks carry trailers
	}
	fields := append(append(head.Fields[:0], e.fields...), l.own...)
	*head = httpmsg.Response{Status: e.status, Reason: e.reason, Head: httpmsg.Head{Fields: fields, Length: length}}
	// Age would tell a client that the server was not asked.
	if l.Outcome != Miss && l.Outcome != Revalidated {
		add(ageName, strconv.AppendInt(scratch, int64(min(e.age(now)/time.Second, maxSeconds)), 10))
	}

	l.reader = Reader{entry: e, end: length}
	switch status, part := e.evaluate(request, length); status {
	case http.StatusNotModified:
		head.Status, head.Reason = status, nil
		head.Fields.RemoveFunc(func(name []byte) bool { return among(name, "Content-Type", "Content-Encoding", "Content-Language") })
	case http.StatusPartialContent:
		head.Status, head.Reason, head.Length = status, nil, part.Length
		head.Fields.RemoveFunc(func(name []byte) bool { return among(name, "Content-Range", "Content-MD5", "Content-Digest") })
		add(contentRangeName, part.AppendContentRange(scratch, length))
		l.reader.start, l.reader.offset, l.reader.end = part.Start, part.Start, part.Start+part.Length
	case http.StatusRequestedRangeNotSatisfiable:
		head.Status, head.Reason, head.Length = status, nil, 0
		head.Fields.RemoveFunc(func(name []byte) bool { return !among(name, "Date", "ETag", "Last-Modified", "Vary") })
		add(contentRangeName, conditional.AppendUnsatisfied(scratch, length))
	}

	switch {
	case !httpmsg.StatusHasBody(head.Status):
		head.Length, l.reader.end = httpmsg.NoLength, 0
	case request.IsHEAD() || head.Length == 0:
		l.reader.end = 0
	case head.Length == httpmsg.NoLength:
		head.Framing = httpmsg.Chunked
	default:
		head.Framing = httpmsg.Sized
	}
	return &l.reader, l.AddStatus(head, scratch, now)
}

// Server returns the one that sent the entry at hand.
func (l *Lookup) Server() Server { return l.entry.server }

// evaluate judges a request's conditions (RFC 9111, section 4.3.2). Several ranges get the whole.
func (e *Entry) evaluate(request *httpmsg.Request, length int64) (status int, part conditional.Range) {
	if e.status != http.StatusOK || !isConditional(request) {
		return 0, part
	}
	v := conditional.Validators{ETag: e.etag(), LastModified: e.modified, WeakDate: e.date.Sub(e.modified) < time.Second}
	if e.modified.IsZero() {
		v.LastModified, v.WeakDate = e.date, true
	}
	if conditional.NotModified(request, v) {
		return http.StatusNotModified, part
	}
	if length == httpmsg.NoLength {
		return 0, part
	}
	var room [2]conditional.Range
	switch parts, status := conditional.Ranges(room[:0], request, v, length); len(parts) {
	case 0:
		return status, part
	case 1:
		return status, parts[0]
	}
	return 0, part
}

func isConditional(request *httpmsg.Request) bool {
	for _, field := range request.Fields {
		if among(field.Name, conditions...) {
			return true
		}
	}
	return false
}
