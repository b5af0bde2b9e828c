package gateway_test

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/socket"
	"example.com/plateau/internal/testkit/delay"
)

// A folder is a temporary one, for routes with files.
type folder struct {
	t    *testing.T
	path string
}

// newFolder holds the named files, each with its own name as its content.
func newFolder(t *testing.T, names ...string) folder {
	f := folder{t, t.TempDir()}
	for _, name := range names {
		f.Write(name, name)
	}
	return f
}

func (f folder) At(name string) string { return filepath.Join(f.path, name) }

func (f folder) Write(name, content string) {
	f.t.Helper()
	check(f.t, os.MkdirAll(filepath.Dir(f.At(name)), 0o755))
	check(f.t, os.WriteFile(f.At(name), []byte(content), 0o644))
}

func (f folder) SetTime(name string, at time.Time) { check(f.t, os.Chtimes(f.At(name), at, at)) }

// Routes puts the folder in place of DIR.
func (f folder) Routes(routes ...string) setup {
	var s setup
	for _, route := range routes {
		s.Routes = append(s.Routes, "{"+strings.ReplaceAll(route, "DIR", filepath.ToSlash(f.path))+"}")
	}
	s.Origin = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "origin") }
	return s
}

// WantAnswers checks what each request line gets: the body of a 200, a redirect's status and
// Location, or another status.
func (gw *rig) WantAnswers(answers map[string]string) {
	gw.t.Helper()
	gw.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for line, wanted := range answers {
		r := gw.Call(line)
		got := strings.TrimSpace(fmt.Sprint(r.StatusCode, " ", r.Header.Get("Location")))
		if r.StatusCode == http.StatusOK {
			got = r.Text
		}
		want(gw.t, line, got, wanted)
	}
}

func TestFilesAreFoundByPath(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "index.html", "a b+é.txt", "docs/index.htm", "bare/x.txt", "evil.test/index.html", "about.html", "app/index.html")
	gw := plain.start(t, dir.Routes(
		`path: /, files: {root: "DIR", index: [index.html, index.htm]}`,
		`path: /v1/, files: "DIR/app", strip_prefix: true`,
		`path: /v2/, files: "DIR", replace_prefix: /bare/`,
		`path: "/v3/{name}", files: "DIR", rewrite: "/bare/{path.name}.txt"`,
		`path: /one.js, files: "DIR/about.html"`,
		`path: /exact, files: "DIR", replace_prefix: /app`,
		`path: /pages/, files: {root: "DIR", try: ["{request.path}", "{request.path}.html", "{request.path}/"]}, strip_prefix: true`,
		`path: /flat/, files: {root: "DIR", try: ["{request.path}", /about.html]}, strip_prefix: true`,
	))
	gw.WantAnswers(map[string]string{
		"GET /": "index.html", "GET /?x=1": "index.html", "GET /a%20b+%C3%A9.txt": "a b+é.txt", "GET /bare//x.txt": "bare/x.txt",
		"GET /docs/": "docs/index.htm", "GET /docs?q=1": "301 /docs/?q=1", "GET //evil.test": "301 /evil.test/",
		"GET /bare/": "404", "GET /bare": "404", "GET /about.html/": "404", "GET /about": "404", "GET /" + strings.Repeat("n", 300): "404",
		"GET /v1": "301 /v1/", "GET /v1/": "app/index.html", "GET /v2/x.txt": "bare/x.txt", "GET /v3/x": "bare/x.txt",
		"GET /one.js": "about.html", "GET /exact": "app/index.html",
		"GET /pages/about": "about.html", "GET /pages/app": "301 /pages/app/", "GET /pages/app/": "app/index.html", "GET /pages/no": "404",
		"GET /flat/app/": "about.html", "GET /flat/bare/x.txt": "bare/x.txt",
	})
	wantField(t, gw.Call("GET /one.js").Header, "Content-Type", "text/html; charset=utf-8")
	r := gw.Call("POST /")
	want(t, "status", r.StatusCode, 405)
	wantField(t, r.Header, "Allow", "GET, HEAD")
}

