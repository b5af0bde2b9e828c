package compare

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/plateau/internal/lab/footprint"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/result"
)

// A server costs a millisecond for each GET, and a second for each HEAD, which
// opens an idle connection.
type server struct {
	gets, heads atomic.Int64
	exited      atomic.Bool
}

func (s *server) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead {
		s.heads.Add(1)
	} else {
		s.gets.Add(1)
	}
}

func (s *server) Read() (footprint.Usage, error) {
	if s.exited.Load() {
		return footprint.Usage{}, fmt.Errorf("process 7 %w", footprint.ErrExited)
	}
	return footprint.Usage{CPU: time.Duration(s.gets.Load())*time.Millisecond + time.Duration(s.heads.Load())*time.Second}, nil
}

func serve(t *testing.T, name string, handler http.Handler) Target {
	listening := httptest.NewServer(handler)
	t.Cleanup(listening.Close)
	process, _ := handler.(Process)
	return Target{name, load.Options{Targets: []target.Target{{URL: listening.URL}}, Timeout: time.Minute}, process}
}

var brief = Options{Connections: []int{1}, Idle: []int{3, 0}, Rounds: 2, Duration: 20 * time.Millisecond}

func TestTurnsRotateAndOnlyTheRunIsCharged(t *testing.T) {
	var order []string
	r, err := Run(t.Context(), []Target{serve(t, "a", new(server)), serve(t, "b", new(server))}, brief,
		func(target, level string, _ int, s Sample) {
			order = append(order, target+level[:1])
			if !s.Invalid && *s.CPU != 1 {
				t.Errorf("%s at %s: %v ms a request", target, level, *s.CPU)
			}
		})
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(order, " "); got != "a0 b0 b0 a0 a3 b3 b3 a3" || r.Sweep != OverIdle {
		t.Errorf("swept %s in the order %s", r.Sweep, got)
	}
}

func TestEndsEarlyWithWhatItHas(t *testing.T) {
	b := new(server)
	targets := []Target{serve(t, "a", new(server)), serve(t, "b", b)}
	r, err := Run(t.Context(), targets, brief, func(_, level string, _ int, _ Sample) { b.exited.Store(level[0] == '3') })
	const want = "The comparison stopped early: at 3 idle connections, b could not be measured: process 7 has exited."
	if err != nil || r.Status != result.Invalid || r.Verdict != want || len(r.Targets[1].Points[0].Runs) != 2 {
		t.Errorf("got %+v, %v", r, err)
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r, err = Run(ctx, targets, brief, func(string, string, int, Sample) { interrupt() })
	if err != nil || r.Status != result.Invalid || !strings.Contains(r.Verdict, "it was interrupted") {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestWaitsOutABacklog(t *testing.T) {
	// The run's one request and the first two probes time out.
	var arrived atomic.Int64
	stalled := serve(t, "a", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) <= 3 {
			<-r.Context().Done()
		}
	}))
	stalled.Options.Timeout = 100 * time.Millisecond
	runner, err := newRunner(t.Context(), stalled)
	if err != nil {
		t.Fatal(err)
	}
	defer runner.generator.Close()
	if s, _, err := runner.send(t.Context(), load.Plan{Count: 1}); err != nil || s.Requests.TimedOut != 1 || arrived.Load() < 4 {
		t.Errorf("returned %+v, %v after %d requests", s.Requests, err, arrived.Load())
	}
}
