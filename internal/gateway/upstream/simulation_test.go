package upstream

import (
	"container/heap"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

// A simulation runs a real Target against modelled servers and callers, in virtual time.
type simulation struct {
	*rand.Rand
	target  *Target
	index   map[*Server]int
	now     time.Duration
	pending eventQueue

	// The service, as drawn.
	weights           []int
	balance           config.Balance
	rate              float64
	evenlySpaced      bool
	latency, patience time.Duration
	paths             []string

	// serve is what a server does with an ordinary request.
	serve func(server int, path string) simulatedReply
	// The ordinary requests that begin after countFrom, and what became of them.
	countFrom  time.Duration
	sent, lost int
	sentTo     []int
}

// A simulatedReply has the status 0 for a reset.
type simulatedReply struct {
	status    int
	after     time.Duration
	headFirst bool
}

const (
	never            = 24 * time.Hour
	firstByteTimeout = time.Minute
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// newSimulation draws a healthy service behind an upstream with default settings.
func newSimulation(seed uint64) *simulation {
	r := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		Rand: r, index: map[*Server]int{},
		balance: oneOf(r, config.LeastLoaded, config.RoundRobin), rate: oneOf(r, 20.0, 100, 400), evenlySpaced: r.IntN(2) == 0,
		latency: oneOf(r, 2*time.Millisecond, 20*time.Millisecond, 100*time.Millisecond), patience: oneOf(r, time.Second, 2*time.Second),
		paths: oneOf(r, []string{"/"}, []string{"/a", "/b/1", "/b/c"}, []string{"/a", "/users/*"}),
	}
	settings := &config.Upstream{Balance: s.balance}
	settings.SlowStart = 10 * time.Second
	settings.Ejection.EjectionSettings = control.EjectionSettings{Failures: 5, Time: 5 * time.Second, MaxTime: 2 * time.Minute, MaxShare: 1}
	s.target = &Target{Upstream: newUpstream("simulated", slog.New(slog.DiscardHandler)), Config: settings}

	var members []member
	heaviest := oneOf(r, 1, 1, 3)
	for i := range oneOf(r, 2, 3, 10) {
		members = append(members, member{Server: &Server{holders: 1}, weight: 1 + r.IntN(heaviest)})
		s.index[members[i].Server], s.weights = i, append(s.weights, members[i].weight)
	}
	b := newBalancer(settings, members)
	b.random = r
	s.target.balancer.Store(b)
	s.target.refreshOutliers(someTime)
	s.sentTo = make([]int, len(members))
	s.serve = func(int, string) simulatedReply { return s.healthy() }
	s.every(s.rate, s.ordinaryRequest)
	return s
}

func (s *simulation) String() string {
	return fmt.Sprintf("weights %v, balance %v, %v/s (even: %v), latency %v, patience %v, paths %v: lost %d of %d, %d ejections",
		s.weights, s.balance, s.rate, s.evenlySpaced, s.latency, s.patience, s.paths, s.lost, s.sent, s.target.Ejections.Load())
}

func (s *simulation) healthy() simulatedReply {
	return simulatedReply{status: 200, after: s.latency/2 + time.Duration(s.ExpFloat64()*float64(s.latency)/2)}
}

func (s *simulation) ordinaryRequest() {
	path, counted := oneOf(s.Rand, s.paths...), s.now >= s.countFrom
	if path == "/users/*" {
		path = "/users/" + string([]byte{'a' + byte(s.IntN(26)), 'a' + byte(s.IntN(26)), 'a' + byte(s.IntN(26))})
	}
	server, served := s.request(path, s.patience, func(server int) simulatedReply { return s.serve(server, path) })
	if counted {
		s.sentTo[server]++
		if s.sent++; !served {
			s.lost++
		}
	}
}

func (s *simulation) request(path string, patience time.Duration, serve func(server int) simulatedReply) (server int, served bool) {
	a := Attempt{Class: adaptive.ClassOf(0, "GET", path), Began: s.clock()}
	a.Server = s.target.Pick(a.Began, a.Class, nil, Affinity{})
	reply := serve(s.index[a.Server])
	switch a.Answered = reply.headFirst; {
	case reply.after > patience && patience < firstByteTimeout:
		a.End = control.EndAbandoned
	case reply.after > firstByteTimeout:
		a.End = control.EndTimedOut
	case reply.status == 0:
		a.End = control.EndFailed
	default:
		a.End, a.Answered = s.target.JudgeStatus(reply.status), true
	}
	s.after(min(reply.after, patience, firstByteTimeout), func() {
		if a.Answered {
			a.Server.Answered()
		}
		s.target.Report(s.clock(), a)
		a.Server.Done()
	})
	return s.index[a.Server], a.End == control.EndServed
}

func (s *simulation) clock() mono.Time { return someTime + mono.Time(s.now) }

func (s *simulation) after(d time.Duration, do func()) { heap.Push(&s.pending, event{s.now + d, do}) }

// every repeats something at a rate per second.
func (s *simulation) every(rate float64, do func()) {
	var next func()
	next = func() {
		do()
		gap := float64(time.Second) / rate
		if !s.evenlySpaced {
			gap *= s.ExpFloat64()
		}
		s.after(time.Duration(gap), next)
	}
	s.after(time.Duration(s.Float64()*float64(time.Second)/rate), next)
}

// run goes on for skip, and then for count while it counts afresh.
func (s *simulation) run(skip, count time.Duration) {
	s.countFrom, s.sent, s.lost = s.now+skip, 0, 0
	clear(s.sentTo)
	end := s.countFrom + count
	for s.pending[0].at < end {
		next := s.pending[0]
		heap.Pop(&s.pending)
		s.now = next.at
		next.do()
	}
	s.now = end
}

func (s *simulation) lostShare() float64 { return float64(s.lost) / float64(s.sent) }

type event struct {
	at time.Duration
	do func()
}

type eventQueue []event

func (q *eventQueue) Len() int           { return len(*q) }
func (q *eventQueue) Less(i, j int) bool { return (*q)[i].at < (*q)[j].at }
func (q *eventQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *eventQueue) Push(e any)         { *q = append(*q, e.(event)) } //nolint:forcetypeassert // only after pushes

func (q *eventQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
