package gateway_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/testkit/testenv"
)

func ordersJSON(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, `{"id":%d,"state":"paid","total":%d},`, i, i*i%997)
	}
	return b.String()[:size]
}

// unpaused keeps a crowded machine from pausing compression.
func unpaused(s setup) setup {
	s.Top = "self_protection: off, " + s.Top
	return s
}

func asJSON(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		next(w, r)
	}
}

func decoding(t *testing.T, coding string, from io.Reader) io.Reader {
	t.Helper()
	if coding == "gzip" {
		r, err := gzip.NewReader(from)
		check(t, err)
		return r
	}
	r, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	check(t, err)
	t.Cleanup(r.Close)
	return r
}

func wantDecoded(t *testing.T, r reply, coding, text string) {
	t.Helper()
	wantField(t, r.Header, "Content-Encoding", coding)
	wantField(t, r.Header, "Vary", "Accept-Encoding")
	if got, err := io.ReadAll(decoding(t, coding, strings.NewReader(r.Text))); err != nil || string(got) != text || len(r.Text) > len(text)/2 {
		t.Errorf("%s: %d bytes decoded to %d of %d: %v", coding, len(r.Text), len(got), len(text), err)
	}
}

func TestCompressedBodiesStreamAndShowACut(t *testing.T) {
	large := ordersJSON(200 << 10)
	eachPairing(t, func(t *testing.T, p pairing) {
		events := make(chan string, 1)
		gw := p.start(t, unpaused(setup{Route: "compress: true", Origin: asJSON(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/large" {
				says(large)(w, r)
				return
			}
			flush(w, "")
			for event := range events {
				if event == "" {
					break
				}
				flush(w, event)
			}
			abort(w, r)
		})}))
		defer close(events)
		for _, coding := range []string{"gzip", "zstd"} {
			wantDecoded(t, gw.Call("GET /large", "Accept-Encoding: "+coding), coding, large)

			head := gw.Start(gw.Request("GET /events", nil, "Accept-Encoding: "+coding)).Head()
			events <- "first\n"
			body := decoding(t, coding, head.Body)
			wantNext(t, body, "first\n")
			events <- "second\n"
			wantNext(t, body, "second\n")
			events <- ""
			if _, err := io.ReadAll(head.Body); err == nil {
				t.Errorf("%s: a cut body ended cleanly", coding)
			}
		}
	})
}

func TestCompressedValidatorsWorkWithAServer(t *testing.T) {
	text := ordersJSON(2000)
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, unpaused(setup{Top: "defaults: {compress: true}", Origin: asJSON(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", `"v1"`)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
		})}))
		const accept = "Accept-Encoding: gzip"
		first := gw.Call("GET /", accept)
		wantDecoded(t, first, "gzip", text)
		wantField(t, first.Header, "Accept-Ranges")
		tag := first.Header.Get("ETag")
		want(t, "ETag", tag, `W/"v1~gzip"`)
		gw.WantMetric(1, "plateau_compression_responses_total", `encoding="gzip"`)
		gw.WantMetric(float64(len(first.Text)), "plateau_compression_bytes_total", `direction="out"`)
		if gw.Logged(); !strings.Contains(gw.accessLog.String(), `"encoding":"gzip"`) {
			t.Errorf("the access log has no encoding: %s", gw.accessLog)
		}

		for line, status := range map[[2]string]int{{"HEAD /", "Accept: */*"}: 200, {"GET /", "If-None-Match: " + tag}: 304, {"PUT /", "If-Match: " + tag}: 200} {
			r := gw.Call(line[0], accept, line[1])
			want(t, line[0], r.StatusCode, status)
			wantField(t, r.Header, "ETag", tag)
			wantField(t, r.Header, "Vary", "Accept-Encoding")
		}
		want(t, "a stale write", gw.Call("PUT /", `If-Match: W/"v0~gzip"`).StatusCode, 412)
		wantDecoded(t, gw.Call("GET /", accept, "Range: bytes=9-", "If-Range: "+tag), "gzip", text)
		want(t, "a range", gw.Call("GET /", accept, "Range: bytes=9-").Text, text[9:])
	})
}

