package http2_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
)

// A step is a block, the message in it, and the dynamic table after it.
type step struct{ block, message, table string }

const (
	authority, noCache, custom = ":authority: www.example.com", "Cache-Control: no-cache", "Custom-Key: custom-value"

	private, location = "Cache-Control: private", "Location: https://www.example.com"
	date21, date22    = "Date: Mon, 21 Oct 2013 20:13:21 GMT", "Date: Mon, 21 Oct 2013 20:13:22 GMT"
	gzip, setCookie   = "Content-Encoding: gzip", "Set-Cookie: foo=ASDJKHQKBZXOQWEOPIUAXQWEOIU; max-age=3600; version=1"

	// tableOf256 sets the size that the examples of responses assume.
	tableOf256 = "3fe101"
)

func join(parts ...string) string { return strings.Join(parts, "|") }

func requestSteps(first, second, third string) [3]step {
	return [3]step{
		{first, "GET www.example.com/", authority},
		{second, join("GET www.example.com/", noCache), join(noCache, authority)},
		{third, join("GET www.example.com/index.html", custom), join(custom, noCache, authority)},
	}
}

func responseSteps(first, second, third string) [3]step {
	return [3]step{
		{tableOf256 + first, join("302", private, date21, location), join(location, date21, private, ":status: 302")},
		{second, join("307", private, date21, location), join(":status: 307", location, date21, private)},
		{third, join("200", private, date22, location, gzip, setCookie), join(setCookie, gzip, date22)},
	}
}

// examples are those of RFC 7541, appendix C.
var examples = []struct {
	name  string
	steps [3]step
}{
	{"C.2", [3]step{
		{"400a 6375 7374 6f6d 2d6b 6579 0d63 7573 746f 6d2d 6865 6164 6572", "trailers|Custom-Key: custom-header", "Custom-Key: custom-header"},
		{"82 86 040c 2f73 616d 706c 652f 7061 7468", "GET /sample/path", "Custom-Key: custom-header"}, // C.2.4 and C.2.2, with a scheme
		{"1008 7061 7373 776f 7264 0673 6563 7265 74", "trailers|Password: secret", "Custom-Key: custom-header"},
	}},
	{"C.3", requestSteps(
		"8286 8441 0f77 7777 2e65 7861 6d70 6c65 2e63 6f6d",
		"8286 84be 5808 6e6f 2d63 6163 6865",
		"8287 85bf 400a 6375 7374 6f6d 2d6b 6579 0c63 7573 746f 6d2d 7661 6c75 65")},
	{"C.4", requestSteps(
		"8286 8441 8cf1 e3c2 e5f2 3a6b a0ab 90f4 ff",
		"8286 84be 5886 a8eb 1064 9cbf",
		"8287 85bf 4088 25a8 49e9 5ba9 7d7f 8925 a849 e95b b8e8 b4bf")},
	{"C.5", responseSteps(
		`4803 3330 3258 0770 7269 7661 7465 611d 4d6f 6e2c 2032 3120 4f63 7420 3230 3133
		 2032 303a 3133 3a32 3120 474d 546e 1768 7474 7073 3a2f 2f77 7777 2e65 7861 6d70 6c65 2e63 6f6d`,
		"4803 3330 37c1 c0bf",
		`88c1 611d 4d6f 6e2c 2032 3120 4f63 7420 3230 3133 2032 303a 3133 3a32 3220 474d
		 54c0 5a04 677a 6970 7738 666f 6f3d 4153 444a 4b48 514b 425a 584f 5157 454f 5049
		 5541 5851 5745 4f49 553b 206d 6178 2d61 6765 3d33 3630 303b 2076 6572 7369 6f6e 3d31`)},
	{"C.6", responseSteps(
		`4882 6402 5885 aec3 771a 4b61 96d0 7abe 9410 54d4 44a8 2005 9504 0b81 66e0 82a6
		 2d1b ff6e 919d 29ad 1718 63c7 8f0b 97c8 e9ae 82ae 43d3`,
		"4883 640e ffc1 c0bf",
		`88c1 6196 d07a be94 1054 d444 a820 0595 040b 8166 e084 a62d 1bff c05a 839b d9ab
		 77ad 94e7 821d d7f2 e6c7 b335 dfdf cd5b 3960 d5af 2708 7f36 72c1 ab27 0fb5 291f 9587 3160 65c0 03ed 4ee5 b106 3d50 07`)},
}

func messageIn(s *http2.Section) string {
	var r httpmsg.Request
	if _, err := s.Request(&r, true); err == nil {
		return join(append([]string{fmt.Sprintf("%s %s%s", r.Method, r.Host, r.Target)}, linesOf(r.Fields)...)...)
	}
	var response httpmsg.Response
	if _, err := s.Response(&response, true, false); err == nil {
		return join(append([]string{fmt.Sprint(response.Status)}, linesOf(response.Fields)...)...)
	}
	trailers, err := s.Trailers(true)
	if err != nil {
		return err.Error()
	}
	return join(append([]string{"trailers"}, linesOf(trailers)...)...)
}

