package faults

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"time"
)

var wasteful = []Case{
	{Name: "no-keep-alive", Kind: "connections-not-reused", Place: "the server at", setUp: noKeepAlive},
	{Name: "unread-body", Kind: "connections-not-reused", Place: "unreadBody", setUp: unreadBody},
	{Name: "no-tickets", Kind: "tls-not-resumed", Place: "the server at", Rate: 30, Flags: "--no-keepalive", setUp: noTickets},
	{Name: "http1-only", Kind: "http2-not-negotiated", Place: "the server at", Flags: "--http2", setUp: http1Only},
	{Name: "patient-server", Kind: "no-header-timeout", Place: "the server at", Flags: "--header-wait 3s", setUp: patientServer},
	{Name: "handshake-each", Kind: "tls-handshakes", Place: "handshakeEach", Heavy: true, setUp: handshakeEach},
	{Name: "garbage", Kind: "gc-cost", Place: "garbage", Heavy: true, setUp: garbage},
	{Name: "one-busy-core", Kind: "scheduler-delay", Place: "digest", Heavy: true, setUp: oneBusyCore},
}

func noKeepAlive(s *service) http.HandlerFunc {
	s.Config.SetKeepAlivesEnabled(!s.faulty)
	return hello
}

// unreadBody closes replies unread, which costs each its connection.
func unreadBody(s *service) http.HandlerFunc {
	backend, client := httptest.NewServer(http.HandlerFunc(hello)), pooledClient()
	return func(w http.ResponseWriter, _ *http.Request) {
		if reply, err := client.Get(backend.URL); err == nil && s.faulty {
			reply.Body.Close()
		} else {
			relay(w, reply, err)
		}
	}
}

func noTickets(s *service) http.HandlerFunc {
	s.TLS = &tls.Config{SessionTicketsDisabled: s.faulty}
	return hello
}

func http1Only(s *service) http.HandlerFunc {
	s.TLS, s.EnableHTTP2 = new(tls.Config), !s.faulty
	return hello
}

func patientServer(s *service) http.HandlerFunc {
	s.Config.ReadHeaderTimeout = choose(s, 0, time.Second)
	return hello
}

// handshakeEach makes a TLS connection for each call. Its backend shares the
// process, so a costly curve makes the work of both sides about equal.
func handshakeEach(s *service) http.HandlerFunc {
	backend := quietServer(hello)
	backend.StartTLS()
	client := backend.Client()
	transport := client.Transport.(*http.Transport)
	transport.DisableKeepAlives, transport.MaxIdleConnsPerHost = s.faulty, 1000
	transport.TLSClientConfig.CurvePreferences = []tls.CurveID{tls.CurveP521}
	return func(w http.ResponseWriter, _ *http.Request) {
		reply, err := client.Get(backend.URL)
		relay(w, reply, err)
	}
}

type link struct{ next *link }

// garbage makes a new buffer for each request, beside a heap that is costly to mark.
func garbage(s *service) http.HandlerFunc {
	var live *link
	for range 1 << 20 {
		live = &link{live}
	}
	const size = 1 << 20
	buffers := sync.Pool{New: func() any { return new([size]byte) }}
	return func(w http.ResponseWriter, _ *http.Request) {
		buffer := buffers.Get().(*[size]byte)
		w.Write(buffer[:8])
		if !s.faulty {
			buffers.Put(buffer)
		}
		runtime.KeepAlive(live)
	}
}

// oneBusyCore computes for each request what the twin computes once.
func oneBusyCore(s *service) http.HandlerFunc {
	runtime.GOMAXPROCS(1)
	once := digest()
	compute := choose(s, digest, func() byte { return once })
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, compute()) }
}

func digest() byte {
	var sum [sha256.Size]byte
	for range 200_000 {
		sum = sha256.Sum256(sum[:])
	}
	return sum[0]
}
