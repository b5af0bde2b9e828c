package conditional

import (
	"bytes"
	"math"
	"net/http"
	"strconv"

	"example.com/plateau/internal/httpmsg"
)

// MaxRanges bounds the ranges of a request. One with more gets the whole representation.
const MaxRanges = 64

// A Range is a part of a representation, and is never empty.
type Range struct{ Start, Length int64 }

// Ranges evaluates Range and If-Range for a representation of size bytes. It returns 206
// with the ranges appended to dst in the order asked, 416, or 200 for the whole. The whole
// also answers a Range that is malformed, or whose parts add up to more than it.
func Ranges(dst []Range, r *httpmsg.Request, v Validators, size int64) (ranges []Range, status int) {
	value, count := only(r.Fields, "Range")
	if count != 1 || string(r.Method) != "GET" || size == 0 || !v.allowRange(r.Fields) {
		return dst, http.StatusOK
	}
	unit, set, _ := bytes.Cut(value, []byte("="))
	if !httpmsg.EqualFold(unit, "bytes") {
		return dst, http.StatusOK
	}

	ranges, asked, left := dst, 0, size
	for spec := range httpmsg.Elements(set) {
		part, valid := parseRange(spec, size)
		if asked, left = asked+1, left-part.Length; !valid || asked > MaxRanges || left < 0 {
			return dst, http.StatusOK
		}
		if part.Length > 0 {
			ranges = append(ranges, part)
		}
	}
	switch {
	case asked == 0:
		return dst, http.StatusOK
	case len(ranges) == len(dst):
		return dst, http.StatusRequestedRangeNotSatisfiable
	}
	return ranges, http.StatusPartialContent
}

// allowRange evaluates If-Range, which takes only a strong validator.
func (v Validators) allowRange(fields httpmsg.Fields) bool {
	value, count := only(fields, "If-Range")
	if count != 1 {
		return count == 0
	}
	if bytes.HasSuffix(value, []byte(`"`)) {
		return StrongMatch(value, v.ETag)
	}
	date, err := http.ParseTime(string(value))
	return err == nil && !v.WeakDate && !v.LastModified.IsZero() && date.Unix() == v.LastModified.Unix()
}

// parseRange returns an empty range for one that is valid and cannot be satisfied.
func parseRange(spec []byte, size int64) (part Range, valid bool) {
	from, to, dash := bytes.Cut(spec, []byte("-"))
	first, hasFirst := parsePosition(from)
	last, hasLast := parsePosition(to)
	switch {
	case len(from) == 0 && hasLast:
		length := min(last, size)
		return Range{size - length, length}, true
	case !dash || !hasFirst:
		return Range{}, false
	case len(to) == 0:
		last = size
	case !hasLast || last < first:
		return Range{}, false
	}
	return Range{first, max(min(last, size-1)-first+1, 0)}, true
}

// parsePosition reads digits. Too many of them lie beyond every end.
func parsePosition(text []byte) (n int64, ok bool) {
	if len(text) == 0 || len(bytes.TrimLeft(text, "0123456789")) > 0 {
		return 0, false
	}
	if text = bytes.TrimLeft(text, "0"); len(text) == 0 {
		return 0, true
	}
	if n, ok = httpmsg.ParseDecimal(text); !ok {
		n = math.MaxInt64
	}
	return n, true
}

// AppendContentRange appends the value of Content-Range for a 206.
func (r Range) AppendContentRange(dst []byte, size int64) []byte {
	dst = strconv.AppendInt(append(dst, "bytes "...), r.Start, 10)
	dst = strconv.AppendInt(append(dst, '-'), r.Start+r.Length-1, 10)
	return strconv.AppendInt(append(dst, '/'), size, 10)
}

// AppendUnsatisfied appends the value of Content-Range for a 416.
func AppendUnsatisfied(dst []byte, size int64) []byte {
	return strconv.AppendInt(append(dst, "bytes */"...), size, 10)
}
