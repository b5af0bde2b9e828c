//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/plateau/internal/testkit/manual"
	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/testenv"
)

// TestGettingStarted types the page's sessions into one shell. The output
// shown must come, in its order; "..." in it stands for anything.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	testenv.Program(t, "openssl")
	page, ports, dir := manual.Read(t, "docs/getting-started.md"), freePorts(t, "8080", "8443", "9000", "9901"), t.TempDir()
	page.Text = ports.Replace(page.Text)
	keys, screen := startShell(t, dir, ports.Replace("PLATEAU_ADMIN=127.0.0.1:9901"), "PLATEAU_ADMIN_TOKEN=", "no_proxy=*")

	shown := 0
	for _, block := range page.Blocks() {
		if block.Language == "yaml" {
			if err := os.WriteFile(filepath.Join(dir, "plateau.yaml"), []byte(block.Text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if block.Language != "console" {
			continue
		}
		for _, step := range block.Steps() {
			t.Log("$", step.Line)
			fmt.Fprintln(keys, step.Line)
			for _, line := range step.Output {
				awaitLine(t, screen, line)
				shown++
			}
		}
	}
	if shown == 0 {
		t.Error("the page shows no output")
	}
}

func awaitLine(t *testing.T, screen *bufio.Scanner, line string) {
	t.Helper()
	want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
	for screen.Scan() {
		if t.Log(screen.Text()); want.MatchString(screen.Text()) {
			return
		}
	}
	t.Fatalf("the shell never printed %q: %v", line, screen.Err())
}

// freePorts replaces each of ports with one that nothing listens on.
func freePorts(t *testing.T, ports ...string) *strings.Replacer {
	var pairs []string
	for _, port := range ports {
		pairs = append(pairs, ":"+port, strings.TrimPrefix(porttest.Reserve(t), "127.0.0.1"))
	}
	return strings.NewReplacer(pairs...)
}

// startShell runs a bash that ends with the test, as does all that it starts.
func startShell(t *testing.T, dir string, env ...string) (keys io.Writer, screen *bufio.Scanner) {
	output, written, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer written.Close()
	t.Cleanup(func() { output.Close() })
	if err := output.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	shell := exec.CommandContext(t.Context(), testenv.Program(t, "bash"))
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = dir, append(os.Environ(), env...), written, written
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	if keys, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = shell.Wait() }) // it was killed
	return keys, bufio.NewScanner(output)
}
