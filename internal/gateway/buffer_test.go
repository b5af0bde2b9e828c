package gateway_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/apptest"
	"example.com/plateau/internal/testkit/wait"
)

// beyondSockets is more than the kernel holds for two connections that nobody reads.
const beyondSockets = 24 << 20

func randomText(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}

func sha256Hex(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (gw *rig) awaitBuffered() {
	gw.t.Helper()
	wait.Until(gw.t, "a body is buffered", func() bool { return gw.Metric("plateau_buffer_bytes") > 0 })
}

// It is not parallel: while any gateway of the process is short of memory, all bodies go to disk sooner.
func TestABufferedRequestGoesWholeWithItsLength(t *testing.T) {
	eachOf(t, anyFront, []protocol{h1, h2c}, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Route: "buffer: true", Origin: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, r.ContentLength, " ", sha256Hex(string(body)), r.Header.Get("Expect"))
		}})
		for _, size := range []int{10, 100_000, 400_000} {
			text := randomText(size)
			c, body := gw.Upload("POST /", "Expect: 100-continue")
			write(t, body, text[:5])
			before := gw.Origin.Requests.Load()
			gw.awaitBuffered()
			write(t, body, text[5:])
			want(t, "requests before the body ended", gw.Origin.Requests.Load(), before)
			body.Close()
			e := gw.WantOK(c.Reply(), fmt.Sprint(size, " ", sha256Hex(text)))
			want(t, "bytes in", e.BytesIn, int64(size))
		}
		gw.WantMetric(1, "plateau_buffer_files_total")
		gw.WantMetric(0, "plateau_buffer_bytes")
	})
}

func TestABufferedRequestIsRetriedWhateverItsSize(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	gw := plain.start(t, setup{Route: "buffer: {request: true}", Origin: func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, sha256Hex(string(body)))
	}})
	text := randomText(1 << 20)
	want(t, "attempts", gw.WantOK(gw.Do(gw.Request("PUT /", unsized(text))), sha256Hex(text)).Attempts, 2)
}

func TestLimitsHoldWhileARequestIsBuffered(t *testing.T) {
	t.Parallel()
	noDisk := fmt.Sprintf("buffers: {memory: 1MiB, dir: %q}", filepath.Join(t.TempDir(), "missing"))
	for _, c := range []struct {
		top, route   string
		size, status int
		cause        string
	}{
		{"", "max_body: 1000", 1001, 413, "body_too_large"},
		{"", "timeouts: {idle: 50ms}", 1, 408, "client_timeout"},
		{"", "timeouts: {total: 50ms}", 1, 504, "deadline"},
		{"buffers: {memory: 1MiB, disk: none}", "", 512<<10 + 1, 413, "body_too_large"},
		{noDisk, "", 512<<10 + 1, 503, "buffer_full"},
	} {
		eachOf(t, []protocol{h1, h2c, h3}, onlyPlain, func(t *testing.T, p pairing) {
			gw := p.start(t, setup{Top: c.top, Route: "buffer: true, " + c.route})
			call, body := gw.Upload("POST /")
			go func() { _, _ = body.Write(make([]byte, c.size)) }() // may be cut short
			want(t, "status", call.Head().StatusCode, c.status)
			gw.WantCause(c.cause)
			want(t, "connections to the server", gw.Origin.Connections.Load(), 0)
			gw.WantMetric(0, "plateau_buffer_bytes")
		})
	}
}

func TestACutRequestNeverReachesTheServer(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Route: "buffer: true"})
	w := gw.Dial()
	w.Send(post("/", "Content-Length: 10") + "12345")
	gw.awaitBuffered()
	w.Close()
	gw.WantCause("client_gone")
	want(t, "connections to the server", gw.Origin.Connections.Load(), 0)
	gw.WantMetric(0, "plateau_buffer_bytes")
}

func TestABufferedResponseFreesItsServer(t *testing.T) {
	t.Parallel()
	text := randomText(beyondSockets)
	eachOf(t, []protocol{h1, h2c, h3}, onlyPlain, func(t *testing.T, p pairing) {
		written := make(chan struct{})
		gw := p.start(t, setup{Route: "buffer: true", Origin: func(w http.ResponseWriter, _ *http.Request) {
			flush(w, text)
			close(written)
		}})
		c := gw.Start(gw.Request("GET /", nil))
		wantNext(t, c.Head().Body, text[:200_000])
		wait.Receive(t, written, "the server to finish")
		c.Abort()
		gw.WantCause("client_gone")
		gw.WantMetric(0, "plateau_buffer_bytes")
	})
}

func TestABufferedResponseIsWholeWithAnyRoom(t *testing.T) {
	t.Parallel()
	text := randomText(beyondSockets / 2)
	noDisk := fmt.Sprintf("buffers: {memory: 1MiB, dir: %q}", filepath.Join(t.TempDir(), "missing"))
	for _, top := range []string{"", "buffers: {memory: 1MiB, disk: 2MiB}", noDisk} {
		gw := plain.start(t, setup{Top: top, Route: "buffer: true", Origin: says(text)})
		c := gw.Start(gw.Request("GET /", nil))
		wait.Until(t, "memory does not suffice", func() bool {
			return gw.Metric("plateau_buffer_files_total")+gw.Metric("plateau_buffer_disk_errors_total") > 0
		})
		want(t, "bytes out", gw.WantOK(c.Reply(), text).BytesOut, int64(len(text)))
		gw.WantMetric(0, "plateau_buffer_bytes")
	}
}

