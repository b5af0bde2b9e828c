package server_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/plateau/internal/testkit/wait"
	"example.com/plateau/server"
)

func TestShutdownLetsRequestsFinish(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		draining, release := make(chan struct{}), make(chan struct{})
		g := start(t, p, server.Config{}, func(w http.ResponseWriter, r *http.Request) {
			<-server.Draining(r.Context())
			close(draining)
			<-release
			if r.Context().Err() == nil {
				hello(w, r)
			}
		})
		reply := g.background(g.request(http.MethodGet, "/", nil))
		g.wantConns(conns{active: 1})

		done := g.shutdown(t.Context())
		wait.Receive(t, draining, "the drain to begin")
		select {
		case err := <-done:
			t.Fatalf("Shutdown returned %v with a request running", err)
		default:
		}
		close(release)
		if got := wait.Receive(t, reply, "the response"); got.err != nil || got.body != "hello" {
			t.Errorf("reply: %q, %v", got.body, got.err)
		}
		must(t, wait.Receive(t, done, "the shutdown"))
		g.wantConns(conns{})
		g.wantFaults(nil)
	})
}

func TestDrainDelayFailsReadinessAndKeepsServing(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{DrainDelay: time.Hour}, hello)
		readiness := func() int {
			w := httptest.NewRecorder()
			g.Readiness().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			return w.Code
		}
		wantReply(t, g.get("/"), http.StatusOK, "hello")
		if got := readiness(); got != http.StatusOK {
			t.Errorf("readiness before the shutdown is %d", got)
		}

		ctx, hurry := context.WithCancel(t.Context())
		done := g.shutdown(ctx)
		if got := readiness(); got != http.StatusServiceUnavailable {
			t.Errorf("readiness during the shutdown is %d", got)
		}
		wantReply(t, g.get("/"), http.StatusOK, "hello")
		g.wantConns(conns{})

		// A client that comes back is served, and on HTTP/2 not sent away again.
		for range 3 {
			wantReply(t, g.get("/"), http.StatusOK, "hello")
		}
		accepted, open := uint64(4), conns{}
		if p.http2 {
			accepted, open = 2, conns{idle: 1}
		}
		g.wantConns(open)
		if got := g.Stats().Accepted; got != accepted {
			t.Errorf("%d connections, want %d", got, accepted)
		}
		hurry()
		must(t, wait.Receive(t, done, "the shutdown"))
	})
}

// net/http's own Shutdown drops this request without a word.
func TestShutdownAnswersARequestThatHasBegunToArrive(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		nc := g.dial()
		send(t, nc, "GET / HTTP/1.1\r\nHost: a\r\nX-Slow: ")
		idle := g.dial()
		exchange(t, idle, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		send(t, nc, "y")

		done := g.shutdown(t.Context())
		wantClosed(t, idle) // so the drain is well under way
		resp := exchange(t, nc, "es\r\n\r\n")
		if resp.StatusCode != http.StatusOK || !resp.Close {
			t.Errorf("got %s, with Connection: close %t", resp.Status, resp.Close)
		}
		must(t, wait.Receive(t, done, "the shutdown"))
	})
}

func TestShutdownUnderLoadLosesNoRequest(t *testing.T) {
	eachAlone(t, onlyHTTP1, func(t *testing.T, p protocol) {
		const clients = 8
		g := start(t, p, server.Config{}, hello)
		var wg sync.WaitGroup
		var toldToClose, busy atomic.Int32
		for range clients {
			nc := g.dial()
			wg.Go(func() {
				replies := bufio.NewReader(nc)
				for first := true; ; first = false {
					nc.Write([]byte("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx")) //nolint:errcheck // the read fails too
					resp, err := http.ReadResponse(replies, nil)
					if err != nil {
						t.Errorf("a request was lost: %v", err)
						return
					}
					resp.Body.Close()
					if first {
						busy.Add(1)
					}
					if resp.Close {
						toldToClose.Add(1)
						return
					}
				}
			})
		}
		wait.Until(t, "every client is busy", func() bool { return busy.Load() == clients })
		must(t, g.Shutdown(t.Context()))
		wg.Wait()
		if got := toldToClose.Load(); got != clients {
			t.Errorf("%d of %d clients were told to close", got, clients)
		}
	})
}

