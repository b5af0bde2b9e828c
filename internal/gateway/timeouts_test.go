package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/testenv"
	"example.com/plateau/internal/testkit/wait"
)

const (
	// brief is for a timeout that is meant to expire.
	brief = 150 * time.Millisecond
	// tick paces the traffic that keeps a timeout from expiring.
	tick = 25 * time.Millisecond
)

// ample is for a timeout that something must beat first, even on a busy machine.
var ample = func() time.Duration {
	if testenv.Raced() {
		return 2 * time.Second
	}
	return time.Second
}()

// timeouts returns that setting, from names and durations.
func timeouts(pairs ...any) string {
	var settings []string
	for i := 0; i < len(pairs); i += 2 {
		settings = append(settings, fmt.Sprint(pairs[i], ": ", pairs[i+1]))
	}
	return "timeouts: " + mapping(settings...)
}

// wantWaited checks that a timeout did not expire early. How late it may be is up
// to the machine.
func wantWaited(t *testing.T, since time.Time, timeout time.Duration) {
	t.Helper()
	if waited := time.Since(since); waited < timeout*9/10 {
		t.Errorf("a timeout of %v expired after %v", timeout, waited)
	}
}

// wantBeforeDefault is for the timeouts whose defaults are within patience.
func wantBeforeDefault(t *testing.T, since time.Time) {
	t.Helper()
	if waited := time.Since(since); waited >= 5*time.Second {
		t.Errorf("the timeout that was set had no effect: waited %v", waited)
	}
}

// drip writes text every tick, until that fails or the test ends.
func drip(t *testing.T, w io.Writer, text string) {
	for range delay.Every(t.Context(), tick) {
		if _, err := io.WriteString(w, text); err != nil {
			return
		}
	}
}

func TestSlowHeadGets408(t *testing.T) {
	t.Parallel()
	eachOf(t, anyHTTP1, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: timeouts("head", ample)})
		w := gw.Dial()
		w.Send(get("/"))
		gw.WantOK(w.Reply(), "")

		began := time.Now()
		w.Send("GET / HTTP/1.1\r\nX-Slow: ")
		go drip(t, w.Conn, "a") // progress buys no time
		gw.WantRefusal(w.Reply(), http.StatusRequestTimeout, "client_timeout")
		wantWaited(t, began, ample)
		wantBeforeDefault(t, began)
		w.WantClosed()
	})
}

func TestConnectionThatSendsNothingIsClosed(t *testing.T) {
	t.Parallel()
	eachOf(t, []protocol{h1, h1TLS, h2}, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Listener: timeouts("head", brief)})
		began := time.Now()
		gw.Dial().Rest()
		wantWaited(t, began, brief)
		wantBeforeDefault(t, began)
	})
}

func TestIdleConnectionIsClosed(t *testing.T) {
	t.Parallel()
	eachOf(t, anyProtocol, onlyPlain, func(t *testing.T, p pairing) {
		idle := ample / 2
		gw := p.start(t, setup{Listener: timeouts("idle", idle), Origin: func(http.ResponseWriter, *http.Request) {
			delay.Outlast(idle * 3 / 2) // a connection that awaits a reply is not idle
		}})
		w := gw.Dial()
		began := time.Now()
		if p.front.isHTTP2() {
			f := w.asClient()
			f.Headers(1, true, pseudo("GET", "/")...)
			f.WantHeaders("200")
			w.Rest()
		} else {
			w.Send(get("/"))
			gw.WantOK(w.Reply(), "")
			w.WantClosed() // a 408 could be taken for the reply to a request on its way
		}
		wantWaited(t, began, idle*5/2)
	})
}

func TestSilentUpstreamGets504(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: hold, Route: timeouts("first_byte", brief)})
		began := time.Now()
		e := gw.WantRefusal(gw.Call("GET /"), http.StatusGatewayTimeout, "upstream_timeout")
		wantWaited(t, began, brief)
		want(t, "attempts", e.Attempts, 1)
		wait.Receive(t, gw.Origin.Received().Context().Done(), "the upstream to be cancelled")

		gw.WantRefusal(gw.Do(gw.Request("POST /", unsized(noise(100_000)))), http.StatusGatewayTimeout, "upstream_timeout")
	})
}

func TestStalledHandshakeEndsAtTheConnectTimeout(t *testing.T) {
	t.Parallel()
	gw := pairing{h1, h1TLS}.start(t, setup{Servers: []string{stalledServer(t)}, Upstream: "retries: 0, " + timeouts("connect", brief)})
	began := time.Now()
	want(t, "phase", gw.WantRefusal(gw.Call("GET /"), http.StatusGatewayTimeout, "upstream_timeout").Phase, "connect")
	wantWaited(t, began, brief)
	wantBeforeDefault(t, began)
}

