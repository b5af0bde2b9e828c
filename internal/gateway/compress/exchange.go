package compress

import (
	"bytes"
	"net/http"
	"sync"

	"example.com/plateau/internal/buffer"
	"example.com/plateau/internal/httpmsg"
)

var (
	varyName            = []byte("Vary")
	acceptEncodingName  = []byte("Accept-Encoding")
	contentEncodingName = []byte("Content-Encoding")
)

// An Exchange is the part that compression has in one request and its response.
type Exchange struct {
	accepted       httpmsg.Accepted
	hasCertificate bool
	// heldTags is If-None-Match as the client sent it.
	heldTags []byte
	scratch  []byte
	body     body
}

var exchanges = sync.Pool{New: func() any { return new(Exchange) }}

// Begin starts an exchange, which must be closed. hasCertificate says that the client
// showed one.
func Begin(r *httpmsg.Request, hasCertificate bool) *Exchange {
	x := exchanges.Get().(*Exchange)
	x.accepted, x.hasCertificate = r.AcceptedCodings(), hasCertificate
	return x
}

// Close frees what x holds, including the values of fields that it changed.
func (x *Exchange) Close() {
	x.body.close()
	if cap(x.heldTags)+cap(x.scratch) <= buffer.Small {
		x.heldTags, x.scratch = x.heldTags[:0], x.scratch[:0]
		exchanges.Put(x)
	}
}

// Filter edits the head of the response to r, and returns the source to send, with the
// coding that it has given to the body. It reads what has arrived, but never waits.
func (x *Exchange) Filter(p *Policy, r *httpmsg.Request, from Source) (Source, httpmsg.Coding) {
	head := from.Head()
	if !p.varies(from) {
		return from, httpmsg.Identity
	}
	if !lists(head.Fields, "Vary", "Accept-Encoding") && !lists(head.Fields, "Vary", "*") {
		x.addVary(&head.Fields)
	}
	if head.Status == http.StatusNotModified {
		x.confirm(p, head)
		return from, httpmsg.Identity
	}
	coding := x.choose(p, r, head)
	if coding == httpmsg.Identity {
		return from, coding
	}
	if r.IsHEAD() {
		x.label(head, coding)
		return from, httpmsg.Identity
	}

	c, b := p.compressor, &x.body
	b.close()
	*b = body{Source: from, compressor: c, stream: stream{pool: c.pools[kindOf(coding, p.Level)]}}
	whole := b.begin(p.MinSize)
	if b.verbatim {
		return b, httpmsg.Identity
	}
	c.responses[coding].Add(1)
	x.label(head, coding)
	if head.Framing = httpmsg.Chunked; whole {
		head.Framing, head.Length = httpmsg.Sized, int64(len(b.ready))
	}
	return b, coding
}

// choose returns the coding for a response that varies.
func (x *Exchange) choose(p *Policy, r *httpmsg.Request, head *httpmsg.Response) httpmsg.Coding {
	switch coding := x.accepted.Best(p.Encodings...); {
	case coding == httpmsg.Identity, head.Status == http.StatusPartialContent, head.Fields.Get("Content-Range") != nil,
		lists(r.Fields, "Cache-Control", "no-transform"),
		r.HTTP10: // it has no chunks, so a cut body would look whole
	case p.exposesSecrets(r, x.hasCertificate, head):
		p.compressor.skippedCrossSite.Add(1)
	case p.compressor.guard.ShortOfCPU():
		p.compressor.skippedCPU.Add(1)
	default:
		return coding
	}
	return httpmsg.Identity
}

// confirm has a 304 describe the response that the client holds. One that asked by date
// alone is taken to hold what it would be sent.
func (x *Exchange) confirm(p *Policy, head *httpmsg.Response) {
	coding := x.accepted.Best(p.Encodings...)
	if tag := head.Fields.Get("ETag"); len(x.heldTags) > 0 && !bytes.HasPrefix(tag, weakPrefix) {
		coding = x.heldCoding(tag)
	}
	if coding != httpmsg.Identity {
		x.markFields(head, coding)
	}
}

func (x *Exchange) label(head *httpmsg.Response, coding httpmsg.Coding) {
	x.markFields(head, coding)
	head.Fields.Add(contentEncodingName, coding.Name())
}

// addVary extends the field if there is one, since some caches read only one line.
func (x *Exchange) addVary(fields *httpmsg.Fields) {
	for i, field := range *fields {
		if httpmsg.EqualFold(field.Name, varyName) && len(field.Value) > 0 {
			(*fields)[i].Value = x.keep(append(append(append(x.scratch, field.Value...), ", "...), acceptEncodingName...))
			return
		}
	}
	fields.Add(varyName, acceptEncodingName)
}

// keep takes the result of appending to x.scratch, and returns what was appended.
func (x *Exchange) keep(extended []byte) []byte {
	value := extended[len(x.scratch):len(extended):len(extended)]
	x.scratch = extended
	return value
}
