package server_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/server"
)

func TestNestedBudgets(t *testing.T) {
	const ms = time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		wantEnd := func(at time.Duration, cause string) func(context.Context, context.CancelFunc) {
			return func(ctx context.Context, cancel context.CancelFunc) {
				t.Helper()
				defer cancel()
				<-ctx.Done()
				got := context.Cause(ctx)
				if time.Since(began) != at || got.Error() != cause || !errors.Is(got, context.DeadlineExceeded) {
					t.Errorf("at %v: %v; want at %v: %s", time.Since(began), got, at, cause)
				}
			}
		}
		request, cancel := server.WithBudget(t.Context(), "request", 800*ms)
		defer cancel()

		wantEnd(200*ms, "the cache budget of 200ms ran out")(server.WithBudget(request, "cache", 200*ms))
		wantEnd(750*ms, "the database budget of 550ms ran out")(server.WithRest(request, "database", 50*ms))
		wantEnd(750*ms, "the late budget of 0s ran out")(server.WithRest(request, "late", 100*ms))
		wantEnd(800*ms, "the request budget of 800ms ran out")(server.WithBudget(request, "greedy", time.Hour))
		wantEnd(800*ms, "the request budget of 800ms ran out")(server.WithRest(request, "last", 0))
	})
}

func TestRestOfNoDeadlineIsNoDeadline(t *testing.T) {
	ctx, cancel := server.WithRest(context.Background(), "database", time.Second)
	defer cancel()
	if deadline, ok := ctx.Deadline(); ok {
		t.Errorf("the deadline is %v", deadline)
	}
}

func TestBudgetAnswersOnlyForAHandlerThatDidNot(t *testing.T) {
	const timedOut = "the request budget of 10ms ran out\n"
	tests := map[string]struct {
		reply  func(http.ResponseWriter)
		status int
		body   string
	}{
		"/silent":  {func(http.ResponseWriter) {}, 504, timedOut},
		"/hinted":  {func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints) }, 504, timedOut},
		"/planned": {func(w http.ResponseWriter) { w.Header().Set("Content-Encoding", "gzip") }, 504, timedOut},
		"/bare":    {func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK) }, 504, timedOut},
		"/full":    {func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK); w.Write([]byte("stale")) }, 200, "stale"},
		"/status":  {func(w http.ResponseWriter) { w.WriteHeader(http.StatusAccepted) }, 202, ""},
		"/written": {func(w http.ResponseWriter) { w.Write([]byte("stale")) }, 200, "stale"},
		"/flushed": {func(w http.ResponseWriter) { w.(http.Flusher).Flush() }, 200, ""},
		"/copied":  {func(w http.ResponseWriter) { _, _ = io.CopyN(w, strings.NewReader("stale"), 5) }, 200, "stale"},
	}
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		handler := server.Budget(10 * time.Millisecond)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			tests[r.URL.Path].reply(w)
		}))
		g := start(t, p, server.Config{}, handler.ServeHTTP)
		for path, test := range tests {
			wantReply(t, g.get(path), test.status, test.body)
		}
		g.wantFaults(nil)
	})
}

func TestBudgetKeepsHijack(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		handler := server.Budget(10 * time.Millisecond)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			nc, _, err := w.(http.Hijacker).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer nc.Close()
			<-r.Context().Done()
			_, _ = io.WriteString(nc, "HTTP/1.1 200 OK\r\n\r\nraw")
		}))
		g := start(t, p, server.Config{}, handler.ServeHTTP)
		wantReply(t, g.get("/"), http.StatusOK, "raw")
		must(t, g.Shutdown(t.Context()))
		if log := g.log.String(); log != "" {
			t.Errorf("logged %s", log)
		}
	})
}
