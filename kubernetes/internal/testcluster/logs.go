//go:build linux

package testcluster

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxLogWrites bounds a pod's log. Past it, the older half is dropped.
const maxLogWrites = 20_000

// podLog keeps what a pod wrote, and when.
type podLog struct {
	mu     sync.Mutex
	writes []logWrite
}

type logWrite struct {
	at   time.Time
	text []byte
}

func (l *podLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.writes) == maxLogWrites {
		l.writes = slices.Delete(l.writes, 0, maxLogWrites/2)
	}
	l.writes = append(l.writes, logWrite{time.Now(), bytes.Clone(text)})
	return len(text), nil
}

func (l *podLog) since(start time.Time) (text []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.writes {
		if !w.at.Before(start) {
			text = append(text, w.text...)
		}
	}
	return text
}

// serveLogs answers the API server's requests for `kubectl logs`, and returns the port.
func (k *kubelet) serveLogs() (int32, error) {
	listener, err := net.Listen("tcp", nodeIP+":0")
	if err != nil {
		return 0, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		start, _ := time.Parse(time.RFC3339, r.FormValue("sinceTime")) // if absent, from the beginning
		for _, p := range k.podsIn(r.PathValue("namespace")) {
			if p.Name == r.PathValue("pod") {
				w.Write(p.log.since(start))
			}
		}
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.StartTLS()
	return int32(listener.Addr().(*net.TCPAddr).Port), nil
}

// Logs returns the logs of all pods that a namespace has or had.
func (c *Cluster) Logs(namespace string) string { return c.LogsSince(namespace, time.Time{}) }

// LogsSince leaves out what they wrote before start.
func (c *Cluster) LogsSince(namespace string, start time.Time) string {
	var all strings.Builder
	for _, p := range c.kubelet.podsIn(namespace) {
		fmt.Fprintf(&all, "== %s/%s\n%s", namespace, p.Name, p.log.since(start))
	}
	return all.String()
}
