package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"testing"

	"example.com/plateau/gateway"
	"example.com/plateau/gateway/spec"
)

// BenchmarkApply changes one of 5,000 routes, each with a host and an upstream of its own.
func BenchmarkApply(b *testing.B) {
	s := &spec.Spec{Listeners: []spec.Listener{{Name: "a", Address: "127.0.0.1:0"}}}
	for i := range 5000 {
		name := fmt.Sprint("app-", i)
		s.Upstreams = append(s.Upstreams, spec.Upstream{Name: name, Servers: []spec.Server{{URL: fmt.Sprintf("http://127.0.%d.%d:9", i/250, i%250+1)}}})
		s.Routes = append(s.Routes, spec.Route{
			Name: name, Listeners: []string{"a"}, Host: []string{name + ".example.com"}, Path: []string{"/api/"}, Order: 1, Upstream: name,
		})
	}
	s.Routes[0].Allow = []string{"127.0.0.1"}
	g, err := gateway.Start(s, gateway.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s.Routes[1].Path = []string{fmt.Sprint("/v", i, "/")}
		if err := g.Apply(s); err != nil {
			b.Fatal(err)
		}
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/(1<<20), "live-MiB")
	if err := g.Shutdown(context.Background()); err != nil {
		b.Fatal(err)
	}
}
