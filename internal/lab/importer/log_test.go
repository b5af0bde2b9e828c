package importer

import (
	"compress/gzip"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func logLine(second int, request string, status int) string {
	at := time.Unix(1_800_000_000+int64(second), 0).Format("02/Jan/2006:15:04:05 -0700")
	return fmt.Sprintf(`::1 - ann [%s] "%s HTTP/1.1" %d 12 "-" "Mozilla/5.0 {}"`+"\n", at, request, status)
}

func TestLogGivesItsMixAndRate(t *testing.T) {
	log := strings.Repeat(logLine(0, "GET /items/7", 200), 59) + logLine(1, "GET /items/8", 304) +
		strings.Repeat(logLine(61, "GET /search?q=red+shoe&key=hunter2", 200)+logLine(119, `GET /search?q=\x22&key=hunter3`, 302), 15) +
		logLine(5, "GET /.env", 404) + logLine(5, "POST /orders", 201) + "\n" + strings.Repeat("x", 2*maxLineSize) + "\n" + logLine(5, "GET /", 200)[:40]
	var zipped strings.Builder
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, log)
	w.Close()

	im := mustImport(t, AccessLog, zipped.String(), Options{})
	if want := (Traffic{2 * time.Minute, 0.75, 1, 59}); *im.Traffic != want || im.Read != 94 || im.Kept != 90 {
		t.Errorf("kept %d of %d at %v", im.Kept, im.Read, im.Traffic)
	}
	program, text := newLoader(t).load(t, im)
	wantAll(t, text, "weight: 60", "get: /items/{{items_id}}", "weight: 30", "get: /search?q={{search_q}}&key={{env.LOAD_KEY}}", "red shoe", `'"'`, "3xx")
	wantAll(t, strings.Join(im.LeftOut(), "\n"), "(line 94, line 95)", "(status 404)", "(POST)")
	if len(program.Flows) != 2 || strings.Contains(text, "hunter") {
		t.Error(text)
	}
	if _, err := AccessLog(strings.NewReader(zipped.String()[:zipped.Len()/2]), Options{}); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("half a file gave %v", err)
	}
}

func TestSessionInAPathMakesNoEndpoint(t *testing.T) {
	log := logLine(0, "GET /items/7;jsessionid=hunter2", 200) + logLine(0, "GET /items/8;jsessionid=hunter3", 200) +
		logLine(0, "GET /cart;jsessionid=hunter2", 200)
	_, text := newLoader(t).load(t, mustImport(t, AccessLog, log, Options{}))
	wantAll(t, text, "name: GET /cart\n", "name: GET /items/{id}\n", "get: /items/{{items_id}};jsessionid={{env.LOAD_JSESSIONID}}")
}

func TestIDsOfAnyFormAreKnownByTheirNumber(t *testing.T) {
	var log strings.Builder
	for i := range 120 {
		for _, path := range []string{
			fmt.Sprintf("/sku/AB%dC", i), fmt.Sprintf("/mail/%c@a.test", 'a'+i%6), fmt.Sprintf("/users/%c%c/repos", 'a'+i/26, 'a'+i%26),
			"/users/myself/repos", "/sku/new", fmt.Sprintf("/api/v%d", 1+i%6/5), "/store/" + []string{"s3", "disk"}[i%2],
		} {
			log.WriteString(logLine(0, "GET "+path, 200))
		}
	}
	program, text := newLoader(t).load(t, mustImport(t, AccessLog, log.String(), Options{}))
	var names []string
	for _, e := range program.Endpoints {
		names = append(names, strings.TrimPrefix(e.Name, "GET "))
	}
	slices.Sort(names)
	if got := strings.Join(names, " "); got != "/api/v1 /api/v2 /mail/{id} /sku/new /sku/{id} /store/disk /store/s3 /users/myself/repos /users/{id}/repos" {
		t.Error(got)
	}
	wantAll(t, text, "AB7C", "f@a.test", "get: /users/{{users_repos_id}}/repos")
}

func TestLogOfSeveralHosts(t *testing.T) {
	const line = `gateway-1 | {"time":"2026-01-02T03:04:05.678Z","method":"GET","host":%q,"path":"/u/%d/orders/%[2]d","status":200}` + "\n"
	log := fmt.Sprintf(line, "a.test:8080", 1) + fmt.Sprintf(line, "A.test", 2) + fmt.Sprintf(line, "b.test", 3)
	_, text := newLoader(t).load(t, mustImport(t, AccessLog, log, Options{}))
	wantAll(t, text, "name: GET a.test/u/{id}/orders/{id}", "/u/{{a_test_u_orders.id}}/orders/{{a_test_u_orders.id_2}}", "Host: b.test")
	if im := mustImport(t, AccessLog, log, Options{Hosts: []string{"a.test"}}); im.Kept != 2 || im.Scenario.Flows[0].Steps[0].Headers != nil {
		t.Errorf("--host gave %+v", im)
	}
}

func TestLongLogWithALongTailKeepsItsMix(t *testing.T) {
	var log strings.Builder
	letters := func(n int) string { return strings.Map(func(r rune) rune { return r - '0' + 'a' }, fmt.Sprint(n)) }
	const lines = sampleSize + 10_000
	for i := range lines {
		path := "/items/" + fmt.Sprint(i)
		if i >= lines*3/4 { // where a sample of the start would miss most
			path = []string{"/blog/", "/blog/", "/"}[i%3] + letters(i)
		}
		log.WriteString(logLine(i/100, "GET "+path, 200))
	}
	im := mustImport(t, AccessLog, log.String(), Options{})
	program, text := newLoader(t).load(t, im)
	shares := map[string]float64{}
	for _, flow := range program.Flows {
		shares[flow.Name] += flow.Share
	}
	for name, want := range map[string]float64{"GET /items/{id}": 0.75, "GET /blog/{id}": 1.0 / 6, "GET other": 1.0 / 12} {
		if math.Abs(shares[name]-want) > 0.01 {
			t.Errorf("%s has %.3f, want %.3f", name, shares[name], want)
		}
	}
	if len(program.Flows) != 3 || len(text) > 64<<10 || im.Traffic.Mean != 100 {
		t.Errorf("%d flows in %d bytes, at %v", len(program.Flows), len(text), im.Traffic)
	}
}

func TestPooledPathsKeepTheirCredentialAsAVariable(t *testing.T) {
	var log string
	for i := range 600 {
		log += logLine(0, "GET /"+strings.Repeat("a", 1+i)+"?api_key=hunter2&page=2", 200)
	}
	program, text := newLoader(t).load(t, mustImport(t, AccessLog, log, Options{}))
	wantAll(t, sent(program, 0)[0], "GET /a", "a?page=2&api_key=LOAD_API_KEY")
	if len(program.Flows) != 1 || strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}
