package nginx

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
	compiled "example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

// A ranked is a route with what decides whether it wins over another.
type ranked struct {
	*route
	path pattern
	// expr and start are set if path is a regular expression that Plateau can read.
	expr  *compiled.Expr
	start string
	// first is the place of the first route with the same path.
	first int
}

// setPaths writes the selectors of a server's routes, of which the first that matches is to win. It leaves out
// those that no request can reach, and merges those that differ only in their paths.
func (im *importer) setPaths(routes []*route) []*route {
	var list []*ranked
	first := map[pattern]int{}
	var total []*ranked // those that take all the requests for more than one path
	taken := map[pattern]bool{}
	for _, r := range routes {
		im.setSelector(r)
		next := &ranked{route: r, path: r.paths[0], start: r.paths[0].text}
		if next.path.kind == regex {
			next.expr, _ = compiled.Parse(next.path.text)
			next.start = pcre.Prefix(next.path.text)
		}
		if taken[next.path] || slices.ContainsFunc(total, next.isHiddenBy) {
			continue
		}
		if _, seen := first[next.path]; !seen {
			first[next.path] = len(list)
		}
		next.first, list = first[next.path], append(list, next)
		if !r.isConditional() {
			taken[next.path] = true
			if next.path.kind != exact {
				total = append(total, next)
			}
		}
	}
	setOrders(list)
	spellTargets(list)
	return merged(list)
}

var prefixAndRest = regexp.MustCompile(`^\^(.+)\(\.\*\)\$?$`)

func (im *importer) setSelector(r *route) {
	if r.captures != nil {
		r.captures = &captures{r.captures.pattern, true}
		im.replacePrefix(r)
	}
	if r.captures != nil {
		r.captures.used = im.usesCaptures(r.Route) || im.usesCaptures(r.subjects())
	}
	r.selector = r.simplified()
	r.when = slices.Clone(r.when)
	for i, t := range r.when {
		if (r.isGuarded() || r.redirectsToHTTPS()) && im.testsClientsText(t) {
			r.when[i] = t.caseSensitive()
		}
	}
	var err error
	r.Path = []string{r.paths[0].written()}
	if r.When, r.Unless, err = r.conditions(); err != nil {
		im.refuse(r, &flaw{r.source, err})
	}
}

// testsClientsText reports whether the subject is a header, parameter or cookie, or a table that passes one on.
func (im *importer) testsClientsText(t test) bool {
	return t.isRepeatable() || is(t.subject, variable.Var) && !every(im.results[t.subject[0].Text].values, value.Constant)
}

// replacePrefix says a rewrite of ^/a/(.*) to /b/$1 without the regular expression.
func (im *importer) replacePrefix(r *route) {
	found := prefixAndRest.FindStringSubmatch(r.captures.text)
	replacement, endsInRest := strings.CutSuffix(r.Rewrite, "{path.1}")
	if found == nil || !endsInRest || !strings.HasPrefix(replacement, "/") || strings.ContainsAny(replacement, "{?") {
		return
	}
	re, err := regexp.Compile(found[1])
	if err != nil {
		return
	}
	text, isLiteral := re.LiteralPrefix()
	p, rest := pattern{prefix, text}, r.Route
	rest.Rewrite = ""
	// Plateau puts one slash where the two meet. To a file's name that makes no difference.
	keepsSlashes := strings.HasSuffix(text, "/") == strings.HasSuffix(replacement, "/") || !forwards(&r.Route) && replacement == "/"
	others := filter(r.paths, func(other pattern) bool { return other != r.captures.pattern })
	narrowed := selector{kind: prefix, paths: append(others, p)}.simplified()
	if !isLiteral || !keepsSlashes || narrowed.paths[0] != p || im.usesCaptures(rest) || im.usesCaptures(r.subjects()) {
		return
	}
	r.paths, r.kind, r.captures, r.Rewrite = narrowed.paths, prefix, nil, ""
	r.ReplacePrefix = replacement
	if replacement == "/" {
		r.ReplacePrefix, r.StripPrefix = "", new(true)
	}
	if forwards(&r.Route) {
		r.DropEmptyQuery = new(true)
	}
}

