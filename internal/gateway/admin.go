package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/admin"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/gateway/upstream"
)

// An adminListener is the admin listener's socket and its server.
type adminListener struct {
	*admin.Server
	socket *boundSocket
}

// openAdmin keeps the admin listener in force, if that has the address.
func (g *Gateway) openAdmin(settings *config.Admin, next *resources) (*adminListener, error) {
	key := socketKey("", settings.Address)
	if current := g.admin.Load(); current != nil && current.socket.key == key {
		return current, nil
	}
	bound, err := g.bind(key, settings.Address, false)
	if err != nil {
		return nil, err
	}
	server := admin.New(bound.Listener, admin.Sources{
		Metrics: g.registry,
		Ready:   g.ready,
		Routes:  g.adminRoutes(),
		Log:     g.log,
	})
	next.undo = append(next.undo, server.Close)
	return &adminListener{server, bound}, nil
}

// adminRoutes are served behind the admin listener's checks, by ServeMux pattern.
func (g *Gateway) adminRoutes() map[string]http.Handler {
	routes := map[string]http.Handler{
		"GET /status":       http.HandlerFunc(g.serveStatus),
		"POST /take-out":    admin.Action(g.rotate((*upstream.Upstream).TakeOut)),
		"POST /put-back":    admin.Action(g.rotate((*upstream.Upstream).PutBack)),
		"POST /observe":     admin.Action(g.observe),
		"POST /cache/purge": http.HandlerFunc(g.proxy.Cache.ServePurge),
	}
	maps.Copy(routes, status.PageRoutes())
	maps.Copy(routes, g.canaries.AdminRoutes())
	maps.Copy(routes, g.processRoutes)
	return routes
}

// ready returns why the gateway wants no new requests, or nil.
func (g *Gateway) ready() error {
	if g.draining.Load() {
		return errors.New("draining")
	}
	if g.cluster.Unlisted() {
		return errors.New("waiting for the Kubernetes API server")
	}
	return nil
}

// adminGrace outlasts any response of the admin listener but a profile.
const adminGrace = 2 * time.Second

// retireAdmin lets a closed admin listener finish its responses. One may be to the
// very request that closed it.
func (g *Gateway) retireAdmin(old *adminListener) {
	old.StopAccepting()
	g.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), adminGrace)
		defer cancel()
		old.Shutdown(ctx)
	})
}
