package nginx

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

var (
	// framesMessage matches the headers that are the gateway's own job.
	framesMessage = anyOf(`(?i:connection|upgrade|keep-alive|proxy-connection|te|trailer|transfer-encoding|content-length|expect)`)
	// describesClient matches the headers that Plateau takes only from a trusted proxy.
	describesClient = anyOf(`(?i:x-forwarded-.+|forwarded|x-real-ip)`)
	// describesURL matches those of them that say what was asked for, and not by whom.
	describesURL = anyOf(`(?i:x-forwarded-(?:proto|protocol|scheme|ssl|host|port|prefix))`)
)

func header(name string) value { return value{{Kind: variable.Header, Text: name}} }

// isStandardHeader matches the headers that no client spells with underscores.
var isStandardHeader = anyOf(`(?i:user-agent|(?:accept|content|if|sec|cf|access-control|proxy)-.+|cache-control|x-requested-with)`)

// eitherSpelling returns $http_api_key, which with underscores_in_headers is api_key as well as Api-Key.
func (im *importer) eitherSpelling(st state, part variable.Part) value {
	if name := part.Text; st.scope.isOn("underscores_in_headers") && strings.Contains(name, "-") && !isStandardHeader.MatchString(name) && !describesClient.MatchString(name) {
		other := strings.ToLower(strings.ReplaceAll(name, "-", "_"))
		return im.addTable(other, table{from: value{part}, rows: []row{{"~(.+)", matchGroup(1)}}, fallback: header(other)}, nil)
	}
	return value{part}
}

// readsHeader returns the kind of variable for a header that the config reads as $reference. If it
// is one that only a proxy may set, the server's listeners accept it from theirs.
func (im *importer) readsHeader(s *server, reference, name string) variable.Kind {
	if !describesClient.MatchString(name) {
		return variable.Header
	}
	reader := cmp.Or(im.firstReaders[reference], s.directive)
	if describesURL.MatchString(name) {
		im.noteAt(reader, "%s is taken from any client, as in nginx; behind a proxy, write {header.%[1]s} for {untrusted.%[1]s} and set trusted_proxies", name)
		return variable.UntrustedHeader
	}
	for _, l := range s.listeners {
		switch {
		case l.TrustedProxies == nil:
			im.noteAt(reader, "safer default: %s is empty until you name the proxy that sends it in the listener's trusted_proxies", name)
		case name != "X-Forwarded-For" && !slices.Contains(l.TrustedHeaders, name):
			l.TrustedHeaders = append(l.TrustedHeaders, name)
		}
	}
	return variable.Header
}

// forwardedFor is $proxy_add_x_forwarded_for. Behind a proxy, nginx adds the client's address, and Plateau by default the proxy's.
func (im *importer) forwardedFor(st state) value {
	if !st.server.trustsProxies() {
		return ofKind(variable.ForwardedFor)
	}
	sent, client := header("X-Forwarded-For"), ofKind(variable.ClientIP)
	return im.ifEmpty("forwarded_for", sent, client, concat(sent, literal(", "), client))
}

// isSentAnyway reports whether Plateau gives a request header this value without being told.
func (im *importer) isSentAnyway(s *server, name string, v value) bool {
	name = strings.ToLower(name)
	switch {
	case !describesClient.MatchString(name):
		return is(v, variable.Header) && strings.EqualFold(v[0].Text, name)
	case s.trustsProxies():
		return false
	case name == "x-forwarded-for":
		return is(v, variable.ForwardedFor) || is(v, variable.ClientIP)
	case name == "x-forwarded-proto":
		return slices.Equal(v, im.byTLS(s, "scheme", "https", "http"))
	}
	return name == "x-forwarded-host" && is(v, variable.RequestAuthority)
}

func (im *importer) requestHeaders(st state, module string, r *route) {
	edits := new(spec.HeaderEdits)
	seen := map[string]bool{}
	for _, d := range st.scope.all(module + "_set_header") {
		name := d.Args[0]
		if framesMessage.MatchString(name) {
			continue
		}
		v, err := im.headerValue(st, name, d.Args[1])
		if errors.Is(err, errHeaderName) {
			im.lose(d, "%v", err)
			continue
		} else if err != nil {
			im.lose(d, "%v, so the header is removed", err)
			v = nil
		}
		if strings.Contains(d.Args[1], "$remote_user") && !v.Uses(variable.Claim) && !st.asked {
			im.lose(d, "$remote_user is empty where no password is checked; in nginx it is any name that the client sends")
		}
		if strings.Contains(name, "_") {
			im.noteAt(d, "it also replaces a client's %s", strings.ReplaceAll(name, "_", "-"))
		}
		im.reportEscapes(st, d, v)
		v = filter(v, func(p variable.Part) bool { return p.Kind.Phase() != variable.Answering }) // the others have no value yet
		repeated := seen[strings.ToLower(name)]
		seen[strings.ToLower(name)] = true
		switch {
		case strings.EqualFold(name, "Host") && is(v, variable.RequestAuthority):
			r.UpstreamHost = ""
		case strings.EqualFold(name, "Host") && len(v) > 0:
			r.UpstreamHost = text(v)
		case strings.EqualFold(name, "Host"), repeated && len(v) == 0:
		case repeated:
			edits.Add = addLine(edits.Add, name, text(v))
		case len(v) == 0:
			edits.Remove = append(edits.Remove, name)
		case st.asked || !im.isSentAnyway(st.server, name, v):
			edits.Set = append(edits.Set, spec.Pair{Name: name, Value: text(v)})
		}
	}
	if module == "proxy" && !st.asked && st.scope.isOff("proxy_pass_request_headers") {
		edits.Remove = append(edits.Remove, slices.DeleteFunc([]string{"Cookie", "Authorization"}, func(name string) bool { return seen[strings.ToLower(name)] })...)
	}
	r.RequestHeaders = unlessEmpty(edits)
}

