package upstream

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/variable"
)

// hashed returns a balancer over servers 10.0.0.0, 10.0.0.1 and so on. Weight 0 leaves one out.
func hashed(weights ...int) *balancer {
	settings := &config.Upstream{Affinity: config.Affinity{Hash: variable.Template{{Kind: variable.ClientIP}}, MaxLoad: 1.5}}
	settings.SlowStart = 10 * time.Second
	var members []member
	for i, weight := range weights {
		if weight > 0 {
			members = append(members, member{Server: &Server{Name: fmt.Sprintf("10.0.0.%d:80", i)}, weight: weight})
		}
	}
	return newBalancer(settings, members)
}

func pickFor(b *balancer, key int, tried ...*Server) *Server {
	var affinity Affinity
	affinity.SetKey([]byte(strconv.Itoa(key)))
	return b.pick(someTime, tried, affinity, &outlierView{})
}

const someKeys = 10_000

func TestKeysAreSpreadByWeight(t *testing.T) {
	b, counts := hashed(1, 3, 6, 10), map[*Server]float64{}
	for key := range someKeys {
		counts[pickFor(b, key)]++
	}
	for _, m := range b.members {
		if got, want := counts[m.Server]/someKeys, float64(m.weight)/20; math.Abs(got-want) > 0.02 {
			t.Errorf("weight %d of 20 got %.3f of the keys", m.weight, got)
		}
	}
}

func TestOnlyTheKeysOfAServerThatComesOrGoesMove(t *testing.T) {
	all, without, ill, reversed := hashed(1, 2, 1, 1), hashed(1, 2, 0, 1), hashed(1, 2, 1, 1), hashed(1, 2, 1, 1)
	ill.members[2].unhealthy.Store(true)
	slices.Reverse(reversed.members)
	reversed.members[0].backAt.Store(int64(someTime))
	gone := all.members[2].Server
	for key := range someKeys {
		before, after := pickFor(all, key).Name, pickFor(without, key).Name
		switch {
		case before != after && before != gone.Name:
			t.Fatalf("key %d moved from %s to %s", key, before, after)
		case pickFor(ill, key).Name != after, pickFor(all, key, gone).Name != after:
			t.Fatalf("key %d does not pass over an unhealthy or tried server to %s", key, after)
		case pickFor(reversed, key).Name != before:
			t.Fatalf("the server of key %d depends on the order or on a slow start", key)
		}
	}
}

// Replicas of two versions run side by side during an upgrade.
func TestHashesStayTheSameAcrossVersions(t *testing.T) {
	b, got := hashed(1, 2, 3, 4), ""
	for key := range 30 {
		got += pickFor(b, key).Name[7:8]
	}
	got += fmt.Sprintf(" %x", newTokens("app", "secret", b.members, tokens{}).of[b.members[0].Server])
	if want := "333323323312312232222213013201 a65b4a88fb5c3906"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAHotKeyOverflowsOnlyAboveTheBound(t *testing.T) {
	b := hashed(1, 1, 1, 1)
	own := pickFor(b, 7)
	for sent := 1; sent <= 400; sent++ {
		s := pickFor(b, 7)
		if s.inFlight.Add(1); sent <= leastOverflow && s != own {
			t.Fatalf("request %d left its server", sent)
		}
		if bound := max(leastOverflow, math.Ceil(1.5*float64(sent)/4)); float64(s.InFlight()) > bound {
			t.Fatalf("a server has %d of %d requests", s.InFlight(), sent)
		}
	}
	if own.InFlight() != 150 {
		t.Errorf("the key's own server has %d of 400 requests, want 150", own.InFlight())
	}
	if b.maxLoad = 0; pickFor(b, 7) != own {
		t.Error("the key overflowed with no bound")
	}
}

func TestPickingByKeyAllocatesNothing(t *testing.T) {
	b := hashed(1, 2, 3)
	if n := testing.AllocsPerRun(100, func() { pickFor(b, 1) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestBackupsServeOnlyWhileNoOtherServerCan(t *testing.T) {
	first, second := new(Server), new(Server)
	b := newBalancer(&config.Upstream{}, []member{{Server: first, weight: 1}, {Server: second, weight: 1}, {Server: new(Server), weight: 100, backup: true}})
	wantShares(t, b, nil, 0.5, 0.5, 0)
	wantShares(t, b, []*Server{first, second}, 0, 0, 1)
	first.unhealthy.Store(true)
	wantShares(t, b, nil, 0, 1, 0)
	for range manyUnanswered {
		second.noteFailure(someTime, Attempt{Unreachable: true})
	}
	wantShares(t, b, nil, 0, 0, 1)
	if b.pick(someTime.After(backupFor), nil, Affinity{}, &outlierView{}) != second {
		t.Error("a failing server is never tried again")
	}
}
