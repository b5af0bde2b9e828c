package http2

import (
	"slices"
	"strconv"

	"example.com/plateau/internal/httpmsg"
)

// Indexes in the static table.
const (
	authorityIndex     = 1
	methodIndex        = 2
	postIndex          = 3
	pathIndex          = 4
	httpIndex          = 6
	httpsIndex         = 7
	statusIndex        = 8
	contentLengthIndex = 28
)

// NoTable begins a field block to say that the encoder needs no dynamic table. It is
// owed to a peer that has lowered HeaderTableSize.
const NoTable = sizeUpdate

// staticNames lists the static table's regular fields by the length of their names.
var staticNames = func() (byLength [32][]uint8) {
	for i, f := range staticTable {
		if f.kind > pseudoKinds {
			byLength[len(f.Name)] = append(byLength[len(f.Name)], uint8(i))
		}
	}
	return byLength
}()

// AppendRequest writes the field block of r. One with an Upgrade becomes an extended
// CONNECT. The caller vouches for its bytes.
func AppendRequest(b []byte, r *httpmsg.Request, secure bool) []byte {
	literal := literalFor(&r.Head)
	switch {
	case len(r.Upgrade) > 0:
		b = appendNamed(b, literal, methodIndex, "CONNECT")
		b = appendString(appendString(append(b, literal), ":protocol"), r.Upgrade)
	case string(r.Method) == "GET":
		b = append(b, indexed|methodIndex)
	case string(r.Method) == "POST":
		b = append(b, indexed|postIndex)
	default:
		b = appendNamed(b, literal, methodIndex, r.Method)
	}
	if secure {
		b = append(b, indexed|httpsIndex)
	} else {
		b = append(b, indexed|httpIndex)
	}
	b = appendNamed(b, literal, pathIndex, r.Target)
	if len(r.Host) > 0 {
		b = appendNamed(b, literal, authorityIndex, r.Host)
	}
	b = appendHead(b, &r.Head, r.Length)
	if r.AcceptsTrailers {
		b = appendString(appendString(append(b, literal), "te"), "trailers")
	}
	return b
}

// ListSize returns at least what the head of r counts for against MaxHeaderListSize.
func ListSize(r *httpmsg.Request) int {
	// Each field counts for 32 bytes beside its text. AppendRequest adds up to seven.
	const perField, added = 32, 7 * (32 + 24)
	size := added + len(r.Method) + len(r.Target) + len(r.Host)
	for i := range r.Fields {
		size += perField + len(r.Fields[i].Name) + len(r.Fields[i].Value)
	}
	return size
}

// AppendResponse writes the field block of r. The caller vouches for its bytes.
func AppendResponse(b []byte, r *httpmsg.Response) []byte {
	if r.Status == 200 {
		b = append(b, indexed|statusIndex)
	} else {
		b = appendNumber(b, literalFor(&r.Head), statusIndex, int64(r.Status))
	}
	if r.Status < 200 || r.Status == 204 {
		return appendHead(b, &r.Head, httpmsg.NoLength) // RFC 9110, section 8.6
	}
	return appendHead(b, &r.Head, r.Length)
}

// AppendTrailers writes a field block of trailers, none of which may be indexed further on.
func AppendTrailers(b []byte, trailers httpmsg.Fields) []byte {
	return appendFields(b, neverIndexed, trailers)
}

// literalFor keeps a field that came as never indexed from being indexed further on
// (RFC 7541, section 7.1.3).
func literalFor(h *httpmsg.Head) byte {
	if h.Sensitive {
		return neverIndexed
	}
	return plainLiteral
}

func appendHead(b []byte, h *httpmsg.Head, length int64) []byte {
	b = appendFields(b, literalFor(h), h.Fields)
	if length != httpmsg.NoLength {
		b = appendNumber(b, literalFor(h), contentLengthIndex, length)
	}
	return b
}

func appendFields(b []byte, literal byte, fields httpmsg.Fields) []byte {
	for i := range fields {
		f := &fields[i]
		index := staticIndex(f.Name)
		b = appendInteger(b, literal, 4, index)
		if index == 0 {
			b = appendString(b, f.Name)
			httpmsg.LowerInPlace(b[len(b)-len(f.Name):])
		}
		b = appendString(b, httpmsg.TrimSpace(f.Value))
	}
	return b
}

// staticIndex returns zero for a name that the static table lacks.
func staticIndex(name []byte) int {
	if len(name) < len(staticNames) {
		for _, i := range staticNames[len(name)] {
			if known := staticTable[i].Name; known[0]|0x20 == name[0]|0x20 && (slices.Equal(known, name) || httpmsg.EqualFold(known, name)) {
				return int(i)
			}
		}
	}
	return 0
}

func appendNamed[T string | []byte](b []byte, literal byte, nameIndex int, value T) []byte {
	return appendString(appendInteger(b, literal, 4, nameIndex), value)
}

func appendNumber(b []byte, literal byte, nameIndex int, n int64) []byte {
	var digits [20]byte
	return appendNamed(b, literal, nameIndex, strconv.AppendInt(digits[:0], n, 10))
}

func appendString[T string | []byte](b []byte, text T) []byte {
	return append(appendInteger(b, 0, 7, len(text)), text...)
}

// appendInteger writes n, beginning in the low bits of a byte whose other bits are mark.
func appendInteger(b []byte, mark byte, bits, n int) []byte {
	mask := 1<<bits - 1
	if n < mask {
		return append(b, mark|byte(n))
	}
	b = append(b, mark|byte(mask))
	for n -= mask; n >= 0x80; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n))
}
