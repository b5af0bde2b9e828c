package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/admin"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/proxy"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/socket"
)

// ErrDraining refuses a change to a gateway that has stopped accepting. Until then it has requests to route.
var ErrDraining = errors.New("the gateway is shutting down")

// Reload puts cfg in force. Requests under way finish under the config they began
// with. After an error nothing has changed.
func (g *Gateway) Reload(cfg *config.Config) error {
	return g.ReloadFrom(func() (*config.Config, error) { return cfg, nil })
}

// ReloadFrom is Reload for a config that has yet to be read, so that a mistake
// in it shows in the metrics and the status like any other failure.
func (g *Gateway) ReloadFrom(load func() (*config.Config, error)) error {
	cfg, err := load()
	if err == nil {
		err = g.apply(cfg)
	}
	g.history.noteReload(err)
	return err
}

// SetServers replaces the servers of one upstream until the next reload, and leaves
// the routes as they are. After an error nothing has changed.
func (g *Gateway) SetServers(name string, list []spec.Server) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	if g.stopping.Load() {
		return ErrDraining
	}
	cfg, servers, err := g.Config().WithServers(name, list)
	if err == nil {
		err = checkCluster(cfg)
	}
	if err == nil {
		g.upstreams.SetServers(name, servers)
		g.history.noteChanged(cfg)
	}
	return err
}

func (g *Gateway) apply(cfg *config.Config) (err error) {
	if g.stopping.Load() {
		return ErrDraining
	}
	var next resources
	// Before the lock, so that a file system that hangs cannot hold up a shutdown.
	if cfg.AccessLog != nil {
		if next.accessLog, err = g.openAccessLog(cfg.AccessLog.File); err != nil {
			return fmt.Errorf("access log: %w", err)
		}
		next.undo = append(next.undo, func() { next.accessLog.Close() })
	}
	g.changing.Lock()
	defer g.changing.Unlock()
	if err := g.open(cfg, &next); err != nil {
		for _, undo := range next.undo {
			undo()
		}
		return err
	}
	g.commit(cfg, &next)
	g.inherited = HandoverState{}
	return nil
}

// resources are the parts of a config that can fail to open.
type resources struct {
	listeners []*listener
	admin     *adminListener
	accessLog io.WriteCloser
	// undo closes those that the config in force does not have.
	undo []func()
}

func (g *Gateway) open(cfg *config.Config, next *resources) (err error) {
	if g.stopping.Load() {
		return ErrDraining
	}
	if err := checkCluster(cfg); err != nil {
		return err
	}
	for _, settings := range cfg.Listeners {
		l, err := g.openListener(settings, next)
		if err != nil {
			return fmt.Errorf("listener %s: %w", settings.Name, err)
		}
		next.listeners = append(next.listeners, l)
	}

	if cfg.Admin != nil {
		if next.admin, err = g.openAdmin(cfg.Admin, next); err != nil {
			return fmt.Errorf("admin listener: %w", err)
		}
	}
	return nil
}

// commit switches to cfg, and then lets go of what only the old config needed.
// It cannot fail.
func (g *Gateway) commit(cfg *config.Config, next *resources) {
	g.cluster.Configure(cfg.Kubernetes)
	targets, commitUpstreams := g.upstreams.Prepare(cfg)
	redis := g.connectRedis(cfg.Redis)
	policies := g.auth.Prepare(cfg, redis, targets)
	g.limits.Configure(cfg.Limits, redis)
	g.canaries.Configure(cfg.Routes, redis)
	g.telemetry.configure(cfg)
	g.proxy.Buffers.Configure(cfg.Buffers)
	answerChallenge, commitACME := g.configureACME(cfg, next.listeners, redis)
	oldUsers := g.users
	g.users = new(proxy.ConfigUsers)
	handlers := g.proxy.Handlers(cfg, &proxy.Parts{
		Targets:    targets,
		Auth:       policies,
		Limits:     g.limits,
		Canaries:   g.canaries,
		Cache:      g.proxy.Cache.Configure(cfg, g.proxy.Guard.MemoryLimit()),
		Exporter:   g.telemetry.exporter.Load(),
		Objectives: *g.telemetry.watches.Load(),
		Users:      g.users,
		AltSvc:     altSvc(next.listeners),
		Ports:      ports(next.listeners),
		Challenges: answerChallenge,
	})
	if next.accessLog != nil {
		g.proxy.AccessLog.Redirect(next.accessLog)
	}
	g.setLimits(cfg)
	g.restore(g.inherited.Overrides, targets)
	oldListeners := *g.listeners.Swap(&next.listeners)
	oldAdmin := g.admin.Swap(next.admin)
	g.history.noteLoaded(cfg)
	for i, l := range next.listeners {
		if g.draining.Load() {
			l.EndKeepAlive()
		}
		l.Configure(&front.Settings{
			Listener:  l.config,
			TLSConfig: l.tlsConfig,
			QUIC:      l.quic,
			Handler:   handlers[i],
			Log:       g.log.With("listener", l.config.Name),
			Report:    g.proxy.TroubleLogger(l.config.Name),
		})
	}
	if next.admin != nil {
		next.admin.Configure(cfg.Admin)
	}

	commitUpstreams()
	commitACME()
	stopAuth, oldRedis := policies.Commit(), g.redis.Swap(redis)
	g.retireConfig(oldUsers.Any, func() {
		if stopAuth(); oldRedis != nil && oldRedis != redis {
			oldRedis.Close()
		}
	})
	for _, old := range oldListeners {
		if !slices.ContainsFunc(next.listeners, func(l *listener) bool { return l.Listener == old.Listener }) {
			old.Close()
			g.background.Go(func() { old.Retire(g.ctx) })
		}
	}
	if oldAdmin != nil && oldAdmin != next.admin {
		g.retireAdmin(oldAdmin)
	}
}

// connectRedis keeps the connection in force if it suits the settings.
func (g *Gateway) connectRedis(settings *config.Redis) *redisconn.Conn {
	if settings == nil {
		return nil
	}
	if current := g.redis.Load(); current != nil && current.CanReuseFor(settings) {
		return current
	}
	return redisconn.Open(settings, g.log)
}

// setLimits derives the caps that cfg leaves open. Every request needs one
// descriptor for its client and one for its server, and some are left over for
// listeners, pipes, logs, DNS, the admin listener and clients that wait.
func (g *Gateway) setLimits(cfg *config.Config) {
	descriptors := socket.DescriptorLimit()
	spare := 2*admin.MaxConnections + 2*len(cfg.Listeners) + socket.PipeDescriptors() + front.MaxWaiting
	derived := (descriptors - min(descriptors/4, spare)) / 2
	if cfg.MaxConnections > descriptors {
		g.log.Warn("max_connections is above the limit on open files; raise that limit",
			"max_connections", cfg.MaxConnections, "open_files", descriptors)
	}
	g.clients.SetLimits(cmp.Or(cfg.MaxConnections, derived), 2*derived)

	protection := cfg.SelfProtection
	protection.MaxInFlight = cmp.Or(protection.MaxInFlight, max(derived, cfg.MaxConnections))
	g.selfProtection.configure(protection)
}
