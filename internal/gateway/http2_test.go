package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/wait"
)

func TestCookieFieldsAreJoinedForHTTP1(t *testing.T) {
	eachOf(t, anyHTTP2, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		f := gw.Dial().asClient()
		f.Headers(1, true, pseudo("GET", "/", "cookie: a=1", "accept: */*", "cookie: b=2")...)
		f.WantHeaders("200")
		wantField(t, gw.Origin.Received().Header, "Cookie", "a=1; b=2")
	})
}

func TestOneHeadersFrameStaysOne(t *testing.T) {
	eachOf(t, anyHTTP2, anyHTTP2, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startFramed(t, p.back, func(f *frames, stream uint32) {
			f.Headers(stream, true, ":status: 200", "content-type: application/grpc", "grpc-status: 5")
		})}})
		f := gw.Dial().asClient()
		f.Headers(1, false, pseudo("POST", "/a.B/C", "content-type: application/grpc", "te: trailers")...)
		headers := f.WantHeaders("200")
		want(t, "the frame ends the stream", headers.StreamEnded(), true)
		if fields := fmt.Sprint(headers.RegularFields()); !strings.Contains(fields, `"grpc-status" = "5"`) {
			t.Errorf("no grpc-status among %s", fields)
		}
		gw.WantCause("ok")
	})
}

// startFramed is an HTTP/2 server that calls answer at each request's head.
func startFramed(t *testing.T, speaks protocol, answer func(f *frames, stream uint32)) string {
	return startScripted(t, speaks, func(w *wire) {
		f := w.asServer()
		for frame := f.Next(); frame != nil; frame = f.Next() {
			if headers, ok := frame.(*http2.MetaHeadersFrame); ok {
				answer(f, headers.StreamID)
			}
		}
	})
}

func TestStreamsThatTheUpstreamDidNotProcessAreReplayed(t *testing.T) {
	for name, refuse := range map[string]func(*frames, uint32) error{
		"GOAWAY":         func(f *frames, stream uint32) error { return f.WriteGoAway(stream-2, http2.ErrCodeNo, nil) },
		"REFUSED_STREAM": func(f *frames, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeRefusedStream) },
	} {
		t.Run(name, func(t *testing.T) {
			eachOf(t, anyFront, anyHTTP2, func(t *testing.T, p pairing) {
				var requests atomic.Int64
				server := startFramed(t, p.back, func(f *frames, stream uint32) {
					if requests.Add(1) == 2 {
						_ = refuse(f, stream) // a failure shows as a 502
					} else {
						f.Headers(stream, true, ":status: 200")
					}
				})
				gw := p.start(t, setup{Servers: []string{server}})
				gw.WantOK(gw.Call("GET /"), "")
				want(t, "attempts", gw.WantOK(gw.Do(gw.Request("POST /", strings.NewReader("order"))), "").Attempts, 2)
				want(t, "attempts afterwards", gw.WantOK(gw.Call("GET /"), "").Attempts, 1)
			})
		})
	}
}

func TestStreamThatTheUpstreamAcceptedSurvivesGoAway(t *testing.T) {
	eachOf(t, onlyPlain, anyHTTP2, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startFramed(t, p.back, func(f *frames, stream uint32) {
			_ = f.WriteGoAway(stream, http2.ErrCodeNo, nil) // a failure shows as a 502
			f.Headers(stream, true, ":status: 200")
		})}})
		for range 3 {
			want(t, "attempts", gw.WantOK(gw.Call("POST /"), "").Attempts, 1)
		}
	})
}

func TestStreamThatTheUpstreamResetIsNotReplayed(t *testing.T) {
	eachOf(t, anyFront, anyHTTP2, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/reset", abort)})
		r := gw.Do(gw.Request("POST /reset", strings.NewReader("order")))
		gw.WantRefusal(r, http.StatusBadGateway, "upstream_broken")
		want(t, "upstream requests", gw.Origin.Requests.Load(), 1)

		gw.WantOK(gw.Call("GET /"), "")
		want(t, "upstream connections", gw.Origin.Connections.Load(), 1)
	})
}

