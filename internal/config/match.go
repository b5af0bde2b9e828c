package config

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/plateau/gateway/spec"
)

const (
	maxOrder = 1_000_000_000
	maxPaths = 10_000 // of one route
	// maxRegexSize bounds the instructions of one host's path expressions, and so the
	// work for each byte of a path that is made to defeat their automaton.
	maxRegexSize = 100_000
)

// paths fills in the paths of r, and reports whether they can be matched by.
func (b *builder) paths(s *spec.Route, r *placedRoute) (valid bool) {
	before, seen := b.mistakes(), map[string]bool{}
	for _, path := range atMost(b, maxPaths, "paths", items(b, &s.Path)) {
		if pattern, ok := parseItem(b, path, ParsePattern); ok && !seen[pattern.shape()] {
			seen[pattern.shape()] = true
			r.patterns = append(r.patterns, pattern)
		}
	}
	for i, pattern := range r.patterns {
		if i == 0 {
			r.Path = pattern.Text
		} else {
			r.MorePaths = append(r.MorePaths, pattern.Text)
		}
	}
	return len(r.patterns) > 0 && b.mistakes() == before && !b.origins[&s.Path].faulty
}

// ranking fills in the keys that tell apart routes for one path, and reports whether
// they can be matched by.
func (b *builder) ranking(s *spec.Route, r *Route) (valid bool) {
	var whenValid, unlessValid bool
	r.When, whenValid = b.conditions(&s.When, r)
	r.Unless, unlessValid = b.conditions(&s.Unless, r)
	r.Order, r.Internal = b.integer(&s.Order, 0, -maxOrder, maxOrder), s.Internal
	return whenValid && unlessValid && r.Order == s.Order
}

// selectors replaces the listeners, hosts and methods of r that s sets, and reports
// whether they can be matched by. With partial, the valid items of a list are enough.
func (b *builder) selectors(s *spec.Route, r *Route, partial bool) (valid bool) {
	valid = true
	fill := func(list, target *[]string, convert parser[string]) {
		if !b.at(list).given() {
			return
		}
		if *target = nil; b.says(list, "*") {
			return
		}
		*target = parseEach(b, list, func(text string) (string, error) {
			text, err := convert(text)
			valid = valid && (err == nil || partial)
			return text, err
		})
		// With no item left, the route would match everything.
		valid = valid && len(*target) > 0 && !b.origins[list].faulty
	}
	fill(&s.Listeners, &r.Listeners, b.listenerNamed)
	fill(&s.Host, &r.Hosts, ParseHost)
	fill(&s.Methods, &r.Methods, parseMethod)
	return valid
}

// ParseHost returns a host in the form that requests are matched in.
func ParseHost(text string) (string, error) {
	if ip := strings.Trim(text, "[]"); strings.Contains(ip, ":") && isIP(ip) {
		return "[" + netip.MustParseAddr(ip).String() + "]", nil
	}
	if source, ok := strings.CutPrefix(text, "~"); ok {
		_, err := parseRegex(source)
		return "~" + strings.TrimPrefix(source, "*"), err // case is ignored anyway
	}
	name, leading := strings.CutPrefix(text, "*.")
	if !leading {
		name = strings.TrimSuffix(name, ".*")
	}
	if strings.Contains(name, "*") {
		return "", errors.New(`has a misplaced *; write it like "*.example.com" or "git.*", or leave host out to match all`)
	}
	if strings.Contains(name, "/") {
		return "", errors.New("has a scheme or a path; write only the name, like api.example.com")
	}
	_, port, err := splitAuthority(name)
	if port != "" {
		err = errors.New("has a port, which matching ignores; remove it, and choose ports with listeners")
	}
	return normalHost(text), err
}

func parseMethod(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) || strings.ContainsAny(text, "*|") { // both are tokens
		return "", errors.New("is not a method; write several as a list, like [GET, POST]")
	}
	return strings.ToUpper(text), nil
}

// derivedName is unique among routes with no order or conditions, because no two of those
// share a match. It leaves out the conditions' values, which may be secrets.
func derivedName(r *Route) string {
	name := r.Path
	if len(r.Hosts) > 0 {
		name = r.Hosts[0] + name
	}
	if len(r.Methods) > 0 {
		name = strings.Join(r.Methods, ",") + " " + name
	}
	if len(r.Listeners) > 0 {
		name += " on " + r.Listeners[0]
	}
	if len(r.When) > 0 && len(r.When[0]) > 0 {
		name += " when " + strings.Trim(r.When[0][0].Subject.String(), "{}")
	}
	return name
}

// A match is one kind of request that a route takes. An empty field means any.
// Of two routes that overlap, the one that names more wins, so only equal
// matches conflict, and only if no order or condition says which is meant.
type match struct {
	listener, host, method, shape string
}

type matches struct {
	owners map[match]*placedRoute
	count  int
	// regexSizes sums the path expressions of each host.
	regexSizes map[string]int
}

func (m *matches) claim(r *placedRoute) bool {
	if m.count > maxMatches {
		return false
	}
	listeners, hosts, methods := orAny(r.Listeners), orAny(r.Hosts), orAny(r.Methods)
	if m.count += len(listeners) * len(hosts) * len(methods) * len(r.patterns); m.count > maxMatches {
		// This cannot fail alone, since no later route is checked.
		r.at.ofWhole().fail("the routes name more than %d combinations of listener, host, method and path; use wildcard hosts", maxMatches)
		return false
	}
	return every(r.patterns, func(p Pattern) bool {
		return m.hasRoom(r, p) && (r.Order != 0 || r.IsConditional() || m.claimPath(r, p))
	})
}

func (m *matches) hasRoom(r *placedRoute, p Pattern) bool {
	return p.Regex == nil || every(orAny(r.Hosts), func(host string) bool {
		if m.regexSizes[host]+p.Regex.Size() > maxRegexSize {
			r.at.fail("the regular expressions of this route's host have more than %d parts together; write some as plain paths", maxRegexSize)
			return false
		}
		m.regexSizes[host] += p.Regex.Size()
		return true
	})
}

func (m *matches) claimPath(r *placedRoute, p Pattern) bool {
	shape := p.shape()
	for _, listener := range orAny(r.Listeners) {
		for _, host := range orAny(r.Hosts) {
			for _, method := range orAny(r.Methods) {
				key := match{listener, host, method, shape}
				if owner := m.owners[key]; owner != nil && (owner.matched || !r.at.b.IsolateRoutes) {
					r.at.fail("%s is already taken by the route %s; change the path, host, methods or listeners of one",
						quote(strings.TrimSpace(method+" "+host+p.Text)), owner.at.where())
					return false
				}
				m.owners[key] = r
			}
		}
	}
	return true
}

// IsOn reports whether the route applies to the named listener.
func (r *Route) IsOn(listener string) bool {
	return len(r.Listeners) == 0 || slices.Contains(r.Listeners, listener)
}
