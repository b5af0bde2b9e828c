package acme_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/acmetest"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/wait"
)

func TestEitherChallengeIsEnough(t *testing.T) {
	t.Parallel()
	t.Run("HTTP-01", func(t *testing.T) {
		s := newSite(t, quarter)
		g := s.start(t)
		s.ca.TLS.Block()
		s.ca.HTTP.LeadTo(g.Addr("http").String())
		g.await(shop, nil)
	})
	t.Run("TLS-ALPN-01", func(t *testing.T) {
		s := newSite(t, quarter)
		g := s.start(t)
		s.ca.HTTP.Block()
		s.ca.TLS.LeadTo(g.Addr("https").String())
		leaf := g.await(shop, nil)

		conn, err := quic.DialAddr(t.Context(), g.Addr("https").String(), &tls.Config{ServerName: shop, RootCAs: s.ca.Roots, NextProtos: []string{"h3"}}, nil)
		must(t, err)
		if !conn.ConnectionState().TLS.PeerCertificates[0].Equal(leaf) {
			t.Error("HTTP/3 has another certificate")
		}
		must(t, conn.CloseWithError(0x100, ""))
	})
}

func TestTheStorageIsNeverServedAsFiles(t *testing.T) {
	s := newSite(t, quarter)
	root := filepath.Dir(s.storage)
	s.top = fmt.Sprintf("  - {listeners: http, path: /files/, strip_prefix: true, files: %q}", root)
	must(t, os.WriteFile(filepath.Join(root, "public.pem"), nil, 0o600))
	g := s.serve(t)
	g.await(shop, nil)

	statusOf := func(name string) int {
		resp, err := http.Get("http://" + g.Addr("http").String() + "/files/" + name)
		must(t, err)
		must(t, resp.Body.Close())
		return resp.StatusCode
	}
	keys, err := fs.Glob(os.DirFS(root), "acme/*/account.pem")
	if must(t, err); len(keys) != 1 || statusOf(keys[0]) != http.StatusNotFound || statusOf("public.pem") != http.StatusOK {
		t.Errorf("%q must be hidden, and nothing beside the storage", keys)
	}
}

// A challenge's handshake asks for no client certificate.
func TestAChallengeIsNoWayPastMutualTLS(t *testing.T) {
	s := newSite(t, quarter)
	s.tls = fmt.Sprintf("client_ca: %q", certstest.NewCA(t).File)
	cfg := s.config(t)
	cfg.Listeners = cfg.Listeners[1:] // which leaves only TLS-ALPN-01
	g := start(t, cfg, s.ca.Roots)

	challenge := &tls.Config{ServerName: shop, NextProtos: []string{"acme-tls/1"}, InsecureSkipVerify: true}
	var conn *tls.Conn
	wait.Until(t, "the challenge is open", func() bool {
		conn, _ = g.dial(challenge)
		return conn != nil
	})
	defer conn.Close()
	fmt.Fprintf(conn, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", shop)
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("a request was answered: %s", answer)
	}

	s.ca.TLS.LeadTo(g.Addr("https").String())
	wait.Until(t, "there is a certificate", func() bool { return !g.certificates()[0].Expires.IsZero() })
	if _, err := g.dial(challenge); err == nil {
		t.Error("the challenge is still open")
	}
}

func TestOnlyTheConfigDecidesWhatIsOrdered(t *testing.T) {
	s := newSite(t, quarter)
	fromFile := certstest.NewCA(t).Server("*.files.test")
	s.tls, s.hosts = fmt.Sprintf("cert: %q, key: %q", fromFile.CertFile, fromFile.KeyFile), []string{shop, "a.files.test"}
	g := s.serve(t)
	for _, name := range []string{blog, "a.files.test"} {
		conn, err := g.dial(&tls.Config{ServerName: name, InsecureSkipVerify: true})
		must(t, err)
		if got := conn.ConnectionState().PeerCertificates[0].DNSNames[0]; got != "*.files.test" {
			t.Errorf("%s gets the certificate of %s", name, got)
		}
		conn.Close()
	}
	first := g.await(shop, nil)
	if all := g.certificates(); len(all) != 1 {
		t.Errorf("the status has %v", all)
	}

	s.hosts = []string{shop, blog}
	must(t, g.Reload(s.config(t)))
	g.wantAtOnce(shop, first)
	second := g.await(blog, nil)
	if s.ca.AccountOf(first) != s.ca.AccountOf(second) {
		t.Error("each name has its own account")
	}

	s.hosts = []string{blog}
	must(t, g.Reload(s.config(t)))
	if g.leaf(shop) != nil {
		t.Error("a dropped name is still served")
	}
	s.hosts = []string{shop, blog}
	must(t, g.Reload(s.config(t)))
	g.wantAtOnce(shop, first)
	wantIssued(t, s.ca, 2)

	response, err := http.Get("http://" + g.Addr("http").String() + "/.well-known/acme-challenge/other")
	must(t, err)
	if response.Body.Close(); response.StatusCode != http.StatusForbidden {
		t.Errorf("an unknown token gets %d, and not the route's answer", response.StatusCode)
	}
}

