package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/cli"
)

// shipped are the git pathspecs of what every archive takes from the checkout.
var shipped = []string{"LICENSE", "README.md", "CHANGELOG.md", "docs", "examples", "deploy", "kubernetes/deploy", ":!*.go", ":!*_test.yml", ":!*/testdata/*", ":!deploy/release"}

// completions have the names under which each shell looks for them.
var completions = [][2]string{{"bash", "plateau"}, {"zsh", "_plateau"}, {"fish", "plateau.fish"}, {"powershell", "plateau.ps1"}}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)(\.md|\.txt)?$`)

func (r release) commonFiles() (files []file, err error) {
	if _, err := os.Stat(filepath.Join(r.checkout, "cmd", "plateau")); err != nil {
		return nil, errors.New("run this from the top of the repository")
	}
	tracked, err := r.run("git", append([]string{"ls-files", "--"}, shipped...)...)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(tracked, "\n") {
		content, err := os.ReadFile(filepath.Join(r.checkout, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, content})
	}
	for _, shell := range completions {
		var script bytes.Buffer
		if cli.Main([]string{"completion", shell[0]}, &script, os.Stderr) != 0 {
			return nil, fmt.Errorf("no completions for %s", shell[0])
		}
		files = append(files, file{"completions/" + shell[0] + "/" + shell[1], 0o644, script.Bytes()})
	}
	return files, nil
}

// platformFiles returns the binary, and the licences of what is linked into it.
func (r release) platformFiles(goos, goarch string) ([]file, error) {
	r.env = slices.Concat(r.env, []string{"GOOS=" + goos, "GOARCH=" + goarch})
	dir, err := os.MkdirTemp("", "plateau-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	name := "plateau"
	if goos == "windows" {
		name += ".exe"
	}
	stamp := "-s -w -X example.com/plateau/internal/version.release=" + r.version
	if _, err := r.run("go", "build", "-ldflags", stamp, "-o", filepath.Join(dir, name), "./cmd/plateau"); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	licences, err := r.licences()
	return []file{{name, 0o755, binary}, {"THIRD_PARTY_LICENSES", 0o644, licences}}, err
}

func (r release) licences() ([]byte, error) {
	listed, err := r.run("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/plateau")
	if err != nil {
		return nil, err
	}
	// Go's runtime has the licence of golang.org/x/sys, which is among the modules.
	parts := append(strings.Split(listed, "\n"), "uPlot "+filepath.Join(r.checkout, "internal/lab/report/assets/uplot"))
	slices.Sort(parts)

	var all bytes.Buffer
	for _, part := range slices.Compact(parts) {
		name, dir, _ := strings.Cut(part, " ")
		entries, _ := os.ReadDir(dir)
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !licenceName.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("found no licence of %s in %s", name, dir)
		}
		for _, entry := range entries {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&all, "==== %s: %s\n\n%s\n", name, entry.Name(), text)
		}
	}
	return all.Bytes(), nil
}
