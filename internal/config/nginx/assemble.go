package nginx

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/specyaml"
	"example.com/plateau/internal/variable"
)

// A group is the routes of a server on one of its sites.
type group struct {
	*server
	name   string
	routes []*route
}

// assemble puts all routes into the spec, and closes those that Plateau will not take.
func (im *importer) assemble() error {
	sites := im.sites()
	// Beside a redirect to https, a route must show that it is meant for clear text too.
	upgrades := slices.ContainsFunc(im.servers, func(s *server) bool {
		return slices.ContainsFunc(s.routes, func(r *route) bool { return r.Redirect != nil && strings.HasPrefix(r.Redirect.To, "https") }) &&
			slices.ContainsFunc(s.listeners, func(l *listener) bool { return !l.secure })
	})
	names := map[string]bool{}
	for _, r := range im.named {
		names[r.Name] = true
	}
	for _, s := range im.servers {
		for _, site := range sites[s] {
			g := group{server: s, name: cmp.Or(slug(strings.Trim(s.primaryName(), "_")), site.listeners[0])}
			if len(s.listeners) == 1 && !s.listeners[0].secure && g.name != site.listeners[0] && slices.ContainsFunc(im.servers, func(other *server) bool {
				return other != s && other.primaryName() == s.primaryName()
			}) {
				g.name += "-" + strings.TrimPrefix(site.listeners[0], "http-")
			}
			routes := im.setPaths(im.apart(s, site, sites))
			if len(site.listeners) == len(im.listeners) && (len(im.listeners) == 1 || !upgrades) {
				site.listeners = nil
			}
			for _, r := range routes {
				if r.Listeners, r.Host, r.Name = site.listeners, site.hosts, nameOf(r); len(im.servers) > 1 {
					r.Name = strings.TrimSuffix(g.name+"-"+r.Name, "-root")
				}
				r.Name = unique(r.Name, func(name string) bool { return names[name] })
				names[r.Name], g.routes = true, append(g.routes, r)
			}
			im.groups, im.routes = append(im.groups, g), append(im.routes, g.routes...)
		}
	}
	im.routes = append(im.routes, im.named...)
	return im.repair()
}

var (
	regexSyntax = regexp.MustCompile(`\(\?P?<\w+>|\(\?[a-z]*:?|\\[a-zA-Z]|\[[^\]]*\]|\{[\d,]+\}|\(\*\w+\)`)
	word        = regexp.MustCompile(`[a-z0-9]+`)
)

// slug makes a short name from the words in a path, an expression or a host.
func slug(text string) string {
	const mostWords, longest = 4, 48
	name := strings.Join(word.FindAllString(strings.ToLower(regexSyntax.ReplaceAllString(text, " ")), mostWords), "-")
	return name[:min(len(name), longest)]
}

func nameOf(r *route) string {
	name := slug(r.paths[0].text)
	if r.Redirect != nil && strings.HasSuffix(r.Redirect.To, "{request.path}/") {
		return "add-slash"
	} else if name == "" && r.paths[0].kind == regex {
		name = strings.Replace(r.source.Name, "location", "pattern", 1)
	}
	if t := last(slices.Concat(r.unless, r.when)); len(t.subject) > 0 && (r.source.Name != "location" || is(t.subject, variable.Var)) && !is(t.subject, variable.Reroutes) {
		_, subject, _ := strings.Cut(last(t.subject).String(), ".")
		name = strings.Trim(name+"-by-"+slug(subject), "-")
	}
	return cmp.Or(name, "root")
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
		if visit(text); !strings.Contains(text, "var.") {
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
	used := map[[2]string]bool{}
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
	s.Upstreams = slices.DeleteFunc(s.Upstreams, func(u spec.Upstream) bool { return !used[[2]string{"Upstream", u.Name}] })
	s.Auth = slices.DeleteFunc(s.Auth, func(a spec.Auth) bool { return !used[[2]string{"Auth", a.Name}] })
	s.Limits = slices.DeleteFunc(s.Limits, func(l spec.Limit) bool { return !used[[2]string{"Limit", l.Name}] })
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
func sectionsOf(r spec.Route, s *spec.Spec) (names [][2]string) {
	names = append(names, [2]string{"Upstream", r.Upstream})
	for _, share := range r.Split {
		names = append(names, [2]string{"Upstream", share.Upstream})
	}
	for _, m := range r.Mirror {
		names = append(names, [2]string{"Upstream", m.Upstream})
	}
	for _, name := range r.Limits {
		names = append(names, [2]string{"Limit", name})
	}
	for _, a := range s.Auth {
		if !slices.Contains(r.Auth, a.Name) {
			continue
		}
		if names = append(names, [2]string{"Auth", a.Name}); a.Forward != nil {
			names = append(names, [2]string{"Upstream", a.Forward.Upstream})
		}
	}
	return names
}

// layout returns the comments and anchors of the config file.
func (im *importer) layout() specyaml.Layout {
	l := specyaml.Layout{Comments: map[any][]string{}}
	for i, each := range im.listeners {
		l.Comments[&im.spec.Listeners[i]] = each.remarks
	}
	files := specyaml.Group{Name: "files"}
	sections := map[*route]*spec.Route{}
	for i, r := range im.routes {
		s := &im.spec.Routes[i]
		sections[r], l.Comments[s] = s, im.comments(r)
		if s.Files != nil {
			s.Files = new(*s.Files) // the sites of a server share theirs
			files.Sections = append(files.Sections, s.Files)
		}
	}
	l.Groups = append(l.Groups, files)
	for _, g := range im.groups {
		shared := specyaml.Group{Name: g.name}
		for _, r := range g.routes {
			shared.Sections = append(shared.Sections, sections[r])
		}
		if l.Groups = append(l.Groups, shared); len(im.groups) > 1 && len(g.routes) > 0 {
			first := sections[g.routes[0]]
			heading := fmt.Sprintf("--- server %s (%s)", cmp.Or(strings.Join(g.args("server_name"), " "), "with no name"), im.place(g.Position))
			l.Comments[first] = append([]string{heading}, l.Comments[first]...)
		}
	}
	return l
}

func (im *importer) comments(r *route) []string {
	place := im.place(r.source.Position)
	for _, d := range r.also {
		if d.File != r.source.File {
			place += ", " + im.place(d.Position)
		} else if d != r.source {
			place += ", " + strconv.Itoa(d.Line)
		}
	}
	if len(r.also) == 0 && r.source.Name != "server" {
		place += " " + brief(r.source)
	}
	lines := []string{place}
	for _, gap := range r.gaps {
		if line := "CLOSED, for " + im.place(gap.Position) + " " + brief(gap.directive); (r.Deny != nil || r.refusesAll()) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
