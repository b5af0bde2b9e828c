package translate_test

import (
	"fmt"
	"testing"
)

// BenchmarkChange changes one of 5,000 routes, and finds what a data plane has to be sent.
func BenchmarkChange(b *testing.B) {
	c := newCluster(b)
	route := func(i int) {
		c.set(fmt.Sprint("HTTPRoute route-", i), `spec: {parentRefs: [{name: web}], hostnames: [app-%d.example.com], rules: [{matches: [{path: {value: /api}}],
			filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-Version, value: "%d"}]}}], %s}]}`, i, c.version, to(fmt.Sprint("app-", i%50)))
	}
	for i := range 50 {
		c.service(fmt.Sprint("app-", i))
	}
	for i := range 5000 {
		route(i)
	}
	last := c.translate().Planes[web].Config
	b.ReportAllocs()
	for b.Loop() {
		route(1)
		next := c.translate().Planes[web].Config
		if update := next.Since(last); len(update.Parts) != 1 {
			b.Fatalf("%d parts changed", len(update.Parts))
		}
		last = next
	}
}
