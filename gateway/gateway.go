// Package gateway runs Plateau's gateway inside your own program: start it with a
// [spec.Spec], apply new ones while it serves, and shut it down.
//
// It is the gateway of `plateau serve`, with the same defaults, checks and overload
// protection. It handles no signals and sets no memory limit: those are the program's.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	core "example.com/plateau/internal/gateway"
	"example.com/plateau/internal/variable"
	"example.com/plateau/memlimit"
)

// Options are what a gateway takes from its program. The zero value is ready to use.
type Options struct {
	// Logger gets warnings about a spec, failures and changes. Nil means slog's default.
	Logger *slog.Logger

	// Memory knows the process's memory limit. The gateway sizes its cache by it, and sheds
	// requests before it is reached. Nil means that there is none.
	Memory *memlimit.Governor

	// OnBadRoute lets a route with a mistake fail alone, so that the rest of its spec is
	// applied. Start and Apply call it before they return, with the route's index in
	// the spec. Nil means that such a route fails the whole spec.
	//
	// The route answers 500, so that its requests do not reach a less protected route.
	// If it has no valid match, or an earlier route has one of its matches, it is left out.
	// A route that keeps clients out, and cannot be closed in that way, fails the whole spec.
	OnBadRoute func(index int, mistakes spec.Errors)
}

// A Gateway serves one spec at a time. Its methods are safe for concurrent use.
type Gateway struct {
	options Options
	core    *core.Gateway
	memo    config.Memo
	// warnings are those of the spec in force. They are not repeated with every change.
	warnings atomic.Pointer[[]string]
}

// Check returns the mistakes in s, or nil. It opens no socket, so a program can try
// one owner's part of a spec before it applies the whole.
func Check(s *spec.Spec) spec.Errors {
	_, err := config.Build(s, config.Options{})
	mistakes, _ := errors.AsType[spec.Errors](err)
	return mistakes
}

// Literal escapes text for a field that takes variables, such as a header's value, so that it is used as it is.
func Literal(text string) string { return variable.Escape(text) }

// Start opens the listeners of s, and serves them in the background until Shutdown.
// The error is a [spec.Errors] if s has mistakes. The gateway keeps no reference to s.
func Start(s *spec.Spec, options Options) (*Gateway, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	g := &Gateway{options: options}
	cfg, err := g.build(s)
	if err != nil {
		return nil, err
	}
	if g.core, err = core.Start(cfg, core.Options{Log: options.Logger, Stdout: os.Stdout, Memory: options.Memory}); err != nil {
		return nil, err
	}
	g.report(cfg)
	return g, nil
}

// Apply puts s in force for all later requests. Those under way finish under the spec that
// they began with. Listeners, connections, health and learned limits are kept where
// s leaves them unchanged, and named routes that are unchanged cost little. After an
// error nothing has changed.
func (g *Gateway) Apply(s *spec.Spec) error {
	cfg, err := g.build(s)
	if err = g.core.ReloadFrom(func() (*config.Config, error) { return cfg, err }); err != nil {
		return err
	}
	g.report(cfg)
	return nil
}

// SetServers replaces the servers of one upstream until the next Apply, without building
// the routes again. Servers that stay keep their connections and health, and those that
// go finish their requests. With no servers, requests get status 503.
//
// It fails, and changes nothing, if routes depend on the change: if another upstream
// has exactly the present servers, or has one of the new ones. Use Apply then.
func (g *Gateway) SetServers(upstream string, servers []spec.Server) error {
	return g.core.SetServers(upstream, servers)
}

// Addr returns the address of the named listener, or nil if there is none.
func (g *Gateway) Addr(listener string) net.Addr { return g.core.Addr(listener) }

// AdminAddr returns the address of the admin listener, or nil if there is none.
func (g *Gateway) AdminAddr() net.Addr { return g.core.AdminAddr() }

// Shutdown fails readiness, keeps serving for the spec's DrainDelay, stops accepting, and
// lets requests finish. After its DrainTimeout, or once ctx is done, it ends those that
// are left, and returns a context's error if there were any. A second call waits for the first.
// Changes still apply during the delay.
func (g *Gateway) Shutdown(ctx context.Context) error {
	cfg := g.core.Config()
	return g.core.Drain(ctx, cfg.DrainDelay, cfg.DrainTimeout)
}

func (g *Gateway) build(s *spec.Spec) (*config.Config, error) {
	return config.Build(s, config.Options{IsolateRoutes: g.options.OnBadRoute != nil, Memo: &g.memo})
}

func (g *Gateway) report(cfg *config.Config) {
	last := g.warnings.Swap(&cfg.Warnings)
	for _, warning := range cfg.Warnings {
		if last == nil || !slices.Contains(*last, warning) {
			g.options.Logger.Warn(warning)
		}
	}
	for _, index := range slices.Sorted(maps.Keys(cfg.Rejected)) {
		g.options.OnBadRoute(index, cfg.Rejected[index])
	}
}
