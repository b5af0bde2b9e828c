package faults

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/errgroup"

	"example.com/plateau/internal/testkit/testenv"
)

// slow are services that fit no rule for one library. The line that takes the time
// ends in a comment with "slow:" and the case's name, which the tests look for.
var slow = []Case{
	{Name: "semaphore", Kind: "queueing", Place: "semaphore", Doing: "waiting for a pool", Fails: true, setUp: semaphore},
	{Name: "cache-pool", Kind: "queueing", Place: "cachePool", Doing: "waiting for a pool", Connections: 50, setUp: cachePool},
	{Name: "few-workers", Kind: "queueing", Place: "fewWorkers", Doing: "waiting on a channel", Connections: 20, setUp: fewWorkers},
	{Name: "narrow-branch", Kind: "queueing", Place: "narrowBranch", Doing: "waiting on a channel", Connections: 20, setUp: narrowBranch},
	{Name: "serial-calls", Kind: "serial-waits", Place: "serialCalls", Doing: "waiting on the network", Rate: 5, setUp: serialCalls},
	{Name: "polling", Kind: "serial-waits", Place: "polling", Doing: "asleep", Connections: 4, setUp: polling},
	{Name: "password-hash", Kind: "costly-code", Place: "passwordHash", Doing: "computing", Rate: 4, setUp: passwordHash},
	{Name: "every-second-fails", Kind: "failed-requests", Place: "the server at", Fails: true, setUp: everySecondFails},
	{Name: "slow-branch", Place: "slowBranch", Doing: "asleep", Rate: 20, setUp: slowBranch},
	{Name: "late-branch", Kind: "failed-requests", Place: "the server at", Doing: "asleep", Fails: true, Rate: 20, setUp: lateBranch},
	{Name: "slow-job", Place: "slowJob", Doing: "asleep", Connections: 4, setUp: slowJob},
}

// semaphore has four slots, for two thirds of the load, and stops waiting at a deadline.
func semaphore(s *service) http.HandlerFunc {
	slots := make(chan struct{}, choose(s, 4, 400))
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), choose(s, 400*time.Millisecond, time.Minute))
		defer cancel()
		select { // slow: semaphore
		case slots <- struct{}{}:
			work()
			<-slots
		case <-ctx.Done():
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
}

// cachePool has two connections to a server that answers lines, as Redis does.
func cachePool(s *service) http.HandlerFunc {
	address, size := lineServer(), choose(s, 2, 64)
	free := make(chan net.Conn, size)
	for range size {
		free <- must(net.Dial("tcp", address))
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		conn := <-free // slow: cache-pool
		defer func() { free <- conn }()
		fmt.Fprintln(conn, "GET key")
		_, err := conn.Read(make([]byte, 1))
		failed(w, err)
	}
}

func lineServer() string {
	listener := must(net.Listen("tcp", loopback))
	go func() {
		for {
			conn := must(listener.Accept())
			go func() {
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					work()
					fmt.Fprintln(conn)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// workers returns a queue of jobs, each a channel that is closed when it is done.
func workers(n int, job func()) chan<- chan struct{} {
	queue := make(chan chan struct{}, 10_000)
	for range n {
		go func() {
			for done := range queue {
				job()
				close(done)
			}
		}()
	}
	return queue
}

// fewWorkers and its twin both wait for a worker all the time, but the twin's never has a queue.
func fewWorkers(s *service) http.HandlerFunc {
	queue := workers(choose(s, 3, 100), work)
	return func(http.ResponseWriter, *http.Request) {
		done := make(chan struct{})
		queue <- done
		<-done // slow: few-workers
	}
}

// slowJob has workers enough, so the time is the job's.
func slowJob(s *service) http.HandlerFunc {
	queue := workers(100, func() {
		time.Sleep(choose(s, 150*time.Millisecond, 20*time.Millisecond)) // slow: slow-job
	})
	return func(http.ResponseWriter, *http.Request) {
		done := make(chan struct{})
		queue <- done
		<-done
	}
}

// narrowBranch starts two goroutines, of which one needs a slot.
func narrowBranch(s *service) http.HandlerFunc {
	slots := make(chan struct{}, choose(s, 3, 400))
	return func(http.ResponseWriter, *http.Request) {
		var branches errgroup.Group
		branches.Go(func() error { work(); return nil })
		branches.Go(func() error {
			slots <- struct{}{} // slow: narrow-branch
			work()
			<-slots
			return nil
		})
		_ = branches.Wait()
	}
}

// slowBranch collects five results, of which four take nearly as long as the slow one.
func slowBranch(s *service) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) {
		results := make(chan struct{})
		for range 4 {
			go func() {
				time.Sleep(choose(s, 140*time.Millisecond, 10*time.Millisecond))
				results <- struct{}{}
			}()
		}
		go func() {
			time.Sleep(choose(s, 200*time.Millisecond, 20*time.Millisecond)) // slow: slow-branch
			results <- struct{}{}
		}()
		for range 5 {
			<-results
		}
	}
}

// lateBranch gives up on its goroutine, which therefore never wakes it.
func lateBranch(s *service) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			time.Sleep(choose(s, 400*time.Millisecond, 10*time.Millisecond)) // slow: late-branch
		}()
		select {
		case <-done:
		case <-time.After(choose(s, 200*time.Millisecond, time.Minute)):
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}
}

// serialCalls makes forty calls one by one, and its twin eight side by side. The backend
// shares the process, so its handler must not be taken for a part of the request.
func serialCalls(s *service) http.HandlerFunc {
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Millisecond) }))
	client := pooledClient()
	get := func() {
		if reply, err := client.Get(backend.URL); err == nil { // slow: serial-calls
			_, _ = io.Copy(io.Discard, reply.Body)
			reply.Body.Close()
		}
	}
	return func(http.ResponseWriter, *http.Request) {
		var calls sync.WaitGroup
		for range choose(s, 40, 8) {
			if s.faulty {
				get()
			} else {
				calls.Go(get)
			}
		}
		calls.Wait()
	}
}

// polling naps on a timer until it has tried twenty times.
func polling(s *service) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		for range choose(s, 20, 1) {
			select { // slow: polling
			case <-time.After(10 * time.Millisecond):
			case <-r.Context().Done():
			}
		}
	}
}

// passwordHash checks a password in each request, and its twin in the first.
func passwordHash(s *service) http.HandlerFunc {
	cost := 9
	if testenv.Raced() {
		cost = 6 // which then takes as long
	}
	hash := must(bcrypt.GenerateFromPassword([]byte("secret"), cost))
	check := func() error {
		return bcrypt.CompareHashAndPassword(hash, []byte("secret")) // slow: password-hash
	}
	check = choose(s, check, sync.OnceValue(check))
	return func(w http.ResponseWriter, _ *http.Request) { failed(w, check()) }
}

func everySecondFails(s *service) http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		if time.Sleep(10 * time.Millisecond); s.faulty && requests.Add(1)%2 == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}
