// Package yamlfile parses YAML that people wrote, with advice for the usual slips.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxExpandedSize bounds a document with every alias written out.
const maxExpandedSize = 128 << 20

// A Problem is a mistake at a place in the text. Lines count from 1.
type Problem struct {
	Line, Column int
	Message      string
}

// Parse returns the root of the one document in text, whose aliases are safe to
// follow. It is nil if there is nothing to go on with, which for empty text is no problem.
func Parse(text []byte) (root *yaml.Node, problems []*Problem) {
	documents, err := loadDocuments(text)
	switch {
	case err != nil:
		return nil, []*Problem{syntaxProblem(text, err)}
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		problems = append(problems, &Problem{documents[1].Line, documents[1].Column, "a second YAML document starts here; remove the --- line before it"})
	}
	if _, culprit := (expansion{}).measure(documents[0]); culprit != nil {
		return nil, append(problems, &Problem{culprit.Line, culprit.Column, fmt.Sprintf("aliases make this larger than %d MiB, or make it contain itself; nest fewer of them", maxExpandedSize>>20)})
	}
	return documents[0], problems
}

// loadDocuments returns the first two documents that are not empty.
func loadDocuments(text []byte) ([]*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	var roots []*yaml.Node
	for len(roots) < 2 {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			roots = append(roots, document.Content[0])
		}
	}
	return roots, nil
}

// IsNull reports whether a node has no value.
func IsNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

var misplacedNoBreakSpace = regexp.MustCompile(`(?m)(^ *-?|:)\x{A0}`)

// syntaxProblem adds advice for the usual slips to the parser's own words.
func syntaxProblem(text []byte, err error) *Problem {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Problem{1, 1, "invalid YAML: " + err.Error()}
	}
	at := failure.Mark
	if at.Line == 0 { // the parser knows only the offset of a forbidden character
		before := text[:min(at.Index, len(text))]
		at.Line = 1 + bytes.Count(before, []byte("\n"))
		at.Column = len(before) - bytes.LastIndexByte(before, '\n')
	}
	var line string
	if lines := bytes.SplitN(text, []byte("\n"), at.Line+1); at.Line <= len(lines) {
		line = string(lines[at.Line-1])
	}
	noBreakSpace := -1 // where it stands for indentation or follows a key
	if found := misplacedNoBreakSpace.FindIndex(text); found != nil {
		noBreakSpace = found[0]
	}
	advice := "check the indentation, brackets and quotes"
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		advice = "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		advice = "remove the ``` lines that came with the copied text"
	case noBreakSpace >= 0:
		advice = fmt.Sprintf("line %d has a no-break space; replace it with a plain one", 1+bytes.Count(text[:noBreakSpace], []byte("\n")))
	case strings.Contains(line, "*."):
		advice = `put a value that starts with * in quotes`
	case strings.Contains(failure.ContextMsg, "flow") && (strings.Contains(line, "${") || strings.Contains(line, "/{") || strings.Contains(line, "{{")):
		advice = "inside { } or [ ], put a value that has braces in quotes"
	case strings.Contains(failure.Message, "anchor"):
		advice = "define an anchor with &name before using it as *name"
	case failure.ContextMark.Line > 0 && failure.ContextMark.Line < at.Line:
		advice += fmt.Sprintf(" from line %d on", failure.ContextMark.Line)
	}
	return &Problem{at.Line, max(at.Column, 1), fmt.Sprintf("invalid YAML: %s; %s", failure.Message, advice)}
}

// An expansion holds the size of each anchored node with its aliases written
// out. Measuring first lets callers follow aliases freely.
type expansion map[*yaml.Node]int

// measure returns the innermost node that is too large, if there is one.
func (e expansion) measure(node *yaml.Node) (size int, culprit *yaml.Node) {
	const nodeSize = 16
	size = nodeSize + len(node.Value)
	if node.Kind == yaml.AliasNode {
		// Anchors come before their aliases, so one not yet measured encloses this one.
		if size = e[node.Alias]; size == 0 {
			return 0, node
		}
	}
	for _, child := range node.Content {
		childSize, culprit := e.measure(child)
		if culprit != nil {
			return 0, culprit
		}
		if size += childSize; size > maxExpandedSize {
			return 0, node
		}
	}
	if node.Anchor != "" {
		e[node] = size
	}
	return size, nil
}
