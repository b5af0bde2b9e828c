package nginx

import (
	"net/http"
	"reflect"

	"example.com/plateau/gateway/spec"
)

// A guard has the keys of a route that decide who is admitted.
type guard struct {
	allow, deny, auth, skipAuth, limits []string
	authMode                            string
}

func guardOf(r spec.Route) guard {
	return guard{r.Allow, r.Deny, r.Auth, r.SkipAuth, r.Limits, r.AuthMode}
}

func (g guard) applyTo(r *spec.Route) {
	r.Allow, r.Deny, r.Auth, r.SkipAuth, r.Limits, r.AuthMode = g.allow, g.deny, g.auth, g.skipAuth, g.limits, g.authMode
}

// standsFor reports whether g can take the place of a route's own guard.
func (g guard) standsFor(r *route) bool {
	own := guardOf(r.Route)
	return reflect.DeepEqual(own, guard{}) || reflect.DeepEqual(own, g)
}

// A verdict is what the access phase makes of some requests. A refusal is a status for all of them.
type verdict struct {
	state
	refusal int
	// vouched says that the location behind auth_request admits them all.
	vouched bool
}

// checkAccess is nginx's access phase. Each verdict is for the requests that those before it leave.
func (im *importer) checkAccess(st state) (verdicts []verdict) {
	st.guard = guard{}
	if st.asked {
		return []verdict{{state: st}}
	}
	rules := im.addressRules(st.scope.all("allow", "deny"))
	st = im.applyLimits(st)
	st.gaps = plus(st.gaps, rules.gaps...)
	for _, st := range im.byRealm(st) {
		for _, v := range im.forwardAuth(im.basicAuth(st)) {
			if v.vouched && st.scope.arg("satisfy", "all") == "any" {
				v.guard.auth = nil
			} else {
				v.state, v.refusal = rules.combine(v.state, v.refusal)
			}
			if v.guard.limits != nil && len(v.guard.allow)+len(v.guard.deny) > 0 {
				im.lose(st.scope.get("limit_req", "limit_conn"), "address rules come first, so a client that they refuse gets 403 also when it is over the limit")
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// combine joins the rules to the state's authentication, as satisfy says.
func (rules addressRules) combine(st state, refusal int) (state, int) {
	g := &st.guard
	if st.scope.arg("satisfy", "all") == "any" && (g.auth != nil || refusal != 0) {
		switch rest := without(everyone, rules.allowed); {
		case len(rest) == 0:
			g.auth = nil
			return st, 0
		case g.auth != nil:
			g.skipAuth = written(rules.allowed)
			return st, 0
		default:
			rules.admitted, rules.denied, refusal = rules.allowed, rest, 0
		}
	}
	if len(g.auth) > 1 {
		g.authMode = "all"
	}
	switch {
	case len(rules.admitted) == 0:
		return st, http.StatusForbidden
	case len(rules.denied) == 0:
	case len(rules.admitted) <= len(rules.denied):
		g.allow = written(rules.admitted)
	default:
		g.deny = written(rules.denied)
	}
	return st, refusal
}
