package doctor_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/plateau/internal/cli"
	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/doctor/faults"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	faults.Main()
	os.Exit(m.Run())
}

func start(t *testing.T, p faults.Case, faulty bool) *faults.Process {
	if runtime.GOOS != "linux" {
		t.Skip("the cases are examined with --pid, which needs Linux")
	}
	process, err := p.Start(t.Context(), faulty)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	return process
}

func examine(t *testing.T, args []string, progress io.Writer) (r doctor.Result, code int) {
	var out bytes.Buffer
	code = cli.Main(args, &out, progress)
	if err := json.Unmarshal(out.Bytes(), &r); err != nil {
		t.Fatalf("exit code %d: %v", code, err)
	}
	return r, code
}

// wantDiagnosis examines a case, and has judge say what is wrong with the result. The doctor
// goes by samples, of which a short run on a crowded machine may give too few. So a
// missed fault gets a longer run, as the doctor advises its users. A false alarm does not.
func wantDiagnosis(t *testing.T, p faults.Case, faulty bool, judge func(*doctor.Result) error, flags ...string) {
	for _, duration := range []string{"3s", "6s", "12s"} {
		process := start(t, p, faulty)
		args := slices.Concat(p.Arguments(process), flags, []string{"--duration", duration, "--settle", "1s"})
		// Reading the kernel's table of sockets is costly beside other tests' traffic.
		if kind := doctor.Fault(p.Kind); kind == doctor.DescriptorLeak || kind == doctor.CloseWaitLeak {
			args = append(args, "--pid", strconv.Itoa(process.PID))
		}
		r, code := examine(t, args, io.Discard)
		process.Stop()
		miss := fmt.Errorf("exit code %d", code)
		if code == 0 {
			wantWholeTable(t, &r)
			if miss = judge(&r); miss == nil {
				return
			}
		}
		t.Logf("in a run of %s: %v", duration, miss)
		r.WriteSummary(t.Output())
		if code == 0 && !faulty {
			break
		}
	}
	t.Error("no run gave the right diagnosis")
}

// falseAlarm returns an error for a finding of a kind that matches.
func falseAlarm(r *doctor.Result, matches func(doctor.Fault) bool) error {
	if i := slices.IndexFunc(r.Findings, func(f doctor.Finding) bool { return matches(f.Kind) }); i >= 0 {
		return fmt.Errorf("false alarm: %s", r.Findings[i].Kind)
	}
	return nil
}

// studiedOnly are left to bench/doctor, with the heavy ones: they need a long
// rest, or a quiet machine.
var studiedOnly = []string{"abandoned-send", "endless-ticker", "worker-each", "few-descriptors", "short-backlog"}

var codePlace = regexp.MustCompile(`^\S+ \S+\.go:\d+`)

// parallelCases is how many cases are examined at once. They mostly wait, so it is more
// than t.Parallel would allow; but under the race detector a dozen fill two cores.
func parallelCases() int {
	if testenv.Raced() {
		return 4
	}
	return 10
}

func TestPlantedFaultRanksFirstAndTheTwinHasNone(t *testing.T) {
	var tests sync.WaitGroup
	slots := make(chan struct{}, parallelCases())
	for _, p := range faults.All() {
		slow := slices.ContainsFunc(faults.Slow(), func(slow faults.Case) bool { return slow.Name == p.Name })
		if slow || p.Heavy || slices.Contains(studiedOnly, p.Name) {
			continue
		}
		for name, faulty := range map[string]bool{p.Name: true, p.Name + "-mended": false} {
			slots <- struct{}{}
			tests.Go(func() {
				defer func() { <-slots }()
				t.Run(name, func(t *testing.T) { checkCase(t, p, faulty) })
			})
		}
	}
	tests.Wait()
}

func checkCase(t *testing.T, p faults.Case, faulty bool) {
	wantDiagnosis(t, p, faulty, func(r *doctor.Result) error {
		if !faulty {
			// A crowded machine can make any service slow, but cannot make it leak.
			return falseAlarm(r, func(kind doctor.Fault) bool {
				return string(kind) == p.Kind || strings.HasSuffix(string(kind), "-leak")
			})
		}
		if len(r.Findings) == 0 {
			return errors.New("nothing was found")
		}
		if f := r.Findings[0]; string(f.Kind) != p.Kind || !strings.Contains(f.Where, p.Place) || len(f.Stack) > 0 && !codePlace.MatchString(f.Where) {
			return fmt.Errorf("want %s at %s first", p.Kind, p.Place)
		}
		return nil
	})
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestServiceThatExitsMidwayEndsTheRun(t *testing.T) {
	p := faults.All()[0]
	for name, flags := range map[string]func(*faults.Process) []string{
		"has exited":           func(s *faults.Process) []string { return []string{"--pid", strconv.Itoa(s.PID)} },
		"seems to have exited": func(s *faults.Process) []string { return []string{"--pprof", s.Pprof} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			process := start(t, p, false)
			// The first line of progress comes after a second of load.
			args := append([]string{"doctor", process.URL, "--rate", "10", "--duration", "1h", "--header-wait", "1h", "--json"}, flags(process)...)
			r, code := examine(t, args, writerFunc(sync.OnceFunc(process.Stop)))
			if code != 1 || r.Status != result.Invalid || !strings.Contains(r.Verdict, name) || len(r.Findings) > 0 {
				t.Errorf("exit code %d, %s: %s", code, r.Status, r.Verdict)
			}
		})
	}
}
