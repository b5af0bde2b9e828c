package gateway_test

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // RFC 6455 asks for it
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"
	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/browsertest"
	"example.com/plateau/internal/testkit/wait"
)

// The example of RFC 6455, section 1.3.
const sampleKey, sampleAccept = "dGhlIHNhbXBsZSBub25jZQ==", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

var webSocketRequest = get("/", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: "+sampleKey)

// replyToUpgrade accepts the key, if there is one.
func replyToUpgrade(key string) string {
	if key == "" {
		return upgradeReply
	}
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) //nolint:gosec // as above
	return strings.TrimSuffix(upgradeReply, "\r\n") + message("Sec-WebSocket-Accept: "+base64.StdEncoding.EncodeToString(sum[:]))
}

func extendedConnect(protocol, path string, fields ...string) []string {
	return pseudo("CONNECT", path, append([]string{":protocol: " + protocol}, fields...)...)
}

// Connect opens a connection, and asks for a tunnel on its stream 1.
func (gw *rig) Connect(protocol, path string, fields ...string) *frames {
	f := gw.Dial().asClient()
	f.Headers(1, false, extendedConnect(protocol, path, fields...)...)
	return f
}

// StreamTunnel is Tunnel over HTTP/2.
func (gw *rig) StreamTunnel() *frames {
	gw.t.Helper()
	f := gw.Connect("websocket", "/")
	f.WantHeaders("200")
	f.WantBytes("hello", false)
	return f
}

// WantBytes reads DATA frames until text has come and, if ended is set, the end of the stream.
func (f *frames) WantBytes(text string, ended bool) {
	f.t.Helper()
	var got string
	for last := false; len(got) < len(text) || last != ended; {
		frame := f.Next()
		data, ok := frame.(*http2.DataFrame)
		if !ok {
			f.t.Fatalf("got %v after %q, want DATA", frame, got)
		}
		got, last = got+string(data.Data()), data.StreamEnded()
	}
	want(f.t, "bytes", got, text)
}

// WantCancelled skips any GOAWAY, and wants the next frame to break a tunnel.
func (f *frames) WantCancelled() {
	f.t.Helper()
	switch frame := f.Next().(type) {
	case *http2.GoAwayFrame:
		f.WantCancelled()
	case *http2.RSTStreamFrame:
		want(f.t, "code", frame.ErrCode, http2.ErrCodeCancel)
	default:
		f.t.Fatalf("got %v, want RST_STREAM", frame)
	}
}

func headerOf(head *http2.MetaHeadersFrame) http.Header {
	h := http.Header{}
	for _, field := range head.RegularFields() {
		h.Add(field.Name, field.Value)
	}
	return h
}

func eachHTTP2Client(t *testing.T, test func(*testing.T, pairing)) {
	eachOf(t, anyHTTP2, onlyPlain, test)
}

// The rig's h2c origin does not offer extended CONNECT, so it too is reached by HTTP/1.1.
func TestAnExtendedConnectBecomesAnUpgrade(t *testing.T) {
	eachOf(t, anyHTTP2, anyProtocol, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tunnel, Top: "request_id: X-Request-Id"})
		f := gw.Connect("websocket", "/chat?room=1", "sec-websocket-key: "+sampleKey, "sec-websocket-version: 13")
		check(t, f.WriteData(1, false, []byte(" early ")))
		reply := headerOf(f.WantHeaders("200"))
		for _, name := range []string{"Sec-WebSocket-Accept", "Upgrade", "Connection", "Content-Length"} {
			wantField(t, reply, name)
		}
		f.WantBytes("hello early ", false)

		seen := gw.Origin.Received()
		want(t, "request", seen.Method+" "+seen.RequestURI+" "+seen.Proto, "GET /chat?room=1 HTTP/1.1")
		wantField(t, seen.Header, "Sec-WebSocket-Version", "13")
		key := strings.Join(seen.Header.Values("Sec-WebSocket-Key"), ",")
		nonce, err := base64.StdEncoding.DecodeString(key)
		check(t, err)
		want(t, "the key is fresh", len(nonce) == 16 && key != sampleKey, true)

		gw.Call("GET /other") // takes over the memory of the heads
		gw.Logged()
		check(t, f.WriteData(1, true, nil))
		f.WantBytes("bye", true)
		e := gw.WantCause("ok")
		want(t, "log", fmt.Sprintln(e.Protocol, e.Method, e.Host, e.Path, e.Status, e.Phase, e.BytesIn, e.BytesOut, e.RequestID),
			fmt.Sprintln("HTTP/2 GET gateway.test /chat 101 tunnel 7 15", reply.Get("X-Request-Id")))
	})
}

