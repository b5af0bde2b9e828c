package nginx

import (
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/variable"
)

// index lists the index files. nginx routes a folder's index again, which matters if another location takes it.
func (im *importer) index(st state, f *spec.Files) {
	names := st.scope.args("index")
	if names == nil {
		names = []string{"index.html"}
	}
	for i, name := range names {
		switch {
		case i == len(names)-1 && strings.HasPrefix(name, "/"):
			if to, err := im.expand(st, name); err != nil {
				im.lose(st.scope.get("index"), "%v", err)
			} else {
				f.MissingIndex = urlText(to)
				st.server.startsAgainAt(to)
			}
		case strings.ContainsAny(name, "$/") || strings.HasPrefix(name, "."):
			im.lose(st.scope.get("index"), "an index is the fixed name of a file in the folder")
		case !slices.Contains(f.Index, name):
			st.server.startsAgainAt(concat(value{{Kind: variable.Path}}, literal("/"+name)))
			f.Index, f.RerouteIndex = append(f.Index, name), f.RerouteIndex || st.takesIndexElsewhere(name)
		}
	}
	if f.Index == nil {
		f.Index = []string{"none"}
	} else if slices.Equal(f.Index, []string{"index.html"}) {
		f.Index = nil
	}
}

func (st state) takesIndexElsewhere(name string) bool {
	l := st.location
	if !is(st.uri, variable.RequestPath) || !possible(plus(st.paths, pattern{regex, "/$"}), st.notPaths) {
		return false
	}
	if l.kind == regex || l.own["rewrite"] != nil || st.server.own["rewrite"] != nil {
		return true
	}
	if elsewhere := st.server.find(strings.TrimSuffix(l.text, "/")+"/"+name).location != l; elsewhere || l.kind == exact {
		return elsewhere
	}
	return slices.ContainsFunc(st.server.entries, func(e entry) bool {
		all := plus(e.all, l.pattern, pattern{regex, regexp.QuoteMeta("/"+name) + "$"})
		for _, form := range e.steps {
			all = append(all, pattern{regex, form.Match})
		}
		// An expression that only refuses, such as one for dotfiles, has had its say on the folder.
		return e.kind != prefix && (e.kind == exact || e.own["deny"] == nil) && possible(all, nil)
	})
}
