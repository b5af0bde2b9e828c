package source

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/compare"
	"example.com/plateau/internal/lab/fit"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

func readSaved(t *testing.T, options Options, results ...result.Result) string {
	var paths []string
	for _, r := range results {
		paths = append(paths, filepath.Join(t.TempDir(), "saved"))
		if err := result.WriteFile(paths[len(paths)-1], func(w io.Writer) error { return result.Encode(w, r) }); err != nil {
			t.Fatal(err)
		}
	}
	data, err := Read(paths, nil, options)
	return fmt.Sprint(data.Scaling, data.Curves, data.Warnings, err)
}

func TestASearchKeepsItsKnee(t *testing.T) {
	const path = "../../report/testdata/after.json"
	var search capacity.Result
	if err := result.ReadInto(path, capacity.Kind, &search); err != nil {
		t.Fatal(err)
	}
	data, err := Read([]string{path}, nil, Options{})
	if err != nil {
		t.Fatal(err)
	}
	fitted, err := fit.Run(data, nil)
	if err != nil {
		t.Fatal(err)
	}
	if knee := fitted.Curves[1].Knee; knee == nil || knee.X != search.Knee.Rate {
		t.Errorf("the search found a knee at %v, but: %s", search.Knee.Rate, fitted.Verdict)
	}
}

func TestSavedResults(t *testing.T) {
	run := func(plan load.Plan, ok int64, status result.Status) *load.Result {
		r := &load.Result{Header: result.NewHeader(load.Kind), Plan: plan, Goodput: float64(ok), Latency: hist.Of(20 * time.Millisecond)}
		r.Requests, r.Status = load.Counts{Planned: 100, OK: ok}, status
		return r
	}
	good := run(load.Plan{Rate: 100}, 100, result.Done)
	mixed := run(load.Plan{Rate: 200}, 100, result.Done)
	mixed.Setup.Flows = []load.FlowSetup{{Name: "browse"}, {Name: "buy"}}
	comparison := &compare.Result{Header: result.NewHeader(compare.Kind), Sweep: compare.OverConnections, Targets: []compare.Curve{
		{Name: "a", Points: []compare.Point{{Level: 8}}},
		{Name: "b", Points: []compare.Point{{Level: 8, Memory: new(5.0), Runs: []compare.Sample{{Goodput: 70, P99: new(3.0)}, {Goodput: 1, Invalid: true}}}}},
	}}
	for want, got := range map[string]string{
		"[{8 70}] [{p99 ms connections <nil> [{8 3}]} {memory bytes connections <nil> [{8 5}]}]": readSaved(t, Options{Target: "b"}, comparison),
		"with --target: a or b": readSaved(t, Options{}, comparison),
		"are for a table":       readSaved(t, Options{Decimal: '.'}, comparison),
		"[{2 100}] [{p50 ms rate <nil> [{100 20} {200 20}]}": readSaved(t, Options{}, good, run(load.Plan{Rate: 200}, 50, result.Done)),
		"[{4 100} {9 50}] [{p50 ms concurrency":              readSaved(t, Options{}, run(load.Plan{Connections: 4}, 100, result.Done), run(load.Plan{Connections: 9}, 50, result.Done)),
		"was left out, as it is not a valid run":             readSaved(t, Options{}, good, run(load.Plan{Rate: 200}, 100, result.Invalid)),
		"fit open and closed loops apart":                    readSaved(t, Options{}, good, run(load.Plan{Connections: 4}, 100, result.Done)),
		"join them with plateau merge":                       readSaved(t, Options{}, good, run(load.Plan{Rate: 1, Shard: load.Shard{Of: 2}}, 100, result.Done)),
		"far above the capacity":                             readSaved(t, Options{}, mixed, mixed),
		"one load run is one point":                          readSaved(t, Options{}, good),
		"must all be load runs":                              readSaved(t, Options{}, good, comparison),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
