package nginx

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// The kinds of pattern, in the order in which Plateau prefers them.
const (
	exact = iota
	regex
	prefix
)

// A pattern matches decoded paths. A regular expression is in the syntax of RE2.
type pattern struct {
	kind int
	text string
}

var anyPath = pattern{prefix, "/"}

func (p pattern) expr() string {
	switch p.kind {
	case exact:
		return "^" + regexp.QuoteMeta(p.text) + "$"
	case prefix:
		return "^" + regexp.QuoteMeta(p.text)
	}
	return p.text
}

func (p pattern) matches(path string) bool {
	switch p.kind {
	case exact:
		return path == p.text
	case prefix:
		return strings.HasPrefix(path, p.text)
	}
	return regexp.MustCompile(p.text).MatchString(path)
}

var segmentEscapes = strings.NewReplacer("%2F", "/", "%2C", ",", "%3B", ";", "%28", "(", "%29", ")", "/:", "/%3A")

// written returns p as a route's path. A prefix that ends in a slash does not take the path without it.
func (p pattern) written() string {
	path := segmentEscapes.Replace(url.PathEscape(p.text))
	switch {
	case p.kind == regex:
		return "~" + p.text
	case p == anyPath:
	case p.kind == prefix && strings.HasSuffix(path, "/."):
		path = strings.TrimSuffix(path, ".") + "%2E*"
	case p.kind == prefix:
		path += "*"
	case strings.HasSuffix(path, "/"):
		path += "{$}"
	}
	return path
}

// writable returns p, or its regular expression if no plain path can say it.
func (p pattern) writable() pattern {
	if p.kind != regex {
		if _, err := config.ParsePattern(p.written()); err != nil {
			return pattern{regex, p.expr()}
		}
	}
	return p
}

// possible reports whether some path matches all of some patterns and none of others.
func possible(all, none []pattern) bool {
	if i := slices.IndexFunc(all, func(p pattern) bool { return p.kind == exact }); i >= 0 {
		matches := func(p pattern) bool { return p.matches(all[i].text) }
		return strings.HasPrefix(all[i].text, "/") && every(all, matches) && !slices.ContainsFunc(none, matches)
	}
	isPrefix := func(p pattern) bool { return p.kind == prefix }
	if len(all) > 0 && every(all, isPrefix) && every(none, isPrefix) {
		longest := slices.MaxFunc(all, func(a, b pattern) int { return len(a.text) - len(b.text) })
		return possible(append([]pattern{{exact, longest.text}}, all...), none)
	}
	exprs := func(patterns []pattern) (exprs []string) {
		for _, p := range patterns {
			exprs = append(exprs, p.expr())
		}
		return exprs
	}
	return pcre.Possible(append(exprs(all), anyPath.expr()), exprs(none))
}

// A test holds if its subject has one of the values, which are written as in spec.Condition.
type test struct {
	subject value
	values  []string
}

func equals(subject value, texts ...string) test {
	t := test{subject: subject}
	for _, text := range texts {
		if text != "" && strings.Contains("~*=", text[:1]) || strings.HasSuffix(text, "*") {
			text = "=" + text
		}
		t.values = append(t.values, text)
	}
	return t
}

// isRepeatable reports whether the subject is one that a request can have several times.
func (t test) isRepeatable() bool {
	return is(t.subject, variable.Header) || is(t.subject, variable.UntrustedHeader) || is(t.subject, variable.Query) || is(t.subject, variable.Cookie)
}

// caseSensitive writes the test's fixed texts as expressions. A route that refuses for a
// fixed text also gives 400 to that text in another case.
func (t test) caseSensitive() test {
	t.values = slices.Clone(t.values)
	for i, v := range t.values {
		if !strings.HasPrefix(v, "~") && strings.ToLower(v) != strings.ToUpper(v) {
			t.values[i] = "~" + pattern{exact, strings.TrimPrefix(v, "=")}.expr()
		}
	}
	return t
}

