package load

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/testkit/testenv"
)

func TestRequestsArriveAsWritten(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		var seen notes[string]
		options := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen.add(fmt.Sprint(r.Method, " ", r.Host, r.RequestURI, " ", r.Header["X-A"], r.ContentLength, " ", string(body[:min(len(body), 9)])))
			fmt.Fprint(w, strings.Repeat("r", 100_000))
		})
		base := strings.TrimSuffix(options.Targets[0].URL, "/{{seq}}")
		host := target.Field{Name: "host", Value: "x"}
		options.Targets = []target.Target{
			{URL: base + "/q/%2F/{{seq}}?a=b;c", Header: []target.Field{host, {Name: "x-a", Value: "1"}, {Name: "X-A", Value: "n{{seq}}"}}},
			{URL: base, Header: []target.Field{host}, Body: []byte("id={{seq}}")},
			{URL: base, Header: []target.Field{host}, Method: "PUT", Body: []byte(strings.Repeat("b", 300_000))},
			{URL: base, Header: []target.Field{host}, Method: "HEAD"},
		}
		res := runPlan(t, connect(t, options), Plan{Count: 6, Connections: 1})
		same(t, seen.all(), map[string]int64{
			"GET x/q/%2F/1?a=b;c [1 n1] 0 ": 1,
			"POST x/ [] 4 id=2":             1,
			"PUT x/ [] 300000 bbbbbbbbb":    1,
			"HEAD x/ [] 0 ":                 1,
			"GET x/q/%2F/5?a=b;c [1 n5] 0 ": 1,
			"POST x/ [] 4 id=6":             1,
		})
		same(t, res.BodyBytes, 500_000)
	})
}

func TestTargetsMayNameSeveralHosts(t *testing.T) {
	t.Parallel()
	var served notes[string]
	options := plain.serve(t, func(http.ResponseWriter, *http.Request) { served.add("a") })
	options.Targets = append(options.Targets, plain.serve(t, func(http.ResponseWriter, *http.Request) { served.add("b") }).Targets...)
	res := runPlan(t, connect(t, options), Plan{Count: 10, Connections: 1})
	same(t, served.all(), map[string]int64{"a": 5, "b": 5})
	same(t, res.Connections.Opened, 2)
}

func TestTokensAreUsedInTurnAndReadAgain(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tokens")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	write("a\nb\n")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var seen notes[string]
	options := plain.serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); seen.add(token) == 2 && token == "Bearer b" {
			write("renewed\n")
		} else if token == "Bearer renewed" {
			stop()
		}
	})
	options.Tokens, _ = target.ReadTokens(path)
	if _, err := connect(t, options).Run(ctx, Plan{Rate: 50, Duration: patient}, nil); err != nil {
		t.Fatal(err)
	}
	if tokens := seen.all(); len(tokens) != 3 || tokens["Bearer a"] < 1 {
		t.Errorf("got %v", tokens)
	}
}

func TestResultsHoldNoCredentials(t *testing.T) {
	t.Parallel()
	options := plain.serve(t, answerOK)
	first := &options.Targets[0]
	first.URL = strings.Replace(first.URL, "//", "//me:hunter2@", 1) + "?access_token=hunter2&page=2"
	first.Header = []target.Field{{Name: "cookie", Value: "hunter2"}, {Name: "X-Api-Key", Value: "hunter2"}, {Name: "Authorization", Value: "hunter2"}}
	first.Body = []byte("password=hunter2")
	res := runPlan(t, connect(t, options), Plan{Count: 1})
	if text := saved(t, res) + summary(res); strings.Contains(text, "hunter2") || !strings.Contains(text, "page=2") {
		t.Error(text)
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	if testenv.Raced() {
		t.Skip("under the race detector, pools drop buffers on purpose")
	}
	listener := listen(t, "127.0.0.1:0")
	go func() {
		conn, err := listener.Accept()
		for request, reply := make([]byte, 4096), []byte(emptyReply); err == nil; {
			if _, err = conn.Read(request); err == nil {
				_, err = conn.Write(reply)
			}
		}
	}()
	options := optionsFor("http://" + listener.Addr().String())
	options.Targets[0].Body = []byte("{{uuid}}")
	options.AcceptEncoding = "gzip"
	r := connect(t, options).newRun(t.Context(), Plan{Connections: 1})
	r.start, r.end = mono.Now(), mono.Now().After(time.Hour)
	r.tallies = []*tally{{start: r.start}}
	w := r.newWorker(0)
	allocations := testing.AllocsPerRun(300, func() {
		now := mono.Now()
		if w.send(job{due: now, started: now}); w.outcome.status != http.StatusOK {
			t.Fatal(w.outcome.err)
		}
	})
	same(t, allocations, 0)
}

func TestPathsDigestTellsEndpointsApart(t *testing.T) {
	digest := func(paths ...string) string {
		var options Options
		for _, path := range paths {
			options.Targets = append(options.Targets, target.Target{URL: "http://a.test" + path})
		}
		w, err := options.compile()
		if err != nil {
			t.Fatal(err)
		}
		return w.paths
	}
	same(t, digest("/cart", "/items/8", "/items/{{seq}}?a=b"), digest("/items/7", "/cart"))
	if digest("/items/7", "/cart") == digest("/items/7", "/orders") {
		t.Error("another second path has the same digest")
	}
}
