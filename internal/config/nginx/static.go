package nginx

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// static returns the routes of a location that serves files.
func (im *importer) static(st state) (routes []*route) {
	d := st.scope.get("root", "alias")
	root, err := im.documentRoot(st)
	tries := last(st.scope.own["try_files"])
	st.latest = cmp.Or(tries, d, st.latest)
	switch _, absent := os.Stat(root.String()); {
	case err != nil:
		return im.unserved(st, &flaw{d, err})
	case st.broke && st.aliased() != nil:
		im.noteAt(d, "nginx cannot use an alias after a rewrite with break, so those requests get 500 here too")
		return im.status(st, http.StatusInternalServerError)
	case d == nil && absent != nil && tries != nil:
		return im.fallBack(st, tries)
	case d == nil && absent != nil:
		routes = im.status(st, http.StatusNotFound)
		if len(routes) == 1 && routes[0].refusesAll() && !st.selector.simplified().isConditional() && st.hops == 1 {
			routes[0].Methods = []string{http.MethodGet, http.MethodPost} // others get 405
		}
		return routes
	case len(root) > 0 && root[0].Kind == variable.Var:
		choices, err := im.choices(st, root, 0)
		if err != nil {
			return im.unserved(st, &flaw{d, err})
		}
		for _, c := range choices {
			routes = append(routes, im.staticUnder(c.state, c.value, tries)...)
		}
		return routes
	}
	return im.staticUnder(st, root, tries)
}

func (im *importer) staticUnder(st state, root value, tries *directive) []*route {
	files, st := im.filesRoute(st, root)
	if files.Files == nil {
		return []*route{files}
	}
	asks := st.scope.arg("auth_request", "off") != "off"
	if asks {
		im.noteAt(st.scope.get("auth_request"), "the service is asked once for a folder, where nginx repeats the question for its index")
	}
	if tries == nil {
		if page, ok := pageFor(st, http.StatusNotFound); ok && page.takesOver() {
			var routes []*route // nginx refuses other methods before it looks for the file
			if other, ok := st.whereNot(equals(ofKind(variable.RequestMethod), http.MethodGet, http.MethodHead, http.MethodPost)); ok {
				routes = im.status(other, http.StatusMethodNotAllowed)
			}
			return append(routes, im.filesFirst(st, files, func(st state) []*route { return im.status(st, http.StatusNotFound) })...)
		}
		return []*route{files}
	}
	names, end := tries.Args[:len(tries.Args)-1], last(tries.Args)
	// A fallback in this very location is one more file to try, unless an auth service is to be asked again.
	endsHere := !asks && strings.HasPrefix(end, "/") && !strings.ContainsAny(end, "$?") && !strings.HasSuffix(end, "/") &&
		st.server.find(end).location == st.location && root.Constant() && slices.Contains(names, "$uri") && st.location.kind == prefix &&
		!contains(st.location.Block, "rewrite", "if") && st.server.own["rewrite"] == nil
	if endsHere && st.aliased() != nil {
		end = "/" + strings.TrimLeft(strings.TrimPrefix(end, st.aliased().text), "/")
	}
	if endsHere {
		names = plus(names, end)
	}
	files.Files.Try = im.tryList(st, tries, root, names)
	if files.Files.Try == nil {
		return im.fallBack(st, tries)
	} else if slices.Equal(files.Files.Try, usualTries) {
		files.Files.Try = nil
	} else if !slices.ContainsFunc(files.Files.Try, func(try string) bool { return strings.HasSuffix(try, "/") }) {
		files.Files.Index, files.Files.RerouteIndex, files.Files.MissingIndex = nil, false, "forbid"
	}
	if endsHere {
		return []*route{files}
	}
	return im.filesFirst(st, files, func(st state) []*route { return im.fallBack(st, tries) })
}

// folderRedirect returns the route for /private if the routes of /private/ guard a folder. nginx finds that folder from
// another location and redirects to it, but Plateau tells a stranger nothing of a guarded one.
func (im *importer) folderRedirect(st state, e entry, routes []*route) []*route {
	bare, isFolder := strings.CutSuffix(e.text, "/")
	if e.kind != prefix || !isFolder || bare == "" || !slices.ContainsFunc(routes, func(r *route) bool { return r.Files != nil && r.isGuarded() && !r.Internal }) {
		return nil
	}
	outer := st.server.find(bare)
	st, ok := st.within([]pattern{{exact, bare}}, nil)
	found := im.entryRoutes(st, outer)
	if !ok || len(found) != 1 || found[0].Files == nil || found[0].isGuarded() || outer.get("root", "alias") != e.get("root", "alias") {
		return nil
	}
	return im.redirect(st.in(outer.location), http.StatusMovedPermanently, concat(ofKind(variable.RequestPath), literal("/")))
}

