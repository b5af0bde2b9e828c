package nginx

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/plateau/gateway/spec"
	"example.com/plateau/internal/config/specyaml"
)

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
		l.Groups = append(l.Groups, shared)
		if len(im.groups) > 1 && len(g.routes) > 0 {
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
