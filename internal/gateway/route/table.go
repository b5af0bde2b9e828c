// Package route picks the route for a request, and rewrites its target.
//
// The host decides first: an exact name, then wildcards from the longest, then
// routes for any host. Within a host the lowest order wins. Then a literal path beats a
// regular expression, which beats the rest; among those, from left to right, a literal
// segment beats a wildcard, which beats a prefix. The method and the conditions come last.
// A route whose conditions fail is passed over, but the method never sends a request to a
// worse path.
package route

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"example.com/plateau/internal/config"
)

// An Outcome says whether a request has a route.
type Outcome uint8

// The outcomes.
const (
	Found            Outcome = iota
	NoRoute                  // 404
	MethodNotAllowed         // 405
	Ambiguous                // 400: an upstream might read the request as one with protection that its route lacks
)

// A Match is the answer for one request.
type Match struct {
	Outcome Outcome
	// Route indexes the routes given to NewTable. It is -1 unless the outcome is Found.
	Route int
	// Path indexes the route's paths.
	Path int
	// Prefix counts the bytes of the path, as sent, that the route's pattern
	// matched, without a trailing slash.
	Prefix int
	// Allow is the Allow header for MethodNotAllowed.
	Allow string
}

// A Table holds the routes of one listener. It never changes, so any number of
// goroutines may use it.
type Table struct {
	routes []*config.Route
	// patterns has the paths of each route on the listener.
	patterns [][]config.Pattern
	// pathless has the indexes of the routes that are reached by name.
	pathless map[string]int
	// simple means that all routes are, so that one walk of the tree finds the best.
	simple bool
	// conditional means that some route has conditions.
	conditional bool

	// strict has the paths as they are spelled, and folded has them in lower case.
	strict, folded tree
	// anyEndsInSlash means that adding a slash to a path can change its route.
	anyEndsInSlash bool
	// anyCapitals means that folding changes some pattern.
	anyCapitals bool

	// alike means that all routes are protected alike.
	alike bool
	// uniform means that every request has a route and all are protected
	// alike, so that it cannot matter how a path is read, unless it has "..".
	uniform bool
	// oneDestination means that even then it cannot.
	oneDestination bool

	// compared is what lacksNothing has found for each route. It is nil in a simple or a large table.
	compared []atomic.Uint32

	// upstreamPaths go with patterns. It is nil unless one route may be a way around another.
	upstreamPaths [][]*upstreamPath

	// listener and endpoints, those of the strict tree, are for building the next table.
	listener  string
	endpoints []*endpoint
}

// An endpoint holds the routes that share a host and a path, if there are any.
type endpoint struct {
	choices []choice // best first
	allow   string
	place   *place
}

type choice struct {
	method      string // empty for any
	route, path int
	// rank is lower for the better choice. In a table that is not simple, that holds across a host's endpoints.
	rank int
	// risk outlines the paths for which the check of variants might find more protection.
	risk risk
}

// The ranks of choices add up from these. Lower is better.
const (
	rankImpliedHead = 1
	rankAnyMethod   = 2
	rankAnyListener = 4
)

// NewTables returns a table for each listener. Neighbours with the same routes, as for http and https, share one.
// They share what is unchanged with the earlier tables, which stay as they are.
func NewTables(routes []*config.Route, listeners []*config.Listener, earlier []*Table) []*Table {
	tables := make([]*Table, len(listeners))
	for i, l := range listeners {
		if i > 0 && !slices.ContainsFunc(routes, func(r *config.Route) bool { return r.IsOn(l.Name) != r.IsOn(listeners[i-1].Name) }) {
			tables[i] = tables[i-1]
		} else if j := slices.IndexFunc(earlier, func(t *Table) bool { return t.listener == l.Name }); j >= 0 {
			tables[i] = newTable(routes, l.Name, earlier[j])
		} else {
			tables[i] = NewTable(routes, l.Name)
		}
	}
	return tables
}

// NewTable returns the table of the routes that apply to the named listener.
// The routes must come from a checked config.
func NewTable(routes []*config.Route, listener string) *Table { return newTable(routes, listener, nil) }

func newTable(routes []*config.Route, listener string, earlier *Table) *Table {
	t := &Table{routes: routes, listener: listener, pathless: map[string]int{}, simple: true, alike: true, oneDestination: true}
	t.survey(earlier)
	adopted := t.adoptHosts(earlier)
	var endpoints []*endpoint
	for i, r := range routes {
		if r.Pathless {
			continue
		}
		for j, pattern := range t.patterns[i] {
			for _, host := range orAny(r.Hosts) {
				if adopted(host) {
					continue
				}
				e := t.strict.rootFor(host).endpointFor(pattern)
				if e.choices == nil {
					e.place = newPlace(pattern, host)
					endpoints = append(endpoints, e)
				}
				e.add(r, i, j)
			}
		}
	}
	t.endpoints = append(t.endpoints, endpoints...)
	for _, e := range endpoints {
		e.finish()
	}
	if t.simple {
		t.uniform = t.alike && t.strict.anyHost.prefix.choices != nil
		t.prepareVariants(endpoints)
	} else {
		t.prepareSearch(endpoints)
		if len(routes) <= maxCompared {
			t.compared = make([]atomic.Uint32, len(routes))
		}
	}
	t.prepareBypassCheck()
	return t
}

