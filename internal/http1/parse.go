package http1

import (
	"bytes"
	"errors"

	"example.com/plateau/internal/httpmsg"
)

// maxConnectionOptions bounds the work of removing the fields they name.
const maxConnectionOptions = 32

// ParseRequest reads a head from the start of b into r, reusing r.Fields, and returns
// its size. Its body is then d's to decode. The error is ErrIncomplete or an *httpmsg.Error.
func (d *Decoder) ParseRequest(r *httpmsg.Request, b []byte, limits httpmsg.Limits) (int, error) {
	fields := r.Fields[:0]
	*r = httpmsg.Request{}
	r.Fields = fields
	window := b[:min(len(b), limits.HeadSize)]

	// Old clients send an empty line after a body (RFC 9112, section 2.2).
	rest, err := parseRequestLine(r, trimEmptyLine(window))
	if err != nil {
		return 0, overLimit(err, len(b) >= limits.HeadSize, httpmsg.ErrTargetTooLong)
	}
	var hop digest
	if rest, err = hop.parseFields(&r.Head, rest, limits.Fields); err != nil {
		return 0, overLimit(err, len(b) >= limits.HeadSize, httpmsg.ErrHeadTooLarge)
	}

	if hop.hosts > 1 || (hop.hosts == 0 && !r.HTTP10) {
		return 0, errHostCount
	}
	r.Host, r.AcceptsTrailers = hop.host, hop.acceptsTrailers
	if r.Target[0] != '/' {
		if err := r.SplitAbsoluteTarget(); err != nil {
			return 0, err
		}
	}
	if err := r.Check(); err != nil {
		return 0, err
	}
	if err := hop.frame(&r.Head, httpmsg.NoBody); err != nil {
		return 0, err
	}
	d.beginBody(&r.Head, strict)
	return len(window) - len(rest), nil
}

// ParseResponse is ParseRequest for a response. toHEAD says that the request's
// method was HEAD.
func (d *Decoder) ParseResponse(r *httpmsg.Response, b []byte, toHEAD bool, limits httpmsg.Limits) (int, error) {
	dialect := spaced
	size, err := parseResponse(r, b, toHEAD, limits)
	if err != nil && untidy(err) {
		if size, err = parseUntidy(r, b, toHEAD, limits); err == nil && b[size-2] != '\r' {
			dialect = bareLF
		}
	}
	if err == nil {
		d.beginBody(&r.Head, dialect)
	}
	return size, err
}

func parseResponse(r *httpmsg.Response, b []byte, toHEAD bool, limits httpmsg.Limits) (int, error) {
	fields := r.Fields[:0]
	*r = httpmsg.Response{}
	r.Fields = fields
	window := b[:min(len(b), limits.HeadSize)]

	var hop digest
	rest, err := parseStatusLine(r, window)
	if err == nil {
		rest, err = hop.parseFields(&r.Head, rest, limits.Fields)
	}
	if err != nil {
		return 0, overLimit(err, len(b) >= limits.HeadSize, httpmsg.ErrHeadTooLarge)
	}

	if err := hop.frame(&r.Head, httpmsg.UntilClose); err != nil {
		return 0, err
	}
	if toHEAD || !httpmsg.StatusHasBody(r.Status) {
		r.Framing = httpmsg.NoBody
	}
	r.Close = r.Close || r.Framing == httpmsg.UntilClose
	r.IdleSeconds = hop.idleSeconds
	return len(window) - len(rest), nil
}

func trimEmptyLine(b []byte) []byte {
	if len(b) >= 2 && string(b[:2]) == "\r\n" {
		return b[2:]
	}
	return b
}

// overLimit turns "more bytes needed" into tooLarge when no more are allowed.
func overLimit(err error, full bool, tooLarge *httpmsg.Error) error {
	if full && errors.Is(err, ErrIncomplete) {
		return tooLarge
	}
	return err
}

func parseRequestLine(r *httpmsg.Request, b []byte) (rest []byte, err error) {
	n := httpmsg.TokenEnd(b)
	if n == len(b) || string(b) == "\r" {
		return nil, ErrIncomplete
	}
	if n == 0 || b[n] != ' ' {
		return nil, httpmsg.ErrRequestLine
	}
	end, err := lineEnd(b, n)
	if err != nil {
		if errors.Is(err, errFieldValue) {
			err = httpmsg.ErrRequestLine
		}
		return nil, err
	}
	space := end - len(" HTTP/1.1")
	if space <= n+1 || b[space] != ' ' {
		return nil, httpmsg.ErrRequestLine
	}
	r.Method, r.Target = b[:n:n], b[n+1:space:space]
	return b[end+len("\r\n"):], parseVersion(&r.Head, b[space+1:end], httpmsg.ErrRequestLine)
}

// checkReplyStart refuses a server that speaks something else, which may never end a line.
func checkReplyStart(b []byte) error {
	const prefix = "HTTP/"
	switch {
	case len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix:
		return nil
	case len(b) < len(prefix) && string(b) == prefix[:len(b)]:
		return ErrIncomplete
	}
	return errStatusLine
}

