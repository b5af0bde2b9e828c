package http1

import (
	"encoding/binary"
	"math/bits"
)

const alphanumeric = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

var (
	tokenChars = newCharset(alphanumeric + "!#$%&'*+-.^_`|~")
	hostChars  = newCharset(alphanumeric + "-._~!$&'()*+;=")
	ipv6Chars  = newCharset("0123456789ABCDEFabcdef:.")
	digits     = newCharset("0123456789")
	hexDigits  = newCharset("0123456789ABCDEFabcdef")
)

type charset [256]bool

func newCharset(members string) (set charset) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}

// span returns how many bytes at the start of b are in the set.
func (set *charset) span(b []byte) int {
	for i, c := range b {
		if !set[c] {
			return i
		}
	}
	return len(b)
}

// IsToken reports whether b can be a method or a field name.
func IsToken(b []byte) bool { return len(b) > 0 && tokenChars.span(b) == len(b) }

// IsText reports whether b can be a field value.
func IsText(b []byte) bool { return textEnd(b, 0) == len(b) }

// textEnd returns the offset of the first control character from i on, other
// than a tab.
func textEnd(b []byte, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; i <= len(b)-8; i += 8 {
		// Subtracting borrows into a byte's high bit if it is below a space or,
		// after the xor, DEL. Values are most of a head, so this is worth it.
		word := binary.LittleEndian.Uint64(b[i : i+8])
		if found := ((word - ones*' ') | ((word ^ ones*0x7f) - ones)) &^ word & highBits; found != 0 {
			// A borrow can mark later bytes wrongly, but never an earlier one.
			i += bits.TrailingZeros64(found) / 8
			break
		}
	}
	for ; i < len(b); i++ {
		if c := b[i]; (c < ' ' && c != '\t') || c == 0x7f {
			break
		}
	}
	return i
}

// lineEnd returns the offset of the CR LF that ends the text at b[from:].
func lineEnd(b []byte, from int) (int, error) {
	n := textEnd(b, from)
	switch {
	case n+1 < len(b) && b[n] == '\r' && b[n+1] == '\n':
		return n, nil
	case n == len(b) || (b[n] == '\r' && n+1 == len(b)):
		return 0, ErrIncomplete
	case b[n] == '\r' || b[n] == '\n':
		return 0, errLineEnd
	}
	return 0, errFieldValue
}

// A fieldLine is the shape of a line of a head. It holds offsets, which fit in
// registers where slices would not.
type fieldLine struct{ colon, end int }

// scanField finds the line at the start of b.
func scanField(b []byte) (line fieldLine, err error) {
	n := tokenChars.span(b)
	switch {
	case n == len(b):
		return line, ErrIncomplete
	case n > 0 && b[n] == ':', n == 0 && (b[0] == '\r' || b[0] == '\n'):
		end, err := lineEnd(b, n)
		return fieldLine{n, end}, err
	case n == 0 && isSpace(b[0]):
		return line, errFolded
	}
	return line, errFieldName
}

// empty reports whether the line is the one that ends the fields.
func (l fieldLine) empty() bool { return l.end == 0 }

func (l fieldLine) name(b []byte) []byte { return b[:l.colon:l.colon] }

func (l fieldLine) value(b []byte) []byte { return trimSpace(b[l.colon+1 : l.end]) }

func (l fieldLine) rest(b []byte) []byte { return b[l.end+len("\r\n"):] }

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func trimSpace(b []byte) []byte {
	start, end := 0, len(b)
	for start < end && isSpace(b[start]) {
		start++
	}
	for start < end && isSpace(b[end-1]) {
		end--
	}
	return b[start:end:end]
}

// parseDecimal reads digits, of which 18 always fit an int64.
func parseDecimal(b []byte) (n int64, ok bool) {
	if len(b) == 0 || len(b) > 18 {
		return 0, false
	}
	for _, c := range b {
		if !digits[c] {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}
