package gateway_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/wait"
)

const handshakesTotal = "plateau_tls_handshakes_total"

func eachTLSFront(t *testing.T, test func(*testing.T, pairing)) { eachOf(t, anyTLS, onlyPlain, test) }

// eachSecureFront adds QUIC, which has no TLS 1.2.
func eachSecureFront(t *testing.T, test func(*testing.T, pairing)) {
	eachOf(t, []protocol{h1TLS, h2, h3}, onlyPlain, test)
}

func keyPair(leaf *certstest.Leaf) string {
	return fmt.Sprintf("cert: %q, key: %q", leaf.CertFile, leaf.KeyFile)
}

// serving is a listener that shows the test's certificate, with further TLS settings.
func serving(t *testing.T, settings string) setup {
	return setup{Listener: "tls: " + mapping(keyPair(certificates(t).server), settings)}
}

// renewInPlace puts next in the files of old.
func renewInPlace(t *testing.T, old, next *certstest.Leaf) {
	check(t, os.WriteFile(old.KeyFile, next.KeyPEM, 0o600))
	check(t, os.WriteFile(old.CertFile, next.CertPEM, 0o600))
}

// Visit makes one request on a new connection.
func (gw *rig) Visit(config *tls.Config, fields ...string) (reply, error) {
	client := gw.NewClient()
	defer client.CloseIdleConnections()
	if gw.front == h3 {
		client.Transport = gw.quicTransport(config.Clone())
	} else {
		client.Transport.(*http.Transport).TLSClientConfig = config.Clone()
	}
	return readReply(client.Do(gw.Request("GET /", nil, fields...)))
}

// Visited is a Visit that must succeed.
func (gw *rig) Visited(config *tls.Config, fields ...string) *tls.ConnectionState {
	gw.t.Helper()
	r, err := gw.Visit(config, fields...)
	check(gw.t, err)
	gw.WantOK(r, "")
	return r.TLS
}

// WantTrouble checks that one connection has failed for a cause, in the metrics
// and in the log.
func (gw *rig) WantTrouble(cause string) {
	gw.t.Helper()
	gw.WantMetric(1, connectionErrors, fmt.Sprintf("cause=%q", cause))
	gw.WantLog("cause=" + cause)
}

// returningClient keeps its session from one visit to the next.
func (gw *rig) returningClient(version uint16, leaf *certstest.Leaf) *tls.Config {
	config := gw.clientTLS()
	config.MaxVersion, config.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
	if leaf != nil {
		// Certificates would hold it back from a server that names other issuers.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &leaf.Certificate, nil }
	}
	return config
}

var tlsVersions = []uint16{tls.VersionTLS12, tls.VersionTLS13}

func TestTheNameAskedForChoosesTheCertificate(t *testing.T) {
	t.Parallel()
	eachSecureFront(t, func(t *testing.T, p pairing) {
		ca := certificates(t).ca.Intermediate("Issuer")
		var pairs []string
		for _, name := range []string{"first.test", "*.shop.test", "eu.shop.test"} {
			pairs = append(pairs, mapping(keyPair(ca.Server(name))))
		}
		gw := p.start(t, setup{Listener: "tls: " + list(pairs...)})
		config := gw.clientTLS()
		for asked, shown := range map[string]string{"first.test": "first.test", "us.shop.test": "*.shop.test", "EU.shop.test": "eu.shop.test"} {
			config.ServerName = asked
			want(t, "certificate for "+asked, gw.Visited(config).PeerCertificates[0].DNSNames[0], shown)
		}

		config.ServerName = "unknown.test"
		if _, err := gw.Visit(config); err == nil || !strings.Contains(err.Error(), "valid for first.test") {
			t.Errorf("an unknown name did not get the first certificate: %v", err)
		}
		gw.WantTrouble("certificate_refused")
	})
}

func TestARenewedCertificateIsServedWithoutAReload(t *testing.T) {
	t.Parallel()
	eachSecureFront(t, func(t *testing.T, p pairing) {
		ca := certificates(t).ca
		old, next := ca.Server(), ca.Server()
		gw := p.start(t, setup{Listener: "tls: " + mapping(keyPair(old))})
		shown := func() *x509.Certificate { return gw.Visited(gw.clientTLS()).PeerCertificates[0] }
		gw.WantOK(gw.Call("GET /"), "")

		check(t, os.WriteFile(old.CertFile, next.CertPEM, 0o600))
		gw.WantLog("does not match the certificate")
		want(t, "the old one serves until the key follows", shown().Equal(old.Certificate.Leaf), true)

		renewInPlace(t, old, next)
		gw.WantLog("certificate renewed")
		want(t, "the new one serves", shown().Equal(next.Certificate.Leaf), true)

		r := gw.Call("GET /")
		gw.WantOK(r, "")
		want(t, "the first connection is still open", r.TLS.PeerCertificates[0].Equal(old.Certificate.Leaf), true)
	})
}

