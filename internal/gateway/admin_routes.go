package gateway

import (
	"maps"
	"net/http"

	"example.com/plateau/internal/gateway/admin"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/gateway/upstream"
)

// adminRoutes are served behind the admin listener's checks, by ServeMux pattern.
func (g *Gateway) adminRoutes() map[string]http.Handler {
	routes := map[string]http.Handler{
		"GET /status":    http.HandlerFunc(g.serveStatus),
		"POST /take-out": admin.Action(g.rotate((*upstream.Upstream).TakeOut)),
		"POST /put-back": admin.Action(g.rotate((*upstream.Upstream).PutBack)),
		"POST /observe":  admin.Action(g.observe),
	}
	routes["POST /cache/purge"] = http.HandlerFunc(g.proxy.Cache.ServePurge)
	maps.Copy(routes, status.PageRoutes())
	maps.Copy(routes, g.canaries.AdminRoutes())
	maps.Copy(routes, g.processRoutes)
	return routes
}
