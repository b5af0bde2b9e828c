package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/doctor"
	"example.com/plateau/internal/lab/doctor/remote"
)

// doctorFlags say where to look, under how much load, and what to compare with.
type doctorFlags struct {
	options                    doctor.Options
	pprof, baseline, tolerance string
}

func doctorCommand() *cobra.Command {
	var (
		flags    doctorFlags
		requests requestFlags
		output   outputFlags
	)
	cmd := &cobra.Command{
		Use:   "doctor URL",
		Short: "Say why a service is slow, and what it leaks",
		Long: `Say why a service is slow, and what it leaks.

Sends load to the URL, and watches the service before, under and after it: as
callers see it, through its pprof pages, and through the kernel. It uses
whichever of these it is given, and says what it could not see. A table shows where
a request's time goes, by line of the service's code. Each finding has its
evidence, its place in the code and a fix.

Findings alone leave the exit code at 0. With --baseline, a new finding or a
worse measure makes it 3.`,
		Example: `  plateau doctor http://localhost:8080/ --pprof http://localhost:6060 --rate 200 --duration 10s
  plateau doctor http://localhost:8080/ --pprof localhost:6060 --pid 4242 -R 200 --save good.json --html doctor.html
  plateau doctor http://localhost:8080/ --pprof localhost:6060 --pid 4242 --baseline good.json`,
		Args: oneURL,
		RunE: func(cmd *cobra.Command, args []string) error {
			sent, err := requests.options(cmd, strings.Join(args, ""))
			if err != nil {
				return err
			}
			options, err := flags.build(cmd)
			if err != nil {
				return usageErrorf("%w", err)
			}
			if options.Baseline != nil {
				repeatEncoding(cmd, &sent, options.Baseline.Setup())
			}
			return output.measure(cmd, func(ctx context.Context, progress *progress) (summarised, error) {
				options.Requests, options.Progress = sent, progress.update
				return doctor.Run(ctx, options)
			}, flags.baseline)
		},
	}
	cmd.Flags().SortFlags = false
	flags.add(cmd)
	requests.add(cmd)
	output.add(cmd)
	return cmd
}

func (f *doctorFlags) add(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&f.pprof, "pprof", "", "`URL` at which the service serves net/http/pprof")
	flags.IntVar(&o.PID, "pid", 0, "the service's process on this Linux machine, for its sockets, descriptors and limits")
	flags.VarP((*rateValue)(&o.Plan.Rate), "rate", "R", "requests due, as 500, 500/s or 30/m (default as fast as replies come)")
	flags.VarP((*durationValue)(&o.Plan.Duration), "duration", "d", "how long to send for (default 10s)")
	flags.IntVarP(&o.Plan.Connections, "connections", "c", 0, "connections to use (default 10), or with a rate the most to open (default 10000)")
	flags.Var((*durationValue)(&o.Settle), "settle", fmt.Sprintf("how long after the load work may go on before it counts as leaked (default %v)", doctor.DefaultSettle))
	flags.Var((*durationValue)(&o.HeaderWait), "header-wait", fmt.Sprintf("test that an unfinished header is dropped within this time (default %.0fs, if the run is that long)", doctor.DefaultHeaderWait.Seconds()))
	flags.StringVar(&f.baseline, "baseline", "", "repeat the load of this saved `file`, and exit with 3 if the service is now worse")
	flags.StringVar(&f.tolerance, "tolerance", fmt.Sprint(doctor.DefaultTolerance*100, "%"), "by what `percentage` a measure may be worse than the baseline's")
}

func (f *doctorFlags) build(cmd *cobra.Command) (o doctor.Options, err error) {
	o, changed := f.options, cmd.Flags().Changed
	switch {
	case changed("pid") && o.PID < 1:
		return o, errors.New("--pid must be at least 1")
	case changed("connections") && o.Plan.Connections < 1:
		return o, errors.New("--connections must be at least 1")
	case changed("tolerance") && !changed("baseline"):
		return o, errors.New("--tolerance needs --baseline")
	case changed("baseline") && f.baseline == "":
		return o, errors.New("--baseline needs a file name")
	}
	if changed("pprof") {
		if o.Pprof, err = remote.ParseURL(f.pprof); err != nil {
			return o, fmt.Errorf("--pprof: %w", err)
		}
	}
	if f.baseline != "" {
		if o.Baseline, err = f.readBaseline(); err != nil {
			return o, err
		}
		earlier := o.Baseline.Plan()
		o.Plan.Rate, o.Plan.Duration = cmp.Or(o.Plan.Rate, earlier.Rate), cmp.Or(o.Plan.Duration, earlier.Duration)
		o.Plan.Connections = cmp.Or(o.Plan.Connections, earlier.Connections)
	}
	o.Plan.Duration = cmp.Or(o.Plan.Duration, defaultLoadDuration)
	return o, o.Check()
}

func (f *doctorFlags) readBaseline() (*doctor.Baseline, error) {
	tolerance, ok := format.ParsePercent(f.tolerance, 0, 1000)
	if !ok {
		return nil, fmt.Errorf("--tolerance: write a percentage from 0%% to 1000%%, not %q", f.tolerance)
	}
	baseline, err := doctor.ReadBaseline(f.baseline)
	if err == nil {
		baseline.Tolerance = tolerance
	}
	return baseline, err
}
