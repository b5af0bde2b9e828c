package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

const (
	evictionsTotal = "plateau_evictions_total"
	behindProxy    = "trusted_proxies: 127.0.0.1"
)

// caps are the ways to leave room for four clients' requests, by the resource that is then short.
var caps = map[string]string{"connections": "max_connections: 4", "in_flight": "self_protection: {max_in_flight: 4}"}

func eachCap(t *testing.T, test func(t *testing.T, resource, top string)) {
	t.Parallel()
	atOnce(t, caps, test)
}

// atOnce runs cases together, since they mostly wait.
func atOnce[T any](t *testing.T, cases map[string]T, test func(*testing.T, string, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, name, c) }) })
	}
	running.Wait()
}

func forClient(addr string) string { return "X-Forwarded-For: " + addr }

// occupiable is an origin with a path for each way of holding on to the gateway.
func occupiable(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/held":
		hold(w, r)
	case "/endless":
		for piece, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = w.Write(piece)
		}
	case "/tunnel":
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, message("HTTP/1.1 101 Switching Protocols", "Connection: upgrade", "Upgrade: echo"))
			_, _ = io.Copy(conn, conn) // until either side ends
		}
	default:
		echo(w, r)
	}
}

// Fill sends text on n connections, and waits until the origin has each request.
func (gw *rig) Fill(n int, text string) (wires []*wire) {
	for range n {
		w := gw.Dial()
		w.Send(text)
		gw.Origin.Received()
		wires = append(wires, w)
	}
	return wires
}

// WantServed calls until a request gets through.
func (gw *rig) WantServed(fields ...string) {
	gw.t.Helper()
	wait.Until(gw.t, "a newcomer is served", func() bool { return gw.Call("GET /", fields...).StatusCode == http.StatusOK })
}

// FirstEvicted skips the access log to the first request that was evicted.
func (gw *rig) FirstEvicted() entry {
	gw.t.Helper()
	for {
		if e := gw.Logged(); e.Cause == "evicted" {
			return e
		}
	}
}

// keepSending sends text on w fifty times a second, until the test ends.
func (w *wire) keepSending(text string) {
	go func() {
		for range delay.Every(w.t.Context(), 20*time.Millisecond) {
			w.Send(text)
		}
	}()
}

var (
	longUpload = post("/held", "Content-Length: 100000000")
	openTunnel = get("/tunnel", "Connection: upgrade", "Upgrade: echo")
)

func TestWhatHasStalledGivesWayToItsOwnAddress(t *testing.T) {
	type stall struct{ request, then, path string }
	stalls := map[string]stall{
		"upload":       {request: longUpload, path: "/held"},
		"trickle":      {request: longUpload, then: "x", path: "/held"},
		"unread reply": {request: get("/endless"), path: "/endless"},
		"idle tunnel":  {request: openTunnel, path: "/tunnel"},
	}
	eachCap(t, func(t *testing.T, resource, top string) {
		atOnce(t, stalls, func(t *testing.T, _ string, s stall) {
			eachOf(t, anyHTTP1, onlyPlain, func(t *testing.T, p pairing) {
				gw := p.start(t, setup{Origin: occupiable, Top: top})
				for _, w := range gw.Fill(4, s.request) {
					w.keepSending(s.then)
				}
				gw.WantServed()
				want(t, "path of the evicted request", gw.FirstEvicted().Path, s.path)
				gw.WantMetric(1, evictionsTotal, `resource="`+resource+`"`, `reason="stalled"`)
			})
		})
	})
}

// An evicted client is told within a quarter of a second or not at all. Parallel tests can
// delay each other for longer, so those that expect the message are never parallel.
func TestAnEvictionIsExplainedEverywhere(t *testing.T) {
	gw := plain.start(t, setup{Origin: occupiable, Top: "max_connections: 1"})
	stalled := gw.Fill(1, longUpload)[0]
	gw.WantServed()

	r := stalled.Reply()
	wantProblem(t, r, http.StatusServiceUnavailable)
	wantField(t, r.Header, "Retry-After", "1")
	want(t, "the reply names the cause", strings.Contains(r.Text, `"cause":"evicted"`), true)
	stalled.WantClosed()
	want(t, "logged status", gw.FirstEvicted().Status, http.StatusServiceUnavailable)
	line := gw.WantLog("is evicting stalled requests and connections: connections have reached max_connections")
	want(t, "the log names the client", strings.Contains(line, "client=127.0.0.1"), true)

	var report status.Report
	wait.Until(t, "the status shows it", func() bool {
		_, page := gw.Admin("/status")
		check(t, json.Unmarshal([]byte(page), &report))
		return len(report.Shortages) > 0
	})
	s := report.Shortages[0]
	want(t, "shortage", fmt.Sprintf("%s %s %d %s", s.Action, s.Reason, s.Count, s.Client), "evict connections 1 127.0.0.1")
}

