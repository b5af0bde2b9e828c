package acme_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/testkit/acmetest"
	"example.com/plateau/internal/testkit/wait"
)

const (
	shop, blog = "shop.test", "blog.test"
	quarter    = 90 * 24 * time.Hour
)

// TestMain makes sure that no test reaches a real authority or the user's own storage. All
// that is not loopback goes to a proxy, which passes nothing on and fails the run.
func TestMain(m *testing.M) {
	var escaped atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		escaped.Store(true)
		fmt.Println("a test tried to reach", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	state, err := os.MkdirTemp("", "plateau")
	for name, value := range map[string]string{"HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost", "STATE_DIRECTORY": state} {
		if err != nil || os.Setenv(name, value) != nil {
			panic("cannot set up the environment")
		}
	}
	_ = flag.Set("test.parallel", "16") // these tests mostly wait; the command line still wins
	code := m.Run()
	if os.RemoveAll(state); escaped.Load() {
		code = 1
	}
	os.Exit(code)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is the settings of a gateway that orders from an authority.
type site struct {
	ca      *acmetest.Authority
	storage string
	hosts   []string
	// tls and top are further keys there.
	tls, top string
}

func newSite(t *testing.T, validity time.Duration) site {
	t.Parallel()
	return site{ca: acmetest.Start(t, validity, shop, blog), storage: t.TempDir() + "/acme", hosts: []string{shop}}
}

// config has a plain listener that refuses everyone, which must not stop a challenge.
func (s site) config(t *testing.T) *config.Config {
	cfg, err := config.Parse("plateau.yaml", fmt.Appendf(nil, `
listeners:
  - {name: http, address: "127.0.0.1:0"}
  - {name: https, address: "127.0.0.1:0", http3: true, tls: {acme: {email: ops@shop.test, directory: %q, ca: %q, storage: %q}, %s}}
admin: 127.0.0.1:0
routes:
  - {listeners: http, path: /, deny: 127.0.0.0/8, respond: {status: 200}}
  - {listeners: https, host: [%s], path: /, respond: {body: hello}}
%s`, s.ca.Directory, s.ca.CAFile, s.storage, s.tls, strings.Join(s.hosts, ", "), s.top))
	must(t, err)
	return cfg
}

type running struct {
	*gateway.Gateway
	t     *testing.T
	roots *x509.CertPool
}

func (s site) start(t *testing.T) running { return start(t, s.config(t), s.ca.Roots) }

func start(t *testing.T, cfg *config.Config, roots *x509.CertPool) running {
	g, err := gateway.Start(cfg, gateway.Options{Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	r := running{g, t, roots}
	t.Cleanup(r.stop)
	return r
}

// serve starts a gateway, and leads the validations to it.
func (s site) serve(t *testing.T) running {
	g := s.start(t)
	g.answerFor(s.ca)
	return g
}

func (g running) answerFor(ca *acmetest.Authority) {
	ca.HTTP.LeadTo(g.Addr("http").String())
	ca.TLS.LeadTo(g.Addr("https").String())
}

func (g running) stop() { must(g.t, g.Shutdown(context.Background())) }

func (g running) dial(settings *tls.Config) (*tls.Conn, error) {
	return tls.DialWithDialer(&net.Dialer{Timeout: time.Minute}, "tcp", g.Addr("https").String(), settings)
}

// leaf returns nil unless the gateway shows a valid certificate for the name.
func (g running) leaf(name string) *x509.Certificate {
	conn, err := g.dial(&tls.Config{ServerName: name, RootCAs: g.roots})
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

// await returns the certificate once it is another than old, which may be nil.
func (g running) await(name string, old *x509.Certificate) (leaf *x509.Certificate) {
	g.t.Helper()
	wait.Until(g.t, name+" has a new certificate", func() bool {
		leaf = g.leaf(name)
		return leaf != nil && !leaf.Equal(old)
	})
	return leaf
}

func (g running) wantAtOnce(name string, want *x509.Certificate) {
	g.t.Helper()
	if !want.Equal(g.leaf(name)) {
		g.t.Fatalf("the first handshake for %s does not get the stored certificate", name)
	}
}

func (g running) admin(path string) []byte {
	response, err := http.Get("http://" + g.AdminAddr().String() + path)
	must(g.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(g.t, err)
	return body
}

func (g running) certificates() []status.Certificate {
	var report status.Report
	must(g.t, json.Unmarshal(g.admin("/status"), &report))
	return report.Certificates
}

func (g running) awaitError(part string) (c status.Certificate) {
	g.t.Helper()
	wait.Until(g.t, "the status says "+part, func() bool {
		c = g.certificates()[0]
		return strings.Contains(c.Error, part)
	})
	return c
}

func wantIssued(t *testing.T, ca *acmetest.Authority, want int) {
	t.Helper()
	if got := ca.Issued(); got != want {
		t.Errorf("%d certificates were issued, want %d", got, want)
	}
}
