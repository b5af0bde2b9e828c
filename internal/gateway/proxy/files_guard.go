package proxy

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/static"
)

// Routes protect URLs, but many URLs can lead to one file: /staff/ to staff/index.html, /a to
// a.html, /a.gz to a copy of a, and any through a link or another route to the same folder. So
// before a file is sent, the URLs that name it directly are routed. If one has a route that is
// more specific than the request's own and would refuse the client, the file counts as missing.

// A mount is a place on disk, and the path at which some route serves it. Both have forward
// slashes, and none at the end.
type mount struct{ place, path string }

// routeFiles are the files of a route, with what the guard needs to know.
type routeFiles struct {
	*static.Root
	place string // the root, written as in a mount
	// spellings has spellingsOf the root and of each folder in links, by its place.
	spellings map[string][]string
	patterns  []config.Pattern
	mounts    []mount
	hidden    []hiddenFiles
}

func (p *Proxy) newRouteFiles(r *config.Route) *routeFiles {
	if r.Files == nil {
		return nil
	}
	f := &routeFiles{Root: static.New(r.Files, &p.files), place: static.Place(r.Files.Root), spellings: map[string][]string{}}
	for _, folder := range append([]string{r.Files.Root}, r.Files.Links...) {
		f.spellings[static.Place(folder)] = spellingsOf(folder)
	}
	mountAt := func(beneath, path string) {
		for _, root := range f.spellings[f.place] {
			f.mounts = append(f.mounts, mount{root + beneath, path})
		}
	}
	replacement, _ := url.PathUnescape(strings.TrimSuffix(r.ReplacePrefix, "/")) // the config has checked it
	info, err := os.Stat(r.Files.Root)
	for _, path := range r.Paths() {
		pattern, _ := config.ParsePattern(path) // likewise
		switch f.patterns = append(f.patterns, pattern); {
		case err == nil && !info.IsDir():
			mountAt("", examplePath(pattern))
		case r.ReplacePrefix != "":
			mountAt(replacement, examplePath(pattern))
		case r.Rewrite == nil:
			mountAt("", "")
		}
	}
	return f
}

// spellingsOf returns a path as a place, and also where its links lead if that is elsewhere.
// The first stays true when a deploy swaps a link. The second shows two paths to be one.
func spellingsOf(path string) []string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return slices.Compact([]string{static.Place(path), static.Place(withoutLinks(path))})
}

// withoutLinks resolves as much of a path as exists.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(withoutLinks(parent), filepath.Base(path))
	}
	return path
}

// examplePath returns a path that has the pattern's segments.
func examplePath(pattern config.Pattern) string {
	var name []byte
	for _, segment := range pattern.Segments {
		if name = append(append(name, '/'), segment.Literal...); segment.Wildcard {
			name = append(name, '_')
		}
	}
	return string(static.AppendPath(nil, name))
}

// mountsOf returns the paths of all mounts by their places, or nil if no route protects anything.
func mountsOf(routes []*liveRoute) map[string][]string {
	open := &liveRoute{Route: new(config.Route)}
	if !slices.ContainsFunc(routes, func(r *liveRoute) bool { return r.files != nil }) || !slices.ContainsFunc(routes, open.skips) {
		return nil
	}
	paths, seen := map[string][]string{}, map[mount]bool{}
	for _, r := range routes {
		if r.files == nil {
			continue
		}
		for _, m := range r.files.mounts {
			if !seen[m] {
				seen[m], paths[m.place] = true, append(paths[m.place], m.path)
			}
		}
	}
	return paths
}

// skips reports whether r admits a client that other would refuse.
func (r *liveRoute) skips(other *liveRoute) bool {
	return other.Internal || other.RefusesAll() || !r.AdmitsOnly(other.Route)
}

// hasOwnPaths reports whether only the config or an upstream names the files of a route.
func (r *liveRoute) hasOwnPaths() bool { return r.Internal && !r.Pathless }

// AdmitsFile implements static.Guard.
func (x *exchange) AdmitsFile(folder string, name []byte, fixed int) bool {
	chosen := bytes.Count(name, rootPath) - fixed
	for ; name != nil; name = static.OriginalOf(name) {
		for _, place := range x.route.files.spellings[folder] {
			path := x.keep(append(append(x.scratch, place...), name...))
			if x.route.files.hides(path) || chosen > 0 && !x.route.hasOwnPaths() && x.isProtected(path, chosen) {
				return false
			}
		}
	}
	return true
}

// isProtected tries each mount above a file. chosen counts the segments at the end of its
// path that the route leaves to the client.
func (x *exchange) isProtected(path []byte, chosen int) bool {
	for end := len(path); end >= 0; end = bytes.LastIndexByte(path[:end], '/') {
		for _, at := range x.site.mounts[string(path[:end])] {
			if x.isProtectedAt(path[:end], at, path[end:], chosen) {
				return true
			}
		}
	}
	return false
}

// fixedSegments counts those at the start of the rewritten path that the route decides.
func (x *exchange) fixedSegments() int {
	matched := &x.route.files.patterns[x.match.Path]
	switch r := x.route; {
	case r.Rewrite != nil:
		return static.FixedSegments(r.Rewrite, len(matched.Segments))
	case r.ReplacePrefix != "":
		return strings.Count(strings.TrimSuffix(r.ReplacePrefix, "/"), "/")
	}
	return len(matched.Segments)
}

// isProtectedAt routes the URL of the file at rest beneath a place that is mounted at a path.
func (x *exchange) isProtectedAt(place []byte, at string, rest []byte, chosen int) bool {
	target := static.AppendPath(append(x.scratch, at...), rest)
	if len(target) == len(x.scratch) {
		target = append(target, '/')
	}
	target = x.keep(target)
	match := x.site.table.Lookup(route.Request{Attrs: x.attrs(), Method: getMethod, Target: target, Internal: true})
	if match.Outcome != route.Found {
		return match.Outcome == route.Ambiguous
	}
	owner := x.site.routes[match.Route]
	if owner.Route == x.route.Route || !x.route.skips(owner) {
		return false
	}
	// Another route's mount says nothing of a path that some third route has taken over.
	if !owner.RefusesAll() && !owner.files.has(place, at) && !x.route.files.has(place, at) {
		return false
	}
	isRegex := strings.HasPrefix(x.site.table.Pattern(match), "~")
	return isRegex || bytes.Count(target[match.Prefix:], rootPath) < chosen
}

var getMethod = []byte(http.MethodGet)

func (f *routeFiles) has(place []byte, at string) bool {
	return f != nil && slices.ContainsFunc(f.mounts, func(m mount) bool { return m.place == string(place) && m.path == at })
}
