package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A generator is a program that sends load.
type generator struct {
	name string
	args []string
	// replies reads the program's output, and fails unless every request was ok.
	replies func(output string) (int64, error)
}

var (
	wrk = generator{"wrk", []string{"wrk", "--threads=1", fmt.Sprint("--connections=", connections)},
		countIn(`([1-9]\d*) requests in`, `Socket errors|Non-2xx`)}
	h2load = generator{"h2load", []string{"h2load", fmt.Sprint("--clients=", connections), fmt.Sprint("--max-concurrent-streams=", streams)},
		countIn(`([1-9]\d*) succeeded`, `[1-9]\d* (failed|errored|timeout)`)}
)

// countIn reads the count in a program's output, unless that shows trouble.
func countIn(count, trouble string) func(string) (int64, error) {
	return func(output string) (int64, error) {
		match := regexp.MustCompile(count).FindStringSubmatch(output)
		if match == nil || regexp.MustCompile(trouble).MatchString(output) {
			return 0, fmt.Errorf("not a clean run:\n%s", output)
		}
		return strconv.ParseInt(match[1], 10, 64)
	}
}

func plateau(name, binary string, flags ...string) generator {
	args := append([]string{binary, "load", "--json", fmt.Sprint("--connections=", connections)}, flags...)
	return generator{name, args, func(output string) (int64, error) {
		var result struct {
			Verdict  string
			Requests struct{ Planned, OK int64 }
		}
		if err := json.Unmarshal([]byte(output), &result); err != nil {
			return 0, err
		}
		if result.Requests.OK == 0 || result.Requests.OK != result.Requests.Planned {
			return 0, fmt.Errorf("not a clean run: %s", result.Verdict)
		}
		return result.Requests.OK, nil
	}}
}

// A cost is what one generator spent on one run.
type cost struct {
	cpu      time.Duration
	requests int64
	peakKiB  int64
}

func (c cost) microseconds() float64 { return c.cpu.Seconds() * 1e6 / float64(c.requests) }

// round runs a subject beside its yardstick, and returns their costs in that order. They
// swap origins from one round to the next.
func (b *bench) round(ctx context.Context, p pair, round int, d time.Duration) (costs [2]cost, err error) {
	var group errgroup.Group
	for i, g := range []generator{p.subject, p.yardstick} {
		group.Go(func() (err error) {
			costs[i], err = b.measure(ctx, g, p.origins[(i+round)%2], fmt.Sprintf("--duration=%.0fs", d.Seconds()))
			return err
		})
	}
	err = group.Wait()
	return costs, err
}

// measure runs a generator to its end. length is the flag that says when that is.
func (b *bench) measure(ctx context.Context, g generator, url, length string) (cost, error) {
	cmd := exec.CommandContext(ctx, "taskset", slices.Concat(
		[]string{"-c", string(b.generatorCore)}, g.args, []string{length, url})...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	peak := make(chan int64, 1)
	go func() { peak <- watchPeakMemory(cmd.Process.Pid) }()
	if err := cmd.Wait(); err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	requests, err := g.replies(stdout.String())
	return cost{cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), requests, <-peak}, err
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// watchPeakMemory returns when the process has ended. The peak that wait4
// reports would not do, since a child inherits its parent's.
func watchPeakMemory(pid int) (kib int64) {
	for ; ; time.Sleep(100 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // gone with the process
		match := peakResident.FindSubmatch(status)
		if match == nil {
			return kib
		}
		kib, _ = strconv.ParseInt(string(match[1]), 10, 64) // the pattern allows only digits
	}
}
