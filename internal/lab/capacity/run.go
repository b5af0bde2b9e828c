package capacity

import (
	"context"
	"errors"
	"time"

	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/sys/mono"
)

// A Generator sends load, as *load.Generator does.
type Generator interface {
	Run(ctx context.Context, plan load.Plan, report func(load.Progress)) (*load.Result, error)
}

// Progress is told how a search is going. Either field may be nil.
type Progress struct {
	// Tick is called several times a second during a trial.
	Tick func(Trial, load.Progress)
	// Step is called when a step has been judged.
	Step func(Step)
}

var errMaxTime = errors.New("the search's time is up")

// Run searches for the capacity of the generator's target. When ctx is
// cancelled it returns what it has learned, with the outcome Interrupted.
func Run(ctx context.Context, generator Generator, options Options, progress Progress) (*Result, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	s := newSearch(options)
	started := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.MaxTime, errMaxTime)
	defer cancel()

	for {
		trial, ok := s.next(time.Since(started))
		if !ok || !mono.Sleep(ctx, trial.Pause) {
			break
		}
		began := time.Since(started)
		run, err := s.send(ctx, generator, trial, progress)
		if err != nil {
			return nil, err
		}
		if s.setup = run.Setup; ctx.Err() != nil {
			break // half a step says nothing of its rate
		}
		s.record(trial, run, began, time.Since(started))
		if trial.Phase != Recover && progress.Step != nil {
			progress.Step(s.steps[len(s.steps)-1])
		}
	}
	if errors.Is(context.Cause(ctx), errMaxTime) {
		s.stop(ReachedMaxTime)
	}
	s.stop(Interrupted)

	found := s.conclude()
	found.Setup, found.Started, found.Seconds = s.setup, started, time.Since(started).Seconds()
	return found, nil
}

// send runs one trial under a guard.
func (s *search) send(ctx context.Context, generator Generator, trial Trial, progress Progress) (*load.Result, error) {
	ctx, backOff := context.WithCancel(ctx)
	defer backOff()
	guard := guard{rate: trial.Plan.Rate * s.setup.RequestsPerFlow(), length: trial.Plan.Duration, objective: s.standard()}
	if trial.Phase == WarmUp {
		// A cold target is expected to be slow, but not to fail.
		guard.objective = load.NewObjective(guard.objective.Errors)
	}
	return generator.Run(ctx, trial.Plan, func(now load.Progress) {
		if guard.backOff(now) {
			backOff()
		}
		if progress.Tick != nil {
			progress.Tick(trial, now)
		}
	})
}
