package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/gateway/route"
)

// explainRequest says what a request, written like "POST https://host/path", would meet
// on each listener that it could arrive at. The method is GET if left out, and
// a path alone is a request for localhost.
func explainRequest(c *config.Config, text string, sender sampleSender) (string, error) {
	request, err := parseSampleRequest(text)
	if err != nil {
		return "", err
	}
	request.sampleSender = sender
	var sections []string
	for _, listener := range request.listenersAmong(c.Listeners) {
		e := explanation{sampleRequest: request, listener: listener, pages: c.ErrorPages}
		e.fillRequest(c.Variables)
		e.explain(c.Routes)
		e.explainLogFields(c.AccessLog)
		sections = append(sections, e.text.String())
	}
	return strings.Join(sections, "\n"), nil
}

type sampleRequest struct {
	method, scheme, host, target string
	sampleSender
}

// requestLine stands in for package url, which would refuse or alter the odd
// targets that most need explaining.
var requestLine = regexp.MustCompile(`^\s*(?:([\w-]+)\s+)?(?:(?i:(https?))://([^/?#\s\pC]+))?([/?][^\s\pC]*)?\s*$`)

func parseSampleRequest(text string) (sampleRequest, error) {
	parts := requestLine.FindStringSubmatch(text)
	if parts == nil || parts[3] == "" && parts[4] == "" {
		return sampleRequest{}, errors.New("write the request like 'POST https://api.example.com/orders/7'")
	}
	return sampleRequest{
		method: cmp.Or(strings.ToUpper(parts[1]), "GET"),
		scheme: strings.ToLower(parts[2]),
		host:   cmp.Or(parts[3], "localhost"),
		target: "/" + strings.TrimPrefix(parts[4], "/"),
	}, nil
}

// listenersAmong narrows by port and by scheme only where some listener fits,
// since a load balancer in front may change either.
func (r sampleRequest) listenersAmong(listeners []*config.Listener) []*config.Listener {
	narrow := func(fits func(*config.Listener) bool) {
		if slices.ContainsFunc(listeners, fits) {
			listeners = slices.DeleteFunc(slices.Clone(listeners), func(l *config.Listener) bool { return !fits(l) })
		}
	}
	if _, port, err := net.SplitHostPort(r.host); err == nil {
		narrow(func(l *config.Listener) bool { return strings.HasSuffix(l.Address.Address, ":"+port) })
	}
	if r.scheme != "" {
		narrow(func(l *config.Listener) bool { return (l.TLS != nil) == (r.scheme == "https") })
	}
	return listeners
}

type explanation struct {
	sampleRequest
	text     strings.Builder
	request  attr.Request
	listener *config.Listener

	// pages are for a request that finds no route.
	pages  config.ErrorPages
	routes []*config.Route
	table  *route.Table
	match  route.Match
	// route is the one that match has found last, or nil.
	route *config.Route
	// earlier is the route that rerouted the request last, and fixedPath says that the client
	// had no say in the new path.
	earlier   *config.Route
	fixedPath bool
	reroutes  int
}

func (e *explanation) row(label, format string, args ...any) {
	fmt.Fprintf(&e.text, "%-10s %s\n", label, fmt.Sprintf(format, args...))
}

func (e *explanation) explain(routes []*config.Route) {
	listener := e.listener
	e.row("listener", "%s", listener.Name)
	e.explainTLS(listener.TLS)
	if listener.HTTP3 {
		e.row("http3", "served over UDP, and announced by Alt-Svc")
	}
	if tls := listener.TLS; tls != nil && tls.ClientCAs != nil && !tls.ClientCertOptional {
		e.row("requires", "a client certificate")
	}
	if slices.Contains(listener.RefuseMethods, e.method) {
		e.row("reply", "405, since the listener refuses %s", e.method)
		return
	}
	e.routes, e.table = routes, route.NewTable(routes, listener.Name)
	e.explainMatch(e.table.Lookup(e.lookup(e.request.Target)))
}

func (e *explanation) explainRoute(r *config.Route, prefix int) {
	if len(r.Deny) > 0 {
		e.row("deny", "%s", joinRanges(r.Deny))
	}
	if len(r.Allow) > 0 {
		e.row("allow", "%s", joinRanges(r.Allow))
	}
	if r.MaxBody > 0 {
		e.row("max body", "%d bytes", r.MaxBody)
	}
	if r.Unprotected {
		e.row("overload", "off: its requests are never held or shed for the upstream")
	} else if r.ClientKey != nil {
		e.row("client key", "%s, for shares under overload", r.ClientKey)
	}
	e.explainCORS(r.CORS)
	e.explainCompress(r.Compress)
	e.explainAccess(r.Access)
	e.explainLimits(r.Limits)
	e.explainTables(r)
	e.explainErrorPages(r.ErrorPages)
	if r.Files != nil {
		e.explainFiles(r, prefix)
	}
	switch {
	case r.OnlyFiles():
	case r.Reroute != nil:
		e.explainReroute(r)
		return
	case r.Redirect != nil:
		e.explainRedirect(r, prefix)
	case r.Respond != nil && r.Respond.Close:
		e.row("reply", "none; the connection is closed")
	case r.Respond != nil:
		e.row("reply", "%d with %d bytes of %s", r.Respond.Status, len(r.Respond.Body), r.Respond.ContentType)
	default:
		e.explainForwarding(r, prefix)
	}
	e.explainEdits("response", r.ResponseHeaders)
	e.explainMirrors(r, prefix)
}

func (e *explanation) explainForwarding(r *config.Route, prefix int) {
	e.explainUpstreams(r)
	e.explainCanary(r.Canary)
	e.explainCache(r.Cache)
	e.explainRewriting(r, prefix)
	e.row("timeouts", "total %s, first byte %s, idle %s, tunnel %s",
		shortDuration(r.Timeouts.Total), shortDuration(r.Timeouts.FirstByte), shortDuration(r.Timeouts.Idle), shortDuration(r.Timeouts.Tunnel))
	if r.Timeouts.Attempt > 0 {
		e.row("", "%s for each attempt", shortDuration(r.Timeouts.Attempt))
	}
	e.explainBuffer(r)
	for _, name := range r.Reserved {
		e.row("request", "removes the client's %s", name)
	}
	e.explainEdits("request", r.RequestHeaders)
}

func joinRanges(ranges config.Ranges) string {
	texts := make([]string, len(ranges))
	for i, prefix := range ranges {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ", ")
}

func shortDuration(d time.Duration) string {
	if d == 0 {
		return "none"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
