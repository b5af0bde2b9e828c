package gateway_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/delay"
	"example.com/plateau/internal/testkit/wait"
)

func TestAnUntidyReplyIsServedInCleanForm(t *testing.T) {
	sized := message("HTTP/1.1 200 OK", "A: 1", "Content-Length: 2", "Connection: close") + "hi"
	for text, clean := range map[string]string{
		"HTTP/1.1 200 OK\nA: 1\nContent-Length: 2\n\nhi":                                     sized,
		message("HTTP/1.1 200 OK", "A : 1", "Content-Length : 2") + "hi":                     sized,
		message("HTTP/1.1 200 OK", "Transfer-Encoding: chunked") + "2  \r\nhi\r\n0 \r\n\r\n": message("HTTP/1.1 200 OK", "Transfer-Encoding: chunked", "Connection: close") + "2\r\nhi\r\n0\r\n\r\n",
	} {
		w := plain.start(t, setup{Servers: []string{startReplying(t, h1, text)}}).Dial()
		w.Send(get("/", "Connection: close"))
		want(t, "reply", w.Rest(), clean)
	}
}

func TestAnUpgradeWithABodyIsTunnelled(t *testing.T) {
	switched := message("HTTP/1.1 101 UPGRADED", "Connection: Upgrade", "Upgrade: tcp")
	for name, c := range map[string]struct{ framing, early, late, sent string }{
		"at hand":      {"Content-Length: 2", "{}", "", "{}"},
		"late":         {"Content-Length: 2", "{", "}", "{}"},
		"late, chunks": {"Transfer-Encoding: chunked", "", "0\r\n\r\n", "0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			eachOf(t, anyHTTP1, anyHTTP1, func(t *testing.T, p pairing) {
				heads := make(chan string, 1)
				gw := p.start(t, setup{Servers: []string{startScripted(t, p.back, func(w *wire) {
					head := w.ReadHead()
					w.Send(switched)
					heads <- head
					all, _ := io.ReadAll(w)
					w.Send("got " + string(all))
				})}})
				w := gw.Dial()
				w.Send(post("/exec/1/start", "Connection: Upgrade", "Upgrade: tcp", c.framing) + c.early)
				want(t, "the server is offered the upgrade", strings.Contains(wait.Receive(t, heads, "the head"), "Upgrade: tcp"), true)
				w.Send(c.late + "stdin")
				w.CloseWrite()
				want(t, "head", w.ReadHead(), switched)
				want(t, "output", w.Rest(), "got "+c.sent+"stdin")
				gw.WantCause("ok")
			})
		})
	}
}

func TestAnUpgradeWhoseBodyStallsTimesOut(t *testing.T) {
	gw := plain.start(t, setup{Route: timeouts("idle", brief), Servers: []string{startScripted(t, h1, func(w *wire) {
		w.ReadHead()
		w.Send(upgradeReply)
		_, _ = io.Copy(io.Discard, w)
	})}})
	w := gw.Dial()
	w.Send(post("/", "Connection: Upgrade", "Upgrade: tcp", "Content-Length: 2") + "{")
	gw.WantRefusal(w.Reply(), http.StatusRequestTimeout, "client_timeout")
}

// refuseAfter lets so many bytes of a body in, as a distant server does before its refusal arrives.
func refuseAfter(f *frames, bytes int, refuse func(*frames, uint32) error) {
	for frame := f.Next(); frame != nil; frame = f.Next() {
		switch head := frame.Header(); {
		case head.Type == http2.FrameHeaders:
			_, _ = f.WriteWindowUpdate(0, uint32(bytes)), f.WriteWindowUpdate(head.StreamID, uint32(bytes)) // as in Send
		case head.Type == http2.FrameData && bytes > 0:
			if bytes -= int(head.Length); bytes <= 0 {
				_ = refuse(f, head.StreamID) // as in Send
			}
		}
	}
}

func TestAServerThatRequiresHTTP1GetsIt(t *testing.T) {
	for name, refuse := range map[string]func(*frames, uint32) error{
		"reset":  func(f *frames, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeHTTP11Required) },
		"GOAWAY": func(f *frames, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			eachOf(t, anyProtocol, []protocol{h2}, func(t *testing.T, p pairing) {
				gw := p.start(t, setup{Upstream: "retries: 0", Servers: []string{startScripted(t, h2, func(w *wire) {
					if start, _ := w.in.Peek(3); string(start) == "PRI" {
						f := w.asServer()
						refuseAfter(f, 300_000, refuse)
					} else if r, err := http.ReadRequest(w.in); err == nil {
						size, _ := io.Copy(io.Discard, r.Body)
						w.Send(message("HTTP/1.1 200 OK", "Connection: close") + fmt.Sprint(size))
					}
				})}})
				want(t, "attempts", gw.WantOK(gw.Do(gw.Request("POST /", unsized(noise(5_000_000)))), "5000000").Attempts, 2)
				want(t, "attempts of the next", gw.WantOK(gw.Do(gw.Request("POST /", unsized(noise(200_000)))), "200000").Attempts, 1)
			})
		})
	}
}

