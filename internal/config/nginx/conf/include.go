package conf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/files"
	"example.com/plateau/internal/files/textfile"
)

// Limits on a config. Each include of a file counts again.
const (
	maxBytes    = 32 << 20
	maxIncludes = 100_000
	maxDepth    = 32
)

var errTooLarge = fmt.Errorf("the config is larger than %d MiB with its includes", maxBytes>>20)

// A Config is a file with its includes filled in.
type Config struct {
	Directives []*Directive
	// Dir is the folder of nginx.conf, at which relative names start.
	Dir string
	// Borrowed is the folder from which includes were taken that Dir lacks, if any were.
	Borrowed string
	// Main is the nginx.conf in Dir, if the file is only a part. Types then has the mime.types that goes with it.
	Main  string
	Types []*Directive
}

type reader struct {
	dir string
	// isPart says that the file is no whole config, so that dir is a guess.
	isPart   bool
	borrowed string
	// dumped has the files by name, if the input is the output of nginx -T.
	dumped          map[string]string
	open            []string
	bytes, includes int
}

// Read reads the file called name from input, and the files that it includes from disk.
// The input may also be what nginx -T prints, which has them all.
func Read(name string, input io.Reader) (*Config, error) {
	r := &reader{dir: filepath.Dir(name)}
	text, err := decode(files.ReadAtMost(input, maxBytes, errTooLarge))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, files.WithoutPath(err))
	}
	if first := r.splitDump(text); first != "" {
		name, text, r.dir = first, r.dumped[first], filepath.Dir(first)
	}
	directives, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	r.isPart = !slices.ContainsFunc(directives, func(d *Directive) bool { return d.Name == "http" })
	if r.isPart {
		r.dir = mainDir(r.dir)
	}
	r.open = []string{filepath.Clean(name)}
	if directives, err = r.expand(directives); err != nil {
		return nil, err
	}
	c := &Config{Directives: directives, Dir: r.dir, Borrowed: r.borrowed}
	if main := filepath.Join(r.dir, "nginx.conf"); r.isPart && main != r.open[0] && exists(main) {
		c.Main, c.Types = main, r.usualTypes()
	}
	return c, nil
}

// usualTypes returns the types blocks of mime.types, or none if that cannot be read.
func (r *reader) usualTypes() []*Directive {
	all, _ := r.include(&Directive{Name: "include", Args: []string{"mime.types"}})
	return slices.DeleteFunc(all, func(d *Directive) bool { return d.Name != "types" })
}

// decode lets comments be in any encoding.
func decode(raw []byte, err error) (string, error) {
	if err != nil {
		return "", err
	}
	if _, err := textfile.Decode(raw); errors.Is(err, textfile.ErrBinary) {
		return "", err
	}
	return string(textfile.DecodeLossy(raw)), nil
}

var partsFolder = regexp.MustCompile(`^(?:sites-\w+|\w+\.d|snippets|vhosts|servers)$`)

