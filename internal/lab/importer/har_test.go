package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func entry(second float64, method, url string, status int, mime, inRequest, inEntry string) string {
	return fmt.Sprintf(`{"startedDateTime": "2026-01-02T03:04:%06.3f+01:00", "time": 100, %s
		"request": {%s "method": %q, "url": %q}, "response": {"status": %d, "content": {"mimeType": %q}}}`,
		second, inEntry, inRequest, method, url, status, mime)
}

func har(entries ...string) string {
	return "\ufeff" + `{"log": {"entries": [` + strings.Join(entries, ",") + `]}}`
}

var visit = har(
	entry(0, "GET", "https://www.shop.test/", 200, "text/html", `"headers": [{"name": ":path", "value": "/"},
		{"name": "cookie", "value": "a=hunter2"}, {"name": "accept-encoding", "value": "br"}, {"name": "If-None-Match", "value": "x"}],`, ""),
	entry(0.1, "GET", "https://ads.test/1", 200, "", "", ""),
	entry(0.1, "GET", "https://ads.test/2", 200, "", "", ""),
	entry(0.1, "GET", "https://api.shop.test/me", 200, "", "", ""),
	entry(0.1, "GET", "https://www.shop.test/a.css", 200, "text/css", "", `"_fromCache": "disk",`),
	entry(0.1, "GET", "https://www.shop.test/b.css", 200, "text/css", "", `"_fetchType": "Memory Cache",`),
	entry(0.1, "GET", "data:image/png;base64,AA", 200, "", "", ""),
	entry(0.1, "GET", "wss://www.shop.test/live", 101, "", "", ""),
	entry(0.1, "GET", "https://www.shop.test/favicon.ico", 404, "", "", ""),
	entry(4, "GET", "https://www.shop.test/items/17?q={{x}}", 304, "", `"headers": [{"name": "Cookie", "value": "a=hunter3"}],`, ""),
	entry(2.1, "POST", "https://www.shop.test/login", 302, "", `"postData": {"mimeType": "application/x-www-form-urlencoded",
		"params": [{"name": "user", "value": "a%40b"}, {"name": "password", "value": "hunter2"}]},`, ""),
)

func TestHARKeepsTheSafeRequestsOfOneHost(t *testing.T) {
	im := mustImport(t, HAR, visit, Options{})
	_, text := newLoader(t).load(t, im)
	if diff := cmp.Diff(`# Set LOAD_COOKIE to the whole Cookie header.
headers:
  Cookie: '{{env.LOAD_COOKIE}}'
flows:
- steps:
  - name: GET /
    get: /
    think: 3.9s
  - name: GET /items/{id}
    get: /items/17?q={{!x}}
`, text); diff != "" {
		t.Error(diff)
	}
	wantAll(t, im.Base+strings.Join(im.LeftOut(), "\n"), "https://www.shop.test3 for other hosts", "(ads.test, api.shop.test)", "2 from", "(POST /login)")
}

func TestHARKeepsMoreWhenAsked(t *testing.T) {
	program, text := newLoader(t).load(t, mustImport(t, HAR, visit, Options{AllMethods: true, Hosts: []string{"www.shop.test", "API.shop.test"}}))
	wantAll(t, text, "get: https://api.shop.test/me\n    think: 1.9s", "302", "think: 1.8s")
	wantAll(t, sent(program, 0)[2], "POST /login"+asForm+"password=LOAD_PASSWORD&user=a%40b")
}

func TestBrokenHARsAreExplained(t *testing.T) {
	for input, want := range map[string]string{
		visit[:400]: "cut short", "[]": "not a HAR", "{}": "not a HAR", har(): "no requests", har("\n" + `{"time": "soon"}`): "line 2: log.entries",
	} {
		if _, err := HAR(strings.NewReader(input), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHARKeepsTheSiteThatWasVisited(t *testing.T) {
	for _, visit := range [][]string{
		{"shop.test/ 302 text/html", "login.example/ 200 text/html", "shop.test/ 200 text/html"},
		{"short.example/ 301 text/html", "shop.test/ 200 text/html", "shop.test:443/a 200 text/plain"},
		{"tags.example/ 200 text/javascript", "shop.test/a 200 application/json", "shop.test/b 200 application/json"},
	} {
		var entries []string
		for _, entry := range visit {
			f := strings.Fields(entry)
			entries = append(entries, `{"request": {"method": "GET", "url": "https://`+f[0]+`"}, "response": {"status": `+f[1]+`, "content": {"mimeType": "`+f[2]+`"}}}`)
		}
		im := mustImport(t, HAR, `{"log": {"entries": [`+strings.Join(entries, ",")+`]}}`, Options{})
		if im.Base != "https://shop.test" || im.Kept != 2 {
			t.Errorf("%q: kept %d for %s", visit, im.Kept, im.Base)
		}
	}
}
