package doctor_test

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/doctor/faults"
	"example.com/plateau/internal/lab/load/hist"
)

// otherLoop are run in the other kind of loop too, at this rate or with these connections.
var otherLoop = map[string]faults.Case{
	"semaphore": {Connections: 40}, "cache-pool": {Rate: 60}, "serial-calls": {Connections: 2},
	"password-hash": {Connections: 1}, "every-second-fails": {Connections: 2}, "narrow-branch": {Rate: 100},
}

func TestTimeIsPutOnTheSlowLine(t *testing.T) {
	var tests sync.WaitGroup
	slots := make(chan struct{}, parallelCases())
	for _, p := range faults.Slow() {
		cases := []faults.Case{p}
		if loop, ok := otherLoop[p.Name]; ok {
			p.Rate, p.Connections = loop.Rate, loop.Connections
			cases = append(cases, p)
		}
		for _, p := range cases {
			slots <- struct{}{}
			tests.Go(func() {
				defer func() { <-slots }()
				t.Run(fmt.Sprintf("%s/closed=%t", p.Name, p.Connections > 0), func(t *testing.T) { checkTime(t, p) })
			})
		}
	}
	tests.Wait()
}

func checkTime(t *testing.T, p faults.Case) {
	r, code := examine(t, append(p.Arguments(start(t, p, true)), "--settle", "1s"), io.Discard)
	defer func() {
		if t.Failed() || testing.Verbose() {
			r.WriteSummary(t.Output())
		}
	}()
	if code != 0 {
		t.Fatalf("exit code %d", code)
	}
	wantWholeTable(t, &r)
	// A queue that grows without end is a pile-up, at the same line.
	found := slices.ContainsFunc(r.Findings, func(f doctor.Finding) bool {
		return (string(f.Kind) == p.Kind || p.Kind == "queueing" && f.Kind == doctor.GoroutinePileUp) && strings.Contains(f.Where, p.Place)
	})
	if p.Kind != "" && !found || strings.Contains(r.Verdict, "No fault") {
		t.Errorf("want a verdict with %s at %s", p.Kind, p.Place)
	}
	if p.Fails && !strings.Contains(r.Verdict, "requests failed") {
		t.Error("the verdict does not say that requests failed")
	}
	if slices.ContainsFunc(r.Findings, func(f doctor.Finding) bool { return f.Kind == doctor.CostlyCode && p.Kind != string(f.Kind) }) {
		t.Error("waiting was taken for computing")
	}
	if p.Doing == "" {
		return
	}
	// A crowded machine adds any amount of time before the handler, and of waiting for a CPU.
	i := slices.IndexFunc(r.Time, func(row doctor.Spent) bool { return len(row.Stack) > 0 && row.Doing != "waiting for a CPU" })
	if line := slowLine(t, p.Name); i < 0 || !strings.HasSuffix(r.Time[i].Where, line) || string(r.Time[i].Doing) != p.Doing {
		t.Errorf("want most time %s at %s", p.Doing, line)
	}
}

// wantWholeTable checks that the rows are in order, and add up to what callers saw.
func wantWholeTable(t *testing.T, r *doctor.Result) {
	var shares float64
	for i, row := range r.Time {
		if shares += row.Share; row.Share < 0 || i > 0 && row.Share > r.Time[i-1].Share {
			t.Errorf("row %d has a share of %v", i, row.Share)
		}
	}
	mean := 1000 * hist.Merge(r.Load.Latency, r.Load.FailedLatency, r.Load.TimedOutLatency).Mean().Seconds()
	if math.Abs(shares-1) > 1e-6 || math.Abs(r.Latency()-mean) > mean/100 {
		t.Errorf("the shares add up to %v, and the times to %v ms of %v", shares, r.Latency(), mean)
	}
	if !slices.ContainsFunc(r.Time, func(row doctor.Spent) bool { return row.Where == "before the handler ran" }) {
		t.Error("no row has the time before the handler")
	}
}

// slowLine returns the file:line that is marked for a case.
func slowLine(t *testing.T, name string) string {
	source, err := os.ReadFile("faults/slow.go")
	before, _, marked := strings.Cut(string(source), "// slow: "+name+"\n")
	if err != nil || !marked {
		t.Fatalf("no line is marked for %s: %v", name, err)
	}
	return fmt.Sprint("slow.go:", 1+strings.Count(before, "\n"))
}
