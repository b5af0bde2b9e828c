package nginx

import (
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// hasPath reports whether v has a part of the request's path. nginx decodes that, and Plateau does not.
func (im *importer) hasPath(v value) bool {
	return slices.ContainsFunc(v, func(part variable.Part) bool {
		return part.Kind == variable.RequestPath || part.Kind == variable.Path || part.Kind == variable.Var && im.results[part.Text].ofPath
	})
}

// reportEscapes reports a directive whose value may have an escape where nginx sends the character.
func (im *importer) reportEscapes(st state, d *directive, v value) {
	v = slices.DeleteFunc(st.settled(v), func(part variable.Part) bool {
		n, _ := strconv.Atoi(part.Text)
		return part.Kind == variable.Path && st.captures != nil && !pcre.Possible([]string{"^(?:" + pcre.Group(st.captures.text, n) + ")$", `[^\w./~-]`}, nil)
	})
	if im.hasPath(v) {
		im.lose(d, "the path in it keeps its escapes, such as %%20, which nginx decodes")
	}
}

// reportEscapesInURL is reportEscapes for a URL. Plateau also escapes a target in its query, so that it stays one parameter.
func (im *importer) reportEscapesInURL(st state, d *directive, url value) {
	im.reportEscapes(st, d, url)
	im.reportTargetIn(d, queryOf(url))
}

func queryOf(url value) value {
	_, query, _ := cut(url, "?")
	return query
}

func (im *importer) reportTargetIn(d *directive, query value) {
	if slices.ContainsFunc(query, func(part variable.Part) bool { return part.Kind.IsTarget() }) {
		im.lose(d, "$request_uri is escaped in a query, so that its own parameters and escapes stay part of it")
	}
}

// mayLackSlash reports whether a path that is one capture may be empty, or start with something other than a slash.
func (st state) mayLackSlash(path value) bool {
	if !is(path, variable.Path) || st.captures == nil {
		return false
	}
	n, _ := strconv.Atoi(path[0].Text)
	expr := st.captures.text
	group, without := "^(?:"+pcre.Group(expr, n)+")$", `[^\x00-\x{10FFFF}]`
	if pcre.Possible([]string{group, "^[^/]"}, nil) {
		without += "|[^/].*"
	}
	if pcre.Possible([]string{group, "^$"}, nil) {
		without += "|"
	}
	// With no anchor, an expression still matches as early and as much as it can.
	if endsInRest.MatchString(expr) {
		expr = strings.TrimSuffix(expr, "$") + "$"
	}
	if n == 1 && strings.HasPrefix(expr, "(.") {
		expr = "^" + expr
	}
	return possible(plus(st.paths, pattern{regex, pcre.ReplaceGroup(expr, n, without)}), st.notPaths)
}