func TestAWholeCompressedBodyHasALength(t *testing.T) {
	text := ordersJSON(16 << 10)
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, unpaused(setup{Routes: []string{
			fmt.Sprintf(`{path: /, respond: {body: %q}, compress: {encodings: gzip}, response_headers: {set: {Vary: Accept-Encoding}}}`, text)}}))
		r := gw.Call("GET /", "Accept-Encoding: zstd, gzip")
		wantDecoded(t, r, "gzip", text)
		want(t, "length", r.ContentLength, int64(len(r.Text)))
	})
}

func TestACompressedBodyKeepsItsTrailers(t *testing.T) {
	text := ordersJSON(1000)
	server := startReplying(t, h1, message("HTTP/1.1 200 OK", "Content-Type: text/plain", "Transfer-Encoding: chunked")+
		fmt.Sprintf("%x\r\n%s\r\n0\r\n", len(text), text)+message("Took: 1", "Content-Digest: x"))
	r := plain.start(t, unpaused(setup{Route: "compress: true", Servers: []string{server}})).Call("GET /", "Accept-Encoding: gzip")
	wantDecoded(t, r, "gzip", text)
	wantField(t, r.Trailer, "Took", "1")
	wantField(t, r.Trailer, "Content-Digest")
}

func TestCurlDecodesWhatIsCompressed(t *testing.T) {
	t.Parallel()
	curl, text := testenv.Program(t, "curl"), ordersJSON(300<<10)
	gw := plain.start(t, unpaused(setup{Route: "compress: true", Origin: asJSON(says(text))}))
	url := "http://" + gw.Dial().RemoteAddr().String()
	for version, coding := range map[string]string{"--http1.1": "gzip", "--http2-prior-knowledge": "gzip", "--http1.0": ""} {
		out, err := exec.CommandContext(t.Context(), curl, "-sS", "--noproxy", "*", "--compressed", version,
			"-H", "Accept-Encoding: gzip", "-w", "%header{content-encoding}", url).Output()
		if err != nil || string(out) != text+coding {
			t.Errorf("%s: %d bytes of %d, ending in %q: %v", version, len(out), len(text), out[max(len(out)-9, 0):], err)
		}
	}
}

func TestCompressionAllocatesNothing(t *testing.T) {
	text := ordersJSON(16 << 10)
	server := startScripted(t, h1, replyAfterEach("\r\n\r\n",
		message("HTTP/1.1 200 OK", "Content-Type: application/json", `ETag: "1"`, fmt.Sprint("Content-Length: ", len(text)))+text))
	gw := plain.start(t, unlogged(unpaused(setup{Route: "compress: true", Servers: []string{server}})))
	for _, coding := range []string{"gzip", "zstd"} {
		w, request := gw.Dial(), get("/", "Accept-Encoding: "+coding)
		w.Send(request)
		wantDecoded(t, w.Reply(), coding, text)
		sent, buffer := []byte(request), make([]byte, len(text))
		wantNoAllocations(t, func() {
			_, err := w.Write(sent)
			for n, more := 0, 0; err == nil && !isWholeResponse(buffer[:n]); n += more {
				more, err = w.Conn.Read(buffer[n:])
			}
			check(t, err)
		})
	}
}

// isWholeResponse allocates nothing. A compressed body has a length only if its source arrived at once.
func isWholeResponse(response []byte) bool {
	head, body, ended := bytes.Cut(response, []byte("\r\n\r\n"))
	_, length, sized := bytes.Cut(head, []byte("Content-Length: "))
	if !sized {
		return bytes.HasSuffix(body, []byte("\r\n0\r\n\r\n"))
	}
	length, _, _ = bytes.Cut(length, []byte("\r"))
	size, _ := httpmsg.ParseDecimal(length)
	return ended && int64(len(body)) == size
}
