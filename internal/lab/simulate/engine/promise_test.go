package engine

import (
	"fmt"
	"testing"
	"time"

	"example.com/plateau/internal/adaptive"
)

// These are the gate's promises in named cases. Package harm draws cases at random.

const second = time.Second

func steady(rate float64) []Point { return []Point{{Rate: rate}} }

func step(before float64, at time.Duration, after float64) []Point {
	return []Point{{at, before}, {at, after}}
}

// surge is 10 workers of 20 ms, or 500 requests a second, and a load that changes at 4 s.
func surge(before, after float64, changes ...Change) Scenario {
	return Scenario{
		Settle: 8 * second, Duration: 14 * second,
		Callers: []Callers{{Path: "/work", Rate: step(before, 4*second, after), Patience: second}},
		Backend: Backend{Workers: 10, Service: 20 * ms, Changes: changes},
	}
}

func (s Scenario) with(edit func(*Scenario)) Scenario {
	s.Callers = append([]Callers(nil), s.Callers...)
	edit(&s)
	return s
}

func (s Scenario) and(more ...Callers) Scenario {
	return s.with(func(s *Scenario) { s.Callers = append(s.Callers, more...) })
}

// A demand returns what is wrong with a result, or nothing.
type demand func(Result) string

func delivers(workers float64) demand {
	return func(r Result) string {
		if r.Useful < 0.9*workers {
			return fmt.Sprintf("%.0f%% of capacity is delivered", 100*r.Useful/workers)
		}
		return ""
	}
}

func p99Under(limit time.Duration) demand {
	return func(r Result) string {
		if p99 := r.Latency.Quantile(0.99); p99 >= limit {
			return fmt.Sprintf("the p99 is %v", p99)
		}
		return ""
	}
}

func losesAtMost(share float64, part func(Result) Counts) demand {
	return func(r Result) string {
		if c := part(r); c.OK == 0 || c.LostShare() > share {
			return fmt.Sprintf("%.2f%% are lost: %+v", 100*c.LostShare(), c)
		}
		return ""
	}
}

func whole(r Result) Counts   { return r.Whole }
func settled(r Result) Counts { return r.Settled }

func wholeOf(i int) func(Result) Counts { return func(r Result) Counts { return r.ByCallers[i].Whole } }
func settledOf(i int) func(Result) Counts {
	return func(r Result) Counts { return r.ByCallers[i].Settled }
}

type promise struct {
	Scenario
	demands []demand
}

func must(s Scenario, demands ...demand) promise { return promise{s, demands} }

// keep plays each promise with several seeds, on a quiet machine and a noisy one.
func keep(t *testing.T, promises map[string]promise) {
	for name, p := range promises {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(seedsForEach) {
				s := p.Scenario
				if s.Seed = seed; seed%2 == 1 {
					s.Noise = Noise{Burst: ms, TimerLag: ms, PauseEvery: 500 * ms, Pause: 20 * ms}
				}
				r := Run(s)
				for _, demand := range p.demands {
					if fault := demand(r); fault != "" {
						t.Errorf("seed %d: %s", seed, fault)
					}
				}
			}
		})
	}
}

const seedsForEach = 8

