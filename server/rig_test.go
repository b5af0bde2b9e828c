package server_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"flag"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/testenv"
	"example.com/plateau/internal/testkit/wait"
	"example.com/plateau/server"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// patience bounds every wait for something that should happen.
const patience = 20 * time.Second

// short is a timeout that a test waits out. Handshakes must fit within it.
var short = func() time.Duration {
	if testenv.Raced() {
		return 1200 * time.Millisecond
	}
	return 700 * time.Millisecond
}()

type protocol struct {
	name       string
	tls, http2 bool
}

var (
	http1  = protocol{"http1", false, false}
	https1 = protocol{"https1", true, false}
	h2c    = protocol{"h2c", false, true}
	h2     = protocol{"h2", true, true}

	everyProtocol = []protocol{http1, https1, h2c, h2}
	onlyHTTP1     = []protocol{http1, https1}
	onlyHTTP2     = []protocol{h2c, h2}
	onlyTLS       = []protocol{https1}
)

// each runs test on all protocols at once, since most of its time is waiting.
func each(t *testing.T, protocols []protocol, test func(*testing.T, protocol)) {
	t.Parallel()
	eachAlone(t, protocols, test)
}

// eachAlone is each for a test that keeps the processors busy. Beside it, the clients
// of other tests would wait so long that they seem to have stalled.
func eachAlone(t *testing.T, protocols []protocol, test func(*testing.T, protocol)) {
	var wg sync.WaitGroup
	for _, p := range protocols {
		wg.Go(func() { t.Run(p.name, func(t *testing.T) { test(t, p) }) })
	}
	wg.Wait()
}

// A rig is a running Server and a client that speaks one protocol to it.
type rig struct {
	*server.Server
	t         *testing.T
	protocol  protocol
	addr, url string
	client    *http.Client
	clientTLS *tls.Config
	log       *logBuffer
}

func start(t *testing.T, p protocol, config server.Config, handler http.HandlerFunc) *rig {
	return startOn(t, listen(t), p, config, handler)
}

func listen(t *testing.T) net.Listener {
	ln, err := server.Listen(t.Context(), "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

func startOn(t *testing.T, ln net.Listener, p protocol, config server.Config, handler http.HandlerFunc) *rig {
	g := &rig{t: t, protocol: p, addr: ln.Addr().String(), url: "http://" + ln.Addr().String(), log: new(logBuffer)}
	config.Logger = slog.New(slog.NewTextHandler(g.log, nil))
	if p.tls {
		ca := certstest.NewCA(t)
		config.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().Certificate}}
		g.clientTLS = &tls.Config{RootCAs: ca.Pool, ServerName: "localhost"}
		g.url = "https://" + g.addr
	}
	g.Server = server.New(handler, config)
	g.client = g.newClient()

	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := g.Serve(ln); err != http.ErrServerClosed { //nolint:errorlint // callers compare it so
			t.Errorf("Serve: %v", err)
		}
	}()
	t.Cleanup(func() {
		g.Close()
		<-served
	})
	return g
}

// newClient returns a client with connections of its own.
func (g *rig) newClient() *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(!g.protocol.http2)
	protocols.SetHTTP2(g.protocol == h2)
	protocols.SetUnencryptedHTTP2(g.protocol == h2c)
	transport := &http.Transport{Protocols: &protocols, TLSClientConfig: g.clientTLS.Clone()}
	g.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience}
}

func (g *rig) request(method, path string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(g.t.Context(), method, g.url+path, body)
	must(g.t, err)
	return req
}

// open sends req and returns the reply with its body unread.
func (g *rig) open(req *http.Request) *http.Response {
	g.t.Helper()
	resp, err := g.client.Do(req)
	must(g.t, err)
	g.t.Cleanup(func() { resp.Body.Close() })
	if got := resp.ProtoMajor == 2; got != g.protocol.http2 {
		g.t.Fatalf("spoke %s", resp.Proto)
	}
	return resp
}

func (g *rig) get(path string) *http.Response {
	g.t.Helper()
	return g.open(g.request(http.MethodGet, path, nil))
}

type outcome struct {
	resp *http.Response
	body string
	err  error
}

// background sends req and reads the reply on another goroutine.
func (g *rig) background(req *http.Request) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		resp, err := g.client.Do(req)
		if err != nil {
			done <- outcome{err: err}
			return
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		done <- outcome{resp, string(body), err}
	}()
	return done
}

func (g *rig) dialTCP() net.Conn {
	g.t.Helper()
	nc, err := net.Dial("tcp", g.addr)
	must(g.t, err)
	g.t.Cleanup(func() { nc.Close() })
	must(g.t, nc.SetDeadline(time.Now().Add(patience)))
	return nc
}

// dial returns a connection that is ready for the first bytes of HTTP.
func (g *rig) dial() net.Conn {
	g.t.Helper()
	nc := g.dialTCP()
	if !g.protocol.tls {
		return nc
	}
	config := g.clientTLS.Clone()
	if g.protocol.http2 {
		config.NextProtos = []string{"h2"}
	}
	secure := tls.Client(nc, config)
	must(g.t, secure.Handshake())
	return secure
}

type faults = map[server.Cause]uint64

func (g *rig) faults() faults {
	counts := g.Stats().Faults
	maps.DeleteFunc(counts, func(_ server.Cause, n uint64) bool { return n == 0 })
	return counts
}

// wantFaults waits until exactly these faults have been counted.
func (g *rig) wantFaults(want faults) {
	g.t.Helper()
	if !wait.Within(patience, func() bool { return maps.Equal(g.faults(), want) }) {
		g.t.Fatalf("faults are %v, want %v; log:\n%s", g.faults(), want, g.log)
	}
}

// wantOnly waits for one fault, and for all connections to have closed.
func (g *rig) wantOnly(cause server.Cause) {
	g.t.Helper()
	g.wantConns(conns{})
	g.wantFaults(faults{cause: 1})
}

type conns struct{ fresh, active, idle, hijacked int }

func (g *rig) conns() conns {
	s := g.Stats()
	return conns{s.New, s.Active, s.Idle, s.Hijacked}
}

func (g *rig) wantConns(want conns) {
	g.t.Helper()
	if !wait.Within(patience, func() bool { return g.conns() == want }) {
		g.t.Fatalf("connections are %+v, want %+v", g.conns(), want)
	}
}

func (g *rig) wantLog(text string) {
	g.t.Helper()
	if !wait.Within(patience, func() bool { return strings.Contains(g.log.String(), text) }) {
		g.t.Fatalf("the log lacks %q:\n%s", text, g.log)
	}
}

// shutdown starts a Shutdown, and returns once readiness has failed.
func (g *rig) shutdown(ctx context.Context) <-chan error {
	g.t.Helper()
	done := make(chan error, 1)
	go func() { done <- g.Shutdown(ctx) }()
	if !wait.Within(patience, func() bool { return g.Stats().Draining }) {
		g.t.Fatal("the shutdown did not start")
	}
	return done
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func send(t *testing.T, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	must(t, err)
}

func wantReply(t *testing.T, resp *http.Response, status int, body string) {
	t.Helper()
	got, err := io.ReadAll(resp.Body)
	must(t, err)
	if resp.StatusCode != status || string(got) != body {
		t.Fatalf("got %d %.80q, want %d %.80q", resp.StatusCode, got, status, body)
	}
}

func hello(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("hello")) }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
