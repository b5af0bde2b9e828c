//go:build linux && !portable

// Elsewhere the socket layer takes a goroutine and a buffer for each connection.

package gateway_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/gateway/fair"
	"example.com/plateau/internal/testkit/wait"
)

// The test's own ends of the tunnels are in the same process, and count too.
func TestAnIdleTunnelHoldsNoGoroutineAndNoBuffer(t *testing.T) {
	const tunnels = 200
	for _, front := range []protocol{h1, h2c} {
		t.Run(string(front), func(t *testing.T) {
			origin, served := listen(t), make(chan net.Conn, tunnels)
			go func() {
				for conn, err := origin.Accept(); err == nil; conn, err = origin.Accept() {
					if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
						fmt.Fprint(conn, replyToUpgrade(r.Header.Get("Sec-WebSocket-Key"))+"hello")
					}
					served <- conn
				}
			}()
			gw := startBare(t, serverURL(h1, origin.Addr()))
			shared, cookie := gw.Dial().asClient(), "cookie: "+strings.Repeat("x", 2000)
			goroutines, heap := runtime.NumGoroutine(), liveHeap()

			for i := range uint32(tunnels) {
				if front == h2c {
					shared.Headers(2*i+1, false, extendedConnect("websocket", "/", cookie)...)
					shared.WantHeaders("200")
					shared.WantBytes("hello", false)
				} else {
					client, err := gw.connect()
					check(t, err)
					defer client.Close()
					w := newWire(t, client)
					w.Send(get("/", "Connection: Upgrade", "Upgrade: websocket", cookie))
					w.ReadHead()
					wantNext(t, w, "hello")
				}
				defer wait.Receive(t, served, "the origin's end").Close()
			}
			wait.Until(t, "the tunnels hold no goroutines", func() bool { return runtime.NumGoroutine() < goroutines+tunnels/4 })
			each := (liveHeap() - heap) / tunnels
			if t.Logf("%d bytes a tunnel", each); each > 5<<10 {
				t.Error("that is more than 5 KiB")
			}
		})
	}
}

func liveHeap() int {
	runtime.GC() // with the next, this empties the pools
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestAShortageOfGoroutinesEvictsNoIdleTunnel(t *testing.T) {
	t.Parallel()
	const leastCap = 32
	gw := plain.start(t, setup{Origin: occupiable, Top: "self_protection: {max_goroutines: 1}"})
	tunnels := gw.Fill(leastCap, openTunnel)
	for _, w := range tunnels {
		w.ReadHead()
	}
	stalled := time.Now().Add(3 * fair.Grace)
	wait.Until(t, "requests are shed although the tunnels have stalled", func() bool {
		return gw.Call("GET /").StatusCode == http.StatusServiceUnavailable && time.Now().After(stalled)
	})
	for _, w := range tunnels {
		w.Send("hello")
		wantNext(t, w, "hello")
	}
}