var (
	errHeaderName = errors.New("that is not a header's name")
	foldedLine    = regexp.MustCompile(`\s*\n\s*`)
)

// headerValue puts a value that is written on several lines on one.
func (im *importer) headerValue(st state, name, source string) (value, error) {
	if !httpmsg.IsToken([]byte(name)) || strings.Contains(name, "*") {
		return nil, errHeaderName
	}
	return im.expand(st, foldedLine.ReplaceAllString(source, " "))
}

func addLine(all []spec.HeaderValues, name, line string) []spec.HeaderValues {
	if i := slices.IndexFunc(all, func(h spec.HeaderValues) bool { return strings.EqualFold(h.Name, name) }); i >= 0 {
		all[i].Values = append(all[i].Values, line)
		return all
	}
	return append(all, spec.HeaderValues{Name: name, Values: []string{line}})
}

func unlessEmpty(e *spec.HeaderEdits) *spec.HeaderEdits {
	if len(e.Set)+len(e.Add)+len(e.Remove)+len(e.ForStatus)+len(e.Expires) == 0 {
		return nil
	}
	return e
}

// addedHeaders returns the add_header directives in effect.
func addedHeaders(s *scope) []*directive {
	if s == nil {
		return nil
	}
	switch mode := s.arg("add_header_inherit", "on"); {
	case mode == "merge", mode == "on" && s.own["add_header"] == nil:
		return slices.Concat(s.own["add_header"], addedHeaders(s.parent))
	default:
		return s.own["add_header"]
	}
}

func (im *importer) responseHeaders(st state) *spec.HeaderEdits {
	if !slices.Contains(passes, st.latest.Name) {
		st = st.with("sent_http_content_type", im.ownContentType)
	}
	always, success := new(spec.HeaderEdits), new(spec.HeaderEdits)
	for _, d := range addedHeaders(st.scope) {
		edits := success
		if last(d.Args[2:]) == "always" {
			edits = always
		}
		switch v, err := im.headerValue(st, d.Args[0], d.Args[1]); {
		case err != nil:
			im.lose(d, "%v", err)
		case framesMessage.MatchString(d.Args[0]):
		case len(v) == 1 && v[0].Text == "Set-Cookie" && !strings.Contains(d.Args[1], "_http_set_cookie") && (st.inPage || st.scope.get("auth_request") != nil):
			// The auth itself passes on its service's cookies.
		case slices.Contains([]string{"etag", "last-modified"}, strings.ToLower(d.Args[0])): // these it replaces
			setHeader(edits, d.Args[0], v)
		case len(v) > 0:
			im.reportEscapes(st, d, v)
			edits.Add = addLine(edits.Add, d.Args[0], text(v))
		}
	}
	im.moreHeaders(st, st.scope, always)
	if d := st.scope.get("expires"); d != nil {
		im.expires(st, d, success)
	}
	if unlessEmpty(success) != nil {
		success.Status = []string{"success"}
		always.ForStatus = []spec.HeaderEdits{*success}
	}
	return unlessEmpty(always)
}

// setHeader replaces a header, or removes it if v is empty.
func setHeader(e *spec.HeaderEdits, name string, v value) {
	e.Set = slices.DeleteFunc(e.Set, func(p spec.Pair) bool { return strings.EqualFold(p.Name, name) })
	e.Remove = slices.DeleteFunc(e.Remove, func(other string) bool { return strings.EqualFold(other, name) })
	if len(v) == 0 {
		e.Remove = append(e.Remove, name)
	} else {
		e.Set = append(e.Set, spec.Pair{Name: name, Value: text(v)})
	}
}

// moreHeaders translates the directives of the headers-more module, which add up from the outermost block.
func (im *importer) moreHeaders(st state, s *scope, edits *spec.HeaderEdits) {
	if s == nil {
		return
	}
	im.moreHeaders(st, s.parent, edits)
	for _, d := range slices.Concat(s.own["more_set_headers"], s.own["more_clear_headers"]) {
		if slices.ContainsFunc(d.Args, func(arg string) bool {
			return strings.HasPrefix(arg, "-") || strings.HasSuffix(arg, "*") && !strings.Contains(arg, ":")
		}) {
			im.lose(d, "its options and wildcards have no counterpart")
			continue
		}
		for _, line := range d.Args {
			name, source, _ := strings.Cut(line, ":")
			if v, err := im.headerValue(st, strings.TrimSpace(name), strings.TrimSpace(source)); err != nil {
				im.lose(d, "%v", err)
			} else if !framesMessage.MatchString(name) {
				setHeader(edits, strings.TrimSpace(name), v)
			}
		}
	}
}

// hideHeaders adds the upstream's headers that nginx does not pass on.
func hideHeaders(s *scope, module string, edits *spec.HeaderEdits) *spec.HeaderEdits {
	if edits == nil {
		edits = new(spec.HeaderEdits)
	}
	for _, name := range append([]string{"Server"}, s.args(module+"_hide_header")...) {
		same := func(other string) bool { return strings.EqualFold(name, other) }
		isSet := slices.ContainsFunc(edits.Set, func(p spec.Pair) bool { return same(p.Name) })
		if !isSet && !framesMessage.MatchString(name) && !slices.ContainsFunc(slices.Concat(edits.Remove, s.args(module+"_pass_header")), same) {
			edits.Remove = append(edits.Remove, name)
		}
	}
	return unlessEmpty(edits)
}
