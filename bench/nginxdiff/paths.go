package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// What a folder of files holds, and what is asked of it besides.
var (
	usualFiles = []string{"page.html", "index.html", "index.php", "script.php", "app.js", "module.mjs", "style.css", "logo.png", "data.unknown",
		"plain", "a b.txt", "café.txt", "folder/index.html", "program/index.php", "bare/notes.txt", ".env", ".git/config", ".well-known/security.txt"}
	usualMisses = []string{"", "missing", "missing/", "missing.html", "missing.css", "missing.php", "page", "page.html/", "PAGE.HTML",
		"script.php/more/path", "logo.png/x.php", "folder", "folder/", "program", "program/", "bare", "bare/", ".git", ".git/", ".missing"}
)

// A place is a server or a location, with decoded paths that may lead to it.
type place struct {
	*directive
	// present are the paths that get a file. The first of them, and the first of the others, are typical.
	present, absent []string
}

// pattern returns a location's modifier, and its prefix or expression.
func pattern(location *directive) (modifier, text string) {
	text = strings.Join(location.args, "")
	for _, modifier := range []string{"=", "^~", "~*", "~", "@"} {
		if rest, ok := strings.CutPrefix(text, modifier); ok {
			return modifier, rest
		}
	}
	return "", text
}

func (p place) servesFiles() bool {
	return first(p.own("try_files")) != nil || first(p.own("return", "proxy_pass", "grpc_pass")) == nil
}

// places returns a server, and then its locations that a path can match.
func (s *site) places(server *directive) []place {
	whole := place{directive: server}
	whole.addFolder("/")
	whole.addMentioned()
	places := []place{whole}
	for _, location := range server.find("location") {
		p := place{directive: location}
		switch modifier, text := pattern(location); modifier {
		case "@":
			continue
		case "=":
			p.present = []string{text}
			p.absent = append([]string{text, text + "/below"}, nearPaths(text)...)
		case "~", "~*":
			p.addMatches(text)
		default:
			p.addFolder(strings.TrimSuffix(text, "/") + "/")
			p.absent = append(append(p.absent, text), nearPaths(text)...)
		}
		places = append(places, p)
	}
	return places
}

func (p *place) addFolder(folder string) {
	present, absent := usualFiles[:1], []string{"", "missing/", "a b", "café", ".env", "script.php"}
	if p.servesFiles() {
		present, absent = usualFiles, usualMisses
	}
	p.absent = append(p.absent, folder+"some/thing")
	for _, name := range present {
		p.present = append(p.present, folder+name)
	}
	for _, name := range absent {
		p.absent = append(p.absent, folder+name)
	}
	for _, index := range p.inherited("index") {
		for _, name := range index.args {
			if p.servesFiles() && !strings.ContainsAny(name, "/$") {
				p.present = append(p.present, folder+name, folder+"has-"+name+"-in/"+name)
				p.absent = append(p.absent, folder+"has-"+name+"-in/")
			}
		}
	}
}

func (p *place) addMatches(expr string) {
	present, absent := p.pathSamples(expr, "here"), p.pathSamples(expr, "gone")
	p.present, p.absent = append(p.present, present...), append(p.absent, absent...)
	for _, path := range spread(present, 3) {
		p.absent = append(p.absent, nearPaths(path)...)
	}
}

// pathSamples puts something before and after an expression that is not anchored.
func (p *place) pathSamples(expr, word string) (paths []string) {
	folder := ""
	if p.parent.is("location") {
		if modifier, text := pattern(p.parent); modifier == "" || modifier == "^~" {
			folder = strings.TrimSuffix(text, "/")
		}
	}
	for _, path := range samples(expr, word) {
		if !strings.HasPrefix(path, "/") {
			path = "/" + word + path
		}
		if !strings.HasPrefix(expr, "^") && !strings.HasPrefix(path, folder) {
			path = folder + path
		}
		if !strings.HasSuffix(expr, "$") && (strings.HasSuffix(path, "/") || strings.HasSuffix(path, ".")) {
			paths = append(paths, path+word+".txt")
		}
		paths = append(paths, path)
	}
	return paths
}

func nearPaths(path string) (paths []string) {
	for _, near := range nearMisses(strings.TrimPrefix(path, "/")) {
		paths = append(paths, "/"+near)
	}
	return append(paths, toggleSlash(path), "/above"+path)
}

