package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/apptest"
	"example.com/plateau/internal/testkit/wait"
)

const (
	cacheRequests = "plateau_cache_requests_total"
	fresh         = "Cache-Control: max-age=600"
	// aged makes a response stale as it arrives, so that no test waits for that.
	aged = "Age: 600"
)

// withFields adds fields such as "Age: 1" to the responses of next.
func withFields(next http.HandlerFunc, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, field := range fields {
			name, value, _ := strings.Cut(field, ": ")
			w.Header().Add(name, value)
		}
		next(w, r)
	}
}

// oneAfterAnother gives each request to the next handler, and the rest to the last.
func oneAfterAnother(handlers ...http.HandlerFunc) http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(requests.Add(1)), len(handlers))-1](w, r)
	}
}

func answersStatus(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// WantCached checks a reply's body, how its Cache-Status begins, and the outcome in the access log.
func (gw *rig) WantCached(r reply, text, status, outcome string) {
	gw.t.Helper()
	want(gw.t, "body", r.Text, text)
	if got := r.Header.Get("Cache-Status"); !strings.HasPrefix(got, "Plateau; "+status) {
		gw.t.Errorf("Cache-Status is %q, want %q", got, status)
	}
	want(gw.t, "logged outcome", gw.WantCause("ok").Cache, outcome)
}

// Follow starts a request, and waits until it follows another.
func (gw *rig) Follow(line string, fields ...string) *call {
	gw.t.Helper()
	before := gw.Metric("plateau_cache_waiting")
	c := gw.Start(gw.Request(line, nil, fields...))
	gw.WantMetric(before+1, "plateau_cache_waiting")
	return c
}

func TestCachedResponsesOverEveryProtocol(t *testing.T) {
	large := ordersJSON(200 << 10)
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Top: "cache: {memory: 8MiB}", Route: "cache: true", Origin: func(w http.ResponseWriter, r *http.Request) {
			withFields(answersStatus(http.StatusEarlyHints), "Link: </a.css>")(w, r)
			w.Header().Del("Link")
			if r.URL.Path == "/large" {
				withFields(says(large), fresh, `ETag: "a"`)(w, r)
				return
			}
			withFields(says("small"), fresh, "Trailer: Checksum")(w, r)
			w.Header().Set("Checksum", "1")
		}})
		for _, c := range [][2]string{{"fwd=uri-miss; stored", "miss"}, {"hit; ttl=", "hit"}} {
			gw.WantCached(gw.Call("GET /large"), large, c[0], c[1])
			r := gw.Call("GET /small")
			gw.WantCached(r, "small", c[0], c[1])
			wantField(t, r.Trailer, "Checksum", "1")
			wantField(t, r.Header, "Link")
		}
		gw.WantCached(gw.Call("GET /large", "Range: bytes=65530-65540"), large[65530:65541], "hit", "hit")
		gw.WantCached(gw.Call("GET /large", `If-None-Match: "a"`), "", "hit", "hit")
		head := gw.Call("HEAD /large")
		gw.WantCached(head, "", "hit", "hit")
		want(t, "length", head.ContentLength, int64(len(large)))
		want(t, "requests at the origin", gw.Origin.Requests.Load(), 2)
		gw.WantMetric(1, "plateau_cache_entries", `tier="disk"`)
	})
}

func TestEarlyHintsAreRelayedAndNotStored(t *testing.T) {
	gw := plain.start(t, setup{Route: "cache: true", Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		says("page")(w, r)
	}, fresh)})
	for _, hints := range []int{1, 0} {
		req, interim := informed(gw.Request("GET /", nil))
		gw.WantOK(gw.Do(req), "page")
		want(t, "interim responses", len(interim), hints)
	}
}