// The gateway waits only a moment for a body, and a busy machine can miss that. So a case may be tried again.
func TestABodyThatHasArrivedGoesWithItsLength(t *testing.T) {
	gw := pairing{h2c, h1}.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Seen", fmt.Sprintf("%v %v %s", r.Header["Content-Length"], r.TransferEncoding, body))
	}})
	f, stream := gw.Dial().asClient(), uint32(1)
	for _, c := range []struct {
		method string
		data   []string
		seen   string
	}{
		{"POST", nil, "[0] []"},
		{"PUT", []string{""}, "[0] []"},
		{"POST", []string{"or", "der", ""}, "[5] [] order"},
		{"GET", nil, "[] []"},
		{"GET", []string{""}, "[] []"},
		{"DELETE", []string{""}, "[] []"},
	} {
		wait.Until(t, fmt.Sprint(c.method, c.data, " arrives as ", c.seen), func() bool {
			f.Headers(stream, c.data == nil, pseudo(c.method, "/")...)
			for i, data := range c.data {
				check(t, f.WriteData(stream, i == len(c.data)-1, []byte(data)))
			}
			stream += 2
			return headerOf(f.WantHeaders("200")).Get("Seen") == c.seen
		})
	}

	w := gw.Dial()
	wait.Until(t, "a chunked body arrives with its length", func() bool {
		w.Send(post("/", "Transfer-Encoding: chunked") + "5\r\norder\r\n0\r\n\r\n")
		return w.Reply().Header.Get("Seen") == "[5] [] order"
	})
}

func TestAClientThatHalfClosesMidReplyGetsAllThatFlows(t *testing.T) {
	t.Parallel()
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		events := make(chan string, 1)
		origin := relay(events)
		if p.back.isHTTP2() { // both framings, in no more time
			origin = declaring(8*len("more"), origin)
		}
		gw := p.start(t, setup{Origin: origin})
		w := gw.Dial()
		w.Send(get("/"))
		head, err := http.ReadResponse(w.in, nil)
		check(t, err)
		w.CloseWrite()
		for range delay.Repeat(8, 500*time.Millisecond) { // for longer than a quiet reply would be kept
			events <- "more"
			wantNext(t, head.Body, "more")
		}
		close(events)
		r, err := readReply(head, nil)
		check(t, err)
		gw.WantOK(r, "")
	})
}

func TestARequestThatCrashesItsHandlerRunsOnceMoreForEachRetry(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		var crashes atomic.Int64
		gate := make(chan struct{})
		gw := p.start(t, setup{Upstream: "retries: 2", Origin: func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/broken" {
				crashes.Add(1)
			}
			heldOrBroken(gate)(w, r)
		}})
		calls := gw.Occupy(8, "GET /") // leaves connections in the pool
		close(gate)
		for _, call := range calls {
			gw.WantOK(call.Reply(), "late")
		}
		gw.WantRefusal(gw.Call("GET /broken"), http.StatusBadGateway, "upstream_broken")
		want(t, "executions", crashes.Load(), 3)
	})
}

func TestAClientThatLeavesAQuietSizedReplyIsNoticed(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: declaring(100, stall)})
	call := gw.Start(gw.Request("GET /", nil))
	wantNext(t, call.Head().Body, "start")
	call.Abort()
	gw.WantCause("client_gone")
}

// A relay such as Docker's port forwarding passes a FIN on, but no reset.
func TestAClientThatLeavesBehindATCPRelayIsNoticed(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Origin: hold})
	client, relayed := net.Pipe()
	toGateway := gw.Dial()
	go func() {
		_, _ = io.Copy(toGateway.Conn, relayed)
		_ = toGateway.Conn.(*net.TCPConn).CloseWrite()
		// Over TCP, the first write to a client that has left succeeds.
		_, _ = toGateway.in.Discard(1)
		_, _ = io.Copy(relayed, toGateway)
		toGateway.Close()
	}()
	newWire(t, client).Send(get("/"))
	gw.Origin.Received()
	client.Close()
	gw.WantCause("client_gone")
}
