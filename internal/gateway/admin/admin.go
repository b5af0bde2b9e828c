// Package admin serves metrics, health, profiles, the status page and an
// operator's actions, apart from the traffic that they are about.
package admin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/plateau/internal/config"
	"example.com/plateau/server"
)

const (
	// MaxConnections is the admin listener's share of the descriptors.
	MaxConnections = 32
	maxBody        = 64 << 10
)

// Sources are what the admin listener reports on.
type Sources struct {
	Metrics prometheus.Gatherer
	// Ready returns why the gateway wants no new requests, or nil.
	Ready func() error
	// Routes are served behind the listener's checks, by ServeMux pattern. A GET
	// must change nothing. An error is a line of plain text, for a person.
	Routes map[string]http.Handler
	Log    *slog.Logger
}

// A Server is an admin listener.
type Server struct {
	listener     net.Listener
	server       *server.Server
	accessPolicy atomic.Pointer[accessPolicy]
	served       chan struct{} // nil until Configure; closed when accepting has ended
}

// New takes over a bound socket. Connections wait until Configure.
func New(listener net.Listener, from Sources) *Server {
	s := &Server{listener: listener}
	// The server's own cap would refuse a probe; evictingListener keeps to ours.
	s.server = server.New(s.routes(from), server.Config{MaxConns: -1, MaxBodyBytes: maxBody, Logger: from.Log})
	return s
}

// Configure sets who is let in from now on. The first call starts serving. It
// must not run at the same time as Shutdown or Close.
func (s *Server) Configure(settings *config.Admin) {
	s.accessPolicy.Store(newAccessPolicy(settings, s.Addr()))
	if s.served == nil {
		s.served = make(chan struct{})
		go func() {
			defer close(s.served)
			_ = s.server.Serve(&evictingListener{Listener: s.listener}) // it ends only when the listener is closed
		}()
	}
}

func (s *Server) routes(from Sources) http.Handler {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", promhttp.HandlerFor(from.Metrics, promhttp.HandlerOpts{
		ErrorHandling:     promhttp.ContinueOnError,
		EnableOpenMetrics: true, // for exemplars
	}))
	for pattern, handler := range from.Routes {
		guarded.Handle(pattern, handler)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := from.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if s.accessPolicy.Load().admit(w, r) && receiveBody(w, r) {
			defer spareConnection(r)()
			guarded.ServeHTTP(w, r)
		}
	})
	return mux
}

// receiveBody reads the body ahead of the handler, so that waiting for one does
// not count as work. If it reports false, it has answered.
func receiveBody(w http.ResponseWriter, r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "cannot read the body: "+err.Error(), http.StatusBadRequest)
		return false
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return true
}

// Addr returns the address that was bound.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// StopAccepting closes the listener, and leaves its connections open.
func (s *Server) StopAccepting() {
	s.listener.Close()
	if s.served != nil {
		<-s.served
	}
}

// Shutdown lets the requests under way finish, until ctx is done.
func (s *Server) Shutdown(ctx context.Context) {
	s.StopAccepting()
	_ = s.server.Shutdown(ctx) // reports a profile that was cut short, which its client sees too
}

// Close stops serving at once.
func (s *Server) Close() {
	s.StopAccepting()
	s.server.Close()
}