// mainDir returns the folder of the nginx.conf that would include a file in dir.
func mainDir(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil && partsFolder.MatchString(filepath.Base(abs)) {
		return filepath.Join(dir, "..")
	}
	return dir
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// locate returns where a relative name is. The nginx.conf of a part may be in several places.
func (r *reader) locate(name string) string {
	if !r.isPart || exists(filepath.Join(r.dir, name)) {
		return filepath.Join(r.dir, name)
	}
	for _, dir := range []string{filepath.Dir(r.open[0]), filepath.Join(r.dir, ".."), "/etc/nginx"} {
		if (dir == filepath.Dir(r.open[0]) || exists(filepath.Join(dir, "nginx.conf"))) && exists(filepath.Join(dir, name)) {
			r.borrowed = dir
			return filepath.Join(dir, name)
		}
	}
	return filepath.Join(r.dir, name)
}

var (
	dumpStart  = regexp.MustCompile(`^(?:nginx: .*\n)*# configuration file .+:\n`)
	dumpHeader = regexp.MustCompile(`(?m)^# configuration file (.+):\n`)
)

// splitDump returns the name of a dump's first file, or "" if text is no dump.
func (r *reader) splitDump(text string) (first string) {
	if !dumpStart.MatchString(text) {
		return ""
	}
	r.dumped = map[string]string{}
	texts := dumpHeader.Split(text, -1)[1:]
	headers := dumpHeader.FindAllStringSubmatch(text, -1)
	for i, header := range headers {
		r.dumped[filepath.Clean(header[1])] = texts[i]
	}
	return filepath.Clean(headers[0][1])
}

func (r *reader) file(name, text string) ([]*Directive, error) {
	directives, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	r.open = append(r.open, filepath.Clean(name))
	defer func() { r.open = r.open[:len(r.open)-1] }()
	return r.expand(directives)
}

func (r *reader) expand(block []*Directive) ([]*Directive, error) {
	all := make([]*Directive, 0, len(block))
	for _, d := range block {
		var err error
		replacement := []*Directive{d}
		if d.Block != nil {
			d.Block, err = r.expand(d.Block)
		} else if d.Name == "include" {
			replacement, err = r.include(d)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, replacement...)
	}
	return all, nil
}

func (r *reader) include(d *Directive) (all []*Directive, err error) {
	if len(d.Args) != 1 {
		return nil, d.Errorf(`include takes one file or pattern; a ";" may be missing`)
	}
	names, err := r.find(d.Args[0])
	if err != nil || len(names) == 0 {
		d.Unread = err
		return []*Directive{d}, nil
	}
	for _, name := range names {
		r.includes++
		switch {
		case slices.Contains(r.open, name):
			return nil, d.Errorf("%s includes itself", name)
		case len(r.open) >= maxDepth:
			return nil, d.Errorf("includes are nested more than %d deep", maxDepth)
		case r.includes > maxIncludes:
			return nil, d.Errorf("the config includes more than %d files", maxIncludes)
		}
		text, err := r.text(name)
		r.bytes += len(text)
		if r.bytes > maxBytes || errors.Is(err, errTooLarge) {
			return nil, d.Errorf("%w", errTooLarge)
		} else if err != nil {
			all = append(all, &Directive{Position: d.Position, Name: d.Name, Args: []string{name}, Unread: files.WithoutPath(err)})
			continue
		}
		directives, err := r.file(name, text)
		if err != nil {
			return nil, err
		}
		all = append(all, directives...)
	}
	return all, nil
}

var escapeGlob = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// find returns the files that an include names, in nginx's order.
func (r *reader) find(pattern string) (names []string, err error) {
	isGlob := strings.ContainsAny(pattern, "*?[")
	if !filepath.IsAbs(pattern) && isGlob {
		pattern = filepath.Join(escapeGlob.Replace(r.dir), pattern)
	} else if !filepath.IsAbs(pattern) {
		pattern = r.locate(pattern)
	}
	pattern = filepath.Clean(pattern)
	switch {
	case !isGlob:
		return []string{pattern}, nil
	case r.dumped != nil:
		return slices.DeleteFunc(slices.Sorted(maps.Keys(r.dumped)), func(name string) bool {
			matches, _ := filepath.Match(pattern, name)
			return !matches
		}), nil
	}
	// Glob takes a folder that it may not read for an empty one.
	if _, err := os.ReadDir(filepath.Dir(pattern)); errors.Is(err, fs.ErrPermission) {
		return nil, files.WithoutPath(err)
	}
	names, err = filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.HasPrefix(filepath.Base(name), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
	}), err
}

func (r *reader) text(name string) (string, error) {
	if text, ok := r.dumped[name]; ok {
		return text, nil
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && name != os.DevNull {
		return "", errors.New("it is not a regular file")
	}
	return decode(files.ReadFile(name, maxBytes, errTooLarge))
}
