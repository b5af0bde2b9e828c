package http2_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"example.com/plateau/internal/http2"
	"example.com/plateau/internal/httpmsg"
)

const malformed = "malformed"

func describeHead(h *httpmsg.Head) string {
	framing := [...]string{httpmsg.NoBody: "none", httpmsg.Sized: "sized", httpmsg.Chunked: "chunked"}[h.Framing]
	return join(append([]string{fmt.Sprint(framing, " ", h.Length)}, linesOf(h.Fields)...)...)
}

func describeRequest(r *httpmsg.Request) string {
	text := fmt.Sprintf("%s %s %s", r.Method, r.Host, r.Target)
	if len(r.Upgrade) > 0 {
		text += " to " + string(r.Upgrade)
	}
	if r.AcceptsTrailers {
		text += " +trailers"
	}
	return join(text, describeHead(&r.Head))
}

// describeError returns the status with which a request is answered, unless its stream is reset.
func describeError(err error) string {
	if _, ok := errors.AsType[*http2.Error](err); ok {
		return malformed
	}
	refusal, _ := errors.AsType[*httpmsg.Error](err)
	return fmt.Sprint(refusal.Status)
}

var requests = []struct {
	name  string
	lines []string
	ended bool
	want  string
}{
	{"plain", request("GET", "x-b: 1", "accept: */*", "x-b: 2"), true, "GET a.test /|none -1|X-B: 1|Accept: */*|X-B: 2"},
	{"declared body", request("POST", "content-length: 5", "content-length: 5"), false, "POST a.test /|sized 5"},
	{"undeclared body", request("POST", "te: trailers"), false, "POST a.test / +trailers|chunked -1"},
	{"empty body", request("POST", "content-length: 0"), true, "POST a.test /|none 0"},
	{"empty body that has yet to end", request("POST", "content-length: 0"), false, "POST a.test /|chunked -1"},
	{"announced trailers", request("POST", "content-length: 5", "trailer: x-sum"), false, "POST a.test /|chunked -1|Trailer: x-sum"},
	{"crumbs", request("GET", "cookie: a=1", "x: y", "cookie: ", "cookie: b=2"), true, "GET a.test /|none -1|Cookie: a=1; b=2|X: y"},
	{"field for a proxy", request("GET", "proxy-authorization: secret"), true, "GET a.test /|none -1"},
	{"Host alone", []string{":method: GET", ":scheme: http", ":path: /a?b", "host: b.test"}, true, "GET b.test /a?b|none -1"},
	{"Host that agrees", request("GET", "host: A.test"), true, "GET a.test /|none -1"},
	{"no host", []string{":method: OPTIONS", ":scheme: http", ":path: *"}, true, "OPTIONS  *|none -1"},
	{"extended CONNECT", request("CONNECT", ":protocol: websocket"), false, "GET a.test / to websocket|none -1"},

	{"CONNECT", []string{":method: CONNECT", ":authority: a.test:443"}, false, "501"},
	{"Host that differs", request("GET", "host: b.test"), true, "400"},
	{"empty Host that differs", request("GET", "host: "), true, "400"},
	{"two Hosts", []string{":method: GET", ":scheme: http", ":path: /", "host: ", "host: b.test"}, true, "400"},
	{"space in the method", request("GET /admin"), true, "400"},
	{"framing as a trailer", request("POST", "trailer: content-length"), false, "400"},
	{"too many fields", request("GET", slices.Repeat([]string{"x: y"}, limits.Fields+1)...), true, "431"},

	{"protocol without CONNECT", request("GET", ":protocol: websocket"), true, malformed},
	{"two protocols in one", request("CONNECT", ":protocol: websocket, h2c"), false, malformed},
	{"line break", request("GET", "x: 1\r\ny: 2"), true, malformed},
	{"transfer coding", request("POST", "transfer-encoding: chunked"), false, malformed},
	{"two lengths", request("POST", "content-length: 5", "content-length: 6"), false, malformed},
	{"signed length", request("POST", "content-length: +5"), false, malformed},
	{"length without a body", request("POST", "content-length: 5"), true, malformed},
}

