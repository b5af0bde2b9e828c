package route

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"sync"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/attr"
	"example.com/plateau/internal/httpmsg"
)

// A Request is what a look-up goes by.
type Request struct {
	// Attrs has the host, and what conditions read. Its own method and target are ignored.
	Attrs attr.Request
	// Target is a path with any query, as it would be sent.
	Method, Target []byte
	// Internal says that the gateway routes the request again, so internal routes take it.
	Internal bool
}

// Lookup is Match for a whole request, as a table with conditions needs.
func (t *Table) Lookup(r Request) Match { return t.lookup(r, assumeNothing) }

// LookupPreflight returns the route that would take the request that a CORS preflight
// announces, with the method in r. It reports false unless that route has CORS settings.
//
// A preflight has only the names of that request's headers, and none of its cookies. So
// conditions on those headers count as met, and those on cookies if no route is left otherwise.
func (t *Table) LookupPreflight(r Request) (Match, bool) {
	answers := func(m Match) bool { return m.Outcome == Found && t.routes[m.Route].CORS != nil }
	m := t.lookup(r, assumeHeaders)
	if !answers(m) && t.conditional {
		if m = t.lookup(r, assumeNothing); m.Outcome == NoRoute {
			m = t.lookup(r, assumeCookies)
		}
	}
	return m, answers(m)
}

// A search is one look-up in a table that is not simple. Searches are reused, with
// the memory that they have grown.
type search struct {
	*Table
	head  httpmsg.Request
	attrs attr.Request
	// path is the reading of the request's path that is being routed, and found has its endpoints.
	path  []byte
	found []candidate
	// pattern is that of the endpoint whose conditions are being tested.
	pattern *config.Pattern
	assume  assumption
	// thorough asks for every way that a server could read a variable, and not only the gateway's.
	thorough bool

	values valueList
	// The rest is room.
	others, lowered         []candidate
	choices                 []choice
	captures                []attr.Capture
	matches                 []int
	decoded, lower, variant []byte
}

// A candidate is an endpoint whose host and pattern match.
type candidate struct {
	*endpoint
	// rest counts the bytes that its pattern leaves unmatched.
	rest int
	// host counts the more specific hosts.
	host int
}

// precedence is lower for the choice that wins.
func (c candidate) precedence(of *choice) int64 { return int64(c.host)<<32 | int64(of.rank) }

var searches = sync.Pool{New: func() any { return &search{captures: []attr.Capture{}} }}

// newSearch returns a search for r. Call done afterwards.
func (t *Table) newSearch(r *Request) *search {
	s := searches.Get().(*search)
	s.Table, s.head, s.attrs = t, *r.Attrs.Request, r.Attrs
	s.head.Method, s.head.Target, s.attrs.Request = r.Method, r.Target, &s.head
	return s
}

// done lets go of the request, and gives s back to the pool.
func (s *search) done() {
	s.Table, s.head, s.attrs, s.assume, s.thorough = nil, httpmsg.Request{}, attr.Request{}, assumeNothing, false
	searches.Put(s)
}

func (t *Table) lookup(r Request, assume assumption) Match {
	path, _ := cutBefore(r.Target, '?')
	if t.simple {
		return t.Match(r.Method, r.Attrs.Host, path)
	}
	s := t.newSearch(&r)
	defer s.done()
	s.assume = assume
	return s.run(path, r.Internal)
}

// searchFor is Match for a table that is not simple.
func (t *Table) searchFor(method, host, path []byte) Match {
	s := searches.Get().(*search)
	defer s.done()
	s.Table, s.head.Method, s.head.Host, s.head.Target, s.attrs.Request = t, method, host, path, &s.head
	return s.run(path, false)
}

// run finds the route for s.head, which has that path.
func (s *search) run(path []byte, internal bool) Match {
	s.read(path)
	match, own := s.pick()
	switch {
	case match.Outcome != Found:
	case s.routes[match.Route].Internal && !internal:
		return Match{Outcome: NoRoute, Route: -1}
	case s.isAmbiguous(match, own, path):
		return Match{Outcome: Ambiguous, Route: -1}
	}
	return match
}

