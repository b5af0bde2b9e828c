package fair

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func client(n int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, byte(n >> 8), byte(n)}), 32)
}

func some(n int, kind string, owner int, lag time.Duration) []Hold[string] {
	return slices.Repeat([]Hold[string]{{Item: kind, Client: client(owner), Size: 1, Lag: lag}}, n)
}

func TestWhoGivesWay(t *testing.T) {
	const newcomer, other, third = 0, 1, 2
	var spread []Hold[string]
	for owner := range 100 {
		spread = append(spread, some(1, "stalled", 10+owner, Grace)...)
	}
	for name, c := range map[string]struct {
		holds [][]Hold[string]
		want  string
	}{
		"a lone client keeps what waits or moves":  {[][]Hold[string]{some(50, "busy", newcomer, 0), some(50, "slow", newcomer, Grace-1)}, ""},
		"a lone client loses what has stalled":     {[][]Hold[string]{some(99, "busy", newcomer, 0), some(1, "stalled", newcomer, Grace)}, "stalled"},
		"the longest stall goes first":             {[][]Hold[string]{some(9, "new", other, Grace), some(1, "old", other, 2*Grace)}, "old"},
		"the largest client gives way":             {[][]Hold[string]{some(90, "large", other, 0), some(10, "small", third, 0)}, "large"},
		"but not to one that holds about as much":  {[][]Hold[string]{some(55, "busy", other, 0), some(45, "busy", newcomer, 0)}, ""},
		"a client's only hold is safe":             {[][]Hold[string]{some(1, "busy", other, 0), some(1, "busy", third, 0)}, ""},
		"many addresses do not hide stalls":        {[][]Hold[string]{spread, some(20, "busy", newcomer, 0)}, "stalled"},
		"a small client's pause is not the hog's":  {[][]Hold[string]{some(99, "poll", newcomer, 0), some(1, "pause", other, Grace)}, ""},
		"nor does it shield the hog":               {[][]Hold[string]{some(99, "poll", other, 0), some(1, "pause", third, Grace)}, "poll"},
		"stalls go before a larger client's work":  {[][]Hold[string]{some(70, "busy", other, 0), some(30, "stalled", third, Grace)}, "stalled"},
		"the client with most stalls loses theirs": {[][]Hold[string]{some(9, "many", other, Grace), some(1, "few", third, 2*Grace)}, "many"},
	} {
		got := ""
		if h := Rank(slices.Concat(c.holds...)).For(client(newcomer), false); h != nil {
			got = h.Item
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheNewestOfACommonKindGivesWayToItsOwnClient(t *testing.T) {
	const poll, call, model = 1, 2, 3
	waits := func(n int, item string, kind uint64, quiet time.Duration) []Hold[string] {
		return slices.Repeat([]Hold[string]{{Item: item, Client: client(0), Size: 1, Kind: kind, Quiet: quiet}}, n)
	}
	polls := slices.Concat(waits(50, "old", poll, time.Minute), waits(1, "new", poll, Grace), waits(1, "just begun", poll, 0))
	for name, c := range map[string]struct {
		holds    []Hold[string]
		newcomer uint64
		want     string
	}{
		"to another kind":                {polls, call, "new"},
		"not to its own":                 {polls, poll, ""},
		"nor to an unknown one":          {polls, 0, ""},
		"nor to one that waits as much":  {slices.Concat(polls, waits(40, "model", model, time.Second)), model, ""},
		"quick calls are left to finish": {waits(50, "call", call, Grace-1), poll, ""},
		"a few polls are not the cause":  {slices.Concat(polls, waits(500, "call", call, 0)), call, ""},
	} {
		got := ""
		if h := Rank(c.holds).ForKind(client(0), c.newcomer); h != nil {
			got = h.Item
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASmallClientsPauseDoesNotPayForTheMemoryOfALargeOne(t *testing.T) {
	for lag, next := range map[time.Duration]func(*Ranking[string]) *Hold[string]{Grace: (*Ranking[string]).Stalled, 1: (*Ranking[string]).Lagging} {
		r := Rank(slices.Concat(some(99, "poll", 1, 0), some(2, "the hog's", 1, lag), some(1, "pause", 2, lag)))
		if first, second, third := next(r), next(r), next(r); first == nil || second == nil || first.Item != second.Item || third != nil {
			t.Errorf("with a lag of %v: took %v, %v and %v", lag, first, second, third)
		}
	}
}

func TestProgressIsCutOnlyForAClientThatHoldsLess(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		anyClient := rapid.Map(rapid.IntRange(0, 4), client)
		held := map[netip.Prefix]int{}
		holds := make([]Hold[int], rapid.IntRange(0, 60).Draw(t, "holds"))
		for i := range holds {
			lag := rapid.SampledFrom([]time.Duration{0, 0, 0, Grace / 2, Grace}).Draw(t, "lag")
			holds[i] = Hold[int]{Item: i, Client: anyClient.Draw(t, "owner"), Size: 1, Lag: lag}
			held[holds[i].Client]++
		}
		r, given := Rank(holds), map[int]bool{}
		for _, newcomer := range rapid.SliceOf(anyClient).Draw(t, "newcomers") {
			onlyStalled := rapid.Bool().Draw(t, "only stalled")
			h := r.For(newcomer, onlyStalled)
			if h == nil {
				if slices.ContainsFunc(holds, func(h Hold[int]) bool { return h.Client == newcomer && h.Stalled() && !given[h.Item] }) {
					t.Fatal("refused, though its own client had a stalled hold")
				}
				continue
			}
			if given[h.Item] || (!h.Stalled() && (onlyStalled || held[h.Client] < held[newcomer]+2)) {
				t.Fatalf("%+v gave way to %v; held: %v", h, newcomer, held)
			}
			r.Admit(newcomer)
			given[h.Item] = true
			held[h.Client]--
			held[newcomer]++
		}
	})
}

func TestACountForgetsClientsThatHoldNothing(t *testing.T) {
	var c Count[netip.Prefix]
	if !c.Add(client(1), 1) || c.Add(client(1), 1) || !c.Add(client(2), 1) {
		t.Error("the limit is not one for each client")
	}
	c.Remove(client(1))
	if c.Remove(client(2)); len(c.held) != 0 {
		t.Errorf("left behind: %v", c.held)
	}
}
