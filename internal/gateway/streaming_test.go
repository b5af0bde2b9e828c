package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

// relay sends each of events as it comes, after the head, until they end.
func relay(events <-chan string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		flush(w, "")
		for {
			select {
			case event, ok := <-events:
				if !ok {
					return
				}
				flush(w, event)
			case <-r.Context().Done():
				return
			}
		}
	}
}

// parrot sends each piece of the body back as it comes.
func parrot(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	flush(w, "")
	buf := make([]byte, 32<<10)
	for {
		n, err := r.Body.Read(buf)
		flush(w, string(buf[:n]))
		if err != nil {
			return
		}
	}
}

// stall sends the head and "start", and then nothing.
func stall(w http.ResponseWriter, r *http.Request) {
	flush(w, "start")
	hold(w, r)
}

func TestEventsComeAsTheyAreSent(t *testing.T) {
	for name, field := range map[string][2]string{
		"event stream": {"Content-Type", "text/event-stream"},
		"sized":        {"Content-Length", "27"},
	} {
		t.Run(name, func(t *testing.T) {
			eachPairing(t, func(t *testing.T, p pairing) {
				events := make(chan string, 1)
				gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set(field[0], field[1])
					relay(events)(w, r)
				}})
				call := gw.Start(gw.Request("GET /", nil))
				head := call.Head()
				wantField(t, head.Header, field[0], field[1])
				for i := range 3 {
					event := fmt.Sprintf("data: %d\n\n", i)
					events <- event
					wantNext(t, head.Body, event)
				}
				close(events)
				gw.WantOK(call.Reply(), "")
			})
		})
	}
}

func TestBothBodiesStreamAtOnce(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: parrot})
		call, body := gw.Upload("POST /")
		for _, word := range []string{"one", "two", noise(20_000)} {
			write(t, body, word)
			wantNext(t, call.Head().Body, word)
		}
		body.Close()
		gw.WantOK(call.Reply(), "")
	})
}

// A flood is a body that goes on until it is stopped.
type flood struct {
	sent    atomic.Int64
	stopped atomic.Bool
}

func (f *flood) Read(p []byte) (int, error) {
	if f.stopped.Load() {
		return 0, io.EOF
	}
	clear(p)
	f.sent.Add(int64(len(p)))
	return len(p), nil
}

// awaitBlocked waits until the flood makes no progress. If that takes more than
// the buffers of four sockets can hold, the gateway is keeping it.
func (f *flood) awaitBlocked(t *testing.T) {
	t.Helper()
	var before int64
	for range delay.Every(t.Context(), 150*time.Millisecond) {
		sent := f.sent.Load()
		if sent > 64<<20 {
			t.Fatalf("%d MiB were accepted though nobody reads them", sent>>20)
		}
		if sent > 0 && sent == before {
			return
		}
		before = sent
	}
}

// Filling the buffers is costly, and TLS adds only cost to these.
var cleartext = []protocol{h1, h2c}

func TestSlowClientHoldsBackTheUpstream(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, cleartext, func(t *testing.T, p pairing) {
		var download flood
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, &download) }})
		head := gw.Start(gw.Request("GET /", nil)).Head()
		download.awaitBlocked(t)
		download.stopped.Store(true)
		n, err := io.Copy(io.Discard, head.Body)
		check(t, err)
		want(t, "bytes received", n, download.sent.Load())
		want(t, "bytes logged", gw.WantCause("ok").BytesOut, n)
	})
}

func TestSlowUpstreamHoldsBackTheClient(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, cleartext, func(t *testing.T, p pairing) {
		var upload flood
		blocked := make(chan struct{})
		gw := p.start(t, setup{Origin: after(blocked, func(w http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, n)
		})})
		call := gw.Start(gw.Request("POST /", &upload))
		upload.awaitBlocked(t)
		upload.stopped.Store(true)
		close(blocked)
		r := call.Reply()
		want(t, "bytes logged", gw.WantOK(r, fmt.Sprint(upload.sent.Load())).BytesIn, upload.sent.Load())
	})
}

func TestBlockedStreamHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	eachOf(t, []protocol{h2c}, []protocol{h2c}, func(t *testing.T, p pairing) {
		var download flood
		gw := p.start(t, setup{Origin: onPath("/download", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, &download) })})
		gw.Start(gw.Request("GET /download", nil)).Head()
		download.awaitBlocked(t)
		body := noise(6 << 20) // more than the windows that the blocked stream has filled
		gw.WantOK(gw.Do(gw.Request("POST /", unsized(body))), body)
	})
}

func TestUpstreamDyingMidReplyBreaksTheReply(t *testing.T) {
	for name, length := range map[string][]string{"unsized": nil, "sized": {"1000"}} {
		t.Run(name, func(t *testing.T) {
			eachPairing(t, func(t *testing.T, p pairing) {
				gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
					w.Header()["Content-Length"] = length
					stall(w, r)
				}})
				call := gw.Start(gw.Request("GET /", nil))
				wantNext(t, call.Head().Body, "start")
				gw.Origin.Close()
				call.WantBroken()
				e := gw.WantCause("upstream_broken")
				want(t, "attempts", e.Attempts, 1)
				want(t, "phase", e.Phase, "stream")
			})
		})
	}
}

func TestBrokenReplyIsNoCleanCloseToHTTP10(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: stall})
		w := gw.Dial()
		w.Send(message("GET / HTTP/1.0"))
		w.ReadHead()
		wantNext(t, w, "start")
		gw.Origin.Close()
		gw.WantCause("upstream_broken")
		if _, err := io.ReadAll(w); err == nil {
			t.Error("the reply ended cleanly")
		}
	})
}

func TestClientDyingMidUploadBreaksTheUpload(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		ended := make(chan error, 1)
		gw := p.start(t, setup{Origin: func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.Copy(io.Discard, r.Body)
			ended <- err
			<-r.Context().Done()
		}})
		call, body := gw.Upload("POST /")
		write(t, body, "half of it")
		gw.Origin.Received()
		call.Abort()
		if wait.Receive(t, ended, "the end of the upload") == nil {
			t.Error("the origin took half an upload for a whole one")
		}
		gw.WantCause("client_gone")
	})
}

func TestClientHangingUpCancelsTheUpstream(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/held", hold)})
		call := gw.Start(gw.Request("GET /held", nil))
		seen := gw.Origin.Received()
		call.Abort()
		wait.Receive(t, seen.Context().Done(), "the upstream to be cancelled")
		e := gw.WantCause("client_gone")
		want(t, "attempts", e.Attempts, 1)
		want(t, "phase", e.Phase, "wait")
		want(t, "logged status", e.Status, 499)

		gw.WantOK(gw.Call("GET /"), "")
		if log := gw.Log.String(); strings.Contains(log, gw.Origin.Addr) {
			t.Errorf("the server is blamed:\n%s", log)
		}
	})
}

func TestClientLeavingASilentStreamCancelsTheUpstream(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: stall})
		call := gw.Start(gw.Request("GET /", nil))
		wantNext(t, call.Head().Body, "start")
		call.Abort()
		wait.Receive(t, gw.Origin.Received().Context().Done(), "the upstream to be cancelled")
		gw.WantCause("client_gone")
	})
}

func TestEarlyRefusalOfAnUploadReachesTheClient(t *testing.T) {
	wantRefusal := func(gw *rig) {
		req := gw.Request("POST /", io.LimitReader(new(flood), 30<<20))
		req.ContentLength = 30 << 20
		r := gw.Do(req)
		want(gw.t, "status", r.StatusCode, http.StatusRequestEntityTooLarge)
		want(gw.t, "body", r.Text, "too big\n")
		gw.WantCause("ok")
	}
	t.Run("upstream lingers", func(t *testing.T) {
		eachPairing(t, func(t *testing.T, p pairing) {
			wantRefusal(p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, "too big", http.StatusRequestEntityTooLarge)
			}}))
		})
	})
	t.Run("upstream closes at once", func(t *testing.T) {
		eachOf(t, anyFront, anyHTTP1, func(t *testing.T, p pairing) {
			refusal := message("HTTP/1.1 413 Content Too Large", "Content-Length: 8", "Connection: close") + "too big\n"
			wantRefusal(p.start(t, setup{Servers: []string{startReplying(t, p.back, refusal)}}))
		})
	})
}
