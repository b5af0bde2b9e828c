package http2_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
)

// Tests write a field as a line, such as "accept: */*".

var limits = httpmsg.Limits{HeadSize: 16 << 10, Fields: 100}

// An encoder is x/net's, which uses Huffman codes and the dynamic table.
type encoder struct {
	*hpack.Encoder
	out bytes.Buffer
}

func newEncoder() *encoder {
	e := new(encoder)
	e.Encoder = hpack.NewEncoder(&e.out)
	return e
}

func (e *encoder) block(lines ...string) []byte {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		_ = e.WriteField(hpack.HeaderField{Name: name, Value: value}) // to a buffer
	}
	defer e.out.Reset()
	return bytes.Clone(e.out.Bytes())
}

func request(method string, lines ...string) []string {
	return append([]string{":method: " + method, ":scheme: https", ":path: /", ":authority: a.test"}, lines...)
}

func sectionOf(t *testing.T, lines ...string) *http2.Section {
	t.Helper()
	return decode(t, new(http2.Decoder), newEncoder().block(lines...))
}

func decode(t *testing.T, d *http2.Decoder, block []byte) *http2.Section {
	t.Helper()
	s := new(http2.Section)
	if err := d.Decode(s, block, limits); err != nil {
		t.Fatalf("decoding %x: %v", block, err)
	}
	return s
}

func linesOf(fields httpmsg.Fields) (lines []string) {
	for _, f := range fields {
		lines = append(lines, string(f.Name)+": "+string(f.Value))
	}
	return lines
}

func theirLines(fields []hpack.HeaderField) (lines []string) {
	for _, f := range fields {
		lines = append(lines, f.Name+": "+f.Value)
	}
	return lines
}

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		panic(err)
	}
	return b
}
