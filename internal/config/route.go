package config

import (
	"net/netip"
	"slices"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/adaptive"
	"example.com/plateau/internal/variable"
)

// This file has all that a new route key needs in this package: its field, its place
// among the protections if it is one, and its default and check in routeSettings.

// A Route says which requests it takes and what happens to them. It has one of Upstream,
// Redirect, Respond and Reroute, or Files with or without one of those. See also closesUpstream.
//
// A client may try to reach one route's paths through another. So each field is either in
// protections, or has a tag that says why a client gains nothing by that. A test checks it.
type Route struct {
	Name string `harmless:"a label"`

	// Listeners, Hosts and Methods match everything when empty. Hosts are in
	// lower case, and may start with "*." or end with ".*". One that starts with "~" is a regular expression.
	Listeners []string `harmless:"selects"`
	Hosts     []string `harmless:"selects"`
	Methods   []string `harmless:"package route refuses a reading that would get 405"`
	Path      string   `harmless:"selects"`
	// MorePaths follow Path in a list of them.
	MorePaths    []string     `harmless:"selects"`
	When, Unless []Conditions `harmless:"package route refuses a request that could be read as meeting others"`
	Order        int          `harmless:"selects"`
	// Internal routes take only requests that the gateway routes again.
	Internal bool
	// Pathless routes are internal, and are reached only by name. Their Path is "/".
	Pathless bool `harmless:"selects"`

	// Allow admits only these clients, unless it is empty. Deny wins over it.
	Allow, Deny Ranges
	Access
	// Limits are sorted by name.
	Limits []*Limit
	// CORS is nil when the gateway leaves that protocol to the upstream.
	CORS *CORS
	// MaxBody is the largest request body in bytes. Zero means no limit.
	MaxBody  int64
	Timeouts Timeouts `harmless:"every route has its own, and eviction holds on all"`
	Buffer   Buffer   `harmless:"changes only the pace of a body"`
	// NoUpgrades passes on a request for another protocol as a plain one.
	NoUpgrades bool `harmless:"a tunnel is opened by the server, to a client that it has admitted"`
	// Priority orders the requests that are shed under overload.
	Priority adaptive.Priority `harmless:"orders those who are admitted"`
	// ClientKey tells apart the clients that share an overloaded upstream. Nil means
	// their identity, or else their address.
	ClientKey *ClientKey `harmless:"orders those who are admitted"`
	// Unprotected requests bypass the upstream's concurrency limit.
	Unprotected    bool
	RouteTelemetry `harmless:"only observes"`

	// Compress is nil when responses go as they come.
	Compress *Compress `harmless:"the same content in another coding"`

	// Cache is nil when no response is stored.
	Cache *Cache `harmless:"a route's entries are its own"`

	// Canary is nil when Upstream takes every request.
	Canary *Canary `harmless:"the same service"`
	// Split divides the requests by weight, unless it is nil. Upstream is then its first.
	Split []Share `harmless:"see SameDestination, and sharesKeep for its edits"`
	// Retries is nil when those of the upstream hold.
	Retries *Retries `harmless:"the upstream's budget bounds them"`
	Mirrors []Mirror `harmless:"copies for the same service, whose responses nobody sees"`

	Upstream *Upstream `harmless:"see SameDestination"`
	Redirect *Redirect
	Respond  *Respond
	Reroute  *Reroute `harmless:"the next route's protections apply as well"`
	// Files, if set, come before that action, which may then be missing.
	Files *Files `harmless:"package proxy checks each file against the other routes"`

	// ReplacePrefix stands in for the part of the path that Path matched.
	// Stripping is replacing with "/". Empty means the path is left alone.
	ReplacePrefix  string `harmless:"package route lets nothing climb out"`
	DropEmptyQuery bool   `harmless:"the query is empty either way"`
	// Rewrite is the whole path and query to pass on. Nil means none.
	Rewrite          variable.Template `harmless:"package route checks the result"`
	ResponseRewrites `harmless:"only adapts a response to the route's own URLs"`
	// AccelRedirect lets the upstream answer with another route.
	AccelRedirect bool       `harmless:"the upstream chooses, and the next route's protections apply"`
	ErrorPages    ErrorPages `harmless:"package proxy lets no page serve what was refused"`
	// UpstreamHost is the Host sent upstream: empty for the client's,
	// ServerHost for the chosen server's, or text that may have variables.
	UpstreamHost string `harmless:"see SameDestination"`

	// FastCGI is nil unless the route departs from its upstream's.
	FastCGI *Scripts `harmless:"the proxy checks the paths of the script that runs"`

	RequestHeaders, ResponseHeaders HeaderEdits
	// Reserved are the request headers that some route fills from a claim for this
	// route's servers. A client's own never get through.
	Reserved []string `harmless:"the same for every route to a server"`
}

