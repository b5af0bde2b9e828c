package scenario

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/format"
	"example.com/plateau/internal/lab/load/target"
)

// A table is the columns of some Data that the steps use.
type table struct {
	name string
	// columns, slots and mentions run side by side, as does each row.
	columns  []string
	slots    []int
	mentions []*yaml.Node
	rows     [][]string
	// ofUser means that setup uses it, so that a user keeps one row for good.
	ofUser bool
}

var validName = regexp.MustCompile(`^[\pL_][\pL\d_-]*$`)

func checkName(node *yaml.Node, name string) error {
	if !validName.MatchString(name) || name == "env" || name == "seq" || name == "uuid" {
		return failAt(node, "%.40q cannot be a name; use letters, digits, _ and -, and not env, seq or uuid", name)
	}
	return nil
}

// slot returns where a session keeps the value of a name.
func (c *compiler) slot(name string) int {
	if _, ok := c.slots[name]; !ok {
		c.slots[name] = len(c.program.initial)
		c.program.initial = append(c.program.initial, nil)
	}
	return c.slots[name]
}

// scope gives the placeholders of the step at node their meaning.
func (c *compiler) scope(node *yaml.Node) target.Scope {
	return func(name string) (int, error) {
		slot, err := c.lookUp(node, name)
		if err != nil {
			return 0, failAt(mention(node, name), "%w", err)
		}
		return slot, nil
	}
}

func (c *compiler) lookUp(node *yaml.Node, name string) (int, error) {
	prefix, column, hasColumn := strings.Cut(name, ".")
	data, isData := c.Data[prefix]
	switch {
	case slices.Contains(c.taken, name):
		return c.slot(name), nil
	case prefix == "env" && hasColumn:
		value := os.Getenv(column)
		if value == "" {
			return 0, fmt.Errorf("the environment variable %s is not set, or is empty; export it before the run%s", column, c.alsoUnset(column))
		}
		slot := c.slot(name)
		c.program.initial[slot] = []byte(value)
		return slot, nil
	case isData && data.Values != nil && hasColumn:
		return 0, fmt.Errorf("%s is a list of values, with no columns; write {{%[1]s}}", prefix)
	case isData && data.Values == nil && !hasColumn:
		return 0, fmt.Errorf("%s is a table; write {{%[1]s.COLUMN}}", prefix)
	case isData:
		c.useColumn(prefix, column, c.slot(name), node)
		return c.slot(name), nil
	case name == "seq" || name == "uuid" || name == "token" && c.tokens:
		return target.BuiltIn, nil
	}
	known := slices.Concat(c.taken, slices.Sorted(maps.Keys(c.Data)), []string{"env", "seq", "uuid"})
	return 0, fmt.Errorf("{{%s}} has no value here; %s", name,
		suggest(prefix, known, "take it in an earlier step of this flow or in setup, or add it under data"))
}

var envPlaceholder = regexp.MustCompile(`\{\{\s*env\.(\w+)\s*\}\}`)

// alsoUnset names the scenario's other unset variables, so that one failed run tells of them all.
func (c *compiler) alsoUnset(first string) string {
	unset := map[string]bool{}
	for nodes := []*yaml.Node{c.root}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Content...) {
		for _, match := range envPlaceholder.FindAllStringSubmatch(nodes[0].Value, -1) {
			if name := match[1]; name != first && os.Getenv(name) == "" {
				unset[name] = true
			}
		}
	}
	if len(unset) == 0 {
		return ""
	}
	return fmt.Sprintf(", and also %.1000s", format.List(slices.Sorted(maps.Keys(unset)), "and"))
}

func (c *compiler) useColumn(name, column string, slot int, step *yaml.Node) {
	i := slices.IndexFunc(c.program.tables, func(t *table) bool { return t.name == name })
	if i < 0 {
		i, c.program.tables = len(c.program.tables), append(c.program.tables, &table{name: name, ofUser: c.inSetup})
	}
	if t := c.program.tables[i]; !slices.Contains(t.columns, column) {
		t.columns, t.slots, t.mentions = append(t.columns, column), append(t.slots, slot), append(t.mentions, mention(step, name+"."+column))
	}
}

// fill reads a table's rows, once its columns are known.
func (c *compiler) fill(t *table) (err error) {
	data := c.Data[t.name]
	if data.File != "" {
		t.rows, err = readCSV(c.dataPath(t.name), c.csv[t.name], t.columns)
		if missing, ok := errors.AsType[missingColumn](err); ok {
			return failAt(t.mentions[slices.Index(t.columns, missing.name)], "%w", err)
		}
		return err
	}
	for _, value := range data.Values {
		t.rows = append(t.rows, []string{value})
	}
	for i, written := range data.Rows {
		var row []string
		for _, column := range t.columns {
			value, ok := written[column]
			if !ok {
				return failAt(find(c.root, "data", t.name).Content[i], "this row has no %q, which a step uses; add it", column)
			}
			row = append(row, value)
		}
		t.rows = append(t.rows, row)
	}
	return nil
}
