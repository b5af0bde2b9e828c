package upstream

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/testkit/testenv"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of the simulations")
	seeds     = flag.Uint64("seeds", defaultSeeds(), "how many services each simulated case draws")
)

// A simulation runs on one goroutine, so the race detector learns nothing from a second.
func defaultSeeds() uint64 {
	if testenv.Raced() {
		return 1
	}
	return 12
}

// eachService checks that a property holds for every drawn service.
func eachService(t *testing.T, name string, holds func(*simulation) bool) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			if s := newSimulation(seed); !holds(s) {
				t.Errorf("seed %d: %v", seed, s)
			}
		}
	})
}

// A fault is what a bad server does with a request.
type fault func(s *simulation, path string) simulatedReply

func answers(status int) fault {
	return func(*simulation, string) simulatedReply {
		return simulatedReply{status: status, after: 200 * time.Microsecond}
	}
}

func hangs(*simulation, string) simulatedReply { return simulatedReply{after: never} }

func hangsAfterHead(*simulation, string) simulatedReply {
	return simulatedReply{after: never, headFirst: true}
}

func (f fault) when(applies func(s *simulation, path string) bool) fault {
	return func(s *simulation, path string) simulatedReply {
		if applies(s, path) {
			return f(s, path)
		}
		return s.healthy()
	}
}

func atTimes(share float64) func(*simulation, string) bool {
	return func(s *simulation, _ string) bool { return s.Float64() < share }
}

func onFirstPath(s *simulation, path string) bool { return path == s.paths[0] }

// afflict gives a fault to the first n servers, and cures the rest.
func (s *simulation) afflict(n int, f fault) {
	s.serve = func(server int, path string) simulatedReply {
		if server < n {
			return f(s, path)
		}
		return s.healthy()
	}
}

// noticing is how long it may take to see a fault: a few seconds, or at low rates
// the time for each server to get some tens of requests.
func (s *simulation) noticing() time.Duration {
	return 3*s.patience + time.Duration(float64(30*len(s.weights))/s.rate*float64(time.Second))
}

var faults = map[string]fault{
	"500": answers(500), "404": answers(404), "429": answers(429), "reset": answers(0),
	"hang": hangs, "hang after the head": hangsAfterHead,
	"500 for half": answers(500).when(atTimes(0.5)), "hang for half": fault(hangs).when(atTimes(0.5)),
	"500 on one path": answers(500).when(onFirstPath), "hang on one path": fault(hangs).when(onFirstPath),
}

func TestOneBadServerCostsLittle(t *testing.T) {
	for name, f := range faults {
		tolerated := 0.01
		if strings.Contains(name, "half") || strings.Contains(name, "one path") {
			tolerated = 0.05 // these take longer to see, and can pass a trial
		}
		eachService(t, name, func(s *simulation) bool {
			s.run(0, 2*time.Second)
			s.afflict(1, f)
			s.run(s.noticing(), 30*time.Second)
			return s.lostShare() < tolerated && s.othersAreUp()
		})
	}
}

func TestMostServersBadCostLittle(t *testing.T) {
	for _, name := range []string{"500", "reset", "hang"} {
		eachService(t, name, func(s *simulation) bool {
			s.run(0, 2*time.Second)
			s.afflict(2*len(s.weights)/3, faults[name])
			s.run(3*s.noticing(), 30*time.Second)
			return s.lostShare() < 0.05
		})
	}
}

func TestAServerThatFailsNowAndThenCostsLittle(t *testing.T) {
	for name, share := range map[string]float64{"a fifth": 0.2, "a tenth": 0.1, "a twentieth": 0.05} {
		eachService(t, name, func(s *simulation) bool {
			s.afflict(1, answers(500).when(atTimes(share)))
			s.run(time.Duration(float64(100*len(s.weights))/share/s.rate*float64(time.Second)), time.Minute)
			return s.target.Ejections.Load() > 0 && s.lostShare() < 0.01
		})
	}
}

func TestASmallerServerThatIsFullKeepsWorking(t *testing.T) {
	eachService(t, "503", func(s *simulation) bool {
		total, freeAt := 0, time.Duration(0)
		for _, weight := range s.weights {
			total += weight
		}
		work := time.Duration(float64(total) / float64(s.weights[0]) / (0.9 * s.rate) * float64(time.Second))
		s.afflict(1, func(s *simulation, path string) simulatedReply {
			if freeAt > s.now+10*work {
				return answers(503)(s, path)
			}
			freeAt = max(freeAt, s.now) + work
			return s.healthy()
		})
		s.run(0, time.Minute)
		return 2*s.sentTo[0]*total > s.sent*s.weights[0]
	})
}

func (s *simulation) othersAreUp() bool {
	return !slices.ContainsFunc(s.target.balancer.Load().members[1:], func(m member) bool { return m.Condition(s.clock()) != "up" })
}

func TestAServerThatStaysHungCostsOneRequestATrial(t *testing.T) {
	eachService(t, "callers leave", func(s *simulation) bool {
		s.afflict(1, hangs)
		s.run(s.noticing(), 3*time.Minute)
		return s.lost <= 10
	})
	eachService(t, "callers wait", func(s *simulation) bool {
		s.patience = never
		s.afflict(1, hangs)
		s.run(2*time.Second, 3*time.Minute)
		return s.lostShare() < 0.01
	})
}

func TestAServerThatRecoversGetsItsShareBack(t *testing.T) {
	for name, f := range faults {
		eachService(t, name, func(s *simulation) bool {
			s.afflict(1, f)
			s.run(0, 10*time.Second)
			s.afflict(0, nil)
			s.run(25*time.Second, 10*time.Second)
			return s.sentTo[0] > 0 && s.lost == 0 && s.target.balancer.Load().members[0].Condition(s.clock()) == "up"
		})
	}
}

