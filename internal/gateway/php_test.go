package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/apptest"
	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/kubetest"
	"example.com/plateau/internal/testkit/porttest"
)

const (
	phpParams = `<?php echo json_encode($_SERVER + ["BODY" => hash("sha256", file_get_contents("php://input"))]);`
	// phpAwait waits until the test creates a file.
	phpAwait = `for ($i = 0; $i < 3000 && !file_exists(__DIR__ . "/../" . $_GET["until"]); $i++) usleep(5000);`
)

var phpSite = map[string]string{
	"index.php":        phpParams,
	"login.php":        phpParams,
	"admin/index.php":  phpParams,
	"t/tool.cgi":       phpParams,
	"style.css":        "body {}",
	"uploads/a.jpg":    `<?php echo "up" . "load ran";`,
	"uploads/evil.php": `<?php echo "up" . "load ran";`,
	"t/head.php":       `<?php setcookie("a", "1"); setcookie("b", "2"); header("Location: /next"); error_log("a notice"); echo "moved";`,
	"t/length.php":     `<?php header("Content-Length: " . $_GET["n"]); echo "12345";`,
	"t/bytes.php":      `<?php echo str_repeat("x", (int) $_GET["n"]);`,
	"t/early.php":      `<?php http_response_code(403); echo "no";`,
	"t/flush.php":      `<?php echo "first"; flush(); ` + phpAwait + ` if (isset($_GET["die"])) exec("kill -9 " . getmypid()); echo "last";`,
	"t/finish.php":     `<?php echo "done"; fastcgi_finish_request(); ` + phpAwait,
	"t/health.php":     `<?php http_response_code(file_exists(__DIR__ . "/../sick") ? 500 : 200);`,
}

func phpSetup(php *apptest.Server, settings string) setup {
	return setup{Servers: []string{php.URL}, Upstream: "fastcgi: " + mapping(fmt.Sprintf("root: %q", php.Dir), settings)}
}

const listedScripts = `scripts: [login.php, "/admin/*.php", "/t/*.php"]`

// WantParams checks what the script phpParams saw. An empty value stands for none.
func (gw *rig) WantParams(r reply, params ...string) {
	gw.t.Helper()
	var got map[string]any
	if err := json.Unmarshal([]byte(r.Text), &got); err != nil {
		gw.t.Fatalf("%s: %.200q", r.Status, r.Text)
	}
	for _, param := range params {
		name, value, _ := strings.Cut(param, "=")
		text, _ := got[name].(string)
		want(gw.t, name, text, value)
	}
	gw.WantCause("ok")
}

func touchIn(t *testing.T, php *apptest.Server, name string) {
	check(t, os.WriteFile(filepath.Join(php.Dir, name), nil, 0o600))
}

func TestPHPSeesTheRequest(t *testing.T) {
	t.Parallel()
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 2, Address: porttest.Reserve(t)})
	eachFront(t, func(t *testing.T, p pairing) {
		s := phpSetup(php, listedScripts+`, params: {APP: shop, WHO: "{header.X-Foo}"}`)
		s.Routes = []string{
			"{path: /, upstream: origin}",
			"{path: /v1/, upstream: origin, replace_prefix: /login.php/, buffer: false, fastcgi: {params: {APP: old}}}",
		}
		gw := p.start(t, s)
		gw.WantParams(gw.Call("GET /a%20b?c=d", "Host: shop.test:81", "X-Foo: 1", "X_Foo: posing", "X-Foo: 2", "Cookie: a=1", "Cookie: b=2", "Proxy: posing"),
			"SCRIPT_FILENAME="+php.Dir+"/index.php", "SCRIPT_NAME=/index.php", "PATH_INFO=", "REQUEST_URI=/a%20b?c=d", "QUERY_STRING=c=d",
			"REQUEST_METHOD=GET", "SERVER_NAME=shop.test", "SERVER_PORT=81", "HTTP_HOST=shop.test:81", "REMOTE_ADDR=127.0.0.1",
			"SERVER_ADDR="+map[bool]string{true: "127.0.0.1"}[p.front != h3],
			"REQUEST_SCHEME="+gw.scheme(), "HTTPS="+map[bool]string{true: "on"}[p.front.isTLS()],
			"HTTP_X_FOO=1, 2", "HTTP_COOKIE=a=1; b=2", "HTTP_PROXY=", "APP=shop", "WHO=1")
		gw.WantParams(gw.Call("GET /v1/x%20y?z"),
			"SCRIPT_NAME=/login.php", "PATH_INFO=/x y", "DOCUMENT_URI=/login.php/x y", "REQUEST_URI=/v1/x%20y?z", "APP=old")
		gw.WantParams(gw.Call("GET /admin/"), "SCRIPT_NAME=/admin/index.php")

		long := strings.Repeat("q", 40_000) // twice, in REQUEST_URI and QUERY_STRING
		gw.WantParams(gw.Call("GET /?"+long), "QUERY_STRING="+long)

		for _, text := range []string{"short", randomText(400_000)} {
			seen := []string{"BODY=" + sha256Hex(text), fmt.Sprint("CONTENT_LENGTH=", len(text))}
			for _, line := range []string{"POST /", "POST /v1/"} {
				gw.WantParams(gw.Do(gw.Request(line, unsized(text), "Content-Type: application/grpc-web")), seen...)
				gw.WantParams(gw.Do(gw.Request(line, strings.NewReader(text), "Expect: 100-continue")), seen...)
			}
		}
	})
}

