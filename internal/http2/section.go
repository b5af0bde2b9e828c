package http2

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/httpmsg"
)

// A Section is a decoded field block. A message that is read from it points into its
// memory, and is valid until the Section is decoded into again.
type Section struct {
	memory []byte
	fields httpmsg.Fields
	digest
}

// A digest is what a section's fields say, apart from those that are passed on.
type digest struct {
	// room is what is left of the limits.
	room   httpmsg.Limits
	pseudo [pseudoKinds][]byte
	seen   uint8 // a bit for each pseudo-header
	host   []byte
	length int64

	hasRegular, hasHost, acceptsTrailers, sensitive, hostsDiffer bool
	cookies                                                      int
	// refusal stops the collecting of fields.
	refusal error
	// untidy is a fault that has one meaning. It is repaired in a response, since servers
	// in use have these, and refused in a request.
	untidy *Error
}

const (
	// lineOverhead makes a head count for as much as it would in HTTP/1.1.
	lineOverhead = len(": \r\n")
	firstMemory  = 256
	// maxKeptMemory keeps one huge head from enlarging a section for good.
	maxKeptMemory = 16 << 10
	// maxCrumbs is how many Cookie fields count as the one that they are in HTTP/1.1. Browsers
	// send one for each cookie, and keep up to 180 cookies for a site.
	maxCrumbs = 256
	// spareFields is room for those that a route adds.
	spareFields = 4
)

func (s *Section) reset(limits httpmsg.Limits) {
	if s.memory == nil || cap(s.memory) > maxKeptMemory {
		s.memory, s.fields = make([]byte, 0, firstMemory), nil
	}
	s.memory, s.fields, s.digest = s.memory[:0], s.fields[:0], digest{}
	s.room, s.length = limits, httpmsg.NoLength
}

// keep returns a copy of text in the section's memory. Earlier copies stay valid if that moves.
func (s *Section) keep(text []byte) []byte {
	start := len(s.memory)
	s.memory = append(s.memory, text...)
	return s.since(start)
}

func (s *Section) since(start int) []byte { return slices.Clip(s.memory[start:]) }

// admit reports whether f is valid and within the limits, and nothing before it was refused.
func (s *Section) admit(f *field) bool {
	s.room.HeadSize -= len(f.Name) + len(f.Value) + lineOverhead
	if crumb := f.kind == cookie && 0 < s.cookies && s.cookies < maxCrumbs; f.kind > pseudoKinds && !crumb {
		s.room.Fields--
	}
	switch {
	case s.refusal != nil:
	case s.room.HeadSize < 0 && f.kind == path:
		s.refusal = httpmsg.ErrTargetTooLong
	case s.room.HeadSize < 0:
		s.refusal = httpmsg.ErrHeadTooLarge
	case s.room.Fields < 0:
		s.refusal = httpmsg.ErrTooManyFields
	case f.kind == badName:
		s.refusal = errFieldName
	case f.flaw == controlCharacter:
		s.refusal = errFieldValue
	default:
		return true
	}
	return false
}

func (s *Section) add(f *field) {
	value := f.Value
	if f.flaw == outerSpace {
		value, s.untidy = httpmsg.TrimSpace(value), errFieldSpace
	}
	if f.kind < pseudoKinds {
		if s.hasRegular || s.has(f.kind) {
			s.refusal = errPseudoOrder
		}
		s.pseudo[f.kind], s.seen = value, s.seen|1<<f.kind
		return
	}

	s.hasRegular = true
	switch f.kind {
	case cookie:
		s.cookies++
		fallthrough
	case regular:
		s.fields.Add(f.Name, value)
	case host:
		s.hostsDiffer = s.hostsDiffer || (s.hasHost && !httpmsg.EqualFold(s.host, value))
		s.host, s.hasHost = value, true
	case contentLength:
		length, ok := httpmsg.ParseDecimal(value)
		if !ok || (s.length != httpmsg.NoLength && s.length != length) {
			s.refusal = errLength
		}
		s.length = length
	case te:
		s.acceptsTrailers = httpmsg.EqualFold(value, "trailers")
		if !s.acceptsTrailers {
			s.untidy = errConnection
		}
	case connectionSpecific:
		s.untidy = errConnection
	}
}

func (s *Section) has(k kind) bool { return s.seen&(1<<k) != 0 }

// joinCookies undoes the splitting of Cookie into crumbs (RFC 9113, section 8.2.3).
func (s *Section) joinCookies() {
	isCookie := func(f httpmsg.Field) bool { return bytes.Equal(f.Name, []byte("Cookie")) }
	first, start := slices.IndexFunc(s.fields, isCookie), len(s.memory)
	for _, f := range s.fields[first:] {
		if isCookie(f) && len(f.Value) > 0 {
			if len(s.memory) > start {
				s.memory = append(s.memory, "; "...)
			}
			s.memory = append(s.memory, f.Value...)
		}
	}
	s.fields[first].Value = s.since(start)
	s.fields = s.fields[:first+1+len(slices.DeleteFunc(s.fields[first+1:], isCookie))]
}
