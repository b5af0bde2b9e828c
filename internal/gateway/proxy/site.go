package proxy

import (
	"slices"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/compress"
	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/metrics"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/httpmsg"
)

// A site is one listener's view of one config. It never changes, so requests
// read it without a lock, and a reload replaces it whole.
type site struct {
	proxy    *Proxy
	users    *ConfigUsers
	listener *config.Listener
	table    *route.Table
	routes   []*liveRoute
	// unrouted stands in for the route of a request that has none.
	unrouted *liveRoute

	// trustedHeaders are the listener's.
	trustedHeaders [][]byte
	// limitsByProxyField says that a limit goes by a field that the listener takes
	// only from its proxies.
	limitsByProxyField bool

	requestIDName []byte // nil means no ids
	logRequests   bool
	hasCORS       bool // on some route
}

// A liveRoute is a route with the running parts that it refers to.
type liveRoute struct {
	*config.Route
	id        uint64
	target    *upstream.Target
	counts    *metrics.Route
	auth      *auth.Policy    // nil means that no token is needed
	limits    *ratelimits.Set // nil means none
	cors      *cors.Policy    // nil means none
	split     *split          // nil means no canary
	shares    *shares         // nil means one upstream
	telemetry *routeTelemetry // nil means none

	compress *compress.Policy // nil means none

	requestEdits, responseEdits edits
	filters                     []filter
	upstreamHost                []byte
	// contentType and body make up a fixed reply.
	contentType, body []byte
}

// Handlers returns a handler for each listener in cfg, in the same order.
func (p *Proxy) Handlers(cfg *config.Config, parts *Parts) []front.Handler {
	names := []string{""}
	for _, r := range cfg.Routes {
		names = append(names, r.Name)
	}
	counts := p.Requests.SetRoutes(names)

	noRoute := &config.Route{}
	common := site{
		proxy:       p,
		users:       parts.Users,
		unrouted:    &liveRoute{Route: noRoute, counts: counts[""], telemetry: newRouteTelemetry(noRoute, cfg.Tracing, parts)},
		logRequests: cfg.AccessLog != nil,
	}
	if cfg.RequestID != "" {
		common.requestIDName = []byte(cfg.RequestID)
	}
	routes, shares := withShares(cfg.Routes)
	for _, r := range routes {
		live := &liveRoute{
			Route:         r,
			id:            adaptive.Hash(0, r.Name),
			target:        parts.Targets[r.Upstream],
			counts:        counts[r.Name],
			auth:          parts.Auth.Policy(r.Access),
			limits:        parts.Limits.Set(r.Limits),
			compress:      p.Compressor.Policy(r.Compress),
			cors:          cors.New(r.CORS),
			split:         newSplit(r, parts),
			shares:        shares[r],
			telemetry:     newRouteTelemetry(r, cfg.Tracing, parts),
			requestEdits:  newEdits(r.RequestHeaders, r.Reserved...),
			responseEdits: newEdits(r.ResponseHeaders),
			upstreamHost:  []byte(r.UpstreamHost),
		}
		if r.Respond != nil {
			live.contentType, live.body = []byte(r.Respond.ContentType), []byte(r.Respond.Body)
		}
		common.hasCORS = common.hasCORS || r.CORS != nil
		common.routes = append(common.routes, live)
	}

	common.chooseFilters()

	var sites []front.Handler
	for _, listener := range cfg.Listeners {
		s := common
		s.listener, s.table = listener, route.NewTable(cfg.Routes, listener.Name)
		for _, name := range listener.TrustedHeaders {
			s.trustedHeaders = append(s.trustedHeaders, []byte(name))
		}
		hasProxies := listener.AnyProxy || len(listener.TrustedProxies) > 0
		s.limitsByProxyField = hasProxies && slices.ContainsFunc(cfg.Limits, func(l *config.Limit) bool {
			return l.By.Source == config.ByHeader && s.describesClient([]byte(l.By.Name))
		})
		if value := parts.AltSvc[listener]; value != "" {
			s.announce([]byte(value))
		}
		sites = append(sites, &s)
	}
	return sites
}

// edits are a route's changes to the fields of a message.
type edits struct {
	remove [][]byte
	set    httpmsg.Fields
}

func newEdits(from config.HeaderEdits, alsoRemove ...string) (e edits) {
	for _, name := range slices.Concat(from.Remove, alsoRemove) {
		e.remove = append(e.remove, []byte(name))
	}
	for _, header := range from.Set {
		e.remove = append(e.remove, []byte(header.Name))
		e.set.Add([]byte(header.Name), []byte(header.Value))
	}
	return e
}

// apply removes what matches a name by same, and then adds what is set.
func (e *edits) apply(fields *httpmsg.Fields, same func(a, b []byte) bool) {
	for _, unwanted := range e.remove {
		fields.RemoveFunc(func(name []byte) bool { return same(name, unwanted) })
	}
	*fields = append(*fields, e.set...)
}

// strip removes the names that the edits would not let through, from trailers
// or an interim reply.
func (e *edits) strip(fields *httpmsg.Fields) {
	for _, unwanted := range e.remove {
		fields.Remove(unwanted)
	}
}
