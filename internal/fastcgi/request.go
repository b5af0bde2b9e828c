package fastcgi

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"example.com/plateau/internal/httpmsg"
)

// MaxParam is the largest size of one param's name and value. php-fpm reads none that
// spans two records. All params together may have any size.
const MaxParam = maxContent - 8

const fieldPrefix = "HTTP_"

// AppendRequest appends all of a request that comes before its body: the given params,
// and those that r's method, host, length and fields stand for. The given ones win.
func AppendRequest(b []byte, r *httpmsg.Request, params httpmsg.Fields) []byte {
	b = append(appendHeader(b, typeBegin, 8), 0, roleResponder, 0, 0, 0, 0, 0, 0)
	w := paramWriter{record: len(b), b: appendHeader(b, typeParams, 0)}
	for _, param := range params {
		w.add(param.Name, param.Value)
	}
	var number [20]byte
	var length []byte
	if r.Length != httpmsg.NoLength {
		length = strconv.AppendInt(number[:0], r.Length, 10)
		w.addUnlessIn(params, []byte("HTTP_CONTENT_LENGTH"), length)
	}
	w.add([]byte("CONTENT_LENGTH"), length)
	w.addUnlessIn(params, []byte("CONTENT_TYPE"), r.Fields.Get("Content-Type"))
	w.addUnlessIn(params, []byte("REQUEST_METHOD"), r.Method)
	w.addUnlessIn(params, []byte("HTTP_HOST"), r.Host)

	var room [64]byte
	for i, field := range r.Fields {
		if !passes(field.Name) || indexOf(r.Fields[:i], field.Name) >= 0 {
			continue
		}
		name := append(room[:0], fieldPrefix...)
		for _, c := range field.Name {
			name = append(name, paramByte(c))
		}
		w.addUnlessIn(params, name, joined(r.Fields[i:]))
	}
	return appendHeader(w.b, typeParams, 0)
}

// Fits reports whether AppendRequest would write no param above MaxParam.
func Fits(r *httpmsg.Request, params httpmsg.Fields) bool {
	if len(fieldPrefix+"HOST")+len(r.Host) > MaxParam ||
		slices.ContainsFunc(params, func(p httpmsg.Field) bool { return len(p.Name)+len(p.Value) > MaxParam }) {
		return false
	}
	if len(fieldPrefix)+r.Fields.Size()+2*len(r.Fields) <= MaxParam {
		return true
	}
	for i, field := range r.Fields {
		if indexOf(r.Fields[:i], field.Name) < 0 && len(fieldPrefix)+len(field.Name)+len(joined(r.Fields[i:])) > MaxParam {
			return false
		}
	}
	return true
}

// passes reports whether a field becomes a param. Programs take HTTP_PROXY for the proxy
// of their own requests. A name with "_" or "." would pose as the one with "-".
func passes(name []byte) bool {
	return !httpmsg.EqualFold(name, "Proxy") && !slices.ContainsFunc(name, func(c byte) bool {
		return c != '-' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
}

func paramByte(c byte) byte {
	switch {
	case c == '-':
		return '_'
	case c >= 'a':
		return c &^ 0x20
	}
	return c
}

func indexOf(fields httpmsg.Fields, name []byte) int {
	return slices.IndexFunc(fields, func(f httpmsg.Field) bool { return httpmsg.EqualFold(f.Name, name) })
}

// joined returns the values of all fields that are named like the first, as one.
func joined(fields httpmsg.Fields) []byte {
	name, value, separator := fields[0].Name, slices.Clip(fields[0].Value), ", "
	if httpmsg.EqualFold(name, "Cookie") {
		separator = "; "
	}
	for _, field := range fields[1:] {
		if httpmsg.EqualFold(field.Name, name) {
			value = append(append(value, separator...), field.Value...)
		}
	}
	return value
}

// A paramWriter fills records with params.
type paramWriter struct {
	b      []byte
	record int // where the last record starts
}

func (w *paramWriter) addUnlessIn(given httpmsg.Fields, name, value []byte) {
	if !slices.ContainsFunc(given, func(p httpmsg.Field) bool { return bytes.Equal(p.Name, name) }) {
		w.add(name, value)
	}
}

func (w *paramWriter) add(name, value []byte) {
	var room [8]byte
	sizes := appendSize(appendSize(room[:0], len(name)), len(value))
	if w.filled() > 0 && w.filled()+len(sizes)+len(name)+len(value) > maxContent {
		w.nextRecord()
	}
	w.write(sizes)
	w.write(name)
	w.write(value)
}

func (w *paramWriter) write(p []byte) {
	for len(p) > 0 {
		if w.filled() == maxContent {
			w.nextRecord()
		}
		n := min(len(p), maxContent-w.filled())
		w.b, p = append(w.b, p[:n]...), p[n:]
		binary.BigEndian.PutUint16(w.b[w.record+4:], uint16(w.filled()))
	}
}

func (w *paramWriter) filled() int { return len(w.b) - w.record - headerSize }

func (w *paramWriter) nextRecord() { w.record, w.b = len(w.b), appendHeader(w.b, typeParams, 0) }

func appendSize(b []byte, size int) []byte {
	if size < 1<<7 {
		return append(b, byte(size))
	}
	return binary.BigEndian.AppendUint32(b, uint32(size)|1<<31)
}

// BodyOverhead is what AppendBody and AppendBodyEnd together add to a piece of up to 64 KiB.
const BodyOverhead = 3 * headerSize

// AppendBody appends a piece of the request's body.
func AppendBody(b, piece []byte) []byte {
	for content := range slices.Chunk(piece, maxContent) {
		b = append(appendHeader(b, typeStdin, len(content)), content...)
	}
	return b
}

// AppendBodyEnd ends the request. One with no body needs it too.
func AppendBodyEnd(b []byte) []byte { return appendHeader(b, typeStdin, 0) }
