package gateway_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"example.com/plateau/internal/testkit/delay"
)

func TestPrecompressedCopiesAreServedWhileCurrent(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "a.js", "a.js.gz", "a.js.br", "a.js.zst", "b.js.gz", "c.tar", "c.tar.gz")
	dir.SetTime("a.js.zst", time.Now().Add(-time.Hour))
	gw := plain.start(t, dir.Routes(`path: /, files: "DIR"`, `path: /off/, files: {root: "DIR", precompressed: none}, strip_prefix: true`))
	etags := map[string]bool{}
	for accept, wanted := range map[string][2]string{
		"identity": {"a.js", ""}, "zstd": {"a.js", ""}, "gzip, br": {"a.js.br", "br"}, "zstd, gzip;q=0.5, br;q=0": {"a.js.gz", "gzip"},
	} {
		accept = "Accept-Encoding: " + accept
		r := gw.Call("GET /a.js", accept)
		want(t, accept, [2]string{r.Text, r.Header.Get("Content-Encoding")}, wanted)
		wantField(t, r.Header, "Content-Type", "text/javascript; charset=utf-8")
		etags[r.Header.Get("ETag")] = true
		again := gw.Call("GET /a.js", accept, "If-None-Match: "+r.Header.Get("ETag"))
		want(t, "status", again.StatusCode, 304)
		wantField(t, again.Header, "Vary", "Accept-Encoding")
	}
	want(t, "different ETags", len(etags), 3)
	const gzip = "Accept-Encoding: gzip"
	want(t, "a copy with no original", gw.Call("GET /b.js", gzip).StatusCode, 404)
	want(t, "an archive", gw.Call("GET /c.tar", gzip).Text, "c.tar")
	want(t, "turned off", gw.Call("GET /off/a.js", gzip).Text, "a.js")
	wantField(t, gw.Call("GET /a.js.gz", gzip).Header, "Content-Encoding")
}

func encoded(t *testing.T, coding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	if coding == "zstd" {
		w, _ = zstd.NewWriter(&out) // only an option can be wrong
	}
	_, err := io.WriteString(w, text)
	check(t, errors.Join(err, w.Close()))
	return out.String()
}

// cp -r and archives without times write a build's files in any order.
func TestAnOlderCopyIsServedIfItHasTheSameContent(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	gw := plain.start(t, dir.Routes(`path: /, files: "DIR"`))
	for coding, suffix := range map[string]string{"gzip": ".gz", "zstd": ".zst"} {
		for _, text := range []string{"short", noise(100_000)} {
			compressed := encoded(t, coding, text)
			dir.Write("a.js"+suffix, compressed)
			dir.SetTime("a.js"+suffix, time.Now().Add(-time.Minute))
			delay.Outlast(30 * time.Millisecond) // a file this new is not yet kept
			for _, c := range [][2]string{{text, compressed}, {text[1:], text[1:]}, {text + ".", text + "."}, {text, compressed}} {
				dir.Write("a.js", c[0])
				gw.WantOK(gw.Call("GET /a.js", "Accept-Encoding: "+coding), c[1])
			}
		}
	}
}

func TestFilesWithNoCopyAreCompressed(t *testing.T) {
	t.Parallel()
	dir, contents := newFolder(t), map[string]string{"small.json": ordersJSON(10_000), "large.json": ordersJSON(300_000)}
	for name, content := range contents {
		dir.Write(name, content)
		dir.Write(name+".gz", encoded(t, "gzip", content))
	}
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, unpaused(dir.Routes(`path: /, files: "DIR", compress: true`)))
		for name, content := range contents {
			for _, coding := range []string{"zstd", "gzip"} {
				line, accept := "GET /"+name, "Accept-Encoding: "+coding
				r := gw.Call(line, accept)
				wantDecoded(t, r, coding, content)
				etag := r.Header.Get("ETag")
				again := gw.Call(line, accept, "If-None-Match: "+etag)
				want(t, "status", again.StatusCode, 304)
				wantField(t, again.Header, "ETag", etag)
			}
			want(t, "a range", gw.Call("GET /"+name, "Accept-Encoding: zstd", "Range: bytes=10-4999").Text, content[10:5000])
		}
	})
}

func TestA304OfAFileDescribesIts200(t *testing.T) {
	t.Parallel()
	dir, text := newFolder(t, "tiny.txt"), ordersJSON(10_000)
	for _, name := range []string{"a.json", "a.png", "copied.json"} {
		dir.Write(name, text)
	}
	dir.Write("copied.json.gz", encoded(t, "gzip", text))
	gw := plain.start(t, unpaused(dir.Routes(`path: /, files: "DIR", compress: true`)))
	for _, line := range []string{"GET /a.json", "GET /a.png", "GET /tiny.txt", "GET /copied.json"} {
		const accept = "Accept-Encoding: gzip"
		whole := gw.Call(line, accept).Header
		for _, condition := range []string{"If-None-Match: " + whole.Get("ETag"), "If-Modified-Since: " + whole.Get("Last-Modified")} {
			r := gw.Call(line, accept, condition)
			want(t, line, r.StatusCode, 304)
			wantField(t, r.Header, "ETag", whole.Get("ETag"))
			wantField(t, r.Header, "Vary", whole.Values("Vary")...)
		}
	}
}
