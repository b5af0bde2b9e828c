package load

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/plateau/internal/lab/scenario"
	"example.com/plateau/internal/sys/mono"
)

// parallelSetups is few, because a login is costly and often limited.
const parallelSetups = 8

// send sees a job through, which is one request or a scenario's flow, and returns when it ended.
func (w *worker) send(j job) mono.Time {
	ended := w.sendSteps(j)
	// Only a URL with a message keeps its WebSocket from job to job.
	if r := w.run; w.socket != nil && (r.program != nil || r.requests[0].opensSocket() || r.requests[0].Close) {
		w.closeSocket()
		return mono.Now()
	}
	return ended
}

// sendSteps does the work of send.
//
// A flow's first step is timed from when the flow was due. A later one is due
// when its user has had the reply before it, and has thought about it.
func (w *worker) sendSteps(j job) mono.Time {
	r, o := w.run, &w.outcome
	request, rest := r.begin(&w.session, r.sent+j.number)
	// A request that waited for its connection still gets a whole timeout on the
	// wire. Cutting it shorter would have an overloaded server's every request
	// close a connection, which is a load of another kind.
	deadline := min(j.started, r.end).After(r.timeout)
	for flow := (flowTimes{due: j.due, open: j.scheduled}); ; request, rest = &r.requests[rest[0].Index], rest[1:] {
		if w.exchangeOne(request, j, deadline); o.abandoned {
			return o.ended
		}
		o.flow, o.last = flow, len(rest) == 0
		if w.tally.record(o); o.cause != "" || request.action == nil {
			return o.ended
		}
		pause := request.action.Pause()
		if o.last && flow.open {
			return o.ended // the schedule says when the next flow begins
		} else if o.last {
			pause = min(pause, r.end.Sub(o.ended))
		}
		now := r.think(pause)
		if o.last || r.ctx.Err() != nil {
			return now
		}
		flow.thought += now.Sub(o.ended)
		r.laterSteps.Add(1)
		j, deadline = job{due: now, started: now}, now.After(r.timeout)
	}
}

// flowTimes are what a step's outcome needs to know of its flow.
type flowTimes struct {
	due     mono.Time
	thought time.Duration
	open    bool
}

// think pauses a worker, and returns when that ended.
func (r *run) think(pause time.Duration) mono.Time {
	if pause > 0 {
		r.thinking.Add(1)
		mono.Sleep(r.ctx, pause)
		r.thinking.Add(-1)
	}
	return mono.Now()
}

// setUp takes each of a scenario's users through its setup. None of that is measured.
func (g *Generator) setUp(ctx context.Context) error {
	g.users = make([]*scenario.Session, g.program.Users)
	group, ctx := errgroup.WithContext(ctx)
	r := g.newRun(ctx, Plan{Connections: min(parallelSetups, len(g.users))})
	r.tallies = []*tally{nil}
	for i := range r.maxWorkers {
		w := r.newWorker(i)
		group.Go(func() error {
			defer w.retire()
			for user := i; user < len(g.users); user += r.maxWorkers {
				if err := w.setUp(int64(user)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (w *worker) setUp(user int64) error {
	r, o := w.run, &w.outcome
	w.session = *r.program.NewUser(user)
	w.session.Vars.Token = r.token(user)
	defer w.closeSocket()
	for _, action := range r.program.Setup {
		if err := w.reflect(&r.requests[action.Index]); err != nil {
			return err
		}
		now := mono.Now()
		if w.exchangeOne(&r.requests[action.Index], job{due: now, started: now}, now.After(r.timeout)); o.abandoned {
			return errInterrupted
		}
		if o.cause != "" {
			return fmt.Errorf("%s: setup stopped at %q for user %d, whose requests %v", action.Target.Source, action.Name, user+1, Failure{o.cause, 1, w.example()})
		}
		r.think(action.Pause())
	}
	r.users[user] = new(w.session)
	return nil
}
