package proxy

import (
	"slices"

	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/auth"
	"example.com/plateau/internal/gateway/cache"
	"example.com/plateau/internal/gateway/compress"
	"example.com/plateau/internal/gateway/cors"
	"example.com/plateau/internal/gateway/front"
	"example.com/plateau/internal/gateway/observe/metrics"
	"example.com/plateau/internal/gateway/ratelimits"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/upstream"
	"example.com/plateau/internal/variable"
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

	refusedMethods []string
	// tlsHosts is nil unless the listener refuses misdirected requests.
	tlsHosts config.CertificateHosts
	// challenges is nil but on the plain listeners of a gateway with ACME.
	challenges func(host, token string) []byte

	requestIDName []byte // nil means no ids
	logRequests   bool
	logFields     []config.LogField
	pageBodies    map[*config.Respond][]byte
	keyParameters []string // those in which any auth finds API keys
	tables        variable.Tables
	port          int  // the listener's, or zero for a Unix socket
	hasCORS       bool // on some route
	hasCache      bool // on some route

	// mounts is nil unless one route's files could be a way around another's protection.
	mounts map[string][]string
}

// A liveRoute is a route with the running parts that it refers to.
type liveRoute struct {
	*config.Route
	id uint64
	routeLinks
	cors    *cors.Policy // nil means none
	mirrors []*liveMirror

	requestEdits, responseEdits edits
	filters                     []filter
	upstreamHost                []byte
	variableHost                variable.Template // nil unless the host has variables
	// hiddenParameters are those with API keys that must not be passed on.
	hiddenParameters []string
	readsQueryKeys   bool
	// rewrites says that the target or the host is filled in for each request, or has to be checked.
	rewrites bool
	// mayReroute says that its requests may go on to another route, and mayReplace that
	// another response may take the place of its own.
	mayReroute, mayReplace bool
	// contentType and body make up a fixed reply.
	contentType, body []byte
}

// routeLinks are the running parts that may change while the route itself does not.
type routeLinks struct {
	target    *upstream.Target
	counts    *metrics.Route
	auth      *auth.Policy     // nil means that no credentials are needed
	limits    *ratelimits.Set  // nil means none
	cache     *cache.Policy    // nil means none
	files     *routeFiles      // nil means none
	canary    *canarySplit     // nil means none
	shares    *shares          // nil means one upstream
	telemetry *routeTelemetry  // nil means none
	compress  *compress.Policy // nil means none
}

func newLiveRoute(r *config.Route, links routeLinks, tables variable.Tables) *liveRoute {
	live := &liveRoute{Route: r, id: adaptive.Hash(0, r.Name), routeLinks: links, cors: cors.New(r.CORS), responseEdits: newEdits(r.ResponseHeaders)}
	live.setRequestChanges(tables)
	live.mayReroute, live.mayReplace = r.MayReroute(), r.AccelRedirect || r.ErrorPages != nil
	live.hiddenParameters, live.readsQueryKeys = keyParameters(r.Auth, false), keyParameters(r.Auth, true) != nil
	if r.Respond != nil {
		live.contentType, live.body = []byte(r.Respond.ContentType), []byte(r.Respond.Body)
	}
	return live
}

// built is what the handlers of one config can pass on to those of the next.
type built struct {
	common *site
	tables []*route.Table
}

// reusableFor returns the live routes that will do for the next site, if their links are the same.
func (b built) reusableFor(next *site) map[*config.Route]*liveRoute {
	if b.common == nil || b.common.filterNeeds() != next.filterNeeds() {
		return nil
	}
	routes := make(map[*config.Route]*liveRoute, len(b.common.routes))
	for _, r := range b.common.routes {
		if r.mirrors == nil { // those have links of their own
			routes[r.Route] = r
		}
	}
	return routes
}

