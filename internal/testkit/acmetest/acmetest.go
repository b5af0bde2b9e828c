// Package acmetest runs Pebble, a certificate authority for tests, on loopback.
package acmetest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"

	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/dnstest"
)

// An Authority issues certificates for the names that it was started with.
type Authority struct {
	// Directory is its URL, which the root in CAFile verifies.
	Directory, CAFile string
	// Roots verify what it issues.
	Roots *x509.CertPool
	// HTTP and TLS stand for ports 80 and 443 of every name.
	HTTP, TLS *Port

	store       *db.MemoryStore
	server      *httptest.Server
	orders      atomic.Int64
	interceptor atomic.Pointer[http.HandlerFunc]
}

// Pebble reads these as it starts. Its defaults add delays and failures at random.
var configure = sync.OnceFunc(func() {
	for name, value := range map[string]string{"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
})

// Start runs an authority until the test ends. It asks a DNS server of its own,
// in which the names stand for loopback and no other exists.
func Start(t testing.TB, validity time.Duration, names ...string) *Authority {
	configure()
	dns := dnstest.Start(t)
	for _, name := range names {
		dns.Set(name, time.Minute, "127.0.0.1")
	}
	a := &Authority{Roots: x509.NewCertPool(), HTTP: openPort(t), TLS: openPort(t), store: db.NewMemoryStore()}
	quiet := log.New(io.Discard, "", 0)
	issuer := ca.New(quiet, a.store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: uint64(validity.Seconds())}})
	a.Roots.AddCert(issuer.GetRootCert(0).Cert)
	validator := va.New(quiet, a.HTTP.number(), a.TLS.number(), false, dns.Addr().String(), a.store)
	front := wfe.New(quiet, a.store, validator, issuer, []string{"ca.test"}, false, false, 0, 0)
	pebble := front.Handler()

	a.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := a.interceptor.Load(); intercept != nil {
			(*intercept)(w, r)
			return
		}
		if strings.HasPrefix(r.URL.Path, "/finalize-order/") {
			a.orders.Add(1)
		}
		pebble.ServeHTTP(w, r)
	}))
	root := certstest.NewCA(t)
	a.server.TLS, a.server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{root.Server().Certificate}}, quiet
	a.server.StartTLS()
	t.Cleanup(a.Stop)
	a.Directory, a.CAFile = a.server.URL+wfe.DirectoryPath, root.File
	return a
}

// Stop closes the authority's port.
func (a *Authority) Stop() {
	a.server.CloseClientConnections()
	a.server.Close()
}

// Intercept has h answer in the authority's place, or ends that if h is nil.
func (a *Authority) Intercept(h http.HandlerFunc) {
	if h == nil {
		a.interceptor.Store(nil)
	} else {
		a.interceptor.Store(&h)
	}
}

// Issued counts the certificates that were asked for after a validation.
func (a *Authority) Issued() int { return int(a.orders.Load()) }

// AccountOf returns the id of the account that ordered a certificate.
func (a *Authority) AccountOf(leaf *x509.Certificate) string {
	return a.store.GetCertificateBySerial(leaf.SerialNumber).AccountID
}

// AdviseRenewal says from now on that a certificate is overdue.
func (a *Authority) AdviseRenewal(leaf *x509.Certificate) error {
	ago := func(d time.Duration) string { return time.Now().Add(-d).Format(time.RFC3339) }
	return a.store.SetARIResponse(leaf.SerialNumber, fmt.Sprintf(`{"suggestedWindow": {"start": %q, "end": %q}}`, ago(2*time.Hour), ago(time.Hour)))
}
