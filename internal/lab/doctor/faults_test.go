package doctor_test

import (
	"bytes"
	"encoding/json"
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

// studiedOnly are left to bench/doctor, with the heavy ones: they need a long
// rest, or a quiet machine.
var studiedOnly = []string{"abandoned-send", "endless-ticker", "worker-each", "few-descriptors", "short-backlog"}

var codePlace = regexp.MustCompile(`^\S+ \S+\.go:\d+`)

// parallelCases is how many cases are examined at once. They mostly wait, so it is more
// than t.Parallel would allow; but under the race detector a dozen fill two cores.
func parallelCases() int {
	if faults.Raced() {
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
	process := start(t, p, faulty)
	args := append(p.Arguments(process), "--settle", "1s")
	// Reading the kernel's table of sockets is costly beside other tests' traffic.
	if kind := doctor.Fault(p.Kind); kind == doctor.DescriptorLeak || kind == doctor.CloseWaitLeak {
		args = append(args, "--pid", strconv.Itoa(process.PID))
	}
	r, code := examine(t, args, io.Discard)
	if code != 0 {
		t.Fatalf("exit code %d: %s", code, r.Verdict)
	}
	if wantWholeTable(t, &r); !faulty {
		// A crowded machine can make any service slow, but cannot make it leak.
		for _, f := range r.Findings {
			if string(f.Kind) == p.Kind || strings.HasSuffix(string(f.Kind), "-leak") {
				t.Errorf("false alarm: %+v", f)
			}
		}
		return
	}
	if len(r.Findings) == 0 {
		t.Fatalf("%s Unseen: %v. Vitals: %v", r.Verdict, r.Unseen, r.Vitals)
	}
	f := r.Findings[0]
	if string(f.Kind) != p.Kind || !strings.Contains(f.Where, p.Place) || len(f.Stack) > 0 && !codePlace.MatchString(f.Where) {
		t.Errorf("want %s at %s first, got %+v", p.Kind, p.Place, r.Findings)
	}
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
