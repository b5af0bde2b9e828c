package upstream

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/plateau/dnscache"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/kube"
	"example.com/plateau/internal/sys/mono"
)

// refreshInterval is how often names are looked up in the cache, which renews
// them by their own TTLs, files are checked for renewal, and failures expire.
const refreshInterval = 500 * time.Millisecond

// withdrawalGrace is how long requests go on connecting to an address that has left the list, before they
// turn to another. A pod's address goes silent when it ends, so they would wait for the whole timeout.
const withdrawalGrace = 250 * time.Millisecond

// A Target is an upstream with one set of settings. It lasts while configs leave those alone.
type Target struct {
	*Upstream
	// Config has the servers that the target began with. The present ones are in entries.
	Config *config.Upstream

	dial    *dialSettings
	dns     *dnscache.Cache
	cluster *kube.Cluster
	// updating guards entries and named, which are those of them that DNS resolves.
	updating sync.Mutex
	entries  []entry
	named    []*entry
	balancer atomic.Pointer[balancer]

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

func (u *Upstream) newTarget(settings *config.Upstream, dns *dnscache.Cache, cluster *kube.Cluster) *Target {
	t := &Target{Upstream: u, Config: settings, dns: dns, cluster: cluster}
	if u.current != nil && u.current.dial.canReuseFor(settings) {
		t.dial = u.current.dial
	} else {
		t.dial = newDialSettings(settings)
	}
	t.balancer.Store(newBalancer(settings, nil))
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// setServers returns once they are resolved, or that has taken too long.
func (t *Target) setServers(servers []config.Server) {
	t.updating.Lock()
	defer t.updating.Unlock()
	t.setEntries(servers)
	t.resolveAll()
}

// replaceServers is setServers for a target that is in force.
func (t *Target) replaceServers(servers []config.Server) {
	t.setServers(servers)
	t.refreshOutliers(mono.Now())
	t.wakeUp() // there may be names to follow now
}

func (t *Target) hasServers(servers []config.Server) bool {
	t.updating.Lock()
	defer t.updating.Unlock()
	return slices.EqualFunc(t.entries, servers, func(e entry, s config.Server) bool { return e.Server == s })
}

// hasSettingsOf overlooks the servers.
func (t *Target) hasSettingsOf(settings *config.Upstream) bool {
	if t.Config == settings {
		return true
	}
	old := *t.Config
	old.Servers, old.TLS = settings.Servers, settings.TLS // compared apart
	return t.dial.canReuseFor(settings) && reflect.DeepEqual(&old, settings)
}

func (t *Target) start() {
	t.Limiter.Configure(t.Config.Overload, t.log)
	t.mu.Lock()
	if t.breakerOff = t.Config.Breaker == nil; t.breakerOff {
		t.breaker.Reset()
	}
	t.check, t.lastDial = t.Config.HealthCheck, t.dial
	t.mu.Unlock()
	t.refreshOutliers(mono.Now())
	t.logFailing(mono.Now()) // reloads may come faster than the ticks
	if check := t.Config.HealthCheck; check != nil {
		t.background.Go(func() { t.checkHealth(check) })
	} else {
		for _, m := range t.balancer.Load().members {
			m.unhealthy.Store(false)
		}
	}
	t.setRefreshed(t)
	if t.needsRefresh() {
		t.wakeUp()
	}
}

// setRefreshed waits for a refresh that is under way.
func (u *Upstream) setRefreshed(t *Target) {
	u.refreshing.Lock()
	defer u.refreshing.Unlock()
	u.refreshed = t
}

// refresh schedules itself again while there is something to refresh. So an idle
// upstream whose servers are IP addresses or sockets has no timer and no goroutine.
func (u *Upstream) refresh() {
	u.refreshing.Lock()
	defer u.refreshing.Unlock()
	u.refreshDue.Store(false)
	t := u.refreshed
	if t == nil {
		return
	}
	t.followNames()
	t.dial.refresh(t.log)
	t.refreshOutliers(mono.Now())
	t.logFailing(mono.Now())
	if t.needsRefresh() {
		t.wakeUp()
	}
}

func (t *Target) needsRefresh() bool {
	t.updating.Lock()
	defer t.updating.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.named) > 0 || t.dial.hasFiles() || t.watched.used.Load() > 0 || len(t.failing) > 0
}

// wakeUp schedules a refresh, unless one is due already. It takes no lock.
func (u *Upstream) wakeUp() {
	if !u.refreshDue.Load() && u.refreshDue.CompareAndSwap(false, true) {
		time.AfterFunc(refreshInterval, u.refresh)
	}
}

// stop lets go of the servers. Requests that still have the target can use them.
func (t *Target) stop() {
	t.cancel()
	t.setRefreshed(nil)
	t.updating.Lock() // a change of pods may be under way
	unsubscribe(t.entries)
	t.updating.Unlock()
	t.background.Wait()
	for _, m := range t.balancer.Load().members {
		t.release(m.Server)
	}
}

// rebalance brings the servers in line with the entries. It returns the probes that it began.
func (t *Target) rebalance() (probes []<-chan struct{}) {
	var members []member
	joining := len(t.Servers()) > 0
	for _, e := range t.entries {
		for _, address := range e.addresses {
			server, created := t.hold(serverKey{e.Scheme, address, e.Authority, t.dial})
			members = append(members, member{Server: server, weight: e.Weight, backup: e.Backup})
			if created && len(e.addresses) > 1 {
				probes = append(probes, t.probe(server))
			}
			if created && joining {
				server.backAt.Store(int64(mono.Now()))
			}
			if created && t.Config.WarmConnections > 0 {
				t.background.Go(func() { t.warm(server) })
			}
		}
	}
	next := newBalancer(t.Config, members)
	if cookie := t.Config.Cookie; cookie != nil {
		next.tokens = newTokens(t.Name, cookie.Secret, members, t.balancer.Load().tokens)
	}
	for _, m := range t.balancer.Swap(next).members {
		if gone := t.release(m.Server); gone && t.HasAnotherAddress(m.Server, nil) {
			time.AfterFunc(withdrawalGrace, m.Pool.Withdraw)
		}
	}
	return probes
}

func (t *Target) warm(s *Server) {
	for range t.Config.WarmConnections {
		if err := s.Pool.Warm(t.ctx); err != nil {
			if t.ctx.Err() == nil {
				t.log.Warn("cannot open a warm connection", "server", s.Name, "error", err)
			}
			return
		}
	}
}