func TestFollowersStreamWhateverTheLeadersClientDoes(t *testing.T) {
	rest := strings.Repeat("x", 8<<20) // more than a stalled client's sockets take
	for _, leaves := range []bool{true, false} {
		eachOf(t, []protocol{h1, h2c}, []protocol{h1, h2c}, func(t *testing.T, p pairing) {
			head, end := make(chan struct{}), make(chan struct{})
			gw := p.start(t, setup{Top: "cache: {disk: none, memory: 1GiB}", Route: "cache: true", Origin: after(head, withFields(func(w http.ResponseWriter, r *http.Request) {
				flush(w, "first")
				after(end, says(rest))(w, r)
			}, fresh))})
			leader := gw.Start(gw.Request("GET /", nil))
			gw.Origin.Received()
			gw.Client = gw.NewClient()
			follower := gw.Follow("GET /")
			if leaves {
				leader.Abort()
			}
			close(head)
			wantNext(t, follower.Head().Body, "first")
			late := gw.Start(gw.Request("GET /", nil))
			wantNext(t, late.Head().Body, "first")
			late.Abort()
			close(end)
			want(t, "the rest", follower.Reply().Text == rest, true)
			want(t, "requests at the origin", gw.Origin.Requests.Load(), 1)
			gw.WantMetric(2, cacheRequests, `outcome="collapsed"`)
			gw.WantMetric(1, "plateau_cache_entries")
		})
	}
}

func TestADownloadEndsWithItsLastClient(t *testing.T) {
	gw := plain.start(t, setup{Route: "cache: true", Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
		flush(w, "first")
		hold(w, r)
	}, fresh)})
	var calls []*call
	for range 2 {
		calls = append(calls, gw.Start(gw.Request("GET /", nil)))
		wantNext(t, calls[len(calls)-1].Head().Body, "first")
	}
	for _, c := range calls {
		c.Abort()
	}
	wait.Receive(t, gw.Origin.Received().Context().Done(), "the end of the origin's request")
	gw.WantMetric(0, "plateau_cache_bytes")
}

func TestRequestsForWhatIsNotSharedDoNotQueue(t *testing.T) {
	answer := make(chan struct{})
	gw := plain.start(t, setup{Route: "cache: true", Origin: after(answer, func(w http.ResponseWriter, r *http.Request) {
		withFields(says(r.Header.Get("User")), fresh, "Set-Cookie: session="+r.Header.Get("User"))(w, r)
	})})
	calls := []*call{gw.Start(gw.Request("GET /", nil, "User: 0"))}
	gw.Origin.Received()
	calls = append(calls, gw.Follow("GET /", "User: 1"), gw.Follow("GET /", "User: 2"))
	answer <- struct{}{}
	gw.Origin.Received()
	gw.Origin.Received()
	calls = append(calls, gw.Start(gw.Request("GET /", nil, "User: 3")))
	gw.Origin.Received()
	close(answer)
	for i, c := range calls {
		r := c.Reply()
		want(t, "body", r.Text, fmt.Sprint(i))
		wantField(t, r.Header, "Set-Cookie", fmt.Sprint("session=", i))
	}
}

func TestAFollowerGetsOnlyItsOwnVariant(t *testing.T) {
	answer := make(chan struct{})
	gw := plain.start(t, setup{Route: "cache: true", Origin: after(answer, func(w http.ResponseWriter, r *http.Request) {
		withFields(says(r.Header.Get("Language")), fresh, "Vary: Language")(w, r)
	})})
	calls := []*call{gw.Start(gw.Request("GET /", nil, "Language: en"))}
	gw.Origin.Received()
	calls = append(calls, gw.Follow("GET /", "Language: de"), gw.Follow("GET /", "Language: en"), gw.Follow("GET /", "Language: de"))
	close(answer)
	for i, c := range calls {
		want(t, "body", c.Reply().Text, []string{"en", "de"}[i%2])
	}
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 2)
}

