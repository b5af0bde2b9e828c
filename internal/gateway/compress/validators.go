package compress

import (
	"bytes"

	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
)

// A compressed body has other bytes than its source, and they vary with how the source
// arrived. So the strong entity tag "v1" becomes W/"v1~gzip". A plain W/"v1" would not
// tell whether the source's tag was strong, which If-Match needs to know.

var (
	weakPrefix = []byte("W/")
	quote      = []byte(`"`)
)

const codingMark = '~'

// appendMarked takes a strong tag.
func appendMarked(dst, tag []byte, coding httpmsg.Coding) []byte {
	dst = append(append(dst, weakPrefix...), tag[:len(tag)-1]...)
	return append(append(append(dst, codingMark), coding.Name()...), '"')
}

// cutMark returns the source's tag, less its closing quote, if appendMarked made tag.
func cutMark(tag []byte) (opening []byte, coding httpmsg.Coding, ok bool) {
	tag, weak := bytes.CutPrefix(tag, weakPrefix)
	mark := bytes.LastIndexByte(tag, codingMark)
	if !weak || mark < 0 || !isStrong(tag) {
		return nil, 0, false
	}
	coding, _ = httpmsg.ParseCoding(tag[mark+1 : len(tag)-1])
	return tag[:mark], coding, coding == httpmsg.Gzip || coding == httpmsg.Zstd
}

func isStrong(tag []byte) bool { return len(tag) >= 2 && tag[0] == '"' && tag[len(tag)-1] == '"' }

// unmark returns a list of tags with the source's own in place of those marked with one
// of the wanted codings.
func (x *Exchange) unmark(list []byte, wanted httpmsg.Accepted) []byte {
	if bytes.IndexByte(list, codingMark) < 0 {
		return list
	}
	b := x.scratch
	for tag := range conditional.Tags(list) {
		if len(b) > len(x.scratch) {
			b = append(b, ", "...)
		}
		if opening, coding, ok := cutMark(tag); ok && wanted.Has(coding) {
			b = append(append(b, opening...), '"')
		} else {
			b = append(b, tag...)
		}
	}
	return x.keep(b)
}

// heldCoding returns the coding in which the client has the response with this tag.
func (x *Exchange) heldCoding(current []byte) httpmsg.Coding {
	for tag := range conditional.Tags(x.heldTags) {
		opening, coding, ok := cutMark(tag)
		if ok && x.accepted.Has(coding) && bytes.Equal(opening, bytes.TrimSuffix(current, quote)) {
			return coding
		}
	}
	return httpmsg.Identity
}

var (
	rangeName = []byte("Range")
	anyCoding = httpmsg.Accepted{httpmsg.Gzip: 1, httpmsg.Zstd: 1}
)

// Prepare puts the conditions of a request in the terms of the uncompressed response.
func (x *Exchange) Prepare(p *Policy, r *httpmsg.Request) {
	// A write is about the resource, whatever the coding in which it was read.
	wanted := anyCoding
	if string(r.Method) == "GET" || r.IsHEAD() {
		wanted = x.accepted
	}
	var mayJoinCodings bool
	for i := range r.Fields {
		switch field := &r.Fields[i]; {
		case httpmsg.EqualFold(field.Name, "If-None-Match"):
			x.heldTags = append(append(x.heldTags, field.Value...), ',')
			field.Value = x.unmark(field.Value, wanted)
		case httpmsg.EqualFold(field.Name, "If-Match") && r.Fields.Get("Range") == nil:
			field.Value = x.unmark(field.Value, wanted)
		case httpmsg.EqualFold(field.Name, "If-Range"):
			// Ranges are of the uncompressed body, and only a strong tag shows that the client has that.
			mayJoinCodings = !isStrong(field.Value) && x.accepted.Best(p.Encodings...) != httpmsg.Identity
		}
	}
	if mayJoinCodings {
		r.Fields.Remove(rangeName)
	}
}

// markFields drops or changes the fields that are true only of the uncompressed body.
func (x *Exchange) markFields(head *httpmsg.Response, coding httpmsg.Coding) {
	kept := head.Fields[:0]
	for _, field := range head.Fields {
		switch name := field.Name; {
		case isDigest(name), httpmsg.EqualFold(name, "Accept-Ranges"), httpmsg.EqualFold(name, "Content-Encoding"):
			continue
		case !httpmsg.EqualFold(name, "ETag"), bytes.HasPrefix(field.Value, weakPrefix):
		case isStrong(field.Value):
			field.Value = x.keep(appendMarked(x.scratch, field.Value, coding))
		default:
			continue // a tag without quotes has no weak form
		}
		kept = append(kept, field)
	}
	head.Fields, head.Length = kept, httpmsg.NoLength
}

func isDigest(name []byte) bool {
	return httpmsg.EqualFold(name, "Content-Digest") || httpmsg.EqualFold(name, "Repr-Digest") ||
		httpmsg.EqualFold(name, "Digest") || httpmsg.EqualFold(name, "Content-MD5")
}
