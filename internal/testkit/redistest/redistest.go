// Package redistest runs real Redis servers on loopback for tests. They are
// killed when the test ends.
package redistest

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/testkit/certstest"
	"example.com/plateau/internal/testkit/child"
	"example.com/plateau/internal/testkit/porttest"
	"example.com/plateau/internal/testkit/testenv"
	"example.com/plateau/internal/testkit/wait"
)

// waitLimit bounds every wait, and allows for a very busy machine.
const waitLimit = 30 * time.Second

// Options describe a server. The zero value is a plain one.
type Options struct {
	// Password is demanded of clients. Empty means none.
	Password string
	// CA issues the server's certificate. Nil means no TLS.
	CA *certstest.CA
	// Config holds further lines for redis.conf.
	Config []string
}

// A Server is one redis-server process, which saves nothing.
type Server struct {
	// Addr is its host and port, which outlast a restart.
	Addr string

	t        testing.TB
	options  Options
	dir      string
	sentinel bool
	busPort  string // of a cluster's node
	process  *exec.Cmd
	exited   chan struct{}
}

// Start returns a server that answers.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	return (&Server{t: t, options: options}).start()
}

func (s *Server) start() *Server {
	s.t.Helper()
	s.dir = s.t.TempDir()
	s.Addr = porttest.Reserve(s.t)
	_, s.busPort, _ = net.SplitHostPort(porttest.Reserve(s.t))
	s.t.Cleanup(s.Kill)
	s.writeConfig()
	s.Restart()
	return s
}

func (s *Server) port() string { return s.Addr[strings.LastIndexByte(s.Addr, ':')+1:] }

func (s *Server) file(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) writeConfig() {
	s.t.Helper()
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("dir %q", s.dir), "logfile redis.log", "port " + s.port()}
	if !s.sentinel {
		lines = append(lines, `save ""`, "cluster-port "+s.busPort, "repl-diskless-sync-delay 0")
	}
	if password := s.options.Password; password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", password), fmt.Sprintf("masterauth %q", password))
	}
	if ca := s.options.CA; ca != nil {
		leaf := ca.Server()
		lines = append(lines, "port 0", "tls-port "+s.port(), "tls-auth-clients no",
			fmt.Sprintf("tls-cert-file %q\ntls-key-file %q\ntls-ca-cert-file %q", leaf.CertFile, leaf.KeyFile, ca.File))
	}
	text := strings.Join(append(lines, s.options.Config...), "\n") + "\n"
	if err := os.WriteFile(s.file("redis.conf"), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) launch() error {
	s.t.Helper()
	process := exec.Command(testenv.Program(s.t, "redis-server"), s.file("redis.conf"))
	if s.sentinel {
		process.Args = append(process.Args, "--sentinel")
	}
	var output strings.Builder
	process.Stdout, process.Stderr = &output, &output
	child.DieWithParent(process, syscall.SIGKILL)
	_ = os.Remove(s.file("redis.log"))
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.process, s.exited = process, exited

	var ready bool
	wait.Within(waitLimit, func() bool {
		select {
		case <-exited:
			return true
		default:
			log, _ := os.ReadFile(s.file("redis.log"))
			ready = strings.Contains(string(log), "Ready to accept connections") || strings.Contains(string(log), "+monitor")
			return ready
		}
	})
	if ready {
		return nil
	}
	s.Kill()
	log, _ := os.ReadFile(s.file("redis.log"))
	return fmt.Errorf("redis-server did not start:\n%s%s", output.String(), log)
}

// Kill ends the server without warning.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
		s.process = nil
	}
}

// Restart kills the server if it runs, and starts it empty on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	// A process that was just started may hold a copy of the last socket for a moment.
	var err error
	if !wait.Within(waitLimit, func() bool { err = s.launch(); return err == nil }) {
		s.t.Fatal(err)
	}
}

// URL returns the server as a config file names it, with its password.
func (s *Server) URL() string {
	scheme, login := "redis://", ""
	if s.options.CA != nil {
		scheme = "rediss://"
	}
	if s.options.Password != "" {
		login = ":" + s.options.Password + "@"
	}
	return scheme + login + s.Addr
}

// Config returns settings for the server, with a timeout that a busy machine meets.
func (s *Server) Config() *config.Redis {
	settings := &config.Redis{
		Addresses: []config.Address{{Network: "tcp", Address: s.Addr}},
		Login:     config.RedisLogin{Password: s.options.Password},
		Timeout:   5 * time.Second,
	}
	if s.options.CA != nil {
		settings.TLS = &config.UpstreamTLS{RootCAs: s.options.CA.Pool}
	}
	return settings
}

// Do sends a command to this very server, and fails the test on any error but a nil reply.
func (s *Server) Do(command ...string) rueidis.RedisResult {
	s.t.Helper()
	options := rueidis.ClientOption{
		InitAddress: []string{s.Addr}, Password: s.options.Password,
		ForceSingleClient: true, DisableCache: true, DisableRetry: true,
		ReadBufferEachConn: 4096, WriteBufferEachConn: 4096, RingScaleEachConn: 2,
	}
	if s.options.CA != nil {
		options.TLSConfig = &tls.Config{RootCAs: s.options.CA.Pool}
	}
	client, err := rueidis.NewClient(options)
	if err != nil {
		s.t.Fatal(err)
	}
	defer client.Close()
	result := client.Do(context.Background(), client.B().Arbitrary(command...).Build())
	if err := result.Error(); err != nil && !rueidis.IsRedisNil(err) {
		s.t.Fatalf("%s: %v", command[0], err)
	}
	return result
}

// Await repeats a command until its reply, as text, contains want.
func (s *Server) Await(want string, command ...string) {
	s.t.Helper()
	var reply any
	if !wait.Within(waitLimit, func() bool {
		reply, _ = s.Do(command...).ToAny()
		return strings.Contains(fmt.Sprint(reply), want)
	}) {
		s.t.Fatalf("%q never said %q; last: %v", command, want, reply)
	}
}

// FailToSave puts the server in the state MISCONF, where it refuses writes and PING.
func (s *Server) FailToSave() {
	s.t.Helper()
	// No file can be renamed over a folder.
	if err := os.Mkdir(s.file("dump.rdb"), 0o700); err != nil {
		s.t.Fatal(err)
	}
	s.Do("CONFIG", "SET", "save", "3600 1")
	s.Do("BGSAVE")
	s.Await("rdb_last_bgsave_status:err", "INFO", "persistence")
}
