package nginx

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// maxHops is nginx's own limit on the locations of one request.
const maxHops = 10

var errTooComplex = errors.New("its conditions and rewrites have too many combinations")

// bounded returns the routes of a block, or closes it if their number gets out of hand, as that of n conditions may be 2 to the n.
func (im *importer) bounded(st state, block *directive, routes func() []*route) []*route {
	const forAny, forEach = 2000, 20
	outer := im.budget
	im.budget = forAny
	for _, d := range rewritesOf(block.Block) {
		im.budget += forEach * (1 + len(d.Block))
	}
	all := routes()
	if im.budget < 0 {
		all = im.unserved(st, &flaw{block, errTooComplex})
	}
	im.budget = outer
	return all
}

// spend reports whether there is room for more branches.
func (im *importer) spend(branches int) bool {
	im.budget -= branches
	return im.budget >= 0
}

// A continuation returns the routes for the requests that come to the end of some rewrites.
type continuation func(state) []*route

func isRewrite(d *directive) bool {
	return slices.Contains([]string{"set", "if", "rewrite", "return", "break"}, d.Name)
}

func rewritesOf(block []*directive) []*directive { return filter(block, isRewrite) }

// run follows the directives of nginx's rewrite module, and returns the routes in the order in which they are tried.
func (im *importer) run(st state, program []*directive, done continuation) (routes []*route) {
	for i, d := range program {
		if im.budget < 0 {
			return nil
		}
		var taken []*route
		left := &st
		switch rest := program[i+1:]; d.Name {
		case "set":
			st = im.set(st, d)
		case "break":
			st.moved, st.broke = st.moved && st.atServer(), st.moved
			return append(routes, done(st)...)
		case "return":
			return append(routes, im.returned(st, d)...)
		case "rewrite":
			taken, left = im.rewrite(st, d, rest, done)
		case "if":
			taken, left = im.branch(st, d, rest, done)
		}
		routes = append(routes, taken...)
		if left == nil {
			return routes
		}
		st = *left
	}
	return append(routes, done(st)...)
}

func (im *importer) set(st state, d *directive) state {
	name := variableName(d.Args[0])
	v, err := im.expand(st, d.Args[1])
	if name == "args" && err == nil {
		st.args = v
		return st
	} else if name == "args" || name == "limit_rate" {
		im.lose(d, "Plateau has no counterpart")
	}
	if st.source != st.server.directive {
		st.changed = plus(st.changed, name)
	}
	return st.with(name, bound(v, err))
}

var absoluteURL = regexp.MustCompile(`^(?:https?://|\$scheme)`)

// rewrite returns the routes of the requests that a rewrite changes, and the state of the rest, if any are left.
func (im *importer) rewrite(st state, d *directive, rest []*directive, done continuation) (routes []*route, left *state) {
	if own, known := pcre.Prefix(d.Args[0]), start(st.uri); !strings.HasPrefix(own, known) && !strings.HasPrefix(known, own) {
		return nil, &st // the usual case in a long list
	}
	forms, inexact := pcre.Translate(d.Args[0], false) // if so, they match more than it did
	flag := last(d.Args[2:])
	s := im.splitByRegex(st, st.uri, forms)
	im.spend(len(s.yes))
	for _, st := range s.yes {
		st.source, st.latest = d, d
		replacement, dropsArgs := strings.CutSuffix(d.Args[1], "?")
		path, query, hasQuery := strings.Cut(replacement, "?")
		uri, pathErr := im.expand(st, path)
		args, queryErr := im.expand(st, query)
		args = im.keepAmpersand(args)
		im.reportTargetIn(d, args)
		if strings.Contains(query, "$uri") { // nginx escapes a capture here, but not that
			im.reportEscapes(st, d, st.uri)
		}
		switch {
		case dropsArgs || len(st.args) == 0:
		case hasQuery:
			args = concat(args, literal("&"), st.args)
		default:
			args = st.args
		}
		if err := cmp.Or(inexact, pathErr, queryErr); err != nil {
			routes = append(routes, im.unserved(st, &flaw{d, err})...)
			continue
		}
		if flag == "permanent" {
			routes = append(routes, im.redirect(st, http.StatusMovedPermanently, target(uri, args))...)
			continue
		}
		if flag == "redirect" || absoluteURL.MatchString(replacement) {
			routes = append(routes, im.redirect(st, http.StatusFound, target(uri, args))...)
			continue
		}
		if st.mayLackSlash(uri) {
			im.lose(d, "a new path that is empty or lacks its first slash gets one, where nginx fails or sends it as it is")
		}
		st.uri, st.args, st.file = uri, args, fileFacts{}
		st.broke = flag == "break" && !st.atServer()
		if flag == "break" && st.atServer() && st.server.replacesPrefixOf(uri) {
			im.lose(d, "it counts as last, so the URI in proxy_pass still replaces the location's prefix")
		}
		st.moved = !st.broke
		if flag != "" {
			routes = append(routes, done(st)...)
		} else {
			routes = append(routes, im.run(st, rest, done)...)
		}
	}
	return routes, s.no
}

