package httpmsg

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
	// plainInTarget are the usual characters of a target, which need no further look.
	plainInTarget = newCharset(alphanumeric + "/-._~=&")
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

// TokenEnd returns how many bytes at the start of b can be part of a token.
func TokenEnd(b []byte) int { return tokenChars.span(b) }

// HexEnd returns how many bytes at the start of b are hexadecimal digits.
func HexEnd(b []byte) int { return hexDigits.span(b) }

// IsToken reports whether b can be a method or a field name.
func IsToken(b []byte) bool { return len(b) > 0 && tokenChars.span(b) == len(b) }

// TextEnd returns the offset of the first control character from i on, other
// than a tab.
func TextEnd(b []byte, i int) int {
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

// TrimSpace removes the spaces and tabs around a value.
func TrimSpace(b []byte) []byte {
	start, end := 0, len(b)
	for start < end && (b[start] == ' ' || b[start] == '\t') {
		start++
	}
	for start < end && (b[end-1] == ' ' || b[end-1] == '\t') {
		end--
	}
	return b[start:end:end]
}

// ParseDecimal reads digits, of which 18 always fit an int64.
func ParseDecimal(b []byte) (n int64, ok bool) {
	if len(b) == 0 || len(b) > 18 {
		return 0, false
	}
	for _, c := range b {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}
