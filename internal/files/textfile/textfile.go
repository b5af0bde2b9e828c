// Package textfile reads UTF-8, or UTF-16 with a byte order mark, with any line
// ends. It returns UTF-8 with LF line ends and no byte order mark.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/plateau/internal/files"
)

// Read returns the decoded text of a file of at most limit bytes. Pipes work
// too. Every error starts with the path.
func Read(path string, limit int64) ([]byte, error) {
	text, err := files.ReadFile(path, limit, tooLarge(limit))
	if err == nil {
		text, err = Decode(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// ReadFrom is Read for a stream. The caller puts its name before an error.
func ReadFrom(r io.Reader, limit int64) ([]byte, error) {
	raw, err := files.ReadAtMost(r, limit, tooLarge(limit))
	if err != nil {
		return nil, err
	}
	return Decode(raw)
}

func tooLarge(limit int64) error {
	unit := "bytes"
	for _, larger := range []string{"KiB", "MiB"} {
		if limit > 0 && limit%1024 == 0 {
			limit, unit = limit/1024, larger
		}
	}
	return fmt.Errorf("is larger than the limit of %d %s", limit, unit)
}

// DecodeLossy is Decode without the checks, for formats whose meaningful text is ASCII.
// Bytes that are not valid read as U+FFFD.
func DecodeLossy(raw []byte) []byte {
	// These decoders replace what they cannot read, and never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return text
}

// Decode refuses any other encoding: a guess could silently change the text.
func Decode(raw []byte) ([]byte, error) {
	text := DecodeLossy(raw)
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, ErrBinary
	}
	// In valid UTF-8, a U+FFFD is the author's own.
	if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 && !utf8.Valid(raw) {
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return nil, encodingError(fmt.Sprintf("line %d is not valid UTF-8 or UTF-16; save the file as UTF-8", line))
	}
	return text, nil
}

var (
	// ErrEncoding matches every error that says the bytes are not readable text.
	ErrEncoding = errors.New("not UTF-8 or UTF-16 text")
	// ErrBinary is for text with a NUL in it.
	ErrBinary error = encodingError("holds binary data, or UTF-16 without a byte order mark; save the file as UTF-8")
)

type encodingError string

func (e encodingError) Error() string { return string(e) }
func (encodingError) Unwrap() error   { return ErrEncoding }
