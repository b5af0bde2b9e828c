package acme

import (
	"testing"
	"time"
)

func TestSchedule(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Unix(1e9, 0)
	s := newSchedule(now, now.Add(90*day), false, now)
	want := func(when string, least, most time.Duration) {
		t.Helper()
		if got := s.orderAt().Sub(now); got < least || got > most {
			t.Errorf("%s, the order is in %v; want %v to %v", when, got, least, most)
		}
	}
	want("without advice", 60*day, 60*day)
	s.advise(now.Add(50*day), now.Add(52*day), now.Add(51*day))
	s.advise(now.Add(50*day), now.Add(52*day), now.Add(50*day))
	want("after the same advice twice", 51*day, 51*day)
	s.advise(now.Add(100*day), now.Add(102*day), now.Add(101*day))
	want("after advice beyond the expiry", 81*day, 81*day)

	s = newSchedule(now, now.Add(90*day), true, now)
	s.advise(now.Add(-2*day), now.Add(-day), now.Add(-day))
	want("when a renewal is due at once", time.Hour, time.Hour)

	s = schedule{}
	s.fail(true, time.Time{}, now)
	want("after a refusal", 45*time.Second, time.Minute)
	for range 100 {
		s.fail(true, time.Time{}, now)
	}
	want("after many refusals", 45*time.Minute, time.Hour)
	if got := s.soonest.Sub(now); got != time.Minute {
		t.Errorf("a reload orders in %v", got)
	}
	for range 100 {
		s.fail(false, time.Time{}, now)
	}
	want("in a long outage", 3*time.Minute, 5*time.Minute)
}
