package acme

import (
	"math/rand/v2"
	"time"
)

// A backoff is a pause that doubles with each failure in a row.
type backoff struct{ first, longest time.Duration }

var (
	// afterRefusal is slow, since authorities ration failed validations.
	afterRefusal = backoff{time.Minute, time.Hour}
	afterOutage  = backoff{2 * time.Second, 5 * time.Minute}
)

func (b backoff) after(failures int) time.Duration {
	pause := min(b.first<<min(failures-1, 20), b.longest)
	return pause - rand.N(pause/4) // so that names and replicas do not keep in step
}

// A schedule says when a name is next ordered. It is plain state that is given the time.
// The zero value orders at once.
type schedule struct {
	// renewAt is zero without a certificate, and never after latest.
	renewAt, latest time.Time
	// window is the authority's advice, which is asked for again at askAt.
	window [2]time.Time
	askAt  time.Time

	// No order is placed before retryAt, which a reload may bring forward to soonest.
	retryAt, soonest  time.Time
	outages, refusals int
}

// newSchedule renews with a third of the life left, until the authority advises otherwise.
func newSchedule(notBefore, notAfter time.Time, replaces bool, now time.Time) schedule {
	life := notAfter.Sub(notBefore)
	s := schedule{renewAt: notAfter.Add(-life / 3), latest: notAfter.Add(-life / 10)}
	if replaces { // an authority that calls every certificate due must not cause a loop
		s.retryAt = now.Add(min(notAfter.Sub(now)/3, time.Hour))
		s.soonest = s.retryAt
	}
	return s
}

func (s *schedule) orderAt() time.Time { return later(s.renewAt, s.retryAt) }

// advise takes a window for the renewal (RFC 9773), and a time within it.
func (s *schedule) advise(start, end, chosen time.Time) {
	// Drawing anew from the same window would favour its start.
	if !start.Equal(s.window[0]) || !end.Equal(s.window[1]) {
		s.window, s.renewAt = [2]time.Time{start, end}, earlier(chosen, s.latest)
	}
}

// fail notes an order that the authority refused or did not answer. notBefore is its
// Retry-After, or zero.
func (s *schedule) fail(refused bool, notBefore, now time.Time) {
	var pause time.Duration
	if refused {
		s.refusals++
		pause = afterRefusal.after(s.refusals)
	} else {
		s.outages++
		pause = afterOutage.after(s.outages)
	}
	s.retryAt = later(now.Add(pause), notBefore)
	s.soonest = later(now.Add(min(pause, time.Minute)), notBefore)
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