func TestPHPGetsALengthOnlyIfThereIsABody(t *testing.T) {
	t.Parallel()
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1})
	gw := plain.start(t, phpSetup(php, listedScripts))
	for request, length := range map[string]string{
		post("/"):                      "",
		post("/", "Content-Length: 0"): "0",
		post("/", "Transfer-Encoding: chunked") + "0\r\n\r\n": "0",
	} {
		w := gw.Dial()
		w.Send(request)
		gw.WantParams(w.Reply(), "CONTENT_LENGTH="+length)
	}
}

func TestPHPRunsNoUpload(t *testing.T) {
	t.Parallel()
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1})
	gw := plain.start(t, phpSetup(php, listedScripts))
	for _, path := range []string{"/uploads/evil.php", "/uploads/a.jpg/x.php", "/admin/..%5cuploads%5cevil.php"} {
		gw.WantParams(gw.Call("GET "+path), "SCRIPT_NAME=/index.php")
	}
	for _, path := range []string{"/admin/../uploads/evil.php", "/admin/..%2fuploads%2fevil.php", "/admin/a%00.php"} {
		gw.WantRefusal(gw.Call("GET "+path), 400, "bad_request")
	}

	check(t, gw.Reload(gw.Config(phpSetup(php, fmt.Sprintf(`script: none, scripts: "/**/*.php", local_root: %q`, php.Dir)))))
	gw.WantParams(gw.Call("GET /admin/index.php/x"), "SCRIPT_NAME=/admin/index.php", "PATH_INFO=/x")
	for _, path := range []string{"/uploads/a.jpg/x.php", "/uploads/a.jpg/", "/uploads/a.jpg"} {
		want(t, path, gw.Call("GET "+path).StatusCode, 404)
	}
}

func TestAScriptIsNoWayAroundAProtectedRoute(t *testing.T) {
	t.Parallel()
	s := phpSetup(apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1}), listedScripts)
	s.Routes = []string{
		"{path: /, upstream: origin}",
		"{path: /staff/, upstream: origin, allow: 192.0.2.1}",
		"{path: /login.php, exact: true, upstream: origin, allow: 192.0.2.1}",
		"{path: /admin/index.php, exact: true, respond: {status: 403}}",
		"{path: /posts/, when: {query.action: delete}, upstream: origin, allow: 192.0.2.1}",
		"{path: /inside/, internal: true, upstream: origin}",
	}
	gw := plain.start(t, s)
	for _, path := range []string{
		"/index.php/staff/", "/%69ndex.php/st%61ff/x", "/index.php//staff/", "/index.phpstaff/", "/login.php/x", "/admin/",
		"/index.php/posts/7?action=delete", "/index.php/inside/",
	} {
		gw.WantRefusal(gw.Call("GET "+path), 400, "ambiguous_path")
	}
	gw.WantParams(gw.Call("GET /index.php/posts/7?action=view"), "PATH_INFO=/posts/7")

	s.Routes = []string{"{path: /, respond: {status: 404}}", "{path: /index.php/, upstream: origin}", "{path: /staff/, respond: {status: 403}}"}
	check(t, gw.Reload(gw.Config(s)))
	gw.WantParams(gw.Call("GET /index.php/shop/"), "PATH_INFO=/shop/")
	gw.WantRefusal(gw.Call("GET /index.php/staff/"), 400, "ambiguous_path")
}

