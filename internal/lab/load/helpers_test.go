package load

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/testenv"
)

// TestMain lets more tests overlap than there are cores, since most only wait
// for a schedule to pass. Under the race detector their handshakes hold each other up.
func TestMain(m *testing.M) {
	parallel := "8"
	if testenv.Raced() {
		parallel = "4"
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// patient is a timeout that a busy machine does not reach.
const patient = time.Minute

type protocol struct {
	name          string
	secure, http2 bool
}

var plain = protocol{name: "http1"}

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Parallel()
	for _, p := range []protocol{plain, {"tls", true, false}, {"h2", true, true}, {"h2c", false, true}} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil && !strings.HasPrefix(address, "127.0.0.1:") {
		t.Skipf("this system has one loopback address: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// optionsFor returns options that send /1, /2 and so on to base.
func optionsFor(base string) Options {
	return Options{Targets: []target.Target{{URL: base + "/{{seq}}"}}, Timeout: patient}
}

func seqOf(r *http.Request) int {
	seq, _ := strconv.Atoi(r.URL.Path[1:])
	return seq
}

func (p protocol) serve(t *testing.T, handler http.HandlerFunc) Options {
	return p.start(t, &http.Server{Handler: handler})
}

func (p protocol) start(t *testing.T, server *http.Server) Options {
	listener := listen(t, "127.0.0.1:0")
	server.ErrorLog = log.New(io.Discard, "", 0)
	if server.Protocols == nil {
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetHTTP2(true)
		server.Protocols.SetUnencryptedHTTP2(true)
	}
	t.Cleanup(func() { server.Close() })
	options := optionsFor("http://" + listener.Addr().String())
	serve := func() error { return server.Serve(listener) }
	if p.secure {
		ca := certstest.NewCA(t)
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{ca.Server("127.0.0.1").Certificate}}
		options = optionsFor("https://" + listener.Addr().String())
		options.TLS = &tls.Config{RootCAs: ca.Pool}
		serve = func() error { return server.ServeTLS(listener, "", "") }
	}
	go func() { _ = serve() }() // it ends with the test
	options.HTTP2 = p.http2
	return options
}

// serveRaw has answer write the reply to each request, and say whether to read another.
func serveRaw(t *testing.T, answer func(net.Conn, *http.Request) bool) Options {
	listener := listen(t, "127.0.0.1:0")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for reader := bufio.NewReader(conn); ; {
					if r, err := http.ReadRequest(reader); err != nil || !answer(conn, r) {
						return
					}
				}
			}()
		}
	}()
	return optionsFor("http://" + listener.Addr().String())
}

func answerOK(http.ResponseWriter, *http.Request)        {}
func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// barrier answers once n requests are waiting.
func barrier(n int) http.HandlerFunc {
	var arrivals notes[int]
	full := make(chan struct{})
	return func(_ http.ResponseWriter, r *http.Request) {
		if arrivals.add(0) == n {
			close(full)
		}
		select {
		case <-full:
		case <-r.Context().Done():
		}
	}
}

func resolvesTo(addresses ...string) func(context.Context, string) ([]netip.Addr, error) {
	return func(context.Context, string) (found []netip.Addr, _ error) {
		for _, address := range addresses {
			found = append(found, netip.MustParseAddr(address))
		}
		return found, nil
	}
}

// notes counts what a server saw.
type notes[K comparable] struct {
	mu   sync.Mutex
	seen map[K]int64
}

func (n *notes[K]) add(key K) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen = addCounts(n.seen, map[K]int64{key: 1})
	return int(n.seen[key])
}

func (n *notes[K]) all() map[K]int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return addCounts(nil, n.seen)
}

func connect(t *testing.T, options Options) *Generator {
	t.Helper()
	g, err := New(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	g.grace = patient // or a busy machine would leave the last requests unsent
	return g
}

func runPlan(t *testing.T, g *Generator, plan Plan) *Result {
	t.Helper()
	res, err := g.Run(t.Context(), plan, nil)
	if err != nil {
		t.Fatal(err)
	}
	checkBooks(t, res)
	return res
}

// checkBooks holds a result to what is true of every run.
func checkBooks(t *testing.T, r *Result) {
	t.Helper()
	c := r.Requests
	var timeline Counts
	var latency hist.Recorder
	for _, second := range r.Timeline {
		timeline.Add(second.Counts)
		latency.Add(second.Latency)
	}
	timeline.Planned -= r.Abandoned
	var failures int64
	for _, failure := range r.Errors {
		failures += failure.Count
	}
	if c.OK+c.Failed+c.TimedOut+c.Unsent != c.Planned || timeline != c || failures != c.Planned-c.OK || r.Abandoned < 0 {
		t.Errorf("the counts disagree: %+v, timeline %+v, errors %+v, abandoned %d", c, timeline, r.Errors, r.Abandoned)
	}
	if r.Latency.Count() != c.OK || r.FailedLatency.Count() != c.Failed || r.TimedOutLatency.Count() != c.TimedOut || latency.Histogram() != r.Latency {
		t.Errorf("the histograms disagree with %+v", c)
	}
	var steps Endpoint
	for _, e := range r.Endpoints {
		steps.add(e)
	}
	if f := r.Flows; r.Endpoints != nil && (steps.Requests != c || steps.Latency != r.Latency || f.Errors() != c.Errors() || f.OK+f.Errors() != f.Planned) {
		t.Errorf("the endpoints have %+v and the flows %+v, of %+v", steps.Requests, f, c)
	}
	var read Result
	if err := json.Unmarshal([]byte(saved(t, r)), &read); err != nil {
		t.Fatal(err)
	}
	same(t, &read, r)
}

func saved(t *testing.T, r *Result) string {
	t.Helper()
	var text bytes.Buffer
	if err := result.Encode(&text, r); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func summary(r *Result) string {
	var text strings.Builder
	r.WriteSummary(&text)
	return text.String()
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}
