package nginx

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/cgi"
	"example.com/plateau/internal/variable"
)

// checkSourceIsServed reports a location that keeps scripts from the one that would run them, as ^~ does.
// nginx sends their source, and Plateau never does.
func (im *importer) checkSourceIsServed(st state, root string) {
	l := st.location
	script := strings.TrimSuffix(l.text, "/") + "/a.php"
	runs := func(e entry) bool { return e.own["fastcgi_pass"] != nil && e.takes(script) }
	if l.kind != prefix || !slices.ContainsFunc(st.server.entries, runs) || st.server.find(script).location != l {
		return
	}
	if st.aliased() == nil {
		root += l.text
	}
	if name, sawAll := findFile(root, func(name string) bool { return path.Ext(name) == ".php" }); name != "" || !sawAll {
		im.lose(l.directive, "nginx sends the source of the scripts in %s, and Plateau takes them for missing", root)
	} else {
		im.noteAt(l.directive, "nginx would send the source of a script that is put here, and Plateau takes one for missing")
	}
}

// checkScriptsCanRun reports a file that the location would run, and whose name Plateau takes for no script's.
func (im *importer) checkScriptsCanRun(st state, f *spec.FastCGI) {
	if st.location.kind != regex || st.aliased() != nil || !is(st.uri, variable.RequestPath) || f.LocalRoot == "" {
		return
	}
	var site cgi.Site
	for _, text := range f.Scripts {
		p, _ := cgi.ParsePattern(text) // they are the importer's own
		site.Scripts = append(site.Scripts, p)
	}
	takes := regexp.MustCompile(st.location.forms[0].Match)
	name, _ := findFile(f.LocalRoot, func(name string) bool {
		if !takes.MatchString(name) || strings.Contains(name, "/.") {
			return false
		}
		_, err := site.Find((&url.URL{Path: name}).EscapedPath())
		return err != nil && st.server.find(name).location == st.location
	})
	if name != "" {
		im.lose(st.latest, "%.80q gets 404, since a script must have a script's extension, and no space or non-ASCII letter in its path", name)
	} else {
		im.noteAt(st.latest, "a script runs only if it has a script's extension, and no space or non-ASCII letter in its path")
	}
}

// findFile returns the path from folder, with a slash first, of a file that is wanted. It gives up on a very large folder.
func findFile(folder string, wanted func(name string) bool) (found string, sawAll bool) {
	left := 100_000
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be read is not served
		if err == nil && !entry.IsDir() && wanted("/"+name) {
			found = "/" + name
		}
		if left--; left < 0 || found != "" {
			return fs.SkipAll
		}
		return nil
	})
	return found, left >= 0
}
