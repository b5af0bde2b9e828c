package control

import "time"

const (
	// strainTurns in a row of strainWait show that the processors do not keep up. A
	// Backlog needs more and longer ones before it sheds.
	strainWait  = 50 * time.Millisecond
	strainTurns = 2

	// A pause lasts from leastPause to longestPause. It is twice the last one if work
	// had resumed for less than relapseWithin.
	leastPause    = 10 * time.Second
	longestPause  = 5 * time.Minute
	relapseWithin = 30 * time.Second
	// The rate of requests in a pause is measured over rateWindow.
	rateWindow = 2 * time.Second
)

// A Strain pauses optional work, such as compression, when a process is short of
// processors. The pause itself ends the waits, so their end is no reason to resume. Work
// resumes when requests have fallen to half the rate that was too much, or else on trial,
// after ever longer pauses.
type Strain struct {
	// turns counts the strained turns in a row, and run sums them.
	turns int
	run   window
	// tooMuch is the rate of requests at which the pause began, and recent those since.
	tooMuch float64
	recent  window
	// pause is the length of the last pause, and left what remains of it.
	pause, left time.Duration
	resumedFor  time.Duration
}

type window struct {
	requests int
	length   time.Duration
}

func (w *window) add(t Turn) { w.requests, w.length = w.requests+t.Arrived, w.length+t.Since }
func (w *window) rate() float64 {
	return float64(w.requests) / max(w.length, time.Millisecond).Seconds()
}

// Observe takes a turn and the optional work that was done since the last. It reports
// whether such work is to pause.
func (s *Strain) Observe(t Turn, optional time.Duration) (paused bool) {
	// A wait that the process's own work does not explain was caused by a neighbour.
	if t.Shed > 0 || (t.Wait >= strainWait && (t.Arrived >= leastBacklog || optional >= t.Since/3)) {
		s.turns++
		s.run.add(t)
	} else {
		s.turns, s.run = 0, window{}
	}
	strained := s.turns >= strainTurns || t.Shed > 0

	switch {
	case strained && s.left == 0:
		if s.resumedFor >= relapseWithin {
			s.pause = 0
		}
		s.pause, s.tooMuch = min(max(2*s.pause, leastPause), longestPause), s.run.rate()
		fallthrough
	case strained:
		s.left, s.recent, s.resumedFor = s.pause, window{}, 0
	case s.left == 0:
		s.resumedFor += t.Since
	default:
		s.left = max(s.left-t.Since, 0)
		if s.recent.add(t); s.recent.length >= rateWindow {
			// Few requests with large bodies strain too, and then their rate tells nothing.
			if s.tooMuch >= leastBacklog && s.recent.rate() < s.tooMuch/2 {
				s.left = 0
			}
			s.recent = window{}
		}
	}
	return s.left > 0
}