func TestStreamsOfOneConnectionAreIndependent(t *testing.T) {
	eachOf(t, anyHTTP2, anyProtocol, func(t *testing.T, p pairing) {
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: onPath("/held", after(gate, says("late")))})
		kept := gw.Start(gw.Request("GET /held", nil))
		gw.Origin.Received()
		reset := gw.Start(gw.Request("GET /held", nil))
		gw.Origin.Received()

		reset.Abort()
		gw.WantCause("client_gone")
		gw.WantOK(gw.Call("GET /"), "")
		close(gate)
		gw.WantOK(kept.Reply(), "late")
	})
}

func TestRapidResetsLeaveNothingRunning(t *testing.T) {
	eachOf(t, anyHTTP2, cleartext, func(t *testing.T, p pairing) {
		var running atomic.Int64
		gw := p.start(t, setup{Origin: onPath("/held", func(w http.ResponseWriter, r *http.Request) {
			running.Add(1)
			defer running.Add(-1)
			hold(w, r)
		})})
		f := gw.Dial().asClient()
		f.Headers(1, true, pseudo("GET", "/held")...)
		gw.Origin.Received()
		for stream := uint32(3); stream < 400; stream += 2 {
			f.Headers(stream, true, pseudo("GET", "/held")...)
			_ = f.WriteRSTStream(stream, http2.ErrCodeCancel) // the gateway may have had enough
		}
		_ = f.WriteRSTStream(1, http2.ErrCodeCancel)

		gw.WantCause("client_gone")
		wait.Until(t, "the origin is idle", func() bool { return running.Load() == 0 })
		want(t, "status for another client", gw.Call("GET /").StatusCode, http.StatusOK)
	})
}

func TestEndlessHeadersEndTheConnection(t *testing.T) {
	t.Parallel()
	eachOf(t, anyHTTP2, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		w := gw.Dial()
		f := w.asClient()
		check(t, f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: f.block(pseudo("GET", "/")...)}))
		for i := range 64 {
			if f.WriteContinuation(1, false, f.block(fmt.Sprint("x-", i, ": ", strings.Repeat("~", 8000)))) != nil {
				break
			}
		}
		w.Rest()
		gw.WantMetric(1, connectionErrors, `cause="http2_violation"`)
		want(t, "upstream connections", gw.Origin.Connections.Load(), 0)
		gw.WantOK(gw.Call("GET /"), "")
	})
}

// An HTTP/2 field can hold what would be a line break, or a second request, in HTTP/1.1.
func TestHTTP2RequestCannotForgeHTTP1(t *testing.T) {
	requests := map[string][]string{
		"line break in a value": pseudo("GET", "/", "x-a: 1\r\nx-b: 2"),
		"line break in a path":  pseudo("GET", "/ HTTP/1.1\r\nx-b: 2"),
		"space in a path":       pseudo("GET", "/a HTTP/1.1"),
		"space in a query":      pseudo("GET", "/?a HTTP/1.1"),
		"space in a method":     pseudo("GET /admin", "/"),
		"relative path":         pseudo("GET", "a/b"),
		"space in a host":       {":method: GET", ":scheme: http", ":authority: a b", ":path: /"},
		"transfer coding":       pseudo("POST", "/", "transfer-encoding: chunked"),
	}
	eachOf(t, anyHTTP2, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for name, fields := range requests {
			f := gw.Dial().asClient()
			f.Headers(1, true, fields...)
			if headers, ok := f.Next().(*http2.MetaHeadersFrame); ok { // otherwise reset
				want(t, "status for "+name, headers.PseudoValue("status"), "400")
			}
		}
		want(t, "upstream connections", gw.Origin.Connections.Load(), 0)
	})
}

func TestHTTP2BodyMustMatchItsLength(t *testing.T) {
	eachOf(t, anyHTTP2, anyHTTP1, func(t *testing.T, p pairing) {
		var completed atomic.Int64
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); err != nil {
				abort(w, r)
			} else if len(body) > 0 || r.URL.Path == "/smuggled" {
				completed.Add(1)
			}
		}})
		for _, length := range []string{"0", "2", "1000"} {
			f := gw.Dial().asClient()
			f.Headers(1, false, pseudo("POST", "/", "content-length: "+length)...)
			check(t, f.WriteData(1, true, []byte(get("/smuggled"))))
			f.Next()
			gw.Logged()
		}
		gw.WantOK(gw.Call("GET /"), "")
		want(t, "bodies that reached the origin", completed.Load(), 0)
	})
}

