package config

import (
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/httpmsg"
	"example.com/plateau/internal/variable"
)

// maxFileChoices bounds each list that a request may have to go through.
const maxFileChoices = 32

// Files says how a route serves files.
type Files struct {
	// Root and Links are absolute, and may themselves be links.
	Root  string
	Links []string
	Index []string
	// ForbidFolders ends the search at a folder with no index.
	ForbidFolders bool
	// NoIndex, unless it is nil, is where such a folder is rerouted to in place of a 403.
	NoIndex *Reroute
	// RefuseMethods looks for the file whatever the method, and answers 405 if it is there.
	RefuseMethods bool
	// RerouteIndex hands an index to the route of its own path.
	RerouteIndex bool
	// Fallback is a path as in a URL. Empty means none.
	Fallback string
	// Try is nil for the request's path, as a file and then as a folder.
	Try []variable.Template
	// Types and Scripts have extensions in lower case, with no dot.
	Types map[string]string
	// OnlyTypes leaves out the built-in table.
	OnlyTypes     bool
	DefaultType   string
	TypeByPath    bool
	Scripts       []string
	Precompressed []httpmsg.Coding
	// Closed is for a protected route that has failed alone. It serves nothing, and still
	// keeps other routes from its files.
	Closed bool
}

func (b *builder) files(s *spec.Files) *Files {
	if s == nil {
		return nil
	}
	b.at(s).require(&s.Root, "name a folder or a file")
	f := &Files{
		Root:          parse(b, &s.Root, "", b.parseRoot),
		Links:         fileChoices(b, &s.Links, nil, b.parseRoot),
		Index:         fileChoices(b, &s.Index, []string{"index.html"}, parseIndex),
		RefuseMethods: b.oneOf(&s.OtherMethods, "skip", "skip", "refuse") == "refuse",
		ForbidFolders: parse(b, &s.MissingIndex, false, parseMissingIndex),
		RerouteIndex:  s.RerouteIndex,
		Fallback:      parse(b, &s.Fallback, "", parseFallback),
		Types:         map[string]string{},
		DefaultType:   parse(b, &s.DefaultType, "application/octet-stream", parseMediaType),
		TypeByPath:    s.TypeByPath,
		Scripts:       fileChoices(b, &s.Scripts, []string{"php", "phtml", "pht", "phps", "phar"}, parseExtension),
		Precompressed: fileChoices(b, &s.Precompressed, []httpmsg.Coding{httpmsg.Brotli, httpmsg.Zstd, httpmsg.Gzip}, parsePrecompressed),
	}
	if strings.HasPrefix(s.MissingIndex, "/") {
		f.NoIndex = b.destination(&s.MissingIndex, new(string), variable.Routed)
	}
	for _, item := range atMost(b, maxFileChoices, "paths to try", items(b, &s.Try)) {
		if template, ok := parseItem(b, item, parseTry); ok {
			f.Try = append(f.Try, template)
		}
	}
	if f.OnlyTypes = b.at(&s.TypeTable).given(); f.OnlyTypes && s.TypeTable != "none" {
		f.Types = parse(b, &s.TypeTable, f.Types, b.readTypeTable)
	}
	for _, pair := range pointers(s.Types) {
		extension, _ := parseItem(b, &pair.Name, parseExtension)
		f.Types[extension], _ = parseItem(b, &pair.Value, parseMediaType)
	}
	// Only warnings, since a deploy may be about to create the files.
	if _, err := os.Stat(f.Root); f.Root != "" && errors.Is(err, fs.ErrNotExist) {
		b.at(&s.Root).warn("%v does not exist; no file is found until it does", b.at(&s.Root))
	} else if err := findFallback(f.Root, f.Fallback); err != nil {
		b.at(&s.Fallback).warn("%v %v", b.at(&s.Fallback), err)
	}
	return f
}

// findFallback looks for the page at a path that parseFallback has returned, if there is one.
func findFallback(root, path string) error {
	if root == "" || path == "" {
		return nil
	}
	name, _ := url.PathUnescape(path)
	info, err := os.Stat(filepath.Join(root, name))
	if errors.Is(err, fs.ErrPermission) || err == nil && info.Mode().IsRegular() {
		return nil // the gateway may run as another user
	}
	return fmt.Errorf("is not a file in %s; give the page's path from there, like /index.html", root)
}

