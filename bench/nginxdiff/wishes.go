package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A wish is how a server's answer is to differ from the usual one.
type wish struct {
	status int
	// fields replace the usual ones, or remove them if empty. {host} is the Host that the server got.
	fields map[string]string
	hangUp bool
}

func (w *wish) String() string {
	if w == nil || w.hangUp {
		return "no answer"
	}
	text := strconv.Itoa(w.status)
	for _, name := range slices.Sorted(maps.Keys(w.fields)) {
		if w.fields[name] != "" {
			text += fmt.Sprintf(" with %s: %s", name, w.fields[name])
		}
	}
	return text
}

func (w *wish) grant(c call, a *answer) {
	a.status, a.hangUp = w.status, w.hangUp
	for name, value := range w.fields {
		a.header.Del(name)
		if value != "" {
			a.header.Set(name, strings.ReplaceAll(value, "{host}", c.field("Host")))
		}
	}
}

func wishFor(status int, name, value string) *wish {
	return &wish{status: status, fields: map[string]string{name: value}}
}

// cacheable returns an answer that a cache may keep, for as long as cacheControl says or the config does.
func cacheable(status int, cacheControl string) *wish {
	return &wish{status: status, fields: map[string]string{"Cache-Control": cacheControl, "Vary": ""}}
}

// statusesIn returns the arguments that are statuses of 300 and above.
func statusesIn(directives []*directive) (statuses []int) {
	for _, d := range directives {
		for _, arg := range d.args {
			if status, err := strconv.Atoi(arg); err == nil && http.StatusText(status) != "" && status >= 300 && status != http.StatusNotModified {
				statuses = append(statuses, status)
			}
		}
	}
	return statuses
}

// wishes returns the answers that may show what a block does to responses.
func (s *site) wishes(p place, places []place) (wishes []*wish) {
	for _, status := range unique(append([]int{201, 204, 401, 403, 404, 500}, statusesIn(p.inherited("error_page"))...)) {
		wishes = append(wishes, &wish{status: status})
	}

	locations := []string{"/next?a=1", "http://{host}/next", "https://" + unknownHost + "/next"}
	for _, d := range append(p.own("proxy_pass"), p.inherited("proxy_redirect")...) {
		if text := s.sampleOf(d.arg(0)); strings.Contains(text, "/") {
			locations = append(locations, strings.TrimSuffix(text, "/")+"/next")
		}
	}
	for _, location := range unique(locations) {
		wishes = append(wishes, wishFor(http.StatusFound, "Location", location))
	}

	cookies := []string{"session=1; Path=/", "session=1; Path=/some/; Domain=" + unknownHost + "; HttpOnly", "session=1"}
	for _, d := range p.inherited("proxy_cookie_path") {
		cookies = append(cookies, "session=1; Path="+s.sampleOf(d.arg(0)))
	}
	for _, d := range p.inherited("proxy_cookie_domain") {
		cookies = append(cookies, "session=1; Domain="+s.sampleOf(d.arg(0)))
	}
	for _, d := range p.inherited("proxy_cookie_flags") {
		cookies = append(cookies, s.sampleOf(d.arg(0))+"=1")
	}
	for _, cookie := range unique(cookies) {
		wishes = append(wishes, wishFor(http.StatusOK, "Set-Cookie", cookie))
	}

	// A field that the server and the config both set.
	for _, d := range spread(p.inherited("add_header"), 2) {
		if !isFraming(http.CanonicalHeaderKey(d.arg(0))) {
			wishes = append(wishes, wishFor(http.StatusOK, d.arg(0), "from-server"))
		}
	}

	for _, other := range places {
		if first(other.own("internal")) != nil && len(other.present) > 0 && !s.isSubrequest(other) {
			for _, path := range unique([]string{other.present[0], other.absent[0]}) {
				wishes = append(wishes, wishFor(http.StatusOK, "X-Accel-Redirect", escapePath(path)))
			}
		}
	}
	return wishes
}

func (s *site) isSubrequest(p place) bool {
	return slices.ContainsFunc(s.find("auth_request", "mirror"), func(d *directive) bool { return d.arg(0) == p.arg(-1) })
}

// sampleOf returns a text that an argument, which may be a regular expression or have variables, stands for.
func (s *site) sampleOf(arg string) string {
	if expr, ok := strings.CutPrefix(arg, "~"); ok {
		return first(samples(strings.TrimPrefix(expr, "*"), "word"))
	}
	return variable.ReplaceAllString(first(s.expand(arg)), "")
}
