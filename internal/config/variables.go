package config

import (
	"errors"
	"fmt"
	"slices"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

const maxVariables = 1024 // in one value, with those of its tables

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
	// lookalikes are those of the route being built.
	lookalikes []lookalike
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
func (b *builder) useVariables(at field, t variable.Template, phase variable.Phase, groups *regex.Expr) (ok bool) {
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

func (b *builder) checkVariable(part variable.Part, groups *regex.Expr) error {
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
	case groups.Group(part.Text) < 0:
		return errors.New("but the regular expression has no such group")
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
		case !b.namesAuth(s):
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