func TestASlowHeadOrHandshakeGivesWay(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Top: "max_connections: 1", Listener: "timeouts: {head: 1h, handshake: 1h}"})
		slow := gw.DialTCP()
		if p.front.isTLS() {
			slow.Send("\x16\x03\x01\x10\x00")
		} else {
			slow.Send("GET / HTTP/1.1\r\nX: ")
		}
		slow.keepSending("x")
		gw.WantServed()
		gw.WantMetric(1, evictionsTotal, `reason="stalled"`)
		slow.Rest()
	})
}

func TestAStalledStreamGivesWayAlone(t *testing.T) {
	atOnce(t, map[string][]string{"upload": pseudo("POST", "/held"), "unread reply": pseudo("GET", "/endless")}, func(t *testing.T, name string, fields []string) {
		eachOf(t, anyHTTP2, cleartext, func(t *testing.T, p pairing) {
			gate := make(chan struct{})
			gw := p.start(t, setup{Top: "self_protection: {max_in_flight: 2}", Origin: func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/slow" {
					after(gate, echo)(w, r)
				} else {
					occupiable(w, r)
				}
			}})
			f := gw.Dial().asClient()
			check(t, f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
			f.Headers(1, true, pseudo("GET", "/slow")...)
			gw.Origin.Received()
			f.Headers(3, name != "upload", fields...)
			gw.Origin.Received()

			gw.WantServed()
			if name == "upload" {
				want(t, "stream", f.WantHeaders("503").StreamID, 3)
			} else {
				f.WantHeaders("200")
				want(t, "next frame", f.Next().Header().Type, http2.FrameRSTStream)
			}
			gw.FirstEvicted()
			close(gate)
			frame := f.Next()
			for frame.Header().StreamID != 1 {
				frame = f.Next()
			}
			want(t, "the other stream's status", frame.(*http2.MetaHeadersFrame).PseudoValue("status"), "200")
		})
	})
}

// A pause of fair.Grace in the test itself would be a stall, so this is never parallel.
func TestWhatMovesOrWaitsAloneForTheServiceIsKeptFromItsOwnAddress(t *testing.T) {
	atOnce(t, caps, func(t *testing.T, _, top string) {
		gw := plain.start(t, setup{Top: top, Origin: func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Expect") != "" {
				<-r.Context().Done() // without asking for the body
				return
			}
			occupiable(w, r)
		}})
		gw.Fill(1, get("/held"))
		gw.Fill(1, post("/", "Content-Length: 5", "Expect: 100-continue"))
		gw.Fill(1, longUpload)[0].keepSending(strings.Repeat("x", 1000))
		gw.Fill(1, openTunnel)[0].keepSending("x")

		for range delay.Repeat(15, fair.Grace/5) {
			gw.Dial().Send(get("/"))
		}
		want(t, "evictions", gw.Metric(evictionsTotal), 0)
		want(t, "requests at the origin", gw.Origin.Requests.Load(), 4)
	})
}

func TestLongPollsGiveWayToOtherCallsFromTheirOwnAddress(t *testing.T) {
	eachCap(t, func(t *testing.T, resource, top string) {
		gw := plain.start(t, setup{Origin: occupiable, Top: top})
		gw.Fill(4, get("/held"))
		gw.WantServed()
		want(t, "path of the evicted request", gw.FirstEvicted().Path, "/held")
		gw.WantMetric(1, evictionsTotal, `resource="`+resource+`"`, `reason="over_share"`)
	})
}

func TestNobodyIsEvictedUnlessSomethingIsShortAndTheModeEnforces(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]string{"room": "", "observe": "max_connections: 1, self_protection: observe"}, func(t *testing.T, _, top string) {
		gw := plain.start(t, setup{Top: top})
		stalled := gw.Fill(1, post("/", "Content-Length: 4", "Connection: close"))[0]
		newcomer := gw.Dial()
		newcomer.Send(get("/"))
		delay.Outlast(2 * fair.Grace)
		stalled.Send("late")
		want(t, "reply to the upload", stalled.Reply().Text, "late")
		want(t, "status", newcomer.Reply().StatusCode, http.StatusOK)
	})
}

