package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// A condition is that of an if, with its variables filled in.
type condition struct {
	subject value
	negated bool
	// It has texts, of which the subject is to be one, or the forms of a regular expression, or a file test such as "f".
	texts    []string
	forms    []pcre.Form
	fileTest string
}

func (im *importer) parseCondition(st state, d *directive) (c condition, err error) {
	words := slices.Clone(d.Args)
	first, opened := strings.CutPrefix(words[0], "(")
	words[0] = first
	if first == "" {
		words = words[1:]
	}
	end, closed := strings.CutSuffix(last(words), ")")
	if !opened || !closed {
		return c, errors.New("its condition is not in parentheses")
	}
	words[len(words)-1] = end
	if end == "" {
		words = words[:len(words)-1]
	}
	var operator string
	switch len(words) {
	case 1:
		c.negated, c.texts = true, []string{"", "0"}
	case 2:
		operator, c.negated = strings.CutPrefix(words[0], "!")
		c.fileTest, words = strings.TrimPrefix(operator, "-"), words[1:]
	case 3:
		operator, c.negated = strings.CutPrefix(words[1], "!")
	default:
		return c, errors.New("its condition is none that nginx has")
	}
	if words[0] == "$ssl_protocol" && (len(words) == 1 || words[2] == "") {
		words[0] = "$https"
	}
	c.subject, err = im.expand(st, words[0])
	if err != nil || len(words) < 3 {
		return c, err
	}
	if is(c.subject, variable.Query) && (strings.Contains(words[2], "%") || operator == "=" && strings.Contains(words[2], "+") || strings.Contains(words[2], `\+`)) {
		// A condition compares a parameter decoded, but a table's result as it was sent.
		c.subject = im.addTable("raw_"+slug(c.subject[0].Text), table{from: c.subject, fallback: c.subject}, d)
	}
	if operator != "=" {
		c.forms, err = pcre.Translate(words[2], operator == "~*")
		return c, err
	}
	other, err := im.expand(st, words[2])
	other = st.settled(other)
	if st.settled(c.subject).Constant() {
		c.subject, other = other, st.settled(c.subject)
	}
	c.texts = []string{other.String()}
	if err == nil && !other.Constant() {
		err = errors.New("a route cannot compare two variables")
	}
	return c, err
}

// split returns the states in which c holds, ignoring c.negated.
func (im *importer) split(st state, c condition) split {
	if c.forms != nil {
		return im.splitByRegex(st, c.subject, c.forms)
	}
	if !is(c.subject, variable.RequestPath) || len(c.texts) > 1 {
		return st.splitBy(equals(c.subject, c.texts...))
	}
	var s split
	path := []pattern{{exact, c.texts[0]}}
	if yes, ok := st.within(path, nil); ok {
		s.yes = []state{yes}
	}
	if _, ok := st.within(nil, path); ok {
		s.no = &st
	}
	return s
}

// negation returns the split for a condition with "!", if an unless can say it.
func (im *importer) negation(st state, c condition) (s split, ok bool) {
	t := equals(c.subject, c.texts...)
	if c.forms != nil {
		if len(c.forms) > 1 || !c.forms[0].IsPlain() {
			return s, false
		}
		t.values = []string{"~" + c.forms[0].Match}
	}
	yes, some := st.whereNot(t)
	if is(c.subject, variable.RequestPath) && c.forms != nil {
		yes, some = st.within(nil, regexes(c.forms[0].Match))
	}
	if some {
		s.yes = []state{yes}
	}
	if len(im.split(st, c).yes) > 0 {
		s.no = &st
	}
	return s, true
}

