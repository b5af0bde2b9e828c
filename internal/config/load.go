package config

import (
	"crypto/sha256"
	"fmt"
	"reflect"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/files/textfile"
)

// Load reads a config file. An error names every mistake, one a line.
//
// A certificate that has expired, or is not valid yet, is only a warning: a
// gateway that refused to start or reload would fail every other name as well.
func Load(path string) (*Config, error) {
	return load(path, false)
}

// LoadStrict is Load for checking a file ahead of its use. A certificate
// outside its dates is an error.
func LoadStrict(path string) (*Config, error) {
	return load(path, true)
}

// Parse is Load for text in memory. Messages carry the name, and file names in
// the text are relative to its folder.
func Parse(name string, text []byte) (*Config, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return fromYAML(name, text, false)
}

func load(path string, strict bool) (*Config, error) {
	text, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return fromYAML(path, text, strict)
}

func fromYAML(file string, text []byte, strict bool) (*Config, error) {
	s, d := decodeYAML(text)
	if s == nil {
		return nil, d.errors.report(file)
	}
	b := builder{spec: s, fileName: file, origins: d.origins, errors: d.errors, strict: strict}
	c, err := b.build()
	if err == nil {
		c.Hash = fmt.Sprintf("%.6x", sha256.Sum256(text))
	}
	return c, err
}

// decodeYAML returns no Spec if the text is not YAML.
func decodeYAML(text []byte) (*spec.Spec, *decoder) {
	d := &decoder{origins: map[any]origin{}, keys: map[reflect.Type][]keyedField{}}
	root := d.document(text)
	if root.node == nil {
		return nil, d
	}
	s := new(spec.Spec)
	root.decode(reflect.ValueOf(s).Elem(), "")
	return s, d
}
