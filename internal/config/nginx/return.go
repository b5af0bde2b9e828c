package nginx

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

func isRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

// returned returns the routes for a return directive.
func (im *importer) returned(st state, d *directive) []*route {
	st.latest = d
	if st.source == st.server.directive {
		st.source = d
	}
	status, err := strconv.Atoi(d.Args[0])
	source := last(d.Args[1:])
	if err != nil {
		status, source = http.StatusFound, d.Args[0]
	}
	v, err := im.expand(st, source)
	switch {
	case isRedirect(status) && err != nil:
		return im.unserved(st, &flaw{d, err})
	case isRedirect(status):
		im.reportEscapesInURL(st, d, v)
		return im.redirect(st, status, im.whole(v))
	case source == "":
		return im.status(st, status)
	case err != nil:
		im.lose(d, "%v, so the body lacks it", err)
	}
	im.reportEscapes(st, d, v)
	r := im.newRoute(st)
	r.Respond = &spec.Respond{Status: status}
	if status != http.StatusNoContent && status != http.StatusNotModified {
		r.Respond.Body, r.Respond.ContentType = render(v, escapeBraces), im.contentType(st)
		if !st.settled(st.uri).Constant() {
			im.noteAt(d, "the body has one media type, where nginx goes by the extension in the path")
		}
		if st.location != nil && st.location.isInternal() {
			im.noteAt(d, "after X-Accel-Redirect the body keeps its own media type, and not that of the server's response")
		}
	}
	r.Compress = compress(st.scope)
	return []*route{r}
}

// escapeBraces is variable.Escape for a body, in which a "$" is always text.
func escapeBraces(text string) string {
	pieces := strings.Split(text, "$")
	for i, piece := range pieces {
		pieces[i] = variable.Escape(piece)
	}
	return strings.Join(pieces, "$")
}

func (im *importer) redirect(st state, status int, to value) []*route {
	r := im.newRoute(st)
	r.Redirect = im.redirectTo(st, status, to)
	path, _, _ := cut(to, "?")
	if end := last(path); end.Kind == variable.Var || strings.HasSuffix(end.Text, "/") && !path.Uses(variable.RequestPath) {
		r.Redirect.KeepPath = new(false)
	}
	return []*route{r}
}

func (im *importer) redirectTo(st state, status int, to value) *spec.Redirect {
	if status == http.StatusFound {
		status = 0
	}
	if len(to) > 0 && to[0].Kind == variable.ResponseHeader { // only a table may give a whole URL
		to = concat(im.addTable("sign_in", table{from: to[:1], fallback: to[:1]}, nil), to[1:])
	}
	return &spec.Redirect{To: urlText(im.absolute(st, to)), Status: status}
}

func (im *importer) isAlwaysPath(v value) bool {
	if len(v) > 0 && v[0].Kind == variable.Var {
		return im.results[v[0].Text].allPaths
	}
	return strings.HasPrefix(start(v), "/") || len(v) > 0 && im.isPath(v[0])
}

// absolute puts the server's origin before a path in a Location, as nginx does. On the
// scheme's own port a client does the same with the path alone.
func (im *importer) absolute(st state, to value) value {
	if !im.isAlwaysPath(to) || st.scope.isOff("absolute_redirect") {
		return to
	}
	origin := "$scheme://$host"
	if st.scope.isOn("server_name_in_redirect") {
		origin = "$scheme://$server_name"
	} else if every(st.server.listeners, (*listener).hasUsualPort) {
		return to
	}
	if !st.scope.isOff("port_in_redirect") && !every(st.server.listeners, (*listener).hasUsualPort) {
		origin += ":$server_port"
	}
	v, _ := im.expand(st, origin)
	return concat(v, to)
}