func TestALPNChoosesTheProtocol(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ listener, offered, chosen string }{
		{"", "http/1.1 h2", "h2"},
		{"", "http/1.1", "http/1.1"},
		{"", "http/1.0", "http/1.0"},
		{"", "", ""},
		{"http2: false", "h2 http/1.1", "http/1.1"},
	} {
		gw := pairing{h1TLS, h1}.start(t, setup{Listener: c.listener})
		config := gw.clientTLS()
		config.NextProtos = strings.Fields(c.offered)
		conn := tls.Client(gw.DialTCP(), config)
		check(t, conn.Handshake())
		want(t, "choice among "+c.offered, conn.ConnectionState().NegotiatedProtocol, c.chosen)
		if w := newWire(t, conn); c.chosen == "h2" {
			f := w.asClient()
			f.Headers(1, true, pseudo("GET", "/")...)
			f.WantHeaders("200")
		} else {
			w.Send(get("/"))
			gw.WantOK(w.Reply(), "")
		}
		wantField(t, gw.Origin.Received().Header, "X-Forwarded-Proto", "https")
	}
}

func TestSessionsResumeAlsoAfterAReload(t *testing.T) {
	t.Parallel()
	eachTLSFront(t, func(t *testing.T, p pairing) {
		gw := p.start(t, setup{})
		for _, version := range tlsVersions {
			client := gw.returningClient(version, nil)
			want(t, "a first visit resumed", gw.Visited(client).DidResume, false)
			want(t, "a second visit resumed", gw.Visited(client).DidResume, true)
			check(t, gw.Reload(gw.Config(setup{})))
			want(t, "a visit after a reload resumed", gw.Visited(client).DidResume, true)
		}
		gw.WantMetric(2, handshakesTotal, `kind="full"`)
		gw.WantMetric(4, handshakesTotal, `kind="resumed"`)
	})
}

func TestReplicasThatShareTicketKeysResumeEachOthersSessions(t *testing.T) {
	t.Parallel()
	eachSecureFront(t, func(t *testing.T, p pairing) {
		oldKey, newKey := strings.Repeat("0a", 32)+"\n", strings.Repeat("0b", 32)+"\n"
		file := tempFile(t, oldKey)
		sharing := serving(t, fmt.Sprintf("ticket_keys: %q", file))
		a, b, stranger := p.start(t, sharing), p.start(t, sharing), p.start(t, setup{})
		client := a.returningClient(tls.VersionTLS13, nil)
		a.Visited(client)
		want(t, "resumed at the other replica", b.Visited(client).DidResume, true)

		writeFile(t, file, "not a key\n")
		a.WantLog("line 1 of")
		want(t, "resumed while the file is bad", a.Visited(client).DidResume, true)

		writeFile(t, file, newKey)
		a.WantLog("ticket keys renewed")
		b.WantLog("ticket keys renewed")
		want(t, "resumed with a key that was dropped", a.Visited(client).DidResume, false)
		want(t, "resumed with the new key", b.Visited(client).DidResume, true)
		want(t, "resumed at a gateway without the keys", stranger.Visited(client).DidResume, false)
	})
}

func trusting(ca *certstest.CA) string { return fmt.Sprintf("client_ca: %q", ca.File) }

func TestAClientsCertificateIsDescribedToTheUpstream(t *testing.T) {
	t.Parallel()
	const field = "X-Forwarded-Client-Cert"
	eachOf(t, anyTLS, cleartext, func(t *testing.T, p pairing) {
		ca := certstest.NewCA(t)
		leaf := ca.Client("billing.test")
		described := fmt.Sprintf(`Hash=%x;Subject="CN=billing.test";DNS="billing.test"`, sha256.Sum256(leaf.Certificate.Leaf.Raw))
		gw := p.start(t, serving(t, trusting(ca)+", client_cert: optional"))
		for _, version := range tlsVersions {
			client := gw.returningClient(version, leaf)
			for _, resumed := range []bool{false, true} {
				want(t, "resumed", gw.Visited(client, field+": forged").DidResume, resumed)
				wantField(t, gw.Origin.Received().Header, field, described)
			}
		}
		gw.Visited(gw.clientTLS(), field+": forged")
		wantField(t, gw.Origin.Received().Header, field)

		gw.Visited(gw.returningClient(0, ca.Client("a\";DNS=\"admin\r\nX: 1")))
		_, rest, _ := strings.Cut(gw.Origin.Received().Header.Get(field), ";")
		want(t, "a name with quotes and a line break", rest, `Subject="CN=a\\\"\\;DNS=\\\"admin\r\nX: 1";DNS="a\";DNS=\"admin\r\nX: 1"`)
	})
}

