package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/wait"
)

func TestUnusualRequestsShareConnectionsOnlyWithEachOther(t *testing.T) {
	peers := make(chan string, 1)
	gw := pairing{h1, h2c}.start(t, setup{Origin: func(_ http.ResponseWriter, r *http.Request) { peers <- r.RemoteAddr }})
	connectionOf := func(req *http.Request) string {
		gw.WantOK(gw.Do(req), "")
		return wait.Receive(t, peers, "the request")
	}
	long := strings.Repeat("x", 9000)
	var many []string
	for i := range 101 {
		many = append(many, fmt.Sprintf("X-%d: x", i))
	}
	withTrailers := gw.Request("POST /", unsized("body"))
	withTrailers.Trailer = http.Header{"X-Sum": {"42"}}

	usual, unusual := connectionOf(gw.Request("GET /", nil)), connectionOf(gw.Request("GET /?"+long, nil))
	if usual == unusual {
		t.Fatal("a long target shares the usual connection")
	}
	want(t, "connection of a long field", connectionOf(gw.Request("GET /", nil, "Cookie: "+long)), unusual)
	want(t, "connection of many fields", connectionOf(gw.Request("GET /", nil, many...)), unusual)
	want(t, "connection of trailers", connectionOf(withTrailers), unusual)
	want(t, "connection of an upload", connectionOf(gw.Request("POST /", unsized("body"), "Cookie: "+long[:4000])), usual)
}

func TestAHeadOverTheServersLimitAvoidsTheUsualConnection(t *testing.T) {
	server, accept := startPeer(t, h2c, http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: 2000})
	gw := pairing{h1, h2c}.start(t, setup{Servers: []string{server}})
	neighbour := gw.Start(gw.Request("POST /", nil))
	usual := accept()

	// Only the server's other connections answer by themselves.
	gw.WantOK(gw.Call("GET /", "Cookie: "+strings.Repeat("x", 2000)), "")
	usual.Headers(1, true, ":status: 200")
	gw.WantOK(neighbour.Reply(), "")
}

func TestUnannouncedTrailersAreDroppedOnceAServerHasRefusedThem(t *testing.T) {
	server := startScripted(t, h2c, func(w *wire) {
		f := w.asServer()
		for frame := f.Next(); frame != nil; frame = f.Next() {
			switch frame := frame.(type) {
			case *http2.MetaHeadersFrame:
				if frame.PseudoValue("method") == "" {
					_ = f.WriteGoAway(frame.StreamID, http2.ErrCodeProtocol, nil) // as nginx does
					return
				}
			case *http2.DataFrame:
				if frame.StreamEnded() {
					f.Headers(frame.StreamID, true, ":status: 200")
				}
			}
		}
	})
	gw := pairing{h1, h2c}.start(t, setup{Servers: []string{server}})
	for _, status := range []int{502, 200} {
		w := gw.Dial()
		w.Send(post("/", "Transfer-Encoding: chunked") + "4\r\nbody\r\n0\r\nX-Sum: 42\r\n\r\n")
		want(t, "status", w.Reply().StatusCode, status)
	}
}

// The server answers one request on each connection, once all that are left have arrived on it.
func TestNoRequestIsLostToAServersLimitPerConnection(t *testing.T) {
	const requests = 12
	var answered atomic.Uint32
	server := startFramed(t, h2c, func(f *frames, stream uint32) {
		if arrived := (stream + 1) / 2; arrived == requests-answered.Load() {
			answered.Add(1)
			_ = f.WriteGoAway(1, http2.ErrCodeNo, nil) // a failure shows as a 502
			f.Headers(1, true, ":status: 200")
		}
	})
	client := pairing{h2c, h2c}.start(t, setup{Servers: []string{server}}).DialPeer()
	for id := range streamIDs(1, requests) {
		client.Headers(id, true, pseudo("POST", "/")...)
	}
	for id := range streamIDs(1, requests) {
		client.WantStatus(id, "200")
	}
}