func TestShutdownSendsGoAwayToIdleConnections(t *testing.T) {
	each(t, onlyHTTP2, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		peer := g.dialHTTP2()
		g.wantConns(conns{idle: 1})
		done := g.shutdown(t.Context())
		peer.wantGoAway()
		peer.Close()
		must(t, wait.Receive(t, done, "the shutdown"))
	})
}

func TestShutdownCutsWhatOutlastsIt(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		cause := make(chan error, 1)
		g := start(t, p, server.Config{DrainTimeout: 50 * time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			cause <- context.Cause(r.Context())
		})
		resp := g.get("/")

		err := g.Shutdown(t.Context())
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "connections: 1, requests: 1") {
			t.Errorf("Shutdown: %v", err)
		}
		if again := g.Shutdown(t.Context()); !errors.Is(again, err) {
			t.Errorf("a second Shutdown: %v", again)
		}
		if err := wait.Receive(t, cause, "the cause"); !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("the handler was cancelled by %v", err)
		}
		if _, err := io.ReadAll(resp.Body); err == nil {
			t.Error("a reply that was cut ended cleanly")
		}
		g.wantOnly(server.CutAtShutdown)
	})
}

func TestShutdownEndsThoughAHandlerNeverDoes(t *testing.T) {
	t.Parallel()
	g := start(t, http1, server.Config{DrainTimeout: -1}, func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		<-t.Context().Done()
	})
	g.get("/")
	ctx, cancel := context.WithCancel(t.Context())
	done := g.shutdown(ctx)
	cancel()
	if err := wait.Receive(t, done, "the shutdown"); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
}

func TestShutdownWaitsForAWebSocketToSayGoodbye(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, func(w http.ResponseWriter, r *http.Request) {
			ws, err := websocket.Accept(w, r, nil)
			if err != nil {
				t.Error(err)
				return
			}
			draining := server.Draining(r.Context())
			go func() { // the connection outlives its handler
				<-draining
				ws.Close(websocket.StatusGoingAway, "restarting")
			}()
		})
		ws, _, err := websocket.Dial(t.Context(), g.url, &websocket.DialOptions{HTTPClient: g.client})
		must(t, err)
		defer ws.CloseNow() //nolint:errcheck // it is closed by then
		g.wantConns(conns{hijacked: 1})

		done := g.shutdown(t.Context())
		if _, _, err := ws.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusGoingAway {
			t.Errorf("the WebSocket ended with %v", err)
		}
		must(t, wait.Receive(t, done, "the shutdown"))
		g.wantFaults(nil)
	})
}

func TestShutdownCutsAHijackedConnection(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{DrainTimeout: 50 * time.Millisecond}, func(w http.ResponseWriter, _ *http.Request) {
			if _, _, err := w.(http.Hijacker).Hijack(); err != nil {
				t.Error(err)
			}
		})
		nc := g.dial()
		send(t, nc, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		g.wantConns(conns{hijacked: 1})
		if err := g.Shutdown(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown: %v", err)
		}
		wantClosed(t, nc)
		g.wantOnly(server.CutAtShutdown)
	})
}

func TestRunReturnsAfterTheDrain(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	var finished atomic.Bool
	s := server.New(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		<-server.Draining(r.Context())
		hello(w, r)
		finished.Store(r.Context().Err() == nil)
	}), server.Config{})
	ln := listen(t)
	nc, err := net.Dial("tcp", ln.Addr().String())
	must(t, err)
	defer nc.Close()
	send(t, nc, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")

	must(t, s.Run(ctx, ln))
	if !finished.Load() {
		t.Error("Run returned before the handler had finished")
	}
	if err := s.Serve(listen(t)); !errors.Is(err, http.ErrServerClosed) {
		t.Errorf("Serve after a shutdown: %v", err)
	}
}

func TestRunReportsAFailedListener(t *testing.T) {
	ln := listen(t)
	ln.Close()
	if err := server.New(nil, server.Config{}).Run(t.Context(), ln); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Run: %v", err)
	}
}

func TestDrainingIsNilOutsideAServer(t *testing.T) {
	if server.Draining(t.Context()) != nil {
		t.Error("got a channel")
	}
}
