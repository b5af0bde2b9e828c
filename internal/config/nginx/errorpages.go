package nginx

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// A page is an error_page directive, taken apart.
type page struct {
	*directive
	statuses []string
	// override is empty, "=", or "=" and a status.
	override, target string
}

func parsePage(d *directive) page {
	p := page{directive: d, statuses: d.Args[:len(d.Args)-1], target: last(d.Args)}
	if end := last(p.statuses); strings.HasPrefix(end, "=") {
		p.statuses, p.override = p.statuses[:len(p.statuses)-1], end
	}
	return p
}

// takesOver reports whether the request goes on in a named location, as if there had been no error.
func (p page) takesOver() bool { return p.override == "=" && strings.HasPrefix(p.target, "@") }

func pageFor(st state, status int) (page, bool) {
	for _, d := range st.scope.all("error_page") {
		if p := parsePage(d); !st.inPage && slices.Contains(p.statuses, strconv.Itoa(status)) {
			return p, true
		}
	}
	return page{}, false
}

// ownErrors are the statuses that Plateau may answer with, whatever the route does.
var ownErrors = []int{400, 401, 403, 405, 408, 413, 429, 500, 502, 503, 504}

func (im *importer) errorPages(st state, intercept bool) (pages []spec.ErrorPage) {
	if st.inPage {
		return nil
	}
	st, seen := im.withDecision(st, variable.ResponseHeader), map[int]bool{}
	for _, d := range st.scope.all("error_page") {
		p := parsePage(d)
		var statuses []string
		for _, text := range p.statuses {
			switch status, _ := strconv.Atoi(text); {
			case seen[status], p.takesOver() && !intercept && !slices.Contains(ownErrors, status):
			case status < http.StatusBadRequest || status >= 494 && status <= 497 || status > 599:
				im.lose(d, "there can be no page for status %s", text)
			default:
				seen[status], statuses = true, append(statuses, text)
			}
		}
		if statuses == nil {
			continue
		}
		s, err := im.errorPage(st, p)
		if err != nil {
			im.lose(d, "%v", err)
		} else {
			if s.Redirect == nil {
				im.noteAt(d, "a page is fetched with no body or conditions, one from a file loses its caching headers, and one that fails leaves the plain error")
			}
			s.For, s.Intercept = strings.Join(statuses, ", "), intercept
			pages = append(pages, s)
		}
	}
	return pages
}

func (im *importer) errorPage(st state, p page) (s spec.ErrorPage, err error) {
	s.Status = strings.TrimPrefix(p.override, "=")
	if p.override == "=" {
		s.Status = "page"
	}
	if strings.HasPrefix(p.target, "@") {
		return im.namedPage(st, p, s)
	}
	to, err := im.expand(st, p.target)
	if err != nil {
		return s, err
	}
	status, _ := strconv.Atoi(s.Status)
	if isPath := strings.HasPrefix(start(to), "/") || len(to) > 0 && im.isPath(to[0]); isPath && !isRedirect(status) {
		s.Path = urlText(to)
		st.server.startsAgainAt(to)
		if is(to, variable.RequestPath) {
			im.lose(p.directive, "if the request's own file is missing, the client gets the first error and not 404")
		}
		script, _, _ := cut(to, "?")
		if e := st.server.find(start(script)); e.own["fastcgi_pass"] != nil && !st.server.hasErrorScripts(e.location) {
			im.scriptPages[s.Path] = p.directive
		}
		return s, nil
	}
	if !isRedirect(status) {
		status = http.StatusFound
	}
	im.reportEscapesInURL(st, p.directive, to)
	return spec.ErrorPage{Redirect: im.redirectTo(st, status, to)}, nil
}

// hasErrorScripts reports whether error pages lead to a location, and each to a script of its own. Such a
// script may be told a path that was refused. One that also takes other paths is a front controller.
func (s *server) hasErrorScripts(l *location) bool {
	var scripts []string
	var elsewhere strings.Builder
	walk(slices.Concat(s.Block, s.parent.own["error_page"], s.parent.own["index"]), func(d *directive) {
		if d.Name == "error_page" {
			if script, _, _ := strings.Cut(last(d.Args), "?"); strings.ContainsAny(script[:min(len(script), 1)], "/$") && s.find(script).location == l {
				scripts = append(scripts, script)
			}
		} else if slices.Contains([]string{"try_files", "index", "rewrite", "fastcgi_index", "fastcgi_param"}, d.Name) {
			elsewhere.WriteString(d.String())
		}
	})
	namesScript := every(l.all("fastcgi_param"), func(d *directive) bool {
		return d.Args[0] != "SCRIPT_FILENAME" || strings.HasSuffix(d.Args[1], "$fastcgi_script_name") || d.Args[1] == "$request_filename"
	})
	return scripts != nil && namesScript && l.kind != prefix && every(scripts, func(script string) bool {
		name := path.Base(script)
		return path.Ext(name) == ".php" && name != "index.php" && !strings.Contains(script, "$") && !strings.Contains(elsewhere.String(), name)
	})
}

// reportPagesOfRefusals finds the scripts that nginx tells a refused path. A front controller would serve it.
func (im *importer) reportPagesOfRefusals(routes []*route) {
	for _, r := range routes {
		var refusals []string
		if r.refusesAll() {
			refusals = append(refusals, strconv.Itoa(r.Respond.Status))
		}
		if len(r.Allow)+len(r.Deny)+len(r.Auth) > 0 {
			refusals = append(refusals, "401", "403")
		}
		for _, p := range r.ErrorPages {
			if d := im.scriptPages[p.Path]; d != nil && slices.ContainsFunc(refusals, func(status string) bool { return strings.Contains(p.For, status) }) {
				im.lose(d, "for a request that was refused, the script's REQUEST_URI is the page's own, so that it cannot serve the refused path")
			}
		}
	}
}

func (im *importer) namedPage(st state, p page, s spec.ErrorPage) (spec.ErrorPage, error) {
	st = im.withoutCaptures(st)
	st.selector, st.taken, st.takenPaths = selector{paths: []pattern{anyPath}}, nil, nil
	st.location = nil // the page is not closed with it
	st.inPage, st.guard, st.gaps, st.maxBody, st.hops = true, guard{}, nil, 0, 0
	routes := im.jumpByName(st, p.directive, p.target)
	if len(routes) != 1 {
		return s, errors.New("its location does different things for different requests")
	}
	switch r := routes[0]; {
	case r.Redirect != nil && r.Files == nil && (r.ResponseHeaders == nil || im.uses(r.Redirect, "{response.")):
		return spec.ErrorPage{Redirect: &spec.Redirect{To: r.Redirect.To, Status: r.Redirect.Status}}, nil
	case r.Reroute != nil && r.Reroute.To != "" && r.Files == nil:
		s.Path = r.Reroute.To
	default:
		if r.Respond != nil && r.Respond.Body == "" || r.Redirect != nil {
			s.Status = "page"
		}
		s.Route = im.addNamed(r)
		if r.Upstream != "" {
			im.lose(p.directive, "%s gets a GET with no body, whatever the client sent", p.target)
		}
	}
	return s, nil
}
