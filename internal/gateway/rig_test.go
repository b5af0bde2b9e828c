// These tests see the gateway as its users do: through a config, sockets, the
// access log and the admin listener. The files named rig_* hold what they share.
package gateway_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/testenv"
)

// patience bounds every wait for an event. Only a failing test waits that long. It is
// under the default timeouts of 30 seconds, which must not make a test pass.
const patience = 25 * time.Second

// TestMain raises the default of -parallel: the tests that ask for it are those
// that sit out timeouts, and need no processor meanwhile. Under the race detector
// six would keep each other waiting for longer than those timeouts.
func TestMain(m *testing.M) {
	parallel := "6"
	if testenv.Raced() {
		parallel = "4"
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		panic(err)
	}
	m.Run()
}

// A protocol is what one side of the gateway speaks.
type protocol string

const (
	h1    protocol = "h1"
	h1TLS protocol = "h1tls"
	h2c   protocol = "h2c"
	h2    protocol = "h2"
	h3    protocol = "h3" // from clients only
)

func (p protocol) isTLS() bool      { return p == h1TLS || p == h2 || p == h3 }
func (p protocol) isHTTP2() bool    { return p == h2c || p == h2 }
func (p protocol) hasStreams() bool { return p.isHTTP2() || p == h3 }

var (
	anyProtocol = []protocol{h1, h1TLS, h2c, h2}
	anyFront    = []protocol{h1, h1TLS, h2c, h2, h3}
	anyHTTP1    = []protocol{h1, h1TLS}
	anyHTTP2    = []protocol{h2c, h2}
	anyTLS      = []protocol{h1TLS, h2}
	onlyPlain   = []protocol{h1}
)

// A pairing is the protocols of the client and of the upstream.
type pairing struct{ front, back protocol }

// plain is for behaviour in which no protocol has a part.
var plain = pairing{h1, h1}

func eachPairing(t *testing.T, test func(*testing.T, pairing)) {
	eachOf(t, anyFront, anyProtocol, test)
}

// eachFront is for behaviour in which the upstream has no part.
func eachFront(t *testing.T, test func(*testing.T, pairing)) { eachOf(t, anyFront, onlyPlain, test) }

// eachBack is for behaviour in which the client has no part.
func eachBack(t *testing.T, test func(*testing.T, pairing)) { eachOf(t, onlyPlain, anyProtocol, test) }

// eachOf runs the pairings all at once, since they mostly wait, and returns when
// all have ended.
func eachOf(t *testing.T, fronts, backs []protocol, test func(*testing.T, pairing)) {
	certs := certificates(t)
	var running sync.WaitGroup
	for _, front := range fronts {
		for _, back := range backs {
			// Handshakes are most of the race detector's work. It sees each side's TLS in other pairings.
			if testenv.Raced() && front.isTLS() && back.isTLS() && slices.Contains(fronts, h1) && slices.Contains(backs, h1) {
				continue
			}
			running.Go(func() {
				t.Run(fmt.Sprint(front, "-", back), func(t *testing.T) {
					certs.use(t)
					test(t, pairing{front, back})
				})
			})
		}
	}
	running.Wait()
}

// A setup is how a test's gateway differs from the simplest one: a listener
// "main", and a route "all" that sends everything to the upstream "origin".
// Settings are YAML in flow style, such as "retries: 0, balance: round_robin".
type setup struct {
	// Origin answers the upstream's requests. Nil means echo.
	Origin http.HandlerFunc
	// Servers are the upstream's, in place of the rig's own origin.
	Servers []string
	// Address is the listener's. Empty means a free port on loopback.
	Address string

	// Top, Listener, Upstream and Route are further settings in those places.
	// A tls among them replaces the rig's own. Self-protection only observes,
	// unless Top sets it or max_connections.
	Top, Listener, Upstream, Route string
	// Listeners are further ones, beside "main".
	Listeners []string
	// Upstreams are further ones, beside "origin".
	Upstreams string
	// Routes stand in for the route "all".
	Routes []string

	// Stdout takes the access log away from the rig. Nil leaves it there.
	Stdout io.Writer
	// WrapLog comes between the gateway and the rig's log. Nil means nothing does.
	WrapLog func(slog.Handler) slog.Handler
}

// A rig is a running gateway, with an origin behind it and a client before it.
type rig struct {
	*gateway.Gateway
	pairing
	t *testing.T

	// Origin is nil when the setup names its own servers.
	Origin *origin
	Client *http.Client
	// Log holds the gateway's own messages, and is shown if the test fails.
	Log *lines

	accessLog *lines
	logged    int // entries of accessLog that the test has taken
	mayPanic  bool
}

