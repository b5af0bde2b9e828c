package config

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"example.com/plateau/gateway/spec"
)

// routing is what a builder keeps from one route to the next.
type routing struct {
	listenerNamed parser[string]
	upstreamNamed parser[*Upstream]
	authNamed     parser[*Auth]
	limitNamed    parser[*Limit]

	defaults Route
	// Every route has the uses of the defaults, and is volatile if they are.
	defaultUses      []any
	volatileDefaults int
	// hasDefaultAction holds even when that action is faulty, and so not in defaults.
	hasDefaultAction bool
	routeNames       uniqueNames
	matches          matches
	// namesDerived counts the routes that got each name for want of their own.
	namesDerived map[string]int
	// pathless says of each route's name whether a reroute may use it.
	pathless func() map[string]bool
}

// routes builds the routes, and checks them against each other and the sections of c.
func (b *builder) routes(c *Config) (routes []*Route) {
	defaults := &b.spec.Defaults
	var listeners []string
	for _, l := range c.Listeners {
		listeners = append(listeners, l.Name)
	}
	b.routing = routing{
		listenerNamed:    byName(b, "listeners", listeners, func(name string) string { return name }),
		upstreamNamed:    byName(b, "upstreams", c.Upstreams[:len(b.spec.Upstreams)], func(u *Upstream) string { return u.Name }),
		authNamed:        byName(b, "auth", c.Auths, func(a *Auth) string { return a.Name }),
		limitNamed:       byName(b, "limits", c.Limits, func(l *Limit) string { return l.Name }),
		defaults:         defaultRoute(),
		hasDefaultAction: !b.lacksAction(defaults),
		routeNames:       make(uniqueNames, len(b.spec.Routes)),
		matches:          matches{owners: map[match]*placedRoute{}, regexSizes: map[string]int{}},
		namesDerived:     map[string]int{},
		pathless:         sync.OnceValue(func() map[string]bool { return pathlessNames(b.spec.Routes) }),
	}
	if defaults.Name != "" || defaults.Path != nil || defaults.Canary != nil || defaults.Exact {
		b.at(defaults).fail("name, path, canary and exact have no defaults; set them on each route")
	}
	if defaults.When != nil || defaults.Unless != nil || defaults.Order != 0 || defaults.Internal {
		b.at(defaults).fail("when, unless, order and internal have no defaults; set them on each route")
	}
	b.uses = nil
	effects := b.mistakes() + b.volatile
	b.selectors(defaults, &b.defaults, false)
	b.routeSettings(defaults, &b.defaults)
	b.defaultUses, b.volatileDefaults = slices.Clone(b.uses), b.mistakes()+b.volatile-effects
	c.ErrorPages = b.defaults.ErrorPages

	placed := make([]*placedRoute, 0, len(b.spec.Routes))
	before := b.errors.added
	for i, s := range atMost(b, maxRoutes, "routes", pointers(b.spec.Routes)) {
		b.route = i
		if r := b.placeRoute(s); r.matched {
			placed = append(placed, r)
			b.closeIfRejected(r)
		} else if r.guarded {
			// Left out, its requests would go to a less protected route.
			for _, mistake := range b.rejected[i] {
				b.errors.add(problem{FieldError: mistake})
			}
		}
	}
	b.route = -1
	// A faulty route may be the very one that closes a gap.
	if b.errors.added == before && !b.origins[&b.spec.Routes].faulty {
		checkGaps(placed, c.Listeners)
	}
	for _, r := range placed {
		b.closeIfRejected(r)
		routes = append(routes, r.Route)
	}
	b.checkSharedNeeds(routes)
	reserveClaimHeaders(routes)
	markLimitsPerIssuer(routes)
	return routes
}

