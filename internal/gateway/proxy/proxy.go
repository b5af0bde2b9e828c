// Package proxy is the request path: it takes each request from routing to the
// last byte of its response. Start reading at pipeline.go.
package proxy

import (
	"log/slog"
	"sync/atomic"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/cache"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/compress"
	"example.com/plateau/internal/gateway/mirror"
	"example.com/plateau/internal/gateway/observe/logs"
	"example.com/plateau/internal/gateway/observe/metrics"
	"example.com/plateau/internal/gateway/observe/slo"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/gateway/observe/tracing"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/selfprotect"
	"example.com/plateau/internal/gateway/spool"
	"example.com/plateau/internal/gateway/static"
	"example.com/plateau/internal/gateway/upstream"
)

// A Proxy is the state that all requests share, whatever their listener and config.
// Its fields are set before the first call of Handlers, and do not change.
type Proxy struct {
	Log       *slog.Logger
	AccessLog *logs.Access
	Requests  *metrics.Requests
	Guard     *selfprotect.Guard
	Cache     *cache.Store
	Buffers   *spool.Store
	// Meter has the recent traffic, for the status report. Its zero value is ready.
	Meter   status.Meter
	Mirrors mirror.Registry

	Compressor *compress.Compressor

	throttle logs.Throttle
	files    static.Cache
	// longReplays counts the request bodies that keep more than maxReplay.
	longReplays atomic.Int32
	// refreshes are the requests that the cache makes by itself.
	refreshes backgroundGroup
	// copies are those for mirrors.
	copies backgroundGroup

	// last is what Handlers built for the config in force.
	last built
}

// Parts are the running components that the routes of one config refer to.
type Parts struct {
	Targets  map[*config.Upstream]*upstream.Target
	Auth     *auth.Generation
	Limits   *ratelimits.Registry
	Canaries *canary.Registry
	// Cache is nil if no route has one.
	Cache *cache.Policies
	// Exporter may be nil if the config has no tracing.
	Exporter *tracing.Exporter
	// Objectives are by the name of a route.
	Objectives map[string]*slo.Watch
	// Users counts the requests that are using Auth and Limits.
	Users *ConfigUsers
	// AltSvc has the value of that header for each listener that serves HTTP/3.
	AltSvc map[*config.Listener]string
	// Ports are those that the listeners are bound to.
	Ports map[*config.Listener]int
	// Challenges returns the answer to an open ACME challenge, or nil. It is nil without ACME.
	Challenges func(host, token string) []byte
}
