package upstream

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

const (
	// manyUnanswered attempts say more about a server than about their requests.
	manyUnanswered = 5
	// A server is failing once no attempt has brought a reply for failingAfter, or
	// at once if it takes no connections.
	failingAfter = 2 * time.Second
	// failingFor is how long that holds with no further attempt. A few requests that
	// hang or crash any server must not leave an idle one marked for good.
	failingFor = 30 * time.Second
	// backupFor is how long backups take a failing server's requests before it is tried again.
	backupFor = 5 * time.Second
	// A caller that leaves sooner than leastWait has not waited for a reply.
	leastWait = 100 * time.Millisecond
	// stalledAfter is how long a server with many requests may complete none of them.
	stalledAfter = 500 * time.Millisecond
)

// noReplyTimer is how long a server has not answered, whatever the other servers do.
type noReplyTimer struct {
	// completedAt is roughly when the server last completed a reply.
	completedAt atomic.Int64
	// unanswered counts the attempts in a row that ended with no reply's head. The
	// first of them ended at unansweredSince.
	unanswered, unansweredSince, failingUntil atomic.Int64
	// failedAt is when the last of them ended.
	failedAt atomic.Int64
	// listed says that the server is among its Upstream's failing ones, and
	// loggedFailing that the log says so. The latter needs the Upstream's lock.
	listed        atomic.Bool
	loggedFailing bool
}

// Answered notes that a reply's head has come.
func (s *noReplyTimer) Answered() {
	if s.unanswered.Load() != 0 {
		s.unanswered.Store(0)
		s.failingUntil.Store(0)
	}
}

// noteFailure takes an attempt that failed.
func (s *noReplyTimer) noteFailure(now mono.Time, a Attempt) {
	if a.Answered || (a.End == control.EndAbandoned && now.Sub(a.Began) < leastWait) {
		return
	}
	if s.unanswered.Load() == 0 {
		// Not when the attempt began: a long poll may be older than the last reply.
		s.unansweredSince.Store(int64(now))
	}
	s.failedAt.Store(int64(now))
	switch {
	case s.unanswered.Add(1) < manyUnanswered:
	case a.Unreachable:
		s.failingUntil.Store(math.MaxInt64)
	case now.Sub(mono.Time(s.unansweredSince.Load())) >= failingAfter:
		s.failingUntil.Store(int64(now.After(failingFor)))
	}
}

// listIfFailing has logFailing follow s, so that it need not look at every server.
func (u *Upstream) listIfFailing(now mono.Time, s *Server) {
	if s.failing(now) && s.listed.CompareAndSwap(false, true) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.failing = append(u.failing, s)
	}
}

// logFailing logs the servers that have begun or ceased to be failing since the last call.
func (u *Upstream) logFailing(now mono.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.failing = slices.DeleteFunc(u.failing, func(s *Server) bool {
		failing := s.failing(now)
		switch {
		case s.holders == 0: // it has left the upstream
			return true
		case failing == s.loggedFailing:
		case failing:
			u.log.Warn("server is failing: it gives no replies", "server", s.Name)
		default:
			u.log.Info("server is no longer failing", "server", s.Name)
		}
		s.loggedFailing = failing
		s.listed.Store(failing)
		return !failing
	})
}

func (s *noReplyTimer) failing(now mono.Time) bool {
	return s.unanswered.Load() >= manyUnanswered && int64(now) < s.failingUntil.Load()
}

// down reports whether a backup should stand in. Ejection cannot tell, since it compares
// servers and a backup has no traffic to compare.
func (s *noReplyTimer) down(now mono.Time) bool {
	return s.failing(now) && now.Sub(mono.Time(s.failedAt.Load())) < backupFor
}

// noteEnd writes seldom, since all processors read the time.
func (s *noReplyTimer) noteEnd(now mono.Time, end control.AttemptEnd) {
	if (end == control.EndServed || end == control.EndRejected) && s.quiet(now) > stalledAfter/10 {
		s.completedAt.Store(int64(now))
	}
}

func (s *noReplyTimer) quiet(now mono.Time) time.Duration {
	return now.Sub(mono.Time(s.completedAt.Load()))
}

// stalled reports whether requests pile up at the server. That shows a hang before
// any of its callers has given up.
func (s *Server) stalled(now mono.Time) bool {
	return s.InFlight() >= manyUnanswered && s.quiet(now) > stalledAfter
}
