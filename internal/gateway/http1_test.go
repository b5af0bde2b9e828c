package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func eachHTTP1Client(t *testing.T, test func(*testing.T, pairing)) {
	eachOf(t, anyHTTP1, anyProtocol, test)
}

// tellPath answers with the path, and then the body.
func tellPath(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.URL.Path)
	echo(w, r)
}

func TestConnectionLastsUntilTheClientSaysClose(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tellPath})
		w := gw.Dial()
		for _, path := range []string{"/a", "/b"} {
			w.Send(get(path))
			gw.WantOK(w.Reply(), path)
		}
		w.Send(get("/last", "Connection: Close") + get("/never"))
		r := w.Reply()
		gw.WantOK(r, "/last")
		want(t, "close announced", r.Close, true)
		w.WantClosed()

		gw.WantOK(gw.Call("GET /other"), "/other")
		want(t, "upstream requests", gw.Origin.Requests.Load(), 4)
		want(t, "upstream connections", gw.Origin.Connections.Load(), 1)
	})
}

func TestListenerWithoutKeepAliveClosesAfterEachReply(t *testing.T) {
	eachOf(t, anyHTTP1, onlyPlain, func(t *testing.T, p pairing) {
		w := p.start(t, setup{Listener: "keep_alive: false"}).Dial()
		w.Send(get("/"))
		want(t, "close announced", w.Reply().Close, true)
		w.WantClosed()
	})
}

var pipeline = struct {
	requests string
	replies  []string
}{
	get("/a") +
		post("/b", "Content-Length: 5") + "sized" +
		"\r\n" + // which old clients add to a body: RFC 9112, section 2.2
		post("/c", "Transfer-Encoding: Chunked") + "3;ext=\"a b\"\r\nchu\r\n00A\r\nnked again\r\n0\r\nX-Sum: 1\r\n\r\n" +
		get("/d"),
	[]string{"/a", "/bsized", "/cchunked again", "/d"},
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tellPath})
		w := gw.Dial()
		const times = 25 // more than one buffer holds
		w.Send(strings.Repeat(pipeline.requests, times))
		for range times {
			for _, text := range pipeline.replies {
				want(t, "reply", w.Reply().Text, text)
			}
		}
	})
}

func TestRequestsMayArriveAByteAtATime(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		w := p.start(t, setup{Origin: tellPath}).Dial()
		for i := range len(pipeline.requests) {
			w.Send(pipeline.requests[i : i+1])
		}
		for _, text := range pipeline.replies {
			want(t, "reply", w.Reply().Text, text)
		}
	})
}

func TestRequestSentWhileAnotherWaitsIsNotLost(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: after(gate, tellPath)})
		w := gw.Dial()
		w.Send(get("/first"))
		gw.Origin.Received()
		w.Send(get("/second"))
		close(gate)
		want(t, "reply", w.Reply().Text, "/first")
		want(t, "reply", w.Reply().Text, "/second")
	})
}

func TestHalfClosedClientGetsItsReply(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tellPath})
		w := gw.Dial()
		w.Send(post("/a", "Content-Length: 4") + "body")
		w.CloseWrite()
		gw.WantOK(w.Reply(), "/abody")
		w.WantClosed()
	})
}

func TestHTTP10(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusEarlyHints) // which such a client would take for the reply
			if r.URL.Path == "/unsized" {
				flush(w, "")
			}
			fmt.Fprint(w, "text")
		}})

		w := gw.Dial()
		w.Send(message("GET /no-host HTTP/1.0"))
		gw.WantOK(w.Reply(), "text")
		w.WantClosed()

		w = gw.Dial()
		w.Send(message("GET /sized HTTP/1.0", "Host: gateway.test", "Connection: keep-alive"))
		r := w.Reply()
		gw.WantOK(r, "text")
		want(t, "Connection", strings.ToLower(r.Header.Get("Connection")), "keep-alive")

		// It knows no chunks, so only a close can end this one.
		w.Send(message("GET /unsized HTTP/1.0", "Host: gateway.test", "Connection: keep-alive"))
		if head := strings.ToLower(w.ReadHead()); strings.Contains(head, "chunked") || strings.Contains(head, "keep-alive") {
			t.Errorf("head:\n%s", head)
		}
		want(t, "body", w.Rest(), "text")
	})
}

