package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// applyLimits returns the state with the scope's limits on rates and on requests in flight.
func (im *importer) applyLimits(st state) state {
	for _, d := range slices.Concat(st.scope.all("limit_req"), st.scope.all("limit_conn")) {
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
	name := cmp.Or(option(d.Args, "zone"), d.Args[0])
	zone := im.zones[name]
	if zone == nil || zone.Name != d.Name+"_zone" {
		return "", fmt.Errorf("its %s_zone is not in this config", d.Name)
	}
	key, err := im.expand(st, zone.Args[0])
	if err != nil || len(key) == 0 {
		return "", err
	}
	l := spec.Limit{Status: st.scope.number(d.Name+"_status", http.StatusServiceUnavailable), DryRun: st.scope.isOn(d.Name + "_dry_run")}
	if l.Status == http.StatusTooManyRequests {
		l.Status = 0
	}
	if d.Name == "limit_req" {
		im.setRate(&l, d, zone)
	} else if l.InFlight, _ = strconv.Atoi(d.Args[1]); l.InFlight < 1 {
		return "", errors.New("its number of connections is not 1 or more")
	}
	switch {
	case is(key, variable.ClientIP):
		l.By = "ip"
	case !key.Constant():
		l.By, l.SkipEmpty = text(key), mayBeEmpty(key)
	case len(im.servers) > 1 && strings.Contains(zone.Args[0], "$"): // each $server_name has a budget
		name = strings.TrimSuffix(name+"-"+slug(key.String()), "-")
	}
	own := section(im, &im.spec.Limits, name, l, d)
	if own != name {
		im.lose(d, "its zone has other settings elsewhere, and Plateau keeps a budget for each")
	}
	return own, nil
}

func (im *importer) setRate(l *spec.Limit, d, zone *directive) {
	burst, _ := strconv.Atoi(option(d.Args, "burst"))
	if delay, _ := strconv.Atoi(option(d.Args, "delay")); burst > delay && !slices.Contains(d.Args, "nodelay") {
		im.lose(d, "Plateau delays no request: the rate and the burst are kept, a burst passes at once, and what exceeds it is refused")
	}
	l.Rate = cmp.Or(strings.Replace(option(zone.Args, "rate"), "r/", "/", 1), "1/s")
	l.Burst, l.Headers = burst+1, "refusals"
}