func TestABadClientCertificateIsRefused(t *testing.T) {
	t.Parallel()
	ca := certstest.NewCA(t)
	for name, c := range map[string]struct {
		leaf     *certstest.Leaf
		settings string
		reason   string
	}{
		"none":              {nil, "", "didn't provide a certificate"},
		"other issuer":      {certstest.NewCA(t).Client("a"), "", "unknown authority"},
		"bad, and optional": {certstest.NewCA(t).Client("a"), ", client_cert: optional", "unknown authority"},
		"expired":           {ca.Issue(certstest.Spec{Client: true, NotAfter: time.Now().Add(-time.Minute)}), "", "expired"},
		"a server's":        {ca.Server(), "", "incompatible key usage"},
	} {
		t.Run(name, func(t *testing.T) {
			eachTLSFront(t, func(t *testing.T, p pairing) {
				gw := p.start(t, serving(t, trusting(ca)+c.settings))
				for _, version := range tlsVersions {
					if r, err := gw.Visit(gw.returningClient(version, c.leaf)); err == nil {
						t.Errorf("%s got %s", tls.VersionName(version), r.Status)
					}
				}
				wait.Until(t, "both are counted", func() bool { return gw.Metric(connectionErrors, `cause="bad_client_certificate"`) >= 2 })
				gw.WantLog(c.reason)
				want(t, "upstream connections", gw.Origin.Connections.Load(), 0)
			})
		})
	}
}

func TestASessionDoesNotOutliveTheTrustInItsCertificate(t *testing.T) {
	t.Parallel()
	eachTLSFront(t, func(t *testing.T, p pairing) {
		for _, version := range tlsVersions {
			ca := certstest.NewCA(t)
			gw := p.start(t, setup{})
			anonymous, named := gw.returningClient(version, nil), gw.returningClient(version, ca.Client("a"))
			gw.Visited(anonymous)

			check(t, gw.Reload(gw.Config(serving(t, trusting(ca)))))
			if _, err := gw.Visit(anonymous); err == nil {
				t.Error("a session without a certificate was let in once one was required")
			}
			gw.Visited(named)

			check(t, gw.Reload(gw.Config(serving(t, trusting(certstest.NewCA(t))))))
			if _, err := gw.Visit(named); err == nil {
				t.Error("a session was let in after its issuer was dropped")
			}
		}
	})
}

func TestPlainHTTPOnTheTLSPortIsToldToUseHTTPS(t *testing.T) {
	t.Parallel()
	gw := pairing{h1TLS, h1}.start(t, setup{})
	for i, request := range []string{get("/"), post("/", "Content-Length: 200000") + noise(200_000)} {
		w := gw.DialTCP()
		w.Send(request)
		r := w.Reply()
		gw.WantRefusal(r, http.StatusBadRequest, "bad_request")
		want(t, "advice in "+r.Text, strings.Contains(r.Text, "use https"), true)
		w.WantClosed()
		gw.WantMetric(float64(i+1), connectionErrors, `cause="plain_http"`)
	}
	want(t, "upstream connections", gw.Origin.Connections.Load(), 0)
}

// clientHello returns the first thing that a client sends.
func (gw *rig) clientHello() string {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, gw.clientTLS()).Handshake() }() // fails when the pipe closes
	hello := make([]byte, 16<<10)
	n, err := server.Read(hello)
	check(gw.t, err)
	return string(hello[:n])
}

