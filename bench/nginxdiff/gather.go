package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/files/textfile"
)

const maxIncludeDepth = 16

var notConfig = regexp.MustCompile(`(?i)^\.|^(?:readme|licen[cs]e|notice)|\.(?:md|txt|rst|ya?ml|json|html?|pem|crt|key|types)$|_params$`)

// findConfigs returns the files of a folder that no other includes, and the nginx.conf of each folder in it.
func findConfigs(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var included []string
	includes := regexp.MustCompile(`(?m)^[^#\n]*\binclude\s+["']?([^\s;"']+)`)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() {
			path = filepath.Join(path, "nginx.conf")
		}
		text, err := readText(path)
		if notConfig.MatchString(entry.Name()) || entry.IsDir() && errors.Is(err, os.ErrNotExist) {
			continue
		}
		paths = append(paths, path) // one that cannot be read fails in its turn
		for _, match := range includes.FindAllStringSubmatch(text, -1) {
			included = append(included, findBeside(path, match[1])...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(included, path) }), nil
}

// configName is a config's name in the table: its file's, or its folder's if that is not the one given.
func configName(folder, path string) string {
	name, _ := filepath.Rel(folder, path) // the path was made from the folder
	name, _, _ = strings.Cut(name, "/")
	return strings.TrimSuffix(name, ".conf")
}

func readText(path string) (string, error) {
	raw, err := files.ReadFile(path, maxFileSize, fmt.Errorf("it is larger than %d MiB", maxFileSize>>20))
	return string(textfile.DecodeLossy(raw)), err
}

// findBeside looks for an included file in the config's folder, under ever shorter ends of its name.
// A pattern keeps at least its own folder, or it would take in the other configs.
func findBeside(config, include string) []string {
	parts := strings.Split(strings.TrimPrefix(filepath.Clean("/"+include), "/"), "/")
	for i := range parts {
		if i > 0 && i == len(parts)-1 && isPattern(include) {
			break
		}
		paths, _ := filepath.Glob(filepath.Join(filepath.Dir(config), filepath.Join(parts[i:]...))) // a bad pattern matches nothing
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == config })
		if len(paths) > 0 {
			return paths
		}
	}
	return nil
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// gather copies the config and its includes into the scratch folder, with templates filled in.
// A part becomes site.conf, and gets an nginx.conf around it.
func (s *site) gather() error {
	text, err := readText(s.source)
	if err != nil {
		return err
	}
	f, top, err := s.copy(s.source, text, 0)
	if err != nil {
		return err
	}
	if first(top.own("http")) != nil {
		s.imported = "nginx.conf"
		if first(top.own("events")) == nil {
			f.replace(span{}, "events {} ")
		}
		return writeFile(s.inScratch("conf", s.imported), f.edited())
	}
	s.imported, s.isPart = "site.conf", true
	around := "include site.conf;"
	if first(top.own("server", "upstream", "map")) == nil {
		around = "server { include site.conf; }"
		if first(top.own("listen")) == nil {
			f.replace(span{}, "listen 80; ")
		}
	}
	if first(top.own("default_type")) == nil {
		around = "default_type application/octet-stream;\n" + around
	}
	return errors.Join(
		writeFile(s.inScratch("conf", s.imported), f.edited()),
		writeFile(s.inScratch("conf", "nginx.conf"), fmt.Sprintf("events {}\nhttp {\ninclude %s/mime.types;\n%s\n}\n", s.nginxConfDir, around)),
	)
}

// copy fills a file in, and copies what it includes. Each include gets a folder of its own,
// so that a line of the importer's report stands for one place in the config.
func (s *site) copy(path, text string, depth int) (*file, *directive, error) {
	text, err := s.standIns.fill(text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	f := &file{path: path, text: text}
	top, err := f.parse()
	if err != nil {
		return nil, nil, err
	}
	for _, d := range top.find() {
		if d.name != "include" || len(d.args) != 1 {
			continue
		}
		if depth == maxIncludeDepth {
			return nil, nil, fmt.Errorf("%s:%d: includes are nested more than %d deep", path, d.line, maxIncludeDepth)
		}
		if err := s.copyInclude(d, depth+1); err != nil {
			return nil, nil, err
		}
	}
	return f, top, nil
}

func (s *site) copyInclude(d *directive, depth int) error {
	name := d.arg(0)
	texts, err := s.findInclude(name)
	if err != nil {
		return err
	}
	if len(texts) == 0 && !isPattern(name) {
		s.note("%s is absent, and has no stand-in", name)
		d.drop()
		return nil
	}
	s.includes++
	folder := fmt.Sprint("include/", s.includes)
	d.setArg(0, folder+"/"+filepath.Base(name))
	for path, text := range texts {
		f, _, err := s.copy(path, text, depth)
		if err != nil {
			return err
		}
		if err := writeFile(s.inScratch("conf", folder, filepath.Base(path)), f.edited()); err != nil {
			return err
		}
	}
	return nil
}

var comesWithNginx = regexp.MustCompile(`(?:^|/)(mime\.types|\w+_params|fastcgi\.conf|snippets/[\w-]+\.conf)$`)

// findInclude returns texts by their paths: the config's own, or else a stand-in, or else one of nginx's.
func (s *site) findInclude(name string) (texts map[string]string, err error) {
	paths := findBeside(s.source, name)
	if text, ok := s.standIns.Includes[filepath.Base(name)]; ok && paths == nil {
		return map[string]string{name: text}, nil
	}
	if match := comesWithNginx.FindStringSubmatch(name); match != nil && paths == nil {
		paths, _ = filepath.Glob(filepath.Join(s.nginxConfDir, match[1])) // it has no wildcard
	}
	texts = map[string]string{}
	for _, path := range paths {
		if texts[path], err = readText(path); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
