package nginx

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// A destination is the argument of proxy_pass, fastcgi_pass or grpc_pass, taken apart.
type destination struct {
	*directive
	module, scheme string
	// authority is a host with any port, the name of an upstream block, or unix: and a file.
	authority string
	uri       value
}

func (to destination) hasVariables() bool { return strings.Contains(to.Args[0], "$") }

// pass returns the routes of a location that passes its requests on.
func (im *importer) pass(st state, d *directive) []*route {
	v, err := im.expand(st, d.Args[0])
	if split, ok := errors.AsType[splitError](err); ok && st.vars[variableName(last(split.Args))] == nil {
		return im.passByWeight(st, d, split)
	} else if err != nil {
		return im.unserved(st, &flaw{d, err})
	}
	return im.passTo(st, d, v)
}

var destinationStart = regexp.MustCompile(`^(?:(\w+)://)?(unix:[^:]*|[^/?]*)`)

func (im *importer) passTo(st state, d *directive, v value) (routes []*route) {
	found := destinationStart.FindStringSubmatch(start(v))
	to := destination{d, strings.TrimSuffix(d.Name, "_pass"), strings.ToLower(found[1]), found[2], dropStart(v, len(found[0]))}
	if strings.HasPrefix(start(to.uri), ":") { // it ends a socket's name
		to.uri = dropStart(to.uri, 1)
	}
	if len(to.uri) == 0 || start(to.uri) != "" || im.isPath(to.uri[0]) && to.authority != "" && !st.continuesName(to.uri[0]) {
		return im.forward(st, to)
	}
	var choices []choice
	err := errors.New("the request itself would choose the server, and Plateau forwards only to those that its config names")
	switch i := len(v) - len(to.uri); {
	case st.settled(v[i : i+1]).Constant():
		return im.passTo(st, d, concat(v[:i], st.settled(v[i:i+1]), v[i+1:]))
	case v[i].Kind == variable.RequestScheme:
		s := st.splitBy(equals(v[i:i+1], "https"))
		choices, err = []choice{{s.yes[0], concat(v[:i], literal("https"), v[i+1:])}, {st, concat(v[:i], literal("http"), v[i+1:])}}, nil
	case v[i].Kind == variable.Var:
		choices, err = im.choices(st, v, i)
	}
	if err != nil || !im.spend(len(choices)) {
		return im.unserved(st, &flaw{d, cmp.Or(err, errTooComplex)})
	}
	for _, c := range choices {
		routes = append(routes, im.passTo(c.state, d, c.value)...)
	}
	return routes
}

// isPath reports whether a variable starts a path or a query, and so ends the name of a server before it.
func (im *importer) isPath(part variable.Part) bool {
	if part.Kind == variable.Var {
		return im.results[part.Text].somePath
	}
	return part.Kind.IsTarget() || part.Kind == variable.RequestPath || part.Kind == variable.Path || part.Kind == variable.RequestSearch
}

// continuesName reports whether a variable is a capture that never starts with a slash, as in http://node$1.
func (st state) continuesName(part variable.Part) bool {
	n, _ := strconv.Atoi(part.Text)
	return part.Kind == variable.Path && st.captures != nil && !pcre.Possible([]string{"^(?:" + pcre.Group(st.captures.text, n) + ")$", "^[/?]"}, nil)
}

func (im *importer) forward(st state, to destination) []*route {
	if to.authority == "" { // such as a map with no default
		return im.status(st, http.StatusInternalServerError)
	}
	if to.module == "fastcgi" {
		return im.fastCGI(st, to)
	}
	if d := last(st.scope.own["try_files"]); d != nil {
		f := flawf(d, "only requests for a file that exists are passed on, and Plateau looks for one only to serve it")
		im.add(f, false)
		st.gaps = plus(st.gaps, f)
	}
	host := proxyHost(to)
	st = st.with("proxy_host", bound(literal(host), nil))
	if _, port, err := net.SplitHostPort(host); err == nil {
		st = st.with("proxy_port", bound(literal(port), nil))
	}
	if st.hops == 1 { // what an earlier location captured gets a note
		im.reportEscapes(st, to.directive, to.uri)
	}
	im.reportTargetIn(to.directive, queryOf(to.uri))
	st, rewrite := im.upstreamTarget(st, to)
	r, err := im.upstreamRoute(st, to, nil)
	if err != nil {
		return im.unserved(st, &flaw{to.directive, err})
	}
	r.Rewrite, r.UpstreamHost = urlText(rewrite), host
	if im.upstreamBlock(to) == nil {
		r.UpstreamHost = "{server}"
	}
	im.requestHeaders(st, to.module, r)
	if to.module == "proxy" {
		r.RewriteLocation, r.RewriteCookies = im.locationRewrites(st, to, r.Upstream), im.cookieRewrites(st)
	}
	return []*route{r}
}

// proxyHost is $proxy_host.
func proxyHost(to destination) string {
	switch {
	case strings.HasPrefix(to.authority, "unix:"):
		return "localhost"
	case to.scheme == "https" || to.scheme == "grpcs":
		return strings.TrimSuffix(to.authority, ":443")
	}
	return strings.TrimSuffix(to.authority, ":80")
}

// upstreamTarget returns the path and query to send, or nothing if they are the request's.
func (im *importer) upstreamTarget(st state, to destination) (state, value) {
	var v value
	switch _, _, hasQuery := cut(to.uri, "?"); {
	case len(to.uri) == 0, !to.hasVariables() && (st.broke || st.location.kind == regex):
		v = target(st.uri, st.args)
	case to.hasVariables():
		v = im.whole(to.uri)
	default:
		var rest value
		st, rest = im.afterLocation(st)
		if !hasQuery {
			v = target(concat(to.uri, rest), st.args)
		} else {
			v = concat(to.uri, rest)
		}
	}
	if is(v, variable.RequestPath) || is(v, variable.RequestTarget) {
		return st, nil
	}
	return st, v
}

