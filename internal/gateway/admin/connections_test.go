package admin

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/plateau/internal/config"
)

const (
	patience  = 15 * time.Second
	token     = "0123456789abcdef"
	withToken = " HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer " + token + "\r\n"
	probe     = "GET /readyz HTTP/1.1\r\nHost: a\r\n\r\n"
)

// startServer has a route /wait, which reports that it has begun and answers when told to.
func startServer(t *testing.T) (addr string, begun, finish chan struct{}) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	begun, finish = make(chan struct{}, 8*MaxConnections), make(chan struct{})
	wait := func(_ http.ResponseWriter, r *http.Request) {
		begun <- struct{}{}
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	}
	s := New(l, Sources{
		Metrics: prometheus.NewRegistry(), Ready: func() error { return nil }, Log: slog.New(slog.DiscardHandler),
		Routes: map[string]http.Handler{"/wait": http.HandlerFunc(wait)},
	})
	s.Configure(&config.Admin{Token: token})
	t.Cleanup(s.Close)
	return l.Addr().String(), begun, finish
}

func send(t *testing.T, addr, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, text) // a failure shows in the reply
	return conn
}

func wantOK(t *testing.T, conn net.Conn) {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	if reply.Body.Close(); reply.StatusCode != http.StatusOK {
		t.Fatal(reply.Status)
	}
}

func TestProbesGetThroughWhateverIsHeldOpen(t *testing.T) {
	for name, text := range map[string]string{
		"silence":              "",
		"half a head":          "GET /readyz HTTP/1.1\r\n",
		"a body with no token": "POST /wait HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{",
		"a body with a token":  "POST /wait" + withToken + "Content-Length: 9\r\n\r\n{",
		"a probe's body":       "GET /readyz HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n",
		"idle connections":     probe,
		"long requests":        "GET /wait" + withToken + "\r\n",
		"HTTP/2":               "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			addr, _, _ := startServer(t)
			for range 3 {
				for range MaxConnections {
					send(t, addr, text)
				}
				wantOK(t, send(t, addr, probe))
				wantOK(t, send(t, addr, "GET /metrics"+withToken+"\r\n"))
			}
		})
	}
}

func TestWorkOutlastsACrowdThatIsKeptToTheLimit(t *testing.T) {
	addr, begun, finish := startServer(t)
	working := send(t, addr, "GET /wait"+withToken+"\r\n")
	<-begun

	var closed sync.WaitGroup
	ctx, cancel := context.WithTimeout(t.Context(), patience/2) // less than the server waits for a head
	defer cancel()
	for i := range 2*MaxConnections - 1 {
		if conn := send(t, addr, ""); i < MaxConnections {
			closed.Go(func() { _, _ = io.Copy(io.Discard, conn) })
		}
	}
	if closed.Wait(); ctx.Err() != nil {
		t.Error("the oldest connections stayed open")
	}
	close(finish)
	wantOK(t, working)
}
