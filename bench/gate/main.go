// Command gate counts how often plateau load --baseline raises a false alarm,
// and how often it catches a service that became a quarter slower. Each trial
// has a baseline of its own. It fails unless, on plateau origin, there is at
// most 1 false alarm in 40 trials and at least 38 are caught.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/plateau/bench/internal/rig"
	"example.com/plateau/internal/lab/result"
)

var (
	trials  = flag.Int("trials", 40, "trials of each service")
	plateau = flag.String("plateau", "", "use this `binary` instead of building one")
	burn    = flag.Int("burn", 0, "only serve, hashing so many `KiB` for each request")
	listen  = flag.String("listen", "", "the `address` for -burn")
)

// A service is one row of the table.
type service struct {
	name string
	// args start it, with its work times scale.
	args func(address string, seed int, scale float64) []string
	rate int
	// length is that of one run, and together how many trials overlap.
	length   time.Duration
	together int
	// promised means that the benchmark fails if this service misses the targets.
	promised bool
}

func main() {
	flag.Parse()
	if *burn > 0 {
		work := make([]byte, *burn<<10)
		log.Fatal(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "%x", sha256.Sum256(work))
		})))
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gate:", err)
		os.Exit(1)
	}
}

func origin(cv string) func(string, int, float64) []string {
	return func(address string, seed int, scale float64) []string {
		return []string{*plateau, "origin", "--listen", address, "--seed", strconv.Itoa(seed), "--service", fmt.Sprint(20*scale, "ms"), "--cv", cv}
	}
}

func run() error {
	if *trials < 1 {
		return errors.New("-trials must be above zero")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	if *plateau, err = r.Plateau(ctx, *plateau); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	hasher := func(address string, _ int, scale float64) []string {
		return []string{self, "-listen", address, "-burn", fmt.Sprint(4096 * scale)}
	}

	var missed error
	table := rig.Table{{"service", "load", "false alarms", "unchanged, unclear", "caught", "slower, unclear"}}
	for _, s := range []service{
		{name: "origin, 20 ms", args: origin("0"), rate: 200, length: 3 * time.Second, together: 20, promised: true},
		{name: "origin, 20 ms, cv 0.7", args: origin("0.7"), rate: 200, length: 5 * time.Second, together: 20, promised: true},
		// Overlapping trials compete for the cores, as jobs on a shared runner do.
		{name: "SHA-256 of 4 MiB", args: hasher, rate: 30, length: 3 * time.Second, together: 4},
	} {
		same, slower, err := s.count(ctx, r)
		if err != nil {
			return err
		}
		of := func(n int) string { return fmt.Sprintf("%d of %d", n, *trials) }
		table.Add(s.name, fmt.Sprintf("%d/s for %v, %d at a time", s.rate, s.length, s.together),
			of(same[result.Worse]), of(same[result.Unclear]), of(slower[result.Worse]), of(slower[result.Unclear]))
		if s.promised && (40*same[result.Worse] > *trials || 40*slower[result.Worse] < 38**trials) {
			missed = errors.New("more than 1 false alarm in 40, or fewer than 38 in 40 caught")
		}
	}
	fmt.Printf("%s\nPlateau %s\n\n%s\n", rig.Hardware(), rig.Commit(ctx), table)
	return missed
}

// count returns the outcomes for the service unchanged, and a quarter slower.
func (s service) count(ctx context.Context, r *rig.Rig) (same, slower map[result.Outcome]int, err error) {
	outcomes := make([][3]result.Outcome, *trials)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.together)
	for trial := range *trials {
		if trial < s.together {
			time.Sleep(s.length / time.Duration(s.together)) // so that processes do not all start at once
		}
		group.Go(func() (err error) {
			baseline := fmt.Sprintf("%s/%d-0.json", r.Dir, trial)
			for i, scale := range []float64{1, 1, 1.25} {
				if outcomes[trial][i], err = s.measure(ctx, r, 3*trial+i+1, scale, fmt.Sprintf("%s/%d-%d.json", r.Dir, trial, i), baseline); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	same, slower = map[result.Outcome]int{}, map[result.Outcome]int{}
	for _, o := range outcomes {
		same[o[1]]++
		slower[o[2]]++
	}
	return same, slower, err
}

// measure starts the service afresh, and runs the command as a CI job would.
// A run that is saved as the baseline has no outcome.
func (s service) measure(ctx context.Context, r *rig.Rig, seed int, scale float64, saved, baseline string) (result.Outcome, error) {
	address, err := r.Addr()
	if err != nil {
		return "", err
	}
	process, err := r.Start(ctx, rig.Command{Listens: []string{address}, Args: s.args(address, seed, scale)})
	if err != nil {
		return "", err
	}
	defer process.Stop()
	args := []string{*plateau, "load", "http://" + address + "/", "--rate", strconv.Itoa(s.rate), "--duration", s.length.String(), "--save", saved}
	if saved != baseline {
		args = append(args, "--baseline", baseline)
	}
	_ = os.Remove(saved) // an earlier service's, if there is one
	_, runErr := r.Run(ctx, rig.Command{Args: args})
	file, err := result.Read(saved)
	switch {
	case err != nil || file.Status == result.Invalid:
		return "", errors.Join(errors.New("a run was not valid; is the machine quiet?"), runErr, err)
	case file.Gate == nil:
		return "", runErr
	}
	return file.Gate.Outcome, nil
}
