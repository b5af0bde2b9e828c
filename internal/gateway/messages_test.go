package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/plateau/internal/testkit/wait"
)

// noise returns size bytes in which no shift or repetition can hide.
func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return string(b)
}

func TestTargetArrivesByteForByte(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for _, target := range []string{
			"/queues/%2F/x", "/q?a=b;c&d=%zz", "/%7euser/%2f%41", "/a/../b/./c", "/a//b", "//a/b?c",
			"/a;v=1/b", "/empty?", "/q?a=b?c=/../d", "/{braces}|^", `/back\slash`, "/a+b%20c?a+b%20c",
		} {
			want(t, "target", gw.Forwarded("GET "+target).RequestURI, target)
		}
		want(t, "target", gw.Forwarded("OPTIONS *").RequestURI, "*")
	})
}

func TestMethodAndStatusPassThrough(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			status, _ := strconv.Atoi(r.URL.Path[1:])
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, r.Method)
		}})
		for method, status := range map[string]int{"PUT": 201, "GET": 302, "OPTIONS": 404, "PROPFIND": 299, "DELETE": 503} {
			r := gw.Call(fmt.Sprint(method, " /", status))
			want(t, "status", r.StatusCode, status)
			want(t, "method", r.Text, method)
			wantField(t, r.Header, "Location", "/elsewhere")
			want(t, "attempts", gw.WantCause("ok").Attempts, 1)
		}
	})
}

func TestBodiesArriveWhole(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for _, size := range []int{0, 1, 4096, 65537, 300_000} {
			body := noise(size)
			gw.WantOK(gw.Do(gw.Request("POST /sized", strings.NewReader(body))), body)
			want(t, "declared length", gw.Origin.Received().ContentLength, int64(size))
			gw.WantOK(gw.Do(gw.Request("POST /unsized", unsized(body))), body)
			gw.Origin.Received()
		}
		gw.WantOK(gw.Do(gw.Request("GET /search", strings.NewReader("query"))), "query")
		want(t, "upstream connections", gw.Origin.Connections.Load(), 1)
	})
}

func TestNoHeaderIsInvented(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = nil
			fmt.Fprint(w, "<html>this would be sniffed</html>")
		}})
		r := gw.Call("GET /")
		names := func(h http.Header) string { return list(slices.Sorted(maps.Keys(h))...) }
		if p.front == h3 {
			r.Header.Del("Alt-Svc")
		}
		want(t, "reply's fields", names(r.Header), list("Content-Length", "Date"))
		seen := gw.Origin.Received()
		want(t, "request's fields", names(seen.Header), list("X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"))
		want(t, "length of a GET", seen.ContentLength, 0)
	})
}

func TestEncodedReplyIsLeftEncoded(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, "opaque")
		}})
		r := gw.Call("GET /")
		gw.WantOK(r, "opaque")
		wantField(t, r.Header, "Content-Encoding", "gzip")
	})
}

func TestFieldsKeepTheirLinesAndOrder(t *testing.T) {
	cookies := []string{"b=2; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "a=1"}
	token := strings.Repeat("t", 20_000)
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Set-Cookie"] = cookies
			w.Header().Set("X-Long", token)
		}})
		r := gw.Call("GET /", "X-List: z", "X-List: a, b", "X-Empty: ", "X-Text: caf\xe9\tau lait", "X_Under: 1",
			"Authorization: "+token, "User-Agent: curl/8")
		wantField(t, r.Header, "Set-Cookie", cookies...)
		wantField(t, r.Header, "X-Long", token)
		seen := gw.Origin.Received().Header
		wantField(t, seen, "X-List", "z", "a, b")
		wantField(t, seen, "X-Empty", "")
		wantField(t, seen, "X-Text", "caf\xe9\tau lait")
		wantField(t, seen, "X_Under", "1")
		wantField(t, seen, "Authorization", token)
		wantField(t, seen, "User-Agent", "curl/8")
	})
}

func TestRepliesWithoutABodyAwaitNone(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/sized" {
				w.Header().Set("Content-Length", "1000")
			} else if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
				w.WriteHeader(status)
			}
		}})
		r := gw.Call("HEAD /sized")
		client := gw.WantOK(r, "").Client
		wantField(t, r.Header, "Content-Length", "1000")

		r = gw.Call("HEAD /unsized")
		gw.WantOK(r, "")
		wantField(t, r.Header, "Content-Length")

		for _, status := range []int{http.StatusNoContent, http.StatusNotModified} {
			r := gw.Call(fmt.Sprint("GET /", status))
			want(t, "status", r.StatusCode, status)
			want(t, "connection closed", r.Close, false)
			wantField(t, r.Header, "Content-Length")
			want(t, "client", gw.WantCause("ok").Client, client)
		}
		want(t, "upstream connections", gw.Origin.Connections.Load(), 1)
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Trailer", "X-Declared")
			flush(w, string(body))
			w.Header().Set("X-Declared", "saw "+r.Trailer.Get("X-Sum"))
			w.Header().Set(http.TrailerPrefix+"X-Undeclared", "too")
		}})
		req := gw.Request("POST /", unsized("body"), "TE: trailers")
		req.Trailer = http.Header{"X-Sum": {"42"}}
		r := gw.Do(req)
		gw.WantOK(r, "body")
		wantField(t, r.Trailer, "X-Declared", "saw 42")
		wantField(t, r.Trailer, "X-Undeclared", "too")
		wantField(t, r.Header, "X-Declared")
		wantField(t, gw.Origin.Received().Header, "Te", "trailers")
	})
}

