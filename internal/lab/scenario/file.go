package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/plateau/internal/files/textfile"
	"example.com/plateau/internal/files/yamlfile"
	"example.com/plateau/internal/lab/load/rpc"
)

// A File is a scenario that has been read, with its data files.
type File struct {
	Scenario
	Path string
	// Schema is nil without a Protoset.
	Schema *rpc.Schema
	root   *yaml.Node
	// csv has the text of each data file, by the table's name.
	csv map[string]string
}

// Read reads a scenario and the files that it names. Errors name the file and line.
func Read(path string) (*File, error) {
	text, err := textfile.Read(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	root, problems := yamlfile.Parse(text)
	if len(problems) > 0 {
		return nil, fmt.Errorf("%s:%d: %s", path, problems[0].Line, problems[0].Message)
	}
	if root == nil {
		return nil, fmt.Errorf("%s: the file is empty; %s", path, adviceOnFlows)
	}
	f := &File{Path: path, root: root, csv: map[string]string{}}
	if err := decode(root, "a scenario", reflect.ValueOf(&f.Scenario).Elem()); err != nil {
		return nil, f.locate(err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Data)) {
		if f.Data[name].File == "" {
			continue
		}
		text, err := textfile.Read(f.dataPath(name), MaxFileSize)
		if err != nil {
			return nil, f.locate(failAt(find(root, "data", name), "%w", err))
		}
		f.csv[name] = string(text)
	}
	if f.Protoset != "" {
		if f.Schema, err = rpc.ReadSchema(f.beside(f.Protoset)); err != nil {
			return nil, f.locate(failAt(find(root, "protoset"), "%w", err))
		}
	}
	return f, nil
}

const adviceOnFlows = "write flows: [{steps: [{get: /}]}]"

func (f *File) dataPath(name string) string { return f.beside(f.Data[name].File) }

func (f *File) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.Path), path)
}

// A lineError is a mistake in the scenario's own text.
type lineError struct {
	line int
	error
}

func failAt(node *yaml.Node, format string, args ...any) error {
	return lineError{node.Line, fmt.Errorf(format, args...)}
}

// locate puts the file and line before an error that has them.
func (f *File) locate(err error) error {
	if at, ok := errors.AsType[lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", f.Path, at.line, at.error)
	}
	return err
}

func (f *File) source(node *yaml.Node) string { return fmt.Sprintf("%s:%d", f.Path, node.Line) }

// find follows keys down from node, as far as they go.
func find(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		entries, _ := entriesOf(resolve(node)) // decoding has reported any error
		i := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == key })
		if i < 0 {
			break
		}
		node = resolve(entries[i].value)
	}
	return node
}

// mention returns the first text under node that has a placeholder of this name, or else node.
func mention(node *yaml.Node, name string) *yaml.Node {
	var search func(*yaml.Node) *yaml.Node
	search = func(node *yaml.Node) (found *yaml.Node) {
		if strings.Contains(strings.ReplaceAll(node.Value, "{{ ", "{{"), "{{"+name) {
			return node
		}
		for _, child := range node.Content {
			found = cmp.Or(found, search(resolve(child)))
		}
		return found
	}
	return cmp.Or(search(node), node)
}