// start runs a gateway until the test ends.
func (p pairing) start(t *testing.T, s setup) *rig {
	t.Helper()
	gw := &rig{pairing: p, t: t, Log: newLines(), accessLog: newLines()}
	if s.Servers == nil {
		gw.Origin = startOrigin(t, p.back, s.Origin)
	}
	options := gateway.Options{Log: slog.New(slog.NewTextHandler(gw.Log, nil)), Stdout: gw.accessLog}
	if s.Stdout != nil {
		options.Stdout = s.Stdout
	}
	if s.WrapLog != nil {
		options.Log = slog.New(s.WrapLog(options.Log.Handler()))
	}
	var err error
	gw.Gateway, err = gateway.Start(gw.Config(s), options)
	check(t, err)
	gw.Client = gw.NewClient()
	t.Cleanup(gw.stop)
	return gw
}

// Config returns the config that s describes, for Reload.
func (gw *rig) Config(s setup) *config.Config {
	gw.t.Helper()
	certs := certificates(gw.t)
	if s.Address == "" {
		s.Address = "127.0.0.1:0"
	}
	if s.Servers == nil {
		s.Servers = []string{gw.Origin.URL}
	}
	if s.Routes == nil {
		s.Routes = []string{mapping("name: all, path: /, upstream: origin", s.Route)}
	}
	var listenerTLS, upstreamTLS, selfProtection string
	// On a busy machine the gateway would rightly shed the bursts that many tests send.
	if !strings.Contains(s.Top, "self_protection:") && !strings.Contains(s.Top, "max_connections:") {
		selfProtection = "self_protection: observe"
	}
	if gw.front.isTLS() && !strings.Contains(s.Listener, "tls:") {
		listenerTLS = fmt.Sprintf("tls: {cert: %q, key: %q}", certs.server.CertFile, certs.server.KeyFile)
	}
	if gw.front == h3 && !strings.Contains(s.Listener, "http3:") {
		s.Listener = strings.TrimSuffix("http3: true, "+s.Listener, ", ")
	}
	if gw.back.isTLS() && !strings.Contains(s.Upstream, "tls:") {
		upstreamTLS = fmt.Sprintf("tls: {ca: %q}", certs.ca.File)
	}
	servers := make([]string, len(s.Servers))
	for i, server := range s.Servers {
		servers[i] = server
		if !strings.HasPrefix(server, "{") {
			servers[i] = fmt.Sprintf("%q", server)
		}
	}
	main := mapping(fmt.Sprintf("name: main, address: %q", s.Address), listenerTLS, s.Listener)
	return parseConfig(gw.t, mapping(
		"listeners: "+list(append([]string{main}, s.Listeners...)...),
		`admin: {address: "127.0.0.1:0"}, access_log: stdout`,
		"upstreams: "+mapping("origin: "+mapping("servers: "+list(servers...), upstreamTLS, s.Upstream), s.Upstreams),
		"routes: "+list(s.Routes...),
		selfProtection, s.Top,
	))
}

func parseConfig(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("plateau.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return cfg
}

func list(items ...string) string { return "[" + strings.Join(items, ", ") + "]" }

func mapping(settings ...string) string {
	var given []string
	for _, setting := range settings {
		if setting != "" {
			given = append(given, setting)
		}
	}
	return "{" + strings.Join(given, ", ") + "}"
}

// stop cuts whatever the test left running, and fails it if anything panicked.
func (gw *rig) stop() {
	gw.Client.CloseIdleConnections()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = gw.Shutdown(ended) // reports the requests that it cut
	if !gw.mayPanic && strings.Contains(gw.Log.String()+gw.accessLog.String(), "panic") {
		gw.t.Error("the gateway panicked")
	}
	if gw.t.Failed() {
		gw.t.Logf("log:\n%.3000s\naccess log:\n%.3000s", gw.Log, gw.accessLog)
	}
}

// testCerts are a CA and its certificate for localhost and the loopback addresses.
type testCerts struct {
	ca     *certstest.CA
	server *certstest.Leaf
}

var certsByTest sync.Map

// certificates returns those that the test's gateways and origins show and trust.
func certificates(t *testing.T) testCerts {
	if certs, ok := certsByTest.Load(t); ok {
		return certs.(testCerts)
	}
	ca := certstest.NewCA(t)
	certs := testCerts{ca, ca.Server()}
	certs.use(t)
	return certs
}

func (certs testCerts) use(t *testing.T) {
	certsByTest.Store(t, certs)
	t.Cleanup(func() { certsByTest.Delete(t) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}
