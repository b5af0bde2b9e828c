// Package faults is small services with one planted fault each, and their
// mended twins. They show what the doctor finds, and that it finds nothing else.
//
// Each runs in a process of its own, so that its profiles and descriptors are
// its alone. That process is the calling program again, which must call Main.
package faults

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A Case is a service that can be run with its fault or without.
type Case struct {
	Name string
	// Kind is the finding that must rank first, and Place a part of its "where".
	Kind, Place string
	// Doing, unless empty, is what requests spend most time on. A case with
	// no Kind is only slow, which the table of time must show.
	Doing string
	// Fails means that some requests do.
	Fails bool
	// Connections makes the load a closed loop. Otherwise it comes at Rate, by default 100.
	Connections, Rate int
	// Flags are what the doctor needs to meet the fault, beyond the addresses.
	Flags string
	// Heavy means that it keeps a core busy.
	Heavy bool

	// setUp returns the handler, and may adjust the server.
	setUp func(s *service) http.HandlerFunc
}

// All returns every case that can run on this system.
func All() []Case { return slices.Concat(leaking, waiting, wasteful, limited, slow) }

// Slow returns the cases that test the table of time.
func Slow() []Case { return slow }

// A service is a case about to start.
type service struct {
	faulty bool
	*httptest.Server
}

const variable = "PLATEAU_PATIENT"

// Main serves as a case until standard input closes, if Start began this
// process. Otherwise it returns at once.
func Main() {
	name, faulty, chosen := strings.Cut(os.Getenv(variable), ",")
	if !chosen {
		return
	}
	all := All()
	p := all[slices.IndexFunc(all, func(p Case) bool { return p.Name == name })]
	s := &service{faulty == "true", quietServer(nil)}
	if s.Config.Handler = p.setUp(s); s.TLS != nil {
		s.StartTLS()
	} else {
		s.Start()
	}
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	fmt.Println(s.URL, httptest.NewServer(profiles).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// A Process is a running case.
type Process struct {
	URL, Pprof string
	PID        int
	// Stop ends it, and waits until it is gone.
	Stop func()
}

// Start runs p until it is stopped, ctx ends or this process does.
func (p Case) Start(ctx context.Context, faulty bool) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s,%t", variable, p.Name, faulty)), os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	process := &Process{PID: cmd.Process.Pid, Stop: func() { _, _ = cmd.Process.Kill(), cmd.Wait() }}
	if _, err := fmt.Fscanln(bufio.NewReader(out), &process.URL, &process.Pprof); err != nil {
		process.Stop()
		return nil, fmt.Errorf("%s did not start: %w", p.Name, err)
	}
	return process, nil
}

// Arguments returns the command line that examines a process of p, less --pid.
func (p Case) Arguments(process *Process) []string {
	loop := fmt.Sprint("--rate=", cmp.Or(p.Rate, 100))
	if p.Connections > 0 {
		loop = fmt.Sprint("--connections=", p.Connections)
	}
	return append([]string{"doctor", process.URL, "--pprof", process.Pprof, "--insecure", "--json", loop, "--duration", "3s"}, strings.Fields(p.Flags)...)
}

// choose returns what the case has: the fault, or its remedy.
func choose[T any](s *service, fault, remedy T) T {
	if s.faulty {
		return fault
	}
	return remedy
}

func quietServer(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	return server
}

func hello(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }

// relay answers with what a backend did.
func relay(w http.ResponseWriter, reply *http.Response, err error) {
	if !failed(w, err) {
		defer reply.Body.Close()
		_, _ = io.Copy(w, reply.Body)
	}
}

func failed(w http.ResponseWriter, err error) bool {
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	return err != nil
}

func pooledClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

const loopback = "127.0.0.1:0"

// hangUp returns the address of a server that closes every connection.
func hangUp() string {
	listener := must(net.Listen("tcp", loopback))
	go func() {
		for {
			must(listener.Accept()).Close()
		}
	}()
	return listener.Addr().String()
}
