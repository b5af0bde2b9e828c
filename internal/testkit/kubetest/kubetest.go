// Package kubetest is a small stand-in for a Kubernetes API server. It lists and watches
// the EndpointSlices and the Service of orders.shop, over TLS and HTTP/2.
package kubetest

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"example.com/plateau/internal/testkit/certstest"
)

// The resources.
const (
	Slices   = "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices"
	Services = "/api/v1/namespaces/shop/services"
)

var selectors = map[string]string{Slices: "kubernetes.io/service-name=orders", Services: "metadata.name=orders"}

// A Server serves until its test ends. Each page of a list has one object.
type Server struct {
	URL, CAFile, TokenFile string

	t  testing.TB
	mu sync.Mutex
	// history has every event. An event's version is its index plus two.
	history  []event
	oldest   int // the version from which a watch can begin
	token    string
	refusals map[string]int
	watches  []*watch
	lists    int
	changed  chan struct{} // closed and replaced at each change
}

type event struct {
	resource, name string
	Type           string          `json:"type"`
	Object         json.RawMessage `json:"object"`
}

type watch struct {
	from          int
	ended, silent bool
}

// Start returns a server with no objects.
func Start(t testing.TB) *Server {
	ca := certstest.NewCA(t)
	s := &Server{CAFile: ca.File, TokenFile: filepath.Join(t.TempDir(), "token"), t: t, refusals: map[string]int{}, changed: make(chan struct{})}
	s.RotateToken()
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{ca.Server().Certificate}}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

func (s *Server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) version() int { return len(s.history) + 1 }

func (s *Server) record(kind, resource, name, fields string) {
	s.change(func() {
		object := fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": "%d"}, %s}`, name, s.version()+1, fields)
		s.history = append(s.history, event{resource, name, kind, json.RawMessage(object)})
	})
}

// Put creates or replaces an object. fields are its JSON members beside metadata.
func (s *Server) Put(resource, name, fields string) { s.record("MODIFIED", resource, name, fields) }

// Delete removes an object.
func (s *Server) Delete(resource, name string) { s.record("DELETED", resource, name, `"kind": "any"`) }

// Bookmark moves the version on, and returns it.
func (s *Server) Bookmark() (version int) {
	s.record("BOOKMARK", Slices, "", `"kind": "EndpointSlice"`)
	s.change(func() { version = s.version() })
	return version
}

// Compact forgets the history, so that a watch from an earlier version gets 410 Gone.
func (s *Server) Compact() { s.change(func() { s.oldest = s.version() }) }

// EndWatches ends those that are open, in good order.
func (s *Server) EndWatches() { s.eachWatch(func(w *watch) { w.ended = true }) }

// SilenceWatches keeps those that are open from getting any more events.
func (s *Server) SilenceWatches() { s.eachWatch(func(w *watch) { w.silent = true }) }

func (s *Server) eachWatch(edit func(*watch)) {
	s.change(func() {
		for _, w := range s.watches {
			edit(w)
		}
	})
}

// Refuse answers requests for a resource with a status, or again as usual if that is zero.
func (s *Server) Refuse(resource string, status int) {
	s.change(func() { s.refusals[resource] = status })
	s.EndWatches()
}

// RotateToken writes a new token, and accepts only that.
func (s *Server) RotateToken() {
	s.change(func() {
		s.token += "t"
		if err := os.WriteFile(s.TokenFile, []byte(s.token+"\n"), 0o600); err != nil {
			s.t.Error(err)
		}
	})
}

// Asked returns how many lists were begun, and the version from which the last watch was.
func (s *Server) Asked() (lists, watchedFrom int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.watches) > 0 {
		watchedFrom = s.watches[len(s.watches)-1].from
	}
	return s.lists, watchedFrom
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	s.mu.Lock()
	refusal := s.refusals[r.URL.Path]
	if r.Header.Get("Authorization") != "Bearer "+s.token {
		refusal = http.StatusUnauthorized
	} else if want := selectors[r.URL.Path]; want == "" || query.Get("labelSelector")+query.Get("fieldSelector") != want {
		refusal = http.StatusNotFound
	}
	s.mu.Unlock()
	switch {
	case refusal != 0:
		w.WriteHeader(refusal)
		fmt.Fprintf(w, `{"kind": "Status", "code": %d, "message": "refused"}`, refusal)
	case query.Get("watch") == "true":
		s.watch(w, r)
	default:
		s.list(w, r)
	}
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version, index := s.version(), 0
	if _, err := fmt.Sscan(r.URL.Query().Get("continue"), &version, &index); err != nil {
		s.lists++
	}
	objects := map[string]json.RawMessage{}
	for _, e := range s.history[:version-1] {
		if e.resource == r.URL.Path && e.Type == "MODIFIED" {
			objects[e.name] = e.Object
		} else if e.resource == r.URL.Path {
			delete(objects, e.name)
		}
	}
	names, item, next := slices.Sorted(maps.Keys(objects)), json.RawMessage(nil), ""
	if index < len(names) {
		item = objects[names[index]]
	}
	if index+1 < len(names) {
		next = fmt.Sprint(version, index+1)
	}
	fmt.Fprintf(w, `{"metadata": {"resourceVersion": "%d", "continue": %q}, "items": [%s]}`, version, next, item)
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request) {
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	own, gone := &watch{from: sent}, false
	s.change(func() { s.watches, gone = append(s.watches, own), sent < max(1, s.oldest) })
	if gone {
		fmt.Fprintln(w, `{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "code": 410, "message": "too old resource version"}}`)
		return
	}
	for {
		s.mu.Lock()
		state, events, changed := *own, s.history[sent-1:], s.changed
		s.mu.Unlock()
		for _, e := range events {
			if sent++; e.resource == r.URL.Path && !state.silent {
				_ = json.NewEncoder(w).Encode(e) // the client may have left
			}
		}
		if w.(http.Flusher).Flush(); state.ended {
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
