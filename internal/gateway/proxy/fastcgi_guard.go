package proxy

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/plateau/internal/cgi"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/route"
	"example.com/plateau/internal/gateway/static"
)

// skipsProtection reports whether another path of the script would have met protection
// that this request has not, on its route or on the one that rerouted it.
func (x *exchange) skipsProtection(site *cgi.Site, script cgi.Script) bool {
	target := x.scriptTarget()
	sent, _, _ := bytes.Cut(target, []byte("?"))
	lookUp := func(target []byte) route.Match {
		return x.site.table.Lookup(route.Request{Attrs: x.attrs(), Method: x.Method, Target: target, Internal: true})
	}
	return slices.ContainsFunc(site.Aliases(script, sent), func(alias string) bool {
		match := lookUp(append([]byte(alias), target[len(sent):]...))
		if match.Outcome != route.Found {
			return match.Outcome != route.NoRoute
		}
		other := x.site.routes[match.Route].Route
		if protectsAsWell(x.route.Route, other) || isExceptionFrom(other, match, alias, sent) {
			return false
		}
		first := lookUp(target)
		return first.Outcome != route.Found || !protectsAsWell(x.site.routes[first.Route].Route, other)
	})
}

func protectsAsWell(own, other *config.Route) bool {
	return !other.RefusesAll() && (!other.Internal || other.Name == own.Name) && own.ProtectsLike(other)
}

// isExceptionFrom reports whether the route that matched alias would have taken the sent
// path too, had the config not given that a route of its own. An open /status/index.php
// under a protected / is such an exception.
func isExceptionFrom(other *config.Route, match route.Match, alias string, sent []byte) bool {
	pattern, _ := config.ParsePattern(other.Paths()[match.Path]) // the config has checked it
	return pattern.Prefix && !other.IsConditional() && strings.HasPrefix(string(sent), alias[:match.Prefix]+"/")
}

// A scriptFolder is a place on disk, written as in a mount, with the scripts that run there.
type scriptFolder struct {
	place   string
	scripts []cgi.Pattern
}

// hideScripts tells each route with files of the scripts that it would otherwise serve,
// because their extensions are not among its own. A route's files are taken for a copy of
// its own upstream's root, wherever they are.
func hideScripts(routes []*liveRoute) {
	var folders []scriptFolder
	for _, r := range routes {
		for _, site := range sitesOf(r.Route) {
			for _, root := range []string{site.Root, site.LocalRoot} {
				if root != "" {
					folders = addScripts(folders, placeOf(root), site.Patterns(), nil)
				}
			}
		}
	}
	for _, r := range routes {
		if r.files == nil {
			continue
		}
		f := r.files
		for _, folder := range folders {
			f.scripts = addScripts(f.scripts, folder.place, folder.scripts, f.Scripts)
		}
		for _, site := range sitesOf(r.Route) {
			f.scripts = addScripts(f.scripts, f.place, site.Patterns(), f.Scripts)
		}
	}
}

func sitesOf(r *config.Route) (sites []cgi.Site) {
	for u := range r.Upstreams() {
		if u.FastCGI != nil {
			sites = append(sites, u.FastCGI.SiteFor(r.FastCGI))
		}
	}
	return sites
}

func placeOf(root string) string {
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return static.Place(root)
}

// addScripts leaves out those that have one of the extensions.
func addScripts(folders []scriptFolder, place string, scripts []cgi.Pattern, extensions []string) []scriptFolder {
	scripts = slices.DeleteFunc(slices.Clone(scripts), func(p cgi.Pattern) bool {
		return slices.Contains(extensions, strings.TrimPrefix(path.Ext(p.String()), "."))
	})
	known := slices.ContainsFunc(folders, func(f scriptFolder) bool {
		return f.place == place && slices.EqualFunc(f.scripts, scripts, slices.Equal)
	})
	if len(scripts) == 0 || known {
		return folders
	}
	return append(folders, scriptFolder{place, scripts})
}

// isScript takes a file's path, written as in a mount.
func (f *routeFiles) isScript(file []byte) bool {
	return slices.ContainsFunc(f.scripts, func(folder scriptFolder) bool {
		rest, inside := strings.CutPrefix(string(file), folder.place+"/")
		return inside && slices.ContainsFunc(folder.scripts, func(p cgi.Pattern) bool { return p.MatchesFile(rest) })
	})
}