func TestOnlyAnUpgradeOpensAStreamAsATunnel(t *testing.T) {
	for name, c := range map[string]struct {
		protocol, path, field, reply string
		status, cause                string
	}{
		"a page":           {reply: okReply, status: "400", cause: "bad_request"},
		"no content":       {reply: message("HTTP/1.1 204 No Content"), status: "400", cause: "bad_request"},
		"a fixed response": {path: "fixed", status: "400", cause: "bad_request"},
		"a gRPC error":     {path: "closed/", field: "content-type: application/grpc", status: "403", cause: "address_denied"},
		"HTTP itself":      {protocol: "h2c", reply: message("HTTP/1.1 404 Not Found", "Content-Length: 0"), status: "400", cause: "bad_request"},
		"a refusal":        {reply: message("HTTP/1.1 426 Upgrade Required", "Content-Length: 0"), status: "426", cause: "ok"},
		"no accept":        {reply: upgradeReply, status: "502", cause: "upstream_broken"},
		"a wrong accept":   {reply: replyToUpgrade(sampleKey), status: "502", cause: "upstream_broken"},
		"a wrong protocol": {protocol: "echo", reply: upgradeReply, status: "502", cause: "upstream_broken"},
	} {
		t.Run(name, func(t *testing.T) {
			gw := pairing{h2c, h1}.start(t, setup{Servers: []string{startReplying(t, h1, c.reply)}, Routes: []string{
				"{path: /, upstream: origin}", "{path: /fixed, respond: {status: 200}}", "{path: /closed/, upstream: origin, deny: [127.0.0.1]}",
			}})
			gw.Connect(cmp.Or(c.protocol, "websocket"), "/"+c.path, cmp.Or(c.field, "accept: */*")).WantHeaders(c.status)
			gw.WantCause(c.cause)
		})
	}
}

func TestAnExtendedConnectMayOfferAnotherProtocol(t *testing.T) {
	gw := pairing{h2c, h1}.start(t, setup{Origin: occupiable})
	f := gw.Connect("echo", "/tunnel")
	f.WantHeaders("200")
	check(t, f.WriteData(1, true, []byte("ping")))
	f.WantBytes("ping", true)
	wantField(t, gw.Origin.Received().Header, "Sec-WebSocket-Key")
}

func TestACookieOpensAStreamOnlyForItsOwnSite(t *testing.T) {
	s := withSecret("cookie: session")
	s.Origin, s.Routes = tunnel, []string{"{path: /, methods: [GET], upstream: origin, auth: users}"}
	gw, cookie := pairing{h2, h1}.start(t, s), "cookie: session="+signer.Token(nil)
	gw.Connect("websocket", "/").WantHeaders("401")
	gw.Connect("websocket", "/", cookie, "origin: https://other.test").WantHeaders("403")
	gw.Connect("websocket", "/", cookie, "sec-fetch-site: same-site").WantHeaders("403")
	gw.Connect("websocket", "/", cookie, "origin: https://gateway.test").WantHeaders("200")
}

func TestAResetStreamEndsItsTunnelAfterItsLastBytes(t *testing.T) {
	for name, halfClosed := range map[string]bool{"open": false, "half-closed": true} {
		t.Run(name, func(t *testing.T) {
			heard := make(chan string, 1)
			gw := pairing{h2c, h1}.start(t, setup{Servers: []string{startScripted(t, h1, func(w *wire) {
				w.ReadHead()
				w.Send(strings.Replace(upgradeReply, "websocket", "echo", 1) + "hello")
				all, _ := io.ReadAll(w)
				heard <- string(all)
				<-t.Context().Done()
			})}})
			f := gw.Connect("echo", "/")
			f.WantHeaders("200")
			f.WantBytes("hello", false)
			check(t, f.WriteData(1, halfClosed, []byte("leaving")))
			check(t, f.WriteRSTStream(1, http2.ErrCodeCancel))
			want(t, "last bytes", wait.Receive(t, heard, "the end at the server"), "leaving")
			want(t, "logged status", gw.WantCause("client_gone").Status, http.StatusSwitchingProtocols)
			gw.WantMetric(0, "plateau_upstream_requests_in_flight")
		})
	}
}

