// Package gateway is the gateway's life cycle: start, reload, listeners, status and
// shutdown. Requests are handled in package proxy.
package gateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/acme"
	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/cache"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/compress"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/kube"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/metrics"
	"example.com/plateau/internal/gateway/proxy"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/selfprotect"
	"example.com/plateau/internal/gateway/spool"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/redisconn"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/memlimit"
	"example.com/plateau/prom"
)

// Options are what a gateway takes from its process.
type Options struct {
	// Log is told of failures and changes. Nil means slog's default.
	Log *slog.Logger
	// Stdout takes an access log that names no file. Nil means nowhere.
	Stdout io.Writer
	// Memory knows the process's memory limit. Nil means that there is none.
	Memory *memlimit.Governor
	// AdminRoutes are the process's own, by ServeMux pattern.
	AdminRoutes map[string]http.Handler
	// Inherited is what the process before this one has left. Start removes
	// from it the sockets that it takes.
	Inherited HandoverState
}

// A Gateway serves one config at a time.
type Gateway struct {
	log      *slog.Logger
	logQueue *logs.Queue
	stdout   io.Writer

	registry *prometheus.Registry
	started  time.Time

	proxy     proxy.Proxy
	clients   *front.Group
	upstreams *upstream.Registry
	cluster   *kube.Cluster
	auth      *auth.Registry
	limits    *ratelimits.Registry
	canaries  *canary.Registry
	telemetry *telemetry
	acme      *acme.Manager
	redis     atomic.Pointer[redisconn.Conn] // nil if the config has none
	listeners atomic.Pointer[[]*listener]
	admin     atomic.Pointer[adminListener]
	draining  atomic.Bool
	stopping  atomic.Bool // Shutdown has begun
	history   history

	selfProtection selfProtection
	processRoutes  map[string]http.Handler
	inherited      HandoverState // empty once started

	// changing is held by Reload, SetServers and Shutdown.
	changing   sync.Mutex
	users      *proxy.ConfigUsers // of the config in force
	retired    <-chan struct{}    // closed once all earlier configs have been retired
	ctx        context.Context    // done once the gateway has stopped
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Start opens the listeners of cfg and serves them.
func Start(cfg *config.Config, options Options) (*Gateway, error) {
	g := &Gateway{
		stdout:   options.Stdout,
		started:  time.Now(),
		registry: prometheus.NewRegistry(),
		users:    new(proxy.ConfigUsers),

		processRoutes: options.AdminRoutes,
		inherited:     options.Inherited,
	}
	if options.Log == nil {
		options.Log = slog.Default()
	}
	if g.stdout == nil {
		g.stdout = io.Discard
	}
	g.logQueue, g.log = logs.NewQueue(options.Log)
	g.proxy.Log = g.log
	g.proxy.Requests = metrics.NewRequests()
	g.proxy.Buffers = new(spool.Store)
	g.proxy.Cache = cache.NewStore(g.log)
	g.proxy.AccessLog = logs.NewAccess(g.log)
	g.cluster = kube.NewCluster(g.log, options.Inherited.Overrides.Pods)
	g.upstreams = upstream.NewRegistry(g.log, g.cluster)
	g.auth = auth.NewRegistry(g.log)
	g.limits = ratelimits.NewRegistry(g.log)
	memoryLimit := func() int64 { return 0 }
	if options.Memory != nil {
		memoryLimit = options.Memory.Limit
		options.Memory.SetCache(g.proxy.Cache.Memory)
		g.registry.MustRegister(prom.NewMemlimitCollector(options.Memory))
	}
	g.proxy.Guard = selfprotect.New(g.log, memoryLimit, g.closeIdleUpstream)
	g.proxy.Compressor = compress.New(g.proxy.Guard)
	g.clients = g.proxy.Guard.Clients
	g.selfProtection.guard = g.proxy.Guard
	g.listeners.Store(&[]*listener{})
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.canaries = canary.NewRegistry(g.log)
	g.telemetry = g.startTelemetry()
	g.acme = acme.NewManager(g.log)
	g.registry.MustRegister(
		g.proxy.Requests,
		g.proxy.Compressor,
		g.proxy.Buffers,
		&g.proxy.Mirrors,
		lifecycleMetrics{g},
		certificateMetrics{g},
		g.auth,
		g.limits,
		g.canaries,
		g.cluster,
		g.proxy.Cache,
		metrics.State{Guard: g.proxy.Guard, Clients: g.clients, Listeners: g.listenersByName, Upstreams: g.upstreams, AccessLog: g.proxy.AccessLog},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)

	if err := g.apply(cfg); err != nil {
		return nil, errors.Join(err, g.Shutdown(context.Background()))
	}
	g.cluster.Started()
	g.background.Go(func() { mono.Every(g.ctx, time.Second, g.refreshFiles) })
	g.background.Go(func() { g.proxy.Guard.Run(g.ctx) })
	return g, nil
}

// refreshFiles takes up renewed certificates and ticket keys.
func (g *Gateway) refreshFiles() {
	for _, l := range *g.listeners.Load() {
		l.refreshFiles(g.log)
	}
}

func (g *Gateway) listenersByName() map[string]*front.Listener {
	byName := map[string]*front.Listener{}
	for _, l := range *g.listeners.Load() {
		byName[l.config.Name] = l.Listener
	}
	return byName
}

// Addr returns the address of the named listener, or nil if there is none.
func (g *Gateway) Addr(name string) net.Addr {
	if l := g.listenersByName()[name]; l != nil {
		return l.Addr()
	}
	return nil
}

// AdminAddr returns the address of the admin listener, or nil if there is none.
func (g *Gateway) AdminAddr() net.Addr {
	if server := g.admin.Load(); server != nil {
		return server.Addr()
	}
	return nil
}

// Config returns the config in force.
func (g *Gateway) Config() *config.Config { return g.history.read().config }

// BeginDrain fails readiness and ends keep-alive. New connections are still
// served until Shutdown, since a balancer takes a while to notice.
func (g *Gateway) BeginDrain() {
	g.draining.Store(true)
	g.changing.Lock()
	defer g.changing.Unlock()
	for _, l := range *g.listeners.Load() {
		l.EndKeepAlive()
	}
}

// Drain is BeginDrain and, after the delay, a Shutdown within the timeout. A ctx that is
// done cuts both short.
func (g *Gateway) Drain(ctx context.Context, delay, timeout time.Duration) error {
	if g.ctx.Err() != nil {
		return nil
	}
	g.BeginDrain()
	g.log.Info("draining", "delay", delay, "timeout", timeout)
	mono.Sleep(ctx, delay)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return g.Shutdown(ctx)
}

// Shutdown stops accepting and lets requests finish. When ctx is done it ends
// those that are left, and returns the context's error if there were any.
func (g *Gateway) Shutdown(ctx context.Context) error {
	g.draining.Store(true)
	g.stopping.Store(true)
	g.changing.Lock()
	defer g.changing.Unlock()
	if g.ctx.Err() != nil {
		return nil
	}
	for _, l := range *g.listeners.Load() {
		l.Close()
	}
	g.acme.Close() // with no listener, an order could only fail
	err := g.clients.Drain(ctx)

	g.stop()
	g.proxy.StopBackground()
	g.background.Wait()
	g.proxy.Cache.Close()
	g.canaries.Close()
	g.telemetry.close()
	g.upstreams.Close()
	g.cluster.Close()
	g.auth.Close()
	if redis := g.redis.Load(); redis != nil {
		redis.Close()
	}
	if server := g.admin.Load(); server != nil {
		server.Close()
	}
	g.proxy.AccessLog.Close()
	g.logQueue.Close()
	return err
}

// idleBatch is how many of a pool's idle connections are closed at a time.
const idleBatch = 8

// closeIdleUpstream frees some descriptors, and reports whether there were any to free.
func (g *Gateway) closeIdleUpstream() bool {
	closed := 0
	for _, u := range g.upstreams.All() {
		for _, server := range u.Servers() {
			closed += server.Pool.CloseIdle(idleBatch)
		}
	}
	return closed > 0
}