func parseStatusLine(r *httpmsg.Response, b []byte) (rest []byte, err error) {
	if err := checkReplyStart(b); err != nil {
		return nil, err
	}
	end, err := lineEnd(b, 0)
	if err != nil {
		return nil, err
	}
	line, rest := b[:end], b[end+len("\r\n"):]
	const statusEnd = len("HTTP/1.1 200")
	if len(line) < statusEnd || line[8] != ' ' || (len(line) > statusEnd && line[statusEnd] != ' ') {
		return nil, errStatusLine
	}
	status, ok := httpmsg.ParseDecimal(line[9:statusEnd])
	if !ok || status < 100 {
		return nil, errStatusLine
	}
	r.Status, r.Reason = int(status), httpmsg.TrimSpace(line[statusEnd:])
	return rest, parseVersion(&r.Head, line[:8], errStatusLine)
}

// parseVersion reads the eight bytes of a version.
func parseVersion(h *httpmsg.Head, b []byte, malformed *httpmsg.Error) error {
	if string(b[:5]) != "HTTP/" || !isDigit(b[5]) || b[6] != '.' || !isDigit(b[7]) {
		return malformed
	}
	if b[5] != '1' {
		return errVersion
	}
	h.HTTP10 = b[7] == '0'
	return nil
}

// A digest collects the fields that do not go into Head.Fields.
type digest struct {
	host, length, encoding, upgrade []byte
	hosts, lengths, encodings       int
	idleSeconds                     int64

	close, keepAlive, upgrading bool
	acceptsTrailers             bool
	// named are the other options of Connection: fields for this hop only.
	named [][]byte
}

func (d *digest) parseFields(h *httpmsg.Head, b []byte, maxFields int) (rest []byte, err error) {
	for count := 0; ; count++ {
		line, err := scanField(b)
		if err != nil {
			return nil, err
		}
		if line.empty() {
			rest = line.rest(b)
			break
		}
		if count == maxFields {
			return nil, httpmsg.ErrTooManyFields
		}
		name, value := line.name(b), line.value(b)
		b = line.rest(b)
		if k := httpmsg.KindOf(name); k == httpmsg.EndToEnd {
			h.Fields.Add(name, value)
		} else if err := d.add(k, value); err != nil {
			return nil, err
		}
	}
	for _, name := range d.named {
		h.Fields.Remove(name)
	}
	h.Close = d.close || (h.HTTP10 && !d.keepAlive)
	if d.upgrading && !h.HTTP10 {
		h.Upgrade = d.upgrade
	}
	return rest, nil
}

func (d *digest) add(k httpmsg.FieldKind, value []byte) error {
	switch k {
	case httpmsg.Host:
		d.host, d.hosts = value, d.hosts+1
	case httpmsg.ContentLength:
		if d.lengths > 0 && !bytes.Equal(value, d.length) {
			return errTwoLengths
		}
		d.length, d.lengths = value, d.lengths+1
	case httpmsg.TransferEncoding:
		d.encoding, d.encodings = value, d.encodings+1
	case httpmsg.Upgrade:
		if d.upgrade == nil {
			d.upgrade = value
		}
	case httpmsg.TE:
		for coding := range httpmsg.Elements(value) {
			d.acceptsTrailers = d.acceptsTrailers || httpmsg.EqualFold(coding, "trailers")
		}
	case httpmsg.KeepAlive:
		for parameter := range httpmsg.Elements(value) {
			if seconds, ok := bytes.CutPrefix(parameter, []byte("timeout=")); ok {
				d.idleSeconds, _ = httpmsg.ParseDecimal(seconds)
			}
		}
	case httpmsg.Connection:
		return d.addConnectionOptions(value)
	}
	return nil
}

func (d *digest) addConnectionOptions(value []byte) error {
	if string(value) == "keep-alive" {
		d.keepAlive = true // as nearly every message has it
		return nil
	}
	for option := range httpmsg.Elements(value) {
		switch {
		case httpmsg.EqualFold(option, "keep-alive"):
			d.keepAlive = true
		case httpmsg.EqualFold(option, "close"):
			d.close = true
		case httpmsg.EqualFold(option, "upgrade"):
			d.upgrading = true
		case len(d.named) == maxConnectionOptions:
			return errOptions
		default:
			d.named = append(d.named, option)
		}
	}
	return nil
}

// frame decides how the body ends, in the order of RFC 9112, section 6.3.
// Where the RFC lets a reader choose between repairing and refusing, it refuses.
func (d *digest) frame(h *httpmsg.Head, undeclared httpmsg.Framing) error {
	h.Length = httpmsg.NoLength
	switch {
	case d.encodings > 0:
		h.Framing = httpmsg.Chunked
		return d.checkChunked(h)
	case d.lengths > 0:
		length, ok := httpmsg.ParseDecimal(d.length)
		if !ok {
			return errLength
		}
		if h.Length = length; length > 0 {
			h.Framing = httpmsg.Sized
		}
	default:
		h.Framing = undeclared
	}
	return nil
}

func (d *digest) checkChunked(h *httpmsg.Head) error {
	last := bytes.LastIndexByte(d.encoding, ',')
	switch {
	case h.HTTP10:
		return errChunkedHTTP10
	case d.lengths > 0:
		return errLengthAndChunk
	case d.encodings > 1 || !httpmsg.EqualFold(httpmsg.TrimSpace(d.encoding[last+1:]), "chunked"):
		return errEncoding
	case last >= 0:
		if first := httpmsg.TrimSpace(d.encoding[:last]); len(first) == 0 || httpmsg.EqualFold(first, "chunked") {
			return errEncoding
		}
		return errCoding
	}
	return h.CheckTrailerNames()
}
