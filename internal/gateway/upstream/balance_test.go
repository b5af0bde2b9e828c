package upstream

import (
	"math"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/sys/mono"
)

const someTime = mono.Time(time.Hour)

// eachBalance gives test a balancer of each method, over servers of these weights.
func eachBalance(t *testing.T, weights []int, test func(*testing.T, *balancer)) {
	for name, method := range map[string]config.Balance{"round_robin": config.RoundRobin, "least_loaded": config.LeastLoaded} {
		var members []member
		for _, weight := range weights {
			members = append(members, member{Server: new(Server), weight: weight})
		}
		t.Run(name, func(t *testing.T) {
			settings := &config.Upstream{Balance: method}
			settings.SlowStart = 10 * time.Second
			test(t, newBalancer(settings, members))
		})
	}
}

// wantShares allows over six standard deviations, and nothing where none is due.
func wantShares(t *testing.T, b *balancer, tried []*Server, shares ...float64) {
	t.Helper()
	const picks = 10_000
	counts := map[*Server]float64{}
	for range picks {
		counts[b.pick(someTime, tried, Affinity{}, &outlierView{})]++
	}
	for i, want := range shares {
		if got := counts[b.members[i].Server] / picks; math.Abs(got-want) > 7*math.Sqrt(want*(1-want)/picks) {
			t.Errorf("server %d got %.3f of the requests, want %.3f", i, got, want)
		}
	}
}

func TestWeightsHoldAmongTheServersThatAreFit(t *testing.T) {
	eachBalance(t, []int{1, 3, 96}, func(t *testing.T, b *balancer) {
		wantShares(t, b, nil, 0.01, 0.03, 0.96)
		b.members[2].unhealthy.Store(true)
		wantShares(t, b, nil, 0.25, 0.75, 0)
	})
}

func TestDemandsAreLoweredUntilAServerMeetsThem(t *testing.T) {
	eachBalance(t, []int{1, 1}, func(t *testing.T, b *balancer) {
		first, second := b.members[0].Server, b.members[1].Server
		wantShares(t, b, []*Server{first}, 0, 1)
		second.unhealthy.Store(true)
		wantShares(t, b, nil, 1, 0)
		wantShares(t, b, []*Server{first}, 0, 1)
		wantShares(t, b, []*Server{first, second}, 0.5, 0.5)
	})
}

func TestAServerThatIsBackGetsARisingShare(t *testing.T) {
	eachBalance(t, []int{1, 1}, func(t *testing.T, b *balancer) {
		for back, share := range map[time.Duration]float64{0: 0.05, 5 * time.Second: 0.275, 10 * time.Second: 0.5} {
			b.members[1].backAt.Store(int64(someTime) - int64(back))
			wantShares(t, b, nil, 1-share, share)
		}
	})
}

func TestPickingAllocatesNothing(t *testing.T) {
	eachBalance(t, []int{1, 2, 3}, func(t *testing.T, b *balancer) {
		if n := testing.AllocsPerRun(100, func() { b.pick(someTime, nil, Affinity{}, &outlierView{}) }); n > 0 {
			t.Errorf("%v allocations", n)
		}
	})
}
