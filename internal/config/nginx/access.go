package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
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

var everyone = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// A verdict is what the access phase makes of some requests. A refusal is a status for all of them.
type verdict struct {
	state
	refusal int
	// vouched says that the location behind auth_request admits them all.
	vouched bool
}

// checkAccess is nginx's access phase. Each verdict is for the requests that those before it leave.
func (im *importer) checkAccess(st state) (verdicts []verdict) {
	if st.guard = (guard{}); st.asked {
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

// addressRules are what a list of allow and deny comes to. In nginx the first that matches decides.
type addressRules struct {
	// admitted are those that are allowed, and those that no rule matches.
	allowed, denied, admitted []netip.Prefix
	gaps                      []*flaw
}

func (im *importer) addressRules(directives []*directive) addressRules {
	rules, known := im.addresses[last(directives)]
	if known {
		return rules
	}
	for _, d := range directives {
		ranges := everyone
		if p, ok := parseRange(d.Args[0]); ok {
			ranges = []netip.Prefix{p}
		} else if d.Args[0] == "unix:" {
			continue
		} else if d.Args[0] != "all" {
			rules.gaps = append(rules.gaps, flawf(d, "it is not an address or a range"))
			continue
		}
		if d.Name == "allow" {
			rules.allowed = append(rules.allowed, without(ranges, rules.denied)...)
		} else {
			rules.denied = append(rules.denied, without(ranges, rules.allowed)...)
		}
	}
	rules.admitted = without(everyone, rules.denied)
	im.addresses[last(directives)] = rules
	return rules
}

func parseRange(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	p, err := netip.ParsePrefix(text)
	return p.Masked(), err == nil
}

// without returns the fewest ranges that have the addresses of all, but for those of others.
func without(all, others []netip.Prefix) (rest []netip.Prefix) {
	for _, p := range all {
		var inside []netip.Prefix
		for _, other := range others {
			if other.Overlaps(p) {
				inside = append(inside, other)
			}
		}
		switch {
		case inside == nil:
			rest = append(rest, p)
		case every(inside, func(other netip.Prefix) bool { return other.Bits() > p.Bits() }):
			upper := p.Addr().AsSlice()
			upper[p.Bits()/8] |= 0x80 >> (p.Bits() % 8)
			addr, _ := netip.AddrFromSlice(upper)
			rest = append(rest, without([]netip.Prefix{netip.PrefixFrom(p.Addr(), p.Bits()+1), netip.PrefixFrom(addr, p.Bits()+1)}, inside)...)
		}
	}
	return rest
}

func written(ranges []netip.Prefix) (texts []string) {
	for _, p := range ranges {
		if p.IsSingleIP() {
			texts = append(texts, p.Addr().String())
		} else {
			texts = append(texts, p.String())
		}
	}
	return texts
}

// applyLimits returns the state with the scope's rate limits.
func (im *importer) applyLimits(st state) state {
	for _, d := range st.scope.all("limit_req") {
		if name, err := im.limit(st, d); err != nil {
			st.gaps = plus(st.gaps, &flaw{d, err})
		} else if name != "" {
			st.guard.limits = plus(st.guard.limits, name)
		}
	}
	return st
}

// limit returns no name for a limit whose key is always empty.
func (im *importer) limit(st state, d *directive) (string, error) {
	name := option(d.Args, "zone")
	zone := im.zones[name]
	if zone == nil {
		return "", errors.New("its limit_req_zone is not in this config")
	}
	key, err := im.expand(st, zone.Args[0])
	if err != nil || len(key) == 0 {
		return "", err
	}
	burst, _ := strconv.Atoi(option(d.Args, "burst"))
	if delay, _ := strconv.Atoi(option(d.Args, "delay")); burst > delay && !slices.Contains(d.Args, "nodelay") {
		im.lose(d, "Plateau delays no request: the rate and the burst are kept, a burst passes at once, and what exceeds it is refused")
	}
	l := spec.Limit{
		Rate: strings.Replace(option(zone.Args, "rate"), "r/", "/", 1), Burst: burst + 1, By: text(key), SkipEmpty: mayBeEmpty(key), Headers: "refusals",
		Status: st.scope.number("limit_req_status", http.StatusServiceUnavailable), DryRun: st.scope.isOn("limit_req_dry_run"),
	}
	if l.Rate = cmp.Or(l.Rate, "1/s"); l.Status == http.StatusTooManyRequests {
		l.Status = 0
	}
	if is(key, variable.ClientIP) {
		l.By = "ip"
	} else if key.Constant() {
		l.By = ""
	}
	own := section(im, &im.spec.Limits, name, l, d)
	if own != name {
		im.note("the zone %s is used with different settings, and each has a budget of its own", name)
	}
	return own, nil
}
