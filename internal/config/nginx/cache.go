package nginx

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

func (im *importer) cache(st state, module string) *spec.Cache {
	s := st.scope
	key := func(name string) string { return module + "_" + name }
	zone := s.arg(key("cache"), "off")
	if zone == "off" {
		return nil
	}
	im.note("safer default: a request with cookies or credentials shares no cached response, unless that says public")
	// nginx ignores what a client asks of the cache, and guesses no lifetime.
	c := &spec.Cache{Ignore: []string{"request_cache_control"}, TTLByStatus: lifetimes(s.all(key("cache_valid")))}
	for _, name := range s.args(key("ignore_headers")) {
		if rule := strings.ReplaceAll(strings.ToLower(name), "-", "_"); slices.Contains([]string{"cache_control", "expires", "x_accel_expires", "set_cookie", "vary"}, rule) {
			c.Ignore = append(c.Ignore, rule)
		}
	}
	inactive := im.useCacheZone(key("cache_path"), zone)
	stale := s.args(key("cache_use_stale"))
	c.StaleIfError = spec.None
	if slices.ContainsFunc(stale, func(name string) bool { return name != "updating" && name != "off" }) {
		c.StaleIfError = inactive
		for _, name := range stale {
			if status, ok := strings.CutPrefix(name, "http_"); ok {
				c.StaleStatuses = append(c.StaleStatuses, status)
			}
		}
		if c.StaleStatuses == nil {
			c.StaleStatuses = []string{"none"}
		}
	}
	if slices.Contains(stale, "updating") && s.isOn(key("cache_background_update")) {
		c.StaleWhileRevalidate = inactive
	}
	refresh, refreshOK := im.cacheTests(st, key("cache_bypass"))
	noStore, noStoreOK := im.cacheTests(st, key("no_cache"))
	if slices.Equal(refresh, noStore) {
		c.Bypass = refresh
	} else {
		c.Refresh, c.NoStore = refresh, noStore
	}
	if !refreshOK || !noStoreOK || !im.cacheKey(st, s.get(key("cache_key")), c) {
		return nil
	}
	return c
}

func lifetimes(directives []*directive) (all []spec.StatusTTL) {
	add := func(status string, ttl time.Duration) {
		if !slices.ContainsFunc(all, func(other spec.StatusTTL) bool { return other.Status == status || other.Status == "any" }) {
			all = append(all, spec.StatusTTL{Status: status, TTL: cmp.Or(min(ttl, year), spec.None)})
		}
	}
	for _, d := range directives {
		ttl, _ := parseTime(last(d.Args))
		statuses := d.Args[:len(d.Args)-1]
		if len(statuses) == 0 {
			statuses = []string{"200", "301", "302"}
		}
		for _, status := range statuses {
			add(status, ttl)
		}
	}
	add("any", 0)
	return all
}

// useCacheZone makes room for a zone in the one store that Plateau has, and returns how long it keeps what is not used.
func (im *importer) useCacheZone(directiveName, zone string) time.Duration {
	inactive := 10 * time.Minute
	for _, d := range im.http.own[directiveName] {
		if name, _, _ := strings.Cut(option(d.Args, "keys_zone"), ":"); name == zone {
			if size, ok := parseSize(option(d.Args, "max_size")); ok && size >= 1<<20 {
				im.spec.Cache.Disk = max(im.spec.Cache.Disk, size)
			}
			if span, ok := parseTime(option(d.Args, "inactive")); ok && span > 0 {
				inactive = min(span, year)
			}
		}
	}
	return inactive
}

// cacheTests translates the arguments of proxy_cache_bypass or proxy_no_cache. If it cannot, nothing may be cached.
func (im *importer) cacheTests(st state, name string) (tests []string, ok bool) {
	for _, d := range st.scope.all(name) {
		for _, arg := range d.Args {
			v, err := im.expand(st, arg)
			switch {
			case err != nil:
				im.lose(d, "%v, so the cache is off", err)
				return nil, false
			case !v.Constant():
				tests = append(tests, text(v))
			case v.String() != "" && v.String() != "0":
				return nil, false
			}
		}
	}
	return tests, true
}

// cacheKey adds the variables of a key that Plateau's own lacks.
func (im *importer) cacheKey(st state, d *directive, c *spec.Cache) (ok bool) {
	if d == nil {
		return true
	}
	key, err := im.expand(st.with("slice_range", bound(nil, nil)), d.Args[0])
	if err != nil {
		im.lose(d, "%v, so the cache is off", err)
		return false
	}
	hasQuery := false
	for _, part := range key {
		switch part.Kind {
		case variable.RequestTarget, variable.OriginalTarget, variable.RequestQuery, variable.RequestSearch:
			hasQuery = true
		case variable.Literal, variable.RequestScheme, variable.RequestMethod, variable.RequestHost, variable.RequestAuthority,
			variable.RequestPath, variable.UpstreamHost:
		default:
			c.Key += part.String()
		}
	}
	if !hasQuery {
		c.Ignore = append(c.Ignore, "query")
	}
	return true
}
