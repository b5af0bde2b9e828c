package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// A table is a spec.Variable before it is written.
type table struct {
	from       value
	rows       []row
	fallback   value
	ignoreCase bool
}

// A row has a key as spec.Variable takes it.
type row struct {
	key    string
	result value
}

func exactKey(text string) string {
	if strings.HasPrefix(text, "~") {
		return `\` + text
	}
	return text
}

// addTable returns the variable for a table, or its result if that is known already.
func (im *importer) addTable(name string, t table, origin *directive) value {
	if t.from.Constant() {
		return t.find(t.from.String())
	}
	if !slices.ContainsFunc(t.rows, func(r row) bool { return !slices.Equal(r.result, t.fallback) }) && len(t.rows) > 0 {
		return t.fallback
	}
	s := spec.Variable{From: text(t.from), Default: text(t.fallback), IgnoreCase: t.ignoreCase}
	var values []value
	for _, r := range t.rows {
		s.Map, values = append(s.Map, spec.Pair{Name: r.key, Value: text(r.result)}), append(values, r.result)
	}
	name = section(im, &im.spec.Variables, name, s, origin)
	im.results[name] = im.describe(append(values, t.fallback), t.from)
	return value{{Kind: variable.Var, Text: name}}
}

// results are what a table can give.
type results struct {
	// values has the default last.
	values []value
	// somePath says that one of them starts a path, allPaths that all do but the empty ones, and someQuery that one may have a query.
	somePath, allPaths, someQuery bool
	// ofPath says that one has a part of the request's path.
	ofPath bool
}

func (im *importer) describe(values []value, from value) results {
	r := results{values: values, allPaths: true}
	for _, v := range values {
		if len(v) > 0 {
			isPiece := v[0].Kind == variable.Match && im.isAlwaysPath(from)
			r.somePath = r.somePath || isPiece || strings.HasPrefix(start(v), "/") || im.isPath(v[0])
			r.allPaths = r.allPaths && (isPiece || im.isAlwaysPath(v))
			r.ofPath = r.ofPath || im.hasPath(v) || v.Uses(variable.Match) && im.hasPath(from)
			r.someQuery = r.someQuery || slices.ContainsFunc(v, im.mayHaveQuery)
		}
	}
	return r
}

func (t table) find(key string) value {
	for _, r := range t.rows {
		if r.key == exactKey(key) || t.ignoreCase && strings.EqualFold(r.key, exactKey(key)) {
			return r.result
		}
	}
	for _, r := range t.rows {
		expr, isRegex := strings.CutPrefix(r.key, "~")
		if !isRegex {
			continue
		}
		if groups := regexp.MustCompile(expr).FindStringSubmatch(key); groups != nil {
			var result value
			for _, part := range r.result {
				if n, _ := strconv.Atoi(part.Text); part.Kind == variable.Match {
					result = concat(result, literal(groups[n]))
				} else {
					result = concat(result, value{part})
				}
			}
			return result
		}
	}
	return t.fallback
}

func (im *importer) ifEmpty(name string, v, then, otherwise value) value {
	return im.addTable(name, table{from: v, rows: []row{{"", then}}, fallback: otherwise}, nil)
}

func matchGroup(n int) value { return value{{Kind: variable.Match, Text: strconv.Itoa(n)}} }

// group returns a group of an expression's match in subject.
func (im *importer) group(subject value, expr string, n int) value {
	name := regexp.MustCompile(expr).SubexpNames()[n]
	if name == "" {
		name = "part"
	}
	v := im.addTable(name, table{from: subject, rows: []row{{"~" + expr, matchGroup(n)}}}, nil)
	if last(subject).Kind.IsTarget() && n == regexp.MustCompile(expr).NumSubexp() && endsInRest.MatchString(expr) {
		im.results[v[0].Text] = im.describe([]value{concat(matchGroup(n), ofKind(variable.RequestSearch))}, subject)
	}
	return v
}

var endsInRest = regexp.MustCompile(`\.[*+]\)\??\$?$`)

// A choice is one of the texts that a value can be, and the requests for which it is.
type choice struct {
	state
	value value
}

// choices splits the requests by the result of the table at v[i]. The last choice takes all that are left.
func (im *importer) choices(st state, v value, i int) (all []choice, err error) {
	var texts []string
	var collect func(name string)
	seen := map[string]bool{}
	collect = func(name string) {
		seen[name] = true
		for _, result := range im.results[name].values {
			switch {
			case is(result, variable.Var) && !seen[result[0].Text]:
				collect(result[0].Text)
			case result.Constant():
				texts = append(slices.DeleteFunc(texts, func(text string) bool { return text == result.String() }), result.String())
			case !is(result, variable.Var):
				err = fmt.Errorf("the request itself has a say in $%s", name)
			}
		}
	}
	collect(v[i].Text)
	if err != nil {
		return nil, err
	}
	for n, text := range texts {
		chosen, possible := st, true
		if n < len(texts)-1 {
			chosen, possible = st.where(equals(v[i:i+1], text))
		}
		if possible {
			all = append(all, choice{chosen, concat(v[:i], literal(text), v[i+1:])})
		}
	}
	return all, nil
}