// placeRoute gives a route its matches and its name, if no earlier route has them.
func (b *builder) placeRoute(s *spec.Route) *placedRoute {
	r := new(memoize(b, s, func() placedRoute { return b.routeAlone(s) }))
	r.at = b.at(s)
	name := r.Name
	if r.matched = r.matched && b.matches.claim(r); r.matched && name == "" {
		name = derivedName(r.Route)
		if b.namesDerived[name]++; b.namesDerived[name] > 1 {
			name = fmt.Sprintf("%s (%d)", name, b.namesDerived[name])
		}
	}
	if name != "" && !b.routeNames.claim("route", name, r.at) {
		name = fmt.Sprintf("%s#%d", name, b.route) // metrics go by name, also those of a rejected route
	}
	if name != r.Name {
		r.Route = new(*r.Route) // it may be in an earlier Config too
		r.Name = name
	}
	return r
}

// routeAlone does all that does not depend on the other routes.
func (b *builder) routeAlone(s *spec.Route) placedRoute {
	b.use(b.defaultUses...)
	b.volatile += b.volatileDefaults
	r := &placedRoute{Route: new(b.defaults), at: b.at(s), exact: s.Exact, everywhere: b.says(&s.Listeners, "*")}
	r.Name = parse(b, &s.Name, "", parseName)
	r.matched = b.paths(s, r)
	r.matched = b.ranking(s, r.Route) && r.matched
	accessValid := b.routeSettings(s, r.Route)
	r.guarded = !accessValid || r.restrictsAccess() || r.RefusesAll() || r.Internal
	r.matched = b.selectors(s, r.Route, b.IsolateRoutes && !r.guarded) && r.matched
	r.Canary = b.canary(s.Canary, r.Route)
	if s.Exact && r.matched && every(r.patterns, func(p Pattern) bool { return p.Prefix }) {
		b.at(&s.Exact).fail("exact is for one path, but %s is a prefix; remove exact, or end the path without a slash or in /{$}", quote(r.Path))
	}
	if isPathless(s) {
		b.placePathless(s, r)
	} else {
		r.at.require(&s.Path, "add one, such as path: / for every request")
	}
	if r.Reroute != nil && r.Files == nil {
		r.Compress = nil // that is up to the next route
	}
	if !b.hasDefaultAction && b.lacksAction(s) {
		r.at.fail("route does nothing; give it an upstream, files, a redirect or a respond")
	}
	if r.Upstream == nil {
		r.AccelRedirect = false
		r.UpstreamHost, r.RequestHeaders, r.ResponseRewrites = "", HeaderEdits{}, ResponseRewrites{}
		if r.Files == nil {
			r.ReplacePrefix, r.Rewrite = "", nil
		}
	}
	if r.ReplacePrefix != "" && slices.ContainsFunc(r.patterns, func(p Pattern) bool { return p.Regex != nil }) {
		r.at.fail("a regular expression has no prefix to strip or replace; use rewrite with its captures, or strip_prefix: false")
	}
	b.checkAccess(s, r.Route)
	r.Respond = b.fillRespond(r.at, s.Respond, r.Respond, r.ResponseHeaders)
	b.checkNeeds(s, r.Route)
	b.checkLookalikes(r)
	if r.Canary != nil || r.Files != nil {
		b.volatile++ // these read the environment and the disk
	}
	r.at = field{} // or a Memo would hold on to the whole Spec
	return *r
}

// closeIfRejected makes a route that failed alone answer 500 to all its requests.
func (b *builder) closeIfRejected(r *placedRoute) {
	if b.rejected[r.at.route] == nil {
		return
	}
	closed := Route{
		Name: r.Name, Listeners: r.Listeners, Hosts: r.Hosts, Methods: r.Methods, Path: r.Path, Timeouts: defaultRoute().Timeouts,
		MorePaths: r.MorePaths, When: r.When, Unless: r.Unless, Order: r.Order, Internal: r.Internal, Pathless: r.Pathless,
		Respond: &Respond{Status: http.StatusInternalServerError, ContentType: plainText, Body: "This route's configuration is invalid.\n"},
	}
	if r.guarded { // no other route may lead to its paths on its servers
		closed.Upstream, closed.ReplacePrefix, closed.UpstreamHost = r.Upstream, r.ReplacePrefix, r.UpstreamHost
		closed.Rewrite = r.Rewrite
		closed.Split, closed.Files = r.Split, r.Files.closed()
	}
	r.Route = &closed
}
