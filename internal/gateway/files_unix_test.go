//go:build unix

package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/plateau/internal/testkit/delay"
)

// Link makes or replaces a link in one step, as a deploy does.
func (f folder) Link(name, target string) {
	check(f.t, os.Symlink(target, f.At(name+".new")))
	check(f.t, os.Rename(f.At(name+".new"), f.At(name)))
}

func TestOnlyPlainFilesInsideTheRootAreServed(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "outside.txt", "www-old/x.txt", "shared/x.txt", "shared/.env", "shared/staff/x.txt", "volume/a.txt",
		"www/a.txt", "www/.env", "www/.git/config",
		"www/.well-known/a", "www/.well-known/.b", "www/x.php", "www/Y.PHP", "www/x.php.bak", "www/x.php5", "www/x.phtml", "www/x.php.gz",
		"www/x.photo", "www/private/x.txt", "www/..2027_01_01/mounted.txt")
	for name, target := range map[string]string{
		"relative": "a.txt", "absolute": dir.At("www/a.txt"), "roundabout": "../www/a.txt", "shared": "../shared",
		"out": "../outside.txt", "up": "..", "sibling": dir.At("www-old/x.txt"), "env": ".env", "git": ".git", "source.txt": "x.php",
		"loop": "loop", "dangling": "nowhere", "a.txt.gz": "../outside.txt", "self": ".",
		"..data": "..2027_01_01", "mounted.txt": "..data/mounted.txt",
	} {
		dir.Link("www/"+name, target)
	}
	dir.Link("volume/..data", "../shared")
	dir.Link("volume/x.txt", "..data/x.txt")
	dir.Link("www/device", os.DevNull)
	check(t, unix.Mkfifo(dir.At("www/fifo"), 0o644))
	gw := plain.start(t, dir.Routes(
		`path: /, files: "DIR/www"`,
		`path: /linked/, files: {root: "DIR/www", links: "DIR/shared"}, strip_prefix: true`,
		`path: /private/, files: "DIR/www", allow: 192.0.2.1`,
		`path: /staff/, files: "DIR/shared", allow: 192.0.2.1`,
		`path: /mounted/, files: "DIR/volume", strip_prefix: true`,
		`path: /folders/, files: {root: "DIR/www", missing_index: forbid}, strip_prefix: true`,
		`path: /null, files: /dev/null`,
		`path: /alias, files: "DIR/www/x.php"`,
	))
	gw.WantAnswers(map[string]string{
		"GET /relative": "www/a.txt", "GET /absolute": "www/a.txt", "GET /roundabout": "www/a.txt", "GET /self/a.txt": "www/a.txt",
		"GET /.well-known/a": "www/.well-known/a", "GET /linked/shared/x.txt": "shared/x.txt", "GET /x.photo": "www/x.photo",
		"GET /mounted.txt": "www/..2027_01_01/mounted.txt",
	})
	want(t, "a copy that links out", gw.Call("GET /a.txt", "Accept-Encoding: gzip").Text, "www/a.txt")
	for path := range strings.FieldsSeq(`/../outside.txt /%2e%2e/outside.txt /..%2foutside.txt /..%5coutside.txt /%252e%252e/outside.txt
		/.well-known/../../outside.txt /a.txt%00 /a.txt%2 /out /up/outside.txt /sibling /shared/x.txt /linked/shared/.env /linked/out
		/.env /%2eenv /.git/config /.well-known/.b /env /git/config /..data/mounted.txt /loop /dangling /fifo /self/private/x.txt
		/x.php /x.%70hp /Y.PHP /x.php/ /x.php. /x.php%20 /x.php.bak /x.php5 /x.phtml /x.php.gz /source.txt /alias
		/device /null /mounted/x.txt /linked/shared/staff/x.txt /folders/up/ /folders/git/ /folders/private/`) {
		w := gw.Dial()
		w.Send(get(path))
		if r := w.Reply(); r.StatusCode != http.StatusNotFound && r.StatusCode != http.StatusBadRequest {
			t.Errorf("%s got %d and %q", path, r.StatusCode, r.Text)
		}
	}
}

func TestAFolderIsProtectedUnderEitherOfItsPaths(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "v1/open.txt", "v1/private/x.txt")
	dir.Write("v1/users", "ada:{PLAIN}lovelace")
	dir.Link("current", "v1")
	for open, closed := range map[string]string{"current": "v1", "v1": "current"} {
		s := dir.Routes(
			`path: /, files: "DIR/`+open+`"`,
			`path: /mirror/, files: "DIR/`+open+`", strip_prefix: true`,
			`path: /private/, files: "DIR/`+closed+`", auth: staff`,
		)
		s.Top = fmt.Sprintf("auth: {staff: {basic: {file: %q}}}", dir.At(closed+"/users"))
		plain.start(t, s).WantAnswers(map[string]string{
			"GET /mirror/open.txt": "v1/open.txt", "GET /mirror/private/x.txt": "404", "GET /users": "404",
		})
	}
}

