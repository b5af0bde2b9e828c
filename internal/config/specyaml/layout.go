package specyaml

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/format"
)

const (
	lineWidth = 120
	// minShared is the length from which text is worth an anchor.
	minShared = 64
)

// A Layout is what a file has beyond the Spec's values. It refers to the Spec's structs by pointer.
type Layout struct {
	// Comments go above the Spec, a listener or a route.
	Comments map[any][]string
	// Groups may be nested in later ones.
	Groups []Group
}

// A Group is sections whose common keys are written once, under an anchor with its name.
type Group struct {
	Name     string
	Sections []any
}

// Marshal returns a config file that decodes to s. Fields that have no key are left out.
func Marshal(s *spec.Spec, layout Layout) ([]byte, error) {
	e := &encoder{sections: map[any]*yaml.Node{}}
	root := e.section(reflect.ValueOf(s).Elem(), "")
	used := anchors{}
	var shared []*yaml.Node
	for _, g := range layout.Groups {
		if common := e.factor(g); common != nil {
			common.Anchor = used.unique(g.Name)
			shared = append(shared, plain("x-"+common.Anchor), common)
		}
	}
	at := len(root.Content)
	for at > 0 && rank(root.Content[at-2].Value) >= rank("defaults") {
		at -= 2
	}
	root.Content = slices.Insert(root.Content, at, shared...)
	used.aliasRepeats(root.Content[at:])

	var out bytes.Buffer
	out.WriteString(comment(layout.Comments[s]))
	for section, lines := range layout.Comments {
		if n := e.sections[section]; n != nil && n != root {
			n.HeadComment = strings.TrimSuffix(comment(lines), "\n")
		}
	}
	for entry := range slices.Chunk(root.Content, 2) {
		chooseStyle(entry[1], 0, 0)
		part, err := yaml.Dump(&yaml.Node{Kind: yaml.MappingNode, Content: entry},
			yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", entry[0].Value, err)
		}
		if out.Len() > 0 {
			out.WriteByte('\n')
		}
		out.Write(part)
	}
	return out.Bytes(), nil
}

func comment(lines []string) (text string) {
	for _, line := range lines {
		text += "# " + format.Printable(line) + "\n"
	}
	return text
}

// flat returns about what a node is on one line. Nodes with the same text are equal.
func flat(n *yaml.Node) string {
	switch n.Kind {
	case yaml.ScalarNode:
		return fmt.Sprintf("%q", n.Value)
	case yaml.AliasNode:
		return "*" + n.Value
	}
	var parts []string
	for _, child := range n.Content {
		parts = append(parts, flat(child))
	}
	if n.Kind == yaml.MappingNode {
		return "{" + strings.Join(parts, " ") + "}"
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// factor moves the entries that all of a group's sections have to a mapping that they merge.
// It returns nil if that would save little.
func (e *encoder) factor(g Group) *yaml.Node {
	counts := map[string]int{}
	var sections []*yaml.Node
	for _, section := range g.Sections {
		if n := e.sections[section]; n != nil && n.Kind == yaml.MappingNode {
			sections = append(sections, n)
			for entry := range slices.Chunk(n.Content, 2) {
				counts[entry[0].Value+flat(entry[1])]++
			}
		}
	}
	if len(sections) < 2 {
		return nil
	}
	split := func(n *yaml.Node) (common, own []*yaml.Node) {
		for entry := range slices.Chunk(n.Content, 2) {
			if counts[entry[0].Value+flat(entry[1])] == len(sections) {
				common = append(common, entry...)
			} else {
				own = append(own, entry...)
			}
		}
		return common, own
	}
	merged := &yaml.Node{Kind: yaml.MappingNode}
	merged.Content, _ = split(sections[0])
	if len(merged.Content) < 4 || len(flat(merged))*(len(sections)-1) < minShared {
		return nil
	}
	for _, n := range sections {
		alias := yaml.Node{Kind: yaml.AliasNode, Value: g.Name, Alias: merged}
		if _, own := split(n); len(own) == 0 {
			*n = alias
		} else {
			n.Content = append([]*yaml.Node{plain("<<"), &alias}, own...)
		}
	}
	return merged
}

// anchors counts the uses of each name.
type anchors map[string]int

func (used anchors) unique(name string) string {
	for base := name; used[name] > 0; used[base]++ {
		name = fmt.Sprintf("%s-%d", base, used[base]+1)
	}
	used[name]++
	return name
}

// aliasRepeats replaces each long value that has been written before by an alias of the first.
func (used anchors) aliasRepeats(entries []*yaml.Node) {
	first := map[string]*yaml.Node{}
	var visit func(n *yaml.Node, key string)
	visit = func(n *yaml.Node, key string) {
		if n.Kind == yaml.AliasNode {
			n.Value = n.Alias.Anchor
			return
		}
		if text := flat(n); key != "" && key != "path" && n.Kind != yaml.ScalarNode && len(text) >= minShared {
			if earlier := first[key+text]; earlier != nil {
				if earlier.Anchor == "" {
					earlier.Anchor = used.unique(anchorName(key))
				}
				*n = yaml.Node{Kind: yaml.AliasNode, Value: earlier.Anchor, Alias: earlier}
				return
			}
			first[key+text] = n
		}
		for i, child := range n.Content {
			if key = ""; n.Kind == yaml.MappingNode && i%2 == 1 {
				key = n.Content[i-1].Value
			}
			visit(child, key)
		}
	}
	for _, n := range entries {
		visit(n, "")
	}
}

func anchorName(key string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return '-'
		}
		return r
	}, strings.ToLower(key))
}

// chooseStyle puts on one line what fits there. The collections of the top level never are.
func chooseStyle(n *yaml.Node, depth, column int) {
	isFlat := !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode })
	switch {
	case n.Kind != yaml.MappingNode && n.Kind != yaml.SequenceNode:
	case depth > 0 && column+len(flat(n)) <= lineWidth, depth > 1 && n.Kind == yaml.SequenceNode && isFlat && len(flat(n)) < 8*lineWidth:
		n.Style = yaml.FlowStyle
	default:
		for i, child := range n.Content {
			column = 2 * (depth + 1)
			if n.Kind == yaml.MappingNode && i%2 == 1 {
				column += len(n.Content[i-1].Value)
			}
			chooseStyle(child, depth+1, column)
		}
	}
}
