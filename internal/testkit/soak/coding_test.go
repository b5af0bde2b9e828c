//go:build linux

package soak

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
)

var codings = []string{"identity", "gzip", "zstd"}

// decode returns a reply's body without its coding. That of a broken reply ends with the
// error that broke it, and any other failure to decode is wrong.
func (v *visit) decode(resp *http.Response) io.Reader {
	coding := resp.Header.Get("Content-Encoding")
	if coding == "" {
		return resp.Body
	}
	raw, readErr := io.ReadAll(resp.Body)
	text, err := decompress(coding, bytes.NewReader(raw))
	isCut := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	if coding != v.coding || err != nil && (readErr == nil || !isCut) {
		v.wrong("%v: %d bytes of %s for a client that takes %q: %v", v, len(raw), coding, v.coding, err)
	}
	v.count("replies in " + coding)
	return io.MultiReader(bytes.NewReader(text), iotest.ErrReader(cmp.Or(readErr, io.EOF)))
}

func decompress(coding string, raw io.Reader) ([]byte, error) {
	if coding == "gzip" {
		decoder, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(decoder)
	}
	decoder, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return io.ReadAll(decoder)
}
