package http1

import "example.com/plateau/internal/httpmsg"

// lineEnd returns the offset of the CR LF that ends the text at b[from:].
func lineEnd(b []byte, from int) (int, error) {
	n := httpmsg.TextEnd(b, from)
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
	n := httpmsg.TokenEnd(b)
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

func (l fieldLine) value(b []byte) []byte { return httpmsg.TrimSpace(b[l.colon+1 : l.end]) }

func (l fieldLine) rest(b []byte) []byte { return b[l.end+len("\r\n"):] }

func isDigit(c byte) bool { return c-'0' <= 9 }

func isSpace(c byte) bool { return c == ' ' || c == '\t' }