func TestASilentStreamIsResetAndItsConnectionGoesOn(t *testing.T) {
	t.Parallel()
	eachHTTP2Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: onPath("/", tunnel), Route: timeouts("tunnel", ample)})
		began := time.Now()
		f := gw.StreamTunnel()
		f.WantCancelled()
		wantWaited(t, began, ample)
		gw.WantCause("deadline")
		f.Headers(3, true, pseudo("GET", "/page")...)
		f.WantHeaders("200")
	})
}

func TestAnIdleStreamIsEvicted(t *testing.T) {
	t.Parallel()
	gw := pairing{h2c, h1}.start(t, setup{Origin: onPath("/tunnel", tunnel), Top: "self_protection: {max_in_flight: 1}"})
	f := gw.Connect("websocket", "/tunnel")
	f.WantHeaders("200")
	f.WantBytes("hello", false)
	gw.WantServed()
	f.WantCancelled()
	want(t, "path of the evicted request", gw.FirstEvicted().Path, "/tunnel")
}

func TestAStreamGoesOnAfterGoAway(t *testing.T) {
	eachHTTP2Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tunnel})
		w := gw.Dial()
		f := w.asClient()
		f.Headers(1, false, extendedConnect("websocket", "/")...)
		f.WantHeaders("200")
		f.WantBytes("hello", false)
		stopped := gw.StartShutdown(t.Context())
		for final := false; !final; {
			frame, err := f.ReadFrame()
			check(t, err)
			switch frame := frame.(type) {
			case *http2.PingFrame:
				check(t, f.WritePing(true, frame.Data))
			case *http2.GoAwayFrame:
				final = frame.LastStreamID == 1
			}
		}
		check(t, f.WriteData(1, true, []byte("still here")))
		f.WantBytes("still herebye", true)
		gw.WantCause("ok")
		want(t, "what follows", f.Next(), nil)
		w.Close()
		check(t, wait.Receive(t, stopped, "the shutdown"))
	})
}

func TestShutdownCutsStreamTunnels(t *testing.T) {
	gw := pairing{h2c, h1}.start(t, setup{Origin: tunnel})
	gw.StreamTunnel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	want(t, "outcome", wait.Receive(t, gw.StartShutdown(ctx), "the shutdown"), context.Canceled)
	gw.WantCause("shutdown")
}

// startConnectServer is an h2c server that offers extended CONNECT, and hands its connections to the test.
func startConnectServer(t *testing.T) (url string, conns <-chan *frames) {
	accepted := make(chan *frames, 1)
	return startScripted(t, h2c, func(w *wire) {
		_, _ = w.in.Discard(len(http2.ClientPreface)) // as in Send
		accepted <- newFrames(w, http2.Setting{ID: http2.SettingEnableConnectProtocol, Val: 1})
		<-t.Context().Done()
	}), accepted
}

func TestAnUpgradeBecomesAnExtendedConnect(t *testing.T) {
	url, conns := startConnectServer(t)
	gw := pairing{h1, h2c}.start(t, setup{Servers: []string{url}})
	var server *frames
	ask := func() (*wire, uint32) {
		w := gw.Dial()
		w.Send(webSocketRequest)
		if server == nil {
			server = wait.Receive(t, conns, "a connection")
		}
		head := server.WantHeaders("")
		want(t, "request", fmt.Sprintln(head.PseudoValue("method"), head.PseudoValue("protocol"), head.StreamEnded()), "CONNECT websocket false\n")
		wantField(t, headerOf(head), "Sec-WebSocket-Key")
		return w, head.StreamID
	}
	open := func() (*wire, uint32) {
		w, stream := ask()
		server.Headers(stream, false, ":status: 200", "content-length: 0")
		r := w.Reply()
		want(t, "status", r.StatusCode, http.StatusSwitchingProtocols)
		wantField(t, r.Header, "Upgrade", "websocket")
		wantField(t, r.Header, "Sec-WebSocket-Accept", sampleAccept)
		return w, stream
	}

	w, stream := open()
	w.Send("ping")
	w.CloseWrite()
	server.WantBytes("ping", true)
	check(t, server.WriteData(stream, true, []byte("pong")))
	want(t, "last words", w.Rest(), "pong")
	gw.WantCause("ok")

	w, stream = open()
	check(t, server.WriteRSTStream(stream, http2.ErrCodeCancel))
	w.Rest()
	gw.WantCause("upstream_broken")

	// A server that has finished may ask for no more.
	w, stream = open()
	check(t, server.WriteData(stream, true, []byte("done")))
	check(t, server.WriteRSTStream(stream, http2.ErrCodeNo))
	want(t, "last words", w.Rest(), "done")
	w.keepSending("late")
	gw.WantCause("ok")

	w, stream = ask()
	server.Headers(stream, true, ":status: 403")
	want(t, "status", w.Reply().StatusCode, http.StatusForbidden)
}

