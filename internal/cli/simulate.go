package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/capacity"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/lab/simulate"
)

func simulateCommand() *cobra.Command {
	var (
		model  = simulate.Options{Service: 20 * time.Millisecond}
		from   string
		output outputFlags
	)
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Ask what a load would do to a service, without sending any",
		Long: `Ask what a load would do to a service, without sending any.

Requests arrive at random, wait in a queue, and hold one of the workers for a
gamma-distributed time. Work whose caller has given up is still done. --rate and
--cv may be lists, and the same flags always give the same result.`,
		Example: `  plateau simulate --rate 2000 --workers 200 --service 100ms --cv 0.7 --queue 0
  plateau simulate --workers 10 --service 20ms --timeout 1s --retries 2 --gateway --html overload.html
  plateau simulate --from capacity.json --rate 5000`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := completeModel(cmd, &model, from); err != nil {
				return usageErrorf("%s", format.Printable(err.Error()))
			}
			return output.measure(cmd, func(ctx context.Context, progress *progress) (summarised, error) {
				return simulate.Run(ctx, model, func(c simulate.Case) {
					if progress.width != nil { // a log would only repeat the result
						progress.update(c.String())
					}
				})
			}, from)
		},
	}
	addModelFlags(cmd, &model)
	cmd.Flags().StringVar(&from, "from", "", "model the service on this saved `file` of plateau capacity; flags change the model")
	output.add(cmd)
	return cmd
}

func addModelFlags(cmd *cobra.Command, model *simulate.Options) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.VarP(listOf(&model.Rates, "rates", load.ParseRate), "rate", "R", "arrivals, as 500 or 250,500,1000 (default from half to three times the capacity)")
	flags.IntVar(&model.Workers, "workers", 10, "requests served at once")
	flags.Func("service", "mean `time` that a request holds a worker (default 20ms)", func(text string) (err error) {
		// A bare 20 would be seconds to the other flags, and is seldom meant so.
		if model.Service, err = format.ParseDuration(text); err != nil {
			return errors.New("write a time with its unit, such as 20ms")
		}
		return nil
	})
	flags.Var(listOf(&model.CVs, "numbers", parseCV), "cv", "jitter: the service time's standard deviation over its mean, as 0.7 or 0,1,2 (default 0)")
	flags.Func("queue", "requests that may wait for a worker; a `size` of 0 is no queue (default unbounded)", func(text string) error {
		n, err := parseCount(text)
		if model.Queue = &n; text == "unbounded" {
			model.Queue, err = nil, nil
		}
		return err
	})
	flags.Var((*durationValue)(&model.Timeout), "timeout", "how long a caller waits for each attempt (default for ever)")
	flags.IntVar(&model.Retries, "retries", 0, "further attempts after a refusal or a timeout")
	flags.Var((*durationValue)(&model.Backoff), "backoff", "the longest of the random delays before a retry (default 100ms)")
	flags.BoolVar(&model.Gateway, "gateway", false, "play each case again behind the gateway's overload controller")
	flags.Var((*objectiveValue)(&model.Objective), "slo", "exit with 3 unless this holds, as in p99=100ms,errors=0.1%")
	flags.Func("replicas", "the `number` of services that share the rate, or auto for the fewest that meet the objective (default 1; auto with --from and --rate)", func(text string) (err error) {
		if model.Size = text == "auto"; !model.Size {
			if model.Replicas, err = strconv.Atoi(text); err != nil || model.Replicas < 1 {
				return errors.New("write a number from 1 up, or auto")
			}
		}
		return nil
	})
	model.Margin = capacity.DefaultMargin
	flags.Var((*shareValue)(&model.Margin), "margin", "the `share` of its capacity at which a replica is safe")
	flags.IntVarP(&model.Arrivals, "arrivals", "n", simulate.DefaultArrivals, "requests to count in each case")
	flags.Uint64Var(&model.Seed, "seed", 1, "seed of the random draws")
}

func parseCV(text string) (float64, error) {
	cv, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number, such as 0.7", text)
	}
	return cv, nil
}

// completeModel takes whatever no flag has set from the saved search, if there is one.
func completeModel(cmd *cobra.Command, model *simulate.Options, from string) error {
	// To a model zero means the default, but nobody who types it means that.
	if model.Arrivals == 0 || model.Margin == 0 {
		return errors.New("--arrivals and --margin must be above 0")
	}
	if from == "" {
		return model.Check()
	}
	var search capacity.Result
	if err := result.ReadInto(from, capacity.Kind, &search); err != nil {
		return err
	}
	measured, err := simulate.FromSearch(&search)
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	model.Measured = measured.Measured
	for flag, take := range map[string]func(){
		"workers":  func() { model.Workers = measured.Workers },
		"service":  func() { model.Service = measured.Service },
		"cv":       func() { model.CVs = measured.CVs },
		"timeout":  func() { model.Timeout = measured.Timeout },
		"margin":   func() { model.Margin = measured.Margin },
		"slo":      func() { model.Objective, model.Advisory = measured.Objective, true },
		"replicas": func() { model.Size = len(model.Rates) > 0 },
	} {
		if !cmd.Flags().Changed(flag) {
			take()
		}
	}
	return model.Check()
}
