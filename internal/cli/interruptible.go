package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/lab/load"
)

// interruptible returns a context that the first Ctrl-C or SIGTERM cancels. A
// second one ends the program.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// A measurement is work that takes a while, can be interrupted and shows progress.
type measurement func(context.Context, *progress) (summarised, error)

// measure checks the outputs, runs work, and delivers its result.
func (o *outputFlags) measure(cmd *cobra.Command, work measurement, inputs ...string) error {
	if err := o.check(inputs...); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	progress := newProgress(cmd)
	r, err := work(ctx, progress)
	progress.clear()
	stop()
	if _, ok := errors.AsType[*load.UsageError](err); ok {
		return refusal(err)
	}
	if err != nil {
		return err
	}
	return o.deliver(cmd, r)
}

// withGenerator makes a measurement of work that sends load.
func withGenerator(options load.Options, work func(context.Context, *load.Generator, *progress) (summarised, error)) measurement {
	return func(ctx context.Context, progress *progress) (summarised, error) {
		generator, err := load.New(ctx, options)
		if err != nil {
			return nil, err
		}
		defer generator.Close()
		return work(ctx, generator, progress)
	}
}
