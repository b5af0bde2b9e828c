package http2

import (
	"bytes"
	"slices"

	"example.com/plateau/internal/httpmsg"
)

// The methods in this file read a section as a message. ended says that its frame ended the
// stream. They return the size that the body must have, or httpmsg.NoLength.
//
// An *Error means that the message is malformed, and that its stream must be reset. Any
// other error is an *httpmsg.Error, which a server answers with its status.

var get = []byte("GET")

// Request reads s into r. An extended CONNECT (RFC 8441) becomes the GET with an
// Upgrade that it stands for.
func (s *Section) Request(r *httpmsg.Request, ended bool) (bodySize int64, err error) {
	if err := s.checkRequest(ended); err != nil {
		*r = httpmsg.Request{}
		return httpmsg.NoLength, err
	}
	if s.cookies > 1 {
		s.joinCookies()
	}
	s.readHead(&r.Head, ended || s.has(protocol))
	r.Method, r.Target, r.Host, r.AcceptsTrailers = s.pseudo[method], s.pseudo[path], s.pseudo[authority], s.acceptsTrailers
	switch {
	case s.has(protocol):
		r.Method, r.Upgrade, r.Length, s.length = get, s.pseudo[protocol], httpmsg.NoLength, httpmsg.NoLength
	case !ended && s.length == 0:
		// Until its stream ends, the request may yet prove malformed.
		r.Framing, r.Length = httpmsg.Chunked, httpmsg.NoLength
	}
	if !s.has(authority) {
		r.Host = s.host
	}
	if s.hostsDiffer || (s.hasHost && !httpmsg.EqualFold(s.withoutDefaultPort(s.host), s.withoutDefaultPort(r.Host))) {
		return s.length, errHostMismatch
	}
	if err = r.Check(); err == nil && r.Framing == httpmsg.Chunked {
		err = r.CheckTrailerNames()
	}
	return s.length, err
}

// withoutDefaultPort lets two spellings of one host compare equal (RFC 9113, section 8.3.1).
func (s *Section) withoutDefaultPort(host []byte) []byte {
	if httpmsg.EqualFold(s.pseudo[scheme], "https") {
		return bytes.TrimSuffix(host, []byte(":443"))
	}
	return bytes.TrimSuffix(host, []byte(":80"))
}

// isScheme follows RFC 3986, section 3.1.
func isScheme(b []byte) bool {
	for i, c := range b {
		letter := 'a' <= c|0x20 && c|0x20 <= 'z'
		if other := ('0' <= c && c <= '9') || c == '+' || c == '-' || c == '.'; !letter && (i == 0 || !other) {
			return false
		}
	}
	return len(b) > 0
}

func (s *Section) checkRequest(ended bool) error {
	const usual, tunnel = 1<<method | 1<<scheme | 1<<path, 1<<method | 1<<authority
	complete := s.seen&^(1<<authority|1<<protocol) == usual && len(s.pseudo[path]) > 0 && isScheme(s.pseudo[scheme])
	switch connect := string(s.pseudo[method]) == "CONNECT"; {
	case s.has(protocol):
		complete = complete && connect && httpmsg.IsToken(s.pseudo[protocol])
	case connect:
		complete = s.seen == tunnel
	}
	switch {
	case s.refusal != nil:
		return s.refusal
	case s.untidy != nil:
		return s.untidy
	case !complete:
		return errPseudoSet
	case ended && s.length > 0:
		return ErrBodyLength
	}
	return nil
}

// Response reads s into r. toHEAD says that the request's method was HEAD.
func (s *Section) Response(r *httpmsg.Response, ended, toHEAD bool) (bodySize int64, err error) {
	code, _ := httpmsg.ParseDecimal(s.pseudo[status])
	hasBody := !toHEAD && httpmsg.StatusHasBody(int(code))
	switch {
	case s.refusal != nil:
		return 0, s.refusal
	case s.seen != 1<<status:
		return 0, errPseudoSet
	case len(s.pseudo[status]) != 3 || code < 100 || code == 101:
		return 0, errStatus
	case ended && code < 200:
		return 0, errInterimIsLast
	case ended && hasBody && s.length > 0:
		return 0, ErrBodyLength
	}
	r.Status, r.Reason, r.IdleSeconds = int(code), nil, 0
	s.readHead(&r.Head, ended || !hasBody)
	if !hasBody {
		return 0, nil
	}
	return s.length, nil
}

func (s *Section) readHead(h *httpmsg.Head, noBody bool) {
	s.fields = slices.Grow(s.fields, spareFields)
	*h = httpmsg.Head{Fields: s.fields, Length: s.length, Sensitive: s.sensitive}
	switch {
	case noBody:
	case s.length == httpmsg.NoLength || s.fields.Get("Trailer") != nil:
		// HTTP/1.1 has trailers only after chunks.
		h.Framing, h.Length = httpmsg.Chunked, httpmsg.NoLength
	case s.length > 0:
		h.Framing = httpmsg.Sized
	}
}

// Trailers reads s as the trailers of a request or a response.
func (s *Section) Trailers(ofRequest bool) (httpmsg.Fields, error) {
	switch {
	case s.refusal != nil:
		return nil, s.refusal
	case s.seen != 0:
		return nil, errPseudoSet
	case s.untidy != nil && ofRequest:
		return nil, s.untidy
	}
	return s.fields, nil
}
