package gateway_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/plateau/internal/testkit/delay"
)

// echoWebSocket sends each message back.
func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for {
		kind, text, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, text) != nil {
			return
		}
	}
}

// WebSocket opens one to an origin that runs echoWebSocket.
func (gw *rig) WebSocket() *websocket.Conn {
	gw.t.Helper()
	ctx, cancel := context.WithTimeout(gw.t.Context(), patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, gw.scheme()+"://gateway.test/", &websocket.DialOptions{HTTPClient: gw.Client, Subprotocols: []string{"chat"}})
	check(gw.t, err)
	conn.SetReadLimit(-1)
	gw.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func wantEcho(t *testing.T, conn *websocket.Conn, text string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, conn.Write(ctx, websocket.MessageBinary, []byte(text)))
	_, got, err := conn.Read(ctx)
	check(t, err)
	want(t, "message", string(got), text)
}

func TestWebSocketIsTunnelled(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: echoWebSocket})
		conn := gw.WebSocket()
		want(t, "subprotocol", conn.Subprotocol(), "chat")
		wantEcho(t, conn, "hello")
		wantEcho(t, conn, noise(500_000))
		check(t, conn.Close(websocket.StatusNormalClosure, ""))
		want(t, "logged status", gw.WantCause("ok").Status, http.StatusSwitchingProtocols)
	})
}

var (
	upgradeRequest = get("/", "Connection: keep-alive, Upgrade", "Upgrade: websocket")
	upgradeReply   = message("HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: websocket")
)

// tunnel switches protocols and greets in one write, echoes until the client
// has finished, and then says goodbye.
func tunnel(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	reply := replyToUpgrade(r.Header.Get("Sec-WebSocket-Key"))
	_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(reply+"hello"), buffered.Reader, strings.NewReader("bye")))
}

// Tunnel opens one to an origin that runs tunnel.
func (gw *rig) Tunnel() *wire {
	gw.t.Helper()
	w := gw.Dial()
	w.Send(upgradeRequest)
	want(gw.t, "status", w.Reply().StatusCode, http.StatusSwitchingProtocols)
	wantNext(gw.t, w, "hello")
	return w
}

func TestUpgradeAddsNoHandshakeHeader(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tunnel})
		w := gw.Dial()
		w.Send(upgradeRequest)
		reply, seen := w.Reply().Header, gw.Origin.Received().Header
		for _, h := range []http.Header{seen, reply} {
			want(t, "Connection", strings.ToLower(h.Get("Connection")), "upgrade")
			wantField(t, h, "Upgrade", "websocket")
			for name := range h {
				if strings.HasPrefix(name, "Sec-") || name == "Content-Length" {
					t.Errorf("%s was added", name)
				}
			}
		}
	})
}

func TestTunnelKeepsEarlyBytesAndHalfCloses(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tunnel})
		w := gw.Dial()
		w.Send(upgradeRequest + " early ")
		want(t, "status", w.Reply().StatusCode, http.StatusSwitchingProtocols)
		wantNext(t, w, "hello early ")
		w.CloseWrite()
		want(t, "last words", w.Rest(), "bye")
		gw.WantCause("ok")
	})
}

func TestDeclinedUpgradeOpensNoTunnel(t *testing.T) {
	eachHTTP1Client(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tellPath, Routes: []string{
			"{path: /, upstream: origin}", "{path: /private/, upstream: origin, deny: [127.0.0.1]}",
		}})
		w := gw.Dial()
		w.Send(upgradeRequest + get("/private"))
		gw.WantOK(w.Reply(), "/")
		gw.WantRefusal(w.Reply(), http.StatusForbidden, "address_denied")
	})
}

func TestUpgradeThatNobodyAskedForIsABrokenReply(t *testing.T) {
	eachOf(t, anyProtocol, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Servers: []string{startReplying(t, p.back, upgradeReply)}})
		gw.WantRefusal(gw.Call("GET /"), http.StatusBadGateway, "upstream_broken")
	})
}

func TestOnlyTheTunnelTimeoutEndsASilentTunnel(t *testing.T) {
	t.Parallel()
	eachOf(t, anyHTTP1, anyHTTP1, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{Origin: tunnel, Listener: timeouts("idle", brief),
			Route: timeouts("idle", brief, "tunnel", ample)})
		w := gw.Tunnel()
		var lastSent time.Time
		for range delay.Repeat(6, ample/5) { // silences longer than the other timeouts, together longer than its own
			lastSent = time.Now()
			w.Send("ping")
			wantNext(t, w, "ping")
		}
		w.Rest()
		wantWaited(t, lastSent, ample)
		want(t, "logged status", gw.Logged().Status, http.StatusSwitchingProtocols)
	})
}

func TestAHalfClosedTunnelMayNotStall(t *testing.T) {
	t.Parallel()
	gw := plain.start(t, setup{Route: timeouts("idle", brief), Servers: []string{startScripted(t, h1, func(w *wire) {
		w.ReadHead()
		w.Send(upgradeReply + "hello")
		<-t.Context().Done()
	})}})
	w := gw.Tunnel()
	w.CloseWrite()
	w.Rest()
	gw.WantCause("deadline")
}

func TestAPanicWhileATunnelIsFinishedLeavesNothingHeld(t *testing.T) {
	t.Parallel()
	eachOf(t, []protocol{h1, h2c}, onlyPlain, func(t *testing.T, p pairing) {
		gw, armed := p.startWithFaultyLog(t, setup{Origin: tunnel, Route: timeouts("tunnel", ample)})
		armed.Store(true) // the timeout is warned of
		if p.front == h2c {
			gw.StreamTunnel()
		} else {
			gw.Tunnel()
		}
		gw.WantCause("deadline")
		gw.WantTrouble("panic")
		gw.WantMetric(0, "plateau_requests_in_flight")
		gw.WantMetric(0, connections, `state="active"`)
		gw.WantMetric(0, connections, `state="tunnel"`)
	})
}

func TestATunnelsSpanKeepsWhatItsHeadSaid(t *testing.T) {
	c := startCollector(t)
	gw := plain.start(t, setup{Top: c.Setting(), Origin: tunnel})
	w := gw.Dial()
	w.Send(get("/chat", "Connection: Upgrade", "Upgrade: websocket", "User-Agent: first"))
	w.Reply()
	w.Send(noise(20_000)) // passes through the buffers that held the heads
	w.CloseWrite()
	w.Rest()
	gw.Logged()
	requests, _ := c.Want(gw, 1, 1)
	requests[0].want(t, map[string]string{"url.path": "/chat", "user_agent.original": "first"})
}
