package variable

import (
	"iter"
	"net/netip"
	"slices"

	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/regex"
)

// A Table defines a variable by looking up the value of others. Exact keys are tried first,
// then ranges from the narrowest, and then patterns in order.
type Table struct {
	From Template
	// IgnoreCase says that the keys of Exact are in lower case, and match in any.
	IgnoreCase bool
	Exact      map[string]Template
	Default    Template

	ranges map[netip.Prefix]Template
	// lengths are those of the ranges, shortest first.
	lengths  []int
	exprs    []*regex.Expr
	ofExpr   []Template
	patterns *regex.Set
}

// AddRange gives a result to the addresses in a range. It reports false if that has one already.
func (t *Table) AddRange(prefix netip.Prefix, result Template) bool {
	if _, taken := t.ranges[prefix]; taken {
		return false
	}
	if t.ranges == nil {
		t.ranges = map[netip.Prefix]Template{}
	}
	t.ranges[prefix] = result
	if i, known := slices.BinarySearch(t.lengths, prefix.Bits()); !known {
		t.lengths = slices.Insert(t.lengths, i, prefix.Bits())
	}
	return true
}

// AddPattern gives a result to the texts that expr matches. The result may use its groups.
func (t *Table) AddPattern(expr *regex.Expr, result Template) {
	t.exprs, t.ofExpr = append(t.exprs, expr), append(t.ofExpr, result)
	t.patterns = regex.NewSet(t.exprs...)
}

// Lookup returns the result for a key, and the expression that chose it, if any. listed is
// false for the default. client is the value of {client.ip}, which saves parsing it.
func (t *Table) Lookup(key []byte, client netip.Addr) (result Template, by *regex.Expr, listed bool) {
	exact := key
	if t.IgnoreCase {
		exact = AppendLower(make([]byte, 0, 128), key)
	}
	if result, listed = t.Exact[string(exact)]; listed {
		return result, nil, true
	}
	if t.ranges != nil {
		if len(t.From) != 1 || t.From[0].Kind != ClientIP {
			client, _ = netip.ParseAddr(string(key)) // no range has the zero address
		}
		client = client.Unmap()
		for _, length := range slices.Backward(t.lengths) {
			if length > client.BitLen() {
				continue
			}
			prefix, _ := client.Prefix(length)
			if result, listed = t.ranges[prefix]; listed {
				return result, nil, true
			}
		}
	}
	if t.patterns != nil {
		if matches := t.patterns.AppendMatches(make([]int, 0, 16), key); len(matches) > 0 {
			first := slices.Min(matches)
			return t.ofExpr[first], t.exprs[first], true
		}
	}
	return t.Default, nil, false
}

// AppendLower appends text with its ASCII letters in lower case.
func AppendLower(dst, text []byte) []byte {
	dst = append(dst, text...)
	httpmsg.LowerInPlace(dst[len(dst)-len(text):])
	return dst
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
		for _, value := range t.ranges {
			if !yield(value) {
				return
			}
		}
		for _, value := range t.ofExpr {
			if !yield(value) {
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
