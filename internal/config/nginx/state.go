package nginx

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// A state is what nginx knows of the requests that have taken one way through the config.
// It is a value: each branch changes a copy.
type state struct {
	selector
	// takenPaths and taken have gone to earlier routes, so no route needs to exclude them.
	takenPaths []pattern
	taken      []test

	server *server
	// location is nil until one is chosen. scope is it, or the block in it whose settings apply.
	location *location
	scope    *scope
	// source is the directive that the routes are said to come from, and latest the last one that has acted on the request.
	source, latest *directive

	vars      map[string]binding
	uri, args value
	// changed names the variables that have been set since the location was chosen.
	changed []string
	// moved says that a rewrite has changed the path, so that the location is to be chosen again.
	moved bool
	// broke says that the target was changed with break.
	broke bool
	// escaped says that the path was made from $request_uri, and so was never decoded.
	escaped bool
	// pathless says that the route will be reached by name, so it has no captures.
	pathless bool
	// hops counts the locations that were entered, and maxBody is the least of their limits.
	hops    int
	maxBody int64
	// deferred is the rest of the server's rewrites, if they must wait until the root is known.
	deferred []*directive
	file     fileFacts
	guard    guard
	// inPage says that an error page is being made, and asked that this is a request of nginx's own, as for auth_request.
	inPage, asked bool
	// gaps are the conditions on the way that could have refused the request, and cannot be carried over.
	gaps []*flaw
}

func newState(s *server) state {
	return state{
		selector: selector{paths: []pattern{anyPath}}, server: s, scope: s.scope, source: s.directive, latest: s.directive,
		uri: ofKind(variable.RequestPath), args: ofKind(variable.RequestQuery),
	}
}

// atServer reports whether the rewrites that are running are the server's.
func (st state) atServer() bool { return st.location == nil || st.deferred != nil }

// with returns the state with a variable set.
func (st state) with(name string, b binding) state {
	vars := map[string]binding{}
	maps.Copy(vars, st.vars)
	vars[name], st.vars = b, vars
	return st
}

// withGroups binds $1 to $9 and the named groups of an expression that has matched.
func (st state) withGroups(expr string, group func(n int) value) state {
	st = st.with("1", nil)
	for n := 2; n <= 9; n++ {
		delete(st.vars, strconv.Itoa(n))
	}
	for i, name := range regexp.MustCompile(expr).SubexpNames()[1:] {
		b := func() (value, error) { return group(i + 1), nil }
		st.vars[strconv.Itoa(i+1)] = b
		if name != "" {
			st.vars[strings.ToLower(name)], st.changed = b, plus(st.changed, strings.ToLower(name))
		}
	}
	return st
}

// settled returns v with the variables that can have only one value here filled in.
func (st state) settled(v value) (settled value) {
	for _, part := range v {
		filled := value{part}
		if i := slices.IndexFunc(st.paths, func(p pattern) bool { return p.kind == exact }); i >= 0 && part.Kind == variable.RequestPath {
			filled = literal(st.paths[i].text)
		}
		for _, t := range st.when {
			if slices.Equal(t.subject, value{part}) && len(t.values) == 1 && !strings.HasPrefix(t.values[0], "~") {
				filled = literal(strings.TrimPrefix(t.values[0], "="))
			}
		}
		settled = concat(settled, filled)
	}
	return settled
}

// outcome reports whether a test holds for all the state's requests, if that is the same for all.
func (st state) outcome(t test) (holds, known bool) {
	if subject := st.settled(t.subject); subject.Constant() {
		return t.holdsFor(subject.String()), true
	}
	holds = slices.ContainsFunc(st.when, t.same)
	return holds, holds || slices.ContainsFunc(st.unless, t.same) || slices.ContainsFunc(st.taken, t.same)
}

// where returns the state of the requests for which a test holds, and whether there are any.
func (st state) where(t test) (state, bool) {
	if holds, known := st.outcome(t); known {
		return st, holds
	}
	st.when = plus(st.when, t)
	return st, true
}

// whereNot is where for those for which it does not.
func (st state) whereNot(t test) (state, bool) {
	if holds, known := st.outcome(t); known {
		return st, !holds
	}
	st.unless = plus(st.unless, t)
	return st, true
}

