package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/baseline"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
)

// gateFlags hold a load run or a search against a saved one.
type gateFlags struct {
	path      string
	tolerance float64
}

func (f *gateFlags) add(cmd *cobra.Command) {
	f.tolerance = baseline.DefaultTolerance
	flags := cmd.Flags()
	flags.Func("baseline", "repeat the run in this saved `file`, and exit with 3 if the result is worse by more than noise explains", func(path string) error {
		if f.path = path; path == "" {
			return errors.New("give a file name") // an unset variable must not switch a gate off
		}
		return nil
	})
	flags.Func("tolerance", "by what `percentage` a measure may be worse than the baseline's (default "+format.Percent(f.tolerance)+")", func(text string) error {
		var ok bool
		if f.tolerance, ok = format.ParsePercent(text, 1, 1000); !ok {
			return errors.New("write a percentage from 1% to 1000%")
		}
		return nil
	})
}

func (f *gateFlags) checkUnused(cmd *cobra.Command) error {
	if cmd.Flags().Changed("tolerance") {
		return usageErrorf("--tolerance needs --baseline")
	}
	return nil
}

// refusal is the usage error for a run that cannot be made as asked, whose text comes from a file or a server.
func refusal(err error) error { return usageErrorf("%s", format.Printable(err.Error())) }

// load returns the work of plateau load. Unless a flag sets the load, it is the baseline's.
func (f *gateFlags) load(cmd *cobra.Command, options load.Options, plan load.Plan) (measurement, error) {
	if f.path == "" {
		return sendLoad(options, plan), f.checkUnused(cmd)
	}
	earlier, err := baseline.ReadLoad(f.path)
	if err != nil {
		return nil, refusal(err)
	}
	repeatEncoding(cmd, &options, earlier.Setup())
	changed := cmd.Flags().Changed
	if !slices.ContainsFunc([]string{"rate", "duration", "count", "connections", "poisson", "ramp-to", "stages", "streams", "idle", "shard"}, changed) {
		own := plan
		plan = earlier.Plan()
		plan.Objective, plan.StartAt, plan.Seed = own.Objective, own.StartAt, own.Seed
	}
	if !changed("seed") {
		plan.Seed = earlier.Plan().Seed // the same arrivals leave less noise
	}
	if err := earlier.CheckPlan(plan); err != nil {
		return nil, refusal(err)
	}
	return withGenerator(options, func(ctx context.Context, generator *load.Generator, progress *progress) (summarised, error) {
		if err := earlier.CheckTarget(generator.Setup()); err != nil {
			return nil, refusal(err)
		}
		r, err := runLoad(ctx, generator, plan, progress)
		if err == nil {
			earlier.Judge(r, f.tolerance)
		}
		return r, err
	}), nil
}

// search returns the work of plateau capacity. What no flag sets is as in the baseline.
func (f *gateFlags) search(cmd *cobra.Command, options load.Options, search capacity.Options) (measurement, error) {
	var earlier *baseline.Search
	var err error
	if f.path == "" {
		err = f.checkUnused(cmd)
	} else if earlier, err = baseline.ReadSearch(f.path); err == nil {
		repeatEncoding(cmd, &options, earlier.Setup())
		repeatSearch(cmd.Flags().Changed, &search, earlier.Options())
		err = earlier.CheckOptions(search)
	}
	if err == nil {
		err = checkSearch(cmd, &search)
	}
	if err != nil {
		return nil, refusal(err)
	}
	return withGenerator(options, func(ctx context.Context, generator *load.Generator, progress *progress) (summarised, error) {
		if earlier != nil {
			if err := earlier.CheckTarget(generator.Setup()); err != nil {
				return nil, refusal(err)
			}
		}
		r, err := capacity.Run(ctx, generator, search, searchProgress(progress))
		if err == nil && earlier != nil {
			earlier.Judge(r, f.tolerance)
		}
		return r, err
	}), nil
}

func repeatSearch(changed func(flag string) bool, search *capacity.Options, earlier capacity.Options) {
	for flag, repeat := range map[string]func(){
		"slo":           func() { search.Objective = earlier.Objective },
		"step-duration": func() { search.StepDuration = earlier.StepDuration },
		"warm-up":       func() { search.WarmUp = earlier.WarmUp },
		"start-rate":    func() { search.StartRate = earlier.StartRate },
		"max-rate":      func() { search.MaxRate = earlier.MaxRate },
		"max-time":      func() { search.MaxTime = earlier.MaxTime },
		"recovery":      func() { search.Recovery = earlier.Recovery },
		"margin":        func() { search.Margin = earlier.Margin },
		"poisson":       func() { search.Poisson = earlier.Poisson },
		"connections":   func() { search.Connections = earlier.Connections },
	} {
		if !changed(flag) {
			repeat()
		}
	}
}