func TestAnOverloadedServiceDeliversItsCapacity(t *testing.T) {
	quickly := p99Under(120 * ms)
	cached := Callers{Path: "/cached", Rate: step(250, 4*second, 1500), Patience: second, Needs: NoWorker, Longest: 2 * ms}
	keep(t, map[string]promise{
		"surge":          must(surge(250, 1500), delivers(10), quickly),
		"cold start":     must(surge(1500, 1500), delivers(10), quickly),
		"more workers":   must(surge(1500, 1500, Change{At: 4 * second, Workers: 24}), delivers(24), quickly),
		"fewer workers":  must(surge(1500, 1500, Change{At: 4 * second, Workers: 3}), delivers(3), p99Under(300*ms)),
		"slower workers": must(surge(1500, 1500, Change{At: 4 * second, Service: 60 * ms}), delivers(10), p99Under(360*ms)),
		"three gateways": must(surge(250, 1500).with(func(s *Scenario) { s.Gateways = 3 }), delivers(10)),
		"early head":     must(surge(250, 1500).with(func(s *Scenario) { s.Backend.EarlyHead = true }), delivers(10), quickly),
		"uploads":        must(surge(250, 1500).with(func(s *Scenario) { s.Callers[0].Upload = 150 * ms }), delivers(10)),
		"retries":        must(surge(250, 1500).with(func(s *Scenario) { s.Callers[0].Retries = 3 }), delivers(10)),
		"bound by CPU": must(surge(25, 150).with(func(s *Scenario) { s.Backend = Backend{Workers: 1, Service: 20 * ms, CPUBound: true} }),
			delivers(1)),
		"polls beside it":   must(surge(250, 1500).and(polls("/poll", 200, 0)), delivers(10), losesAtMost(0, wholeOf(1))),
		"polls on its URL":  must(surge(250, 1500).and(polls("/work", 200, 0)), delivers(10)),
		"a cache beside it": must(surge(250, 1500).and(cached), delivers(10), losesAtMost(0, wholeOf(1))),
		"a few cache hits on its URL": must(surge(250, 1500).and(cached).with(func(s *Scenario) { s.Callers[1].Path, s.Callers[1].Rate = "/work", step(40, 4*second, 250) }),
			delivers(10)),
		"half are cache hits on its URL": must(surge(250, 1500).and(cached).with(func(s *Scenario) { s.Callers[1].Path = "/work" }), delivers(10)),
		"half are cache hits on its URL, and work is slow": must(surge(60, 375).and(cached).with(func(s *Scenario) {
			s.Callers[1].Path, s.Callers[1].Rate, s.Backend.Service = "/work", step(60, 4*second, 375), 80*ms
		}).and(Callers{Path: "/work", Rate: step(3, 4*second, 20), Patience: second, Needs: NoWorker, Longest: 20 * ms}), delivers(10)),
		"most are cache hits on its URL": must(surge(100, 750).and(cached).with(func(s *Scenario) {
			s.Callers[1].Path, s.Callers[1].Rate, s.Backend.Service = "/work", step(400, 4*second, 3000), 40*ms
		}), delivers(10)),
		"forty paths, soon after a start":      must(manyPaths(40, second), delivers(4)),
		"many rare paths, and patient callers": must(manyPaths(120, 3*second), delivers(4)),
		"a rare health check among many paths": must(manyPaths(120, second).and(Callers{
			Path: "/healthz", Rate: []Point{{2 * second, 0}, {2 * second, 2}}, Paced: true, Patience: second, Needs: NoWorker, Longest: 2 * ms,
		}), delivers(4), losesAtMost(0, wholeOf(120))),
		"another pool beside it": must(surge(250, 1500).and(Callers{Path: "/other", Rate: steady(100), Patience: second, Needs: SecondPool}).
			with(func(s *Scenario) { s.Second = Backend{Workers: 5, Service: 30 * ms, CV: 1} }), delivers(10), losesAtMost(0.001, wholeOf(1))),
		"soon after a start, with impatient callers": must(Scenario{
			Settle: 2500 * ms, Duration: 6 * second,
			Callers: []Callers{{Path: "/work", Rate: step(50, 500*ms, 300), Patience: 500 * ms}},
			Backend: Backend{Workers: 4, Service: 40 * ms},
		}, delivers(4)),
		"for ten minutes": must(surge(50, 200).with(func(s *Scenario) {
			s.Backend.Workers, s.Settle, s.Duration = 2, 9*time.Minute, 10*time.Minute
		}), delivers(2), p99Under(250*ms)),
		"and lets go": must(surge(1500, 300), losesAtMost(0.001, settled)),
	})
}

// manyPaths share 4 workers, or 30 requests a second. Each is seen twice at most, on average, before the surge.
func manyPaths(n int, patience time.Duration) Scenario {
	s := Scenario{Settle: 20 * second, Duration: 40 * second, Backend: Backend{Workers: 4, Service: 20 * ms}}
	for i := range n {
		path := fmt.Sprintf("/api/%c/%c", 'a'+i%8, 'a'+i/8)
		s.Callers = append(s.Callers, Callers{Path: path, Cost: float64(1 + i%12), Rate: step(16/float64(n), 6*second, 96/float64(n)), Patience: patience})
	}
	return s
}

func polls(path string, n int, ramp time.Duration) Callers {
	return Callers{Path: path, Connections: n, Ramp: ramp, Needs: NoWorker, Shortest: 25 * second, Longest: 25 * second}
}