func TestAnUpgradeReachesAnH2CServerThatSpeaksNoHTTP2(t *testing.T) {
	gw := plain.start(t, setup{Servers: []string{"h2c://" + startOrigin(t, h1, echoWebSocket).Addr}})
	wantEcho(t, gw.WebSocket(), "hello")
}

// The server is a second gateway. Both tunnels share one connection to it.
func TestAStalledTunnelDoesNotHoldUpItsNeighbour(t *testing.T) {
	eachOf(t, anyHTTP1, []protocol{h2c}, func(t *testing.T, p pairing) {
		inner := pairing{h2c, h1}.start(t, setup{Origin: echoWebSocket})
		gw := p.start(t, setup{Servers: []string{"h2c://" + inner.Addr("main").String()}})
		stalled, moving := gw.WebSocket(), gw.WebSocket()
		inner.WantMetric(1, connections)

		text := noise(1 << 20)
		sent := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 16 && err == nil; i++ {
				err = stalled.Write(t.Context(), websocket.MessageBinary, []byte(text))
			}
			sent <- err
		}()
		wantEcho(t, moving, text)
		for range 16 {
			_, got, err := stalled.Read(t.Context())
			check(t, err)
			want(t, "message", string(got), text)
		}
		check(t, wait.Receive(t, sent, "the last write"))
		check(t, moving.Close(websocket.StatusNormalClosure, ""))
		want(t, "protocol at the server", inner.WantCause("ok").Protocol, "HTTP/2")
		gw.WantCause("ok")
	})
}

func TestAStreamIsTunnelledToAStream(t *testing.T) {
	inner := pairing{h2c, h1}.start(t, setup{Origin: tunnel})
	gw := pairing{h2c, h2c}.start(t, setup{Servers: []string{"h2c://" + inner.Addr("main").String()}})
	f := gw.StreamTunnel()
	check(t, f.WriteData(1, true, []byte("ping")))
	f.WantBytes("pingbye", true)
	want(t, "protocol at the server", inner.WantCause("ok").Protocol, "HTTP/2")
	gw.WantCause("ok")
}

func TestABrowserHoldsAWebSocketOverHTTP2(t *testing.T) {
	ctx, cancel := context.WithTimeout(browsertest.Open(t, chromedp.IgnoreCertErrors), 2*time.Minute)
	defer cancel()
	gw := pairing{h2, h1}.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/socket" {
			echoWebSocket(w, r)
			return
		}
		fmt.Fprint(w, `<!doctype html><link rel=icon href="data:,"><body><script>
			const socket = new WebSocket("wss://" + location.host + "/socket", "chat");
			socket.onopen = () => document.body.append("open for " + socket.protocol + ";");
			socket.onmessage = e => document.body.append("echo of " + e.data.length + ";");
			socket.onclose = e => document.body.append("closed with " + e.code + ";");
		</script>`)
	}})
	tab := statusTab{t, ctx}
	tab.do(chromedp.Navigate("https://" + gw.Addr("main").String()))
	tab.await("open for chat;")
	want(t, "protocol of the page", gw.WantCause("ok").Protocol, "HTTP/2")
	for _, size := range []int{5, 1 << 20} {
		tab.holds(fmt.Sprintf(`socket.send("x".repeat(%d))`, size))
		tab.await(fmt.Sprintf("echo of %d;", size))
	}
	tab.holds("socket.close(1000)")
	tab.await("closed with 1000;")
	e := gw.WantCause("ok")
	want(t, "log", fmt.Sprintln(e.Protocol, e.Path, e.Status), "HTTP/2 /socket 101\n")
}