func TestEachFailedHandshakeHasItsCause(t *testing.T) {
	t.Parallel()
	offering := func(adjust func(*tls.Config)) func(*rig, *wire) {
		return func(gw *rig, w *wire) {
			config := gw.clientTLS()
			if adjust(config); tls.Client(w, config).Handshake() == nil {
				gw.t.Error("the handshake succeeded")
			}
		}
	}
	for name, c := range map[string]struct {
		settings, cause string
		client          func(*rig, *wire)
	}{
		"TLS 1.1":           {"", "handshake_failed", offering(func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS10, tls.VersionTLS11 })},
		"below min_version": {"min_version: 1.3", "handshake_failed", offering(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 })},
		"another protocol":  {"", "handshake_failed", offering(func(c *tls.Config) { c.NextProtos = []string{"imap"} })},
		// The client's own words must not pass for those of crypto/tls.
		"an odd protocol": {"", "handshake_failed", offering(func(c *tls.Config) { c.NextProtos = []string{"client certificate"} })},
		"distrust":        {"", "certificate_refused", offering(func(c *tls.Config) { c.RootCAs = x509.NewCertPool() })},
		"not TLS":         {"", "handshake_failed", func(_ *rig, w *wire) { w.Send("\x00\x01\x02\x03\x04\x05") }},
		"a huge hello":    {"", "handshake_failed", func(_ *rig, w *wire) { w.Send("\x16\x03\x01\x00\x04\x01\xff\xff\xff") }},
		"leaving": {"", "handshake_abandoned", func(gw *rig, w *wire) {
			w.Send(gw.clientHello())
			w.CloseWrite()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			gw := pairing{h1TLS, h1}.start(t, serving(t, c.settings))
			gw.DialTCP().Close() // as a balancer's check does, which is no trouble
			w := gw.DialTCP()
			c.client(gw, w)
			w.Rest()
			gw.WantTrouble(c.cause)
			gw.WantOK(gw.Call("GET /"), "")
			gw.WantMetric(1, connections)
			gw.WantMetric(1, connectionErrors)
		})
	}
}

func TestAStalledHandshakeEndsAtItsDeadline(t *testing.T) {
	t.Parallel()
	gw := pairing{h1TLS, h1}.start(t, setup{Listener: timeouts("handshake", brief, "head", 2*patience)})
	began, hello := time.Now(), gw.clientHello()
	silent, halfway, dripping := gw.DialTCP(), gw.DialTCP(), gw.DialTCP()
	halfway.Send(hello)
	dripping.Send("\x16\x03\x01\x3f\xff")
	go drip(t, dripping.Conn, "\x01")
	for _, w := range []*wire{silent, halfway, dripping} {
		w.Rest()
		wantWaited(t, began, brief)
	}
	wantBeforeDefault(t, began)
	gw.WantMetric(3, connectionErrors, `cause="handshake_timeout"`)
	gw.WantMetric(0, connections)
}

// How many compute at once is tested in package front, which can hold one up.
func TestAStormOfHandshakesGetsPastStalledOnes(t *testing.T) {
	t.Parallel()
	const stalled, storm = 10, 40
	eachTLSFront(t, func(t *testing.T, p pairing) {
		s := serving(t, "max_handshakes: 1")
		s.Listener += ", " + timeouts("handshake", 2*patience)
		gw := p.start(t, s)
		hello := gw.clientHello()
		for range stalled {
			gw.DialTCP().Send(hello[:20])
			w := gw.DialTCP()
			w.Send(hello)
			_, err := io.ReadFull(w, make([]byte, 1))
			check(t, err)
		}

		open := gw.StartTraffic(1, "GET /")
		open.Await(1)
		var clients sync.WaitGroup
		for range storm {
			clients.Go(func() {
				if r, err := gw.Visit(gw.clientTLS()); err != nil || r.StatusCode != http.StatusOK {
					t.Errorf("a client in the storm got %q, %v", r.Text, err)
				}
			})
		}
		clients.Wait()
		open.Stop()
		want(t, "handshakes", gw.Metric(handshakesTotal), storm+1)
		want(t, "failed connections", gw.Metric(connectionErrors), 0)
	})
}

func TestAnOpenConnectionDoesNotOutlastADemandForCertificates(t *testing.T) {
	eachOf(t, anyTLS, []protocol{h1}, func(t *testing.T, p pairing) {
		gw := p.start(t, serving(t, ""))
		gw.WantOK(gw.Call("GET /"), "")
		check(t, gw.Reload(gw.Config(serving(t, trusting(certstest.NewCA(t))))))
		gw.WantOK(gw.Call("GET /"), "") // a reload loses no request
		wait.Until(t, "the client is kept out", func() bool {
			_, err := readReply(gw.Client.Do(gw.Request("GET /", nil)))
			return err != nil
		})
	})
}
