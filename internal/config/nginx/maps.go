package nginx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
	"example.com/plateau/internal/variable"
)

// lookupBlock returns the variable of a map or a geo block.
func (im *importer) lookupBlock(st state, d *directive) (value, error) {
	name := variableName(last(d.Args))
	if !im.spend(1) {
		return nil, errTooComplex
	}
	st = st.with(name, bound(nil, fmt.Errorf("$%s depends on itself", name)))
	for _, entry := range d.Block {
		if entry.Unread != nil {
			return nil, fmt.Errorf("$%s needs %s, which cannot be read: %w", name, entry.Args[0], entry.Unread)
		}
	}
	switch d.Name {
	case "map":
		return im.mapBlock(st, name, d)
	case "geo":
		return im.geoBlock(name, d)
	}
	return nil, splitError{d}
}

func (im *importer) mapBlock(st state, name string, d *directive) (value, error) {
	from, err := im.expand(st, d.Args[0])
	if err != nil {
		return nil, err
	}
	t := table{from: st.settled(from)}
	var patterns []*directive
	var masks []row
	hasMasks := contains(d.Block, "hostnames")
	for _, entry := range d.Block {
		if len(entry.Args) != 1 || entry.Name == "include" {
			continue
		}
		if strings.HasPrefix(entry.Name, "~") {
			patterns = append(patterns, entry)
			continue
		}
		result, err := im.expand(st, entry.Args[0])
		switch key := strings.TrimPrefix(entry.Name, `\`); {
		case err != nil:
			return nil, err
		case entry.Name == "default":
			t.fallback = result
		case hasMasks && (strings.HasPrefix(key, ".") || strings.Contains(key, "*")):
			masks = append(masks, row{key, result})
		default:
			t.rows, t.ignoreCase = append(t.rows, row{exactKey(key), result}), t.ignoreCase || strings.ToLower(key) != strings.ToUpper(key)
		}
	}
	t.rows = append(t.rows, maskRows(masks)...)
	rows, err := im.patternRows(st, name, t, patterns)
	// nginx tries no expression on an empty text.
	hasEmpty := slices.ContainsFunc(t.rows, func(r row) bool { return r.key == "" })
	if !hasEmpty && mayBeEmpty(t.from) && !slices.Equal(table{rows: rows, fallback: t.fallback}.find(""), t.fallback) {
		t.rows = append(t.rows, row{"", t.fallback})
	}
	t.rows = append(t.rows, rows...)
	if err != nil || len(t.rows) == 0 {
		return t.fallback, err
	}
	return im.addTable(name, t, d), nil
}

// maskRows turns names with a wildcard into expressions, in nginx's order: those that start with it, and the longest first.
func maskRows(masks []row) []row {
	rank := func(r row) int {
		if strings.HasSuffix(r.key, "*") {
			return -len(r.key)
		}
		return -len(r.key) - 1<<16
	}
	slices.SortStableFunc(masks, func(a, b row) int { return rank(a) - rank(b) })
	for i, mask := range masks {
		masks[i].key = "~(?i)" + hostExpr(mask.key)
	}
	return masks
}

// hostExpr returns the regular expression for a server's name.
func hostExpr(name string) string {
	if rest, ok := strings.CutPrefix(name, "."); ok {
		return `(?:^|\.)` + regexp.QuoteMeta(rest) + "$"
	}
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".+") + "$"
}

// patternRows returns the rows for a map's regular expressions. One that says what must
// not follow gets a row before it, which leads to a table of the later ones.
func (im *importer) patternRows(st state, name string, t table, entries []*directive) (rows []row, err error) {
	for i, entry := range entries {
		expr, ignoreCase := strings.CutPrefix(entry.Name[1:], "*")
		forms, err := pcre.Translate(expr, ignoreCase)
		if err == nil && (len(forms) > 1 || len(forms[0].Also) > 0) {
			err = errors.New("it looks ahead in a way that a table cannot")
		}
		if err != nil {
			return nil, fmt.Errorf("$%s has an expression on line %d: %w", name, entry.Line, err)
		}
		result, err := im.expand(st.withGroups(forms[0].Match, matchGroup), entry.Args[0])
		if err != nil {
			return nil, err
		}
		if forms[0].IsPlain() {
			rows = append(rows, row{"~" + forms[0].Match, result})
			continue
		}
		if !im.spend(1) {
			return nil, errTooComplex
		}
		later, err := im.patternRows(st, name, t, entries[i+1:])
		rest := t.fallback
		if len(later) > 0 {
			rest = im.addTable(name+"-rest", table{from: t.from, rows: later, fallback: t.fallback}, entry)
		}
		for _, unless := range forms[0].Unless {
			rows = append(rows, row{"~" + unless, rest})
		}
		return distinctRows(slices.Concat(rows, []row{{"~" + forms[0].Match, result}}, later)), err
	}
	return distinctRows(rows), nil
}

func distinctRows(rows []row) []row {
	return distinct(rows, func(r row) string { return r.key })
}

func mayBeEmpty(v value) bool {
	return !slices.ContainsFunc(v, func(part variable.Part) bool {
		return slices.Contains([]variable.Kind{
			variable.Literal, variable.ClientIP, variable.PeerIP, variable.RequestMethod, variable.RequestScheme, variable.RequestHost,
			variable.RequestPath, variable.RequestTarget, variable.OriginalTarget, variable.ListenerPort, variable.ResponseStatus,
		}, part.Kind)
	})
}

func (im *importer) geoBlock(name string, d *directive) (value, error) {
	t := table{from: ofKind(variable.ClientIP)}
	if len(d.Args) == 2 {
		part, _ := variable.FromNginx(variableName(d.Args[0]))
		t.from = value{part}
		if part.Kind != variable.ClientIP && part.Kind != variable.PeerIP {
			return nil, fmt.Errorf("$%s looks up %s, but only an address of the connection can be", name, d.Args[0])
		}
	}
	for _, entry := range slices.Backward(d.Block) { // the last for a network counts
		_, isRange := parseRange(entry.Name)
		switch {
		case entry.Name == "include":
		case entry.Name == "default" && len(entry.Args) == 1:
			t.fallback = literal(entry.Args[0])
		case isRange && len(entry.Args) == 1:
			t.rows = append(t.rows, row{entry.Name, literal(entry.Args[0])})
		default:
			return nil, fmt.Errorf("$%s has %.40q on line %d, which a table cannot", name, entry.Name, entry.Line)
		}
	}
	t.rows = distinctRows(t.rows)
	slices.Reverse(t.rows)
	if len(t.rows) == 0 {
		return t.fallback, nil
	}
	return im.addTable(name, t, d), nil
}