func TestListenerWithoutHTTP2RefusesPriorKnowledge(t *testing.T) {
	gw := plain.start(t, setup{Listener: "http2: false"})
	gw.WantOK(gw.Call("GET /"), "")
	w := gw.Dial()
	w.Send(http2.ClientPreface)
	if r := w.Reply(); r.StatusCode < http.StatusBadRequest {
		t.Errorf("the preface got %s", r.Status)
	}
	w.WantClosed()
}

func TestPrefaceMayArriveAByteAtATime(t *testing.T) {
	w := plain.start(t, setup{}).Dial()
	for _, b := range http2.ClientPreface {
		w.Send(string(b))
	}
	f := newFrames(w)
	f.Headers(1, true, pseudo("GET", "/")...)
	f.WantHeaders("200")
}

// Were these believed or passed on, an HTTP/1.1 client would misread where the reply ends.
func TestHTTP2UpstreamCannotMisframeAReply(t *testing.T) {
	const body = "0\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged"
	for name, fields := range map[string][]string{
		"short length":    {":status: 200", "content-length: 2"},
		"zero length":     {":status: 200", "content-length: 0"},
		"long length":     {":status: 200", "content-length: 1000"},
		"two lengths":     {":status: 200", "content-length: 2", "content-length: 5"},
		"bad length":      {":status: 200", "content-length: five"},
		"transfer coding": {":status: 200", "transfer-encoding: chunked", fmt.Sprint("content-length: ", len(body))},
		"body in a 204":   {":status: 204"},
		"line break":      {":status: 200", "x-a: 1\r\ncontent-length: 5"},
	} {
		t.Run(name, func(t *testing.T) {
			gw := pairing{h1, h2c}.start(t, setup{
				Routes: []string{"{path: /, upstream: origin}", named("next", "path: /next")},
				Servers: []string{startFramed(t, h2c, func(f *frames, stream uint32) {
					f.Headers(stream, false, fields...)
					_ = f.WriteData(stream, true, []byte(body)) // the gateway may have had enough
				})},
			})
			w := gw.Dial()
			w.Send(get("/") + get("/next", "Connection: close"))
			if _, err := readReply(http.ReadResponse(w.in, nil)); err != nil {
				gw.WantCause("upstream_broken")
			} else if rest := w.Rest(); rest != "" && (strings.Contains(rest, "forged") || !strings.HasPrefix(rest, "HTTP/1.1 200")) {
				t.Errorf("after the reply: %q", rest)
			}
		})
	}
}

func TestUpstreamsStreamLimitQueuesNoRequest(t *testing.T) {
	eachOf(t, onlyPlain, anyHTTP2, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startFramed(t, p.back, func(f *frames, stream uint32) {
			_ = f.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1}) // as in Send
			f.Headers(stream, false, ":status: 200")
		})}})
		for range 3 { // each stays open, and so fills a connection
			want(t, "status", gw.Start(gw.Request("GET /", nil)).Head().StatusCode, http.StatusOK)
		}
	})
}

func TestSilentUpstreamConnectionIsPinged(t *testing.T) {
	t.Parallel()
	eachOf(t, onlyPlain, anyHTTP2, func(t *testing.T, p pairing) {
		pinged := make(chan struct{}, 8)
		gw := p.start(t, setup{Upstream: "probe_after: 1s", Servers: []string{startScripted(t, p.back, func(w *wire) {
			f := w.asServer()
			for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
				switch frame := frame.(type) {
				case *http2.MetaHeadersFrame:
					f.Headers(frame.StreamID, true, ":status: 200")
				case *http2.PingFrame:
					pinged <- struct{}{}
					return
				}
			}
		})}})
		gw.WantOK(gw.Call("GET /"), "")
		wait.Receive(t, pinged, "a ping")
	})
}
