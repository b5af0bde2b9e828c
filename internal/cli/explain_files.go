package cli

import (
	"slices"
	"strings"

	"example.com/plateau/internal/config"
)

func (e *explanation) explainFiles(r *config.Route, prefix int) {
	f := r.Files
	if e.method != "GET" && e.method != "HEAD" && f.RefuseMethods {
		e.row("method", "405 if the file exists")
	} else if e.method != "GET" && e.method != "HEAD" {
		if e.row("files", "only for GET and HEAD"); r.OnlyFiles() {
			e.row("reply", "405")
		}
		return
	}
	target, ok := e.rewritten(r, prefix)
	if !ok {
		e.row("reply", refusedValue)
		return
	}
	path, _, _ := strings.Cut(string(target), "?")
	paths := []string{path}
	if f.Try != nil {
		paths = nil
		for _, template := range f.Try {
			paths = append(paths, strings.NewReplacer("{request.path}/", strings.TrimSuffix(path, "/")+"/", "{request.path}", path).Replace(template.String()))
		}
		paths = slices.Compact(paths)
	}
	e.row("files", "%s in %s", strings.Join(paths, ", then "), f.Root)
	if len(f.Index) > 0 {
		e.row("index", "%s", strings.Join(f.Index, ", "))
	}
	if f.RerouteIndex {
		e.row("", "routed again if another route takes its path")
	}
	if f.NoIndex != nil {
		e.row("folders", "routed again as %s without an index", f.NoIndex.To)
	} else if f.ForbidFolders {
		e.row("folders", "403 without an index")
	}
	if len(f.Links) > 0 {
		e.row("links", "may also lead to %s", strings.Join(f.Links, ", "))
	}
	if f.Fallback != "" {
		e.row("fallback", "%s, for a page that is not found", f.Fallback)
	}
	if r.OnlyFiles() {
		e.row("otherwise", "404")
	} else {
		e.row("otherwise", "as follows")
	}
}