func TestAHealthyServiceIsLeftAlone(t *testing.T) {
	calls := Scenario{
		Settle: 32 * second, Duration: 60 * second,
		Callers: []Callers{{Path: "/work", Rate: steady(100), Patience: second}},
		Backend: Backend{Service: 10 * ms, CV: 0.3},
	}
	model := Callers{Rate: steady(20), Needs: NoWorker, Shortest: 100 * ms, Longest: 12 * second}
	promises := map[string]promise{
		"slower, with room": must(surge(800, 800, Change{At: 4 * second, Service: 200 * ms}).with(func(s *Scenario) { s.Backend.Workers = 0 }),
			losesAtMost(0.001, whole)),
		"about as slow as callers wait": must(Scenario{
			Settle: 6 * second, Duration: 40 * second, Callers: []Callers{{Rate: steady(40), Patience: second}},
			Backend: Backend{Service: 50 * ms, CV: 0.2, Changes: []Change{{At: 6 * second, Service: 1100 * ms}}},
		}, losesAtMost(0.75, settled)), // directly, 66%
		"a burst of patient callers beside impatient ones": must(Scenario{
			Duration: 30 * second, Backend: Backend{Workers: 4, Service: 100 * ms},
			Callers: []Callers{
				{Rate: append(step(10, 6*second, 70), step(70, 14*second, 10)...), Patience: 30 * second},
				{Rate: steady(10), Patience: 2 * second},
			},
		}, losesAtMost(0, wholeOf(0))),
		"one in ten turns slow": must(surge(800, 720).and(Callers{Path: "/work", Rate: step(0, 4*second, 80), Cost: 100}).
			with(func(s *Scenario) { s.Backend.Workers = 0 }), losesAtMost(0.001, whole)),
		"a burst of patient callers": must(Scenario{
			Duration: 30 * second, Backend: Backend{Workers: 4, Service: 50 * ms},
			Callers: []Callers{{Rate: append(step(20, 5*second, 120), step(120, 15*second, 20)...), Patience: time.Minute}},
		}, losesAtMost(0, whole)),
	}
	for _, path := range []string{"/work", "/slow"} {
		model.Path = path
		promises["400 pollers join on "+path] = must(calls.and(polls(path, 400, 10*second)), losesAtMost(0, whole))
		promises["slow calls on "+path] = must(calls.and(model), losesAtMost(0, whole))
		for name, blip := range map[string]Change{
			"a pause": {Stall: 2 * second}, "errors": {Errors: 2 * second}, "a restart": {Errors: 2 * second, Restart: true},
		} {
			blip.At = 30 * second
			s := calls.and(polls(path, 5, 10*second), model).with(func(s *Scenario) { s.Backend.Changes = []Change{blip} })
			promises["after "+name+" with slow calls on "+path] = must(s, losesAtMost(0, settled))
		}
	}
	for _, ramp := range []time.Duration{0, 5 * second} {
		crowd := surge(0, 0).with(func(s *Scenario) { s.Callers[0] = Callers{Connections: 1000, Ramp: ramp} })
		promises[fmt.Sprint("1,000 connections over ", ramp)] = must(crowd, losesAtMost(0, whole), delivers(10))
	}
	promises["1,000 connections, and the service turns slower"] = must(surge(0, 0, Change{At: 8 * second, Service: 100 * ms}).with(func(s *Scenario) {
		s.Callers[0], s.Settle, s.Duration = Callers{Connections: 1000, Ramp: 2 * second}, 20*second, 40*second
	}), losesAtMost(0, whole), delivers(10))
	neverEngages := func(r Result) string {
		if r.Engagements > 0 {
			return "protection engaged"
		}
		return ""
	}
	promises["1,000 connections to a quick service"] = must(Scenario{
		Duration: 3 * second, Callers: []Callers{{Connections: 1000, Ramp: second}}, Backend: Backend{Workers: 4, Service: ms / 5},
	}, neverEngages)
	promises["1,000 connections after a surge"] = must(surge(1500, 0).and(Callers{Path: "/work", Connections: 1000, Start: 4 * second, Think: ms}).
		with(func(s *Scenario) { s.Settle, s.Duration = 12*second, 16*second }), losesAtMost(0, settled))
	keep(t, promises)
}

