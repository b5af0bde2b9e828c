package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/plateau/internal/cli"
	"example.com/plateau/internal/testkit/wait"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"plateau": func() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) },
	})
}

// runScripts runs the scripts in dir. They may use "exits CODE PROGRAM ARGS",
// which is exec with a check of the exit code, and "measures", which is the same
// for a run at a rate.
func runScripts(t *testing.T, params testscript.Params) {
	if params.Cmds == nil {
		params.Cmds = map[string]func(*testscript.TestScript, bool, []string){}
	}
	params.Cmds["exits"] = exits
	params.Cmds["measures"] = measures
	params.RequireExplicitExec = true
	testscript.Run(t, params)
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	execUntil(ts, negated, args, func() bool { return true })
}

// disturbed is what a run says when the machine has held it up for a moment.
var disturbed = regexp.MustCompile(`a machine that is less busy|a queue was building|Worse than the baseline: p\d+ `)

// measures repeats a run that was disturbed, as a user would.
func measures(ts *testscript.TestScript, negated bool, args []string) {
	execUntil(ts, negated, args, func() bool { return !disturbed.MatchString(ts.ReadFile("stdout") + ts.ReadFile("stderr")) })
}

func execUntil(ts *testscript.TestScript, negated bool, args []string, done func() bool) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: COMMAND CODE PROGRAM [ARGS]")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	wait.Within(time.Minute, func() bool {
		err = ts.Exec(args[1], args[2:]...)
		return done()
	})
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

func TestUsage(t *testing.T) {
	runScripts(t, testscript.Params{Dir: "testdata/usage"})
}