func TestACutResponseIsNotStored(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		cut := func(w http.ResponseWriter, r *http.Request) { flush(w, "half"); abort(w, r) }
		gw := p.start(t, setup{Route: "cache: true", Upstream: "retries: 0", Origin: withFields(oneAfterAnother(cut, says("whole")), fresh)})
		if r, err := readReply(gw.Client.Do(gw.Request("GET /", nil))); err == nil && r.StatusCode == http.StatusOK {
			t.Errorf("the response ended well: %q", r.Text)
		}
		gw.WantCause("upstream_broken")
		gw.WantCached(gw.Call("GET /"), "whole", "fwd=uri-miss", "miss")
	})
}

func TestResponsesStayWholeWhenTheStoreCannotTakeThem(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(notAFolder, nil, 0o600))
	body := ordersJSON(400 << 10)
	for _, store := range []string{"max_object: 100KiB", fmt.Sprintf("memory: 8MiB, dir: %q", notAFolder)} {
		eachOf(t, onlyPlain, []protocol{h1, h2c}, func(t *testing.T, p pairing) {
			end := make(chan struct{})
			gw := p.start(t, setup{Top: "cache: " + mapping(store), Route: "cache: true", Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
				flush(w, "first")
				after(end, says(body))(w, r)
			}, fresh)})
			var calls []*call
			for range 3 {
				calls = append(calls, gw.Start(gw.Request("GET /", nil)))
				wantNext(t, calls[len(calls)-1].Head().Body, "first")
			}
			close(end)
			for _, c := range calls {
				want(t, "the rest", c.Reply().Text == body, true)
			}
			want(t, "a later response", gw.Call("GET /").Text == "first"+body, true)
			gw.WantMetric(0, "plateau_cache_bytes")
		})
	}
}

func TestAStaleResponseIsRevalidated(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: "cache: true", Origin: oneAfterAnother(
			withFields(says("one"), fresh, aged, `ETag: "1"`),
			withFields(answersStatus(http.StatusNotModified), `ETag: "other"`),
			withFields(says("two"), fresh, aged, `ETag: "2"`),
			withFields(answersStatus(http.StatusNotModified), `ETag: "2"`),
		)})
		gw.WantCached(gw.Call("GET /"), "one", "fwd=uri-miss", "miss")
		gw.WantCached(gw.Call("GET /"), "two", "fwd=stale; fwd-status=200; stored", "miss")
		gw.WantCached(gw.Call("GET /"), "two", "fwd=stale; fwd-status=304", "revalidated")
		gw.WantCached(gw.Call("GET /"), "two", "hit", "hit")
		for _, tag := range []string{"", `"1"`, "", `"2"`} {
			want(t, "If-None-Match", gw.Origin.Received().Header.Get("If-None-Match"), tag)
		}
		want(t, "connections", gw.Origin.Connections.Load(), 1)
	})
}

func TestAStaleResponseIsRefreshedOnceInTheBackground(t *testing.T) {
	answer := make(chan struct{})
	const allowed = "Cache-Control: stale-while-revalidate=600"
	gw := plain.start(t, setup{Route: "cache: true", Origin: oneAfterAnother(
		withFields(says("old"), fresh, allowed, aged),
		after(answer, withFields(says("new"), fresh, allowed, aged)),
		hold,
	)})
	gw.WantCached(gw.Call("GET /"), "old", "fwd=uri-miss", "miss")
	gw.WantCached(gw.Call("HEAD /"), "", "hit", "stale")
	gw.WantCached(gw.Call("GET /", "Range: bytes=1-"), "ld", "hit", "stale")
	gw.Origin.Received()
	want(t, "method of the refresh", gw.Origin.Received().Method, http.MethodGet)
	gw.WantMetric(3, "plateau_requests_total")
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 2)
	close(answer)
	wait.Until(t, "the next refresh", func() bool { return gw.Call("GET /").Text == "new" && gw.Origin.Requests.Load() == 3 })
	last := gw.Origin.Received()
	check(t, gw.Shutdown(t.Context()))
	wait.Receive(t, last.Context().Done(), "the end of the refresh at shutdown")
}

