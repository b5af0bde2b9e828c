package events

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(source io.Reader, format Format) (all []string, err error) {
	var r Reader
	for r.Reset(source, format); ; {
		event, err := r.Next()
		if err != nil {
			return all, err
		}
		all = append(all, string(event))
	}
}

func TestABodyIsSplitTheSameHoweverItArrives(t *testing.T) {
	for _, c := range []struct {
		format Format
		body   string
		want   []string
		err    error
	}{
		{SSE, "\uFEFFdata: a\ndata:  b\n\n: alive\n\nretry: 1\n\ndata\n\ndata: unfinished\n", []string{"a\n b", ""}, io.EOF},
		{SSE, "data:a\r\ndata:b\r\n\r\ndata:c\r\rdata:d\n\n", []string{"a\nb", "c", "d"}, io.EOF},
		{Lines, "a\r\n\n \nb\nlast", []string{"a", "b", "last"}, io.EOF},
		{GRPC, "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02hi", []string{"", "hi"}, io.EOF},
		{GRPC, "\x00\x00\x00\x00\x02", nil, io.ErrUnexpectedEOF},
		{GRPC, "\x00\x01\x00\x00\x01", nil, ErrTooLarge},
		{GRPC, "<html>", nil, errNotGRPC},
	} {
		for _, source := range []io.Reader{strings.NewReader(c.body), iotest.OneByteReader(strings.NewReader(c.body))} {
			if got, err := readAll(source, c.format); !slices.Equal(got, c.want) || !errors.Is(err, c.err) {
				t.Errorf("%q: got %q and %v, want %q and %v", c.body, got, err, c.want, c.err)
			}
		}
	}
}

func TestAnEventHasALimit(t *testing.T) {
	half := "data:" + strings.Repeat("x", MaxSize/2+1)
	for format, body := range map[Format]string{Lines: half + half + "\n", SSE: half + "\n" + half + "\n\n"} {
		if _, err := readAll(strings.NewReader(body), format); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