func TestARestartNeedsNoAuthority(t *testing.T) {
	s := newSite(t, quarter)
	g := s.serve(t)
	leaf := g.await(shop, nil)
	g.stop()
	must(t, filepath.WalkDir(s.storage, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))

	s.ca.Stop()
	g = s.start(t)
	g.wantAtOnce(shop, leaf)
	if series := `plateau_certificate_expiry_timestamp_seconds{listener="https",name="shop.test",source="acme"}`; !strings.Contains(string(g.admin("/metrics")), series) {
		t.Errorf("the metrics lack %s", series)
	}

	s.ca = acmetest.Start(t, quarter, shop) // it has nobody to validate with, so it issues nothing
	must(t, g.Reload(s.config(t)))
	g.wantAtOnce(shop, leaf)
}

func TestAStalledAuthorityHoldsUpNothing(t *testing.T) {
	s := newSite(t, quarter)
	g := s.serve(t)
	leaf := g.await(shop, nil)
	asked := make(chan bool, 100)
	s.ca.Intercept(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or else the server does not see the client leave
		asked <- r.Method == http.MethodHead
		<-r.Context().Done()
	})
	s.hosts = []string{shop, blog}
	must(t, g.Reload(s.config(t)))
	for !wait.Receive(t, asked, "an order") {
		continue
	}
	must(t, g.Reload(s.config(t)))
	g.wantAtOnce(shop, leaf)
	g.stop()

	s.ca.Intercept(nil)
	s.serve(t).await(blog, nil) // the lock was given back
}

func TestAShortLivedCertificateIsRenewed(t *testing.T) {
	s := newSite(t, 4*time.Second)
	g := s.serve(t)
	g.await(shop, g.await(shop, nil))
}

func TestRenewalByAdvice(t *testing.T) {
	s := newSite(t, quarter)
	g := s.serve(t)
	leaf := g.await(shop, nil)
	g.stop()
	must(t, s.ca.AdviseRenewal(leaf))
	if renewed := s.serve(t).await(shop, leaf); s.ca.AccountOf(renewed) != s.ca.AccountOf(leaf) {
		t.Error("the restart made a new account")
	}
	wantIssued(t, s.ca, 2)
}

func TestAnAuthorityThatLostTheAccountStillIssues(t *testing.T) {
	s := newSite(t, quarter)
	g := s.serve(t)
	g.await(shop, nil)
	s.ca.Reset()
	s.hosts = []string{shop, blog}
	must(t, g.Reload(s.config(t)))
	g.await(blog, nil)
}

// An authority refuses an order that replaces a certificate that it does not know.
func TestAnAuthorityThatLostTheCertificateStillRenews(t *testing.T) {
	s := newSite(t, quarter)
	g := s.serve(t)
	leaf := g.await(shop, nil)
	g.stop()
	s.ca.Reset()
	must(t, s.ca.AdviseRenewal(leaf))
	s.serve(t).await(shop, leaf)
}

func TestAnOutageShowsAndEnds(t *testing.T) {
	s := newSite(t, quarter)
	s.ca.Intercept(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "maintenance", http.StatusBadGateway) })
	g := s.serve(t)
	g.awaitError("maintenance")
	const series = `plateau_acme_failing{listener="https",name="shop.test"} `
	if !strings.Contains(string(g.admin("/metrics")), series+"1") {
		t.Error("the metrics do not show the failure")
	}
	s.ca.Intercept(nil)
	g.await(shop, nil)
	if !strings.Contains(string(g.admin("/metrics")), series+"0") {
		t.Error("the metrics still show the failure")
	}
}

func TestARateLimitIsObeyedAcrossReloads(t *testing.T) {
	s := newSite(t, quarter)
	s.ca.Intercept(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Retry-After", "10800")
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"type": "urn:ietf:params:acme:error:rateLimited", "detail": "too many orders"}`)
	})
	g := s.serve(t)
	g.awaitError("the authority says: too many orders")
	must(t, g.Reload(s.config(t)))
	if left := time.Until(g.certificates()[0].Retries); left < 2*time.Hour {
		t.Errorf("the next order is in %v", left)
	}
}

func TestNothingIsOrderedThatCannotBeStored(t *testing.T) {
	s := newSite(t, quarter)
	cfg := s.config(t)
	must(t, os.WriteFile(s.storage, nil, 0o600))
	g := start(t, cfg, s.ca.Roots)
	g.answerFor(s.ca)
	g.awaitError("storage: ")
	wantIssued(t, s.ca, 0)
	must(t, os.Remove(s.storage))
	g.await(shop, nil)
}

func TestADamagedCertificateIsReplaced(t *testing.T) {
	s := newSite(t, quarter)
	g := s.serve(t)
	leaf := g.await(shop, nil)
	stored, _ := filepath.Glob(s.storage + "/*/certificates/shop.test.pem")
	if len(stored) != 1 {
		t.Fatal("the certificate serves before it is stored")
	}
	g.stop()
	must(t, os.Truncate(stored[0], 500))
	s.serve(t).await(shop, leaf)
}

func TestAnExampleNeverReachesTheDefaultAuthority(t *testing.T) {
	t.Parallel()
	cfg, err := config.FromFlags(config.Flags{
		Domains: []string{"www.example.com"}, To: "unix:unused", Listen: "127.0.0.1:0", ListenHTTP: "off", Admin: "127.0.0.1:0",
		ACME: spec.ACME{Storage: t.TempDir()},
	})
	must(t, err)
	start(t, cfg, nil).awaitError("reserved for examples")
}
