package server_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/wait"
	"example.com/plateau/server"
)

const getRequest = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestPlainHTTPOnTheTLSPort(t *testing.T) {
	g := start(t, https1, server.Config{}, hello)
	if resp := exchange(t, g.dialTCP(), getRequest); resp.StatusCode != http.StatusBadRequest {
		t.Errorf("got %s", resp.Status)
	}
	g.wantOnly(server.PlainHTTP)
	g.wantLog("it should use https://")
}

func TestCertificateThatTheClientRejects(t *testing.T) {
	g := start(t, https1, server.Config{}, hello)
	if tls.Client(g.dialTCP(), &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool()}).Handshake() == nil {
		t.Fatal("the handshake succeeded")
	}
	g.wantOnly(server.HandshakeFailed)
	g.wantLog("bad certificate")
}

func TestTLSMistakesAreNamed(t *testing.T) {
	err := server.New(nil, server.Config{TLS: &tls.Config{}}).Serve(listen(t))
	if err == nil || !strings.Contains(err.Error(), "has no certificate") {
		t.Errorf("with no certificate: %v", err)
	}

	ln := tls.NewListener(listen(t), &tls.Config{Certificates: []tls.Certificate{certstest.NewCA(t).Server().Certificate}})
	nc, err := net.Dial("tcp", ln.Addr().String())
	must(t, err)
	defer nc.Close()
	if err := server.New(nil, server.Config{}).Serve(ln); err == nil || !strings.Contains(err.Error(), "set Config.TLS") {
		t.Errorf("with a TLS listener: %v", err)
	}
}

func TestSilentHandshake(t *testing.T) {
	each(t, onlyTLS, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{HeaderTimeout: 50 * time.Millisecond}, hello)
		wantClosed(t, g.dialTCP())
		g.wantOnly(server.HandshakeTimeout)
	})
}

func TestHeadThatTricklesForEver(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{HeaderTimeout: short}, hello)
		fresh, reused := g.dial(), g.dial()
		exchange(t, reused, getRequest)
		for _, nc := range []net.Conn{fresh, reused} {
			send(t, nc, "GET / HTTP/1.1\r\nX-Slow: ")
		}
		if !wait.Within(patience, func() bool {
			_, freshErr := fresh.Write([]byte("z"))
			_, reusedErr := reused.Write([]byte("z"))
			return freshErr != nil && reusedErr != nil
		}) {
			t.Fatal("the connections are still open")
		}
		g.wantFaults(faults{server.HeaderTimeout: 2})
	})
}

func TestMalformedRequest(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		fresh, reused := g.dial(), g.dial()
		exchange(t, reused, getRequest)
		for _, nc := range []net.Conn{fresh, reused} {
			if resp := exchange(t, nc, "GET / HTTP/1.1\r\nHost: a\r\nno colon\r\n\r\n"); resp.StatusCode != http.StatusBadRequest {
				t.Errorf("got %s", resp.Status)
			}
		}
		g.wantFaults(faults{server.BadRequest: 2})
	})
}

func TestOrdinaryClosesAreNoFault(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		g.dialTCP().Close() // a health check
		g.dial().Close()    // a browser's spare connection
		wantReply(t, g.get("/"), http.StatusOK, "hello")
		options := g.request(http.MethodOptions, "", nil)
		options.URL.Opaque = "*"
		wantReply(t, g.open(options), http.StatusOK, "")
		if !wait.Within(patience, func() bool {
			g.client.CloseIdleConnections()
			return g.conns() == conns{}
		}) {
			t.Fatalf("still open: %+v", g.conns())
		}
		must(t, g.Shutdown(t.Context()))
		g.wantFaults(nil)
		if log := g.log.String(); log != "" {
			t.Errorf("logged %s", log)
		}
	})
}

func TestEndlessHTTP1Headers(t *testing.T) {
	each(t, onlyHTTP1, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		nc := g.dial()
		send(t, nc, "GET / HTTP/1.1\r\n")
		line := []byte("X-More: " + strings.Repeat("a", 8<<10) + "\r\n")
		flood(t, 10_000, func() error { _, err := nc.Write(line); return err })
		g.wantOnly(server.HeaderTooLarge)
	})
}

func TestEndlessHTTP2Headers(t *testing.T) {
	each(t, onlyHTTP2, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		peer := g.dialHTTP2()
		must(t, peer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: getBlock}))
		more := headerBlock("x-more", strings.Repeat("~", 8<<10))
		flood(t, 10_000, func() error { return peer.WriteContinuation(1, false, more) })
		g.wantOnly(server.HeaderTooLarge)
	})
}

// Empty frames pass no size limit. But nothing else may be sent within a header
// block, so such a client cannot answer a ping.
func TestEndlessEmptyContinuations(t *testing.T) {
	each(t, onlyHTTP2, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{StallTimeout: 100 * time.Millisecond}, hello)
		peer := g.dialHTTP2()
		must(t, peer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: getBlock}))
		if !wait.Within(patience, func() bool { return peer.WriteContinuation(1, false, nil) != nil }) {
			t.Fatal("the connection is still open")
		}
		g.wantOnly(server.PeerVanished)
	})
}

