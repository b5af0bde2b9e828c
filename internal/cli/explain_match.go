package cli

import (
	"fmt"
	"net/netip"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/httpmsg"
)

// A sampleSender is what a route's conditions may read besides the request line.
type sampleSender struct {
	fields httpmsg.Fields
	client netip.Addr
}

func parseSampleSender(headers []string, client string) (s sampleSender, err error) {
	for _, header := range headers {
		name, value, found := strings.Cut(header, ":")
		if !found || !httpmsg.IsToken([]byte(name)) {
			return s, fmt.Errorf("--header: %q is not a header; write it like 'Cookie: session=1'", header)
		}
		if strings.EqualFold(name, "Host") {
			return s, fmt.Errorf("--header: put the host in the request, like --explain 'GET http://%s/'", strings.TrimSpace(value))
		}
		s.fields.Add([]byte(name), []byte(strings.TrimSpace(value)))
	}
	if s.client, err = netip.ParseAddr(client); err != nil {
		return s, fmt.Errorf("--client: %q is not an IP address; write it like 10.0.0.1", client)
	}
	s.client = s.client.Unmap()
	return s, nil
}

// explainMatch says why the request gets no route, or what the one that it gets does.
func (e *explanation) explainMatch(m route.Match) {
	table, routes := e.table, e.routes
	switch m.Outcome {
	case route.NoRoute:
		request := e.lookup(e.request.Target)
		request.Internal = true
		if inner := table.Lookup(request); inner.Outcome == route.Found {
			e.row("reply", "404, the route %s is internal", routes[inner.Route].Name)
		} else {
			e.row("reply", "404, no route matches")
		}
	case route.MethodNotAllowed:
		e.row("reply", "405, the path allows only %s", m.Allow)
	case route.Ambiguous:
		if table.Conditional() {
			e.row("reply", "400, an upstream could read this path, or what a condition tests, as one that is protected differently")
		} else {
			e.row("reply", "400, an upstream could read this path as one that is protected differently")
		}
	case route.Found:
		e.request.Captures = table.AppendCaptures([]attr.Capture{}, m, e.request.Path())
		e.match, e.route = m, routes[m.Route]
		e.explainSelection(e.route, table.Pattern(m))
		e.explainRoute(e.route, m.Prefix)
	}
	if m.Outcome != route.Found && e.earlier == nil {
		e.explainErrorPages(e.pages)
	}
}

func (e *explanation) explainSelection(r *config.Route, path string) {
	e.row("route", "%s", r.Name)
	if len(r.MorePaths) > 0 || strings.HasPrefix(path, "~") {
		e.row("path", "%s", path)
	}
	if r.Order != 0 {
		e.row("order", "%d", r.Order)
	}
	e.explainConditions("when", r.When)
	e.explainConditions("unless", r.Unless)
	// A named capture comes just before its number.
	for i, c := range e.request.Captures {
		if i == 0 || isNumber(e.request.Captures[i-1].Name) {
			e.row("capture", "{path.%s} is %q", c.Name, c.Value)
		}
	}
}

func isNumber(name string) bool { return strings.Trim(name, "0123456789") == "" }

// explainConditions leaves out the values, which may be secrets.
func (e *explanation) explainConditions(label string, list []config.Conditions) {
	var alternatives []string
	for _, conditions := range list {
		var subjects []string
		for _, c := range conditions {
			subjects = append(subjects, c.Subject.String())
		}
		alternatives = append(alternatives, strings.Join(subjects, " and "))
	}
	if len(list) > 0 {
		e.row(label, "%s", strings.Join(alternatives, ", or "))
	}
}
