package source

import (
	"regexp"
	"strings"

	"example.com/plateau/internal/lab/fit"
)

// A unit is what follows a number's digits. The zero value is none.
type unit struct {
	// base is what the number is converted to: fit.Milliseconds, fit.Bytes,
	// perSecond or percent.
	base string
	// factor is how many of base one of the unit is.
	factor float64
}

const (
	perSecond = "/s"
	percent   = "%"
)

// units are by their lower-case spelling.
var units = func() map[string]unit {
	all := map[string]unit{}
	name := func(base string, factor float64, spellings string) {
		for spelling := range strings.FieldsSeq(spellings) {
			all[spelling] = unit{base, factor}
		}
	}
	name(fit.Milliseconds, 1e-6, "ns")
	name(fit.Milliseconds, 1e-3, "us µs μs usec")
	name(fit.Milliseconds, 1, "ms msec millis")
	name(fit.Milliseconds, 1e3, "s sec secs seconds")
	name(fit.Milliseconds, 60e3, "min")
	name(fit.Bytes, 1, "b bytes")
	name(fit.Bytes, 1e3, "kb")
	name(fit.Bytes, 1e6, "mb")
	name(fit.Bytes, 1e9, "gb")
	name(fit.Bytes, 1<<10, "kib ki")
	name(fit.Bytes, 1<<20, "mib mi")
	name(fit.Bytes, 1<<30, "gib gi")
	name(perSecond, 1, "/s /sec req/s req/sec reqs/s reqs/sec ops/s ops/sec rps qps tps")
	name(perSecond, 1.0/60, "/min req/min rpm")
	name(percent, 1, "%")
	return all
}()

// A small m is not here: it means minutes to wrk, and thousandths to Kubernetes.
var multipliers = map[byte]float64{'k': 1e3, 'K': 1e3, 'M': 1e6, 'G': 1e9}

// parseUnit reads the end of a cell such as 900us, 1.9k or 1.9k req/s.
func parseUnit(suffix string) (u unit, multiplier float64, ok bool) {
	if u, ok = units[strings.ToLower(suffix)]; ok || suffix == "" {
		return u, 1, true
	}
	multiplier, ok = multipliers[suffix[0]]
	rest := strings.TrimSpace(suffix[1:])
	u = units[strings.ToLower(rest)]
	return u, multiplier, ok && (rest == "" || u.base == perSecond)
}

var headingUnit = regexp.MustCompile(`[ _,(\[]([\pL/]+)[)\]]?$`)

// unitOfHeading reads the unit of "p99 (ms)" or "rss_mb".
func unitOfHeading(heading string) unit {
	if match := headingUnit.FindStringSubmatch(strings.ToLower(heading)); match != nil {
		return units[match[1]]
	}
	return unit{}
}
