package doctor

import (
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/lab/result"
)

func TestBaseline(t *testing.T) {
	leak := func(where string) Finding { return Finding{Kind: GoroutineLeak, Where: where, Stack: []string{where}} }
	run := func() *Result {
		r := calm().result()
		r.Findings, r.Costs = []Finding{leak("main.old x.go:1")}, Costs{CPU: new(2.0), Allocated: new(1000.0)}
		r.Vitals.Goroutines = []Point{{0, 5}}
		return r
	}
	slower := func(r *Result) {
		var latency hist.Recorder
		for range 1200 {
			latency.Record(100 * time.Millisecond)
		}
		r.Load.Latency = latency.Histogram()
	}
	for _, c := range []struct {
		name    string
		change  func(*Result)
		status  result.Status
		verdict string
	}{
		{"the same", func(*Result) {}, result.Done, "No worse"},
		{"a line moved", func(r *Result) { r.Findings[0] = leak("main.old x.go:9") }, result.Done, "No worse"},
		{"mended", func(r *Result) { r.Findings = nil }, result.Done, "No worse"},
		{"a new leak", func(r *Result) { r.Findings[0] = leak("main.fresh x.go:1") }, result.Missed, "goroutine-leak (in main.fresh) is new"},
		{"one failure", func(r *Result) { r.Findings = append(r.Findings, Finding{Kind: FailedRequests}) }, result.Done, "No worse"},
		{"a new queue", func(r *Result) { r.Findings[0] = Finding{Kind: Queueing} }, result.Missed, "queueing is new"},
		{"slower", slower, result.Missed, "p50 went from 50 ms to 100 ms and p99"},
		{"a slower generator", func(r *Result) { slower(r); r.Load.Status = result.Invalid }, result.Invalid, "cannot pass"},
		{"failing", func(r *Result) { r.Load.Requests.OK, r.Load.Requests.Failed = 1140, 60 }, result.Missed, "errors went from 0% to 5%"},
		{"less goodput", func(r *Result) { r.Load.Goodput = 70 }, result.Missed, "goodput went from 100/s to 70/s"},
		{"dearer", func(r *Result) { *r.Costs.CPU = 4 }, result.Missed, "CPU a request went from 2 ms to 4 ms"},
		{"dearer within the tolerance", func(r *Result) { *r.Costs.CPU = 2.4 }, result.Done, "No worse"},
		{"two more heap samples", func(r *Result) { *r.Costs.Allocated = 1900 }, result.Done, "No worse"},
		{"blind", func(r *Result) { r.Findings, r.Vitals = nil, Vitals{} }, result.Invalid, "cannot pass"},
	} {
		r := run()
		c.change(r)
		(&Baseline{Tolerance: DefaultTolerance, earlier: run()}).judge(r)
		if r.Status != c.status || !strings.Contains(r.Verdict, c.verdict) {
			t.Errorf("%s: %s, %q", c.name, r.Status, r.Verdict)
		}
	}
}

func TestBaselineWithoutATableOfTimeMissesNoFindingFromOne(t *testing.T) {
	earlier, now := calm().result(), calm().result()
	earlier.Time, now.Findings = nil, []Finding{{Kind: CostlyCode}}
	if (&Baseline{earlier: earlier}).judge(now); now.Status != result.Done {
		t.Error(now.Verdict)
	}
}
