package cache

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/sys/mono"
)

// maxHeuristic bounds a lifetime that is guessed from Last-Modified.
const maxHeuristic = time.Hour

// An Arrival is how a response came from a server.
type Arrival struct {
	Sent, Received mono.Time
	// Wall is Received on the wall clock.
	Wall   time.Time
	Server Server
	// Request has the variables of the request and of the response.
	Request attr.Request
}

// A Server is the one that sent a response, whose URLs may name it in either way.
type Server struct {
	Host    []byte
	Address string
}

// freshness is how long a response may be used (RFC 9111, section 4.2).
type freshness struct {
	received             mono.Time
	initialAge, lifetime time.Duration
	// whileRevalidating and ifError are how long it may be used after its lifetime: while
	// it is refreshed, and in place of any failure. ifUnanswered is for when no server answers.
	whileRevalidating, ifError, ifUnanswered time.Duration
	// strict says that neither a client nor the route may allow a use after its lifetime.
	// noCache forbids every use without validation.
	strict, noCache bool
}

func (f *freshness) age(now mono.Time) time.Duration {
	return f.initialAge + max(now.Sub(f.received), 0)
}

// remaining is zero or less for a stale response.
func (f *freshness) remaining(now mono.Time) time.Duration { return f.lifetime - f.age(now) }

// usable reports whether a request may get the response without validation, if it may be
// stale by allowance.
func (f *freshness) usable(asks *requestDirectives, now mono.Time, allowance time.Duration) bool {
	remaining := f.remaining(now)
	switch {
	case f.noCache, asks.noCache:
		return false
	case asks.maxAge.given && f.age(now) >= asks.maxAge.Duration:
		return false
	case asks.minFresh.given && remaining < asks.minFresh.Duration:
		return false
	case remaining > 0:
		return true
	case asks.maxStale.given && !f.strict:
		return -remaining < asks.maxStale.Duration
	}
	// A client that limits the age wants nothing stale (RFC 9111, section 5.2.1.1).
	return !asks.maxAge.given && -remaining < allowance
}

// freshnessOf reports false for a response that nothing permits to be stored.
func (p *Policy) freshnessOf(status int, fields httpmsg.Fields, d *responseDirectives, date, modified time.Time, at *Arrival) (f freshness, ok bool) {
	// Date has whole seconds, so the clock is read in whole seconds too.
	apparent := min(at.Wall.Truncate(time.Second).Sub(date), maxSeconds*time.Second)
	f = freshness{
		received:   at.Received,
		initialAge: max(apparent, statedAge(fields)+at.Received.Sub(at.Sent)),
		strict:     d.mustRevalidate || d.sharedMaxAge.given,
		noCache:    d.noCache,
	}
	accel, hasAccel := accelLifetime(fields, at.Wall)
	switch ttl, hasTTL := p.TTL(status); {
	case hasAccel && !p.Ignore.AccelExpires:
		if f.lifetime = f.initialAge + accel; accel <= 0 {
			return f, false
		}
	case d.sharedMaxAge.given:
		f.lifetime = d.sharedMaxAge.Duration
	case d.maxAge.given:
		f.lifetime = d.maxAge.Duration
	case has(fields, "Expires") && !d.targeted && !p.Ignore.Expires:
		if lines := slices.Collect(values(fields, "Expires")); len(lines) == 1 {
			if expires, ok := parseDate(lines[0]); ok {
				f.lifetime = min(max(expires.Sub(date), 0), maxSeconds*time.Second)
			}
		}
	case hasTTL && ttl == 0:
		return f, false
	case hasTTL:
		f.lifetime = f.initialAge + ttl // it runs from now, however old the response is
	case !d.public && !slices.Contains(heuristicStatuses, status):
		return f, false
	case !modified.IsZero():
		f.lifetime = min(max(date.Sub(modified)/10, 0), maxHeuristic)
	}

	// A response that was never meant to be fresh is kept only for its server to confirm. It may
	// be personal in a way that the gateway cannot see, so max-stale must not fetch it.
	if f.strict = f.strict || f.lifetime == 0; !f.strict {
		f.whileRevalidating, f.ifError, f.ifUnanswered = p.StaleWhileRevalidate, p.StaleIfError, p.StaleIfUnanswered
	}
	// These two extend s-maxage (RFC 9111, section 5.2.3), which servers send with them for CDNs.
	if d.whileRevalidating.given && !d.mustRevalidate {
		f.whileRevalidating = d.whileRevalidating.Duration
	}
	if d.ifError.given && !d.mustRevalidate {
		f.ifError, f.ifUnanswered = d.ifError.Duration, d.ifError.Duration
	}
	return f, true
}

// accelLifetime reads X-Accel-Expires, by which a server written for nginx gives its
// gateway a lifetime in seconds, or after "@" a Unix time.
func accelLifetime(fields httpmsg.Fields, now time.Time) (lifetime time.Duration, ok bool) {
	text, absolute := bytes.CutPrefix(fields.Get("X-Accel-Expires"), []byte("@"))
	seconds, ok := httpmsg.ParseDecimal(text)
	if absolute {
		seconds -= now.Unix()
	}
	return time.Duration(min(seconds, maxSeconds)) * time.Second, ok
}

// heuristicStatuses may be stored without being asked to (RFC 9110, section 15.1).
var heuristicStatuses = []int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}

// statedAge takes the first member of Age, and zero for a malformed one (RFC 9111, section 5.1).
func statedAge(fields httpmsg.Fields) time.Duration {
	first, _, _ := bytes.Cut(fields.Get("Age"), []byte(","))
	age, _ := parseSeconds(httpmsg.TrimSpace(first))
	return age
}

// parseDate takes the three forms of RFC 9110, section 5.6.7, in any case. http.ParseTime
// also takes malformed dates, which in Expires must mean the past.
func parseDate(text string) (time.Time, bool) {
	_, afterWeekday, _ := strings.Cut(text, " ")
	for _, layout := range [...]string{http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC} {
		if _, expected, _ := strings.Cut(layout, " "); len(afterWeekday) != len(expected) {
			continue
		}
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
