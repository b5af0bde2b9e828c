package upstream

import (
	"fmt"
	"log/slog"
	"runtime/metrics"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

// prepare puts upstreams in force, and returns their targets by name. It opens no connection.
func prepare(t *testing.T, r *Registry, upstreams ...spec.Upstream) map[string]*Target {
	t.Helper()
	cfg, err := config.Build(&spec.Spec{Listeners: []spec.Listener{{Address: ":80"}}, Upstreams: upstreams}, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	targets, commit := r.Prepare(cfg)
	commit()
	byName := map[string]*Target{}
	for _, target := range targets {
		byName[target.Name] = target
	}
	return byName
}

func upstreamOf(name, host string, servers int) spec.Upstream {
	u := spec.Upstream{Name: name}
	for i := range servers {
		u.Servers = append(u.Servers, spec.Server{URL: fmt.Sprintf("http://%s:%d", host, i+1)})
	}
	return u
}

func counter(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestIdleServersCostNoPeriodicWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(slog.New(slog.DiscardHandler), nil)
		defer r.Close()
		var upstreams []spec.Upstream
		for i := range 100 {
			upstreams = append(upstreams, upstreamOf(fmt.Sprint(i), "127.0.0.1", 100))
		}
		prepare(t, r, upstreams...)
		synctest.Wait()

		// Each refresh makes a timer, so 12,000 of them would show among the allocations.
		const created, allocated = "/sched/goroutines-created:goroutines", "/gc/heap/allocs:objects"
		goroutines, objects := counter(created), counter(allocated)
		time.Sleep(time.Minute)
		if goroutines, objects = counter(created)-goroutines, counter(allocated)-objects; goroutines > 20 || objects > 5000 {
			t.Errorf("an idle minute started %d goroutines and allocated %d objects", goroutines, objects)
		}
	})
}

func TestAFailureWakesAnIdleUpstreamUntilItIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := NewRegistry(slog.New(slog.NewTextHandler(&log, nil)), nil)
		defer r.Close()
		target := prepare(t, r, upstreamOf("app", "127.0.0.1", 1))["app"]
		server := target.Servers()[0]
		wantAfterRefresh := func(line string, refreshing bool) {
			t.Helper()
			time.Sleep(refreshInterval)
			synctest.Wait()
			if target.needsRefresh() != refreshing || !strings.Contains(log.String(), line) {
				t.Errorf("want %q and refreshing %v; the log has:\n%s", line, refreshing, &log)
			}
		}
		wantAfterRefresh("", false)
		for range manyUnanswered {
			target.Report(mono.Now(), Attempt{Server: server, End: control.EndFailed, Unreachable: true})
		}
		wantAfterRefresh("server is failing", true)
		server.Answered()
		wantAfterRefresh("server is no longer failing", false)
	})
}
