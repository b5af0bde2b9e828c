package nginx

import (
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/internal/config/nginx/pcre"
)

// A location is a location block, or a server's own settings for the paths that none takes.
type location struct {
	*scope
	pattern
	// forms stand in for a regular expression's text.
	forms []pcre.Form
	// noRegex is ^~.
	noRegex bool
	nested  []*location
}

func (l *location) isInternal() bool { return l.get("internal") != nil }

// addsSlash reports whether nginx redirects the location's path without its final slash.
func (l *location) addsSlash() bool {
	return l.kind != regex && len(l.text) > 1 && strings.HasSuffix(l.text, "/") &&
		slices.ContainsFunc(l.Block, func(d *directive) bool { return strings.HasSuffix(d.Name, "_pass") })
}

// An entry is a location, with all that a path must match to get there.
type entry struct {
	*location
	all, none []pattern
	// steps are the expressions of the locations on the way, from the outermost.
	steps []pcre.Form
	// redirects says that the entry is for the location's path without its slash.
	redirects bool
}

func (im *importer) arrange(s *server) {
	s.named = map[string]*location{}
	locations := im.locations(s, s.scope)
	if !slices.ContainsFunc(locations, func(l *location) bool { return l.pattern == anyPath }) {
		locations = append(locations, &location{scope: s.scope, pattern: anyPath})
	}
	final, rest := flatten(locations, true)
	s.entries = append(final, rest...)
}

// locationPath takes apart the arguments of a location, which may have no space between them.
func locationPath(d *directive) (modifier, text string) {
	if len(d.Args) > 1 {
		return d.Args[0], d.Args[1]
	}
	for _, modifier := range []string{"=", "~*", "~", "^~"} {
		if text, ok := strings.CutPrefix(d.Args[0], modifier); ok {
			return modifier, text
		}
	}
	return "", d.Args[0]
}

func (im *importer) locations(s *server, in *scope) (all []*location) {
	for _, d := range in.own["location"] {
		l := &location{scope: in.inner[d]}
		modifier, text := locationPath(d)
		l.pattern, l.nested = pattern{prefix, text}, im.locations(s, l.scope)
		switch {
		case modifier == "" && strings.HasPrefix(text, "@"):
			s.named[text] = l
			continue
		case modifier == "~" || modifier == "~*":
			var err error
			if l.forms, err = pcre.Translate(text, modifier == "~*"); err != nil {
				im.lose(d, "%v", err)
				l.gaps = append(l.gaps, &flaw{d, err}) // its forms match more than it did
			}
			l.kind = regex
		case modifier == "=":
			l.kind = exact
		case text == "":
			l.pattern = anyPath
		}
		l.noRegex = modifier == "^~"
		all = append(all, l)
	}
	return all
}

// flatten puts the locations of one block in order. nginx takes an exact match, or else looks into the
// longest prefix, and then tries the block's regular expressions unless that prefix has ^~. A match among the
// final entries ends the search. One among the rest counts only if no expression of an outer block matches.
func flatten(locations []*location, top bool) (final, rest []entry) {
	var prefixes, expressions []*location
	spelled := map[string]bool{}
	for _, l := range locations {
		spelled[l.text] = spelled[l.text] || l.kind != regex
		switch l.kind {
		case exact:
			final = append(final, entry{location: l, all: []pattern{l.pattern}})
		case regex:
			expressions = append(expressions, l)
		default: // in the file's order, but before any that it extends
			i := slices.IndexFunc(prefixes, func(other *location) bool { return strings.HasPrefix(l.text, other.text) && l.text != other.text })
			if i < 0 {
				i = len(prefixes)
			}
			prefixes = slices.Insert(prefixes, i, l)
		}
	}
	for _, l := range locations {
		if bare := strings.TrimSuffix(l.text, "/"); l.addsSlash() && !spelled[bare] {
			spelled[bare] = true
			final = append(final, entry{location: l, all: []pattern{{exact, bare}}, redirects: true})
		}
	}
	var waiting, blocking []pattern // the prefixes so far that are among the rest; those that have ^~
	for _, l := range prefixes {
		innerFinal, innerRest := flatten(l.nested, false)
		innerRest = append(innerRest, entry{location: l})
		if l.noRegex && top || top && len(expressions) == 0 {
			innerFinal, innerRest = append(innerFinal, innerRest...), nil
		} else if l.noRegex {
			blocking = append(blocking, l.pattern)
		}
		var longer []pattern
		if len(innerFinal) > 0 {
			longer = filter(waiting, func(p pattern) bool { return l.matches(p.text) })
		}
		final = append(final, inside(innerFinal, l.pattern, longer)...)
		rest = append(rest, inside(innerRest, l.pattern, nil)...)
		if innerRest != nil {
			waiting = append(waiting, l.pattern)
		}
	}
	for _, l := range expressions {
		inner, _ := flatten(filter(l.nested, func(l *location) bool { return l.kind == regex }), false)
		for _, form := range l.forms {
			for _, e := range append(inner, entry{location: l}) {
				e.steps, e.none = append([]pcre.Form{form}, e.steps...), plus(e.none, blocking...)
				final = append(final, e)
			}
		}
	}
	return final, rest
}

func inside(entries []entry, p pattern, none []pattern) []entry {
	for i, e := range entries {
		entries[i].all, entries[i].none = plus(e.all, p), plus(e.none, none...)
	}
	return entries
}

// patterns returns what a path must and must not match, with the expressions on the way.
func (e entry) patterns() (all, none []pattern) {
	all, none = e.all, e.none
	for _, form := range e.steps {
		all, none = plus(all, regexes(plus(form.Also, form.Match)...)...), plus(none, regexes(form.Unless...)...)
	}
	return all, none
}

func (e entry) takes(path string) bool {
	all, none := e.patterns()
	return possible(plus(all, pattern{exact, path}), none)
}

// find returns the entry for a path. The last one takes any.
func (s *server) find(path string) entry {
	if i := slices.IndexFunc(s.entries, func(e entry) bool { return e.takes(path) }); i >= 0 {
		return s.entries[i]
	}
	return last(s.entries)
}

// onlyEntryFor returns the entry that takes all that a path can be, if there is one and it has no captures.
func (s *server) onlyEntryFor(path value) (entry, bool) {
	paths := regexes(shape(path))
	for _, e := range s.entries {
		if all, none := e.patterns(); possible(plus(paths, all...), none) {
			return e, len(none) == 0 && every(all, func(p pattern) bool { return !possible(paths, []pattern{p}) }) &&
				every(e.steps, func(form pcre.Form) bool { return regexp.MustCompile(form.Match).NumSubexp() == 0 })
		}
	}
	return entry{}, false
}
