// Command doctor runs plateau doctor on each faulty sample service and on its
// mended twin. It fails unless the planted fault ranks first, in the right
// place, and the twin has no finding at all.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/plateau/bench/internal/rig"
	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/doctor/faults"
)

type bench struct {
	*rig.Rig
	plateau, keep    string
	only             *regexp.Regexp
	rounds, together int
}

func main() {
	faults.Main()
	b := bench{only: regexp.MustCompile("")}
	flag.IntVar(&b.rounds, "rounds", 1, "examinations of each service")
	flag.IntVar(&b.together, "together", 12, "light services to examine at once")
	flag.StringVar(&b.plateau, "plateau", "", "use this `binary` instead of building one")
	flag.StringVar(&b.keep, "keep", "", "save each result in this `folder`")
	flag.Func("only", "run the services whose names match this `pattern`", func(text string) (err error) {
		b.only, err = regexp.Compile(text)
		return err
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := b.run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "doctor:", err)
		os.Exit(1)
	}
}

// A score counts the rounds that one case's examinations got right.
type score struct {
	faults.Case
	found, clean int
}

func (b bench) run(ctx context.Context) (err error) {
	var scores []*score
	for _, p := range faults.All() {
		if b.only.MatchString(p.Name) {
			scores = append(scores, &score{Case: p})
		}
	}
	if len(scores) == 0 || b.rounds < 1 || b.together < 1 {
		return errors.New("there is nothing to run")
	}
	if b.Rig, err = rig.New(); err != nil {
		return err
	}
	defer b.Close()
	if b.plateau, err = b.Plateau(ctx, b.plateau); err != nil {
		return err
	}
	if err := errors.Join(b.examineAll(ctx, scores, false, b.together), b.examineAll(ctx, scores, true, 2)); err != nil {
		return err
	}
	table := rig.Table{{"service", "planted fault", "ranked first", "twin has no finding"}}
	for _, s := range scores {
		table.Add(s.Name, cmp.Or(s.Kind, s.Doing), fmt.Sprintf("%d of %d", s.found, b.rounds), fmt.Sprintf("%d of %d", s.clean, b.rounds))
	}
	fmt.Printf("%s\n\n%v", rig.Hardware(), table)
	if slices.ContainsFunc(scores, func(s *score) bool { return min(s.found, s.clean) < b.rounds }) {
		return errors.New("some diagnoses were wrong")
	}
	return nil
}

// examineAll examines the cases that are heavy, or those that are not.
func (b bench) examineAll(ctx context.Context, scores []*score, heavy bool, together int) error {
	var mu sync.Mutex
	var examinations errgroup.Group
	examinations.SetLimit(together)
	for range b.rounds {
		for _, s := range scores {
			for _, faulty := range []bool{true, false} {
				if s.Heavy != heavy {
					continue
				}
				examinations.Go(func() error {
					r, err := b.examine(ctx, s.Case, faulty)
					mu.Lock()
					defer mu.Unlock()
					if err == nil {
						s.add(faulty, r)
					}
					return err
				})
			}
		}
	}
	return examinations.Wait()
}

func (s *score) add(faulty bool, r doctor.Result) {
	findings := r.Findings
	ranked := s.Kind == "" || len(findings) > 0 && string(findings[0].Kind) == s.Kind && strings.Contains(findings[0].Where, s.Place)
	timed := s.Doing == "" || len(r.Time) > 0 && string(r.Time[0].Doing) == s.Doing && strings.Contains(r.Time[0].Where, "slow.go")
	switch {
	case faulty && ranked && timed:
		s.found++
	case !faulty && len(findings) == 0:
		s.clean++
	default:
		fmt.Fprintf(os.Stderr, "wrong on %s (faulty: %t): %s\n", s.Name, faulty, r.Verdict)
		for _, f := range findings {
			fmt.Fprintf(os.Stderr, "  %s at %s: %s\n", f.Kind, f.Where, f.Evidence)
		}
	}
}

func (b bench) examine(ctx context.Context, p faults.Case, faulty bool) (r doctor.Result, err error) {
	process, err := p.Start(ctx, faulty)
	if err != nil {
		return r, err
	}
	defer process.Stop()
	saved := filepath.Join(cmp.Or(b.keep, b.Dir), fmt.Sprintf("%s-%t.json", p.Name, faulty))
	out, err := b.Run(ctx, rig.Command{Args: append(append([]string{b.plateau}, p.Arguments(process)...), "--pid", strconv.Itoa(process.PID), "--save", saved)})
	if err != nil {
		return r, fmt.Errorf("%s: %w", p.Name, err)
	}
	err = json.Unmarshal([]byte(out), &r)
	return r, err
}