// accessProtections decide who is admitted.
var accessProtections = []protection{
	{"auth", func(r, other *Route) bool { return !other.needsAuth() || r.hasAuthOf(&other.Access) }},
	{"auth_mode", func(r, other *Route) bool { return !other.needsAuth() || r.needsAuth() }},
	{"skip_auth", func(r, other *Route) bool { return !other.needsAuth() || every(r.SkipAuth, other.SkipAuth.holds) }},
	{"require", func(r, other *Route) bool {
		return every(other.Require, func(wanted Requirement) bool { return slices.ContainsFunc(r.Require, wanted.followsFrom) })
	}},
	{"allow", func(r, other *Route) bool {
		return len(other.Allow) == 0 || len(r.Allow) > 0 && (r.Allow.equal(other.Allow) || every(r.Allow, other.Allow.holds))
	}},
	{"deny", func(r, other *Route) bool {
		return r.Deny.equal(other.Deny) || every(other.Deny, func(denied netip.Prefix) bool {
			return r.Deny.holds(denied) || len(r.Allow) > 0 && !slices.ContainsFunc(r.Allow, denied.Overlaps)
		})
	}},
}

// requestProtections decide what reaches the server.
var requestProtections = slices.Concat(accessProtections, []protection{
	{"limits", func(r, other *Route) bool {
		return every(other.Limits, func(l *Limit) bool { return l.DryRun || slices.Contains(r.Limits, l) })
	}},
	{"max_body", func(r, other *Route) bool {
		return other.MaxBody == 0 || r.MaxBody > 0 && r.MaxBody <= other.MaxBody
	}},
	{"request_headers", func(r, other *Route) bool { return r.RequestHeaders.include(other.RequestHeaders) }},
	{"request_headers", func(r, other *Route) bool { return r.sharesKeep(other, Share.editsRequestsLike) }},
})

// protections are all of them.
var protections = slices.Concat(requestProtections, []protection{
	{"response_headers", func(r, other *Route) bool { return r.ResponseHeaders.include(other.ResponseHeaders) }},
	{"response_headers", func(r, other *Route) bool { return r.sharesKeep(other, Share.editsResponsesLike) }},
	// Having none leaves it to the server, which may be stricter or laxer.
	{"cors", func(r, other *Route) bool { return r.CORS.equal(other.CORS) }},
	{"overload", func(r, other *Route) bool { return !r.Unprotected || other.Unprotected }},
	{"internal", func(r, other *Route) bool { return r.Internal || !other.Internal }},
	{"respond", func(_, other *Route) bool { return !other.RefusesAll() }},
	{"redirect", func(r, other *Route) bool { return !other.redirectsToHTTPS() || r.redirectsToHTTPS() }},
})

func defaultRoute() Route {
	return Route{Timeouts: Timeouts{FirstByte: time.Minute, Idle: time.Minute, Tunnel: time.Hour}}
}

// routeSettings applies the keys that a route shares with defaults. Each falls
// back on what r holds. It reports false if the route is rejected for a key that
// decides who is admitted.
func (b *builder) routeSettings(s *spec.Route, r *Route) (accessValid bool) {
	b.action(s, r)

	mistakes := len(b.rejected[b.route])
	b.access(s, &r.Access)
	r.Allow = b.addressRule(&s.Allow, r.Allow, "all")
	r.Deny = b.addressRule(&s.Deny, r.Deny, "none")
	accessValid = len(b.rejected[b.route]) == mistakes

	r.CORS = b.cors(s.CORS, r.CORS)
	r.Compress = b.compress(s.Compress, r.Compress)
	r.Limits = b.routeLimits(&s.Limits, r.Limits)
	r.Priority = b.priority(&s.Priority, r.Priority)
	if key, ok := tryParse(b, &s.ClientKey, b.parseClientKey); ok {
		b.useVariables(b.at(&s.ClientKey), key.Template, variable.Routed, nil)
		r.ClientKey = &key
	}
	r.Unprotected = !parse(b, &s.Overload, !r.Unprotected, parseRouteOverload)
	r.RouteTelemetry = b.routeTelemetry(s, r.RouteTelemetry)
	r.MaxBody = b.optionalSize(&s.MaxBody, r.MaxBody)
	r.ResponseHeaders = b.headerEdits(s.ResponseHeaders, r.ResponseHeaders, variable.Answering)
	r.Cache = b.cache(s, r)
	r.ErrorPages = b.errorPages(&s.ErrorPages, r.ErrorPages)
	r.Timeouts = b.timeouts(&s.Timeouts, r.Timeouts)
	r.Retries = b.retries(s.Retries, r.Retries)
	r.Split = b.withShareEdits(s, r)
	r.Mirrors = b.mirrors(&s.Mirror, r.Mirrors)
	r.NoUpgrades = !orDefault(s.Upgrades, !r.NoUpgrades)
	r.Buffer = buffer(s.Buffer, r.Buffer)
	r.FastCGI = b.routeScripts(s, r)
	return accessValid
}

// addressRule takes the word unrestricted to lift an inherited rule.
func (b *builder) addressRule(list *[]string, inherited Ranges, unrestricted string) Ranges {
	switch {
	case !b.at(list).given():
		return inherited
	case b.says(list, unrestricted):
		return nil
	case b.says(list, "all"): // nginx's way of closing a list
		b.at(list).fail("deny wins over allow, so this would refuse everyone; allow alone refuses whom it does not list")
		return nil
	}
	return b.ranges(list)
}
