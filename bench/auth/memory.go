package main

import (
	"errors"
	"fmt"

	"example.com/plateau/bench/internal/rig"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/testkit/jwttest"
)

const (
	heapSamples = 20
	// busyEvery is how many distinct tokens come between two uses of the busy one.
	busyEvery = 100
)

// floodTokens brings valid tokens, each once, while one other stays in use.
func floodTokens(r *rig.Rig, o options) error {
	signer, before := jwttest.NewSigner("HS256", "key"), rig.LiveHeap()
	route, err := newRoute(r, signer, "")
	if err != nil {
		return err
	}
	defer route.Close()

	var peak int64
	var cached *attr.Identity
	busy, verified := bearing(issue(signer, 0)), 0
	for i := 1; i <= o.tokens; i++ {
		if err := route.check(bearing(issue(signer, i))); err != nil {
			return err
		}
		if i%busyEvery == 0 {
			identity, refusal := route.identify(busy)
			if refusal != nil {
				return refusal
			}
			if identity != cached {
				cached, verified = identity, verified+1
			}
		}
		if i%(o.tokens/heapSamples) == 0 {
			peak = max(peak, rig.LiveHeap()-before)
		}
	}
	fmt.Println(rig.Table{
		{"distinct tokens", "bound MiB", "most live MiB", "verifications of a busy token"},
		{fmt.Sprint(o.tokens), fmt.Sprint(route.cacheSize >> 20), fmt.Sprintf("%.1f", float64(peak)/(1<<20)), fmt.Sprint(verified)},
	})
	if peak > route.cacheSize {
		return errors.New("the cache passed its bound")
	}
	return nil
}
