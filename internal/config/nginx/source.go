package nginx

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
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
	if mayHaveScripts(root) {
		im.lose(l.directive, "nginx sends the source of the scripts in %s, and Plateau takes them for missing", root)
	} else {
		im.noteAt(l.directive, "nginx would send the source of a script that is put here, and Plateau takes one for missing")
	}
}

// mayHaveScripts is also true of a folder that is too large to look through.
func mayHaveScripts(folder string) (found bool) {
	left := 100_000
	_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, _ error) error { // what cannot be read is not served
		left--
		if left < 0 || path.Ext(name) == ".php" {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}