func TestRequests(t *testing.T) {
	for _, c := range requests {
		var r httpmsg.Request
		_, err := sectionOf(t, c.lines...).Request(&r, c.ended)
		got := describeRequest(&r)
		if err != nil {
			got = describeError(err)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// A browser sends each cookie as a field, where HTTP/1.1 has one for all.
func TestCrumbsHaveALimitOfTheirOwn(t *testing.T) {
	for crumbs, want := range map[int]error{180: nil, 500: httpmsg.ErrTooManyFields} {
		s := sectionOf(t, request("GET", slices.Repeat([]string{"cookie: a=1"}, crumbs)...)...)
		if _, err := s.Request(new(httpmsg.Request), true); !errors.Is(err, want) {
			t.Errorf("%d crumbs: got %v, want %v", crumbs, err, want)
		}
	}
}

func TestLongPathIsToldFromLargeHead(t *testing.T) {
	s := sectionOf(t, ":method: GET", ":scheme: http", ":path: /"+strings.Repeat("a", limits.HeadSize))
	if _, err := s.Request(new(httpmsg.Request), true); !errors.Is(err, httpmsg.ErrTargetTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestResponses(t *testing.T) {
	for _, c := range []struct {
		lines         string
		ended, toHEAD bool
		want          string
	}{
		{":status: 200|content-length: 5|set-cookie: a|set-cookie: b", false, false, "200 with 5|sized 5|Set-Cookie: a|Set-Cookie: b"},
		{":status: 200", false, false, "200 with -1|chunked -1"},
		{":status: 200|content-length: 5", true, true, "200 with 0|none 5"},
		{":status: 304|content-length: 5", true, false, "304 with 0|none 5"},
		{":status: 103|link: </a>", false, false, "103 with 0|none -1|Link: </a>"},
		{":status: 200|x:  padded\t|connection: close|keep-alive: timeout=5", true, false, "200 with -1|none -1|X: padded"},
		{":status: 200|content-length: 5", true, false, malformed},
		{":status: 099", false, false, malformed},
		{":status: 2000", false, false, malformed},
		{":status: 2x0", false, false, malformed},
	} {
		var r httpmsg.Response
		size, err := sectionOf(t, strings.Split(c.lines, "|")...).Response(&r, c.ended, c.toHEAD)
		got := fmt.Sprintf("%d with %d|%s", r.Status, size, describeHead(&r.Head))
		if err != nil {
			got = describeError(err)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.lines, got, c.want)
		}
	}
}

// RFC 9113, section 8.3.1.
func TestRequestWithoutHostIsSentWithoutAuthority(t *testing.T) {
	r := httpmsg.Request{Method: []byte("GET"), Target: []byte("/"), Head: httpmsg.Head{Length: httpmsg.NoLength}}
	fields, err := hpack.NewDecoder(0, nil).DecodeFull(http2.AppendRequest(nil, &r, false))
	if got := join(theirLines(fields)...); err != nil || got != ":method: GET|:scheme: http|:path: /" {
		t.Errorf("got %s, %v", got, err)
	}
}

// RFC 7541, section 7.1.3.
func TestNeverIndexedFieldsStaySo(t *testing.T) {
	var r httpmsg.Request
	block := slices.Concat(newEncoder().block(request("POST")...), unhex("1f08 0178  1f0d 0135")) // authorization and content-length
	if _, err := decode(t, new(http2.Decoder), block).Request(&r, false); err != nil {
		t.Fatal(err)
	}
	fields, err := hpack.NewDecoder(0, nil).DecodeFull(http2.AppendRequest(nil, &r, true))
	want := []hpack.HeaderField{{Name: "authorization", Value: "x", Sensitive: true}, {Name: "content-length", Value: "5", Sensitive: true}}
	if err != nil || !slices.Equal(fields[4:], want) {
		t.Errorf("got %v, %v", fields, err)
	}
}