func TestTheClientThatHoldsMostGivesWay(t *testing.T) {
	// Each names the client of a connection, and returns the bytes of its request.
	type naming struct {
		listener string
		request  func(addr, path string) string
	}
	namings := map[string]naming{
		"X-Forwarded-For": {behindProxy, func(addr, path string) string { return get(path, forClient(addr)) }},
		"PROXY":           {proxyProtocol, func(addr, path string) string { return "PROXY TCP6 " + addr + " ::1 1 2\r\n" + get(path) }},
	}
	eachCap(t, func(t *testing.T, resource, top string) {
		atOnce(t, namings, func(t *testing.T, _ string, n naming) {
			gw := plain.start(t, setup{Origin: occupiable, Top: top, Listener: n.listener})
			gw.Fill(1, n.request("2001:db8:1::1", "/held"))
			for i := range 3 {
				gw.Fill(1, n.request(fmt.Sprint("2001:db8:2::", i+1), "/held"))
			}
			another := gw.Dial()
			if another.Send(n.request("2001:db8:2::9", "/held")); resource == "in_flight" {
				gw.WantRefusal(another.Reply(), http.StatusServiceUnavailable, "gateway_overloaded")
			} else {
				another.WantSilence()
			}

			polite := gw.Dial()
			polite.Send(n.request("2001:db8:3::1", "/"))
			want(t, "status", polite.Reply().StatusCode, http.StatusOK)
			want(t, "evicted client", gw.FirstEvicted().Client, "2001:db8:2::1")
			gw.WantMetric(1, evictionsTotal, `resource="`+resource+`"`, `reason="over_share"`)
			want(t, "requests at the origin", gw.Origin.Requests.Load(), 5)
		})
	})
}

func TestAClientBehindAQueueOfTheHogsIsReached(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: occupiable, Top: caps["connections"], Listener: behindProxy})
	poll := get("/held", forClient("192.0.2.1"))
	gw.Fill(4, poll)
	for range 2 * front.MaxWaiting {
		gw.Dial().Send(poll)
	}
	want(t, "status", gw.Call("GET /", forClient("192.0.2.2")).StatusCode, http.StatusOK)
	want(t, "status of those that were refused", gw.WantCause("gateway_overloaded").Status, http.StatusServiceUnavailable)
	gw.WantLog("no room for more connections")
	gw.WantMetric(1, evictionsTotal)
}

func TestACompleteRequestWaitsForAnUploadToStall(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: occupiable, Top: "self_protection: {max_in_flight: 1}"})
	gw.Fill(1, longUpload)
	gw.WantMetric(1, "plateau_requests_in_flight")
	want(t, "status of the first try", gw.Call("GET /").StatusCode, http.StatusOK)
	gw.WantMetric(0, "plateau_requests_in_flight")
}

func TestAFullHeapEvictsWhatHasStalledWithNoNewcomer(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: occupiable})
	gw.Fill(1, get("/held?poll"))
	gw.Fill(64, post("/", "Content-Length: 5"))
	runtime.GC() // the live heap is known only after one
	check(t, gw.Reload(gw.Config(setup{Top: "self_protection: {max_heap: 1KB}"})))
	for range 16 {
		want(t, "method of an evicted request", gw.FirstEvicted().Method, "POST")
	}
	gw.WantLog("is evicting stalled requests and connections: its live heap has reached the ceiling")
}

// A pause of fair.Grace in the test itself would be a stall, so this is never parallel.
func TestAReaderThatIsSlowButSteadyIsKept(t *testing.T) {
	gw := plain.start(t, setup{Origin: occupiable, Top: "self_protection: {max_in_flight: 1}"})
	reader := gw.Fill(1, get("/endless"))[0]
	for range delay.Repeat(30, fair.Grace/10) {
		_, err := io.CopyN(io.Discard, reader, 32<<10)
		check(t, err)
		gw.Dial().Send(get("/"))
	}
	want(t, "evictions", gw.Metric(evictionsTotal), 0)
}

func TestLowPriorityTakesNoPlaceFromWorkThatProgresses(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: occupiable, Top: caps["in_flight"], Listener: behindProxy, Routes: routesByPriority})
	gw.Fill(4, get("/held", forClient("192.0.2.1")))
	gw.WantShed("GET /low", "gateway_overloaded")
	want(t, "status at normal priority", gw.Call("GET /").StatusCode, http.StatusOK)
}

func TestAnHTTP2ConnectionGivesWayOnlyIfAllItsStreamsHaveStalled(t *testing.T) {
	eachOf(t, anyHTTP2, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: occupiable, Top: "max_connections: 2"})
		mixed := gw.Dial().asClient()
		mixed.Headers(1, false, pseudo("POST", "/held")...)
		mixed.Headers(3, true, pseudo("GET", "/held")...)
		stalled := gw.Dial().asClient()
		stalled.Headers(1, false, pseudo("POST", "/stalled")...)
		for range 3 {
			gw.Origin.Received()
		}

		gw.WantServed()
		want(t, "path of the evicted request", gw.FirstEvicted().Path, "/stalled")
		told := false
		for frame := stalled.Next(); frame != nil; frame = stalled.Next() {
			told = told || frame.Header().Type == http2.FrameGoAway
		}
		want(t, "a GOAWAY came before the end", told, true)
		gw.WantMetric(1, evictionsTotal)
	})
}
