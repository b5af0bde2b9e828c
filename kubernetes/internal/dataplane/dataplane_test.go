package dataplane

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
)

var base = &spec.Spec{Admin: &spec.Admin{Address: ":0"}, Listeners: []spec.Listener{{Name: "80", Address: ":0"}}}

type rig struct {
	*testing.T
	*dataPlane
}

func start(t *testing.T) rig {
	d := &dataPlane{address: "127.0.0.1", log: slog.New(slog.DiscardHandler)}
	t.Cleanup(func() { _ = d.gateway.Shutdown(t.Context()) }) // which is done by then
	return rig{t, d}
}

func (r rig) apply(parts map[string]*feed.Part, servers map[string][]spec.Server) {
	r.Helper()
	if err := r.change(&feed.Config{Base: base, Parts: parts, Servers: servers}); err != nil {
		r.Fatal(err)
	}
}

func (r rig) want(path, want string) {
	r.Helper()
	response, err := http.Get("http://" + r.gateway.Addr("80").String() + path)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if got := fmt.Sprint(response.StatusCode, " ", string(body)); !strings.HasPrefix(got, want) {
		r.Errorf("%s got %q, want %q", path, got, want)
	}
}

func (r rig) server(name string) []spec.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }))
	r.Cleanup(server.Close)
	return []spec.Server{{URL: server.URL}}
}

func routeTo(name string) *feed.Part {
	return &feed.Part{Upstreams: []spec.Upstream{{Name: name}}, Routes: []spec.Route{{Name: name, Path: []string{"/" + name}, Upstream: name}}}
}

func TestServersChangeWhetherOrNotUpstreamsShareThem(t *testing.T) {
	r := start(t)
	parts, old, next := map[string]*feed.Part{"a": routeTo("a"), "b": routeTo("b")}, r.server("old"), r.server("next")
	r.apply(parts, map[string][]spec.Server{"a": old})
	r.want("/b", "503")
	r.apply(parts, map[string][]spec.Server{"a": next})
	r.want("/a", "200 next")
	r.apply(parts, map[string][]spec.Server{"a": next, "b": next})
	r.want("/b", "200 next")
	r.apply(parts, map[string][]spec.Server{"b": old})
	r.want("/a", "503")
	r.want("/b", "200 old")
	for _, address := range []string{r.gateway.Addr("80").String(), r.gateway.AdminAddr().String()} {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("it listens on %s, and not only on its own address", address)
		}
	}
}

func TestRoutesPastASharedLimitDoNotStopOtherChanges(t *testing.T) {
	r := start(t)
	parts := map[string]*feed.Part{"a": routeTo("a")}
	for i := range 20 {
		name := fmt.Sprint("greedy", i)
		path := "~^/" + name + strings.Repeat("[a-z]{900}", 10)
		parts[name] = &feed.Part{Routes: []spec.Route{{Name: name, Path: []string{path}, Order: -1, Respond: &spec.Respond{Status: 500}}}}
	}
	path := "~^(?:/a/admin/" + strings.Repeat("[a-z]{0,400}", 10) + ")$"
	parts["victim"] = &feed.Part{Created: 1, Routes: []spec.Route{{Name: "victim", Path: []string{path}, Order: -1, Upstream: "a", Allow: []string{"10.0.0.0/8"}}}}
	r.apply(parts, map[string][]spec.Server{"a": r.server("served")})
	r.want("/a", "200 served")
	r.want("/a/admin/users", "500")
}

func TestATerminatingPodFollowsChanges(t *testing.T) {
	r := start(t)
	slow := &spec.Spec{Admin: base.Admin, Listeners: base.Listeners, DrainDelay: time.Hour}
	parts, latest := map[string]*feed.Part{"a": routeTo("a")}, make(chan *feed.Config)
	if err := r.change(&feed.Config{Base: slow, Parts: parts}); err != nil {
		t.Fatal(err)
	}
	go func() { _ = r.drain(t.Context(), latest) }()
	for ready := true; ready; {
		response, err := http.Get("http://" + r.gateway.AdminAddr().String() + "/readyz")
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		ready = response.StatusCode == http.StatusOK
	}
	next := &feed.Config{Base: slow, Parts: map[string]*feed.Part{"b": routeTo("b")}, Servers: map[string][]spec.Server{"b": r.server("next")}}
	latest <- next
	latest <- next // taken once the first is applied
	r.want("/b", "200 next")
}

// BenchmarkChange changes one of 5,000 routes to 50 Services.
func BenchmarkChange(b *testing.B) {
	update := &feed.Config{Base: base, Parts: map[string]*feed.Part{}, Servers: map[string][]spec.Server{}}
	set := func(route, version int) {
		name, upstream := fmt.Sprint("app-", route), fmt.Sprint("service-", route%50)
		update.Servers[upstream] = []spec.Server{{URL: "http://127.0.0.1:9"}}
		update.Parts[name] = &feed.Part{Upstreams: []spec.Upstream{{Name: upstream}}, Routes: []spec.Route{{
			Name: name, Listeners: []string{"80"}, Host: []string{name + ".example.com"}, Path: []string{"/api/"}, Order: -1, Upstream: upstream,
			ResponseHeaders: &spec.HeaderEdits{Set: []spec.Pair{{Name: "X-Version", Value: fmt.Sprint(version)}}},
		}}}
	}
	for i := range 5000 {
		set(i, 0)
	}
	d, config := &dataPlane{address: "127.0.0.1", log: slog.New(slog.DiscardHandler)}, new(feed.Config)
	change := func() {
		config = config.With(update)
		if err := d.change(config); err != nil {
			b.Fatal(err)
		}
		clear(update.Parts)
	}
	change()
	b.Cleanup(func() { _ = d.gateway.Shutdown(context.Background()) })
	b.ReportAllocs()
	for i := 1; b.Loop(); i++ {
		set(i%5000, i)
		change()
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "live-MiB")
}
