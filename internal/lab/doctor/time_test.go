package doctor_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/doctor/faults"
	"example.com/plateau/internal/lab/load/hist"
	"example.com/plateau/internal/testkit/testenv"
)

// otherLoop are run in the other kind of loop too, at this rate or with these connections.
var otherLoop = map[string]faults.Case{
	"semaphore": {Connections: 40}, "cache-pool": {Rate: 60}, "serial-calls": {Connections: 2},
	"password-hash": {Connections: 1}, "every-second-fails": {Connections: 2}, "narrow-branch": {Rate: 100},
}

func TestTimeIsPutOnTheSlowLineAndTheTwinIsClean(t *testing.T) {
	var tests sync.WaitGroup
	slots := make(chan struct{}, 10) // these cases are light, even under the race detector
	run := func(name string, check func(*testing.T, faults.Case), p faults.Case) {
		slots <- struct{}{}
		tests.Go(func() {
			defer func() { <-slots }()
			t.Run(fmt.Sprintf("%s/closed=%t", name, p.Connections > 0), func(t *testing.T) { check(t, p) })
		})
	}
	for _, p := range faults.Slow() {
		run(p.Name, checkTime, p)
		run(p.Name+"-mended", checkTwin, p)
		if loop, ok := otherLoop[p.Name]; ok {
			p.Rate, p.Connections = loop.Rate, loop.Connections
			run(p.Name, checkTime, p)
		}
	}
	tests.Wait()
}

func checkTwin(t *testing.T, p faults.Case) {
	// A crowded machine can make any service slow, but cannot give it these.
	impossible := []doctor.Fault{doctor.Queueing, doctor.SerialWaits, doctor.CostlyCode, doctor.FailedRequests, doctor.GoroutineLeak}
	wantDiagnosis(t, p, false, func(r *doctor.Result) error {
		return falseAlarm(r, func(kind doctor.Fault) bool { return slices.Contains(impossible, kind) })
	})
}

func checkTime(t *testing.T, p faults.Case) {
	wantDiagnosis(t, p, true, func(r *doctor.Result) error {
		// A queue that grows without end is a pile-up, at the same line.
		found := slices.ContainsFunc(r.Findings, func(f doctor.Finding) bool {
			return (string(f.Kind) == p.Kind || p.Kind == "queueing" && f.Kind == doctor.GoroutinePileUp) && strings.Contains(f.Where, p.Place)
		})
		// The race detector's own work takes most CPU samples, and has no Go stack.
		unsampled := testenv.Raced() && p.Kind == string(doctor.CostlyCode)
		if !unsampled && (p.Kind != "" && !found || strings.Contains(r.Verdict, "No fault")) {
			return fmt.Errorf("want a verdict with %s at %s", p.Kind, p.Place)
		}
		if p.Fails && !strings.Contains(r.Verdict, "requests failed") {
			return errors.New("the verdict does not say that requests failed")
		}
		if p.Doing != "" {
			// A crowded machine adds any amount of time before the handler, and of waiting for a CPU.
			i := slices.IndexFunc(r.Time, func(row doctor.Spent) bool { return len(row.Stack) > 0 && row.Doing != "waiting for a CPU" })
			if line := slowLine(t, p.Name); i < 0 || !strings.HasSuffix(r.Time[i].Where, line) || string(r.Time[i].Doing) != p.Doing {
				return fmt.Errorf("want most time %s at %s", p.Doing, line)
			}
		}
		return falseAlarm(r, func(kind doctor.Fault) bool { return kind == doctor.CostlyCode && p.Kind != string(kind) })
	}, "--timeout", "20s")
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