func TestAScriptsSourceIsNeverServed(t *testing.T) {
	t.Parallel()
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1})
	check(t, os.Symlink("t/tool.cgi", filepath.Join(php.Dir, "link.txt")))
	s := phpSetup(php, `scripts: [login.php, "/admin/*.php", "/t/*.cgi"]`)
	s.Routes = []string{
		fmt.Sprintf("{path: /, files: {root: %q, index: index.php}, upstream: origin}", php.Dir),
		fmt.Sprintf("{path: /raw/, strip_prefix: true, files: {root: %q, scripts: none}}", filepath.Dir(php.Dir)),
	}
	gw := plain.start(t, s)
	gw.WantOK(gw.Call("GET /style.css"), "body {}")
	for path, script := range map[string]string{
		"/login.php": "/login.php", "/admin/": "/admin/index.php", "/t/tool.cgi": "/t/tool.cgi",
		"/uploads/evil.php": "/index.php", "/link.txt": "/index.php",
	} {
		gw.WantParams(gw.Call("GET "+path), "SCRIPT_NAME="+script)
	}
	raw := "GET /raw/" + filepath.Base(php.Dir)
	gw.WantOK(gw.Call(raw+"/style.css"), "body {}")
	for _, path := range []string{"/index.php", "/admin/index.php", "/t/tool.cgi"} {
		gw.WantRefusal(gw.Call(raw+path), 404, "no_file")
	}
}

func TestPHPResponses(t *testing.T) {
	t.Parallel()
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1})
	gw := plain.start(t, phpSetup(php, listedScripts))

	r := gw.Call("GET /t/head.php")
	want(t, "reply", fmt.Sprint(r.StatusCode, r.Header.Get("Location"), r.Text), "302/nextmoved")
	wantField(t, r.Header, "Set-Cookie", "a=1", "b=2")
	wantField(t, r.Header, "Status")
	want(t, "Date lines", len(r.Header["Date"]), 1)
	gw.WantCause("ok")
	gw.WantLog("a notice")

	gw.WantOK(gw.Call("HEAD /t/length.php?n=5"), "")
	gw.WantOK(gw.Call("GET /t/length.php?n=3"), "123")
	if r, err := readReply(gw.Client.Do(gw.Request("GET /t/length.php?n=9", nil))); err == nil && r.StatusCode != http.StatusBadGateway {
		t.Errorf("a short body passed: %s %q", r.Status, r.Text)
	}
	gw.WantCause("upstream_broken")

	want(t, "early answer", gw.Do(gw.Request("PUT /t/early.php", strings.NewReader(randomText(2<<20)))).Text, "no")
	gw.WantCause("ok")

	c := gw.Start(gw.Request("GET /t/flush.php?until=1", nil))
	wantNext(t, c.Head().Body, "first")
	touchIn(t, php, "1")
	gw.WantOK(c.Reply(), "last")

	gw.WantOK(gw.Call("GET /t/finish.php?until=2"), "done")
	touchIn(t, php, "2")

	c = gw.Start(gw.Request("GET /t/flush.php?until=3&die", nil))
	wantNext(t, c.Head().Body, "first")
	touchIn(t, php, "3")
	c.WantBroken()
	gw.WantCause("upstream_broken")

	// The only worker is free for another gateway, although a client reads nothing.
	slow := gw.Start(gw.Request(fmt.Sprint("GET /t/bytes.php?n=", beyondSockets), nil))
	slow.Head()
	other := plain.start(t, phpSetup(php, listedScripts))
	other.WantOK(other.Call("GET /t/bytes.php?n=2"), "xx")
	gw.WantOK(slow.Reply(), strings.Repeat("x", beyondSockets))
}