// splitRoot returns the fixed folder at the start of a root, and what follows it.
func splitRoot(root value) (folder string, rest value) {
	if root.Constant() {
		return root.String(), nil
	}
	n := max(strings.LastIndexByte(start(root), '/'), 0)
	return start(root)[:n], dropStart(root, n)
}

// filesRoute returns a route that serves the request's file, or else one that is closed.
func (im *importer) filesRoute(st state, root value) (*route, state) {
	s := st.scope
	folder, inFolder := splitRoot(root)
	if folder == "" && (!root.Constant() || s.arg("root", "") != "/") {
		return im.unserved(st, flawf(s.get("root", "alias"), "it does not start with a fixed folder"))[0], st
	}
	st, name := im.pathUnderRoot(st)
	name = concat(inFolder, name)
	if st.aliased() != nil && len(inFolder) == 0 && (len(name) > 0 || strings.HasSuffix(folder, "/")) && !strings.HasPrefix(start(name), "/") {
		name = concat(literal("/"), name)
	}
	r := im.newRoute(st)
	if len(name) > 0 && !is(name, variable.RequestPath) {
		r.Rewrite = urlText(name)
	}
	r.Compress, r.ErrorPages, r.Timeouts = compress(s), im.errorPages(st, false), im.timeouts(s, "send_timeout", "")
	r.Timeouts.FirstByte = 0
	r.Files = &spec.Files{
		Root: filepath.Clean(folder + "/"), TypeTable: im.typeTable(s), Types: im.fileTypes(s),
		MissingIndex: "forbid", OtherMethods: "refuse", Scripts: []string{"none"}, Precompressed: precompressed(s),
	}
	if links := s.arg("disable_symlinks", "off"); links == "off" {
		r.Files.Links = []string{"/"}
	} else {
		im.lose(s.get("disable_symlinks"), "links that stay inside the root are followed")
	}
	if name := s.arg("default_type", "text/plain"); name != "application/octet-stream" && (!im.isPart || s.get("default_type") != nil) {
		r.Files.DefaultType = name
	}
	// nginx takes the type from the path, whatever file an alias names.
	if l, end := st.aliased(), last(root); l != nil && end.Kind == variable.Literal && is(st.uri, variable.RequestPath) && s.own["try_files"] == nil {
		r.Files.TypeByPath = !strings.HasSuffix(end.Text, "/") && (l.kind == regex || filepath.Ext(l.text) != filepath.Ext(end.Text))
	}
	im.index(st, r.Files)
	im.checkSourceIsServed(st, folder)
	im.fileHeaders(st, r)
	return r, st
}

// meantToFail matches the names that configs try only to get to the fallback.
var meantToFail = anyOf(`(?i:/dev/null|/_*(?:non-?existent|(?:does)?[_-]?not?[_-]?exists?)\w*)`)

// tryList translates the names in try_files. In Plateau's list, {request.path} is the path under the root.
func (im *importer) tryList(st state, d *directive, root value, names []string) (list []string) {
	_, inFolder := splitRoot(root)
	isPlain := st.aliased() == nil && is(st.uri, variable.RequestPath) && inFolder == nil
	for _, name := range names {
		v, err := im.expand(st, name)
		rest, isOwn := cutPrefix(v, st.uri)
		switch {
		case err != nil:
			im.lose(d, "%v", err)
			continue
		case isOwn:
			v = concat(ofKind(variable.RequestPath), rest)
		case name == "" && st.aliased() != nil:
			v = ofKind(variable.RequestPath)
		case !isPlain && v.Uses(variable.RequestPath):
			im.lose(d, "where the path is changed, a name to try must start with $uri or be without it")
			continue
		case st.aliased() != nil && start(v) != "":
			v = concat(inFolder, literal("/"+strings.TrimLeft(start(v), "/")), v[1:])
		case len(v) == 0 || start(v) != "" && start(v)[0] != '/' || meantToFail.MatchString(name):
			continue
		default:
			v = concat(inFolder, v)
		}
		if try := urlText(v); !slices.Contains(list, try) {
			list = append(list, try)
		}
	}
	return list
}

// fallBack returns the routes for the last argument of try_files.
func (im *importer) fallBack(st state, d *directive) []*route {
	end := last(d.Args)
	if status, err := strconv.Atoi(strings.TrimPrefix(end, "=")); err == nil && end[0] == '=' {
		return im.status(st, status)
	} else if strings.HasPrefix(end, "@") {
		return im.jumpByName(st, d, end)
	}
	return im.redirectInternally(st, d, end)
}

func (im *importer) redirectInternally(st state, d *directive, source string) []*route {
	to, err := im.expand(st, source)
	if err != nil {
		return im.unserved(st, &flaw{d, err})
	}
	st.server.startsAgainAt(to)
	im.reportEscapes(st, d, queryOf(to))
	im.reportTargetIn(d, queryOf(to))
	return []*route{im.rerouted(st, im.whole(to), im.carried(st))}
}
