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
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/mholt/acmez/v3/acme"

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

	validity    time.Duration
	dns         string
	pebble      atomic.Pointer[pebble]
	server      *httptest.Server
	orders      atomic.Int64
	overdue     sync.Map // of certificates' ids
	interceptor atomic.Pointer[http.HandlerFunc]
}

// A pebble is all that an authority knows.
type pebble struct {
	http.Handler
	store *db.MemoryStore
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
	a := &Authority{Roots: x509.NewCertPool(), HTTP: openPort(t), TLS: openPort(t), validity: validity, dns: dns.Addr().String()}
	a.Reset()
	a.server = httptest.NewUnstartedServer(http.HandlerFunc(a.serve))
	root := certstest.NewCA(t)
	a.server.TLS, a.server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{root.Server().Certificate}}, quiet
	a.server.StartTLS()
	t.Cleanup(a.Stop)
	a.Directory, a.CAFile = a.server.URL+wfe.DirectoryPath, root.File
	return a
}

var quiet = log.New(io.Discard, "", 0)

// Reset forgets all accounts and certificates, as a restart of Pebble does, and adds a root.
func (a *Authority) Reset() {
	store := db.NewMemoryStore()
	issuer := ca.New(quiet, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: uint64(a.validity.Seconds())}})
	a.Roots.AddCert(issuer.GetRootCert(0).Cert)
	validator := va.New(quiet, a.HTTP.number(), a.TLS.number(), false, a.dns, store)
	front := wfe.New(quiet, store, validator, issuer, []string{"ca.test"}, false, false, 0, 0)
	a.pebble.Store(&pebble{front.Handler(), store})
}

func (a *Authority) serve(w http.ResponseWriter, r *http.Request) {
	if intercept := a.interceptor.Load(); intercept != nil {
		(*intercept)(w, r)
		return
	}
	if _, overdue := a.overdue.Load(path.Base(r.URL.Path)); overdue {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"suggestedWindow": {"start": "2020-01-01T00:00:00Z", "end": "2020-01-02T00:00:00Z"}}`)
		return
	}
	if strings.HasPrefix(r.URL.Path, "/finalize-order/") {
		a.orders.Add(1)
	}
	a.pebble.Load().ServeHTTP(w, r)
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
	return a.pebble.Load().store.GetCertificateBySerial(leaf.SerialNumber).AccountID
}

// AdviseRenewal says from now on that a certificate is overdue.
func (a *Authority) AdviseRenewal(leaf *x509.Certificate) error {
	id, err := acme.ARIUniqueIdentifier(leaf)
	a.overdue.Store(id, true)
	return err
}