func TestStreamResetFlood(t *testing.T) {
	handlers := map[string]func(t *testing.T, r *http.Request){
		"handlers keep up":     func(_ *testing.T, r *http.Request) { <-r.Context().Done() },
		"handlers fall behind": func(t *testing.T, _ *http.Request) { <-t.Context().Done() },
	}
	for name, handler := range handlers {
		t.Run(name, func(t *testing.T) {
			eachAlone(t, onlyHTTP2, func(t *testing.T, p protocol) {
				g := start(t, p, server.Config{}, func(_ http.ResponseWriter, r *http.Request) { handler(t, r) })
				peer := g.dialHTTP2()
				for stream := uint32(1); stream < 10_000; stream += 2 {
					if peer.get(stream) != nil || peer.WriteRSTStream(stream, http2.ErrCodeCancel) != nil {
						break
					}
				}
				peer.wantDropped()
				if !wait.Within(patience, func() bool { return g.faults()[server.ResetFlood] == 1 }) {
					t.Errorf("faults: %v", g.faults())
				}
				if stats := g.Stats(); stats.Requests > 2500 || stats.InFlight > 250 {
					t.Errorf("5,000 resets started %d handlers, of which %d run", stats.Requests, stats.InFlight)
				}
			})
		})
	}
}

func TestClientThatCancelsOftenIsNoFlood(t *testing.T) {
	var served atomic.Int32
	entered := make(chan struct{})
	g := start(t, h2c, server.Config{}, func(_ http.ResponseWriter, r *http.Request) {
		cancelled := served.Add(1)%2 == 1
		entered <- struct{}{}
		if cancelled {
			<-r.Context().Done()
		}
	})
	peer := g.dialHTTP2()
	const pairs = 1100
	for stream := uint32(1); stream < 4*pairs; stream += 4 {
		must(t, peer.get(stream))
		wait.Receive(t, entered, "the handler to start")
		must(t, peer.WriteRSTStream(stream, http2.ErrCodeCancel))
		must(t, peer.get(stream+2))
		wait.Receive(t, entered, "the handler to start")
		must(t, peer.await(func(f http2.Frame) bool { return f.Header().StreamID == stream+2 }))
	}
	g.wantFaults(faults{server.ClientGone: pairs})
}

func TestBrokenHTTP2(t *testing.T) {
	each(t, onlyHTTP2, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, hello)
		peer := g.dialHTTP2()
		must(t, peer.get(2)) // even streams are the server's
		peer.wantDropped()
		g.wantOnly(server.HTTP2Error)
		g.wantLog("PROTOCOL_ERROR")
	})
}

func TestPeerThatStopsAnsweringPings(t *testing.T) {
	each(t, onlyHTTP2, func(t *testing.T, p protocol) {
		released := make(chan struct{})
		g := start(t, p, server.Config{StallTimeout: short / 2}, func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			close(released)
		})
		must(t, g.dialHTTP2().get(1))
		wait.Receive(t, released, "the handler to be released")
		g.wantFaults(faults{server.PeerVanished: 1, server.ClientGone: 1})
	})
}

// Loopback never loses a peer, so the listener stands in for the kernel's verdict.
func TestPeerThatFailsKeepAlive(t *testing.T) {
	vanished := make(chan struct{})
	ln := wrapConns{listen(t), func(nc net.Conn) net.Conn { return &vanishing{nc, vanished} }}
	released := make(chan struct{})
	g := startOn(t, ln, http1, server.Config{}, func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(released)
	})
	nc := g.dial()
	send(t, nc, getRequest)
	g.wantConns(conns{active: 1})
	close(vanished)
	nc.Close()
	wait.Receive(t, released, "the handler to be released")
	g.wantOnly(server.PeerVanished)
}

type vanishing struct {
	net.Conn
	vanished <-chan struct{}
}

func (c *vanishing) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	select {
	case <-c.vanished:
		return 0, &net.OpError{Op: "read", Err: os.NewSyscallError("read", syscall.ETIMEDOUT)}
	default:
		return n, err
	}
}

type wrapConns struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l wrapConns) Accept() (net.Conn, error) {
	nc, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(nc), nil
}

func TestClientThatLeaves(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		ctx, leave := context.WithCancel(t.Context())
		g := start(t, p, server.Config{}, func(_ http.ResponseWriter, r *http.Request) {
			leave()
			<-r.Context().Done()
		})
		wait.Receive(t, g.background(g.request(http.MethodGet, "/", nil).WithContext(ctx)), "the response")
		g.wantFaults(faults{server.ClientGone: 1})
	})
}

func TestPanic(t *testing.T) {
	each(t, everyProtocol, func(t *testing.T, p protocol) {
		g := start(t, p, server.Config{}, func(http.ResponseWriter, *http.Request) { panic("boom") })
		if got := wait.Receive(t, g.background(g.request(http.MethodGet, "/", nil)), "the response"); got.err == nil {
			t.Errorf("got %s", got.resp.Status)
		}
		g.wantFaults(faults{server.Panic: 1})
		g.wantLog("boom")
		g.wantLog("badinput_test.go")
		must(t, g.Shutdown(t.Context()))
	})
}

func TestFaultsCannotFloodTheLog(t *testing.T) {
	g := start(t, https1, server.Config{}, hello)
	for range 50 {
		exchange(t, g.dialTCP(), getRequest)
	}
	g.wantFaults(faults{server.PlainHTTP: 50})
	g.wantLog("cause=plain_http")
	if lines := strings.Count(g.log.String(), "\n"); lines > 3 {
		t.Errorf("%d lines were logged", lines)
	}
}

// flood calls write until the server has hung up, which must be within limit calls.
func flood(t *testing.T, limit int, write func() error) {
	t.Helper()
	for range limit {
		if err := write(); err != nil {
			if os.IsTimeout(err) {
				t.Fatal("the connection is still open")
			}
			return
		}
	}
	t.Fatalf("the server took all of %d writes", limit)
}