func fileChoices[T comparable](b *builder, list *[]string, fallback []T, convert parser[T]) []T {
	switch {
	case !b.at(list).given():
		return fallback
	case b.says(list, "none", "off", "false"):
		return nil
	case b.says(list, "on", "true"):
		return fallback
	}
	atMost(b, maxFileChoices, "items", pointers(*list))
	return parseEach(b, list, convert)
}

func (b *builder) parseRoot(name string) (string, error) {
	if template, err := variable.Parse(name); err != nil || !template.Constant() {
		return "", errors.New("has a variable, but a folder is fixed; name the one above, and put the variable in try or rewrite")
	}
	name, err := b.parseFile(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(name)
}

func parseIndex(name string) (string, error) {
	if name == "" || name[0] == '.' || strings.ContainsAny(name, "/\\\x00") {
		return "", errors.New("is not the name of a file that can be served; write it like index.html")
	} else if first, _, spaced := strings.Cut(name, " "); spaced && filepath.Ext(first) != "" {
		return "", errors.New("looks like several names; write a list like [index.html, index.htm]")
	}
	return name, nil
}

func parseMissingIndex(text string) (forbid bool, err error) {
	if strings.HasPrefix(text, "/") {
		return true, nil
	}
	return text == "forbid", checkChoice(text, "skip", "forbid")
}

func parseFallback(text string) (string, error) {
	path := "/" + strings.TrimPrefix(text, "/")
	if strings.HasSuffix(path, "/") {
		return "", errors.New("is not the path of a file; write it like /index.html")
	} else if err := checkURLText(path); err != nil {
		return "", err
	}
	return path, checkFilePath(path)
}

func parseTry(text string) (variable.Template, error) {
	template, err := variable.Parse(text)
	switch {
	case err != nil:
		return nil, err
	case strings.Contains(text, "$uri"):
		return nil, errors.New("has nginx's $uri; write {request.path}")
	case !strings.HasPrefix(text, "/") && (len(template) == 0 || template[0].Kind == variable.Literal):
		return nil, errors.New(`is not a path; write it like "{request.path}.html" or /index.html, and give the route another action for what is not found`)
	}
	for _, part := range template {
		if part.Kind == variable.Literal {
			if err := checkFilePath(part.Text); err != nil {
				return nil, err
			}
		}
	}
	return template, nil
}

func checkFilePath(text string) error {
	path, err := url.PathUnescape(text)
	switch {
	case err != nil || strings.ContainsAny(text, `?#\`):
		return errors.New(`has a character that a file's path cannot hold here; leave out any query, and write % as %25`)
	case slices.ContainsFunc(strings.Split(path, "/")[1:], IsDotfile):
		return errors.New("has a name that starts with a dot, which is never served; use another")
	}
	return nil
}

// IsDotfile reports whether a file or folder of this name is hidden from clients.
func IsDotfile[T string | []byte](name T) bool {
	return len(name) > 0 && name[0] == '.' && string(name) != ".well-known"
}

func parseExtension(text string) (string, error) {
	extension := strings.ToLower(strings.TrimPrefix(text, "."))
	if !httpmsg.IsToken([]byte(extension)) || strings.ContainsAny(extension, ".*") {
		return "", errors.New("is not an extension; write it like html, with no dot in it")
	}
	return extension, nil
}

func parseMediaType(text string) (string, error) {
	name, _, err := mime.ParseMediaType(text)
	if err != nil || !strings.Contains(name, "/") || httpmsg.TextEnd([]byte(text), 0) < len(text) {
		return "", errors.New(`is not a media type; write it like "text/plain; charset=utf-8"`)
	}
	return strings.TrimSpace(text), nil
}

func parsePrecompressed(text string) (httpmsg.Coding, error) {
	coding, _ := httpmsg.ParseCoding([]byte(text))
	return coding, checkChoice(text, "br", "zstd", "gzip")
}

func (f *Files) closed() *Files {
	if f == nil || f.Root == "" {
		return nil
	}
	return &Files{Root: f.Root, Closed: true}
}

// OnlyFiles reports whether a route with files has no action for what they lack.
func (r *Route) OnlyFiles() bool {
	return r.Upstream == nil && r.Split == nil && r.Redirect == nil && r.Respond == nil && r.Reroute == nil
}

// sharesFolderBeneath reports whether an exact path may name a folder whose files other serves.
// One with an extension is taken for a file's.
func (r routePath) sharesFolderBeneath(other *Route) bool {
	return r.Files != nil && other.Files != nil && r.Files.Root == other.Files.Root && filepath.Ext(r.Text) == ""
}