func TestAStaleResponseTakesThePlaceOfAFailure(t *testing.T) {
	gw := plain.start(t, setup{Route: "cache: true", Origin: oneAfterAnother(
		withFields(says("allowed"), fresh, aged, "Cache-Control: stale-if-error=600"),
		withFields(says("silent"), fresh, aged),
		withFields(says("forbidden"), fresh, aged, "Cache-Control: must-revalidate"),
		answersStatus(http.StatusServiceUnavailable), answersStatus(http.StatusServiceUnavailable), abort,
	)})
	for _, name := range []string{"allowed", "silent", "forbidden"} {
		gw.WantOK(gw.Call("GET /"+name), name)
	}
	gw.WantCached(gw.Call("GET /allowed"), "allowed", "fwd=stale; fwd-status=503", "stale")
	gw.WantCached(gw.Call("GET /silent"), "", "fwd=stale; fwd-status=503", "miss")
	gw.WantCached(gw.Call("GET /silent"), "silent", "hit", "stale")
	gw.WantLog("sent a stale response")
	gw.WantRefusal(gw.Call("GET /forbidden"), http.StatusBadGateway, "upstream_broken")
}

func TestAnOverloadedUpstreamHoldsUpNoStoredResponse(t *testing.T) {
	free := make(chan struct{})
	gw := plain.start(t, setup{Route: "cache: {stale_if_error: 1h}", Upstream: "overload: {min_limit: 1, max_limit: 1, max_wait: 1m}", Origin: oneAfterAnother(
		withFields(says("fresh"), fresh), withFields(says("old"), fresh, aged), after(free, echo), withFields(says("new"), fresh),
	)})
	gw.WantOK(gw.Call("GET /fresh"), "fresh")
	gw.WantOK(gw.Call("GET /stale"), "old")
	gw.Start(gw.Request("POST /work", nil))
	wait.Until(t, "the upstream to be full", func() bool { return gw.Origin.Requests.Load() == 3 })
	gw.WantCached(gw.Call("GET /fresh"), "fresh", "hit", "hit")
	gw.WantCached(gw.Call("GET /stale"), "old", "hit", "stale")
	gw.WantMetric(1, "plateau_overload_queued")
	follower := gw.Call("GET /stale") // of the refresh, which is in the queue
	gw.WantCached(follower, "old", "hit", "stale")
	want(t, "it did not wait", strings.HasSuffix(follower.Header.Get("Cache-Status"), "detail=shed"), true)
	close(free)
	wait.Until(t, "the refresh", func() bool { return gw.Call("GET /stale", "Cache-Control: only-if-cached").Text == "new" })
}

func TestOnceRequestsAreRefusedAStaleResponseDoesNotQueue(t *testing.T) {
	gw := plain.start(t, setup{
		Route:    "cache: true",
		Upstream: "overload: {min_limit: 1, max_limit: 1, max_wait: 50ms}",
		Origin:   oneAfterAnother(withFields(says("old"), fresh, aged), hold),
	})
	gw.WantOK(gw.Call("GET /stale"), "old")
	gw.Start(gw.Request("POST /work", nil))
	wait.Until(t, "the upstream to be full", func() bool { return gw.Origin.Requests.Load() == 2 })
	wait.Until(t, "a stale response that did not queue", func() bool { // a refusal is forgotten after a second
		gw.WantRefusal(gw.Call("GET /other"), http.StatusServiceUnavailable, "shed")
		want(t, "body", gw.Call("GET /stale").Text, "old")
		stages := gw.WantCause("ok").Stages
		return stages["queue"] == 0 && stages["wait"] == 0
	})
}

