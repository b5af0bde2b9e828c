package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

const (
	maxVariables = 1024 // in one value, with those of its tables
	maxTables    = 1000
	maxTableKeys = 100_000
	maxPatterns  = 1000 // of one table
)

// A need is a variable that only some routes have a value for.
type need struct {
	at   field
	part variable.Part
}

// variables is what a builder knows of the config's variables.
type variables struct {
	tables variable.Tables
	// tableCosts count the variables that one lookup may read. They are -1 while being counted.
	tableCosts map[string]int
	// needs are those of the route being built, and sharedNeeds those outside any route.
	needs, sharedNeeds []need
}

// template reads text with variables that is filled in at the given phase of a request.
func (b *builder) template(s *string, phase variable.Phase) (t variable.Template, ok bool) {
	t, ok = tryParse(b, s, parseTemplate)
	return t, ok && b.useVariables(b.at(s), t, phase, nil)
}

func parseTemplate(text string) (variable.Template, error) {
	text, err := variable.CheckNginx(text)
	if err != nil {
		return nil, err
	}
	return variable.Parse(text)
}

// useVariables checks that the variables of t exist, and have values by the given phase. groups
// is nil unless a regular expression chooses t. Messages leave out the text, which may be a secret.
func (b *builder) useVariables(at field, t variable.Template, phase variable.Phase, groups *regexp.Regexp) (ok bool) {
	for _, part := range b.tables.Variables(t) {
		switch err := b.checkVariable(part, groups); {
		case err != nil:
			at.fail("%s has %v, %v", at.key(), part, err)
			return false
		case part.Kind.Phase() > phase:
			at.fail("%s uses %v, which has no value until the request has %s", at.key(), part,
				[...]string{"", "a route", "a server", "a response"}[part.Kind.Phase()])
			return false
		case part.Kind != variable.Path && part.Kind != variable.Claim:
		case b.route >= 0:
			b.needs = append(b.needs, need{at, part})
		default:
			b.sharedNeeds = append(b.sharedNeeds, need{at, part})
		}
	}
	if b.cost(at, t) > maxVariables {
		at.fail("%s reads more than %d variables, counting those of its tables; use fewer", at.key(), maxVariables)
		return false
	}
	return true
}

func (b *builder) checkVariable(part variable.Part, groups *regexp.Regexp) error {
	switch {
	case part.Kind == variable.Var && b.tables[part.Text] == nil:
		if len(b.tables) == 0 || b.errors.overflow || len(b.rejected) > maxProblems {
			return errors.New("which is not defined; define it under variables")
		}
		var names []string
		for _, v := range b.spec.Variables {
			names = append(names, v.Name)
		}
		return errors.New("which is not defined; " + suggest(part.Text, names))
	case part.Kind != variable.Match:
	case groups == nil:
		return fmt.Errorf("but no regular expression chooses this value; a group of the route's path is {path.%s}", part.Text)
	case groups.SubexpIndex(part.Text) < 0:
		if n, err := strconv.Atoi(part.Text); err != nil || n < 0 || n > groups.NumSubexp() {
			return errors.New("but the regular expression has no such group")
		}
	}
	return nil
}

// cost counts the variables that filling in t may read. It also reports a table that uses itself.
func (b *builder) cost(at field, t variable.Template) (n int) {
	for _, part := range t {
		if part.Kind != variable.Literal {
			n++
		}
		table := b.tables[part.Text]
		if part.Kind != variable.Var || table == nil {
			continue
		}
		cost, known := b.tableCosts[part.Text]
		if cost < 0 {
			at.fail("%v depends on itself; look up something else", part)
			continue
		}
		if !known {
			b.tableCosts[part.Text] = -1
			for value := range table.Values() {
				cost = max(cost, b.cost(at, value))
			}
			cost += b.cost(at, table.From)
			b.tableCosts[part.Text] = cost
		}
		n += cost
	}
	return min(n, maxVariables+1)
}

// provides reports whether the route's requests can have a value for a capture or a claim.
func (r *Route) provides(part variable.Part) bool {
	switch part.Kind {
	case variable.Claim:
		return len(r.Auth) > 0
	case variable.Path:
		return slices.Contains(r.CaptureNames(), part.Text)
	}
	return true
}

