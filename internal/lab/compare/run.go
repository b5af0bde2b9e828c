// Package compare sweeps several targets over one load, and says where they
// clearly differ.
//
// A machine's speed drifts, so targets are only held against each other within
// a round: a run of each, back to back, in an order that rotates. Levels rise
// and never fall, because a server seldom gives memory back.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/footprint"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// maxRecovery is how long a target may take to work off an overload.
const maxRecovery = time.Minute

// A Target is one of the things to compare.
type Target struct {
	Name    string
	Options load.Options
	// Process serves it. Nil means that it is not known.
	Process Process
}

// A Process says what it has used so far, as *footprint.Process does.
type Process interface {
	Read() (footprint.Usage, error)
}

// Progress is told of each run as it ends. Round counts from zero.
type Progress func(target string, level string, round int, sample Sample)

var errInterrupted = errors.New("it was interrupted")

// Run compares the targets. The error is for a comparison that could not start:
// one that is cut short returns what it has, and says so. progress may be nil.
func Run(ctx context.Context, targets []Target, options Options, progress Progress) (*Result, error) {
	if err := options.Check(len(targets)); err != nil {
		return nil, err
	}
	r := &Result{Header: result.NewHeader(Kind), Options: options.withDefaults()}
	var runners []*runner
	for _, target := range targets {
		runner, err := newRunner(ctx, target)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", target.Name, err)
		}
		runners = append(runners, runner)
		r.Targets = append(r.Targets, Curve{Name: target.Name, Setup: runner.generator.Setup()})
	}
	r.Started = time.Now().Round(0)
	stopped := r.measure(ctx, runners, progress)
	r.Seconds = time.Since(r.Started).Seconds()
	r.conclude(stopped)
	return r, nil
}

// measure fills in the runs, and returns why it stopped early, if it did.
func (r *Result) measure(ctx context.Context, runners []*runner, progress Progress) error {
	var levels []float64
	r.Sweep, levels = r.Options.sweep()
	for i, level := range levels {
		for t := range r.Targets {
			r.Targets[t].Points = append(r.Targets[t].Points, Point{Level: level, Runs: []Sample{}})
		}
		for round := range r.Options.Rounds {
			plan := r.Options.plan(i)
			plan.Seed += uint64(round)
			for turn := range runners {
				t := (round + turn) % len(runners)
				sample, endpoints, err := runners[t].sample(ctx, plan, r.Options.WarmUp)
				if ctx.Err() != nil {
					return errInterrupted
				}
				if err != nil {
					return fmt.Errorf("at %s, %s %w", r.Sweep.Describe(level), r.Targets[t].Name, err)
				}
				point := &r.Targets[t].Points[i]
				if !sample.Invalid {
					point.Endpoints = load.AddEndpoints(point.Endpoints, endpoints)
					load.JudgeEndpoints(point.Endpoints)
				}
				if point.Runs = append(point.Runs, sample); progress != nil {
					progress(r.Targets[t].Name, r.Sweep.Describe(level), round, sample)
				}
			}
		}
	}
	return nil
}

// A runner sends load to one target, and holds no connection between its turns.
type runner struct {
	generator *load.Generator
	meter     meter
}

func newRunner(ctx context.Context, target Target) (r *runner, err error) {
	r = &runner{meter: meter{process: target.Process}}
	target.Options.Observer = &r.meter
	if r.generator, err = load.New(ctx, target.Options); err != nil {
		return nil, err
	}
	r.generator.Close()
	return r, nil
}

func (r *runner) sample(ctx context.Context, plan load.Plan, warmUp time.Duration) (Sample, []load.Endpoint, error) {
	defer r.generator.Close()
	warm := plan
	warm.Duration, warm.Idle = warmUp, 0
	if _, _, err := r.send(ctx, warm); err != nil {
		return Sample{}, nil, err
	}
	return r.send(ctx, plan)
}

// send runs a plan, and leaves the target with no work outstanding.
func (r *runner) send(ctx context.Context, plan load.Plan) (Sample, []load.Endpoint, error) {
	run, err := r.generator.Run(ctx, plan, nil)
	if err = cmp.Or(err, r.meter.err); err != nil {
		return Sample{}, nil, fmt.Errorf("could not be measured: %w", err)
	}
	sample, endpoints := sampleOf(run), run.Endpoints
	r.meter.describe(&sample)

	// A server may go on with requests that timed out. That would count against
	// its next run, or against a target that shares its machine or its backend.
	for since := time.Now(); run.Requests.TimedOut > 0 && ctx.Err() == nil; {
		if time.Since(since) > maxRecovery {
			return Sample{}, nil, fmt.Errorf("answered nothing in time for %s after a run", format.Duration(maxRecovery))
		}
		if run, err = r.generator.Run(ctx, load.Plan{Count: 1}, nil); err != nil {
			return Sample{}, nil, err
		}
	}
	return sample, endpoints, nil
}

func sampleOf(run *load.Result) Sample {
	s := Sample{
		Requests: run.Requests, Goodput: run.Goodput, Errors: run.Errors,
		Limit: run.Generator.Limit, Reason: run.Generator.Reason, IdleLost: run.Plan.Idle - run.Connections.IdleHeld,
	}
	if s.Invalid = run.Status == result.Invalid; s.Invalid {
		s.Reason = cmp.Or(s.Reason, "no request fell due; raise the rate or the duration")
	}
	if run.Latency.Count() > 0 {
		s.P50, s.P99 = new(format.InMillis(run.Latency.Quantile(0.5))), new(format.InMillis(run.Latency.Quantile(0.99)))
	}
	return s
}

// A meter reads a process at both ends of a run.
type meter struct {
	process    Process
	begin, end footprint.Usage
	err        error
}

func (m *meter) Begin() { m.read(&m.begin) }
func (m *meter) End()   { m.read(&m.end) }

func (m *meter) read(into *footprint.Usage) {
	if m.process != nil && m.err == nil {
		*into, m.err = m.process.Read()
	}
}

func (m *meter) describe(s *Sample) {
	if m.process == nil {
		return
	}
	if sent := s.Requests.Planned - s.Requests.Unsent; sent > 0 {
		s.CPU = new(format.InMillis(max(m.end.CPU-m.begin.CPU, 0)) / float64(sent))
	}
	if s.Memory = new(float64(m.end.Memory)); m.end.Descriptors >= 0 {
		s.Descriptors = new(float64(m.end.Descriptors))
	}
}