// informed returns req, and the 1xx replies that it will get.
func informed(req *http.Request) (*http.Request, <-chan *http.Response) {
	replies := make(chan *http.Response, 16)
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			replies <- &http.Response{StatusCode: status, Header: http.Header(header).Clone()}
			return nil
		},
	})), replies
}

func TestEarlyHintsComeAtOnceAndStayOutOfTheReply(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		hinted := make(chan struct{})
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", "</app.css>; rel=preload")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Del("Link")
			after(hinted, says("page"))(w, r)
		}})
		req, interim := informed(gw.Request("GET /", nil))
		call := gw.Start(req)
		hints := wait.Receive(t, interim, "the 103")
		want(t, "status", hints.StatusCode, http.StatusEarlyHints)
		wantField(t, hints.Header, "Link", "</app.css>; rel=preload")

		close(hinted)
		r := call.Reply()
		want(t, "logged status", gw.WantOK(r, "page").Status, http.StatusOK)
		wantField(t, r.Header, "Link")
	})
}

func TestContinueIsRelayed(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		// The client would sooner fail than send its body unasked.
		req, interim := informed(gw.Request("PUT /", strings.NewReader("upload"), "Expect: 100-continue"))
		gw.WantOK(gw.Do(req), "upload")
		want(t, "status", wait.Receive(t, interim, "the 100").StatusCode, http.StatusContinue)
		want(t, "further interim replies", len(interim), 0)
	})
}

func TestBodySentWithoutWaitingForContinueIsForwarded(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		w := gw.Dial()
		w.Send(post("/", "Expect: 100-continue", "Content-Length: 6") + "upload")
		r := w.Reply()
		if r.StatusCode == http.StatusContinue {
			r = w.Reply()
		}
		gw.WantOK(r, "upload")
	})
}

func TestRefusedExpectationIsRelayed(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close") // or net/http would wait for the body
			http.Error(w, "who are you?", http.StatusUnauthorized)
		}})
		req, interim := informed(gw.Request("PUT /", strings.NewReader(noise(100_000)), "Expect: 100-continue"))
		r := gw.Do(req)
		want(t, "status", r.StatusCode, http.StatusUnauthorized)
		want(t, "body", r.Text, "who are you?\n")
		gw.WantCause("ok")
		if !p.front.hasStreams() { // there, net/http answers the expectation itself
			want(t, "interim replies", len(interim), 0)
		}
	})
}

func TestHopByHopFieldsOfARequestAreRemoved(t *testing.T) {
	eachOf(t, anyHTTP1, anyProtocol, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		w := gw.Dial()
		w.Send(get("/", "Connection: keep-alive, x-hop", "Connection: X-Other", "X-Hop: 1", "X-Other: 2", "X-Kept: 3",
			"Keep-Alive: timeout=5", "Proxy-Connection: keep-alive", "Proxy-Authorization: Basic eDp5", "TE: gzip"))
		gw.WantOK(w.Reply(), "")
		seen := gw.Origin.Received().Header
		for _, name := range []string{"Connection", "X-Hop", "X-Other", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "Te"} {
			wantField(t, seen, name)
		}
		wantField(t, seen, "X-Kept", "3")
	})
}

func TestHopByHopFieldsOfAReplyAreRemoved(t *testing.T) {
	eachOf(t, anyFront, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startReplying(t, p.back, message("HTTP/1.1 200 OK", "Content-Length: 0",
			"Connection: close, X-Hop", "X-Hop: 1", "X-Kept: 2", "Keep-Alive: timeout=5", "Proxy-Connection: close", "Upgrade: h2"))}})
		r := gw.Call("GET /")
		gw.WantOK(r, "")
		for _, name := range []string{"X-Hop", "Keep-Alive", "Proxy-Connection", "Upgrade"} {
			wantField(t, r.Header, name)
		}
		wantField(t, r.Header, "X-Kept", "2")
		want(t, "the upstream's close reached the client", r.Close, false)
	})
}

func TestConnectionCannotRemoveWhatTheGatewayNeeds(t *testing.T) {
	eachOf(t, anyHTTP1, anyProtocol, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Top: "request_id: X-Request-Id", Route: "request_headers: {set: {X-Tenant: blue}}"})
		w := gw.Dial()
		w.Send(get("/", "Connection: X-Forwarded-For, X-Tenant, X-Request-Id"))
		gw.WantOK(w.Reply(), "")
		seen := gw.Origin.Received().Header
		wantField(t, seen, "X-Forwarded-For", "127.0.0.1")
		wantField(t, seen, "X-Tenant", "blue")
		want(t, "request ids", len(seen["X-Request-Id"]), 1)

		// Were the length dropped, the upstream would take the body for a request.
		inner := get("/smuggled")
		w.Send(post("/", "Connection: Content-Length, Host", fmt.Sprint("Content-Length: ", len(inner))) + inner)
		if r := w.Reply(); r.StatusCode != http.StatusBadRequest {
			gw.WantOK(r, inner)
			want(t, "host", gw.Origin.Received().Host, "gateway.test")
		}
	})
}