// It is not parallel, since it may change the user of the process.
func TestAnUnreadableFileIsForbidden(t *testing.T) {
	if os.Geteuid() == 0 { // root may read anything
		const nobody = 65534
		if err := syscall.Seteuid(nobody); err != nil {
			t.Skipf("cannot give up root: %v", err)
		}
		t.Cleanup(func() { check(t, syscall.Seteuid(0)) })
		t.Setenv("TMPDIR", "/tmp")
		t.Setenv("GOTMPDIR", "/tmp")
	}
	dir := newFolder(t, "index.html", "locked.txt", "closed/a.txt", "staff/locked.txt")
	for _, name := range []string{"locked.txt", "closed", "staff/locked.txt"} {
		check(t, os.Chmod(dir.At(name), 0))
		t.Cleanup(func() { check(t, os.Chmod(dir.At(name), 0o700)) })
	}
	gw := plain.start(t, dir.Routes(
		`path: /, files: {root: "DIR", fallback: /index.html}`,
		`path: /staff/, files: "DIR", allow: 192.0.2.1`,
		`path: /public/, files: "DIR", strip_prefix: true`,
		`path: /app/, files: "DIR", strip_prefix: true, upstream: origin`,
	))
	gw.WantRefusal(gw.Call("GET /locked.txt"), 403, "unreadable_file")
	gw.WantAnswers(map[string]string{"GET /closed/a.txt": "403", "GET /public/staff/locked.txt": "404", "GET /app/locked.txt": "origin"})
}

func TestTheNextRequestSeesAChange(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "v1/a", "v2/a")
	gw := plain.start(t, dir.Routes(`path: /, files: "DIR/current"`))
	wantNow := func(answer string) {
		t.Helper()
		gw.WantAnswers(map[string]string{"GET /a": answer})
		delay.Outlast(30 * time.Millisecond) // a file this new is not yet kept
		gw.WantAnswers(map[string]string{"GET /a": answer})
	}
	wantNow("404")
	dir.Link("current", "v1")
	wantNow("v1/a")
	dir.Link("current", "v2")
	wantNow("v2/a")
	before, err := os.Stat(dir.At("v2/a"))
	check(t, err)
	dir.Write("v2/a", "same")
	dir.SetTime("v2/a", before.ModTime())
	wantNow("same")
	dir.Link("v2/a", "../v1/a")
	wantNow("404")
}

// Requests that are read together share one look at the file.
func TestACrowdSeesAChangeAtOnce(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "v0/a", "v1/a")
	delay.Outlast(30 * time.Millisecond) // a file this new is not yet kept
	gw := plain.start(t, dir.Routes(`path: /, files: "DIR/current"`))
	var crowd [16]*wire
	for i := range crowd {
		crowd[i] = gw.Dial()
	}
	for round := range 50 {
		version := fmt.Sprint("v", round%2)
		dir.Link("current", version)
		for _, w := range crowd {
			w.Send(get("/a"))
		}
		for _, w := range crowd {
			want(t, "the file", w.Reply().Text, version+"/a")
		}
	}
}

func TestALinkThatKeepsChangingNeverLeadsOut(t *testing.T) {
	t.Parallel()
	dir := newFolder(t, "www/in/a", "www/.hidden/a", "out/a")
	gw := plain.start(t, dir.Routes(`path: /, files: "DIR/www"`))
	var swapping sync.WaitGroup
	swapping.Go(func() {
		for range 150 {
			for _, target := range []string{"../out", "in", ".hidden", dir.At("www/in")} {
				dir.Link("www/x", target)
			}
		}
	})
	for range 300 {
		if r := gw.Call("GET /x/a"); r.StatusCode != http.StatusNotFound && r.Text != "www/in/a" {
			t.Errorf("got %d and %q", r.StatusCode, r.Text)
		}
	}
	swapping.Wait()
	gw.WantAnswers(map[string]string{"GET /x/a": "www/in/a"})
}

func TestAFileThatChangesUnderAResponseIsWholeOrCut(t *testing.T) {
	t.Parallel()
	// Each is more than the sockets or the stream's window hold. The smallest is hashed whole.
	sizes := map[protocol]int64{h1: beyondSockets, h2c: 9 << 20, h3: 1 << 20}
	eachOf(t, []protocol{h1, h2c, h3}, onlyPlain, func(t *testing.T, p pairing) {
		dir, size := newFolder(t), sizes[p.front]
		gw := p.start(t, dir.Routes(`path: /, files: "DIR"`))
		edit := func(offset int64) {
			file, err := os.OpenFile(dir.At("f"), os.O_WRONLY, 0)
			check(t, err)
			_, err = file.WriteAt([]byte("new"), offset)
			check(t, err)
			check(t, file.Close())
		}
		for _, c := range []struct {
			name, cause string
			change      func()
		}{
			{"shrunk", "file_error", func() { check(t, os.Truncate(dir.At("f"), size-1)) }},
			{"emptied", "file_error", func() { check(t, os.Truncate(dir.At("f"), 0)) }},
			{"edited", "file_error", func() { edit(size - 100_000) }},
			{"appended to", "ok", func() { edit(size) }},
			{"replaced", "ok", func() { dir.Write("g", "new"); check(t, os.Rename(dir.At("g"), dir.At("f"))) }},
		} {
			dir.Write("f", "")
			check(t, os.Truncate(dir.At("f"), size))
			dir.SetTime("f", time.Now().Add(-time.Hour))
			response := gw.Start(gw.Request("GET /f", nil)).Head()
			c.change()
			n, err := io.Copy(io.Discard, response.Body)
			want(t, c.name+": whole", err == nil && n == size, c.cause == "ok")
			gw.WantCause(c.cause)
		}
	})
}
