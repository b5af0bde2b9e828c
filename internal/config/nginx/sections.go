package nginx

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"example.com/plateau/gateway/spec"
)

// A sectionID names an item of one of the spec's lists. Its kind is the name of the item's type.
type sectionID struct{ kind, name string }

// numbered matches what unique puts after a name.
var numbered = regexp.MustCompile(`^(?:-\d+)?$`)

// section adds a named section to a list unless an equal one is there, and returns its name.
func section[T any](im *importer, list *[]T, name string, item T, origin *directive) string {
	nameOf := func(item *T) reflect.Value { return reflect.ValueOf(item).Elem().FieldByName("Name") }
	for i := range *list {
		other := nameOf(&(*list)[i]).String()
		if suffix, ok := strings.CutPrefix(other, name); !ok || !numbered.MatchString(suffix) {
			continue
		}
		nameOf(&item).SetString(other)
		if reflect.DeepEqual(item, (*list)[i]) {
			return other
		}
	}
	kind := reflect.TypeFor[T]().Name()
	name = unique(name, func(name string) bool {
		_, taken := im.origins[sectionID{kind, name}]
		return taken || name == "none" || name == "off"
	})
	nameOf(&item).SetString(name)
	*list, im.origins[sectionID{kind, name}] = append(*list, item), origin
	return name
}

// eachString calls visit for every text in a value.
func eachString(v reflect.Value, visit func(string)) {
	switch v.Kind() {
	case reflect.String:
		visit(v.String())
	case reflect.Pointer:
		eachString(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			eachString(v.Index(i), visit)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			eachString(field, visit)
		}
	}
}

var tableUse = regexp.MustCompile(`(?:^|\{)var\.([\w-]+)`)

// eachText is eachString for a value and the tables that it uses, whose names it adds to seen.
func (im *importer) eachText(v any, seen map[string]bool, visit func(string)) {
	eachString(reflect.ValueOf(v), func(text string) {
		visit(text)
		if !strings.Contains(text, "var.") {
			return
		}
		for _, use := range tableUse.FindAllStringSubmatch(text, -1) {
			if i := slices.IndexFunc(im.spec.Variables, func(v spec.Variable) bool { return v.Name == use[1] }); i >= 0 && !seen[use[1]] {
				seen[use[1]] = true
				im.eachText(im.spec.Variables[i], seen, visit)
			}
		}
	})
}

// uses reports whether a value, or a table that it uses, has a variable that starts so.
func (im *importer) uses(v any, variable string) (found bool) {
	im.eachText(v, map[string]bool{}, func(text string) { found = found || strings.Contains(text, variable) })
	return found
}

func (im *importer) usesCaptures(v any) bool { return im.uses(v, "{path.") }

// fillSpec puts the listeners and routes into the spec, and leaves out the sections that none of them uses.
func (im *importer) fillSpec() {
	s := &im.spec
	s.Listeners, s.Routes = nil, nil
	for _, l := range im.listeners {
		s.Listeners = append(s.Listeners, l.Listener)
	}
	used := map[sectionID]bool{}
	im.routes = slices.DeleteFunc(im.routes, func(r *route) bool { return r.Path == nil && !im.isReached(r.Name) })
	for _, r := range im.routes {
		if r.gaps != nil && !r.refusesAll() && (r.Redirect == nil || r.Files != nil) {
			r.Allow, r.Deny = nil, written(everyone)
			for _, gap := range r.gaps {
				im.add(gap, true)
			}
		}
		r.Exact = len(r.Allow)+len(r.Deny)+len(r.Auth) > 0 && slices.ContainsFunc(r.Path, isExact)
		s.Routes = append(s.Routes, r.Route)
		for _, name := range sectionsOf(r.Route, s) {
			used[name] = true
		}
	}
	s.Upstreams = slices.DeleteFunc(s.Upstreams, func(u spec.Upstream) bool { return !used[sectionID{"Upstream", u.Name}] })
	s.Auth = slices.DeleteFunc(s.Auth, func(a spec.Auth) bool { return !used[sectionID{"Auth", a.Name}] })
	s.Limits = slices.DeleteFunc(s.Limits, func(l spec.Limit) bool { return !used[sectionID{"Limit", l.Name}] })
	rest, tables := *s, map[string]bool{}
	rest.Variables = nil
	im.eachText(rest, tables, func(string) {})
	s.Variables = slices.DeleteFunc(s.Variables, func(v spec.Variable) bool { return !tables[v.Name] })
}

func isExact(path string) bool {
	return path[0] == '/' && !strings.ContainsAny(path[len(path)-1:], "/*")
}

func (im *importer) isReached(name string) bool {
	return slices.ContainsFunc(im.routes, func(r *route) bool {
		return r.Reroute != nil && r.Reroute.Route == name || slices.ContainsFunc(r.ErrorPages, func(p spec.ErrorPage) bool { return p.Route == name })
	})
}

// sectionsOf returns the kinds and names of the upstreams, auths and limits that a route needs.
func sectionsOf(r spec.Route, s *spec.Spec) (names []sectionID) {
	names = append(names, sectionID{"Upstream", r.Upstream})
	for _, share := range r.Split {
		names = append(names, sectionID{"Upstream", share.Upstream})
	}
	for _, m := range r.Mirror {
		names = append(names, sectionID{"Upstream", m.Upstream})
	}
	for _, name := range r.Limits {
		names = append(names, sectionID{"Limit", name})
	}
	for _, a := range s.Auth {
		if !slices.Contains(r.Auth, a.Name) {
			continue
		}
		names = append(names, sectionID{"Auth", a.Name})
		if a.Forward != nil {
			names = append(names, sectionID{"Upstream", a.Forward.Upstream})
		}
	}
	return names
}
