// Package cli is the command line. Each command has one file, which turns
// flags into one call and prints the result.
package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/version"
)

// Exit codes.
const (
	exitDone   = 0
	exitFailed = 1 // could not do it, or the run is invalid
	exitUsage  = 2 // wrong usage or config
	exitMissed = 3 // an objective that the user set was missed
)

// An exitError ends the program with a chosen code. With a nil err the
// command has already said all there is to say.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageErrorf reports a mistake in the command line or in a file it names.
func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func init() { cobra.EnableCommandSorting = false } // help lists commands as they are added

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "plateau",
		Short:         "An API gateway with overload protection, and a load tester",
		Version:       version.Get().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("plateau {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlag)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Start here", demoCommand())
	group("The gateway", serveCommand(), checkCommand(), statusCommand(), reloadCommand(), upgradeCommand(), canaryCommand(), tokensCommand())
	group("The lab", loadCommand(), capacityCommand(), compareCommand(), doctorCommand(), importCommand(),
		fitCommand(), simulateCommand(), reportCommand(), mergeCommand(), originCommand())
	root.AddCommand(versionCommand())
	return root
}

// Main runs one command line and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Cobra checks flags and arguments before RunE, so an error from that
	// phase is the user's mistake and any later one is a failure.
	code := exitUsage
	beforeEachRun(root, func() { code = exitFailed })

	err := root.Execute()
	if err == nil {
		return exitDone
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		if code = exit.code; exit.err == nil {
			return code
		}
	}
	fmt.Fprintln(stderr, "plateau:", err)
	return code
}

// beforeEachRun has cmd, and every command beneath it, call begin as it starts to run.
func beforeEachRun(cmd *cobra.Command, begin func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			begin()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		beforeEachRun(sub, begin)
	}
}