// within returns the state of the requests whose path matches all of some patterns and none of others.
func (st state) within(all, none []pattern) (state, bool) {
	st.paths, st.notPaths = plus(st.paths, all...), plus(st.notPaths, none...)
	return st, possible(st.paths, st.notPaths) && (len(st.takenPaths) == 0 || possible(st.paths, slices.Concat(st.notPaths, st.takenPaths)))
}

// A split divides the requests of a state by a condition. The routes of the states in yes must
// come before those of no, which takes all that are left.
type split struct {
	yes []state
	// no is nil if the condition always holds.
	no *state
}

func (st state) splitBy(t test) (s split) {
	if yes, ok := st.where(t); ok {
		s.yes = []state{yes}
	}
	if _, ok := st.whereNot(t); ok {
		st.taken = plus(st.taken, t)
		s.no = &st
	}
	return s
}

// wholeText matches the expressions whose first group is all of any text.
var wholeText = regexp.MustCompile(`^(?:\(\?i\))?\^?\((?:/?\.\*|\.\+)\)\$?$`)

// maxTakenPaths keeps a long list of rewrites from taking quadratic time.
const maxTakenPaths = 3

// splitByRegex divides the requests by whether subject matches, and binds the groups for those that do.
func (im *importer) splitByRegex(st state, subject value, forms []pcre.Form) (s split) {
	for _, form := range forms {
		if yes, ok := im.whereMatches(st, subject, form); ok {
			s.yes = append(s.yes, yes)
		}
	}
	if first := forms[0]; first.IsPlain() && len(s.yes) > 0 {
		var remain bool
		switch p := (pattern{regex, first.Match}); {
		case is(subject, variable.RequestPath):
			_, remain = st.within(nil, []pattern{p})
			if len(st.takenPaths) < maxTakenPaths {
				st.takenPaths = plus(st.takenPaths, p)
			}
		case pcre.Possible([]string{shape(subject)}, []string{first.Match}):
			return split{s.yes, st.splitBy(test{subject, []string{"~" + first.Match}}).no}
		}
		if !remain {
			return s
		}
	} else if len(s.yes) > 0 && st.settled(subject).Constant() {
		return split{yes: s.yes[:1]}
	}
	s.no = &st
	return s
}

func regexes(exprs ...string) (patterns []pattern) {
	for _, expr := range exprs {
		patterns = append(patterns, pattern{regex, expr})
	}
	return patterns
}

func (im *importer) whereMatches(st state, subject value, form pcre.Form) (_ state, ok bool) {
	all := append([]string{form.Match}, form.Also...)
	isPath := is(subject, variable.RequestPath)
	if isPath {
		st, ok = st.within(regexes(all...), regexes(form.Unless...))
	} else if ok = pcre.Possible(plus(all, shape(subject)), form.Unless); ok {
		for _, expr := range all {
			if ok && pcre.Possible([]string{shape(subject)}, []string{expr}) {
				st, ok = st.where(test{subject, []string{"~" + expr}})
			}
		}
		for _, expr := range form.Unless {
			if ok {
				st, ok = st.whereNot(test{subject, []string{"~" + expr}})
			}
		}
	}
	if !ok {
		return st, false
	}
	p, known := pattern{regex, form.Match}, st.settled(subject)
	group := func(n int) value { return im.group(known, form.Match, n) }
	switch {
	case wholeText.MatchString(form.Match):
		group = func(int) value { return subject }
	case isPath && !known.Constant() && !st.pathless && regexp.MustCompile(form.Match).NumSubexp() > 0 && st.mayCapture(p):
		if st.captures == nil || st.captures.pattern != p {
			st.captures = &captures{pattern: p}
		}
		c := st.captures
		group = func(n int) value {
			c.used = true
			return value{{Kind: variable.Path, Text: strconv.Itoa(n)}}
		}
	}
	return st.withGroups(form.Match, group), true
}

// mayCapture reports whether p can be the route's path, whose groups are its captures. A route has
// one such path. The groups of any other come from a table.
func (st state) mayCapture(p pattern) bool {
	return st.captures == nil || st.captures.pattern == p || !st.captures.used && !namedGroup.MatchString(st.captures.text)
}
