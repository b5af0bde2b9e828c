package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A config is the nginx.conf of a folder, with the files that it includes from there.
type config struct {
	// directive has the main block, in which each include is replaced by its files.
	*directive
	dir   string
	files []*file
	// all are the directives by id.
	all []*directive
}

func loadConfig(dir string) (c *config, err error) {
	c = &config{dir: dir}
	if c.directive, err = c.read(filepath.Join(dir, "nginx.conf")); err != nil {
		return nil, err
	}
	c.all = c.find()
	for i, d := range c.all {
		d.id = i
	}
	return c, nil
}

func (c *config) read(path string) (*directive, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, text: string(text)}
	c.files = append(c.files, f)
	top, err := f.parse()
	if err != nil {
		return nil, err
	}
	return top, c.include(top)
}

// include leaves an absolute name alone. Only the blocks around a part have one.
func (c *config) include(parent *directive) error {
	var block []*directive
	for _, d := range parent.block {
		if d.name != "include" || filepath.IsAbs(d.arg(0)) {
			if err := c.include(d); err != nil {
				return err
			}
			block = append(block, d)
			continue
		}
		paths, _ := filepath.Glob(filepath.Join(c.dir, d.arg(0))) // the copy's patterns are well formed
		for _, path := range paths {
			top, err := c.read(path)
			if err != nil {
				return err
			}
			block = append(block, top.block...)
		}
	}
	for _, d := range block {
		d.parent = parent
	}
	parent.block = block
	return nil
}

// saveTo writes the files with their edits to a folder, and loads them from there.
func (c *config) saveTo(dir string) (*config, error) {
	for _, f := range c.files {
		if err := writeFile(filepath.Join(dir, c.name(f)), f.edited()); err != nil {
			return nil, err
		}
	}
	return loadConfig(dir)
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func (c *config) name(f *file) string { return strings.TrimPrefix(f.path, c.dir+"/") }

func (c *config) http() *directive { return first(c.own("http")) }

// at returns the directives that start on a line.
func (c *config) at(path string, line int) []*directive {
	return slices.DeleteFunc(slices.Clone(c.all), func(d *directive) bool { return d.file.path != path || d.line != line })
}

// passes are the directives that send a request to a server.
var passes = []string{"proxy_pass", "fastcgi_pass", "grpc_pass", "uwsgi_pass", "scgi_pass", "memcached_pass"}

func (c *config) upstream(name string) *directive {
	for _, u := range c.find("upstream") {
		if strings.EqualFold(u.arg(0), name) {
			return u
		}
	}
	return nil
}

var variable = regexp.MustCompile(`\$(?:\{\w+\}|\d|\w+)`)

func variableName(reference string) string { return strings.ToLower(strings.Trim(reference, "${}")) }

// defines returns the name of the variable that d gives a value, or "".
func (d *directive) defines() string {
	switch {
	case d.isEntry():
		return d.parent.defines()
	case d.is("set", "auth_request_set"):
		return variableName(d.arg(0))
	case d.is("map", "geo", "split_clients"):
		return variableName(d.arg(-1))
	}
	return ""
}

// definitions returns the set directives and rows of tables whose last argument may be a variable's value.
func (c *config) definitions(name string) []*directive {
	return slices.DeleteFunc(slices.Clone(c.all), func(d *directive) bool {
		return d.inside > 0 || len(d.args) == 0 || d.defines() != name
	})
}

// expand returns some values that text may have. Variables that the config does not define stay.
func (c *config) expand(text string) []string {
	const most, deepest = 64, 8
	values := []string{text}
	for range deepest {
		var next []string
		for _, value := range values {
			next = append(next, c.expandFirst(value)...)
		}
		values = unique(next)
		values = values[:min(len(values), most)]
	}
	return values
}

func (c *config) expandFirst(text string) (values []string) {
	for _, at := range variable.FindAllStringIndex(text, -1) {
		for _, d := range c.definitions(variableName(text[at[0]:at[1]])) {
			values = append(values, text[:at[0]]+d.arg(-1)+text[at[1]:])
		}
		if values != nil {
			return values
		}
	}
	return []string{text}
}

// reads returns the variables that d depends on, also by way of set and map.
func (c *config) reads(d *directive) (names []string) {
	note := func(d *directive) {
		for _, reference := range variable.FindAllString(strings.Join(d.args, " "), -1) {
			if name := variableName(reference); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	note(d)
	for i := 0; i < len(names); i++ {
		for _, definition := range c.definitions(names[i]) {
			note(definition)
			if definition.isEntry() {
				note(definition.parent)
			}
		}
	}
	return names
}

// variables returns the ends of the names of the variables that start so, such as "http_".
func (c *config) variables(prefix string) (names []string) {
	for _, d := range c.all {
		if d.is("log_format") {
			continue
		}
		for _, reference := range variable.FindAllString(strings.Join(d.args, " "), -1) {
			if name, ok := strings.CutPrefix(strings.Trim(reference, "${}"), prefix); ok {
				names = append(names, name)
			}
		}
	}
	return unique(names)
}
