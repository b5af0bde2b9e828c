package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/compare"
	"example.com/plateau/internal/lab/footprint"
	"example.com/plateau/internal/lab/load"
)

const maxTargetName = 60

func compareCommand() *cobra.Command {
	var (
		sweep    compare.Options
		pids     []string
		requests requestFlags
		output   outputFlags
	)
	cmd := &cobra.Command{
		Use:   "compare NAME=URL...",
		Short: "Sweep several targets over one load, side by side",
		Long: `Sweep several targets over one load, and say where they clearly differ.

At each level the targets take turns for several rounds, and each is held
against the first. One of --rate, --connections and --idle may be a list.`,
		Example: `  plateau compare old=http://localhost:8080/ new=http://localhost:8081/ --html compare.html
  plateau compare direct=http://localhost:9000/ gateway=http://localhost:8080/ --rate 250,500,1000
  plateau compare a=http://localhost:8080/ b=http://localhost:8081/ -c 16,256,4096 --pid a=4101,b=4102`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkSweep(cmd, &sweep, len(args)); err != nil {
				return usageErrorf("%w", err)
			}
			targets, err := compareTargets(cmd, &requests, args)
			if err == nil {
				err = findProcesses(targets, pids)
			}
			if err != nil {
				return usageErrorf("%s", format.Printable(err.Error()))
			}
			return output.measure(cmd, runSweep(targets, sweep))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.VarP(listOf(&sweep.Rates, "rates", load.ParseRate), "rate", "R", "requests due, as 100,200,400 (default as fast as replies come)")
	flags.VarP(listOf(&sweep.Connections, "counts", parseCount), "connections", "c", "connections to use (default 1,8,64), or with a rate the most to open")
	flags.Var(listOf(&sweep.Idle, "counts", parseCount), "idle", "more connections to hold open without traffic, as 0,1000,10000")
	flags.VarP((*durationValue)(&sweep.Duration), "duration", "d", "the length of each run (default 2s)")
	flags.Var((*durationValue)(&sweep.WarmUp), "warm-up", "how long the same load runs before each run (default 500ms)")
	flags.IntVar(&sweep.Rounds, "rounds", compare.DefaultRounds, "runs of each target at each level")
	flags.StringSliceVar(&pids, "pid", nil, "a target's process, as `NAME=PID`, to measure its CPU, memory and descriptors")
	flags.BoolVar(&sweep.Poisson, "poisson", false, "space requests at random, as independent callers would")
	flags.Uint64Var(&sweep.Seed, "seed", 0, "seed for --poisson (default random)")
	flags.IntVar(&sweep.Streams, "streams", 0, "requests in flight on each HTTP/2 connection (default 1, or with a rate 100)")
	requests.add(cmd)
	flags.Lookup("targets").Hidden = true
	output.add(cmd)
	return cmd
}

func checkSweep(cmd *cobra.Command, sweep *compare.Options, targets int) error {
	// To a sweep zero means the default, but nobody who types it means that.
	if sweep.Rounds == 0 {
		return errors.New("--rounds must be at least 2")
	}
	if sweep.Poisson {
		sweep.Seed = seedOrRandom(cmd, sweep.Seed)
	}
	return sweep.Check(targets)
}

// compareTargets gives every target the same request or scenario, which is read once since
// its body may come from a pipe.
func compareTargets(cmd *cobra.Command, requests *requestFlags, args []string) ([]compare.Target, error) {
	if requests.targets != "" {
		return nil, errors.New("compare takes no --targets; to send each NAME=URL several requests, use --scenario")
	}
	_, first := splitTarget(args[0])
	shared, err := requests.build(cmd, first)
	if err != nil {
		return nil, err
	}
	var targets []compare.Target
	for _, arg := range args {
		name, address := splitTarget(arg)
		options := shared
		options.Targets = slices.Clone(shared.Targets)
		options.Targets[0].URL = address
		switch err := options.Check(); {
		case err != nil:
			return nil, err
		case name == "" || utf8.RuneCountInString(name) > maxTargetName:
			return nil, fmt.Errorf("write each target as NAME=URL, with a name of at most %d characters", maxTargetName)
		case slices.ContainsFunc(targets, func(t compare.Target) bool { return t.Name == name }):
			return nil, fmt.Errorf("two targets are named %q; write each as NAME=URL, with a name of its own", name)
		}
		targets = append(targets, compare.Target{Name: name, Options: options})
	}
	return targets, nil
}

// splitTarget reads NAME=URL, or a URL alone, which is named after its host.
func splitTarget(arg string) (name, address string) {
	name, address, named := strings.Cut(arg, "=")
	if named && !strings.Contains(name, "://") {
		return name, address
	}
	if parsed, err := url.Parse(arg); err == nil {
		return parsed.Host, arg
	}
	return "", arg
}

func findProcesses(targets []compare.Target, pids []string) error {
	for _, text := range pids {
		name, number, named := strings.Cut(text, "=")
		if !named && len(targets) == 1 {
			name, number = targets[0].Name, text
		}
		pid, err := strconv.Atoi(number)
		if err != nil || pid < 1 {
			return fmt.Errorf("--pid: write NAME=PID with one process id, whose children count too, not %q", text)
		}
		i := slices.IndexFunc(targets, func(t compare.Target) bool { return t.Name == name })
		switch {
		case i < 0:
			return fmt.Errorf("--pid: no target is named %q", name)
		case targets[i].Process != nil:
			return fmt.Errorf("--pid: %s is given twice; name the parent, whose children count too", name)
		}
		if targets[i].Process, err = footprint.Find(pid); err != nil {
			return fmt.Errorf("--pid: %w", err)
		}
	}
	return nil
}

func runSweep(targets []compare.Target, sweep compare.Options) measurement {
	return func(ctx context.Context, progress *progress) (summarised, error) {
		progress.note(fmt.Sprintf("This takes about %v.", max(sweep.Length(len(targets)).Round(time.Second), time.Second)))
		return compare.Run(ctx, targets, sweep, func(target, level string, round int, sample compare.Sample) {
			progress.update(fmt.Sprintf("%s, round %d of %d, %s: %v", level, round+1, sweep.Rounds, target, sample))
		})
	}
}
