package fastcgi

import (
	"bytes"

	"example.com/plateau/internal/httpmsg"
)

var (
	errField   = &httpmsg.Error{Status: 502, Reason: "the script's output does not start with well-formed headers"}
	errStatus  = &httpmsg.Error{Status: 502, Reason: "the script's Status is not one from 100 to 599, or is 101"}
	errLengths = &httpmsg.Error{Status: 502, Reason: "the script's Content-Length is not one number"}
)

// A HeadParser collects the head at the start of a script's output. The zero value is ready.
type HeadParser struct {
	text []byte
	line int // where the last line starts in text
}

// Reset readies p for another head, which takes over the memory of the last.
func (p *HeadParser) Reset() { p.text, p.line = p.text[:0], 0 }

// Size returns how much memory p holds.
func (p *HeadParser) Size() int { return cap(p.text) }

// Parse takes the next piece of output. Once that completes the head, it fills r and returns
// what follows. A body with no Content-Length is Chunked. An error is an *httpmsg.Error.
func (p *HeadParser) Parse(r *httpmsg.Response, output []byte, toHEAD bool, limits httpmsg.Limits) (rest []byte, done bool, err error) {
	for piece := range bytes.Lines(output) {
		if len(p.text)+len(piece) > limits.HeadSize {
			return nil, false, httpmsg.ErrHeadTooLarge
		}
		p.text, output = append(p.text, piece...), output[len(piece):]
		if line := string(p.text[p.line:]); line == "\n" || line == "\r\n" {
			return output, true, parseHead(r, p.text[:p.line], toHEAD, limits.Fields)
		}
		if piece[len(piece)-1] == '\n' {
			p.line = len(p.text)
		}
	}
	return nil, false, nil
}

func parseHead(r *httpmsg.Response, text []byte, toHEAD bool, maxFields int) error {
	*r = httpmsg.Response{Head: httpmsg.Head{Fields: r.Fields[:0], Length: httpmsg.NoLength}}
	for line := range bytes.Lines(text) {
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
		name, value, ok := bytes.Cut(line, []byte(":"))
		if name = bytes.TrimRight(name, " \t"); !ok || !httpmsg.IsToken(name) || httpmsg.TextEnd(value, 0) < len(value) {
			return errField
		}
		if maxFields--; maxFields < 0 {
			return httpmsg.ErrTooManyFields
		}
		if err := addField(r, name, httpmsg.TrimSpace(value)); err != nil {
			return err
		}
	}
	if r.Status == 0 {
		if r.Status = 200; len(r.Fields.Get("Location")) > 0 {
			r.Status = 302
		}
	}
	switch {
	case toHEAD || !httpmsg.StatusHasBody(r.Status) || r.Length == 0:
	case r.Length > 0:
		r.Framing = httpmsg.Sized
	default:
		r.Framing = httpmsg.Chunked
	}
	return nil
}

// addField leaves out the fields that concern a connection, since a script has none.
func addField(r *httpmsg.Response, name, value []byte) error {
	switch kind := httpmsg.KindOf(name); {
	case kind == httpmsg.ContentLength:
		length, ok := httpmsg.ParseDecimal(value)
		if !ok || (r.Length != httpmsg.NoLength && r.Length != length) {
			return errLengths
		}
		r.Length = length
	case kind != httpmsg.EndToEnd:
	case !httpmsg.EqualFold(name, "Status"):
		r.Fields.Add(name, value)
	case r.Status == 0: // the first counts
		code, reason, _ := bytes.Cut(value, []byte(" "))
		status, ok := httpmsg.ParseDecimal(code)
		if !ok || status < 100 || status == 101 || status > 599 {
			return errStatus
		}
		r.Status, r.Reason = int(status), httpmsg.TrimSpace(reason)
	}
	return nil
}
