package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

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
