package upstream

import (
	"slices"
	"time"

	"example.com/plateau/internal/sys/mono"
)

// A name may have addresses that this machine cannot reach, as IPv6 ones are on a host
// without IPv6. Ejection would spend requests on finding that out, and may take out only
// some. So where a name has several addresses, each gets requests only while it is known
// to take connections, and a probe finds out.

const (
	// The pauses between the probes of an address double between these.
	firstProbePause = 250 * time.Millisecond
	lastProbePause  = 4 * time.Second
	// firstProbeWait is how long a new config waits for its first probes.
	firstProbeWait = 250 * time.Millisecond
)

// probe keeps requests from s until it takes a connection. The channel is closed after
// the first try. It is nil if s is being probed already.
func (u *Upstream) probe(s *Server) <-chan struct{} {
	if s.probing.Swap(true) {
		return nil
	}
	tried := make(chan struct{})
	go func() {
		err := s.Pool.Probe(s.ctx)
		s.unreachable.Store(err != nil)
		s.probing.Store(err != nil)
		if close(tried); err != nil && s.ctx.Err() == nil {
			u.log.Warn("an address takes no connections; the others of its name get its requests", "server", s.Name, "error", err)
			u.probeUntilReached(s)
		}
	}()
	return tried
}

func (u *Upstream) probeUntilReached(s *Server) {
	for pause := firstProbePause; mono.Sleep(s.ctx, pause); pause = min(2*pause, lastProbePause) {
		if s.Pool.Probe(s.ctx) == nil {
			s.Answered()
			s.unreachable.Store(false)
			s.probing.Store(false)
			u.log.Info("an address takes connections again", "server", s.Name)
			return
		}
	}
}

func awaitProbes(probes []<-chan struct{}) {
	timeout := time.After(firstProbeWait)
	for _, tried := range probes {
		select {
		case <-tried:
		case <-timeout:
			return
		}
	}
}

// shareName reports whether a and b are addresses of one name. Discovered servers count as such.
func (t *Target) shareName(a, b *Server) bool {
	return a != b && a.key.address.Network == "tcp" && (t.Config.Discovered || a.key.authority == b.key.authority)
}

// HasAnotherAddress reports whether the name behind s, or a backup, has an address that
// may take connections and is not among those tried.
func (t *Target) HasAnotherAddress(s *Server, tried []*Server) bool {
	return slices.ContainsFunc(t.balancer.Load().members, func(m member) bool {
		return (m.backup || t.shareName(m.Server, s)) && !m.takenOut.Load() && !m.unreachable.Load() && !slices.Contains(tried, m.Server)
	})
}

// HasAnotherServer reports whether a server is available that is neither s nor among those tried.
func (t *Target) HasAnotherServer(now mono.Time, s *Server, tried []*Server) bool {
	return slices.ContainsFunc(t.balancer.Load().members, func(m member) bool {
		return m.Server != s && m.Available(now) && !slices.Contains(tried, m.Server)
	})
}