func toggleSlash(path string) string {
	if trimmed, ok := strings.CutSuffix(path, "/"); ok {
		return cmp.Or(trimmed, "/")
	}
	return path + "/"
}

var leadingPath = regexp.MustCompile(`^/[^$?]*`)

// addMentioned adds what a server's rewrites match, and the paths that its directives lead to.
func (p *place) addMentioned() {
	for _, d := range p.find("rewrite") {
		p.addMatches(d.arg(0))
	}
	for _, d := range append(p.find("rewrite", "try_files", "error_page", "index", "return"), p.parent.own("error_page")...) {
		for i, arg := range d.args {
			if path := leadingPath.FindString(arg); path != "" && (i > 0 || !d.is("rewrite")) && !isMaintenanceFlag(d, i) {
				p.present = append(p.present, path)
			}
		}
	}
}

// isMaintenanceFlag reports whether a file that try_files names would, by existing, hide all others.
// Configs name /dev/null there only to get to the fallback.
func isMaintenanceFlag(d *directive, arg int) bool {
	triesOwnPath := func(later string) bool { return strings.HasPrefix(later, "$uri") }
	return d.is("try_files") && (d.arg(arg) == os.DevNull || slices.ContainsFunc(d.args[arg+1:], triesOwnPath))
}

// fileFor returns the file that a block would serve for a path, or "" if that is not known.
func (s *site) fileFor(block *directive, host, path string) string {
	name := s.inScratch("conf", "html") + path
	if d := block.setting("root", "alias"); d != nil && d.is("root") {
		name = d.arg(0) + path
	} else if d != nil {
		name = aliased(d, path)
	}
	name = strings.NewReplacer("$host", host, "$server_name", host).Replace(first(s.expand(name)))
	if variable.MatchString(name) || strings.HasSuffix(name, "/") || !strings.HasPrefix(filepath.Clean(name), s.scratch+"/") {
		return ""
	}
	return filepath.Clean(name)
}

func aliased(alias *directive, path string) string {
	modifier, text := pattern(alias.parent)
	if !strings.HasPrefix(modifier, "~") {
		if rest, ok := strings.CutPrefix(path, text); ok {
			return alias.arg(0) + rest
		}
		return ""
	}
	re := widerRegexp(text)
	groups := re.FindStringSubmatch(path)
	return variable.ReplaceAllStringFunc(alias.arg(0), func(reference string) string {
		i, err := strconv.Atoi(variableName(reference))
		if err != nil {
			i = re.SubexpIndex(strings.Trim(reference, "${}"))
		}
		if i < 0 || i >= len(groups) {
			return reference
		}
		return groups[i]
	})
}

// widerRegexp matches at least what an expression of nginx's does, in either case.
func widerRegexp(expr string) *regexp.Regexp {
	wider, _ := withoutLooks(expr)
	if re, err := regexp.Compile("(?i)" + wider); err == nil {
		return re
	}
	return regexp.MustCompile("")
}

// fillRoots writes the files that are to be present. Those that a server mentions go into each of its roots.
func (s *site) fillRoots() error {
	var names []string
	for _, server := range s.http().own("server") {
		places := s.places(server)
		for _, p := range places {
			paths := p.present
			if first(p.own("root", "alias")) != nil {
				paths = slices.Concat(paths, places[0].present)
			}
			for _, path := range paths {
				names = append(names, s.fileFor(p.directive, first(hostsOf(server)), path))
			}
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(slices.Clone(names)), func(name string) bool {
		// A script stays a file, and what follows its name is PATH_INFO.
		script, _, below := strings.Cut(name, ".php/")
		return name == "" || below && slices.Contains(names, script+".php")
	})
	for _, name := range names {
		if i, _ := slices.BinarySearch(names, name+"/"); i < len(names) && strings.HasPrefix(names[i], name+"/") {
			continue // it is another's folder
		}
		text := padded(fileMark + strings.TrimPrefix(name, s.scratch))
		if strings.HasSuffix(name, ".html") {
			text += `<!--# echo var="uri" -->` + "\n"
		}
		if err := writeFile(name, text); err != nil {
			return err
		}
		if err := os.Chtimes(name, fileTime, fileTime); err != nil {
			return err
		}
	}
	return nil
}

// fileMark starts the content of every file, and the file's name follows.
const fileMark = "file "

var fileTime = time.Date(2020, time.January, 2, 3, 4, 5, 0, time.UTC)