// survey finds the patterns of the routes on the listener, and what holds for all of them.
func (t *Table) survey(earlier *Table) {
	t.patterns = make([][]config.Pattern, len(t.routes))
	var first *config.Route
	for i, r := range t.routes {
		if r.Pathless {
			t.pathless[r.Name], t.patterns[i] = i, []config.Pattern{mustParse(r.Path)}
		}
		if r.Pathless || !r.IsOn(t.listener) {
			continue
		}
		if earlier.has(i, r) {
			t.patterns[i] = earlier.patterns[i]
		} else {
			for _, path := range r.Paths() {
				t.patterns[i] = append(t.patterns[i], mustParse(path))
			}
		}
		for _, pattern := range t.patterns[i] {
			t.simple = t.simple && isSimple(r, pattern)
		}
		first = cmp.Or(first, r)
		t.conditional = t.conditional || r.IsConditional()
		t.alike = t.alike && len(r.Methods) == 0 && r.SameProtection(first) && r.Covers(first) && first.Covers(r)
		t.oneDestination = t.oneDestination && r.SameDestination(first)
	}
}

// Conditional reports whether some route has conditions, so that Match is not enough.
func (t *Table) Conditional() bool { return t.conditional }

func mustParse(path string) config.Pattern {
	pattern, err := config.ParsePattern(path)
	if err != nil {
		panic("route: path " + path + " " + err.Error())
	}
	return pattern
}

func (e *endpoint) add(r *config.Route, index, path int) {
	rank := 0
	if len(r.Listeners) == 0 {
		rank = rankAnyListener
	}
	if len(r.Methods) == 0 {
		e.choices = append(e.choices, choice{route: index, path: path, rank: rank + rankAnyMethod})
	}
	for _, method := range r.Methods {
		e.choices = append(e.choices, choice{method: shared(method), route: index, path: path, rank: rank})
		if method == "GET" {
			e.choices = append(e.choices, choice{method: "HEAD", route: index, path: path, rank: rank + rankImpliedHead})
		}
	}
}

func (e *endpoint) finish() {
	slices.SortStableFunc(e.choices, func(a, b choice) int { return a.rank - b.rank })
	if len(e.choices) == 1 {
		e.allow = e.choices[0].method
		return
	}
	methods := make([]string, len(e.choices))
	for i, c := range e.choices {
		methods[i] = c.method
	}
	slices.Sort(methods)
	e.allow = strings.Join(slices.Compact(methods), ", ")
}

// choose returns nil if no route takes the method.
func (e *endpoint) choose(method []byte) *choice {
	for i := range e.choices {
		if c := &e.choices[i]; c.takes(method) {
			return c
		}
	}
	return nil
}

func (c *choice) takes(method []byte) bool { return c.method == "" || c.method == string(method) }

// found returns the match for a choice whose pattern leaves rest bytes of path unmatched.
func found(c *choice, path []byte, rest int) Match {
	prefix := len(path) - rest
	if prefix > 0 && path[prefix-1] == '/' { // matched by {$} or /*
		prefix--
	}
	return Match{Outcome: Found, Route: c.route, Path: c.path, Prefix: prefix}
}

// Match finds the route for a client's request that has no headers and no query, without
// allocating. The host and the path are as sent; the path starts with a slash.
func (t *Table) Match(method, host, path []byte) Match {
	if !t.simple {
		return t.searchFor(method, host, path)
	}
	match, risk := Match{Outcome: NoRoute, Route: -1}, risk{}
	if e, rest := t.strict.find(host, path); e != nil {
		c := e.choose(method)
		if c == nil {
			return Match{Outcome: MethodNotAllowed, Route: -1, Allow: e.allow}
		}
		match, risk = found(c, path, rest), c.risk
	}
	kind := kindOf(path)
	if (kind&tricky != 0 || risk.includes(kind, path)) && t.isAmbiguous(match, kind, risk, method, host, path) {
		return Match{Outcome: Ambiguous, Route: -1}
	}
	if t.upstreamPaths != nil && match.Outcome == Found && t.isBypass(nil, match, kind, method, host, path) {
		return Match{Outcome: Ambiguous, Route: -1}
	}
	return match
}
