package translate

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
)

const (
	annotationPrefix = "nginx.ingress.kubernetes.io/"
	closedReason     = "RouteClosed"
	ignoredReason    = "AnnotationIgnored"
)

// annotations are those of ingress-nginx on one Ingress.
type annotations struct {
	// template is what all its routes have.
	template    spec.Route
	options     backendOptions
	forwardAuth *spec.ForwardAuth
	limits      []spec.Limit

	sslRedirect, forceRedirect bool
	target                     string

	// closed says that the routes refuse all requests, and canary that there are none.
	closed, canary bool
	warnings       []Warning

	// unread are by name, without the prefix.
	unread map[string]string
}

func readAnnotations(all map[string]string) *annotations {
	a := &annotations{unread: map[string]string{}}
	for name, value := range all {
		if name, ok := strings.CutPrefix(name, annotationPrefix); ok {
			a.unread[name] = strings.TrimSpace(value)
		}
	}
	if a.canary = read(a, "canary", false, strconv.ParseBool); a.canary {
		// Served like any other, it could take all the requests of its main Ingress.
		a.warn(ignoredReason, "%scanary is not supported, so this Ingress gets no requests; use the weights of an HTTPRoute", annotationPrefix)
	}
	a.target = a.take("rewrite-target")
	read(a, "use-regex", false, strconv.ParseBool) // for its warning; see usesRegex
	a.sslRedirect = read(a, "ssl-redirect", true, strconv.ParseBool)
	a.forceRedirect = read(a, "force-ssl-redirect", false, strconv.ParseBool)
	a.template.MaxBody = read(a, "proxy-body-size", 0, parseSize)
	a.readTimeouts()
	a.readProtocol()
	a.readCORS()
	a.readAffinity()
	a.readLimits()
	a.template.Allow = a.ranges("allowlist-source-range", "whitelist-source-range")
	a.template.Deny = a.ranges("denylist-source-range")
	a.readAuth()
	a.readTarget()
	for _, name := range slices.Sorted(maps.Keys(a.unread)) {
		if strings.HasPrefix(name, "auth-") || strings.HasSuffix(name, "-snippet") {
			a.close(name, "is not supported, and may be there to keep clients out")
		} else {
			a.warn(ignoredReason, "%s%s is not supported, and is ignored", annotationPrefix, name)
		}
	}
	return a
}

// maxWarnings is for each reason. Each is a write, for which other objects' statuses wait.
const maxWarnings = 50

func (a *annotations) warn(reason, format string, args ...any) {
	count := 0
	for _, w := range a.warnings {
		if w.Reason == reason {
			count++
		}
	}
	if count < maxWarnings {
		a.warnings = appendNew(a.warnings, Warning{reason, problemf(reason, format, args...).message})
	}
}

func (a *annotations) ignore(name, value string) {
	a.warn(ignoredReason, "%s%s has the invalid value %q, which is ignored", annotationPrefix, name, value)
}

func (a *annotations) close(name, why string) {
	a.closed = true
	advice := ""
	if field := policyFields[name]; field != "" {
		advice = "; replace the auth-* annotations by a RoutePolicy with " + field
	}
	a.warn(closedReason, "%s%s %s, so the Ingress refuses all requests%s", annotationPrefix, name, why, advice)
}

// policyFields do the work of annotations that are not supported.
var policyFields = map[string]string{
	"auth-response-headers": "auth.forward, and list the headers in its copyHeaders",
	"auth-cache-key":        "auth.forward and its cache",
	"auth-cache-duration":   "auth.forward and its cache",
	"auth-type":             "auth.basic",
	"auth-secret":           "auth.basic, whose Secret has the entry htpasswd",
	"auth-realm":            "auth.basic",
}

func (a *annotations) take(name string) string {
	defer delete(a.unread, name)
	return a.unread[name]
}

// read returns fallback for an annotation that is missing or invalid.
func read[T any](a *annotations, name string, fallback T, parse func(string) (T, error)) T {
	text := a.take(name)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		a.ignore(name, text)
		return fallback
	}
	return value
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err
}

func parseSeconds(text string) (time.Duration, error) {
	n, err := parseCount(strings.TrimSuffix(text, "s"))
	return time.Duration(min(n, maxSeconds)) * time.Second, err
}

func parseSize(text string) (int64, error) {
	unit := strings.IndexByte("kmg", text[len(text)-1]|0x20) + 1
	if unit > 0 {
		text = text[:len(text)-1]
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>(10*unit) {
		return 0, errors.New("not a size")
	}
	return n << (10 * unit), nil
}

func commaList(text string) []string {
	return nilIfEmpty(strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r <= ' ' }))
}

func (a *annotations) readTimeouts() {
	a.options.ConnectTimeout = read(a, "proxy-connect-timeout", 0, parseSeconds)
	reading, sending := read(a, "proxy-read-timeout", 0, parseSeconds), read(a, "proxy-send-timeout", 0, parseSeconds)
	if reading > 0 || sending > 0 {
		// The gateway has one limit on a stalled body, whichever way it goes.
		stall := max(cmp.Or(reading, time.Minute), sending)
		a.template.Timeouts = spec.Timeouts{FirstByte: reading, Idle: stall, Tunnel: stall}
	}
}

func (a *annotations) readProtocol() {
	switch protocol := strings.ToUpper(a.take("backend-protocol")); protocol {
	case "", "HTTP", "AUTO_HTTP":
	case "HTTPS", "GRPCS":
		a.options.UnverifiedTLS = true
	case "GRPC":
		a.options.HTTP2 = true
	default:
		a.close("backend-protocol", strconv.Quote(protocol)+" is not supported")
	}
}

func (a *annotations) readLimits() {
	multiplier := max(read(a, "limit-burst-multiplier", 5, parseCount), 1)
	for _, period := range []string{"s", "m"} {
		if n := read(a, "limit-rp"+period, 0, parseCount); n > 0 {
			a.limits = append(a.limits, spec.Limit{Name: "rp" + period, Rate: strconv.Itoa(n) + "/" + period, Burst: n * multiplier, By: "ip"})
		}
	}
}

// ranges reads the first of the names that is there. A mistake in the list is found with the routes, and closes them.
func (a *annotations) ranges(names ...string) (list []string) {
	for _, name := range names {
		text := a.take(name)
		items := commaList(text)
		if text != "" && (items == nil || slices.ContainsFunc(items, func(item string) bool { return !strings.ContainsAny(item, ".:") })) {
			a.close(name, "is not a list of addresses and ranges")
		}
		if list == nil {
			list = items
		}
	}
	return list
}
