package gateway_test

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/plateau/internal/testkit/delay"
)

func TestAccessLogDescribesTheRequest(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		const work = 20 * time.Millisecond
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			delay.By(work)
			w.WriteHeader(http.StatusCreated)
			tellPath(w, r)
		}})
		began := time.Now()
		gw.Do(gw.Request("POST /orders?token=secret", unsized("12345"), "Authorization: secret"))
		e := gw.Logged()
		took := time.Since(began)

		expected := entry{
			Client: "127.0.0.1", Listener: "main", Protocol: "HTTP/1.1", Method: "POST", Host: "gateway.test", Path: "/orders",
			Status: http.StatusCreated, Cause: "ok", Route: "all", Upstream: "origin", Server: gw.Origin.Addr,
			Attempts: 1, BytesIn: 5, BytesOut: 12,
		}
		if p.front.isHTTP2() {
			expected.Protocol = "HTTP/2"
		} else if p.front == h3 {
			expected.Protocol = "HTTP/3"
		}
		if diff := cmp.Diff(expected, e, cmpopts.IgnoreFields(e, "Time", "Phase", "Duration", "Stages")); diff != "" {
			t.Errorf("entry (-want +got):\n%s", diff)
		}
		want(t, "a credential is logged", strings.Contains(gw.accessLog.String(), "secret"), false)

		logged, err := time.Parse(time.RFC3339, e.Time)
		check(t, err)
		if logged.Before(began.Add(-time.Second)) || logged.After(time.Now().Add(time.Second)) {
			t.Errorf("time %v, for a request made at %v", logged, began)
		}
		var stages float64
		for _, ms := range e.Stages {
			stages += ms
		}
		if e.Duration < work.Seconds()*1000 || e.Duration > took.Seconds()*1000 || math.Abs(stages-e.Duration) > 0.1 {
			t.Errorf("duration %v ms with stages %v, for %v of work seen to take %v", e.Duration, e.Stages, work, took)
		}
	})
}

func TestAccessLogKeepsAClientsTextAsText(t *testing.T) {
	gw := plain.start(t, setup{})
	const path = `/","status":1,"a":"\`
	want(t, "path", gw.WantOK(gw.Call("GET "+path), "").Path, path)

	w := gw.Dial()
	w.Send(get("/\xff\xc2\x9b31m")) // not UTF-8, then a terminal's escape
	w.Reply()
	gw.Logged()
	if log := gw.accessLog.String(); !utf8.ValidString(log) || strings.Contains(log, "\u009b") {
		t.Errorf("raw bytes in %q", log)
	}
}

func TestUpstreamFailuresAreLoggedWithTheirCauseButNotEachOne(t *testing.T) {
	t.Parallel()
	const requests = 40
	dead := refusingServer(t, h1)
	gw := plain.start(t, setup{Servers: []string{dead}})
	for range requests {
		want(t, "status", gw.Call("GET /").StatusCode, http.StatusBadGateway)
	}
	line := gw.WantLog("upstream_unreachable")
	for _, detail := range []string{"origin", strings.TrimPrefix(dead, "http://"), "refused"} {
		if !strings.Contains(line, detail) {
			t.Errorf("no %q in: %s", detail, line)
		}
	}
	if n := strings.Count(gw.Log.String(), "upstream_unreachable"); n > requests/4 {
		t.Errorf("%d messages for %d failures", n, requests)
	}
}
