package scenario

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/files/yamlfile"
)

// JSON is a body as JSON text. A file has it as YAML, with keys in the same
// order and numbers spelled the same.
type JSON string

// MarshalYAML fails unless j is valid.
func (j JSON) MarshalYAML() (any, error) {
	if !json.Valid([]byte(j)) {
		return nil, errors.New("a step's JSON is not valid")
	}
	return jsonNode(gjson.Parse(string(j))), nil
}

func jsonNode(value gjson.Result) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch {
	case value.Type == gjson.String:
		return textNode(value.Str)
	case value.Type != gjson.JSON:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(value.Raw)}
	case value.IsObject():
		node.Kind = yaml.MappingNode
	}
	for key, item := range value.ForEach {
		if node.Kind == yaml.MappingNode {
			node.Content = append(node.Content, textNode(key.Str))
		}
		node.Content = append(node.Content, jsonNode(item))
	}
	return node
}

// jsonOf writes a YAML value as JSON. What only YAML takes for a number, such as 007, stays text.
func jsonOf(node *yaml.Node) (string, error) {
	node = resolve(node)
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.SequenceNode:
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = jsonOf(item); err != nil {
				return "", err
			}
		}
		return "[" + strings.Join(items, ",") + "]", nil
	case node.Kind == yaml.MappingNode:
		entries, err := entriesOf(node)
		members := make([]string, len(entries))
		for i, e := range entries {
			value, err := jsonOf(e.value)
			if err != nil {
				return "", err
			}
			members[i] = QuoteJSON(e.key.Value) + ":" + value
		}
		return "{" + strings.Join(members, ",") + "}", err
	case yamlfile.IsNull(node):
		return "null", nil
	case tag == "!!bool":
		return strings.ToLower(node.Value), nil
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		return node.Value, nil
	}
	return QuoteJSON(node.Value), nil
}

// QuoteJSON spells a string as it is sent in a step's JSON.
func QuoteJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string can be encoded
	return strings.TrimSuffix(quoted.String(), "\n")
}