func TestStalledUploadGets408(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: hold, Route: timeouts("idle", brief)})
		call, body := gw.Upload("POST /")
		write(t, body, "start")
		gw.WantRefusal(call.Reply(), http.StatusRequestTimeout, "client_timeout")
	})
}

func TestStalledReplyIsCut(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		// The same limit is on the write to the client, which a busy machine may delay.
		idle := ample * 3 / 4
		gw := p.start(t, setup{Origin: stall, Route: timeouts("idle", idle)})
		began := time.Now()
		gw.Start(gw.Request("GET /", nil)).WantBroken()
		wantWaited(t, began, idle)
		gw.WantCause("upstream_timeout")
		wait.Receive(t, gw.Origin.Received().Context().Done(), "the upstream to be cancelled")
	})
}

func TestClientThatStopsReadingIsCut(t *testing.T) {
	t.Parallel()
	eachOf(t, anyFront, cleartext, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: timeouts("idle", ample), Origin: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, new(flood))
		}})
		call := gw.Start(gw.Request("GET /", nil))
		gw.WantCause("client_timeout")
		wait.Receive(t, gw.Origin.Received().Context().Done(), "the upstream to be cancelled")
		call.WantBroken()
	})
}

func TestUpstreamThatStopsReadingGets504(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, anyProtocol, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: after(nil, echo), Route: timeouts("idle", ample)})
		gw.WantRefusal(gw.Do(gw.Request("POST /", new(flood))), http.StatusGatewayTimeout, "upstream_timeout")
	})
}

func TestActiveBodiesOutlastEveryTimeout(t *testing.T) {
	t.Parallel()
	const ticks = 10
	dots := strings.Repeat(".", ticks)
	trickle := func(send func(string)) {
		for range delay.Repeat(ticks, ample/8) {
			send(".")
		}
	}
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{
			Listener: timeouts("head", ample, "idle", ample),
			Route:    timeouts("first_byte", ample, "idle", ample),
			Origin: onPath("/download", func(w http.ResponseWriter, _ *http.Request) {
				trickle(func(text string) { flush(w, text) })
			}),
		})
		download := gw.Start(gw.Request("GET /download", nil))
		upload, body := gw.Upload("POST /")
		trickle(func(text string) { write(t, body, text) })
		body.Close()
		gw.WantOK(upload.Reply(), dots)
		gw.WantOK(download.Reply(), dots)
	})
}

func TestTotalTimeoutBeforeTheReplyGets504(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: hold, Route: timeouts("total", brief)})
		began := time.Now()
		gw.WantRefusal(gw.Call("GET /"), http.StatusGatewayTimeout, "deadline")
		wantWaited(t, began, brief)
	})
}

// Every pairing must connect within the timeout, so this is never parallel.
func TestTotalTimeoutCutsAnActiveReply(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: timeouts("total", ample), Origin: func(w http.ResponseWriter, r *http.Request) {
			flush(w, "")
			for range delay.Every(r.Context(), ample/8) {
				flush(w, ".")
			}
		}})
		began := time.Now()
		gw.Start(gw.Request("GET /", nil)).WantBroken()
		wantWaited(t, began, ample)
		gw.WantCause("deadline")
	})
}

func TestInterimRepliesBuyTheUpstreamNoTime(t *testing.T) {
	t.Parallel()
	eachBack(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: timeouts("first_byte", brief), Origin: func(w http.ResponseWriter, r *http.Request) {
			for range delay.Every(r.Context(), tick) {
				w.WriteHeader(http.StatusProcessing)
			}
		}})
		gw.WantRefusal(gw.Call("GET /"), http.StatusGatewayTimeout, "upstream_timeout")
	})
}

func TestTotalTimeoutCoversConnectingAndUploading(t *testing.T) {
	t.Parallel()
	eachOf(t, anyProtocol, anyTLS, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{stalledServer(t)}, Upstream: timeouts("connect", 2*patience), Route: timeouts("total", brief)})
		want(t, "phase", gw.WantRefusal(gw.Call("GET /"), http.StatusGatewayTimeout, "deadline").Phase, "connect")

		gw = p.start(t, setup{Route: timeouts("total", brief)})
		call, body := gw.Upload("POST /")
		go drip(t, body, ".")
		gw.WantRefusal(call.Reply(), http.StatusGatewayTimeout, "deadline")
	})
}

func TestTotalTimeoutCutsAClientThatStopsReading(t *testing.T) {
	t.Parallel()
	eachOf(t, cleartext, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: timeouts("total", ample), Origin: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, new(flood))
		}})
		gw.Start(gw.Request("GET /", nil))
		gw.WantCause("deadline")
	})
}