func TestAbsoluteTargetNamesTheHost(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: "host: api.test"})
		w := gw.Dial()
		w.Send(get("http://api.test/a%2Fb?c")) // RFC 9112, section 3.2.2: Host is ignored
		gw.WantOK(w.Reply(), "")
		seen := gw.Origin.Received()
		want(t, "host", seen.Host, "api.test")
		want(t, "target", seen.RequestURI, "/a%2Fb?c")
	})
}

func TestOfferOfH2CIsRemoved(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		w := gw.Dial()
		w.Send(get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA"))
		gw.WantOK(w.Reply(), "")
		seen := gw.Origin.Received().Header
		for _, name := range []string{"Connection", "Upgrade", "Http2-Settings"} {
			wantField(t, seen, name)
		}
	})
}

func TestMalformedHeadIsRefusedAndSendsNothingUpstream(t *testing.T) {
	const lastChunk = "0\r\n\r\n"
	requests := map[string]string{
		"two lengths":           post("/", "Content-Length: 1", "Content-Length: 2") + "ab",
		"list of lengths":       post("/", "Content-Length: 1, 2") + "ab",
		"signed length":         post("/", "Content-Length: +2") + "ab",
		"negative length":       post("/", "Content-Length: -1"),
		"empty length":          post("/", "Content-Length: "),
		"overflowing length":    post("/", "Content-Length: 18446744073709551618") + "ab",
		"length with chunked":   post("/", "Content-Length: 5", "Transfer-Encoding: chunked") + lastChunk,
		"chunked in HTTP/1.0":   message("POST / HTTP/1.0", "Transfer-Encoding: chunked") + lastChunk,
		"space before colon":    get("/", "Content-Length : 0"),
		"folded line":           get("/", "X-A: 1", " folded"),
		"space before a field":  message("GET / HTTP/1.1", " Host: gateway.test"),
		"no colon":              get("/", "X-A"),
		"no name":               get("/", ": 1"),
		"bare CR":               get("/", "X-A: 1\rX-B: 2"),
		"bare LF":               get("/", "X-A: 1\nX-B: 2"),
		"only bare LFs":         "GET / HTTP/1.1\nHost: gateway.test\n\n",
		"NUL in a value":        get("/", "X-A: 1\x002"),
		"no Host":               message("GET / HTTP/1.1"),
		"two Hosts":             get("/", "Host: gateway.test"),
		"path in Host":          message("GET / HTTP/1.1", "Host: gateway.test/admin"),
		"space in the target":   get("/a b"),
		"control in the target": get("/a\x01b"),
		"relative target":       get("a/b"),
		"bad method":            message("G(T / HTTP/1.1", "Host: gateway.test"),
		"bad version":           message("GET / HTTP/one", "Host: gateway.test"),
	}
	eachOf(t, anyHTTP1, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		bystander := gw.Dial()
		for name, request := range requests {
			t.Log(name)
			w := gw.Dial()
			w.Send(request)
			r := w.Reply()
			gw.WantRefusal(r, http.StatusBadRequest, "bad_request")
			want(t, "close announced", r.Close, true)
			w.Send(get("/smuggled"))
			w.WantClosed()
		}
		want(t, "upstream connections", gw.Origin.Connections.Load(), 0)
		bystander.Send(get("/"))
		gw.WantOK(bystander.Reply(), "")
	})
}

func TestWhatTheGatewayDoesNotSpeakIsRefused(t *testing.T) {
	gw := plain.start(t, setup{})
	for request, status := range map[string]int{
		post("/", "Transfer-Encoding: gzip, chunked") + "0\r\n\r\n": http.StatusNotImplemented,
		message("GET / HTTP/3.0", "Host: gateway.test"):             http.StatusHTTPVersionNotSupported,
	} {
		w := gw.Dial()
		w.Send(request)
		gw.WantRefusal(w.Reply(), status, "bad_request")
		w.WantClosed()
	}

	w := gw.Dial()
	w.Send(message("CONNECT "+gw.Origin.Addr+" HTTP/1.1", "Host: "+gw.Origin.Addr))
	if r := w.Reply(); r.StatusCode < http.StatusBadRequest {
		t.Errorf("CONNECT got %s", r.Status)
	}
	want(t, "upstream connections", gw.Origin.Connections.Load(), 0)
}