func TestWhatFilesLackGoesToTheOtherAction(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "a.txt", "index.html", "blog/index.php", "blog/index.html")
	s := dir.Routes(
		`path: /, files: {root: "DIR", index: [index.php, index.html]}, upstream: origin`,
		`path: /alone/, files: "DIR", strip_prefix: true`,
		`path: /gone/, files: "DIR", strip_prefix: true, respond: {status: 410}`,
		`path: /moved/, files: "DIR", strip_prefix: true, redirect: /new/`,
		`path: /spa/, files: {root: "DIR", fallback: /index.html}, strip_prefix: true, upstream: origin`,
	)
	s.Top = "defaults: {upstream: origin}"
	gw := plain.start(t, s)
	for offer, wanted := range map[string]string{"websocket": "origin", "h2c": "a.txt"} {
		w := gw.Dial()
		w.Send(get("/a.txt", "Connection: Upgrade", "Upgrade: "+offer))
		gw.WantOK(w.Reply(), wanted)
	}
	gw.WantRefusal(gw.Call("GET /alone/b.txt"), 404, "no_file")
	gw.WantAnswers(map[string]string{
		"GET /a.txt": "a.txt", "GET /b.txt": "origin", "POST /a.txt": "origin", "GET /": "index.html",
		"GET /blog/": "origin", "GET /blog": "301 /blog/", "GET /blog/index.php": "origin",
		"GET /gone/a.txt": "a.txt", "GET /gone/b": "410", "GET /moved/a.txt": "a.txt", "GET /moved/b": "302 /new/b",
		"GET /spa/page": "index.html", "GET /spa/x.js": "origin", "PUT /spa/page": "origin",
	})
}

func TestAFolderIsRedirectedOnlyToAURLThatWorks(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "docs/index.html", "a/index.html")
	gw := plain.start(t, dir.Routes(
		`path: /, files: "DIR"`,
		`path: /a, files: "DIR"`,
		`path: "/latest/{rest...}", reroute: "/{path.rest}"`,
		`path: '~^/u/(\w+)$', files: "DIR", rewrite: "/{path.1}"`,
		`path: /rewritten/, files: "DIR", rewrite: /docs`,
		`path: /rerouted/, reroute: /docs`,
		`path: /named/, reroute: {route: rest}`,
		`name: rest, internal: true, files: {root: "DIR", fallback: /a/index.html}`,
	))
	dir.Write("named/b/index.html", "b")
	gw.WantAnswers(map[string]string{
		"GET /a": "301 /a/", "GET /latest/docs?q": "301 /docs/?q", "GET /latest/docs/": "docs/index.html",
		"GET /u/docs": "docs/index.html", "GET /rewritten/x": "docs/index.html", "GET /rerouted/x": "docs/index.html",
		"GET /named/b": "301 /named/b/", "GET /named/b/": "b", "GET /named/c": "a/index.html",
	})
}

func TestNoSpellingReachesAFileThatItsPlainPathWouldNot(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "health", "api/x", "docs/a")
	gw := plain.start(t, dir.Routes(
		`path: /, files: "DIR"`,
		`path: /health, respond: {body: up}`,
		`path: /api/, upstream: origin`,
		`path: '~^/[^/]+/under/(.*)', files: "DIR", rewrite: "/{path.1}"`,
	))
	gw.WantAnswers(map[string]string{
		"GET /health": "up", "GET //health": "400", "GET /./health": "400", "GET /%2e/health": "400", "GET ///api//x?q": "400", "HEAD //api": "400",
		"GET /a/under/health": "health", "GET /./under/health": "400", "GET //docs//a": "docs/a",
	})
}

func TestATypeTableReplacesTheBuiltInOne(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "a.gpx", "a.kml", "a.css")
	dir.Write("nginx", "\ufeff# a; comment\r\ntypes {\r\n application/gpx+xml\r\n  x GPX;text/x-kml kml; }")
	dir.Write("apache", "application/gpx+xml\tx gpx # kml\ntext/unused\ntext/x-kml kml")
	gw := plain.start(t, dir.Routes(
		`path: /nginx/, strip_prefix: true, files: {root: "DIR", type_table: "DIR/nginx"}`,
		`path: /apache/, strip_prefix: true, files: {root: "DIR", type_table: "DIR/apache", types: {kml: text/own}}`,
		`path: /as/, files: {root: "DIR/a.css", type_by_path: true}`,
		`path: /none/, strip_prefix: true, files: {root: "DIR", type_table: none, default_type: text/any}`,
	))
	for path, wanted := range map[string]string{
		"/nginx/a.gpx": "application/gpx+xml", "/nginx/a.kml": "text/x-kml", "/nginx/a.css": "application/octet-stream",
		"/apache/a.gpx": "application/gpx+xml", "/apache/a.kml": "text/own", "/none/a.css": "text/any", "/as/b.json": "application/json",
	} {
		wantField(t, gw.Call("GET "+path).Header, "Content-Type", wanted)
	}
}

