package proxy

import (
	"bytes"
	"slices"
	"strings"

	"example.com/plateau/internal/cgi"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
)

// skipsProtection reports whether another path of the script would have met protection
// that this request has not, on its route or on the one that rerouted it.
func (x *exchange) skipsProtection(site *cgi.Site, script cgi.Script) bool {
	script.ByDefault = script.ByDefault || x.fixedPath // a reroute named it, whatever the client sent
	target := x.scriptTarget()
	sent, _, _ := bytes.Cut(target, []byte("?"))
	lookUp := func(target []byte) route.Match {
		return x.site.table.Lookup(route.Request{Attrs: x.attrs(), Method: x.Method, Target: target, Internal: true})
	}
	return slices.ContainsFunc(site.Aliases(script, sent), func(alias string) bool {
		match := lookUp(append([]byte(alias), target[len(sent):]...))
		if match.Outcome != route.Found {
			return match.Outcome != route.NoRoute
		}
		other := x.site.routes[match.Route].Route
		if protectsAsWell(x.route.Route, other) || isExceptionFrom(other, match, alias, sent) {
			return false
		}
		first := lookUp(target)
		return first.Outcome != route.Found || !protectsAsWell(x.site.routes[first.Route].Route, other)
	})
}

func protectsAsWell(own, other *config.Route) bool {
	return !other.RefusesAll() && (!other.Internal || other.Name == own.Name) && own.ProtectsLike(other)
}

// isExceptionFrom reports whether the route that matched alias would have taken the sent
// path too, had the config not given that a route of its own. An open /status/index.php
// under a protected / is such an exception.
func isExceptionFrom(other *config.Route, match route.Match, alias string, sent []byte) bool {
	pattern, _ := config.ParsePattern(other.Paths()[match.Path]) // the config has checked it
	return pattern.Prefix && !other.IsConditional() && strings.HasPrefix(string(sent), alias[:match.Prefix]+"/")
}
