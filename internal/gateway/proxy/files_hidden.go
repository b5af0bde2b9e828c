package proxy

import (
	"path"
	"slices"
	"strings"

	"example.com/plateau/internal/cgi"
	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/static"
)

// hiddenFiles are those under a place, which is written as in a mount, that no route may serve.
type hiddenFiles struct {
	place    string
	patterns []cgi.Pattern
}

// hideFiles keeps from each route with files what the config shows to be secret: the source
// of FastCGI scripts, whatever their extensions, passwords and keys. A route's files are
// taken for a copy of its own upstream's root, wherever they are.
func hideFiles(routes []*liveRoute, cfg *config.Config) {
	if !slices.ContainsFunc(routes, func(r *liveRoute) bool { return r.files != nil }) {
		return
	}
	var all []hiddenFiles
	hideIn := func(folder string, patterns []cgi.Pattern) {
		if folder == "" {
			return
		}
		for _, place := range spellingsOf(folder) {
			all = addHidden(all, hiddenFiles{place, patterns})
		}
	}
	for _, r := range routes {
		for _, site := range sitesOf(r.Route) {
			hideIn(site.Root, site.Patterns())
			hideIn(site.LocalRoot, site.Patterns())
		}
	}
	for _, l := range cfg.Listeners {
		if l.TLS != nil && l.TLS.ACME != nil {
			hideIn(l.TLS.ACME.Dir, []cgi.Pattern{{"**", "*.pem"}, {"secret"}})
		}
	}
	var secrets []string
	for _, file := range cfg.SecretFiles {
		secrets = append(secrets, spellingsOf(file)...)
	}
	for _, r := range routes {
		if r.files == nil {
			continue
		}
		for _, file := range secrets {
			r.files.hideFile(file)
		}
		for _, h := range all {
			r.files.hide(h)
		}
		for _, site := range sitesOf(r.Route) {
			r.files.hide(hiddenFiles{r.files.place, site.Patterns()})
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

func addHidden(list []hiddenFiles, h hiddenFiles) []hiddenFiles {
	if len(h.patterns) == 0 || slices.ContainsFunc(list, func(other hiddenFiles) bool {
		return other.place == h.place && slices.EqualFunc(other.patterns, h.patterns, slices.Equal)
	}) {
		return list
	}
	return append(list, h)
}

// hide leaves out what f would not serve anyway, so that most routes have nothing to check.
func (f *routeFiles) hide(h hiddenFiles) {
	overlaps := func(place string) bool {
		return strings.HasPrefix(h.place+"/", place+"/") || strings.HasPrefix(place, h.place+"/")
	}
	if f.anyFolder(overlaps) {
		h.patterns = slices.DeleteFunc(slices.Clone(h.patterns), func(p cgi.Pattern) bool {
			return slices.Contains(f.Scripts, strings.TrimPrefix(path.Ext(p.String()), "."))
		})
		f.hidden = addHidden(f.hidden, h)
	}
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// hideFile costs a route nothing if the file only lies beside its folder.
func (f *routeFiles) hideFile(file string) {
	if f.anyFolder(func(place string) bool { return strings.HasPrefix(file, place+"/") }) {
		f.hidden = append(f.hidden, hiddenFiles{static.Place(path.Dir(file)), []cgi.Pattern{{escapeGlob.Replace(path.Base(file))}}})
	}
}

// anyFolder tries each spelling of the root, and of the folders that links may lead into.
func (f *routeFiles) anyFolder(matches func(place string) bool) bool {
	for _, places := range f.spellings {
		if slices.ContainsFunc(places, matches) {
			return true
		}
	}
	return false
}

// hides takes a file's path, written as a place is.
func (f *routeFiles) hides(file []byte) bool {
	return slices.ContainsFunc(f.hidden, func(h hiddenFiles) bool {
		rest, inside := strings.CutPrefix(string(file), h.place+"/")
		return inside && slices.ContainsFunc(h.patterns, func(p cgi.Pattern) bool { return p.MatchesFile(rest) })
	})
}