func TestAFolderHandsItsIndexToTheRouteOfThatPath(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "index.html", "admin/index.php", "docs/index.html", "staff/index.html", "bare/x")
	gw := plain.start(t, dir.Routes(
		`path: /, files: {root: "DIR", index: [index.php, index.html], reroute_index: true, try: ["{request.path}", "{request.path}/"]}, reroute: /front.php`,
		`path: '~\.php$', order: -1, respond: {body: "{request.method} {request.target}"}`,
		`path: /index.html, internal: true, files: "DIR", response_headers: {expires: now}`,
		`path: /staff/index.html, files: "DIR", exact: true, allow: 192.0.2.1`,
	))
	gw.WantAnswers(map[string]string{
		"GET /admin/?a=1": "GET /admin/index.php?a=1", "POST /admin/": "POST /admin/index.php", "GET /admin": "301 /admin/",
		"GET /": "index.html", "GET /docs/": "docs/index.html", "GET /staff/": "403", "GET /bare/": "GET /front.php", "POST /docs/": "POST /front.php",
	})
	wantField(t, gw.Call("GET /").Header, "Cache-Control", "no-cache")
}

func TestAFolderWithNoIndexCanBeForbidden(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "index.html", "bare/x.txt", "docs/index.html", ".git/config")
	gw := plain.start(t, dir.Routes(`path: /, files: {root: "DIR", missing_index: forbid}, upstream: origin`))
	gw.WantRefusal(gw.Call("GET /bare/"), 403, "no_index")
	gw.WantRefusal(gw.Call("GET /.git/"), 403, "no_index")
	gw.WantAnswers(map[string]string{
		"GET /bare?q": "301 /bare/?q", "GET /docs": "301 /docs/", "GET /docs/": "docs/index.html",
		"GET /none/": "origin", "GET /bare/x.txt/": "origin", "GET /.git": "301 /.git/", "GET /.none/": "origin",
	})
}

func TestTheFallbackIsForPagesOnly(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "index.html", "assets/a.js")
	gw := plain.start(t, dir.Routes(`path: /, files: {root: "DIR", fallback: /index.html}`))
	gw.WantAnswers(map[string]string{
		"GET /users/7": "index.html", "GET /users/jane.doe": "index.html", "GET /assets": "index.html", "GET /assets/a.js/x": "index.html",
		"GET /assets/a.js": "assets/a.js", "GET /assets/b.js": "404", "GET /favicon.ICO": "404",
		"GET /.env": "404", "GET /x.php": "404", "POST /users/7": "405",
	})
	navigation := gw.Call("GET /repo/main.js", "Accept: text/html,*/*;q=0.8")
	want(t, "a page named like a script", navigation.Text, "index.html")
	wantField(t, navigation.Header, "Vary", "Accept", "Accept-Encoding")
	wantField(t, navigation.Header, "Cache-Control", "no-cache")
	wantField(t, gw.Call("GET /").Header, "Cache-Control", "no-cache")
	wantField(t, gw.Call("GET /assets/a.js").Header, "Cache-Control")
}

func TestNoPageStandsInForADotfile(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "index.html", ".git/config")
	for _, keys := range []string{
		`fallback: /index.html`,
		`fallback: /index.html, try: ["{request.path}", "{request.path}.html"]`,
		`try: ["{request.path}", "{request.path}.html", "{request.path}/", /index.html]`,
	} {
		gw := plain.start(t, dir.Routes(`path: /, files: {root: "DIR", `+keys+`}`))
		answers := map[string]string{"GET /docs/": "index.html", "GET /repo/a%2Fb": "index.html", "GET /.well-known/a": "index.html"}
		for path := range strings.FieldsSeq(`/.git /.git/ /%2egit/ /.git/config /.git%2fconfig /.git/%00 /a%2F.env /a%5C.env /a/.missing/b`) {
			answers["GET "+path] = "404"
		}
		gw.WantAnswers(answers)
	}
}

