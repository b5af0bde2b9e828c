package gateway

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/admin"
	"example.com/plateau/internal/gateway/canary"
	"example.com/plateau/internal/gateway/observe/status"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/sys/mono"
	"example.com/plateau/internal/version"
)

func (g *Gateway) serveStatus(w http.ResponseWriter, r *http.Request) {
	maxRoutes := math.MaxInt
	if text := r.URL.Query().Get("routes"); text != "" {
		var err error
		if maxRoutes, err = strconv.Atoi(text); err != nil || maxRoutes < 0 {
			http.Error(w, fmt.Sprintf("routes is %.20q; it must be a count", text), http.StatusBadRequest)
			return
		}
	}
	admin.WriteJSON(w, g.status(maxRoutes))
}

func (g *Gateway) status(maxRoutes int) status.Report {
	recent := g.proxy.Meter.Read()
	past := g.history.read()
	report := status.Report{
		Version: status.Version, Time: time.Now(), Build: version.Get().Release, PID: os.Getpid(),
		Started: g.started, Draining: g.draining.Load(),
		Config:        status.Config{Hash: past.config.Hash, Loaded: past.loaded},
		WindowSeconds: recent.Length.Seconds(), Traffic: recent.Total(),
		InFlight: g.proxy.Guard.InFlight(), ConnectionLimit: g.clients.Limit(),
		ObserveSeconds: g.selfProtection.observingFor().Seconds(),
		Shortages:      g.proxy.Guard.Shortages(),
		Listeners:      g.listenerStatus(),
		Certificates:   g.certificateStatus(),
		Upstreams:      []status.Upstream{},
		Canaries:       append([]canary.Status{}, g.canaries.Status()...),
	}
	if past.failure != nil {
		report.Config.ReloadError = past.failure.Error()
	}
	report.Routes, report.RoutesLeftOut = routeStatus(past.config.Routes, recent, maxRoutes)

	running := map[string]*upstream.Upstream{}
	for _, u := range g.upstreams.All() {
		running[u.Name] = u
	}
	for _, settings := range past.config.Upstreams {
		if u := running[settings.Name]; u != nil { // a reload may be half way
			report.Upstreams = append(report.Upstreams, upstreamStatus(u, settings, recent))
		}
	}
	return report
}

func (g *Gateway) listenerStatus() (all []status.Listener) {
	for _, l := range *g.listeners.Load() {
		open, _ := l.Connections()
		all = append(all, status.Listener{Name: l.config.Name, Address: l.Addr().String(), TLS: l.tlsConfig != nil, Connections: open})
	}
	return all
}

// routeStatus keeps the config's order, unless it has to choose the busiest.
func routeStatus(routes []*config.Route, recent status.Reading, most int) (all []status.Route, leftOut int) {
	for _, r := range routes {
		route := status.Route{Name: r.Name, Traffic: recent.Route(r.Name)}
		if r.Upstream != nil {
			route.Upstream = r.Upstream.Name
		}
		for _, share := range r.Split {
			if share.Upstream != nil && share.Upstream != r.Upstream {
				route.Upstream += "," + share.Upstream.Name
			}
		}
		all = append(all, route)
	}
	if unrouted := recent.Route(""); unrouted.Rate > 0 {
		all = append(all, status.Route{Traffic: unrouted})
	}
	if len(all) <= most {
		return all, 0
	}
	slices.SortStableFunc(all, func(a, b status.Route) int { return cmp.Compare(b.Traffic.Rate, a.Traffic.Rate) })
	return all[:most], len(all) - most
}

func upstreamStatus(u *upstream.Upstream, settings *config.Upstream, recent status.Reading) status.Upstream {
	gate := u.Limiter.Stats()
	s := status.Upstream{
		Name: u.Name, Traffic: recent.Upstream(u.Name), Servers: []status.Server{},
		Overload: status.Overload{
			State: gate.State.String(), Limit: gate.Limit, InFlight: gate.InFlight, Queued: gate.Queued,
			Reason: gate.Reason.String(), Why: gate.Reason.Explain(), Requests: gate.Classes,
			ObserveSeconds: u.Limiter.ObservingFor().Seconds(),
		},
	}
	if settings.Overload.Mode == adaptive.Off {
		s.Overload.State = "off"
	}
	if share, known := u.Limiter.Headroom(); known {
		s.Overload.Headroom = &share
	}
	if settings.Breaker != nil {
		s.Breaker = u.BreakerState().String()
	}
	now := mono.Now()
	for _, server := range u.Servers() {
		s.Servers = append(s.Servers, status.Server{
			Address: server.Name, Host: string(server.Authority), State: server.Condition(now),
			InFlight: server.InFlight(), IdleConnections: server.Pool.Idle(),
		})
	}
	slices.SortFunc(s.Servers, func(a, b status.Server) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Address, b.Address))
	})
	return s
}