func TestAnEjectedServerReturnsEarlyWhenTheOthersFail(t *testing.T) {
	eachService(t, "500", func(s *simulation) bool {
		s.afflict(1, answers(500))
		s.run(0, 90*time.Second)
		s.serve = func(server int, path string) simulatedReply {
			if server == 0 {
				return s.healthy()
			}
			return answers(500)(s, path)
		}
		s.run(0, 5*time.Second)
		return !s.target.balancer.Load().members[0].ejected.Load()
	})
}

// nuisances are callers whose requests fail on any server. Each sends one request.
var nuisances = map[string]func(s *simulation, path string){
	"503":   func(s *simulation, path string) { s.provoke(path, s.patience, answers(503)) },
	"404":   func(s *simulation, path string) { s.provoke(path, s.patience, answers(404)) },
	"reset": func(s *simulation, path string) { s.provoke(path, s.patience, answers(0)) },
	"hang":  func(s *simulation, path string) { s.provoke(path, s.patience, hangs) },
	"abort": func(s *simulation, path string) {
		s.request(path, time.Duration(s.Float64()*float64(s.latency)), func(int) simulatedReply { return s.healthy() })
	},
	"long poll": func(s *simulation, path string) {
		s.request(path, oneOf(s.Rand, 3*time.Second, never), func(int) simulatedReply {
			return simulatedReply{status: 200, after: time.Duration(s.Float64() * float64(25*time.Second))}
		})
	},
}

func (s *simulation) provoke(path string, patience time.Duration, f fault) {
	s.request(path, patience, func(int) simulatedReply { return f(s, path) })
}

// addNuisance starts one on a path of its own or on a shared one, steady or in bursts.
func (s *simulation) addNuisance(send func(*simulation, string), ratios ...float64) {
	path, burst := oneOf(s.Rand, "/own", s.paths[0]), oneOf(s.Rand, 1, 1, 20)
	s.every(s.rate*oneOf(s.Rand, ratios...)/float64(burst), func() {
		for range burst {
			send(s, path)
		}
	})
}

func TestCallersWhoseRequestsFailAnywhereEjectNobody(t *testing.T) {
	for name, send := range nuisances {
		eachService(t, name, func(s *simulation) bool {
			s.run(0, 2*time.Second)
			s.addNuisance(send, 0.05, 0.5, 1, 4)
			s.run(0, 20*time.Second)
			return s.target.Ejections.Load() == 0 && s.othersAreUp()
		})
	}
}

func TestSuchCallersDoNotHideABadServer(t *testing.T) {
	for name, send := range nuisances {
		eachService(t, name, func(s *simulation) bool {
			s.addNuisance(send, 0.05, 0.5)
			s.run(0, 2*time.Second)
			s.afflict(1, oneOf(s.Rand, answers(500), hangs))
			s.run(2*s.noticing(), 30*time.Second)
			return s.lostShare() < 0.05 && s.othersAreUp()
		})
	}
}

func TestServersThatFailAlikeAreNotEjected(t *testing.T) {
	for name, f := range faults {
		eachService(t, name, func(s *simulation) bool {
			for _, servers := range []int{0, len(s.weights), 0} {
				s.afflict(servers, f)
				s.run(0, 6*time.Second)
			}
			return s.target.Ejections.Load() == 0
		})
	}
}

func TestOverloadedServersAreNotEjected(t *testing.T) {
	for name, refuses := range map[string]bool{"queue without bound": false, "refuse when full": true} {
		eachService(t, name, func(s *simulation) bool {
			total := 0
			for _, weight := range s.weights {
				total += weight
			}
			capacity, freeAt := s.rate/oneOf(s.Rand, 1.2, 1.5, 3), make([]time.Duration, len(s.weights))
			s.serve = func(server int, path string) simulatedReply {
				if refuses && freeAt[server] > s.now+s.patience/2 {
					return answers(503)(s, path)
				}
				work := (0.5 + s.Float64()) * float64(total) / float64(s.weights[server]) / capacity
				freeAt[server] = max(freeAt[server], s.now) + time.Duration(work*float64(time.Second))
				return simulatedReply{status: 200, after: freeAt[server] - s.now}
			}
			s.run(0, 30*time.Second)
			return s.target.Ejections.Load() == 0
		})
	}
}

func TestAHealthyAttemptAllocatesNothingAndTakesNoLock(t *testing.T) {
	s := newSimulation(1)
	s.addNuisance(func(s *simulation, _ string) { s.provoke("/own", s.patience, answers(503)) }, 1)
	s.run(0, 20*time.Second)
	s.target.mu.Lock()
	defer s.target.mu.Unlock()
	a := Attempt{Class: adaptive.ClassOf(0, "GET", s.paths[0]), Began: s.clock(), End: control.EndServed, Answered: true}
	if s.target.watched.has(a.Class) {
		t.Fatal("a path that never failed is watched")
	}
	if n := testing.AllocsPerRun(100, func() {
		a.Server = s.target.Pick(a.Began, a.Class, nil, Affinity{})
		a.Server.Answered()
		s.target.Report(a.Began, a)
		a.Server.Done()
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestServersThatGiveNoRepliesShowAsFailingForAWhile(t *testing.T) {
	eachService(t, "hang", func(s *simulation) bool {
		s.afflict(len(s.weights), hangs)
		s.run(0, s.noticing()+failingAfter)
		server := s.target.balancer.Load().members[0]
		return server.Condition(s.clock()) == "failing" && !server.Available(s.clock()) && server.Condition(s.clock().After(failingFor)) == "up"
	})
}
