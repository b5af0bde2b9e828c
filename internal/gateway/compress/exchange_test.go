package compress

import (
	"cmp"
	"strings"
	"testing"

	"example.com/plateau/internal/httpmsg"
)

const (
	acceptGzip = "Accept-Encoding: gzip"
	html       = "Content-Type: text/html"
	vary       = "|Vary: Accept-Encoding"
	gzipped    = "|Content-Encoding: gzip"
)

func TestHeads(t *testing.T) {
	const crossSite = acceptGzip + "|Sec-Fetch-Site: cross-site"
	for name, c := range map[string]struct {
		method, request string
		status          int
		length          int64
		// want is what is added to fields, unless it starts with a field of its own.
		fields, want string
	}{
		"compressed":       {fields: "Content-Type: Text/HTML ; charset=utf-8", want: vary + gzipped},
		"HEAD":             {method: "HEAD", length: 5000, fields: html, want: vary + gzipped},
		"error page":       {status: 404, fields: html, want: vary + gzipped},
		"suffix":           {fields: "Content-Type: application/problem+json", want: vary + gzipped},
		"not accepted":     {request: "Accept-Encoding: br", fields: html, want: vary},
		"client forbids":   {request: acceptGzip + "|Cache-Control: no-transform", fields: html, want: vary},
		"range":            {status: 206, length: 5, fields: html + `|ETag: "1"`, want: vary},
		"bad range":        {status: 416, fields: html + "|Content-Range: bytes */9", want: vary},
		"tiny":             {length: 99, fields: html},
		"no content":       {status: 204, fields: html},
		"tunnel":           {status: 101, fields: html},
		"image":            {fields: "Content-Type: image/png"},
		"no type":          {},
		"events":           {fields: "Content-Type: text/event-stream"},
		"gRPC":             {fields: "Content-Type: application/grpc+json"},
		"encoded":          {fields: html + "|Content-Encoding: br"},
		"signed":           {fields: html + "|Signature-Input: a=()"},
		"server forbids":   {fields: html + "|Cache-Control: private|Cache-Control: max-age=1, No-Transform"},
		"varies already":   {fields: html + "|Vary: cookie, accept-encoding", want: gzipped},
		"varies by all":    {fields: html + "|Vary: *", want: gzipped},
		"varies by others": {fields: html + "|Vary: Cookie", want: html + "|Vary: Cookie, Accept-Encoding" + gzipped},
		"weak tag":         {fields: html + `|ETag: W/"1"`, want: vary + gzipped},
		"unquoted tag":     {fields: html + `|ETag: 1`, want: html + vary + gzipped},
		"of the identity": {fields: html + `|ETag: "1"|Accept-Ranges: bytes|Content-MD5: x|Repr-Digest: x|Content-Encoding: identity`,
			want: html + `|ETag: W/"1~gzip"` + vary + gzipped},

		"other site":              {request: crossSite, fields: html, want: vary + gzipped},
		"other site, cookie":      {request: crossSite + "|Cookie: a=1", fields: html, want: vary},
		"other site, password":    {request: crossSite + "|Authorization: Basic eDp5", fields: html, want: vary},
		"other site, public page": {request: crossSite + "|Cookie: a=1", fields: html + "|Cache-Control: public", want: vary + gzipped},
		"own site, cookie":        {request: acceptGzip + "|Sec-Fetch-Site: same-origin|Cookie: a=1", fields: html, want: vary + gzipped},

		"304 of compressed": {request: acceptGzip + `|If-None-Match: "0", W/"1~gzip"`, status: 304, fields: `ETag: "1"`, want: `ETag: W/"1~gzip"` + vary},
		"304 of identity":   {request: acceptGzip + `|If-None-Match: W/"0~gzip", "1"`, status: 304, fields: `ETag: "1"`, want: vary},
		"304 by date":       {status: 304, fields: `ETag: "1"`, want: `ETag: W/"1~gzip"` + vary},
		"304 of an image":   {status: 304, fields: `Content-Type: image/png|ETag: "1"`},
	} {
		p, _ := newPolicy(1)
		from := newSource(cmp.Or(c.status, 200), c.fields)
		from.head.Length = cmp.Or(c.length, httpmsg.NoLength)
		x, _ := filter(p, newRequest(cmp.Or(c.method, "GET"), cmp.Or(c.request, acceptGzip)), from)
		if c.want == "" || c.want[0] == '|' {
			c.want = c.fields + c.want
		}
		if got := formatFields(from.head.Fields); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
		if strings.HasSuffix(c.want, gzipped) && from.head.Length != httpmsg.NoLength {
			t.Errorf("%s: the length of the identity is left", name)
		}
		x.Close()
	}
}

func TestConditions(t *testing.T) {
	const date = "If-Range: Fri, 01 Jan 2027 00:00:00 GMT"
	for _, c := range []struct{ method, accept, fields, want string }{
		{"GET", "gzip", `If-None-Match: W/"a,b~gzip" ,"c~gzip",W/"d"`, `If-None-Match: "a,b", "c~gzip", W/"d"`},
		{"GET", "gzip", `If-None-Match: W/"a~zstd"`, `If-None-Match: W/"a~zstd"`},
		{"GET", "gzip", `If-None-Match: *`, `If-None-Match: *`},
		{"PUT", "identity", `If-Match: W/"a~zstd"`, `If-Match: "a"`},
		{"PUT", "gzip", `If-Match: W/"a", W/"~"`, `If-Match: W/"a", W/"~"`},
		{"GET", "gzip", `Range: bytes=5-|If-Match: W/"a~gzip"`, `Range: bytes=5-|If-Match: W/"a~gzip"`},
		{"GET", "gzip", `Range: bytes=5-|If-Range: W/"a~gzip"`, `If-Range: W/"a~gzip"`},
		{"GET", "gzip", `Range: bytes=5-|If-Range: "a"`, `Range: bytes=5-|If-Range: "a"`},
		{"GET", "gzip", "Range: bytes=5-|" + date, date},
		{"GET", "identity", "Range: bytes=5-|" + date, "Range: bytes=5-|" + date},
	} {
		p, _ := newPolicy(1)
		r := newRequest(c.method, "Accept-Encoding: "+c.accept+"|"+c.fields)
		Begin(r, false).Prepare(p, r)
		if got := formatFields(r.Fields[1:]); got != c.want {
			t.Errorf("%s with %s, accepting %s: got %s, want %s", c.method, c.fields, c.accept, got, c.want)
		}
	}
}

func TestShortOfCPU(t *testing.T) {
	p, guard := newPolicy(1)
	guard.short.Store(true)
	from := newSource(200, html)
	_, to := filter(p, newRequest("GET", acceptGzip), from)
	if got := formatFields(from.head.Fields); to != Source(from) || got != html+vary || p.compressor.skippedCPU.Load() != 1 {
		t.Errorf("got %s, and %d skipped", got, p.compressor.skippedCPU.Load())
	}
}

func FuzzTags(f *testing.F) {
	f.Add(`W/"a~gzip", "`, "v1~zstd")
	f.Fuzz(func(t *testing.T, list, opaque string) {
		x := new(Exchange)
		x.unmark([]byte(list), anyCoding)
		tag := `"` + strings.ReplaceAll(opaque, `"`, "") + `"`
		if got := x.unmark(appendMarked(nil, []byte(tag), httpmsg.Gzip), anyCoding); string(got) != tag {
			t.Errorf("%s came back as %s", tag, got)
		}
	})
}
