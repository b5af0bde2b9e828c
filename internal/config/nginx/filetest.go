package nginx

import (
	"net/http"
	"os"
	"slices"
	"strings"

	"example.com/plateau/internal/variable"
)

// fileFacts are what the conditions on the way have found of the request's own file.
type fileFacts struct {
	// exists is the test that held, such as "f", and lacks has those that did not.
	exists, lacks string
}

// branchByFile returns the routes for an if that tests a file. Plateau looks for a file only to serve it or
// run it, so that is what present must do.
func (im *importer) branchByFile(st state, d *directive, c condition, present, absent continuation) []*route {
	if c.subject.Constant() {
		im.lose(d, "Plateau does not look for a file on each request, so the routes are those for how it is now")
		if _, err := os.Stat(c.subject.String()); err == nil {
			return present(st)
		}
		return absent(st)
	}
	own, _ := im.fileName(st)
	root, _ := im.documentRoot(st)
	if suffix, ok := cutPrefix(c.subject, own); ok && c.fileTest == "f" && len(suffix) > 0 && suffix.Constant() {
		if files := servesSibling(present(st), suffix); files != nil {
			return im.filesFirst(st, files, absent)
		}
	}
	switch known := st.file; {
	case c.fileTest == "x" || !slices.Equal(c.subject, own) && !slices.Equal(c.subject, concat(root, scriptName)):
		im.lose(d, "a route can test only the request's own file, so this one counts as missing; see files.try")
		return absent(st.unsure(d, c))
	case known.exists == c.fileTest, known.exists != "" && c.fileTest == "e":
		return present(st)
	case known.exists != "", strings.ContainsAny(known.lacks, c.fileTest+"e"):
		return absent(st)
	}
	found, missing := st, st
	found.file.exists, missing.file.lacks = c.fileTest, st.file.lacks+c.fileTest
	routes := present(found)
	if len(routes) == 1 && routes[0].Files != nil {
		if c.fileTest == "f" {
			routes[0].Files.Try = []string{"{request.path}"}
		}
		const admittedFirst = "a client must be admitted before the file is looked for, also if it is missing"
		switch hasOwnGuard := st.scope != st.server.scope && contains(st.scope.Block, "deny", "auth_basic", "auth_request"); {
		case !routes[0].isGuarded():
		case hasOwnGuard || contains(d.Block, "return"):
			im.lose(d, admittedFirst)
		default: // the next location has the same guard, unless it turns that off
			im.noteAt(d, admittedFirst)
		}
		return im.filesFirst(missing, routes[0], absent)
	}
	others := absent(missing)
	if every(routes, func(r *route) bool { return r.FastCGI != nil }) {
		if !every(others, func(r *route) bool { return r.Respond != nil && r.Respond.Status == http.StatusNotFound }) {
			im.lose(d, "a request for a script that does not exist gets 404")
		}
		return routes
	}
	if len(routes) > 0 && every(routes, (*route).refusesAll) {
		if !every(others, func(r *route) bool { return r.refusesAll() && r.Respond.Status == routes[0].Respond.Status }) {
			im.add(flawf(d, "Plateau looks for a file only to serve it, so a request is refused as if its file were there"), true)
		}
		return routes
	}
	im.lose(d, "Plateau looks for a file only to serve it, so here it counts as missing")
	return absent(missing.unsure(d, c))
}

// servesSibling returns a route that tries the request's path with a suffix, if that file is all that the routes serve.
func servesSibling(routes []*route, suffix value) *route {
	if len(routes) != 1 {
		return nil
	}
	r, sibling := routes[0], urlText(concat(ofKind(variable.RequestPath), suffix))
	if r.Files == nil || r.Rewrite != sibling || r.Files.Try != nil || forwards(&r.Route) || r.Reroute != nil || r.Redirect != nil || r.Respond != nil {
		return nil
	}
	r.Rewrite, r.Files.Try = "", []string{sibling}
	return r
}

// unsure closes the routes after an if that is taken to be false, if it could have refused.
func (st state) unsure(d *directive, c condition) state {
	// A rewrite for a file that is named after the client is a ban. Others are a page cache.
	if !c.negated && (contains(d.Block, "return") || contains(d.Block, "rewrite") && c.subject.Uses(variable.ClientIP)) {
		st.gaps = plus(st.gaps, flawf(d, "it could refuse a request"))
	}
	return st
}