func TestCapacityIsSharedFairly(t *testing.T) {
	polite := Callers{Path: "/work", Rate: steady(20), Patience: second, FirstClient: 1, Clients: 10}
	slow := surge(0, 0).with(func(s *Scenario) { s.Backend = Backend{Workers: 4, Service: 50 * ms} })
	greedy := func(c Callers) Scenario { return slow.with(func(s *Scenario) { s.Callers = []Callers{c, polite} }) }
	even := func(r Result) string {
		if a, b := float64(r.ByCallers[0].Settled.OK), float64(r.ByCallers[1].Settled.OK); a > 1.15*b || b > 1.15*a {
			return fmt.Sprintf("one client got %v replies, and the other %v", a, b)
		}
		return ""
	}
	dear := surge(100, 100).and(Callers{Path: "/dear", Rate: step(5, 4*second, 60), Patience: 5 * second, Cost: 25}).
		with(func(s *Scenario) { s.Callers[0].Cost, s.Settle, s.Duration = 0.5, 14*second, 30*second })
	keep(t, map[string]promise{
		"by priority": must(surge(50, 1300).and(Callers{Path: "/high", Rate: steady(200), Patience: second, Priority: adaptive.High}),
			delivers(10), losesAtMost(0.01, wholeOf(1))),
		"by priority, on one core": must(surge(10, 130).and(Callers{Path: "/high", Rate: steady(20), Patience: second, Priority: adaptive.High}).
			with(func(s *Scenario) { s.Backend.Workers = 1 }), delivers(1), losesAtMost(0.01, wholeOf(1))),
		"200 connections": must(greedy(Callers{Path: "/work", Connections: 200, Start: 2 * second}), delivers(4), losesAtMost(0.01, settledOf(1))),
		"200 impatient connections": must(greedy(Callers{Path: "/work", Connections: 200, Start: 2 * second, Think: ms, Patience: second}),
			delivers(4), losesAtMost(0.01, settledOf(1))),
		"200 connections to another path": must(greedy(Callers{Path: "/bulk", Connections: 200, Start: 2 * second}),
			delivers(4), losesAtMost(0.01, settledOf(1))),
		"one client's flood": must(greedy(Callers{Path: "/work", Rate: step(0, 2*second, 400), Patience: second}),
			delivers(4), losesAtMost(0.01, settledOf(1))),
		"evenly": must(surge(0, 0).with(func(s *Scenario) {
			s.Callers = []Callers{{Path: "/work", Connections: 400}, {Path: "/work", Connections: 80, FirstClient: 1}}
		}), delivers(10), even),
		"evenly in a flood": must(surge(200, 2000).and(Callers{Path: "/work", Rate: steady(400), Patience: second, FirstClient: 1}), delivers(10), even),
		"cheap beside dear": must(dear, delivers(10), losesAtMost(0.01, settledOf(0))),
		"cheap beside dear, from many clients": must(dear.with(func(s *Scenario) { s.Callers[0].Clients, s.Callers[1].Clients = 5000, 5000 }),
			delivers(10), losesAtMost(0.01, settledOf(0))),
	})
}

func TestCallersWhoseLeavingIsHidden(t *testing.T) {
	hidden := surge(250, 1500).with(func(s *Scenario) {
		s.Callers[0].Hidden, s.Callers[0].Clients, s.Settle, s.Duration = true, 1000, 21*second, 30*second
	})
	neverLeave := hidden.with(func(s *Scenario) { s.Callers[0].Patience = 0 })
	sheds := func(shed bool) demand {
		return func(r Result) string {
			if r.Whole.Shed > 0 != shed {
				return fmt.Sprintf("%+v", r.Whole)
			}
			return ""
		}
	}
	keep(t, map[string]promise{
		"get the capacity":                 must(hidden, delivers(10)),
		"are refused past 10 s of waiting": must(neverLeave, delivers(10), sheds(true)),
		"are not, once the backlog is level": must(neverLeave.with(func(s *Scenario) {
			s.Callers[0].Rate = append(step(250, 4*second, 1500), step(1500, 14*second, 250)...)
		}), sheds(false)),
		"are refused at max_wait": must(neverLeave.with(func(s *Scenario) { s.Gate.MaxWait, s.Settle, s.Duration = 200*ms, 8*second, 14*second }),
			delivers(10), sheds(true), p99Under(300*ms)),
		"but a load test is not": must(surge(0, 0).with(func(s *Scenario) { s.Gate.MaxWait, s.Callers[0] = 200*ms, Callers{Connections: 1000} }),
			sheds(false)),
	})
}