func TestFilesHaveTypes(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "a.MJS", "a.wasm", "a.json", "a.odd", "v1.2/README")
	gw := plain.start(t, dir.Routes(`path: /, files: {root: "DIR", types: {.ODD: x/odd, json: x/json}, default_type: text/plain}`))
	for path, wanted := range map[string]string{
		"a.MJS": "text/javascript; charset=utf-8", "a.wasm": "application/wasm", "a.json": "x/json", "a.odd": "x/odd", "v1.2/README": "text/plain",
	} {
		wantField(t, gw.Call("GET /"+path).Header, "Content-Type", wanted)
	}
}

func TestFilesAnswerRangesAndPreconditions(t *testing.T) {
	t.Parallel()
	dir, contents := newFolder(t), map[string]string{"small": noise(20_000), "large": noise(2<<20 + 70_000)}
	for name, content := range contents {
		dir.Write(name, content)
	}
	dir.Write("empty", "")
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, dir.Routes(`path: /, files: "DIR"`))
		gw.WantOK(gw.Call("GET /empty"), "")
		for name, content := range contents {
			line, size := "GET /"+name, len(content)
			whole := gw.Call(line)
			want(t, "bytes logged", gw.WantOK(whole, content).BytesOut, int64(size))
			etag, date := whole.Header.Get("ETag"), whole.Header.Get("Last-Modified")
			ask := func(line string, status int, text string, fields ...string) reply {
				t.Helper()
				r := gw.Call(line, fields...)
				want(t, fmt.Sprint(line, fields), r.StatusCode, status)
				want(t, "body", r.Text, text)
				gw.WantCause("ok")
				return r
			}
			want(t, "length", ask("HEAD /"+name, 200, "", "Range: bytes=0-1").ContentLength, int64(size))
			wantField(t, ask(line, 304, "", "If-None-Match: "+etag, "Range: bytes=0-1").Header, "ETag", etag)
			ask(line, 304, "", "If-Modified-Since: "+date)
			ask(line, 412, "", `If-Match: "other"`)
			ask(line, 206, content[size-5:], "Range: bytes=-5", "If-Range: "+etag)
			ask(line, 200, content, "Range: bytes=-5", `If-Range: "other"`)
			wantField(t, ask(line, 206, content[3:19_000], "Range: bytes=3-18999").Header, "Content-Range", fmt.Sprint("bytes 3-18999/", size))
			wantField(t, ask(line, 416, "", fmt.Sprintf("Range: bytes=%d-", size)).Header, "Content-Range", fmt.Sprint("bytes */", size))

			several := gw.Call(line, "Range: bytes=9000-17999,5-6,-7000")
			gw.WantCause("ok")
			_, parameters, err := mime.ParseMediaType(several.Header.Get("Content-Type"))
			check(t, err)
			parts := multipart.NewReader(strings.NewReader(several.Text), parameters["boundary"])
			for _, bounds := range [][2]int{{9000, 17999}, {5, 6}, {size - 7000, size - 1}} {
				part, err := parts.NextPart()
				check(t, err)
				text, err := io.ReadAll(part)
				check(t, err)
				want(t, "part", string(text), content[bounds[0]:bounds[1]+1])
				want(t, "its range", part.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-%d/%d", bounds[0], bounds[1], size))
			}
			_, err = parts.NextPart()
			want(t, "after the last part", err, io.EOF)
		}
	})
}