// replacesPrefixOf reports whether a path may reach a proxy_pass whose URI stands in for its location's prefix.
func (s *server) replacesPrefixOf(path value) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool {
		d := last(e.own["proxy_pass"])
		if d == nil || e.kind == regex || strings.Contains(d.Args[0], "$") {
			return false
		}
		uri := destinationStart.ReplaceAllString(d.Args[0], "")
		return uri != "" && uri != e.text && possible(plus(e.all, pattern{regex, shape(path)}), nil)
	})
}

// target joins a path and a query as Plateau writes them, where no "?" means the request's own query.
func target(path, args value) value {
	switch end := last(path).Kind; {
	case is(args, variable.RequestQuery), len(args) == 0 && (end.IsTarget() || end == variable.RequestSearch):
		return path
	case end.IsTarget(): // it has the request's query already
		args, _, _ = cut(args, "&")
	}
	return concat(path, literal("?"), args)
}

// whole is target for text that has all the query that there is to be.
func (im *importer) whole(v value) value {
	path, args, hasQuery := cut(v, "?")
	switch {
	case hasQuery:
		return target(path, im.keepAmpersand(args))
	case last(v).Kind == variable.RequestSearch && len(v) > 1:
		return v[:len(v)-1]
	case slices.ContainsFunc(v, im.mayHaveQuery):
		return v
	}
	if before, fragment, ok := cut(v, "#"); ok {
		return concat(before, literal("?#"), fragment)
	}
	return target(v, nil)
}

// keepAmpersand is for a query that ends in &$args. Plateau drops an "&" that its own variable leaves hanging, and nginx does not.
func (im *importer) keepAmpersand(args value) value {
	n := len(args) - 1
	if n < 1 || args[n].Kind != variable.RequestQuery || !strings.HasSuffix(args[n-1].Text, "&") {
		return args
	}
	return concat(args[:n], im.addTable("args", table{from: args[n:], fallback: args[n:]}, nil))
}

func (im *importer) mayHaveQuery(part variable.Part) bool {
	return part.Kind.IsTarget() || part.Kind == variable.RequestSearch || part.Kind == variable.ResponseHeader || part.Kind == variable.Literal && strings.Contains(part.Text, "?") ||
		part.Kind == variable.Var && im.results[part.Text].someQuery
}

// reroute returns the routes for requests whose location is to be chosen again, after a rewrite.
func (im *importer) reroute(st state) []*route {
	carried := im.carried(st)
	if path := st.settled(st.uri); (len(carried) > 0 || st.asked) && path.Constant() {
		return im.jump(st, path.String())
	}
	if e, ok := st.server.onlyEntryFor(st.uri); ok && last(st.uri).Kind.IsTarget() && e.own["fastcgi_pass"] != nil {
		st.escaped = true // the query is now part of the path, which no reroute could say
		return im.enter(st, e.location)
	}
	r := im.rerouted(st, target(st.uri, st.args), carried)
	r.goesTo = shape(st.uri)
	return []*route{r}
}

// rerouted returns a route that hands its requests on, and reports the variables that do not follow them.
func (im *importer) rerouted(st state, to value, carried []string) *route {
	if len(carried) > 0 {
		im.lose(st.source, "$%s does not keep its value in the next location", carried[0])
	}
	r := im.bareRoute(st)
	r.Reroute = &spec.Reroute{To: urlText(to)}
	return r
}

// carried returns the variables that this location has set, and another reads without setting them.
func (im *importer) carried(st state) (names []string) {
	for _, name := range st.changed {
		if st.server.readsElsewhere(name, st.location) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
