// Package apptest runs real application servers for tests and benchmarks: Django under
// gunicorn, and PHP under php-fpm. Each listens on loopback or on a socket file.
package apptest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"example.com/plateau/internal/testkit/child"
	"example.com/plateau/internal/testkit/wait"
)

// A Server is a running application server.
type Server struct {
	// URL names it in an upstream's servers.
	URL string
	// Dir has the application's files.
	Dir string

	process *exec.Cmd
	scratch string
	exited  chan struct{}
}

// Stop ends the server with its workers, and removes its files.
func (s *Server) Stop() {
	if s.exited != nil {
		if s.process.Process.Signal(syscall.SIGINT) != nil {
			_ = s.process.Process.Kill() // Windows has no signals
		}
		<-s.exited
	}
	_ = os.RemoveAll(s.scratch)
}

// newServer writes an application's files, by their names with slashes.
func newServer(files map[string]string) (*Server, error) {
	scratch, err := os.MkdirTemp("", "app") // short enough for a socket's path
	if err != nil {
		return nil, err
	}
	s := &Server{Dir: filepath.Join(scratch, "app"), scratch: scratch}
	for name, text := range files {
		name = filepath.Join(s.Dir, name)
		if err = os.MkdirAll(filepath.Dir(name), 0o700); err == nil {
			err = os.WriteFile(name, []byte(text), 0o600)
		}
		if err != nil {
			s.Stop()
			return nil, err
		}
	}
	return s, nil
}

// start runs the server until it takes connections at an address. After an error it is stopped.
func (s *Server) start(process *exec.Cmd, network, address string) (err error) {
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	log, err := os.Create(filepath.Join(s.scratch, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process.Dir, process.Stdout, process.Stderr = s.Dir, log, log
	child.DieWithParent(process, syscall.SIGINT) // on which a server ends its workers too
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, make(chan struct{})
	go func() {
		_ = process.Wait()
		close(s.exited)
	}()
	var listening bool
	wait.Eventually(func() bool {
		if conn, err := net.Dial(network, address); err == nil {
			listening = conn.Close() == nil
		}
		select {
		case <-s.exited:
			return true
		default:
			return listening
		}
	})
	if !listening {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %s", process.Path, output)
	}
	return nil
}

// forTest stops a server when the test ends.
func forTest(tb testing.TB, s *Server, err error) *Server {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Stop)
	return s
}