func (r *route) isGuarded() bool {
	return len(r.Allow)+len(r.Deny)+len(r.Auth)+len(r.gaps) > 0 || r.refusesAll() || r.Internal
}

func (r *ranked) isHiddenBy(earlier *ranked) bool {
	switch {
	case !strings.HasPrefix(r.start, earlier.start):
		return false
	case earlier.path.kind == prefix:
		return true
	}
	return r.path.kind == exact && earlier.overlaps(r)
}

func (r *ranked) overlaps(other *ranked) bool {
	if r.path.kind > other.path.kind {
		return other.overlaps(r)
	}
	switch {
	case !strings.HasPrefix(r.start, other.start) && !strings.HasPrefix(other.start, r.start):
		return false
	case r.path.kind == exact && other.expr != nil && !other.expr.Match([]byte(r.path.text)):
		return false
	case r.expr != nil && other.path.kind == prefix && other.isGuarded(): // as the config's own check sees it
		return r.expr.MayStartWith(other.path.text)
	}
	return possible(slices.Concat(r.paths, other.paths), slices.Concat(r.notPaths, other.notPaths))
}

// beats reports whether Plateau prefers r to a later route of the same order, and accepts that without being told.
func (r *ranked) beats(later *ranked, place int) bool {
	switch {
	case r.path == later.path:
		return r.tests() >= later.tests()
	case r.path.kind == regex && later.path.kind == prefix:
		return !later.isGuarded() || r.refusesAll() || later.path == anyPath || strings.HasPrefix(r.start, later.start)
	case r.path.kind != later.path.kind:
		return r.path.kind < later.path.kind
	case r.path.kind == regex:
		return later.first > place
	}
	return len(r.path.text) > len(later.path.text)
}

func (r *ranked) tests() int { return len(last(r.When)) + len(r.Unless) }

// setOrders gives each route the highest order, up to 0, with which it wins over all the later ones.
func setOrders(list []*ranked) {
	for i, r := range slices.Backward(list) {
		for _, later := range list[i+1:] {
			order := later.Order
			if !r.beats(later, i) {
				order--
			}
			if order < r.Order && r.overlaps(later) {
				r.Order = order
			}
		}
	}
}

// spellTargets writes /a/ for /a/* if another route rewrites to it, and /a has a route of its own. Plateau then takes the
// two for equals at the server, and not the rewrite for a way around the other's settings.
func spellTargets(list []*ranked) {
	targets, bare := map[string]bool{}, map[string]int{}
	for _, r := range list {
		target, _, _ := strings.Cut(r.ReplacePrefix+r.Rewrite, "{")
		targets[target] = true
		if r.path.kind == exact && !r.isConditional() {
			bare[r.path.text+"/"] = r.Order
		}
	}
	for _, r := range list {
		if order, ok := bare[r.path.text]; ok && order <= r.Order && r.path.kind == prefix && targets[r.path.text] {
			r.Path = []string{strings.TrimSuffix(r.Path[0], "*")}
		}
	}
}

// merged puts the paths of routes that are otherwise alike into one list.
func merged(list []*ranked) (routes []*route) {
	const lookBack = 32
	var kept []*ranked
	for i, r := range list {
		candidates := kept[max(len(kept)-lookBack, 0):]
		// Where the file's order counts, a path can only join the route just before it.
		if r.path.kind == regex || r.first != i {
			candidates = kept[max(len(kept)-1, 0):]
		}
		j := slices.IndexFunc(candidates, func(other *ranked) bool {
			a, b := r.Route, other.Route
			a.Path, b.Path = nil, nil
			return r.Methods == nil && reflect.DeepEqual(a, b) && slices.Equal(r.gaps, other.gaps) && r.path != anyPath && other.path != anyPath
		})
		if j < 0 {
			kept, routes = append(kept, r), append(routes, r.route)
			continue
		}
		into := candidates[j]
		into.Path, into.also = append(into.Path, r.Path...), append(into.also, r.source)
	}
	return routes
}