func (t test) same(other test) bool {
	return slices.Equal(t.subject, other.subject) && slices.Equal(t.values, other.values)
}

func (t test) holdsFor(text string) bool {
	return slices.ContainsFunc(t.values, func(v string) bool {
		if expr, ok := strings.CutPrefix(v, "~"); ok {
			return regexp.MustCompile(expr).MatchString(text)
		}
		return strings.TrimPrefix(v, "=") == text
	})
}

// A selector says which requests take one way through the config.
type selector struct {
	// paths all match, and notPaths do not.
	paths, notPaths []pattern
	when, unless    []test
	// kind is that of the location. Its pattern makes the best path for the route.
	kind int
	// captures is the one of paths whose groups are {path.1} and so on, if it is not nil.
	captures *captures
}

type captures struct {
	pattern
	used bool
}

func (s selector) isConditional() bool {
	return len(s.paths)+len(s.notPaths)+len(s.when)+len(s.unless) > 1
}

// simplified leaves out the patterns that follow from the others, and puts first the one for the route's path.
func (s selector) simplified() selector {
	paths := slices.Clone(s.paths)
	needed := func(p pattern) bool { return s.usesCaptures() && p == s.captures.pattern }
	rank := func(p pattern) int {
		switch {
		case p.kind == exact && !s.usesCaptures():
			return 0
		case needed(p):
			return 1
		case p.kind == s.kind:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(paths, func(a, b pattern) int { return rank(a) - rank(b) })
	paths = slices.Compact(paths)
	for _, kind := range []int{regex, prefix, exact} {
		for i := len(paths) - 1; i >= 0 && len(paths) > 1; i-- {
			others := slices.Delete(slices.Clone(paths), i, i+1)
			if paths[i].kind == kind && !needed(paths[i]) && !possible(others, paths[i:i+1]) {
				paths = others
			}
		}
	}
	paths[0] = paths[0].writable()
	s.paths = paths
	s.notPaths = filter(s.notPaths, func(p pattern) bool { return possible(plus(paths, p), nil) })
	return s
}

func (s selector) usesCaptures() bool { return s.captures != nil && s.captures.used }

// conditions returns the when and unless of a simplified selector.
func (s selector) conditions() (when, unless []spec.Conditions, err error) {
	onPath := func(patterns ...pattern) test {
		t := test{subject: ofKind(variable.RequestPath)}
		for _, p := range patterns {
			t.values = append(t.values, "~"+p.expr())
		}
		return t
	}
	tests, negated := slices.Clone(s.when), slices.Clone(s.unless)
	for _, p := range s.paths[1:] {
		tests = append(tests, onPath(p))
	}
	if len(s.notPaths) > 0 {
		negated = append(negated, onPath(s.notPaths...))
	}
	for _, t := range negated {
		unless = append(unless, spec.Conditions{{Variable: t.spellings()[0], Values: t.values}})
	}
	var all spec.Conditions
	for _, t := range tests {
		// A mapping has each key once, so a second test of one variable spells it another way.
		free := slices.DeleteFunc(t.spellings(), func(key string) bool {
			return slices.ContainsFunc(all, func(c spec.Condition) bool { return c.Variable == key })
		})
		if len(free) == 0 {
			err = errors.New("it tests one variable in more ways than a route can")
			continue
		}
		all = append(all, spec.Condition{Variable: free[0], Values: t.values})
	}
	if len(all) > 0 {
		when = []spec.Conditions{all}
	}
	return when, unless, err
}

func (t test) spellings() []string {
	written := text(t.subject)
	if len(t.subject) == 1 {
		return []string{strings.Trim(written, "{}"), written}
	}
	return []string{written}
}

// subjects returns the text of all that the selector's tests read.
func (s selector) subjects() (all string) {
	for _, t := range slices.Concat(s.when, s.unless) {
		all += text(t.subject)
	}
	return all
}