func TestPHPServersAreCheckedRetriedAndTimed(t *testing.T) {
	t.Parallel()
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 2})
	s := phpSetup(php, listedScripts)
	s.Servers = append(s.Servers, "fastcgi+unix:"+socketPath(t))
	s.Routes = []string{"{path: /, upstream: origin}", "{path: /t/, upstream: origin, timeouts: {idle: 50ms}}"}
	gw := plain.start(t, s)
	for range 6 {
		gw.WantParams(gw.Do(gw.Request("POST /", unsized("body"))), "BODY="+sha256Hex("body"))
	}
	gw.Start(gw.Request("GET /t/flush.php?until=sick", nil)).WantBroken()
	gw.WantCause("upstream_timeout")

	s = phpSetup(php, listedScripts)
	s.Upstream += ", health_check: {path: /t/health.php, interval: 100ms, timeout: 10s, fall: 1, rise: 1}"
	gw = plain.start(t, s)
	touchIn(t, php, "sick")
	want(t, "the check ran the script", strings.Contains(gw.WantLog("server is unhealthy"), "status 500"), true)
	check(t, os.Remove(filepath.Join(php.Dir, "sick")))
	gw.WantLog("server is healthy again")
}

func TestPHPPodsAreFoundAndChecked(t *testing.T) {
	t.Parallel()
	address, api := porttest.Reserve(t), kubetest.Start(t)
	php := apptest.PHP(t, apptest.Pool{Files: phpSite, Workers: 1, Address: address})
	putPod(api, "a", &origin{Addr: address}, "")
	s := inCluster(api, "fastcgi+kubernetes://orders.shop:http")
	s.Upstream = phpSetup(php, listedScripts).Upstream + ", health_check: {path: /t/health.php, interval: 100ms, timeout: 10s, fall: 1}"
	gw := plain.start(t, s)
	gw.WantMetric(1, "plateau_upstream_servers")
	gw.WantParams(gw.Do(gw.Request("POST /login.php/x", unsized("body"))), "SCRIPT_NAME=/login.php", "PATH_INFO=/x", "BODY="+sha256Hex("body"))
	touchIn(t, php, "sick")
	want(t, "the check ran the script", strings.Contains(gw.WantLog("server is unhealthy"), "status 500"), true)
}

// Unprotected, php-fpm would queue all of these requests, and run each after its caller had left.
func TestPHPAtThreeTimesItsCapacity(t *testing.T) {
	const (
		workers, work = 4, 40 * time.Millisecond
		callerWaits   = 500 * time.Millisecond
		gap           = work / workers / 3
		perRound      = int64(1500 * time.Millisecond / gap)
	)
	php := apptest.PHP(t, apptest.Pool{Workers: workers, Files: map[string]string{"index.php": fmt.Sprintf("<?php usleep(%d);", work.Microseconds())}})
	gw := plain.start(t, unlogged(phpSetup(php, "")))
	type round struct{ served, refused, timedOut atomic.Int64 }
	var calls sync.WaitGroup
	defer calls.Wait()
	call := func(in *round) {
		ctx, cancel := context.WithTimeout(t.Context(), callerWaits)
		defer cancel()
		switch r, err := readReply(gw.Client.Do(gw.Request("GET /", nil).WithContext(ctx))); {
		case err != nil:
			in.timedOut.Add(1)
		case r.StatusCode == http.StatusOK:
			in.served.Add(1)
		case r.StatusCode == http.StatusServiceUnavailable:
			in.refused.Add(1)
		}
	}
	for range delay.Repeat(25, 6*gap) {
		calls.Go(func() { call(new(round)) })
	}

	// The load never pauses, so once the pool's queue is longer than callers wait, only protection ends that.
	// A crowded machine may take several rounds to show the gate that the pool is full.
	var rounds [20]round
	began, sent := time.Now(), int64(0)
	for i := range rounds {
		// By the clock, so that a starved machine offers no less.
		for end := int64(i+1) * perRound; sent < end; delay.By(gap) {
			for ; sent < min(int64(time.Since(began)/gap), end); sent++ {
				calls.Go(func() { call(&rounds[i]) })
			}
		}
		if i < 2 {
			continue // the first round finds the queue empty, and the latest has calls under way
		}
		r := &rounds[i-1]
		t.Logf("of %d requests, %d were served, %d refused and %d timed out", perRound, r.served.Load(), r.refused.Load(), r.timedOut.Load())
		if r.served.Load() >= perRound/3/2 && r.refused.Load() > r.timedOut.Load() {
			return
		}
	}
	t.Error("the pool never delivered half of its capacity")
}
