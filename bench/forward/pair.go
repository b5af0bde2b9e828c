package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"example.com/plateau/bench/internal/rig"
)

const warmUp = time.Second

// A bench is what all pairs of a run share.
type bench struct {
	options
	rig                   *rig.Rig
	subjectCore, loadCore rig.Core
	cert                  rig.Certificate
	origin                string // its address, in the current scenario
	grpcOrigin            string // a program
	tokens                tokens
	started               int // servers so far
	// generator is the plateau that sends paced load, at rate.
	generator string
	rate      int
	// profiles are those taken so far.
	profiles []*profile.Profile
}

// A cost is what one server spent in one round.
type cost struct {
	cpu      time.Duration
	requests int
	p99      time.Duration // of paced load only
}

func (c cost) microseconds() float64 { return c.cpu.Seconds() * 1e6 / float64(c.requests) }

// A round is two servers' costs over the same seconds, on the same core.
type round struct{ subject, reference cost }

// referenceFor returns the chosen reference, or if that cannot play sc, a peer that can.
func (o options) referenceFor(sc scenario) subject {
	if sc.suits(o.reference) {
		return o.reference
	}
	return sc.peers[0]
}

// pairs returns what a scenario measures, each beside its reference. The control is first.
func (o options) pairs(sc scenario) (pairs [][2]subject) {
	if sc.isGuarded() {
		return o.guardedPairs(sc)
	}
	reference := o.referenceFor(sc)
	if _, err := exec.LookPath(reference.program); err != nil && reference.optional {
		fmt.Fprintf(os.Stderr, "leaving out %s: %v\n", sc.name, err)
		return nil
	}
	// Memory is measured alone, so there the reference is a subject like any other.
	if o.control || sc.measuresMemory() && slices.ContainsFunc(o.subjects, reference.is) {
		pairs = append(pairs, [2]subject{reference, reference})
	}
	for _, sub := range o.subjects {
		if sc.suits(sub) && !sub.is(reference) {
			pairs = append(pairs, [2]subject{sub, reference})
		}
	}
	return pairs
}

// measure runs a subject beside its reference, both freshly started. A round with a
// failed request is reported and left out; invalid counts those.
func (b *bench) measure(ctx context.Context, sc scenario, subjects [2]subject) (rounds []round, invalid int, err error) {
	var pair [2]*server
	core, _ := b.cores(sc)
	for i, sub := range subjects {
		if pair[i], err = b.start(ctx, sc, sub, core); err != nil {
			return nil, 0, err
		}
		defer pair[i].Stop()
		if err = b.awaitForwarding(ctx, sc, pair[i]); err == nil && sub.guarded {
			err = b.checkGuard(ctx, sc, pair[i])
		}
		if err != nil {
			return nil, 0, err
		}
	}
	checkSite, err := watchSite(ctx, sc, pair)
	if err != nil {
		return nil, 0, err
	}
	if sc.driver == paced {
		if err := b.setPace(ctx, sc, pair); err != nil {
			return nil, 0, err
		}
	}
	if _, err := b.round(ctx, sc, pair, warmUp); err != nil {
		fmt.Fprintf(os.Stderr, "%s: warm-up: %v\n", sc.name, err)
	}

	var profiling errgroup.Group
	if b.profile != "" && subjects[0].is(plateau) {
		profiling.Go(func() error { return b.saveProfile(ctx, pair[0], time.Duration(b.rounds)*b.duration) })
	}
	for i := 0; i < b.rounds && ctx.Err() == nil; i++ {
		r, err := b.round(ctx, sc, pair, b.duration)
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: round %d is invalid: %v\n", sc.name, i+1, err)
			invalid++
			continue
		}
		rounds = append(rounds, r)
	}
	return rounds, invalid, errors.Join(profiling.Wait(), checkSite(), ctx.Err())
}

func (b *bench) round(ctx context.Context, sc scenario, pair [2]*server, d time.Duration) (round, error) {
	var costs [2]cost
	var group errgroup.Group
	if sc.inTurn {
		group.SetLimit(1)
	}
	for i, s := range pair {
		group.Go(func() error {
			before, err := s.CPUTime()
			if err != nil {
				return err
			}
			if costs[i], err = b.drive(ctx, sc, s, d); err != nil {
				return fmt.Errorf("%s: %w\n%s", s.Subject, err, s.Log())
			}
			after, err := s.CPUTime()
			costs[i].cpu = after - before
			return err
		})
	}
	err := group.Wait()
	return round{costs[0], costs[1]}, err
}
