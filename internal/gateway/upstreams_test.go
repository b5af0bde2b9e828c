package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/wait"
)

func TestRoundRobinFollowsTheWeights(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		light, heavy := startOrigin(t, p.back, says("l")), startOrigin(t, p.back, says("H"))
		gw := p.start(t, setup{Upstream: "balance: round_robin", Servers: []string{light.URL, fmt.Sprintf("{url: %q, weight: 3}", heavy.URL)}})
		var order string
		for range 40 {
			order += gw.Call("GET /").Text
		}
		want(t, "turns of the light server in "+order, strings.Count(order, "l"), 10)
		want(t, "turns of the heavy server in "+order, strings.Count(order, "H"), 30)
	})
}

func TestLeastLoadedAvoidsABusyServer(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		busy := make(chan string, 1)
		server := func(name string) string {
			return startOrigin(t, p.back, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/held" {
					busy <- name
					hold(w, r)
				}
				fmt.Fprint(w, name)
			}).URL
		}
		gw := p.start(t, setup{Servers: []string{server("a"), server("b")}})
		answers := func(n int) (names string) {
			for range n {
				names += gw.Call("GET /").Text
				gw.WantCause("ok") // the request no longer counts as load
			}
			return names
		}
		if names := answers(30); !strings.Contains(names, "a") || !strings.Contains(names, "b") {
			t.Errorf("one of two idle servers got everything: %s", names)
		}
		gw.Start(gw.Request("GET /held", nil))
		avoided := wait.Receive(t, busy, "the held request")
		want(t, "requests to the busy server", strings.Count(answers(10), avoided), 0)
	})
}

func TestSteadyLoadOpensNoNewConnections(t *testing.T) {
	const concurrent = 20
	eachOf(t, cleartext, anyProtocol, func(t *testing.T, p pairing) {
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: after(gate, echo)})
		wave := func() {
			var calls []*call
			for range concurrent {
				calls = append(calls, gw.Start(gw.Request("GET /", nil)))
				gw.Origin.Received()
			}
			for range calls {
				gate <- struct{}{}
			}
			for _, call := range calls {
				gw.WantOK(call.Reply(), "")
			}
		}
		wave()
		wave()
		wave()
		if p.back.isHTTP2() {
			want(t, "upstream connections", gw.Origin.Connections.Load(), 1)
		} else {
			want(t, "upstream connections", gw.Origin.Connections.Load(), concurrent)
		}
	})
}

func TestUnusedUpstreamConnectionIsClosed(t *testing.T) {
	t.Parallel()
	eachBack(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Upstream: timeouts("idle", ample)})
		gw.WantOK(gw.Call("GET /"), "")
		wait.Until(t, "the connection is closed", func() bool { return gw.Origin.Closed.Load() == gw.Origin.Connections.Load() })
		want(t, "attempts", gw.WantOK(gw.Call("POST /"), "").Attempts, 1)
	})
}

func TestWarmConnectionsPrecedeTheFirstRequest(t *testing.T) {
	eachOf(t, onlyPlain, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Upstream: "warm_connections: 3"})
		wait.Until(t, "three connections are open", func() bool { return gw.Origin.Connections.Load() == 3 })
		want(t, "upstream requests", gw.Origin.Requests.Load(), 0)
		gw.WantOK(gw.Call("GET /"), "")
	})
}

var okReply = message("HTTP/1.1 200 OK", "Content-Length: 2") + "ok"

func TestStaleConnectionIsNoticedBeforeReuse(t *testing.T) {
	for name, spoil := range map[string]func(*wire){
		"closed":      func(w *wire) { _ = w.Conn.(interface{ CloseWrite() error }).CloseWrite() },
		"stray bytes": func(w *wire) { w.Send(message("HTTP/1.1 200 OK", "Content-Length: 5") + "stray") },
	} {
		t.Run(name, func(t *testing.T) {
			eachOf(t, onlyPlain, anyHTTP1, func(t *testing.T, p pairing) {
				pooled, dropped := make(chan *wire, 2), make(chan struct{}, 2)
				gw := p.start(t, setup{Upstream: "retries: 0", Servers: []string{startScripted(t, p.back, func(w *wire) {
					w.ReadHead()
					w.Send(okReply)
					pooled <- w
					w.ReadHead()
					dropped <- struct{}{}
				})}})
				gw.WantOK(gw.Call("POST /"), "ok")
				spoil(wait.Receive(t, pooled, "the first reply"))
				wait.Receive(t, dropped, "the gateway to drop the connection")
				gw.WantOK(gw.Call("POST /"), "ok")
			})
		})
	}
}