// afterLocation returns what follows the location's prefix in the path.
func (im *importer) afterLocation(st state) (state, value) {
	if rest, ok := cutPrefix(st.uri, literal(st.location.text)); ok || st.location.kind == exact {
		return st, rest
	}
	matched, ok := im.whereMatches(st, st.uri, pcre.Form{Match: st.location.expr() + "(.*)"})
	if !ok {
		return st, nil
	}
	rest, _ := matched.vars["1"]()
	matched.vars = st.vars
	return matched, rest
}

// upstreamRoute has what routes to all kinds of servers have in common.
func (im *importer) upstreamRoute(st state, to destination, scripts *spec.FastCGI) (*route, error) {
	s := st.scope
	key := func(name string) string { return to.module + "_" + name }
	name, servers, err := im.upstream(st, to, scripts)
	if err != nil {
		return nil, err
	}
	r := im.newRoute(st)
	r.Upstream, r.Retries = name, ownRetries(s, to.module, servers)
	r.ResponseHeaders = hideHeaders(s, to.module, r.ResponseHeaders)
	r.Timeouts = im.timeouts(s, key("read_timeout"), key("send_timeout"))
	if st.asked {
		return r, nil
	}
	if to.module != "grpc" {
		r.Buffer, r.Compress, r.Cache = buffer(s, to.module), compress(s), im.cache(st, to.module)
	}
	r.Upgrades = new(false)
	if to.module == "proxy" && passesUpgrade(s) {
		r.Upgrades = nil
	}
	isPage := st.inPage && st.pathless // whose request has no body
	if r.Buffer != nil && !r.Buffer.Off && (r.Buffer.Request == nil || *r.Buffer.Request) && !isPage {
		im.makeRoomFor(st.maxBody)
	}
	edits := cmp.Or(r.ResponseHeaders, new(spec.HeaderEdits))
	im.addCharset(s, false, edits)
	r.ResponseHeaders = unlessEmpty(edits)
	r.ErrorPages, r.Mirror = im.errorPages(st, s.isOn(key("intercept_errors"))), im.mirrors(st)
	ignored := strings.ToLower(strings.Join(s.args(key("ignore_headers")), " "))
	if !strings.Contains(ignored, "x-accel-redirect") && st.server.awaitsAccelRedirects() {
		r.AccelRedirect = new(true)
		im.noteAt(to.directive, "where X-Accel-Redirect is followed, a client's X-Sendfile-Type and X-Accel-Mapping are dropped, and the first response's Vary and Cache-Control stand")
	}
	if to.module == "proxy" {
		im.reportRequestChanges(st)
	}
	return r, nil
}

// reportRequestChanges is for the settings that have nginx send another request than the client's.
func (im *importer) reportRequestChanges(st state) {
	s := st.scope
	if d := s.get("proxy_method"); d != nil {
		im.lose(d, "Plateau forwards the client's method")
	}
	if s.isOff("proxy_pass_request_headers") {
		im.lose(s.get("proxy_pass_request_headers"), "Plateau forwards the client's headers, and here removes only Cookie and Authorization")
	}
	if s.isOff("proxy_pass_request_body") {
		im.lose(s.get("proxy_pass_request_body"), "Plateau forwards the client's body")
	}
}

func passesUpgrade(s *scope) bool {
	return slices.ContainsFunc(s.all("proxy_set_header"), func(d *directive) bool { return strings.EqualFold(d.Args[0], "Upgrade") && d.Args[1] != "" })
}

// makeRoomFor lets Plateau buffer a body as large as nginx would. A limit of zero is none.
func (im *importer) makeRoomFor(limit int64) {
	const usual, unlimited = 4 << 30, 1 << 40
	if needed := 2 * cmp.Or(limit, unlimited/2); needed > usual { // one client gets half
		im.spec.Buffers.Disk = max(im.spec.Buffers.Disk, needed)
	}
}

// awaitsAccelRedirects reports whether the server has an internal location that a response could name.
func (s *server) awaitsAccelRedirects() bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.isInternal() && !s.isAsked(e.location) })
}

func buffer(s *scope, module string) *spec.Buffer {
	request, response := !s.isOff(module+"_request_buffering"), !s.isOff(module+"_buffering")
	if request == response {
		return &spec.Buffer{Off: !request}
	}
	return &spec.Buffer{Request: &request, Response: &response}
}

// timeouts gives a body the longest of the stalls that nginx allowed it, since Plateau has one limit for them all.
func (im *importer) timeouts(s *scope, read, send string) (t spec.Timeouts) {
	const usual = time.Minute
	reading := cmp.Or(s.timeout(read), usual)
	if reading != usual {
		t.FirstByte = reading
	}
	if idle := max(reading, s.timeout(send), s.timeout("client_body_timeout"), s.timeout("send_timeout")); idle != usual {
		t.Idle = idle
	}
	for _, name := range []string{send, "client_body_timeout", "send_timeout"} {
		if own := s.timeout(name); own > 0 && own < cmp.Or(t.Idle, usual) {
			im.noteAt(s.get(name), "a route has one limit for stalls, timeouts.idle, which is longer than this")
		}
	}
	if reading > time.Hour && read == "proxy_read_timeout" {
		t.Tunnel = reading
	}
	return t
}
