package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/lab/load"
)

const defaultLoadDuration = 10 * time.Second

// loadFlags say how much load to send, and when.
type loadFlags struct {
	plan   load.Plan
	rampTo float64
	stages []string
}

func loadCommand() *cobra.Command {
	var (
		amount   loadFlags
		requests requestFlags
		gate     gateFlags
		output   outputFlags
	)
	cmd := &cobra.Command{
		Use:   "load URL",
		Short: "Send load to a URL, and account for every request",
		Long: `Send load to a URL, and account for every request.

With --rate, requests fall due on a schedule whatever the server does, and each
is timed from when it was due. Without it, each connection sends its next
request when the last has ended. The path, query, headers and body may hold
{{seq}}, {{uuid}} and {{token}}. With --scenario it sends flows of requests, and
reports on each endpoint.`,
		Example: `  plateau load http://localhost:8080/ --rate 500 --duration 30s --slo p99=100ms
  plateau load http://localhost:8080/ -c 64 -n 100000
  plateau load http://localhost:8080 --scenario shop.yaml --rate 50
  plateau load http://localhost:8080/orders -R 50 -H 'Content-Type: application/json' --body '{"id":"{{uuid}}"}'`,
		Args: oneURL,
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := requests.options(cmd, strings.Join(args, ""))
			if err != nil {
				return err
			}
			plan, err := amount.build(cmd)
			if err != nil {
				return usageErrorf("%w", err)
			}
			work, err := gate.load(cmd, options, plan)
			if err != nil {
				return err
			}
			return output.measure(cmd, work, gate.path)
		},
	}
	cmd.Flags().SortFlags = false
	amount.add(cmd)
	gate.add(cmd)
	requests.add(cmd)
	output.add(cmd)
	return cmd
}

func oneURL(_ *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("give one URL; put several in a file for --targets, and quote values that have spaces")
	}
	return nil
}

func sendLoad(options load.Options, plan load.Plan) measurement {
	return withGenerator(options, func(ctx context.Context, generator *load.Generator, progress *progress) (summarised, error) {
		return runLoad(ctx, generator, plan, progress)
	})
}

func runLoad(ctx context.Context, generator *load.Generator, plan load.Plan, progress *progress) (*load.Result, error) {
	if wait := time.Until(plan.StartAt); wait > time.Second {
		progress.note(fmt.Sprintf("Starting in %v.", wait.Round(time.Second)))
	}
	return generator.Run(ctx, plan, func(p load.Progress) {
		if p.Second != nil {
			progress.update(p.Second.String())
		}
	})
}

func (f *loadFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP((*rateValue)(&f.plan.Rate), "rate", "R", "requests due, as 500, 500/s or 30/m (default as fast as replies come)")
	flags.VarP((*durationValue)(&f.plan.Duration), "duration", "d", "how long to send for (default 10s, or until --count)")
	flags.Int64VarP(&f.plan.Count, "count", "n", 0, "stop after this many requests")
	flags.IntVarP(&f.plan.Connections, "connections", "c", 0, "connections to use (default 10), or with a rate the most to open (default 10000)")
	flags.Var((*objectiveValue)(&f.plan.Objective), "slo", "exit with 3 unless this holds, as in p99=100ms,errors=0.1% (errors default to 1%)")
	flags.BoolVar(&f.plan.Poisson, "poisson", false, "space requests at random, as independent callers would")
	flags.Uint64Var(&f.plan.Seed, "seed", 0, "seed for --poisson (default random)")
	flags.Var((*rateValue)(&f.rampTo), "ramp-to", "move in a straight line from --rate, or from zero, to this rate")
	flags.StringSliceVar(&f.stages, "stages", nil, "`rates` one after another, as in 250:4s,250..1500:10s")
	flags.IntVar(&f.plan.Streams, "streams", 0, "requests in flight on each HTTP/2 connection (default 1, or with a rate 100)")
	flags.IntVar(&f.plan.Idle, "idle", 0, "hold this many more connections open without traffic")
	flags.Func("shard", "send one machine's part of the run, as `i/N` with i from 0; see plateau merge", func(text string) (err error) {
		f.plan.Shard, err = load.ParseShard(text)
		return err
	})
	flags.Func("start-at", "start at this `time`, in RFC 3339 or seconds since 1970", func(text string) (err error) {
		f.plan.StartAt, err = load.ParseStart(text, time.Now())
		return err
	})
}

func (f *loadFlags) build(cmd *cobra.Command) (load.Plan, error) {
	plan, flags := f.plan, cmd.Flags()
	// To a plan zero means the default, but nobody who types it means that.
	for _, name := range []string{"count", "connections", "streams"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "0" {
			return plan, errors.New("--" + name + " must be at least 1")
		}
	}
	if len(f.stages) > 0 && (plan.Rate != 0 || plan.Duration != 0 || f.rampTo != 0) {
		return plan, errors.New("--stages takes the place of --rate, --ramp-to and --duration")
	}
	for _, text := range f.stages {
		stage, err := load.ParseStage(text)
		if err != nil {
			return plan, err
		}
		plan.Stages = append(plan.Stages, stage)
	}
	if plan.Duration == 0 && len(plan.Stages) == 0 && (plan.Count == 0 || f.rampTo != 0) {
		plan.Duration = defaultLoadDuration
	}
	if f.rampTo != 0 {
		plan.Stages = []load.Stage{{From: plan.Rate, To: f.rampTo, Duration: plan.Duration}}
		plan.Rate, plan.Duration = 0, 0
	}
	if plan.Poisson && plan.Shard.Of == 0 {
		plan.Seed = seedOrRandom(cmd, plan.Seed)
	} else if plan.Poisson && !flags.Changed("seed") {
		plan.Seed = uint64(uint32(plan.StartAt.Unix())) // every shard must draw the same gaps
	}
	return plan, plan.Check()
}