func TestBytesAfterAReplyReachNobody(t *testing.T) {
	eachOf(t, anyProtocol, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startScripted(t, p.back, func(w *wire) {
			for w.ReadHead() != "" {
				w.Send(okReply + message("HTTP/1.1 200 OK", "Content-Length: 6") + "secret")
			}
		})}})
		gw.WantOK(gw.Call("GET /"), "ok")
		gw.WantOK(gw.Call("HEAD /"), "") // here even the "ok" is stray
		gw.WantOK(gw.Call("POST /"), "ok")
	})
}

func TestConnectionClosedUnderARequestIsRetriedOnlyIfIdempotent(t *testing.T) {
	eachOf(t, anyProtocol, anyHTTP1, func(t *testing.T, p pairing) {
		var posts atomic.Int64
		// Each connection closes just as its second request arrives.
		gw := p.start(t, setup{Servers: []string{startScripted(t, p.back, func(w *wire) {
			for first := true; ; first = false {
				r, err := http.ReadRequest(w.in)
				if err != nil {
					return
				}
				body, _ := io.ReadAll(r.Body)
				if r.Method == http.MethodPost {
					posts.Add(1)
				}
				if !first {
					return
				}
				w.Send(message("HTTP/1.1 200 OK", fmt.Sprint("Content-Length: ", len(body))) + string(body))
			}
		})}})
		gw.WantOK(gw.Call("GET /"), "")
		want(t, "attempts", gw.WantOK(gw.Call("GET /"), "").Attempts, 2)
		want(t, "attempts", gw.WantOK(gw.Do(gw.Request("PUT /", strings.NewReader("state"))), "state").Attempts, 2)
		gw.WantRefusal(gw.Do(gw.Request("POST /", strings.NewReader("order"))), http.StatusBadGateway, "upstream_broken")
		want(t, "times the POST was sent", posts.Load(), 1)
	})
}

func TestUnsentRequestGoesWholeToTheNextServer(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		for _, body := range []func(string) io.Reader{unsized, func(text string) io.Reader { return strings.NewReader(text) }} {
			live := startOrigin(t, p.back, echo)
			gw := p.start(t, setup{Upstream: "balance: round_robin", Servers: []string{refusingServer(t, p.back), live.URL}})
			text, attempts := noise(200_000), 0
			for range 2 { // one of the two meets the dead server first
				e := gw.WantOK(gw.Do(gw.Request("POST /", body(text))), text)
				attempts = max(attempts, e.Attempts)
				want(t, "logged server", e.Server, live.Addr)
			}
			want(t, "attempts", attempts, 2)
			want(t, "upstream requests", live.Requests.Load(), 2)
		}
	})
}

func TestRequestThatMayHaveBeenActedOnIsNeverResent(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		a, b := startOrigin(t, p.back, abort), startOrigin(t, p.back, abort)
		gw := p.start(t, setup{Servers: []string{a.URL, b.URL}})
		for _, req := range []*http.Request{
			gw.Request("POST /", strings.NewReader("order")),
			gw.Request("PATCH /", nil),
			gw.Request("PUT /", unsized(noise(2<<20))), // idempotent, but its body is gone
		} {
			want(t, "attempts", gw.WantRefusal(gw.Do(req), http.StatusBadGateway, "upstream_broken").Attempts, 1)
		}
		want(t, "upstream requests", a.Requests.Load()+b.Requests.Load(), 3)
	})
}

func TestRetriesAreBounded(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		var dead []string
		for range 5 {
			dead = append(dead, refusingServer(t, p.back))
		}
		for setting, attempts := range map[string]int{"retries: 0": 1, "": 3} {
			gw := p.start(t, setup{Servers: dead, Upstream: setting})
			want(t, "attempts", gw.WantRefusal(gw.Call("GET /"), http.StatusBadGateway, "upstream_unreachable").Attempts, attempts)
		}
	})
}

