package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/variable"
)

func (e *explanation) explainCache(c *config.Cache) {
	switch {
	case c == nil:
		return
	case e.method != "GET" && e.method != "HEAD":
		e.row("cache", "not used for %s", e.method)
		return
	}
	e.row("cache", "stores the responses that may be shared")
	if c.DefaultTTL > 0 {
		e.row("", "ttl %s", shortDuration(c.DefaultTTL))
	}
	for _, status := range slices.Sorted(maps.Keys(c.ByStatus)) {
		name := strconv.Itoa(status)
		if status == 0 {
			name = "any other status"
		} else if status < 10 {
			name += "xx"
		}
		e.row("", "ttl %s for %s", shortDuration(c.ByStatus[status]), name)
	}
	e.row("", "stale use: %s while revalidating, %s if no server answers, %s after the status %s", shortDuration(c.StaleWhileRevalidate),
		shortDuration(c.StaleIfUnanswered), shortDuration(c.StaleIfError), cmp.Or(c.StaleStatuses.String(), "(none)"))
	variables := func(what string, t variable.Template) {
		if len(t) > 0 {
			e.row("", "%s %s", what, t)
		}
	}
	variables("also keyed by", c.Key)
	variables("bypassed by any of", c.Bypass)
	variables("refreshed by any of", c.Refresh)
	variables("not stored with any of", c.NoStore)
	ignored := c.Ignore.ByName()
	if maps.DeleteFunc(ignored, func(_ string, set *bool) bool { return !*set }); len(ignored) > 0 {
		e.row("", "ignores %s", strings.Join(slices.Sorted(maps.Keys(ignored)), ", "))
	}
}