// read makes path the one that is routed.
func (s *search) read(path []byte) {
	s.path, s.found = path, s.gather(s.found[:0], &s.strict, path)
}

// gather appends all of a tree's endpoints for the request's host and a path.
func (s *search) gather(found []candidate, t *tree, path []byte) []candidate {
	host := 0
	t.eachRoot(s.head.Host, func(root *node) bool {
		first := len(found)
		found = root.gather(found, path)
		if x := root.extras; x != nil && x.set != nil {
			s.matches = x.set.AppendMatches(s.matches[:0], decodePath(&s.decoded, path))
			for _, i := range s.matches {
				found = append(found, candidate{endpoint: x.endpoints[i]})
			}
		}
		for i := first; i < len(found); i++ {
			found[i].host = host
		}
		host++
		return true
	})
	return found
}

// gather is find for all the endpoints that match.
func (n *node) gather(found []candidate, path []byte) []candidate {
	if len(path) == 0 && n.exact.choices != nil {
		found = append(found, candidate{endpoint: &n.exact})
	}
	if len(path) > 0 {
		segment, rest := cutSegment(path)
		child := n.literals.get(segment)
		if !n.literals.empty() && bytes.IndexByte(segment, '%') >= 0 {
			child = n.escapedLiteral(segment)
		}
		if child != nil {
			found = child.gather(found, rest)
		}
		if n.extras != nil && !n.extras.partials.empty() {
			found = n.extras.gatherPartials(found, segment, len(rest))
		}
		if n.wildcard != nil && len(segment) > 0 {
			found = n.wildcard.gather(found, rest)
		}
	}
	if n.prefix.choices != nil {
		found = append(found, candidate{endpoint: &n.prefix, rest: len(path)})
	}
	return found
}

func (x *extras) gatherPartials(found []candidate, segment []byte, after int) []candidate {
	var room [config.MaxSegment]byte
	for _, length := range x.startLengths {
		start, rest := room[:0], segment
		for len(start) < length && len(rest) > 0 {
			if c, ok := httpmsg.EscapeAt(rest, 0); ok {
				start, rest = append(start, c), rest[3:]
			} else {
				start, rest = append(start, rest[0]), rest[1:]
			}
		}
		if n := x.partials.get(start); n != nil && len(start) == length {
			found = append(found, candidate{endpoint: &n.prefix, rest: len(rest) + after})
		}
	}
	return found
}

// pick returns the match for s.path, and the candidate that decides it.
func (s *search) pick() (match Match, own candidate) {
	var best choice
	earliest, allowed := int64(math.MaxInt64), false
	for _, c := range s.found {
		if c.precedence(&c.choices[0]) > earliest {
			continue
		}
		if first, takes, ok := s.choose(c.endpoint); ok && c.precedence(&first) < earliest {
			own, best, allowed, earliest = c, first, takes, c.precedence(&first)
		}
	}
	switch {
	case own.endpoint == nil:
		return Match{Outcome: NoRoute, Route: -1}, own
	case !allowed:
		return Match{Outcome: MethodNotAllowed, Route: -1, Allow: s.allowOf(own.endpoint)}, own
	}
	return found(&best, s.path, own.rest), own
}

// choose returns an endpoint's first choice whose conditions hold and that takes the
// method, or failing that the first whose conditions hold.
func (s *search) choose(e *endpoint) (first choice, takes, ok bool) {
	for _, c := range s.choicesOf(e) {
		if takes = c.takes(s.head.Method); (takes || !ok) && s.judge(&c).holds {
			if first, ok = c, true; takes {
				return first, true, true
			}
		}
	}
	return first, false, ok
}

// allowOf leaves out the methods of routes whose conditions fail.
func (s *search) allowOf(e *endpoint) string {
	if !s.conditional {
		return e.allow
	}
	var methods []string
	for _, c := range s.choicesOf(e) {
		if s.judge(&c).holds {
			methods = append(methods, c.method)
		}
	}
	slices.Sort(methods)
	return strings.Join(slices.Compact(methods), ", ")
}