func TestAnETagFollowsTheContent(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	gw := plain.start(t, dir.Routes(`path: /, files: "DIR"`))
	deploy := func(name, content string, at time.Time) http.Header {
		dir.Write(name, content)
		dir.SetTime(name, at)
		return gw.Call("HEAD /" + name).Header
	}
	fixed := time.Unix(1, 0)
	for _, size := range []int{10, 100_000, 9 << 20} {
		rest := strings.Repeat("x", size)
		first := deploy("a", rest+"1", fixed)
		wantField(t, first, "Last-Modified")
		if deploy("b", rest+"2", fixed).Get("ETag") == first.Get("ETag") {
			t.Errorf("two contents of %d bytes share an ETag", size)
		}
		wantField(t, deploy("c", rest+"1", fixed), "ETag", first.Get("ETag"))
		if size < 8<<20 {
			wantField(t, deploy("d", rest+"1", time.Now()), "ETag", first.Get("ETag"))
		}
	}
	future, err := http.ParseTime(deploy("e", "e", time.Now().Add(time.Hour)).Get("Last-Modified"))
	if err != nil || future.After(time.Now()) {
		t.Errorf("Last-Modified is %v: %v", future, err)
	}
}

func TestOtherPathsToAProtectedFileFindNothing(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "open.txt", "private/x.txt", "private/free/y.txt", "secret.html", "secret.html.gz", "staff/index.html",
		"blocked/x.txt", "vault/x.txt", "inner/x.txt", "a.key", "a.key.GZ")
	const closed = "allow: 192.0.2.1, "
	gw := plain.start(t, dir.Routes(
		`path: /, files: {root: "DIR", try: ["{request.path}", "{request.path}.html", "{request.path}/"]}`,
		`path: /mirror/, files: "DIR", strip_prefix: true`,
		`path: /get, files: {root: "DIR", try: "/{query.f}"}`,
		`path: /free/, files: "DIR/private/free", strip_prefix: true`,
		closed+`path: /private/, files: "DIR"`,
		closed+`path: /secret.html, files: "DIR", exact: true`,
		closed+`path: /staff/index.html, files: "DIR", exact: true`,
		closed+`path: /downloads/, files: "DIR/vault", strip_prefix: true`,
		closed+`path: '~\.key$', order: -1, files: "DIR"`,
		`path: /sent/, internal: true, files: "DIR/inner", strip_prefix: true`,
		`path: /blocked/, respond: {status: 403}`,
	))
	gw.WantAnswers(map[string]string{
		"GET /open.txt": "open.txt", "GET /mirror/open.txt": "open.txt", "GET /get?f=open.txt": "open.txt",
		"GET /free/y.txt": "private/free/y.txt", "GET /private/x.txt": "403",
	})
	for _, path := range []string{
		"//private/x.txt", "/private%2fx.txt", "/./private/x.txt", "/a/../private/x.txt", "/%70rivate/x.txt", "/PRIVATE/x.txt",
		"/mirror/private/x.txt", "/mirror//private/x.txt", "/get?f=private/x.txt", "/secret", "/secret.html.gz", "/staff/",
		"/mirror/blocked/x.txt", "/vault/x.txt", "/inner/x.txt", "/a.key.GZ",
	} {
		if r := gw.Call("GET " + path); r.StatusCode < 400 {
			t.Errorf("%s got %d and %q", path, r.StatusCode, r.Text)
		}
	}
}

func TestAClientThatStopsReadingAFileIsTimedOut(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "huge")
	check(t, os.Truncate(dir.At("huge"), 256<<20))
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, dir.Routes(`path: /, files: "DIR", timeouts: {idle: 200ms}`))
		gw.Start(gw.Request("GET /huge", nil))
		gw.WantCause("client_timeout")
	})
}

// It measures the whole process, so it is not parallel.
func TestServingAFileAllocatesNothing(t *testing.T) {
	if !socket.SendsFiles {
		t.Skip("package os allocates")
	}
	dir := newFolder(t)
	dir.Write("small.js", "the end")
	dir.Write("large.js", strings.Repeat("x", 40_000)+"the end")
	gw := startBare(t, "http://127.0.0.1:1")
	check(t, gw.Reload(parseConfig(t, fmt.Sprintf(`{listeners: {name: main, address: "127.0.0.1:0"}, routes: {path: /, files: %q}}`, dir.path))))
	conn, buffer, end := gw.Dial().Conn, make([]byte, 64<<10), []byte("the end")
	delay.Outlast(30 * time.Millisecond) // a file this new is not yet kept
	for _, path := range []string{"/small.js", "/large.js"} {
		request := []byte(get(path, "Accept-Encoding: gzip, br"))
		wantNoAllocations(t, func() {
			_, err := conn.Write(request)
			check(t, err)
			check(t, readThrough(conn, buffer, end))
		})
	}
}
