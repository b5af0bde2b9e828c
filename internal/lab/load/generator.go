// Package load sends HTTP requests at a rate, or as fast as they are answered,
// and accounts for every one.
//
// A request is timed from when it was due, not from when it could be sent, so a
// server that stalls cannot hide it by holding the generator up. A run also
// watches itself, and says when it was the generator that could not keep up.
package load

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/plateau/internal/lab/load/machine"
	"example.com/plateau/internal/lab/load/target"
	"example.com/plateau/internal/lab/result"
	"example.com/plateau/internal/lab/scenario"
)

const defaultGrace = 500 * time.Millisecond

// A Generator runs plans against one set of targets, one at a time. The
// connections that a run used stay open for the next.
type Generator struct {
	options Options
	timeout time.Duration
	// grace is how long after the end of a schedule its backlog may still be sent.
	grace time.Duration
	workload
	// users are a scenario's, as its setup left them.
	users []*scenario.Session
	hosts []*host
	dials *dialLog
	lines []*line
	// sent is how many numbers earlier runs' requests or flows took, so that {{seq}} never repeats.
	sent      int64
	uncrowded average
}

// New looks up every host and connects to it, so that a target that cannot be
// reached is an error here, within seconds. It sends only a scenario's setup,
// and gRPC reflection.
func New(ctx context.Context, options Options) (*Generator, error) {
	compiled, err := options.compile()
	if err != nil {
		return nil, err
	}
	if err := checkSources(options.Sources); err != nil {
		return nil, err
	}
	g := &Generator{options: options, workload: compiled, timeout: cmp.Or(options.Timeout, DefaultTimeout), grace: defaultGrace, dials: new(dialLog)}
	hosts := map[target.Origin]*host{}
	for i, r := range g.requests {
		if hosts[r.Origin] == nil {
			hosts[r.Origin] = newHost(r.Origin, &g.options, g.dials)
			g.hosts = append(g.hosts, hosts[r.Origin])
		}
		g.requests[i].host = hosts[r.Origin]
	}
	probes, probing := errgroup.WithContext(ctx)
	probes.SetLimit(parallelDials)
	for _, h := range g.hosts {
		probes.Go(func() error { return h.probe(probing) })
	}
	if err = probes.Wait(); err == nil && g.program != nil {
		err = g.setUp(ctx)
	}
	if err == nil {
		err = g.reflectAll(ctx)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Run carries out a plan. It ends at most one timeout after the plan does.
//
// Unless report is nil it is called four times a second, on the caller's
// goroutine. When ctx ends, Run returns at once what was measured so far, marked
// Interrupted. The error is for a run that could not start.
func (g *Generator) Run(ctx context.Context, plan Plan, report func(Progress)) (*Result, error) {
	if err := plan.Check(); err != nil {
		return nil, err
	}
	r := g.newRun(ctx, plan.withDefaults())
	alarm := machine.NewAlarm(ctx)
	defer alarm.Close()
	g.keepLines(r.plan.Connections)
	idle := g.openIdle(ctx, plan.Idle)
	defer idle.close()
	if err := plan.checkStart(time.Now()); err != nil {
		return nil, err
	}
	if !plan.StartAt.IsZero() {
		if time.Until(plan.StartAt) > time.Second {
			g.Close() // the server may hang up on connections that wait so long
		}
		alarm.Sleep(time.Until(plan.StartAt))
	}

	if g.options.Observer != nil {
		g.options.Observer.Begin()
	}
	cpu := machine.CPUTime()
	r.execute(alarm, report)
	res := r.result(machine.CPUTime() - cpu)
	if g.options.Observer != nil {
		g.options.Observer.End()
	}
	g.keepLines(r.linesUsed)
	g.sent += r.total.flows.Planned * int64(max(plan.Shard.Of, 1))

	g.dials.moveTo(res)
	idle.describe(res)
	res.Conclude()
	for _, h := range g.hosts {
		res.Warnings = append(res.Warnings, h.warnings...)
	}
	if idle.err != nil && !res.invalid() && !res.Interrupted {
		res.Warn("Opening idle connections stopped at this error: %s.", detailOf(idle.err))
	}
	if r.tokensErr != nil {
		res.Warn("The tokens could not be read again, so the old ones stayed in use: %v.", r.tokensErr)
	}
	return res, nil
}

// Close closes the connections. No run may be under way, and a later one opens
// its own.
func (g *Generator) Close() {
	g.keepLines(0)
	for _, h := range g.hosts {
		for conn := h.takeSpare(); conn != nil; conn = h.takeSpare() {
			conn.Close()
		}
	}
}

// keepLines closes all but the first n lines.
func (g *Generator) keepLines(n int) {
	n = min(n, len(g.lines))
	for _, l := range g.lines[n:] {
		l.close()
	}
	g.lines = slices.Delete(g.lines, n, len(g.lines))
}

// multiplexed reports whether requests can share connections.
func (g *Generator) multiplexed() bool {
	return !slices.ContainsFunc(g.requests, func(r request) bool { return r.Close || !r.host.multiplexed })
}

func (g *Generator) mostAddresses() int {
	most := 1
	for _, h := range g.hosts {
		most = max(most, len(h.addresses))
	}
	return most
}

// newResult returns a result whose lists are empty and not null in JSON.
func newResult(setup Setup, plan Plan) *Result {
	return &Result{
		Header:   result.NewHeader(Kind),
		Setup:    setup,
		Plan:     plan,
		Statuses: map[int]int64{},
		Errors:   []Failure{},
		Timeline: []Second{},
	}
}
