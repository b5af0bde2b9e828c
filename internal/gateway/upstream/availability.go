package upstream

import (
	"sync/atomic"
	"time"

	"example.com/plateau/internal/control"
	"example.com/plateau/internal/sys/mono"
)

// availability is whether a server should get requests. It is read without a lock.
type availability struct {
	// unhealthy is the verdict of the health checks.
	unhealthy atomic.Bool
	// probing says that the address has yet to take a probe's connection, and
	// unreachable that it has also failed to take one.
	probing, unreachable atomic.Bool
	// takenOut is an operator's.
	takenOut atomic.Bool
	// ejected and partlyEjected repeat what the Upstream's outliers say, for reports.
	ejected, partlyEjected atomic.Bool
	// backAt is when the server returned. Zero means that it was there from the start.
	backAt atomic.Int64

	// streak counts the health checks in a row that disagree with unhealthy. It
	// needs the Upstream's lock.
	streak int
	// checkedAt is when the last health check was started.
	checkedAt atomic.Int64
}

// usable reports whether the server may get requests, ejections apart.
func (s *Server) usable() bool {
	return !s.unhealthy.Load() && !s.takenOut.Load() && !s.probing.Load()
}

// Available reports whether the server is healthy, answers, and is neither ejected
// nor taken out.
func (s *Server) Available(now mono.Time) bool {
	return !s.unhealthy.Load() && !s.takenOut.Load() && !s.unreachable.Load() && !s.ejected.Load() && !s.failing(now)
}

// Condition returns the server's state, as the status reports it.
func (s *Server) Condition(now mono.Time) string {
	switch {
	case s.takenOut.Load():
		return "taken_out"
	case s.unhealthy.Load():
		return "unhealthy"
	case s.ejected.Load():
		return "ejected"
	case s.failing(now), s.unreachable.Load():
		return "failing"
	case s.partlyEjected.Load():
		return "partly_ejected"
	}
	return "up"
}

// share is the part of its usual traffic that the server should get.
func (s *Server) share(now mono.Time, slowStart time.Duration) float64 {
	if backAt := mono.Time(s.backAt.Load()); backAt != 0 {
		return control.SlowStartShare(now.Sub(backAt), slowStart)
	}
	return 1
}
