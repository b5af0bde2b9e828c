package scenario

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/files/yamlfile"
	"example.com/plateau/internal/format"
	"example.com/plateau/internal/format/spelling"
	"example.com/plateau/internal/lab/load/target"
)

// maxNumber bounds a weight.
const maxNumber = 1e9

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

type entry struct{ key, value *yaml.Node }

// entriesOf returns a mapping's entries, and then those that it takes in with <<.
func entriesOf(node *yaml.Node) ([]entry, error) {
	if node.Kind != yaml.MappingNode {
		return nil, failAt(node, "write keys and values here, as in {key: value}")
	}
	var entries []entry
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		switch key, value := resolve(pair[0]), resolve(pair[1]); {
		case key.Kind != yaml.ScalarNode:
			return nil, failAt(key, `put a value that starts with {{ in quotes, as in "{{name}}"`)
		case key.ShortTag() == "!!merge":
			merged = append(merged, itemsOf(value)...)
		case seen[key.Value]:
			return nil, failAt(key, "%.40q is set twice; remove one, or start another item with -", key.Value)
		default:
			entries, seen[key.Value] = append(entries, entry{key, value}), true
		}
	}
	for _, other := range merged {
		more, err := entriesOf(resolve(other))
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if !seen[e.key.Value] {
				entries, seen[e.key.Value] = append(entries, e), true
			}
		}
	}
	return entries, nil
}

// itemsOf takes anything but a list for a list of one.
func itemsOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// decode sets a value, whose key is name, by its yaml tags. Unlike the library's
// decoder it keeps text as it was typed, and says what to write in place of a mistake.
func decode(node *yaml.Node, name string, into reflect.Value) error {
	node = resolve(node)
	switch into := into.Addr().Interface().(type) {
	case *Data:
		return decodeData(node, name, into)
	case *JSON:
		if node.Kind == yaml.ScalarNode && strings.IndexAny(node.Value, "{[") == 0 && !strings.HasPrefix(node.Value, "{{") {
			return failAt(node, "this would send one JSON string; write the object without quotes, or as body with a Content-Type")
		}
		text, err := jsonOf(node)
		*into = JSON(text)
		return err
	case *target.Stream:
		if node.Kind == yaml.ScalarNode {
			return decode(node, name, reflect.ValueOf(&into.Format).Elem())
		}
	case *Message:
		if node.Kind != yaml.ScalarNode {
			text, err := jsonOf(node)
			*into = Message(text)
			return err
		}
	case *time.Duration:
		var err error
		if *into, err = format.ParseDuration(node.Value); err != nil || *into <= 0 {
			return failAt(node, "%s must be a time above zero, as in 10s", name)
		}
		return nil
	case *Think:
		var err error
		if *into, err = parseThink(node.Value); err != nil {
			return failAt(node, "%w", err)
		}
		return nil
	}
	if yamlfile.IsNull(node) && (node.Value == "" || into.Kind() != reflect.String) {
		return failAt(node, `%s has no value; give it one, or "" for empty text`, name)
	}
	switch into.Kind() {
	case reflect.Slice:
		items := itemsOf(node)
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			if err := decode(item, "an item of "+name, into.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case reflect.Map, reflect.Struct:
		return decodeMapping(node, name, into)
	}
	return decodeScalar(node, name, into)
}

func decodeScalar(node *yaml.Node, name string, target reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return failAt(node, "%s takes one value; put text that starts with { or [ in quotes", name)
	}
	if target.Kind() == reflect.String {
		target.SetString(node.Value)
		return nil
	}
	n, err := strconv.ParseFloat(node.Value, 64)
	switch {
	case err != nil || !(n > 0 && n <= maxNumber):
		return failAt(node, "%s must be a number above zero and up to %s, as in 3", name, format.Count(maxNumber))
	case target.CanFloat():
		target.SetFloat(n)
	case n != float64(int64(n)):
		return failAt(node, "%s must be a whole number", name)
	default:
		target.SetInt(int64(n))
	}
	return nil
}

func decodeMapping(node *yaml.Node, name string, target reflect.Value) error {
	var keys []string
	if target.Kind() == reflect.Struct {
		for field := range target.Type().Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			keys = append(keys, key)
		}
		if node.Kind != yaml.MappingNode {
			return failAt(node, "%s takes keys and values; the keys are %s", name, format.List(keys, "and"))
		}
	} else {
		target.Set(reflect.MakeMap(target.Type()))
	}
	entries, err := entriesOf(node)
	for _, e := range entries {
		key := e.key.Value
		switch i := slices.Index(keys, key); {
		case target.Kind() == reflect.Map:
			value := reflect.New(target.Type().Elem()).Elem()
			err = decode(e.value, key, value)
			target.SetMapIndex(reflect.ValueOf(key), value)
		case i >= 0:
			err = decode(e.value, key, target.Field(i))
		default:
			err = failAt(e.key, "unknown key %.40q; %s", key, suggest(key, keys, "the keys here are "+format.List(keys, "and")))
		}
		if err != nil {
			break
		}
	}
	return err
}

// suggest names the known word that was probably meant, or else gives advice.
func suggest(word string, known []string, advice string) string {
	if nearest := spelling.Nearest(word, known); nearest != "" {
		return "did you mean " + strconv.Quote(nearest) + "?"
	}
	return advice
}

func decodeData(node *yaml.Node, name string, data *Data) error {
	var field any
	switch {
	case node.Kind == yaml.ScalarNode && node.Value != "":
		field = &data.File
	case node.Kind != yaml.SequenceNode || len(node.Content) == 0:
		return failAt(node, "%s must be a CSV file's name, or a list of values or of rows", name)
	case resolve(node.Content[0]).Kind == yaml.MappingNode:
		field = &data.Rows
	default:
		field = &data.Values
	}
	return decode(node, name, reflect.ValueOf(field).Elem())
}
