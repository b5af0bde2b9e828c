package dataplane

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/kubernetes/internal/feed"
)

// closeRoutes deals with the routes that fail a whole spec, and reports whether there were any. The controller has checked each
// object's routes, so these keep clients out, and are past the limit on a host's expressions, which objects share. They must neither
// stop everyone else's changes, nor leave their requests to a less protected route.
func (d *dataPlane) closeRoutes(s *spec.Spec, err error) bool {
	mistakes, _ := errors.AsType[spec.Errors](err)
	refused := map[int]string{}
	for _, mistake := range mistakes {
		var i int
		if _, err := fmt.Sscanf(mistake.Field, "Routes[%d]", &i); err == nil {
			refused[i] = mistake.Message
		}
	}
	if len(refused) == 0 {
		return false
	}
	for i, mistake := range refused {
		r := &s.Routes[i]
		if expression, isRegex := strings.CutPrefix(r.Path[0], "~"); isRegex {
			*r = feed.Closed(r, http.StatusInternalServerError)
			r.Path = []string{startOf(expression)}
			d.log.Error("a route is closed", "route", r.Name, "paths", r.Path[0], "error", mistake)
		} else {
			r.Path = nil
			d.log.Error("a route is left out", "route", r.Name, "error", mistake)
		}
	}
	s.Routes = slices.DeleteFunc(s.Routes, func(r spec.Route) bool { return r.Path == nil })
	return true
}

var plainStart = regexp.MustCompile(`^(/[\w-]+)+`)

// startOf returns a path with no expression that takes all the requests of one that starts with ^.
func startOf(expression string) string {
	if compiled, err := regexp.Compile(strings.TrimPrefix(expression, "^")); err == nil {
		if literal, _ := compiled.LiteralPrefix(); plainStart.MatchString(literal) {
			return plainStart.FindString(literal) + "*"
		}
	}
	return "/"
}
