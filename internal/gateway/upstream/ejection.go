package upstream

import (
	"slices"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

// An Attempt is one try of a request, at the server that Pick chose.
type Attempt struct {
	Server *Server
	Class  adaptive.ClassKey
	Began  mono.Time
	End    control.AttemptEnd
	// Answered says that a reply's head came, and Unreachable that no connection was made.
	Answered, Unreachable bool
	// Status is that of the reply, and Waited the time until its head came.
	Status int
	Waited time.Duration
}

// JudgeStatus returns the end of an attempt that brought a whole reply.
func (t *Target) JudgeStatus(status int) control.AttemptEnd {
	switch listed := t.Config.Ejection.Statuses; {
	case len(listed) == 0 && status < 400, len(listed) > 0 && !slices.Contains(listed, status):
		return control.EndServed
	case status < 500:
		return control.EndRejected
	}
	return control.EndFailed
}

// Pick chooses a server for an attempt, which must end in a Report and in the
// server's Done. Nil means that the upstream has none.
func (t *Target) Pick(now mono.Time, class adaptive.ClassKey, tried []*Server, affinity Affinity) (s *Server) {
	if b := t.balancer.Load(); len(b.members) > 1 && t.watched.has(class) {
		s = t.pickAroundOutliers(b, now, class, tried, affinity)
	} else {
		s = b.pick(now, tried, affinity, &outlierView{})
	}
	if s != nil {
		s.inFlight.Add(1)
	}
	return s
}

// PickAgain is Pick for a request that belongs with s. It reports whether s may have it.
func (t *Target) PickAgain(s *Server) bool {
	if !s.usable() || s.ejected.Load() || !t.balancer.Load().has(s) {
		return false
	}
	s.inFlight.Add(1)
	return true
}

func (t *Target) pickAroundOutliers(b *balancer, now mono.Time, class adaptive.ClassKey, tried []*Server, affinity Affinity) *Server {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := t.outliers.View(class)
	// A request that has failed once is not risked on a trial.
	mayTry := func(s *Server) bool { return len(tried) == 0 && s.usable() && b.has(s) && b.suits(affinity, s) }
	if s, ok := view.BeginTrial(time.Duration(now), t.outliers.Settings, mayTry); ok {
		return s
	}
	return b.pick(now, tried, affinity, &view)
}

// Report takes the end of an attempt, and ejects its server if that does worse than the others.
func (t *Target) Report(now mono.Time, a Attempt) {
	if !a.Answered {
		a.Waited = now.Sub(a.Began)
	}
	a.Server.traffic.count(&a)
	failed := a.End.Failed()
	if b := t.balancer.Load(); len(b.members) > 1 {
		a.Server.noteEnd(now, a.End)
		if a.Unreachable && slices.ContainsFunc(b.members, func(m member) bool { return t.shareName(m.Server, a.Server) }) {
			t.probe(a.Server)
		}
		if failed || t.watched.has(a.Class) {
			// When no server completes anything, it is not the requests that are at fault.
			excused := t.compare(b, now, a) && b.anyCompletes(now)
			// Nor must a backup wait for that to show.
			failed = failed && (!excused || a.Unreachable && b.primary != nil)
		}
	}
	if failed {
		a.Server.noteFailure(now, a)
		t.listIfFailing(now, a.Server)
	}
	if a.End.Failed() {
		t.wakeUp()
	}
}

// compare records an attempt, and reports whether it got no reply through its request's fault.
func (t *Target) compare(b *balancer, now mono.Time, a Attempt) (excused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := a.Server
	if s.holders == 0 {
		return false // it has left the upstream
	}
	attempt := control.Attempt[*Server]{Server: s, Class: a.Class, End: a.End, Took: now.Sub(a.Began), Quiet: s.quiet(now)}
	if change := t.outliers.Record(time.Duration(now), attempt, b.usable); change != (control.RotationChange{}) {
		t.applyChange(now, s, change)
	}
	return a.End.Failed() && !a.Answered && t.outliers.ExplainedByRequest(attempt)
}

// applyChange needs the Upstream's lock.
func (t *Target) applyChange(now mono.Time, s *Server, change control.RotationChange) {
	t.showEjection(s)
	requests := "some"
	if change.Whole {
		requests = "all"
	}
	if !change.Returned {
		t.Ejections.Add(1)
		t.log.Warn("server ejected: it fails requests that the others serve", "server", s.Name, "requests", requests, "for", change.EjectedFor)
		return
	}
	if change.Whole {
		s.backAt.Store(int64(now))
	}
	t.log.Info("server is back: it passed its trials", "server", s.Name, "requests", requests)
}

// showEjection needs the Upstream's lock.
func (u *Upstream) showEjection(s *Server) {
	whole, some := u.outliers.Ejected(s)
	s.ejected.Store(whole)
	s.partlyEjected.Store(some)
}

// refreshOutliers applies the target's settings, and drops what has gone stale.
func (t *Target) refreshOutliers(now mono.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outliers.Settings = t.Config.Ejection.EjectionSettings
	if len(t.balancer.Load().members) < 2 {
		t.outliers.Settings.Failures = 0 // ends the ejection of a server that is left alone
	}
	if t.outliers.Expire(time.Duration(now)) {
		for _, s := range t.servers {
			t.showEjection(s)
		}
	}
}
