package gateway_test

import (
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
)

func discovered(servers ...spec.Server) *spec.Spec {
	s := forwardTo(servers...)
	s.Upstreams[0].Discovered, s.Upstreams[0].Retries = true, &spec.Retries{Count: new(0)}
	return s
}

// deadServer takes connections, and hands them over before any TLS handshake.
func deadServer(t *testing.T, accepted func(net.Conn)) spec.Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted(conn)
		}
	}()
	return spec.Server{URL: "https://" + listener.Addr().String()}
}

// A pod's address goes silent when it ends, which can be before the gateway hears of that.
func TestARequestThatDialsAServerWhichIsWithdrawnGoesToANewOne(t *testing.T) {
	next := startBackend(t, "next", nil).Server
	for name, change := range map[string]func(*rig, *spec.Spec) error{
		"Apply":      func(r *rig, s *spec.Spec) error { return r.Apply(s) },
		"SetServers": func(r *rig, s *spec.Spec) error { return r.SetServers("app", s.Upstreams[0].Servers) },
	} {
		dialled := make(chan net.Conn, 8)
		s := discovered(deadServer(t, func(conn net.Conn) { dialled <- conn }))
		s.Upstreams[0].Timeouts.Connect = time.Hour
		r, answer := start(t, s, gateway.Options{}), make(chan string)
		go func() { answer <- r.get("/") }()
		conn := <-dialled
		s.Upstreams[0].Servers = []spec.Server{next}
		r.must(change(r, s))
		if got := <-answer; got != "next" {
			t.Errorf("after %s the request got %q", name, got)
		}
		conn.Close()
	}
}

func TestDiscoveredServersThatAreGoneUseUpNoRetry(t *testing.T) {
	var servers []spec.Server
	for range 5 {
		servers = append(servers, deadServer(t, func(conn net.Conn) { conn.Close() }))
	}
	r := start(t, discovered(append(servers, startBackend(t, "alive", nil).Server)...), gateway.Options{})
	for range 12 {
		if got := r.get("/"); got != "alive" {
			t.Fatalf("a request got %q", got)
		}
	}
}

func TestStoredResponsesOutlastDiscoveredServers(t *testing.T) {
	var asked atomic.Int32
	fresh := func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("Cache-Control", "max-age=3600")
	}
	s := discovered(startBackend(t, "first", fresh).Server)
	s.Routes[0].Cache = new(spec.Cache)
	r := start(t, s, gateway.Options{})
	for _, servers := range [][]spec.Server{{startBackend(t, "second", fresh).Server}, nil, nil} {
		if got := r.get("/"); got != "first" || asked.Load() != 1 {
			t.Errorf("got %q, after %d requests to the servers", got, asked.Load())
		}
		s.Upstreams[0].Servers = servers
		r.must(r.Apply(s))
	}
}
