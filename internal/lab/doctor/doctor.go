// Package doctor says why a service is slow, and what it leaks.
//
// Run examines the service before, under and after load, from three sides:
// its callers, its Go runtime and the kernel. What was seen is kept in observations.
// Each rule is a function from observations to findings, and does no I/O.
package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"example.com/plateau/internal/lab/doctor/kernel"
	"example.com/plateau/internal/lab/load"
	"example.com/plateau/internal/lab/result"
)

// Defaults and limits of Options.
const (
	DefaultSettle = 10 * time.Second
	// DefaultHeaderWait outlasts the longest timeout in common use, 60 s.
	DefaultHeaderWait = 65 * time.Second

	minDuration = time.Second
	maxWait     = time.Hour
)

// Options say what to examine, and how.
type Options struct {
	Requests load.Options
	// Plan needs a Duration.
	Plan load.Plan
	// Pprof comes from remote.ParseURL. Nil leaves the runtime unseen.
	Pprof *url.URL
	// PID is the service's process. Zero leaves the kernel unseen.
	PID int
	// Settle is how long the service gets, after the load, to let go of what it
	// took. Zero means DefaultSettle.
	Settle time.Duration
	// HeaderWait is how long the service may hold an unfinished request. Zero
	// means DefaultHeaderWait if the load lasts that long, and otherwise no test.
	HeaderWait time.Duration
	// Baseline, unless nil, is an earlier result to compare with.
	Baseline *Baseline
	// Progress, unless nil, is told what is going on. Calls do not overlap.
	Progress func(string)
}

// Check reports the first thing that is wrong with o.
func (o Options) Check() error {
	switch {
	case o.Plan.Duration < minDuration:
		return fmt.Errorf("the duration must be at least %v, to tell growth from noise", minDuration)
	case o.Settle > maxWait || o.HeaderWait > maxWait:
		return errors.New("--settle and --header-wait may be at most 1h")
	case o.PID < 0:
		return errors.New("a process id is above zero")
	}
	if err := o.Plan.Check(); err != nil || o.Baseline == nil {
		return err
	}
	return o.Baseline.check(o.Plan)
}

// Run examines a service. When ctx ends, or the service does, it returns at once
// with an invalid result. The error is for an examination that could not start.
func Run(ctx context.Context, o Options) (*Result, error) {
	if err := errors.Join(o.Check(), o.Requests.Check()); err != nil {
		return nil, err
	}
	v := &session{Options: o, observations: &observations{requests: o.Requests}}
	if o.PID != 0 {
		var err error
		if v.process, err = kernel.Find(o.PID); err != nil {
			return nil, err
		}
	}
	if err := v.examine(ctx); err != nil {
		return nil, err
	}
	r := v.observations.result()
	if r.PID = o.PID; o.Pprof != nil {
		r.Pprof = result.RedactURL(o.Pprof.String())
	}
	if o.Baseline != nil && r.Status == result.Done {
		o.Baseline.judge(r)
	}
	return r, nil
}

// tlsFor returns the callers' TLS settings, for a connection of our own to host.
func (o Options) tlsFor(host string) *tls.Config {
	config := new(tls.Config)
	if o.Requests.TLS != nil {
		config = o.Requests.TLS.Clone()
	}
	if config.ServerName == "" || host != firstRequest(o.Requests).Origin.Host {
		config.ServerName = host
	}
	return config
}