func TestAStaleResponseOutlastsACutSuccessor(t *testing.T) {
	cut := func(w http.ResponseWriter, r *http.Request) { flush(w, "half"); abort(w, r) }
	gw := plain.start(t, setup{Route: "cache: {stale_if_error: 1h}", Upstream: "retries: 0", Origin: oneAfterAnother(
		withFields(says("old"), fresh, aged), withFields(cut, fresh), answersStatus(http.StatusServiceUnavailable),
	)})
	gw.WantOK(gw.Call("GET /"), "old")
	_, _ = readReply(gw.Client.Do(gw.Request("GET /", nil))) // it is cut
	gw.WantCause("upstream_broken")
	gw.WantCached(gw.Call("GET /"), "old", "fwd=stale; fwd-status=503", "stale")
}

func TestASecondRangeFetchesTheWhole(t *testing.T) {
	gw := plain.start(t, setup{Route: "cache: true", Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
	}, fresh)})
	gw.WantCached(gw.Call("GET /", "Range: bytes=1-2"), "12", "fwd=uri-miss", "miss")
	gw.WantCached(gw.Call("GET /", "Range: bytes=3-4"), "34", "fwd=uri-miss", "miss")
	gw.WantMetric(1, "plateau_cache_entries")
	gw.WantCached(gw.Call("GET /", "Range: bytes=5-6"), "56", "hit", "hit")
}

func TestARangeOfAChangedResponseDoesNotWaitForTheWhole(t *testing.T) {
	gw := plain.start(t, setup{Route: "cache: true", Origin: oneAfterAnother(
		withFields(says("old"), fresh, aged, `ETag: "old"`),
		withFields(func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
		}, fresh, `ETag: "new"`),
	)})
	gw.WantOK(gw.Call("GET /"), "old")
	gw.WantCached(gw.Call("GET /", "Range: bytes=8-"), "89", "fwd=stale; fwd-status=206", "miss")
	gw.WantMetric(0, "plateau_cache_entries")
}

func TestASecondRangeFetchesTheWholeFromAServerWithoutRanges(t *testing.T) {
	gw := plain.start(t, setup{Route: "cache: true", Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
		if flush(w, "01234"); r.Header.Get("Range") != "" || r.Header.Get("If-None-Match") != "" { // a part is nothing to validate
			hold(w, r)
			return
		}
		flush(w, "56789")
	}, fresh, `ETag: "a"`, "Content-Length: 10")})
	gw.WantCached(gw.Call("GET /", "Range: bytes=0-1"), "01", "fwd=uri-miss", "miss")
	gw.WantCached(gw.Call("GET /", "Range: bytes=2-3"), "23", "fwd=uri-miss", "miss")
	gw.WantMetric(1, "plateau_cache_entries")
	gw.WantCached(gw.Call("GET /", "Range: bytes=8-"), "89", "hit", "hit")
}

func TestWhatChangesTheAnswerKeepsEntriesApart(t *testing.T) {
	showsRequest := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		withFields(says(r.URL.Path+r.Header.Get("X-Tenant")+string(body)), fresh)(w, r)
	}
	s := setup{Origin: showsRequest, Top: "request_id: true", Route: "cache: true, replace_prefix: /v1/"}
	gw := plain.start(t, s)
	gw.WantCached(gw.Do(gw.Request("GET /", strings.NewReader("poison"))), "/v1/poison", "fwd=bypass", "bypass")
	want(t, "status", gw.Call("GET /", "Cache-Control: only-if-cached").StatusCode, http.StatusGatewayTimeout)
	gw.Logged()
	gw.WantCached(gw.Call("MKCOL /", "Cache-Control: only-if-cached"), "/v1/", "fwd=method", "bypass")
	gw.WantCached(gw.Call("GET /"), "/v1/", "fwd=uri-miss", "miss")
	reload := func(text, status, outcome string) {
		t.Helper()
		check(t, gw.Reload(gw.Config(s)))
		gw.WantCached(gw.Call("GET /"), text, status, outcome)
	}
	reload("/v1/", "hit", "hit")
	s.Route = "cache: true, replace_prefix: /v2/"
	reload("/v2/", "fwd=uri-miss", "miss")
	s.Route += ", request_headers: {set: {X-Tenant: a}}"
	reload("/v2/a", "fwd=uri-miss", "miss")
	s.Servers = []string{startOrigin(t, h1, withFields(says("elsewhere"), fresh)).URL}
	reload("elsewhere", "fwd=uri-miss", "miss")
}