func TestMalformedChunkIsRefused(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for _, chunks := range []string{
			"zz\r\nab\r\n", "0x2\r\nab\r\n", "-2\r\nab\r\n", "\r\nab\r\n", "10000000000000002\r\nab\r\n",
			"2\nab\r\n", "2\r\nab\n", "2\r\nabcd\r\n", "2;a\nb\r\nab\r\n", "0\r\nno colon\r\n\r\n",
		} {
			t.Logf("%q", chunks)
			w := gw.Dial()
			w.Send(post("/", "Transfer-Encoding: chunked") + "2\r\nok\r\n" + chunks + "0\r\n\r\n" + get("/smuggled"))
			gw.WantRefusal(w.Reply(), http.StatusBadRequest, "bad_request")
			w.WantClosed()
		}
	})
}

func TestUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	eachOf(t, anyHTTP1, onlyPlain, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tellPath, Routes: []string{
			"{path: /, upstream: origin}", "{path: /fixed, respond: {status: 200, body: fixed}}",
		}})
		inner := get("/smuggled")
		w := gw.Dial()
		w.Send(post("/fixed", fmt.Sprint("Content-Length: ", len(inner))))
		r := w.Reply()
		gw.WantOK(r, "fixed")
		w.Send(inner + get("/next"))
		if r.Close {
			w.WantClosed()
		} else {
			want(t, "next reply", w.Reply().Text, "/next")
		}
	})
}

func TestOwnReplyToHEADHasNoBody(t *testing.T) {
	gw := plain.start(t, setup{Routes: []string{"{path: /fixed, respond: {status: 200, body: fixed}}"}})
	w := gw.Dial()
	for _, path := range []string{"/fixed", "/missing"} {
		w.Send(message("HEAD "+path+" HTTP/1.1", "Host: gateway.test"))
		w.ReadHead()
		w.Send(get("/fixed"))
		want(t, "reply after HEAD "+path, w.Reply().Text, "fixed")
	}
}

func TestHalfClosedClientGetsAReplyThatIsLateAndStreams(t *testing.T) {
	t.Parallel()
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		events := make(chan string, 1)
		gate := make(chan struct{})
		gw := p.start(t, setup{Origin: after(gate, relay(events))})
		w := gw.Dial()
		w.Send(get("/"))
		w.CloseWrite()
		gw.Origin.Received()
		// The gateway answers a FIN with the reply's first bytes. A TLS client has sent no FIN.
		if !p.front.isTLS() {
			_, err := w.in.Peek(3)
			check(t, err)
		}
		close(gate)
		head, err := http.ReadResponse(w.in, nil)
		check(t, err)
		events <- "late"
		wantNext(t, head.Body, "late")
		close(events)
		r, err := readReply(head, nil)
		check(t, err)
		gw.WantOK(r, "")
	})
}

func TestRequestThatEndsEarlyIsRefused(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for _, request := range []string{
			"GET / HTTP/1.1\r\nHost: gate",
			post("/", "Content-Length: 10") + "half",
			post("/", "Transfer-Encoding: chunked") + "4\r\nhalf\r\n",
		} {
			w := gw.Dial()
			w.Send(request)
			w.CloseWrite()
			if r, err := readReply(http.ReadResponse(w.in, nil)); err == nil {
				want(t, "status", r.StatusCode, http.StatusBadRequest)
			}
			gw.WantCause("client_gone")
		}
	})
}

// What net/http will not send on is the client's fault, and no server's.
func TestOddRequestIsNeverBlamedOnTheUpstream(t *testing.T) {
	eachBack(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for _, request := range []string{
			message("GET / HTTP/1.1", "Host: "),
			message("GET / HTTP/1.1", "Host: [::1]:80"),
			message("GET / HTTP/1.1", "Host: a_b%41!$&'()*+,;=:"),
			message("GET //a HTTP/1.1", "Host: [fe80::1%25eth0]"),
			message("GET / HTTP/1.1", "Host: xn--"),
			message("GET * HTTP/1.1", "Host: gateway.test"),
			get("/caf\xc3\xa9\xff"), get("/%zz"), get("/a#b"), get("http://gateway.test"), get("http://gateway.test?a"),
			get("/", "Expect: wonders"), get("/", "Trailer: X-Sum"), get("/", "Upgrade: websocket"), get("/", "Cookie: "),
			post("/", "Transfer-Encoding: chunked", "Trailer: Host, a b, TE, Connection") + "0\r\nHost: a\r\nConnection: b\r\nTE: c\r\n\r\n",
		} {
			w := gw.Dial()
			w.Send(request)
			r := w.Reply()
			if e := gw.Logged(); e.Attempts > 1 || (e.Cause != "ok" && e.Cause != "bad_request") {
				t.Errorf("%q: %s, %s after %d attempts", request, r.Status, e.Cause, e.Attempts)
			}
		}
	})
}
