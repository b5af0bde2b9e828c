package config

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/regex"
	"example.com/plateau/internal/variable"
)

const (
	maxTables    = 1000
	maxTableKeys = 100_000
	maxPatterns  = 1000 // of one table
)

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
		groups *regex.Expr
	}
	var uses []use
	read := func(s *string, groups *regex.Expr) variable.Template {
		t, _ := tryParse(b, s, parseOneLine)
		b.checkDollarGroups(s, groups)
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

func (b *builder) table(s *spec.Variable, read func(*string, *regex.Expr) variable.Template) *variable.Table {
	t := &variable.Table{From: read(&s.From, nil), Default: read(&s.Default, nil), IgnoreCase: s.IgnoreCase, Exact: map[string]variable.Template{}}
	b.at(s).require(&s.From, `say what to look up, such as from: "{header.Accept}"`)
	if from := b.at(&s.From); from.usable() && !strings.Contains(s.From, "{") && !strings.Contains(s.From, "$") {
		from.fail(`%v has no variable; write it like "{header.Accept}"`, from)
	}
	isAddress := len(t.From) == 1 && (t.From[0].Kind == variable.ClientIP || t.From[0].Kind == variable.PeerIP)
	patterns, size := 0, 0
	for _, entry := range atMost(b, maxTableKeys, "keys in the map", pointers(s.Map)) {
		key, isNew := entry.Name, true
		switch _, notRange := netip.ParsePrefix(key); {
		case strings.HasPrefix(key, "~"):
			expr, ok := parseItem(b, &entry.Name, parseTilde)
			if !ok {
				continue
			}
			if patterns, size = patterns+1, size+expr.Size(); patterns > maxPatterns || size > maxRegexSize {
				b.at(&entry.Name).fail("the map has more than %d regular expressions, or %d parts in them; write some as exact keys", maxPatterns, maxRegexSize)
				return t
			}
			t.AddPattern(expr, read(&entry.Value, expr))
		case isAddress || notRange == nil:
			prefix, ok := parseItem(b, &entry.Name, parseRange)
			isNew = !ok || t.AddRange(prefix, read(&entry.Value, nil))
		default:
			if key == "default" && !b.at(&s.Default).given() {
				b.at(&entry.Name).warn(`this key matches only the text "default"; for any other text, put default beside map`)
			}
			if strings.HasPrefix(key, `\~`) {
				key = key[1:]
			}
			if s.IgnoreCase {
				key = string(variable.AppendLower(nil, []byte(key)))
			}
			_, taken := t.Exact[key]
			t.Exact[key], isNew = read(&entry.Value, nil), !taken
		}
		if !isNew {
			b.at(&entry.Name).fail("the map has the key %s twice; keep one", quote(key))
		}
	}
	return t
}

// parseTilde reads "~REGEX", or "~*REGEX" for one that ignores case.
func parseTilde(text string) (*regex.Expr, error) { return parseRegex(text[1:]) }
