package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"example.com/plateau/bench/internal/rig"
)

// setPace finds the reference's top rate under wrk, and from it the rate of a paced scenario.
func (b *bench) setPace(ctx context.Context, sc scenario, pair [2]*server) (err error) {
	if b.generator, err = b.rig.Plateau(ctx, b.generator); err != nil {
		return err
	}
	sc.driver = wrk
	top, err := b.round(ctx, sc, pair, warmUp)
	b.rate = int(sc.share * float64(top.reference.requests) / warmUp.Seconds())
	return err
}

// pace sends an open loop with plateau load, since wrk has no rate.
func (b *bench) pace(ctx context.Context, l rig.Load) (cost, error) {
	report, err := b.rig.Run(ctx, rig.Command{Core: l.Core, Args: []string{
		b.generator, "load", l.URL, "--json",
		fmt.Sprint("--rate=", b.rate), fmt.Sprint("--duration=", l.Duration), fmt.Sprint("--connections=", l.Connections),
	}})
	if err != nil {
		return cost{}, fmt.Errorf("%w%s", err, verdictOf(report))
	}
	var result struct {
		Requests struct{ Planned, OK int }
		Latency  struct{ P99 float64 } `json:"latency_ms"`
	}
	if err := json.Unmarshal([]byte(report), &result); err != nil {
		return cost{}, err
	}
	if result.Requests.OK != result.Requests.Planned {
		return cost{}, fmt.Errorf("not a clean run: %s", verdictOf(report))
	}
	return cost{requests: result.Requests.OK, p99: time.Duration(result.Latency.P99 * float64(time.Millisecond))}, nil
}

func verdictOf(report string) string {
	var result struct{ Verdict string }
	_ = json.Unmarshal([]byte(report), &result) // a run that could not start has none
	return result.Verdict
}