func TestEachUpstreamOfARouteHasItsOwnEntries(t *testing.T) {
	withCanary := fmt.Sprintf("upstream: a, canary: {upstream: b, steps: [50%%], hold: 1h, state_dir: %q}", t.TempDir())
	for _, choice := range []string{"upstream: {a: 1, b: 1}", withCanary} {
		a, b := startOrigin(t, h1, withFields(says("a"), fresh)), startOrigin(t, h1, withFields(says("b"), fresh))
		gw := plain.start(t, setup{})
		check(t, gw.Reload(parseConfig(t, fmt.Sprintf(`{listeners: [{name: main, address: "127.0.0.1:0"}], access_log: stdout,
upstreams: {a: {servers: %q}, b: {servers: %q}}, routes: [{name: all, path: /, cache: true, %s}]}`, a.URL, b.URL, choice))))
		wait.Until(t, "a hit for each upstream", func() bool {
			r := gw.Call("GET /")
			want(t, "body", r.Text, gw.Logged().Upstream)
			return a.Requests.Load() == 1 && b.Requests.Load() == 1 && r.Header.Get("Age") != ""
		})
	}
}

func TestHitsComeAfterLimitsAndGetTheirOwnFields(t *testing.T) {
	body := ordersJSON(4 << 10)
	gw := plain.start(t, setup{Top: "self_protection: off, request_id: true, limits: {few: {rate: 3/h, burst: 3}}", Route: "cache: true, compress: true, limits: few",
		Origin: asJSON(withFields(says(body), fresh, `ETag: "a"`))})
	first, second := gw.Call("GET /", "Accept-Encoding: gzip"), gw.Call("GET /")
	wantDecoded(t, first, "gzip", body)
	want(t, "body", second.Text, body)
	wantField(t, second.Header, "ETag", `"a"`)
	want(t, "the same id", first.Header.Get("X-Request-Id") == second.Header.Get("X-Request-Id"), false)
	want(t, "status", gw.Call("GET /", "Accept-Encoding: gzip", "If-None-Match: "+first.Header.Get("ETag")).StatusCode, http.StatusNotModified)
	want(t, "status", gw.Call("GET /").StatusCode, http.StatusTooManyRequests)
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 1)
}

func TestEntriesEndByAWriteOnAnyRouteOrByAPurge(t *testing.T) {
	gw := plain.start(t, setup{Origin: withFields(says("text"), fresh), Routes: []string{
		"{name: reads, path: /, methods: GET, upstream: origin, cache: true}", "{name: writes, path: /, upstream: origin}",
	}})
	gw.WantCached(gw.Call("GET /a"), "text", "fwd=uri-miss", "miss")
	gw.WantOK(gw.Call("PUT /a"), "text")
	gw.WantCached(gw.Call("GET /a"), "text", "fwd=uri-miss", "miss")
	r, err := readReply(http.Post("http://"+gw.AdminAddr().String()+"/cache/purge", "", strings.NewReader(`{"url": "http://gateway.test/a"}`)))
	check(t, err)
	want(t, "answer", r.Text, `{"purged":1}`+"\n")
	gw.WantCached(gw.Call("GET /a"), "text", "fwd=uri-miss", "miss")
}

