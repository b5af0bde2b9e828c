package upstream

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/control"
	"example.com/plateau/internal/transport"
)

// An Upstream is what lasts of an upstream from one config to the next.
type Upstream struct {
	Name string
	// Reused and Fresh count attempts by the connection that they got.
	Reused, Fresh atomic.Uint64
	// Retries counts attempts after a request's first, and RetriesDenied those
	// that the budget did not allow.
	Retries, RetriesDenied atomic.Uint64
	Ejections              atomic.Uint64
	// Limiter is the adaptive limit on requests in flight.
	Limiter *adaptive.Limiter

	log     *slog.Logger
	current *Target // only the Registry's caller touches it
	watched watchedKeys

	// refreshDue says that a refresh is scheduled. refreshing guards refreshed, which is the target in force.
	refreshDue atomic.Bool
	refreshing sync.Mutex
	refreshed  *Target

	mu       sync.Mutex
	servers  map[serverKey]*Server
	failing  []*Server // see logFailing
	outliers control.Outliers[*Server]
	breaker  control.Breaker
	// breakerOff keeps requests under an older config from opening the breaker.
	breakerOff bool
	budget     control.RetryBudget
	budgeted   uint64   // retries that the budget has paid for
	takenOut   []string // by an operator
	// check and lastDial are those of the config in force, or nil.
	check    *config.HealthCheck
	lastDial *dialSettings
}

// A Server is one address of an upstream.
type Server struct {
	// Name is the address, for logs and metrics.
	Name string
	// Authority is the Host header that names the server.
	Authority []byte
	Pool      *transport.Pool

	availability
	noReplyTimer
	inFlight atomic.Int64
	traffic  trafficCounts
	checking atomic.Bool // a health check is under way
	key      serverKey
	holders  int // the Targets that list it, under the Upstream's lock

	// ctx ends when no Target lists the server. Its checks and probes outlast a reload.
	ctx    context.Context
	cancel context.CancelFunc
}

// A serverKey holds everything that makes two servers' connections interchangeable.
type serverKey struct {
	scheme    config.Scheme
	address   config.Address
	authority string
	dial      *dialSettings
}

func newUpstream(name string, log *slog.Logger) *Upstream {
	log = log.With("upstream", name)
	u := &Upstream{Name: name, Limiter: adaptive.New(adaptive.GateSettings{}, log), log: log, servers: map[serverKey]*Server{}}
	u.outliers.CopyKeysTo(&u.watched)
	return u
}

// switchTo makes next the target that is kept up to date, and stops the last.
func (u *Upstream) switchTo(next *Target) {
	if u.current == next {
		return
	}
	if u.current != nil {
		u.current.stop()
	}
	if u.current = next; next != nil {
		next.start()
	}
}

// hold returns the server for key, and whether it is new.
func (u *Upstream) hold(key serverKey) (s *Server, created bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if s = u.servers[key]; s == nil {
		s = &Server{Name: key.address.String(), Authority: []byte(key.authority), Pool: transport.NewPool(key.dialer()), key: key}
		s.ctx, s.cancel = context.WithCancel(context.Background())
		u.inheritHealth(s)
		u.servers[key], created = s, true
		u.updateRotation(s)
	}
	s.holders++
	return s, created
}

// release undoes a hold. A server that nobody holds finishes its requests and
// closes its connections.
func (u *Upstream) release(s *Server) (unused bool) {
	u.mu.Lock()
	s.holders--
	unused = s.holders == 0
	if unused {
		delete(u.servers, s.key)
		u.outliers.Remove(s)
	}
	u.mu.Unlock()
	if unused {
		s.cancel()
		s.Pool.Close()
	}
	return unused
}

// Servers returns the servers that requests may be sent to.
func (u *Upstream) Servers() []*Server {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Values(u.servers))
}

// InFlight returns how many attempts the server is working on.
func (s *Server) InFlight() int { return int(s.inFlight.Load()) }

// Done ends an attempt that Pick began.
func (s *Server) Done() { s.inFlight.Add(-1) }
