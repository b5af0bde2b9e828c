package route

import (
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/variable"
)

// This file extends the check on two routes to one path to the routes whose path at the
// server is not known at the look-up: those with a rewrite, and those behind a reroute.

// IsBypass reports whether the client has led r.Target, which the route of m is about to send,
// to what another route protects. url describes r.Target. earlier is the route that
// rerouted the request, or nil.
func (t *Table) IsBypass(r Request, m Match, url attr.URL, earlier *config.Route) bool {
	if url.FilledPath {
		return t.isProtected(r, m, earlier)
	}
	// The config may send a request anywhere, but the client's query must not add to that.
	own := r
	own.Target = r.Target[:min(url.Own, len(r.Target))]
	return t.conditional && len(own.Target) < len(r.Target) && t.isProtected(r, m, earlier) && !t.isProtected(own, m, earlier)
}

func (t *Table) isProtected(r Request, m Match, earlier *config.Route) bool {
	if t.upstreamPaths == nil || t.upstreamPaths[m.Route] == nil {
		return false
	}
	a := *t.upstreamPaths[m.Route][m.Path]
	if a.earlier = earlier; a.risky == 0 || !a.checkedLate {
		return false
	}
	path, _ := cutBefore(r.Target, '?')
	if t.simple {
		return a.reachesProtected(nil, r.Method, r.Attrs.Host, path, false)
	}
	s := t.newSearch(&r)
	defer s.done()
	s.thorough = true
	return a.reachesProtected(s, r.Method, r.Attrs.Host, path, false)
}

// asForwarding returns r as its servers see it. One that hands its requests unchanged to a
// pathless route counts as forwarding them itself.
func (t *Table) asForwarding(r *config.Route) *config.Route {
	if r.Pathless || r.Reroute == nil || r.Reroute.Route == "" {
		return r
	}
	m := t.Named(r.Reroute.Route)
	if m.Outcome != Found || changesPath(t.routes[m.Route]) {
		return r
	}
	joined, next := *r, t.routes[m.Route]
	joined.Upstream, joined.UpstreamHost, joined.ReplacePrefix, joined.Rewrite = next.Upstream, next.UpstreamHost, "", nil
	if next.AdmitsOnly(r) {
		joined.Access, joined.Allow, joined.Deny = next.Access, next.Allow, next.Deny
	}
	return &joined
}

func changesPath(r *config.Route) bool { return r.ReplacePrefix != "" || rewritesPath(r) }

// rewritesPath is false for a rewrite that changes only the query.
func rewritesPath(r *config.Route) bool {
	t := r.Rewrite
	keepsPath := len(t) > 0 && (t[0].Kind == variable.RequestPath || t[0].Kind == variable.RequestTarget) &&
		(len(t) == 1 || t[1].Kind == variable.RequestSearch || strings.HasPrefix(t.After(0), "?"))
	return t != nil && !keepsPath
}

// anySegment stands for a wildcard in a path that is made up from a pattern.
const anySegment = "{}"

// patternsOfRewrite returns the pattern that a rewrite's own text fixes at the start of its
// paths. If whole segments can describe just those paths, it also returns that pattern.
func patternsOfRewrite(own config.Pattern, t variable.Template) (fixed config.Pattern, whole *config.Pattern) {
	var path string
	var open bool // the path goes on with any number of segments
	exact := true
	for _, part := range t {
		text, query, ends := strings.Cut(part.Text, "?")
		switch {
		case part.Kind == variable.RequestSearch:
			text, ends = "", true
		case part.Kind == variable.Literal:
			exact = exact && query == "" && (!open || text == "") // the server may go by that query
		case part.Kind == variable.RequestPath || part.Kind == variable.RequestTarget:
			text, exact, open = string(samplePath(own)), exact && !open, own.Outline().Prefix
		case part.Kind == variable.Path && (own.Regex != nil || own.Prefix) && strings.HasSuffix(path, "/") && isLastInPath(t, part):
			text, open = "", true
		default:
			text, exact = anySegment, exact && !open && !part.Kind.IsTarget() && part.Kind != variable.Var
		}
		if path += text; ends {
			break
		}
	}
	all := patternAtServer(config.Pattern{Prefix: open}, "/"+strings.TrimPrefix(path, "/"))
	isFilled := func(s config.Segment) bool { return strings.Contains(s.Literal, anySegment) }
	if fixed = all; slices.ContainsFunc(all.Segments, isFilled) {
		fixed = config.Pattern{Segments: slices.Clone(all.Segments[:slices.IndexFunc(all.Segments, isFilled)]), Prefix: true}
	}
	for i, segment := range all.Segments {
		if isFilled(segment) {
			all.Segments[i], exact = config.Segment{Wildcard: true}, exact && segment.Literal == anySegment
		}
	}
	if !exact {
		return fixed, nil
	}
	return fixed, &all
}

// isLastInPath reports whether only a query follows a part.
func isLastInPath(t variable.Template, part variable.Part) bool {
	i := slices.Index(t, part)
	return i == len(t)-1 || t[i+1].Kind == variable.RequestSearch || strings.HasPrefix(t.After(i), "?")
}