// branch returns the routes of the requests that an if takes, and the state of the rest, if any are left.
func (im *importer) branch(st state, d *directive, rest []*directive, done continuation) (routes []*route, left *state) {
	im.spend(1)
	c, err := im.parseCondition(st, d)
	block := st.innerScope(d)
	body := rewritesOf(d.Block)
	// In a location, an if that holds replaces the settings of an earlier one, and drops try_files.
	isBare := len(body) == len(d.Block) && (st.atServer() || st.scope == st.location.scope && st.scope.own["try_files"] == nil)
	enter := func(st state) state {
		st.source = d
		if !st.atServer() {
			st.scope = block
		}
		return st
	}
	then := func(st state) []*route { return im.run(enter(st), slices.Concat(body, rest), done) }
	otherwise := func(st state) []*route { return im.run(st, rest, done) }
	switch {
	case err != nil:
		return im.unknownCondition(st, d, err)
	case c.fileTest != "" && st.location == nil && !c.subject.Constant():
		st.deferred = append([]*directive{d}, rest...)
		return done(st), nil
	case c.fileTest != "" && c.negated:
		return im.branchByFile(st, d, c, otherwise, then), nil
	case c.fileTest != "":
		return im.branchByFile(st, d, c, then, otherwise), nil
	case isBare && every(body, func(d *directive) bool { return d.Name == "set" && variableName(d.Args[0]) != "args" }):
		if merged, ok := im.setByTables(st, c, d); ok {
			return nil, &merged
		}
	}
	s, ok := im.negation(st, c)
	if !c.negated || !ok {
		s = im.split(st, c)
	}
	if c.negated && !ok {
		for _, st := range s.yes {
			routes = append(routes, otherwise(st)...)
		}
		if s.no != nil {
			routes = append(routes, then(*s.no)...)
		}
		return routes, nil
	}
	if isBare && s.no != nil && !contains(body, "set", "break") && !st.moved && !slices.ContainsFunc(body, goesOn) {
		// What the body leaves alone needs no routes of its own: the later ones take it.
		if !contains(body, "return") {
			s.no = &st
		}
		then = func(st state) []*route {
			return im.run(enter(st), body, func(after state) []*route {
				if after.source == d {
					return nil
				}
				return done(after)
			})
		}
	}
	for _, st := range s.yes {
		routes = append(routes, then(st)...)
	}
	return routes, s.no
}

// goesOn reports whether d is a rewrite after which the later ones still run.
func goesOn(d *directive) bool {
	return d.Name == "rewrite" && len(d.Args) == 2 && !absoluteURL.MatchString(d.Args[1])
}

// innerScope returns the scope of an if in the location or in the server.
func (st state) innerScope(d *directive) *scope {
	if st.location != nil && st.location.inner[d] != nil {
		return st.location.inner[d]
	}
	return st.server.inner[d]
}

// unknownCondition closes what an if could have refused, and else takes it to be false.
func (im *importer) unknownCondition(st state, d *directive, err error) (routes []*route, left *state) {
	if contains(d.Block, "return", "rewrite", "break", "proxy_pass", "fastcgi_pass", "grpc_pass") {
		st.gaps = plus(st.gaps, &flaw{d, err})
	}
	im.lose(d, "%v", err)
	for _, inner := range d.Block {
		if inner.Name == "set" {
			name := variableName(inner.Args[0])
			st = st.with(name, bound(nil, fmt.Errorf("$%s depends on the condition on line %d", name, d.Line)))
		}
	}
	return nil, &st
}

// setByTables gives each variable that an if sets a table, so that the routes need not be split.
func (im *importer) setByTables(st state, c condition, d *directive) (_ state, ok bool) {
	if c.forms != nil && (len(c.forms) > 1 || !c.forms[0].IsPlain()) || is(c.subject, variable.ClientIP) {
		return st, false
	}
	var keys []string
	for _, text := range c.texts {
		keys = append(keys, exactKey(text))
	}
	inside, from := st, st.settled(c.subject)
	if c.forms != nil {
		keys = []string{"~" + c.forms[0].Match}
		inside = st.withGroups(c.forms[0].Match, func(n int) value { return im.group(from, c.forms[0].Match, n) })
	}
	before := st
	for _, set := range d.Block {
		name := variableName(set.Args[0])
		inside = im.set(inside, set)
		changed := inside.vars[name]
		if !st.atServer() {
			st.changed = plus(st.changed, name)
		}
		st = st.with(name, sync.OnceValues(func() (value, error) {
			hit, hitErr := changed()
			miss, missErr := im.lookUp(before, name)
			if c.negated {
				hit, miss = miss, hit
			}
			t := table{from: from, fallback: miss}
			for _, key := range keys {
				t.rows = append(t.rows, row{key, hit})
			}
			return im.addTable(name, t, d), cmp.Or(hitErr, missErr)
		}))
	}
	return st, true
}
