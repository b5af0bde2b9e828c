package variable

import (
	"iter"
	"regexp"
)

// A Table defines a variable by looking up the value of others.
type Table struct {
	From Template
	// IgnoreCase says that the keys of Exact are in lower case, and match in any.
	IgnoreCase bool
	// Exact is tried first, and then Patterns in order.
	Exact    map[string]Template
	Patterns []Pattern
	Default  Template
}

// A Pattern gives a value to the text that it matches. The value may use its groups.
type Pattern struct {
	Regexp *regexp.Regexp
	Value  Template
}

// Tables are a config's tables by name. None depends on itself.
type Tables map[string]*Table

// Values yields every result that the table can have.
func (t *Table) Values() iter.Seq[Template] {
	return func(yield func(Template) bool) {
		for _, value := range t.Exact {
			if !yield(value) {
				return
			}
		}
		for _, p := range t.Patterns {
			if !yield(p.Value) {
				return
			}
		}
		yield(t.Default)
	}
}

// Variables returns the variables of t, and those of the tables that it uses, each once.
// The groups that a table's own patterns provide are left out.
func (tables Tables) Variables(t Template) (all []Part) {
	if t.Constant() {
		return nil
	}
	seen := map[Part]bool{}
	var add func(t Template, nested bool)
	add = func(t Template, nested bool) {
		for _, part := range t {
			if part.Kind == Literal || nested && part.Kind == Match || seen[part] {
				continue
			}
			seen[part], all = true, append(all, part)
			if table := tables[part.Text]; part.Kind == Var && table != nil {
				add(table.From, true)
				for value := range table.Values() {
					add(value, true)
				}
			}
		}
	}
	add(t, false)
	return all
}

// Phase returns when all the variables of t are known.
func (tables Tables) Phase(t Template) (latest Phase) {
	for _, part := range tables.Variables(t) {
		latest = max(latest, part.Kind.Phase())
	}
	return latest
}