func TestVariablesThatTheServerIsSentAreInTheKey(t *testing.T) {
	const tables = `variables: {kind: {from: "{header.Who}", map: {a: one, also-a: one}, default: other}}`
	for _, route := range []string{
		`request_headers: {set: {X-Tenant: "{var.kind}"}}`, `request_headers: {add: {X-Tenant: "{var.kind} {request.id}"}}`,
		`request_headers: {set: {X-Real-IP: "{var.kind}"}}`, `upstream_host: "{var.kind}.internal"`, `rewrite: "/{var.kind}"`,
	} {
		gw := plain.start(t, setup{Top: tables, Route: "cache: true, " + route, Origin: withFields(oneAfterAnother(says("a"), says("b")), fresh)})
		gw.WantCached(gw.Call("GET /", "Who: a"), "a", "fwd=uri-miss", "miss")
		gw.WantCached(gw.Call("GET /", "Who: b"), "b", "fwd=uri-miss", "miss")
		gw.WantCached(gw.Call("GET /", "Who: also-a"), "a", "hit", "hit")
	}
}

func TestTheClientsAddressIsInTheKeyUnlessItStandsWhereServersExpectIt(t *testing.T) {
	for field, second := range map[string]string{"X-Real-IP": "first", "X-Region": "second"} {
		gw := plain.start(t, setup{Listener: "trusted_proxies: all", Route: `cache: true, request_headers: {set: {` + field + `: "{client.ip}"}}`,
			Origin: withFields(oneAfterAnother(says("first"), says("second")), fresh)})
		gw.WantOK(gw.Call("GET /", "X-Forwarded-For: 192.0.2.1"), "first")
		gw.WantOK(gw.Call("GET /", "X-Forwarded-For: 192.0.2.2"), second)
	}
}

func TestAStoredRedirectIsRewrittenLikeAnyOther(t *testing.T) {
	gw := plain.start(t, setup{Route: `cache: true, upstream_host: "{server}", rewrite_location: default`, Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+r.Host+"/new", http.StatusMovedPermanently)
	}, fresh)})
	for range 2 {
		wantField(t, gw.Call("GET /").Header, "Location", "/new")
	}
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 1)
}

func TestTheCacheSpeaksNginxsWords(t *testing.T) {
	gw := plain.start(t, setup{
		Route: `response_headers: {set: {X-Cached: "{cache.status}"}}, cache: {ttl_by_status: {200: 1h}, stale_if_error: 1h, stale_statuses: 404,
  refresh: "{header.Refresh}", no_store: "{response.header.Secret}"}`,
		Origin: oneAfterAnother(
			withFields(says("secret"), "Secret: 1"), withFields(says("1"), fresh, aged), answersStatus(http.StatusNotFound),
			withFields(says("2"), fresh, aged, `ETag: "2"`), answersStatus(http.StatusNotModified), says("3"),
		)})
	for _, step := range [][3]string{
		{"", "secret", "MISS"}, {"", "1", "MISS"}, {"", "1", "STALE"}, {"", "2", "EXPIRED"}, {"", "2", "REVALIDATED"},
		{"1", "3", "BYPASS"}, {"0", "3", "HIT"},
	} {
		r := gw.Call("GET /", "Refresh: "+step[0])
		want(t, "body", r.Text, step[1])
		wantField(t, r.Header, "X-Cached", step[2])
	}
	wantField(t, gw.Call("POST /").Header, "X-Cached")
}

func TestAHitAllocatesNothing(t *testing.T) {
	origin := startOrigin(t, h1, withFields(says("the end"), fresh, "Vary: Accept-Encoding"))
	conn := startBare(t, origin.URL, "cache: true").Dial().Conn
	request, buffer, end := []byte(get("/", "Accept-Encoding: gzip, br")), make([]byte, 4096), []byte("the end")
	wantNoAllocations(t, func() {
		_, err := conn.Write(request)
		check(t, err)
		check(t, readThrough(conn, buffer, end))
	})
}

