package rig

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// A Load is a closed loop of requests from one thread.
type Load struct {
	URL         string
	Connections int
	// Duration is rounded up to whole seconds.
	Duration time.Duration
	// Core is where the generator runs. Empty means anywhere.
	Core Core
	// Args and Env are added to the generator's own.
	Args, Env []string
}

func (r *Rig) generate(ctx context.Context, l Load, args ...string) (string, error) {
	args = append(args, "--threads=1", fmt.Sprint("--duration=", int((l.Duration+time.Second-1)/time.Second)))
	args = append(append(args, l.Args...), l.URL)
	return r.Run(ctx, Command{Args: args, Env: l.Env, Core: l.Core})
}

// Wrk runs wrk and returns the number of replies. A socket error or a status
// of 400 or more is an error; wrk cannot tell a 3xx from a 2xx.
func (r *Rig) Wrk(ctx context.Context, l Load) (int, error) {
	report, err := r.generate(ctx, l, "wrk", "--timeout=10", fmt.Sprint("--connections=", l.Connections))
	if err != nil {
		return 0, err
	}
	return wrkReplies(report)
}

// H2load runs h2load and returns the number of replies. Any failure, any
// status but 2xx and any protocol but HTTP/2 is an error, and so are bodies
// that do not add up to bodySize bytes each.
func (r *Rig) H2load(ctx context.Context, l Load, bodySize int) (int, error) {
	report, err := r.generate(ctx, l, "h2load", fmt.Sprint("--clients=", l.Connections))
	if err != nil {
		return 0, err
	}
	return h2loadReplies(report, bodySize)
}

var (
	wrkTrouble  = regexp.MustCompile(`(Socket errors|Non-2xx).*`)
	wrkCount    = regexp.MustCompile(`(\d+) requests in`)
	h2loadCount = regexp.MustCompile(`(?s)Application protocol: h2c?\n.*` +
		` (\d+) succeeded, 0 failed, 0 errored, 0 timeout\n.* 2xx, 0 3xx, 0 4xx, 0 5xx`)
	h2loadData = regexp.MustCompile(`(?s) (\d+) started,.*\((\d+)\) data`)
)

func wrkReplies(report string) (int, error) {
	if trouble := wrkTrouble.FindString(report); trouble != "" {
		return 0, fmt.Errorf("wrk: %s", trouble)
	}
	return replies(wrkCount, report)
}

func h2loadReplies(report string, bodySize int) (int, error) {
	count, err := replies(h2loadCount, report)
	if err != nil {
		return 0, err
	}
	var started, data int
	if match := h2loadData.FindStringSubmatch(report); match != nil {
		started, _ = strconv.Atoi(match[1]) // both are digits
		data, _ = strconv.Atoi(match[2])
	}
	// Requests that were in flight at the end may have had their bodies.
	if data < count*bodySize || data > started*bodySize {
		return 0, fmt.Errorf("the bodies do not have %d bytes each:\n%s", bodySize, report)
	}
	return count, nil
}

func replies(count *regexp.Regexp, report string) (int, error) {
	match := count.FindStringSubmatch(report)
	if match == nil || match[1] == "0" {
		return 0, fmt.Errorf("not a clean run:\n%s", report)
	}
	return strconv.Atoi(match[1])
}
