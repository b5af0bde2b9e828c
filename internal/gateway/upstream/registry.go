// Package upstream keeps the servers behind each upstream, as a set of addresses
// that follows DNS or Kubernetes, and chooses among them.
package upstream

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/plateau/dnscache"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/kube"
)

// A Registry holds the upstreams of a gateway. An upstream outlives a reload
// that keeps its name, and with it go its connections and what it has learned.
// Only All may be called while another method runs.
type Registry struct {
	log     *slog.Logger
	byName  atomic.Pointer[map[string]*Upstream]
	dns     *resolver
	cluster *kube.Cluster
}

// NewRegistry returns a registry with no upstreams. Logging must not block.
func NewRegistry(log *slog.Logger, cluster *kube.Cluster) *Registry {
	r := &Registry{log: log, cluster: cluster, dns: startResolver(dnscache.Config{}, log)}
	r.byName.Store(&map[string]*Upstream{})
	return r
}

// Prepare returns the target for each upstream in cfg, ready for requests. One that
// is unchanged is kept as it is. Nothing changes for requests under the old config, but for
// discovered servers. Call commit once those under the new one have begun, to let go of what
// only the old one needed.
func (r *Registry) Prepare(cfg *config.Config) (targets map[*config.Upstream]*Target, commit func()) {
	oldDNS, old := r.dns, *r.byName.Load()
	if !slices.Equal(r.dns.servers, cfg.DNS.Servers) {
		r.dns = startResolver(dnscache.Config{Servers: cfg.DNS.Servers}, r.log)
	}

	var resolving sync.WaitGroup
	next := make(map[string]*Upstream, len(cfg.Upstreams))
	targets = make(map[*config.Upstream]*Target, len(cfg.Upstreams))
	for _, settings := range cfg.Upstreams {
		u := old[settings.Name]
		if u == nil {
			u = newUpstream(settings.Name, r.log)
		}
		target := u.current
		switch reusable := target != nil && r.dns == oldDNS && target.hasSettingsOf(settings); {
		case reusable && target.hasServers(settings.Servers):
		case reusable && settings.Discovered:
			resolving.Go(func() { target.replaceServers(settings.Servers) })
		default:
			target = u.newTarget(settings, r.dns.Cache, r.cluster)
			resolving.Go(func() { target.setServers(settings.Servers) })
		}
		next[settings.Name], targets[settings] = u, target
	}
	resolving.Wait()

	return targets, func() {
		r.byName.Store(&next)
		for _, target := range targets {
			target.switchTo(target)
		}
		for name, u := range old {
			if next[name] == nil {
				u.switchTo(nil)
			}
		}
		if oldDNS != r.dns {
			oldDNS.Close()
		}
	}
}

// SetServers replaces the servers of an upstream of the config in force. Those that
// stay keep their connections and health.
func (r *Registry) SetServers(name string, servers []config.Server) {
	(*r.byName.Load())[name].current.replaceServers(servers)
}

// All returns the upstreams of the config in force.
func (r *Registry) All() []*Upstream { return slices.Collect(maps.Values(*r.byName.Load())) }

// Close ends all background work, and closes each connection once it is unused.
func (r *Registry) Close() {
	for _, u := range r.All() {
		u.switchTo(nil)
	}
	r.dns.Close()
}