func TestScriptsAreCachedByTheirParams(t *testing.T) {
	php := apptest.PHP(t, apptest.Pool{Workers: 1, Files: map[string]string{"index.php": `<?php
header("Cache-Control: max-age=600, stale-while-revalidate=600");
if (!file_exists($mark = __DIR__ . "/" . $_SERVER["TENANT"])) { touch($mark); header("Age: 600"); echo "old "; }
echo $_SERVER["TENANT"], " ", $_SERVER["REQUEST_METHOD"];`}})
	s := phpSetup(php, `params: {TENANT: "{header.Tenant}"}`)
	s.Route = "cache: true"
	gw := plain.start(t, s)
	gw.WantCached(gw.Call("GET /", "Tenant: a"), "old a GET", "fwd=uri-miss", "miss")
	gw.WantCached(gw.Call("GET /", "Tenant: b"), "old b GET", "fwd=uri-miss", "miss")
	gw.WantCached(gw.Call("HEAD /", "Tenant: a"), "", "hit", "stale")
	wait.Until(t, "the refresh", func() bool { return gw.Call("GET /", "Tenant: a", "Cache-Control: only-if-cached").Text == "a GET" })
}

func TestThePageOfARefusalIsNotTheStoredResponseThatWasRefused(t *testing.T) {
	php := apptest.PHP(t, apptest.Pool{Workers: 1, Files: map[string]string{"index.php": `<?php echo $_SERVER["REQUEST_URI"];`}})
	s := phpSetup(php, "")
	s.Listener, s.Routes = "trusted_proxies: all", []string{
		"{path: /admin/, allow: 192.0.2.1, reroute: /index.php, error_pages: {403: /index.php}}",
		"{path: /index.php, upstream: origin, cache: {ttl: 1h}}",
	}
	gw := plain.start(t, s)
	gw.WantCached(gw.Call("GET /admin/a", "X-Forwarded-For: 192.0.2.1"), "/admin/a", "fwd=uri-miss", "miss")
	gw.WantCached(gw.Call("GET /admin/b", "X-Forwarded-For: 192.0.2.1"), "/admin/b", "fwd=uri-miss", "miss")
	want(t, "page", gw.Call("GET /admin/a", "X-Forwarded-For: 192.0.2.2").Text, "/index.php")
}

func TestARefreshOfThePageOfARefusalDoesNotFetchWhatWasRefused(t *testing.T) {
	php := apptest.PHP(t, apptest.Pool{Workers: 1, Files: map[string]string{"index.php": `<?php
header("Cache-Control: max-age=600, stale-while-revalidate=600");
if (!file_exists($mark = __DIR__ . "/asked")) { touch($mark); header("Age: 600"); exit("old"); }
echo $_SERVER["REQUEST_URI"];`}})
	s := phpSetup(php, "")
	s.Routes = []string{
		"{path: /admin/, allow: 192.0.2.1, reroute: /index.php, error_pages: {403: /index.php}}",
		"{path: /index.php, upstream: origin, cache: true}",
	}
	gw := plain.start(t, s)
	var page string
	wait.Until(t, "the refresh", func() bool { page = gw.Call("GET /admin/a").Text; return page != "old" })
	want(t, "page", page, "/index.php")
}

func TestAnAccelRedirectIsAskedForEachTimeAndItsFileOnce(t *testing.T) {
	gw := plain.start(t, setup{
		Routes: []string{"{path: /, upstream: origin, cache: true, accel_redirect: true}", "{path: /store/, internal: true, upstream: origin, cache: true}"},
		Origin: withFields(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/store/file" {
				w.Header().Set("X-Accel-Redirect", "/store/file")
			}
			says(r.URL.Path)(w, r)
		}, fresh),
	})
	for _, path := range []string{"/a", "/a", "/b"} {
		want(t, "body", gw.Call("GET "+path).Text, "/store/file")
	}
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 4)
}

func TestABufferedAndCompressedRouteStoresALongResponse(t *testing.T) {
	body := ordersJSON(300 << 10)
	gw := plain.start(t, setup{Top: "self_protection: off", Route: "cache: true, buffer: true, compress: true", Origin: asJSON(withFields(says(body), fresh))})
	for range 2 {
		wantDecoded(t, gw.Call("GET /", "Accept-Encoding: gzip"), "gzip", body)
	}
	want(t, "requests at the origin", gw.Origin.Requests.Load(), 1)
}