func TestUnreachableUpstreamGets502(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{refusingServer(t, p.back)}})
		r := gw.Call("GET /")
		want(t, "phase", gw.WantRefusal(r, http.StatusBadGateway, "upstream_unreachable").Phase, "connect")
		wantField(t, r.Header, "Proxy-Status", `plateau; error=connection_refused; details="upstream_unreachable"`)
	})
}

func TestClientLeavingWhileTheGatewayConnectsIsNoticed(t *testing.T) {
	eachOf(t, anyProtocol, []protocol{h1TLS}, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{stalledServer(t)}, Upstream: timeouts("connect", 2*patience)})
		call := gw.Start(gw.Request("GET /", nil))
		gw.WantMetric(1, "plateau_upstream_requests_in_flight")
		call.Abort()
		want(t, "phase", gw.WantCause("client_gone").Phase, "connect")
	})
}

func TestUntrustedUpstreamGets502(t *testing.T) {
	eachOf(t, anyProtocol, anyTLS, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Upstream: fmt.Sprintf("tls: {ca: %q}", certstest.NewCA(t).File)})
		gw.WantRefusal(gw.Call("GET /"), http.StatusBadGateway, "upstream_tls")
		want(t, "upstream requests", gw.Origin.Requests.Load(), 0)
	})
}

func TestMalformedReplyGets502(t *testing.T) {
	const ok = "HTTP/1.1 200 OK"
	replies := map[string]string{
		"/nothing":         "",
		"/not-http":        "SSH-2.0-server\r\n\r\n",
		"/half-a-head":     ok + "\r\nContent-Le",
		"/bad-status":      message("HTTP/1.1 20 OK"),
		"/two-lengths":     message(ok, "Content-Length: 1", "Content-Length: 2") + "ab",
		"/two-framings":    message(ok, "Content-Length: 2", "Transfer-Encoding: chunked") + "0\r\n\r\n",
		"/bad-length":      message(ok, "Content-Length: -1"),
		"/bare-cr":         message(ok, "X-A: 1\rSet-Cookie: a=1", "Content-Length: 0"),
		"/endless-head":    ok + "\r\nX-Big: " + strings.Repeat("a", 2<<20),
		"/only-an-interim": message("HTTP/1.1 103 Early Hints"),
	}
	eachOf(t, cleartext, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startScripted(t, p.back, func(w *wire) {
			if r, err := http.ReadRequest(w.in); err == nil {
				w.Send(replies[r.URL.Path])
			}
		})}})
		for path := range replies {
			gw.WantRefusal(gw.Call("GET "+path), http.StatusBadGateway, "upstream_broken")
		}
	})
}

func TestMalformedChunkFromTheUpstreamBreaksTheReply(t *testing.T) {
	eachOf(t, anyProtocol, anyHTTP1, func(t *testing.T, p pairing) {
		begun := make(chan struct{})
		gw := p.start(t, setup{Servers: []string{startScripted(t, p.back, func(w *wire) {
			w.ReadHead()
			w.Send(message("HTTP/1.1 200 OK", "Transfer-Encoding: chunked") + "2\r\nok\r\n")
			select {
			case <-begun:
				w.Send("zz\r\n\r\n0\r\n\r\n")
			case <-t.Context().Done():
			}
		})}})
		call := gw.Start(gw.Request("GET /", nil))
		wantNext(t, call.Head().Body, "ok")
		close(begun)
		call.WantBroken()
		gw.WantCause("upstream_broken")
	})
}

func TestReplyThatEndsWithItsConnectionIsWhole(t *testing.T) {
	eachOf(t, anyProtocol, anyHTTP1, func(t *testing.T, p pairing) {
		body := noise(100_000)
		gw := p.start(t, setup{Servers: []string{startReplying(t, p.back, message("HTTP/1.0 200")+body)}})
		for range 2 {
			r := gw.Call("POST /")
			gw.WantOK(r, body)
			want(t, "the upstream's close reached the client", r.Close, false)
		}
	})
}
