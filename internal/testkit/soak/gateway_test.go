//go:build linux

package soak

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/plateau/internal/testkit/child"
)

// A gateway is a process running "plateau serve".
type gateway struct {
	*ledger
	file    string
	process *exec.Cmd
	// addresses are the listeners' by name, and the admin listener's under "".
	addresses map[string]string
	// reloads gets whether each reload succeeded.
	reloads chan bool
	reading sync.WaitGroup
}

// A logLine is a line of either of the gateway's logs.
type logLine struct {
	Level, Msg, Listener, Address string
	Method, Path, Cause           string
}

func (w *world) startGateway() {
	g := &gateway{ledger: w.ledger, file: filepath.Join(w.t.TempDir(), "plateau.yaml"), addresses: map[string]string{}, reloads: make(chan bool, 1)}
	w.gateway = g
	check(w.t, os.WriteFile(g.file, []byte(w.config(calm)), 0o600))
	self, err := os.Executable()
	check(w.t, err)
	g.process = exec.Command(self, "serve", "--config", g.file, "--log-format", "json")
	g.process.Env = append(os.Environ(), asGateway+"=1")
	child.DieWithParent(g.process, syscall.SIGKILL)
	accessLog, err := g.process.StdoutPipe()
	check(w.t, err)
	log, err := g.process.StderrPipe()
	check(w.t, err)
	check(w.t, g.process.Start())
	w.t.Cleanup(func() {
		_ = g.process.Process.Kill() // fails after stop
		g.reading.Wait()
	})

	ready := make(chan struct{})
	g.reading.Go(func() { g.read(accessLog, g.noteRequest) })
	g.reading.Go(func() {
		g.read(log, func(line logLine) {
			if len(g.addresses) < 3 && strings.HasSuffix(line.Msg, "listening") {
				if g.addresses[line.Listener] = line.Address; len(g.addresses) == 3 {
					close(ready)
				}
			} else if failed := strings.HasPrefix(line.Msg, "reload failed"); failed || line.Msg == "reloaded" {
				g.reloads <- !failed
			}
		})
	})
	select {
	case <-ready:
	case <-time.After(patience):
		w.t.Fatal("the gateway did not start")
	}
}

// read passes on the lines of a log. From the first that is not JSON, it is the
// report of a crash or a data race.
func (g *gateway) read(log io.Reader, each func(logLine)) {
	for in := bufio.NewReader(log); ; {
		text, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		var line logLine
		if json.Unmarshal(text, &line) != nil {
			g.t.Errorf("gateway: %s", text[:len(text)-1])
		} else if each(line); line.Cause == "panic" {
			g.wrong("the gateway panicked: %s", text)
		}
	}
}

func (g *gateway) noteRequest(line logLine) {
	g.count("logged: " + line.Cause)
	if line.Path == "" { // the head never came whole
		return
	}
	if id, err := strconv.ParseUint(path.Base(line.Path), 10, 64); err != nil {
		g.wrong("the access log has the path %q", line.Path)
	} else if line.Method == http.MethodPost {
		g.once("POST logged", id)
	}
}

// load has the gateway reload, and reports whether it took the config.
func (g *gateway) load(config string) bool {
	check(g.t, os.WriteFile(g.file, []byte(config), 0o600))
	check(g.t, g.process.Process.Signal(syscall.SIGHUP))
	select {
	case ok := <-g.reloads:
		return ok
	case <-time.After(patience):
		g.t.Fatalf("a reload never ended:\n%s", g.get(goroutinesPage))
		return false
	}
}

func (g *gateway) stop() {
	check(g.t, g.process.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(patience, func() { _ = g.process.Process.Signal(syscall.SIGQUIT) }).Stop() // which prints its stacks
	g.reading.Wait()
	if err := g.process.Wait(); err != nil {
		g.wrong("the gateway ended with %v", err)
	}
}

// get fetches a page of the admin listener.
func (g *gateway) get(page string) string {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: patience}
	resp, err := client.Get("http://" + g.addresses[""] + page)
	check(g.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(g.t, err)
	return string(text)
}
