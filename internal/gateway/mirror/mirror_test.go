package mirror

import (
	"bytes"
	"io"
	"testing"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/front"
)

type body struct {
	front.Body
	from io.Reader
}

func (b body) Read(p []byte) (int, error) { return b.from.Read(p) }

func TestMemoryIsBoundedForEachUpstreamAndInAll(t *testing.T) {
	var r Registry
	route := &config.Route{Name: "r"}
	for _, name := range []string{"a", "b", "c"} {
		route.Mirrors = append(route.Mirrors, config.Mirror{Upstream: &config.Upstream{Name: name}})
	}
	r.SetRoutes([]*config.Route{route})
	a := r.Account("r", "a")
	begin := func(upstream string, size int, want bool) {
		t.Helper()
		if got := r.Account("r", upstream).Begin(size); got != want {
			t.Fatalf("room for %d bytes to %s: %v", size, upstream, got)
		}
	}
	begin("a", maxUpstreamBytes, true)
	r.SetRoutes([]*config.Route{route}) // a reload forgets nothing
	begin("a", 1, false)
	begin("b", maxUpstreamBytes, true)
	begin("c", 1, false)
	begin("c", 0, true)

	var outcome Outcome
	passed, _ := io.ReadAll(r.Record(body{from: bytes.NewReader([]byte("text"))}, 100, func(_ []byte, o Outcome) { outcome = o }))
	if string(passed) != "text" || outcome != Busy {
		t.Errorf("with no memory left, the real request read %q and the copy was %s", passed, outcomeNames[outcome])
	}
	a.End(maxUpstreamBytes, OK)
	begin("c", maxUpstreamBytes, true)
}