// checkNeeds reports the variables in a route's own keys that it has no value for.
func (b *builder) checkNeeds(s *spec.Route, r *Route) {
	for _, l := range r.Limits {
		for _, part := range b.tables.Variables(l.By.Template) {
			if b.at(&s.Limits).given() {
				b.needs = append(b.needs, need{b.at(&s.Limits), part})
			}
		}
	}
	for _, n := range b.needs {
		switch {
		case r.provides(n.part):
		case n.part.Kind == variable.Path:
			n.at.fail("%s uses %v, which the route's path does not capture; name it there, like /users/{id}", n.at.key(), n.part)
		case !b.at(&s.Auth).given() || b.says(&s.Auth, noneWords...):
			n.at.fail("%s uses %v, but the route has no auth, so there are no claims; add auth", n.at.key(), n.part)
		}
	}
	b.needs = b.needs[:0]
}

// checkSharedNeeds is for the defaults and the log. There a variable may be empty on some routes.
func (b *builder) checkSharedNeeds(routes []*Route) {
	for _, n := range b.sharedNeeds {
		if len(routes) > 0 && len(b.rejected) == 0 && !slices.ContainsFunc(routes, func(r *Route) bool { return r.provides(n.part) }) {
			n.at.fail("%s uses %v, but no route has that capture or any auth to give it a value", n.at.key(), n.part)
		}
	}
}

var tableName = regexp.MustCompile(`^[\w-]{1,200}$`)

// variableTables builds the lookup tables. A table may use those defined after it.
func (b *builder) variableTables(list []spec.Variable) variable.Tables {
	if len(list) == 0 {
		return nil
	}
	b.tables, b.tableCosts = variable.Tables{}, map[string]int{}
	names := uniqueNames{}
	type use struct {
		at     field
		t      variable.Template
		groups *regexp.Regexp
	}
	var uses []use
	read := func(s *string, groups *regexp.Regexp) variable.Template {
		t, _ := tryParse(b, s, parseOneLine)
		if !t.Constant() {
			uses = append(uses, use{b.at(s), t, groups})
		}
		return t
	}
	for _, s := range atMost(b, maxTables, "variables", pointers(list)) {
		if names.claim("variable", s.Name, b.at(&s.Name)); !tableName.MatchString(s.Name) {
			b.at(&s.Name).fail("variable %s has a bad name; use letters, digits, _ and -", quote(s.Name))
		}
		b.tables[s.Name] = b.table(s, read)
	}
	for _, u := range uses {
		b.cost(u.at, u.t)
		for _, part := range u.t {
			if err := b.checkVariable(part, u.groups); err != nil {
				u.at.fail("%s has %v, %v", u.at.key(), part, err)
			}
		}
	}
	return b.tables
}

// parseOneLine refuses text that no header could hold, since the config's own is not escaped.
func parseOneLine(text string) (variable.Template, error) {
	if len(text) > maxHeaderValue || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return nil, fmt.Errorf("has a control character or is too long; write one line of up to %d KiB", maxHeaderValue>>10)
	}
	return parseTemplate(text)
}

func (b *builder) table(s *spec.Variable, read func(*string, *regexp.Regexp) variable.Template) *variable.Table {
	t := &variable.Table{From: read(&s.From, nil), Default: read(&s.Default, nil), IgnoreCase: s.IgnoreCase, Exact: map[string]variable.Template{}}
	b.at(s).require(&s.From, `say what to look up, such as from: "{header.Accept}"`)
	if from := b.at(&s.From); from.usable() && !strings.Contains(s.From, "{") && !strings.Contains(s.From, "$") {
		from.fail(`%v has no variable; write it like "{header.Accept}"`, from)
	}
	for _, entry := range atMost(b, maxTableKeys, "keys in the map", pointers(s.Map)) {
		if strings.HasPrefix(entry.Name, "~") {
			if re, ok := parseItem(b, &entry.Name, parseTilde); ok {
				t.Patterns = append(t.Patterns, variable.Pattern{Regexp: re, Value: read(&entry.Value, re)})
			}
			continue
		}
		key := entry.Name
		if strings.HasPrefix(key, `\~`) {
			key = key[1:]
		}
		if s.IgnoreCase {
			key = strings.ToLower(key)
		}
		if _, taken := t.Exact[key]; taken {
			b.at(&entry.Name).fail("the map has the key %s twice; keep one", quote(key))
		}
		t.Exact[key] = read(&entry.Value, nil)
	}
	if len(t.Patterns) > maxPatterns {
		b.at(&s.Map).fail("the map has %d regular expressions; the limit is %d", len(t.Patterns), maxPatterns)
	}
	return t
}

// parseTilde reads "~REGEX", or "~*REGEX" for one that ignores case.
func parseTilde(text string) (*regexp.Regexp, error) {
	source := text[1:]
	if rest, ok := strings.CutPrefix(source, "*"); ok {
		source = "(?i)" + rest
	}
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("is not a regular expression: %w", err)
	}
	return re, nil
}
