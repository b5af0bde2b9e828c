package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/plateau/internal/testkit/child"
)

const startTimeout = 30 * time.Second

// A Command is a program to run in the rig's folder.
type Command struct {
	// Args are the program and its arguments. It must stay in the foreground
	// and in one process: children are neither measured nor stopped.
	Args []string
	// Env is added to this process's environment.
	Env []string
	// Core is where the program runs. Empty means anywhere.
	Core Core
	// Listens are the addresses that accept connections once it is ready.
	Listens []string
}

func (r *Rig) command(ctx context.Context, c Command) *exec.Cmd {
	args := c.Args
	if c.Core != "" {
		args = append([]string{"taskset", "-c", string(c.Core)}, args...)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = r.Dir
	cmd.Env = append(cmd.Environ(), c.Env...)
	child.DieWithParent(cmd, syscall.SIGKILL)
	return cmd
}

// Run runs a command to its end and returns its standard output.
func (r *Rig) Run(ctx context.Context, c Command) (string, error) {
	return output(r.command(ctx, c))
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), err
}

// A Process is a server that the rig started.
type Process struct {
	PID int

	log    string
	kill   context.CancelFunc
	exited chan struct{}
}

// Start starts a server and waits until it listens. It runs until it is
// stopped, ctx ends or the rig is closed.
func (r *Rig) Start(ctx context.Context, c Command) (*Process, error) {
	name := filepath.Base(c.Args[0])
	log, err := os.CreateTemp(r.Dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	ctx, kill := context.WithCancel(ctx)
	cmd := r.command(ctx, c)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	p := &Process{PID: cmd.Process.Pid, log: log.Name(), kill: kill, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // a server is always killed; an early exit shows in its log
		close(p.exited)
	}()
	r.mu.Lock()
	r.processes = append(r.processes, p)
	r.mu.Unlock()

	for _, addr := range c.Listens {
		if err := p.awaitListening(addr); err != nil {
			p.Stop()
			return nil, fmt.Errorf("%s %w\n%s", name, err, p.Log())
		}
	}
	return p, nil
}

func (p *Process) awaitListening(addr string) error {
	giveUp := time.After(startTimeout)
	for {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return fmt.Errorf("exited before it listened on %s", addr)
		case <-giveUp:
			return fmt.Errorf("did not listen on %s within %v", addr, startTimeout)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Stop kills the process and waits until it is gone. It may be called again.
func (p *Process) Stop() {
	p.kill()
	<-p.exited
}

// Log returns the end of what the process has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-2048):])
}

// CPUTime is how long the process's threads have run, in the kernel and out of
// it. The scheduler counts this in nanoseconds, where /proc/PID/stat has ticks.
func (p *Process) CPUTime() (time.Duration, error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID)) // the pattern is well formed
	if len(threads) == 0 {
		return 0, fmt.Errorf("process %d has exited, or this system has no schedstat\n%s", p.PID, p.Log())
	}
	var total time.Duration
	for _, file := range threads {
		text, err := os.ReadFile(file)
		if err != nil {
			return 0, err
		}
		ran, _, _ := strings.Cut(string(text), " ")
		ns, err := strconv.ParseInt(ran, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", file, err)
		}
		total += time.Duration(ns)
	}
	return total, nil
}
