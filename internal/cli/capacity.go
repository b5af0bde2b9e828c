package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
)

func capacityCommand() *cobra.Command {
	var (
		search   capacity.Options
		requests requestFlags
		gate     gateFlags
		output   outputFlags
	)
	cmd := &cobra.Command{
		Use:   "capacity URL",
		Short: "Find the highest rate that meets an objective",
		Long: `Find the highest rate that meets an objective.

The search warms up, doubles the rate until a step misses, narrows the gap, and
repeats near the edge. It overloads the target for moments at a time: it backs
off as soon as a step is lost, and waits for the target to recover.`,
		Example: `  plateau capacity http://localhost:8080/ --slo p99=100ms --html capacity.html
  plateau capacity https://staging.example.com/ --slo p95=300ms,errors=0.1% --max-rate 2000 --max-time 5m`,
		Args: oneURL,
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := requests.options(cmd, strings.Join(args, ""))
			if err != nil {
				return err
			}
			work, err := gate.search(cmd, options, search)
			if err != nil {
				return err
			}
			return output.measure(cmd, work, gate.path)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var((*objectiveValue)(&search.Objective), "slo", "what a rate must meet, as in p99=100ms,errors=0.1% (default 3 times the unloaded p99, and 1% of errors)")
	flags.Var((*durationValue)(&search.StepDuration), "step-duration", "how long each rate is held (default 5s, or less to fit --max-time)")
	flags.Var((*durationValue)(&search.WarmUp), "warm-up", "how long a light load runs before anything counts (default one step)")
	flags.Var((*rateValue)(&search.StartRate), "start-rate", "climb from this rate, after one light step")
	flags.Var((*rateValue)(&search.MaxRate), "max-rate", "never offer more than this")
	flags.Var((*durationValue)(&search.MaxTime), "max-time", "stop after this long (default 15m, or 40 steps if that is longer)")
	flags.Var((*durationValue)(&search.Recovery), "recovery", "give up if the target is still unwell this long after a missed step (default 1m)")
	search.Margin = capacity.DefaultMargin
	flags.Var((*shareValue)(&search.Margin), "margin", "the safe rate's `share` of the capacity")
	flags.BoolVar(&search.Poisson, "poisson", false, "space requests at random, as independent callers would")
	flags.Uint64Var(&search.Seed, "seed", 0, "seed for --poisson (default random)")
	flags.IntVarP(&search.Connections, "connections", "c", load.DefaultOpenConnections, "the most connections to open")
	gate.add(cmd)
	requests.add(cmd)
	output.add(cmd)
	cmd.SetFlagErrorFunc(hintAtSearchFlag)
	return cmd
}

// hintAtSearchFlag knows the flags of plateau load that a search sets itself.
func hintAtSearchFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		switch unknown.GetSpecifiedName() {
		case "R", "q", "rate":
			return errors.New("the search chooses the rates; bound them with --start-rate and --max-rate")
		case "d", "duration":
			return errors.New("use --step-duration for each rate, --max-time for the whole search, or --body for a request body")
		}
	}
	return hintAtFlag(cmd, err)
}

func checkSearch(cmd *cobra.Command, search *capacity.Options) error {
	// To a search zero means the default, but nobody who types it means that.
	switch {
	case search.Margin == 0:
		return errors.New("--margin must be above 0")
	case search.Connections == 0:
		return errors.New("--connections must be at least 1")
	case search.Poisson:
		search.Seed = seedOrRandom(cmd, search.Seed)
	}
	return search.Check()
}

func searchProgress(progress *progress) capacity.Progress {
	return capacity.Progress{
		Step: func(step capacity.Step) { progress.note(step.String()) },
		Tick: func(trial capacity.Trial, now load.Progress) {
			switch {
			case progress.width == nil: // a log gets one line a step
			case trial.Phase == capacity.Recover:
				progress.update("waiting for the target to recover")
			default:
				progress.update(fmt.Sprintf("%-7s %9s  %s of %s: %s ok, %s in flight", trial.Phase, format.Rate(trial.Plan.Rate),
					format.Duration(now.Elapsed), format.Duration(trial.Plan.Duration), format.Count(now.Requests.OK), format.Count(int64(now.InFlight))))
			}
		},
	}
}
