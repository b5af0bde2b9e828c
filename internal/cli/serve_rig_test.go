//go:build unix

package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/plateau/internal/cli"
	"example.com/plateau/internal/testkit/wait"
)

// servePatience bounds every wait for a served gateway. Only a failing test waits that long.
const servePatience = 30 * time.Second

// A served gateway is a real process, with a stand-in for systemd and an origin.
type served struct {
	*testing.T
	dir          string
	first        *exec.Cmd
	front, admin string
	origin       *httptest.Server
	systemd      net.PacketConn
	// arrived announces a request for /held, which the origin answers once release is closed.
	arrived, release chan struct{}
}

// serve starts a gateway whose config has these further lines.
func serve(t *testing.T, settings string, flags ...string) *served {
	s := prepare(t)
	s.configure("one", settings)
	s.launch(append([]string{"--config", "plateau.yaml"}, flags...)...)
	s.front = s.logged(`msg=listening address=(\S+) listener=main`)
	return s
}

// prepare starts all but the gateway.
func prepare(t *testing.T) *served {
	t.Parallel()
	dir, err := os.MkdirTemp("", "plateau") // short enough for sockets
	s := &served{T: t, dir: dir, arrived: make(chan struct{}, 1), release: make(chan struct{})}
	s.must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	s.origin = httptest.NewServer(http.HandlerFunc(s.answer))
	t.Cleanup(s.origin.Close)
	s.systemd, err = net.ListenPacket("unixgram", s.file("notify"))
	s.must(err)
	t.Cleanup(func() { s.systemd.Close() })
	return s
}

func (s *served) launch(flags ...string) {
	t, dir := s.T, s.dir
	log, err := os.Create(s.file("log"))
	s.must(err)
	defer log.Close()

	s.install("plateau")
	s.first = exec.Command(s.file("plateau"), append([]string{"serve", "--pid-file", "pid"}, flags...)...)
	s.first.Dir, s.first.Stderr = dir, log
	s.first.Env = append(os.Environ(), "NOTIFY_SOCKET="+s.file("notify"), "PATH="+dir) // testscript drops the folder from os.Args
	s.first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                          // a group for it and its successors
	s.must(s.first.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-s.first.Process.Pid, syscall.SIGKILL) // all may have left
		_ = s.first.Wait()                                      // or been waited for
		if t.Failed() {
			t.Logf("log:\n%s", s.read("log"))
		}
	})
	s.notified("READY=1")
	s.admin = s.logged(`msg="admin listening" address=(\S+)`)
}

func (s *served) answer(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/held" {
		s.arrived <- struct{}{}
		select {
		case <-s.release:
		case <-r.Context().Done():
		}
	}
	fmt.Fprint(w, r.Header.Get("Config"))
}

func (s *served) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *served) file(name string) string { return filepath.Join(s.dir, name) }

func (s *served) read(name string) string {
	text, _ := os.ReadFile(s.file(name)) // a missing file is empty
	return string(text)
}

// configure writes a config under which replies say label.
func (s *served) configure(label, settings string) {
	if !strings.Contains(settings, "listeners:") {
		settings += "\nlisteners: {name: main, address: '127.0.0.1:0'}"
	}
	if !strings.Contains(settings, "admin:") {
		settings += "\nadmin: 127.0.0.1:0"
	}
	s.must(os.WriteFile(s.file("plateau.yaml"), fmt.Appendf(nil, `%s
upstreams: {app: %q, pair: {servers: [%[2]q, "unix:other.sock"]}}
routes: {name: all, path: /, upstream: app, request_headers: {set: {Config: %s}}}
`, settings, s.origin.URL, label), 0o600))
}

// install puts a program where the gateway was started from.
func (s *served) install(program string) {
	path, err := exec.LookPath(program)
	s.must(err)
	s.must(errors.Join(os.Symlink(path, s.file("next")), os.Rename(s.file("next"), s.file("plateau"))))
}

// logged waits for a pattern in the log, and returns its last group.
func (s *served) logged(pattern string) string {
	s.Helper()
	var match []string
	wait.Until(s.T, "the log has "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(s.read("log"))
		return match != nil
	})
	return match[len(match)-1]
}

// notified checks the next message to systemd.
func (s *served) notified(pattern string) {
	s.Helper()
	message := make([]byte, 256)
	s.must(s.systemd.SetReadDeadline(time.Now().Add(servePatience)))
	n, _, err := s.systemd.ReadFrom(message)
	s.must(err)
	s.match(string(message[:n]), "^"+pattern+"$")
}

func (s *served) match(text string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			s.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
}

func (s *served) pid() int {
	s.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(s.read("pid")))
	s.must(err)
	return pid
}

// signal goes to the process in charge.
func (s *served) signal(signal syscall.Signal) { s.must(syscall.Kill(s.pid(), signal)) }

// exited waits for the first process to end well.
func (s *served) exited() {
	s.Helper()
	defer time.AfterFunc(servePatience, func() { _ = s.first.Process.Kill() }).Stop() // which fails the wait
	s.must(s.first.Wait())
}

// run runs a command against the gateway, and checks its exit code and output.
func (s *served) run(line string, code int, patterns ...string) {
	s.Helper()
	var out strings.Builder
	if got := cli.Main(append(strings.Fields(line), "--admin", s.admin), &out, &out); got != code {
		s.Errorf("%s: exit code %d, want %d:\n%s", line, got, code, &out)
	}
	s.match(out.String(), patterns...)
}

// get returns the status and body, or the error, of a request over a new connection.
func (s *served) get(address, path string) string {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		if filepath.IsAbs(address) {
			return net.Dial("unix", address)
		}
		return net.Dial("tcp", address)
	}}
	resp, err := (&http.Client{Transport: transport, Timeout: servePatience}).Get("http://localhost" + path)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

// hold starts a request that stays at the origin, and returns its outcome to come.
func (s *served) hold() <-chan string {
	s.Helper()
	outcome := make(chan string, 1)
	go func() { outcome <- s.get(s.front, "/held") }()
	select {
	case <-s.arrived:
	case early := <-outcome:
		s.Fatalf("the request was not held: %s", early)
	}
	return outcome
}
