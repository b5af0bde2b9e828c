//go:build linux

package soak

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/delay"
)

// These visits ask for documents, which are files or come through the cache.

const (
	documents = 200
	// files is how many of them are also files.
	files = 16
	// The cache keeps one of these on disk and one in memory, both for a minute.
	largeDocument, smallDocument = 1, 5
)

// epoch is when the first edition of each document was made.
var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// An edition is one version of a document. Its Last-Modified says which, so a head with
// another edition's body shows.
type edition struct {
	document uint64
	modified time.Time
}

func (e edition) message() message {
	id := e.document + documents*uint64(e.modified.Sub(epoch)/time.Second)
	switch e.document {
	case largeDocument:
		return message{id, maxBody/2 - int(id%1000)}
	case smallDocument:
		return message{id, 1000}
	}
	r := random(^id)
	return message{id, 2 + max(someSize(r), someSize(r))}
}

// current returns an edition that lasts two seconds.
func current(document uint64) edition { return edition{document, time.Now().Truncate(2 * time.Second)} }

func (o *origin) serveDocument(w http.ResponseWriter, r *http.Request, document uint64) {
	e, asked := current(document), act(r.Header.Get("Soak-Act"))
	w.Header().Set("Cache-Control", []string{"max-age=1", "max-age=60", "max-age=1, stale-while-revalidate=5, stale-if-error=5", "no-cache"}[document%4])
	w.Header().Set("ETag", fmt.Sprintf(`"%d"`, e.message().id))
	w.Header().Set("Last-Modified", e.modified.UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Type", "text/plain")
	if o.count("origin " + string(asked)); asked == answer {
		http.ServeContent(w, r, "", e.modified, bytes.NewReader(e.message().body()))
	} else {
		perform(asked, w, r, e.message())
	}
}

// publish replaces a file as a deploy does.
func (w *world) publish(e edition) {
	next := filepath.Join(w.root, ".next")
	check(w.t, os.WriteFile(next, e.message().body(), 0o600))
	check(w.t, os.Chtimes(next, e.modified, e.modified))
	check(w.t, os.Rename(next, filepath.Join(w.root, strconv.FormatUint(e.document, 10))))
}

func (w *world) publishAll() {
	for document := range uint64(files) {
		w.publish(current(document))
	}
}

func (g *gateway) purge() {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	resp, err := client.Post("http://"+g.addresses[""]+"/cache/purge", "application/json", strings.NewReader(`{"all": true}`))
	check(g.t, err)
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		g.wrong("a purge got %s", resp.Status)
	}
}

// popular returns a number below n, and mostly a small one.
func popular(r *rand.Rand, n uint64) uint64 { return r.Uint64N(r.Uint64N(r.Uint64N(n)+1) + 1) }

func (v *visit) getFile() outcome { return v.getDocument(filed, popular(v.rand, files)) }

// getCached asks for one document several times at once, so that requests follow each other's download.
func (v *visit) getCached() outcome {
	document := popular(v.rand, documents)
	var others sync.WaitGroup
	defer others.Wait()
	for range v.rand.IntN(4) {
		other := v.newVisit()
		other.front, other.service = v.front, v.service
		others.Go(func() { other.getDocument(cached, document) })
	}
	return v.getDocument(cached, document)
}

// getDocument sometimes asks for a range, reads late, or leaves early.
func (v *visit) getDocument(from access, document uint64) outcome {
	if v.access, v.method, v.sent.id = from, http.MethodGet, document; v.act == refuse || v.act == overrun {
		v.act = answer
	}
	req, wait, pause := v.request(), patience, time.Duration(0)
	if !v.careful {
		switch v.rand.IntN(12) {
		case 0, 1:
			req.Header.Set("Range", pick(v.rand, "bytes=1-", "bytes=1-40000", "bytes=-70000"))
		case 2:
			wait = time.Duration(v.rand.IntN(3000)) * time.Microsecond
		case 3:
			pause = pick(v.rand, timeout/2, 2*timeout)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	resp, err := v.front.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return broken
	}
	defer resp.Body.Close()
	if delay.By(pause); resp.Header.Get("Proxy-Status") != "" {
		return v.judgeRefusal(resp)
	}
	switch isWhole, err := verifyDocument(document, resp, v.decode(resp)); {
	case err != nil:
		v.wrong("%v: %s %v: %v", v, resp.Status, resp.Header, err)
	case isWhole:
		v.count("whole documents, " + string(from))
		return whole
	}
	return broken
}

// verifyDocument is message.verify for the edition and the range that a reply names.
func verifyDocument(document uint64, resp *http.Response, body io.Reader) (isWhole bool, wrong error) {
	modified, err := http.ParseTime(resp.Header.Get("Last-Modified"))
	if err != nil {
		return false, err
	}
	want := edition{document, modified}.message().body()
	if resp.StatusCode != http.StatusOK {
		var first, last, size int
		_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
		if err != nil || resp.StatusCode != http.StatusPartialContent || size != len(want) || first > last || last >= size {
			return false, fmt.Errorf("it is neither the whole nor a range of %d bytes", len(want))
		}
		want = want[first : last+1]
	}
	got, err := io.ReadAll(body)
	if !bytes.HasPrefix(want, got) || err == nil && len(got) < len(want) {
		return false, fmt.Errorf("%d bytes, ending with the error %v, are not the %d that it names", len(got), err, len(want)) //nolint:errorlint // it may be nil
	}
	return err == nil, nil
}

func TestVerifyDocumentKnowsEditionsAndRanges(t *testing.T) {
	old, next := edition{smallDocument, epoch}, edition{smallDocument, epoch.Add(time.Second)}
	text := old.message().body()
	for name, c := range map[string]struct {
		status int
		body   []byte
		whole  bool
	}{
		"whole":           {http.StatusOK, text, true},
		"short":           {http.StatusOK, text[:500], false},
		"another edition": {http.StatusOK, next.message().body(), false},
		"the range":       {http.StatusPartialContent, text[10:20], true},
		"another range":   {http.StatusPartialContent, text[:10], false},
	} {
		h := http.Header{"Last-Modified": {epoch.Format(http.TimeFormat)}, "Content-Range": {"bytes 10-19/1000"}}
		isWhole, err := verifyDocument(smallDocument, &http.Response{StatusCode: c.status, Header: h}, bytes.NewReader(c.body))
		if isWhole != c.whole || (err == nil) != c.whole {
			t.Errorf("%s: got %v, %v", name, isWhole, err)
		}
	}
}

// wantSiteUsed fails a run in which some part that it claims to cover did nothing.
func (g *gateway) wantSiteUsed() {
	metrics := g.get("/metrics")
	for _, series := range []string{
		`plateau_compression_responses_total{encoding="gzip"}`, `plateau_compression_responses_total{encoding="zstd"}`,
		`plateau_cache_entries{tier="memory"}`, `plateau_cache_entries{tier="disk"}`, "plateau_buffer_files_total",
	} {
		if g.sum(metrics, series) == 0 {
			g.wrong("%s is zero", series)
		}
	}
}
