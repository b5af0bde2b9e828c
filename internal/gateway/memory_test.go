package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/testenv"
)

// These tests measure the whole process, so they are never parallel.

// readThrough reads until what has come ends in end, without allocating.
func readThrough(conn net.Conn, buffer, end []byte) error {
	for n := 0; !bytes.HasSuffix(buffer[:n], end); {
		more, err := conn.Read(buffer[n:])
		if n += more; err != nil {
			return err
		}
	}
	return nil
}

func TestAPlainRequestAllocatesNothing(t *testing.T) {
	for name, c := range map[string]struct{ request, end, reply string }{
		"GET":     {get("/orders/7?full", "User-Agent: test", "Accept: */*"), "\r\n\r\n", okReply},
		"POST":    {post("/orders", "Content-Length: 5") + "order", "order", okReply},
		"chunked": {get("/"), "\r\n\r\n", message("HTTP/1.1 200 OK", "Transfer-Encoding: chunked") + "2\r\nok\r\n0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			request, reply := []byte(c.request), []byte(c.reply)
			conn := startBare(t, startScripted(t, h1, replyAfterEach(c.end, c.reply))).Dial().Conn
			buffer := make([]byte, 4096)
			wantNoAllocations(t, func() {
				_, err := conn.Write(request)
				check(t, err)
				check(t, readThrough(conn, buffer, reply[len(reply)-7:]))
			})
		})
	}
}

// replyAfterEach is a server's script that allocates nothing for a request.
func replyAfterEach(end, reply string) func(*wire) {
	return func(w *wire) {
		for buffer, end, reply := make([]byte, 4096), []byte(end), []byte(reply); readThrough(w.Conn, buffer, end) == nil; {
			_, _ = w.Write(reply) // the next read fails too
		}
	}
}

// startBare runs a gateway with default settings. The rig's access log is no default.
func startBare(t *testing.T, server string, routeKeys ...string) *rig {
	g, err := gateway.Start(parseConfig(t, fmt.Sprintf(`{
		listeners: {name: main, address: "127.0.0.1:0"}, admin: {address: "127.0.0.1:0"},
		upstreams: {origin: %q}, routes: {path: /, upstream: origin, %s}}`, server, strings.Join(routeKeys, ", "))), gateway.Options{Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	gw := &rig{Gateway: g, pairing: plain, t: t, Client: new(http.Client), Log: newLines(), accessLog: newLines()}
	t.Cleanup(gw.stop)
	return gw
}

func wantNoAllocations(t *testing.T, request func()) {
	if testenv.Raced() {
		t.Skip("the race detector makes sync.Pool drop what it is given")
	}
	batch := func() {
		for range 100 {
			request()
		}
	}
	// Timers allocate now and then, so one clean batch is the proof.
	least := testing.AllocsPerRun(1, batch)
	for try := 0; least > 0 && try < 20; try++ {
		least = min(least, testing.AllocsPerRun(1, batch))
	}
	want(t, "allocations in 100 requests", least, 0)
}

// A heapGauge finds the most memory that was in use while a body flowed.
type heapGauge struct {
	mu   sync.Mutex
	peak uint64
}

func (g *heapGauge) sample() uint64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peak = max(g.peak, m.HeapAlloc+m.StackInuse)
	return g.peak
}

// send writes size bytes, and samples after each quarter.
func (g *heapGauge) send(w io.Writer, size int64) error {
	piece := make([]byte, 256<<10)
	for sent := int64(0); sent < size; {
		if _, err := w.Write(piece); err != nil {
			return err
		}
		if sent += int64(len(piece)); sent%(size/4) == 0 {
			g.sample()
		}
	}
	return nil
}

// swallow is io.Copy to io.Discard with larger reads.
func swallow(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, make([]byte, 256<<10))
}

func TestAHugeBodyEachWayNeedsLittleMemory(t *testing.T) {
	const allowed = 16 << 20
	// The other pairings cost far more a byte, and get twice what is allowed.
	for p, size := range map[pairing]int64{plain: 1 << 30, {h1TLS, h2c}: 2 * allowed, {h2c, h1TLS}: 2 * allowed} {
		if testenv.Raced() {
			size = 2 * allowed
		}
		t.Run(fmt.Sprint(p.front, "-", p.back), func(t *testing.T) {
			var gauge heapGauge
			gw := p.start(t, setup{Origin: func(w http.ResponseWriter, r *http.Request) {
				if _, err := swallow(r.Body); err != nil || gauge.send(w, size) != nil {
					panic(http.ErrAbortHandler)
				}
			}})
			runtime.GC() // with the next, this empties what earlier tests left in pools
			before := gauge.sample()

			body, upload := io.Pipe()
			go func() { upload.CloseWithError(gauge.send(upload, size)) }()
			client := http.Client{Transport: gw.Client.Transport, Timeout: 3 * time.Minute}
			resp, err := client.Do(gw.Request("POST /", body).WithContext(t.Context()))
			check(t, err)
			defer resp.Body.Close()
			received, err := swallow(resp.Body)
			check(t, err)

			want(t, "bytes received", received, size)
			want(t, "bytes sent", gw.WantCause("ok").BytesIn, size)
			added := gauge.sample() - before
			t.Logf("%d MiB each way added %d KiB, with the client's and the origin's", size>>20, added>>10)
			want(t, "within 16 MiB", added < allowed, true)
		})
	}
}
