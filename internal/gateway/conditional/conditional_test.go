package conditional_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/gateway/conditional"
	"example.com/plateau/internal/httpmsg"
)

const (
	before = "Sun, 06 Nov 1994 08:49:36 GMT"
	then   = "Sun, 06 Nov 1994 08:49:37 GMT"
	after  = "Sun, 06 Nov 1994 08:49:38 GMT"
)

var current = conditional.Validators{ETag: []byte(`"a,b"`), LastModified: time.Date(1994, 11, 6, 8, 49, 37, 5e8, time.UTC)}

func get(lines string) *httpmsg.Request {
	r := &httpmsg.Request{Method: []byte("GET")}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		r.Fields.Add([]byte(name), []byte(value))
	}
	return r
}

func TestPreconditionsApplyInTheirOrder(t *testing.T) {
	for status, requests := range map[int][]string{
		200: {
			"Accept: */*", `If-Match: "x", "a,b"`, "If-Match: *", `If-None-Match: "a", "b"`,
			"If-Unmodified-Since: " + then, "If-Unmodified-Since: yesterday", "If-Modified-Since: " + before,
			"If-Modified-Since: " + then + "\nIf-Modified-Since: " + then,
			"If-Match: *\nIf-Unmodified-Since: " + before,
			"If-None-Match: \"x\"\nIf-Modified-Since: " + after,
		},
		304: {
			`If-None-Match: W/"a,b"`, "If-None-Match: *", "If-None-Match: \"x\"\nif-none-match: , \"a,b\"",
			"If-Modified-Since: " + then, "If-Modified-Since: " + after,
			"If-Modified-Since: Sunday, 06-Nov-94 08:49:37 GMT", "If-Modified-Since: Sun Nov  6 08:49:37 1994",
			"If-None-Match: \"a,b\"\nIf-Modified-Since: " + before,
		},
		412: {
			`If-Match: "x"`, `If-Match: W/"a,b"`, "If-Unmodified-Since: " + before,
			"If-Match: \"x\"\nIf-None-Match: *", "If-None-Match: *\nIf-Unmodified-Since: " + before,
		},
	} {
		for _, lines := range requests {
			if got := conditional.Check(get(lines), current); got != status {
				t.Errorf("%q: got %d, want %d", lines, got, status)
			}
		}
	}
	for _, lines := range []string{"If-Modified-Since: " + after, "If-None-Match: ,"} {
		if conditional.NotModified(get(lines), conditional.Validators{}) {
			t.Errorf("%q matched a representation with no validators", lines)
		}
	}
}

func TestRanges(t *testing.T) {
	type parts = []conditional.Range
	for _, c := range []struct {
		lines  string
		status int
		want   parts
	}{
		{"Range: bytes=0-0", 206, parts{{0, 1}}},
		{"Range: Bytes=90-", 206, parts{{90, 10}}},
		{"Range: bytes=-10", 206, parts{{90, 10}}},
		{"Range: bytes=-1000", 206, parts{{0, 100}}},
		{"Range: bytes=0000000000000000000005-99999999999999999999999", 206, parts{{5, 95}}},
		{"Range: bytes=50-59, ,200-,0-9", 206, parts{{50, 10}, {0, 10}}},
		{"Range: bytes=100-", 416, nil},
		{"Range: bytes=-0", 416, nil},
		{"Range: bytes=99999999999999999999-", 416, nil},
		{"Range: bytes=5-4", 200, nil},
		{"Range: bytes=-", 200, nil},
		{"Range: bytes=5", 200, nil},
		{"Range: bytes=", 200, nil},
		{"Range: bytes=+1-2", 200, nil},
		{"Range: items=0-1", 200, nil},
		{"Range: bytes=0-,0-", 200, nil},
		{"Range: bytes=" + strings.Repeat("1-1,", conditional.MaxRanges+1), 200, nil},
		{"Range: bytes=1-1\nRange: bytes=2-2", 200, nil},
		{"Range: bytes=1-1\nIf-Range: \"a,b\"", 206, parts{{1, 1}}},
		{"Range: bytes=1-1\nIf-Range: " + then, 206, parts{{1, 1}}},
		{"Range: bytes=1-1\nIf-Range: W/\"a,b\"", 200, nil},
		{"Range: bytes=1-1\nIf-Range: " + after, 200, nil},
		{"Range: bytes=100-\nIf-Range: \"x\"", 200, nil},
	} {
		if got, status := conditional.Ranges(nil, get(c.lines), current, 100); status != c.status || !slices.Equal(got, c.want) {
			t.Errorf("%q: got %d %v, want %d %v", c.lines, status, got, c.status, c.want)
		}
	}

	weak := current
	weak.WeakDate = true
	if _, status := conditional.Ranges(nil, get("Range: bytes=1-1\nIf-Range: "+then), weak, 100); status != 200 {
		t.Errorf("a weak date gave %d", status)
	}
}

func FuzzRanges(f *testing.F) {
	f.Add("bytes=0-5,-3,7-", uint32(20))
	f.Fuzz(func(t *testing.T, value string, size uint32) {
		ranges, status := conditional.Ranges(nil, get("Range: "+value), current, int64(size))
		var total int64
		for _, r := range ranges {
			if total += r.Length; r.Start < 0 || r.Length <= 0 || r.Start+r.Length > int64(size) || total > int64(size) {
				t.Fatalf("%v is not within %d bytes", ranges, size)
			}
		}
		if (status == 206) != (len(ranges) > 0) {
			t.Fatalf("status %d with %v", status, ranges)
		}
	})
}