func TestExamplesOfRFC7541(t *testing.T) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			var d http2.Decoder
			var sections []*http2.Section
			for _, step := range e.steps {
				block := unhex(step.block)
				sections = append(sections, decode(t, &d, block))
				if got := join(linesOf(d.Table())...); got != step.table {
					t.Errorf("table: got %s, want %s", got, step.table)
				}
				clear(block)
			}
			// A section outlives both its block and the entries that it was made of.
			for i, s := range sections {
				if got := messageIn(s); got != e.steps[i].message {
					t.Errorf("got %s, want %s", got, e.steps[i].message)
				}
			}
		})
	}
}

func TestStaticTableIsThatOfXNet(t *testing.T) {
	for index := byte(1); index <= 61; index++ {
		block := []byte{0x80 | index, 0x40 | index, 1, '1'} // the second field adds the name to the dynamic table
		var ours http2.Decoder
		s := decode(t, &ours, block[1:])
		theirs := hpack.NewDecoder(http2.TableSize, nil)
		fields, err := theirs.DecodeFull(block)
		if err != nil {
			t.Fatal(err)
		}
		wantSameTable(t, &ours, theirs)
		wantSameFields(t, s, fields[1:])
		wantSameFields(t, decode(t, &ours, block[:1]), fields[:1])
	}
}

func TestBadBlocks(t *testing.T) {
	for name, block := range map[string]string{
		"index zero":                  "80",
		"index beyond the table":      "be",
		"name beyond the table":       "7e 00",
		"evicted entry":               "3f03 400161 0131 400162 0132 bf",
		"entry larger than the table": "3f03 400161 0131 400162 023232 be",
		"huge integer":                "ff 8080808080 01",
		"half an integer":             "ff 80",
		"no value":                    "41",
		"half a value":                "41 05 6162",
		"table too large":             "3fe21f",
		"size update after a field":   "82 20",
		"EOS in a string":             "41 84 ffffffff",
		"a whole byte of padding":     "41 82 1fff",
		"padding of zeros":            "41 81 18",
	} {
		t.Run(name, func(t *testing.T) {
			wantCode(t, new(http2.Decoder).Decode(new(http2.Section), unhex(block), limits), http2.CompressionError)
		})
	}
}

func TestRefusedBlockStillFillsTheTable(t *testing.T) {
	var d http2.Decoder
	e := newEncoder()
	_, err := decode(t, &d, e.block("x-large: "+strings.Repeat("a", limits.HeadSize), "x-late: 1")).Trailers(true)
	if !errors.Is(err, httpmsg.ErrHeadTooLarge) {
		t.Errorf("got %v, want a head that is too large", err)
	}
	if got := messageIn(decode(t, &d, e.block("x-late: 1"))); got != "trailers|X-Late: 1" {
		t.Errorf("got %s", got)
	}
}

func TestBlockThatCopiesALongNameOverAndOverEndsTheConnection(t *testing.T) {
	block := slices.Concat(newEncoder().block(strings.Repeat("n", 4000)+": "), bytes.Repeat(unhex("7e00"), 1000))
	wantCode(t, new(http2.Decoder).Decode(new(http2.Section), block, limits), http2.EnhanceYourCalm)
}

var browserRequest = request("GET",
	"user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
	"accept-encoding: gzip, deflate, br, zstd", "accept-language: en-GB,en;q=0.9", "sec-fetch-mode: navigate",
	"cookie: session=8f14e45fceea167a5a36dedd4bea2543", "cookie: theme=dark")

// eachBlock gives f a connection's first request, which is all literals, and a later
// one, which is all indexes.
func eachBlock(f func(name string, first, block []byte)) {
	e := newEncoder()
	first := e.block(browserRequest...)
	f("literals", first, first)
	f("indexes", first, e.block(browserRequest...))
}

// reader returns a function that reads a request, always into the same memory.
func reader(tb testing.TB) func(block []byte) *httpmsg.Request {
	var d http2.Decoder
	var s http2.Section
	var r httpmsg.Request
	return func(block []byte) *httpmsg.Request {
		if err := d.Decode(&s, block, limits); err != nil {
			tb.Fatal(err)
		}
		if _, err := s.Request(&r, true); err != nil {
			tb.Fatal(err)
		}
		return &r
	}
}

func TestReusedMemoryNeedsNoAllocation(t *testing.T) {
	eachBlock(func(name string, first, block []byte) {
		read := reader(t)
		for range 20 { // fills the table
			read(first)
		}
		var out []byte
		if n := testing.AllocsPerRun(100, func() { out = http2.AppendRequest(out[:0], read(block), true) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	})
}

// Ours also checks the fields and makes a request of them, which x/net's decoder does not.
func BenchmarkDecode(b *testing.B) {
	eachBlock(func(name string, first, block []byte) {
		b.Run(name+"/plateau", func(b *testing.B) {
			read := reader(b)
			read(first)
			for b.ReportAllocs(); b.Loop(); {
				read(block)
			}
		})
		b.Run(name+"/xnet", func(b *testing.B) {
			d := hpack.NewDecoder(http2.TableSize, func(hpack.HeaderField) {})
			read := func(block []byte) {
				if _, err := d.Write(block); err != nil {
					b.Fatal(err)
				}
			}
			read(first)
			for b.ReportAllocs(); b.Loop(); {
				read(block)
			}
		})
	})
}