func TestEventsFlowThroughABuffer(t *testing.T) {
	t.Parallel()
	eachFront(t, func(t *testing.T, p pairing) {
		events := make(chan string)
		gw := p.start(t, setup{Route: "buffer: true", Origin: func(w http.ResponseWriter, _ *http.Request) {
			flush(w, "")
			for event := range events {
				flush(w, event)
			}
			panic(http.ErrAbortHandler)
		}})
		c := gw.Start(gw.Request("GET /", nil))
		body := c.Head().Body
		for _, event := range []string{"data: 1\n\n", "data: 2\n\n"} {
			events <- event
			wantNext(t, body, event)
		}
		close(events)
		c.WantBroken()
		gw.WantCause("upstream_broken")
	})
}

func TestAServerCanTurnBufferingOff(t *testing.T) {
	t.Parallel()
	text := randomText(1 << 20)
	gw := plain.start(t, setup{Top: "buffers: {body_memory: 0}", Route: "buffer: true", Origin: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Accel-Buffering", r.URL.RawQuery)
		flush(w, text)
	}})
	gw.WantOK(gw.Call("GET /?no"), text)
	gw.WantMetric(0, "plateau_buffer_files_total")
	gw.WantOK(gw.Call("GET /?yes"), text)
	want(t, "files are used", gw.Metric("plateau_buffer_files_total") > 0, true)
}

func TestGRPCIsNotBuffered(t *testing.T) {
	t.Parallel()
	gw := pairing{h2c, h2c}.start(t, setup{Route: "buffer: true", Origin: hold})
	_, body := gw.Upload("POST /", "Content-Type: application/grpc")
	write(t, body, "first")
	gw.Origin.Received()
}

func TestAWholeBodyThatClaimsToBeGRPCGetsALengthToo(t *testing.T) {
	t.Parallel()
	gw := pairing{h2c, h1}.start(t, setup{Route: "buffer: true"})
	p := gw.DialPeer()
	var request bytes.Buffer // so that the body arrives with the head
	framer := http2.NewFramer(&request, nil)
	head := p.block(pseudo("POST", "/", "content-type: application/grpc")...)
	check(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: head, EndHeaders: true}))
	check(t, framer.WriteData(1, true, []byte("body")))
	p.wire.Send(request.String())
	want(t, "length", gw.Origin.Received().ContentLength, 4)
}

func TestAnUpgradeFollowsItsBufferedBody(t *testing.T) {
	t.Parallel()
	switched := message("HTTP/1.1 101 UPGRADED", "Connection: Upgrade", "Upgrade: tcp")
	gw := plain.start(t, setup{Route: "buffer: true", Servers: []string{startScripted(t, h1, func(w *wire) {
		w.ReadHead()
		w.Send(switched)
		all, _ := io.ReadAll(w)
		w.Send("got " + string(all))
	})}})
	w := gw.Dial()
	w.Send(post("/", "Connection: Upgrade", "Upgrade: tcp", "Content-Length: 2") + "{")
	gw.awaitBuffered()
	w.Send("}stdin")
	w.CloseWrite()
	want(t, "head", w.ReadHead(), switched)
	want(t, "output", w.Rest(), "got {}stdin")
	gw.WantCause("ok")
	gw.WantMetric(0, "plateau_buffer_bytes")
}

func TestSlowClientsBlockNoWorkerOfDjango(t *testing.T) {
	t.Parallel()
	const workers = 2
	gw := plain.start(t, setup{Servers: []string{apptest.Django(t, workers).URL}, Route: "buffer: true"})
	text := randomText(300_000)
	gw.WantOK(gw.Do(gw.Request("POST /digest", unsized(text))), sha256Hex(text))

	var uploads []*wire
	for i := range 3 * workers {
		w := gw.Dial()
		pose := []string{"Accept: */*", "Content-Type: application/grpc", "Connection: Upgrade\r\nUpgrade: websocket"}[i%3]
		w.Send(post("/digest", "Content-Length: 4", "Expect: 100-continue", pose))
		want(t, "asked for the body", strings.Contains(w.ReadHead(), " 100 "), true)
		w.Send("sl")
		uploads = append(uploads, w)
	}
	var downloads []*call
	for range workers {
		c := gw.Start(gw.Request(fmt.Sprint("GET /bytes/", beyondSockets), nil, "Content-Type: application/grpc"))
		c.Head()
		downloads = append(downloads, c)
	}
	gw.WantOK(gw.Call("GET /"), "hello")

	for _, w := range uploads {
		w.Send("ow")
		gw.WantOK(w.Reply(), sha256Hex("slow"))
	}
	for _, c := range downloads {
		n, err := io.Copy(io.Discard, c.Head().Body)
		check(t, err)
		want(t, "downloaded", n, beyondSockets)
		gw.WantCause("ok")
	}
}