// setRequestChanges readies what the route changes in a request that it passes on.
func (r *liveRoute) setRequestChanges(tables variable.Tables) {
	r.requestEdits, r.upstreamHost = newRequestEdits(r.Route, tables), []byte(r.UpstreamHost)
	if r.HasVariableHost() {
		r.variableHost = config.MustTemplate(r.UpstreamHost)
	}
	r.rewrites = r.Rewrite != nil || r.variableHost != nil || r.Internal
}

// Handlers returns a handler for each listener in cfg, in the same order. Calls must not overlap.
func (p *Proxy) Handlers(cfg *config.Config, parts *Parts) []front.Handler {
	names := make([]string, 1, 1+len(cfg.Routes)) // the first is for no route
	for _, r := range cfg.Routes {
		names = append(names, r.Name)
	}
	counts := p.Requests.SetRoutes(names)
	p.Mirrors.SetRoutes(cfg.Routes)

	noRoute := &config.Route{ErrorPages: cfg.ErrorPages}
	common := site{
		proxy:       p,
		users:       parts.Users,
		unrouted:    &liveRoute{Route: noRoute, routeLinks: routeLinks{counts: counts[""], telemetry: newRouteTelemetry(noRoute, cfg.Tracing, parts)}},
		logRequests: cfg.AccessLog != nil,
		hasCache:    parts.Cache != nil,
		tables:      cfg.Variables,
	}
	if cfg.AccessLog != nil {
		common.logFields, common.keyParameters = cfg.AccessLog.Fields, keyParameters(cfg.Auths, true)
	}
	if cfg.RequestID != "" {
		common.requestIDName = []byte(cfg.RequestID)
	}
	routes, shares := withShares(cfg.Routes)
	reusable := p.last.reusableFor(&common)
	common.routes = make([]*liveRoute, len(routes))
	for i, r := range routes {
		links := routeLinks{
			target:    parts.Targets[r.Upstream],
			counts:    counts[r.Name],
			auth:      parts.Auth.Policy(r),
			limits:    parts.Limits.Set(r.Limits),
			compress:  p.Compressor.Policy(r.Compress),
			cache:     parts.Cache.For(r),
			files:     p.newRouteFiles(r),
			canary:    newCanarySplit(r, parts),
			shares:    shares[r],
			telemetry: newRouteTelemetry(r, cfg.Tracing, parts),
		}
		live := reusable[r]
		if live == nil || live.routeLinks != links {
			live = newLiveRoute(r, links, cfg.Variables)
			live.mirrors = p.newMirrors(live, cfg, parts)
			common.chooseFilters(live)
		}
		common.routes[i], common.hasCORS = live, common.hasCORS || r.CORS != nil
	}

	common.unrouted.mayReroute = noRoute.MayReroute()
	common.pageBodies = pageBodiesOf(append(routes, noRoute))
	common.chooseFilters(common.unrouted)
	common.mounts = mountsOf(common.routes)
	hideFiles(common.routes, cfg)

	var sites []front.Handler
	tables := route.NewTables(cfg.Routes, cfg.Listeners, p.last.tables)
	p.last = built{&common, tables}
	for i, listener := range cfg.Listeners {
		s := common
		s.listener, s.table = listener, tables[i]
		s.port, s.trustedHeaders = parts.Ports[listener], trustedHeadersOf(listener)
		s.limitsByProxyField = listener.HasProxies() && slices.ContainsFunc(cfg.Limits, func(l *config.Limit) bool {
			return l.By.Source == config.ByHeader && s.describesClient([]byte(l.By.Name))
		})
		s.refusedMethods = listener.RefuseMethods
		if listener.TLS == nil {
			s.challenges = parts.Challenges
		} else if listener.TLS.RefuseMisdirected {
			s.tlsHosts = listener.TLS.Hosts()
		}
		if value := parts.AltSvc[listener]; value != "" {
			s.addAltSvc([]byte(value))
		}
		sites = append(sites, &s)
	}
	return sites
}

func trustedHeadersOf(l *config.Listener) (names [][]byte) {
	for _, name := range l.TrustedHeaders {
		names = append(names, []byte(name))
	}
	return names
}
